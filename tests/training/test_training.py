"""Short runs of each recipe."""

import re
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file, save_file

from pianoscript import Models
from pianoscript.core.performance import Note
from pianoscript.inference.builtin.predictor import BUILTIN_WEIGHTS_PATH, load_network
from pianoscript.inference.metrics import compute_note_f1
from pianoscript.inference.self_test import EXAMPLE_AUDIO, compute_example_f1
from pianoscript.io.audio import open_audio
from pianoscript.models.builtin.band_transcriber import BandTranscriber
from pianoscript.models.registry import DEMUCS, KONG
from pianoscript.training.builtin.trainer import BuiltinTrainer, create_builtin_trainer
from pianoscript.training.config import TrainingConfig
from pianoscript.training.keyboards import KeyboardsTrainer, build_targets
from pianoscript.training.run_state import RunStateFile
from pianoscript.training.trainer import run_training
from tests.support.commands import run_cli
from tests.support.random_weights import load_reference_kong, write_demucs


def test_a_stopped_run_resumes_to_the_same_weights_and_they_run_inference(tmp_path):
    options = "--steps=2", "--batch=1", "--workers=1", "--device=cpu"
    assert "step 2 of 2" in run_cli("train", "--out", tmp_path / "whole", *options).stdout
    config, step_metrics, snapshots = TrainingConfig(tmp_path / "parts", 2, 1, device="cpu"), [], []
    for run_config in (replace(config, time_limit_minutes=0), config):
        path = run_training(BuiltinTrainer(run_config), step_metrics.append)
        snapshots.append({name: weight.clone() for name, weight in load_file(path).items()})
    assert [metrics.completed_steps for metrics in step_metrics] == [1, 2]
    assert step_metrics[1].validation_loss < step_metrics[0].validation_loss
    expected_weights = load_file(tmp_path / "whole" / BUILTIN_WEIGHTS_PATH.name)
    assert [
        all(torch.equal(expected_weights[name], snapshot[name]) for name in expected_weights) for snapshot in snapshots
    ] == [False, True]
    assert path.stat().st_size < 10_000_000
    performance = Models(own_weights={"builtin": path}).run_inference(open_audio(EXAMPLE_AUDIO, 0, 6), "builtin")
    assert (performance.end_s, compute_example_f1(performance)) == (6, 0)


def test_fine_tuning_the_shipped_weights_changes_only_the_later_layers_and_keeps_their_accuracy(tmp_path):
    config = TrainingConfig(tmp_path, 1, 1, initial_weights=BUILTIN_WEIGHTS_PATH, device="cpu")
    old_weights, path = (
        load_file(BUILTIN_WEIGHTS_PATH),
        run_training(create_builtin_trainer(config), lambda metrics: None),
    )
    new_weights = load_file(path)
    changed_names = {name for name in new_weights if not torch.equal(old_weights[name].half(), new_weights[name])}
    assert "layers.5.expand.weight" in changed_names
    assert {name.partition(".")[0] for name in old_weights.keys() - new_weights.keys()} == {"shortcuts"}
    assert all(re.match(r"layers\.[1-5]|(key|event)_output", name) for name in changed_names)
    audio = open_audio(EXAMPLE_AUDIO, 0, 6)
    before, after = (
        Models(own_weights={"builtin": file}).run_inference(audio, "builtin") for file in (BUILTIN_WEIGHTS_PATH, path)
    )
    assert compute_note_f1(before.pitched_notes, after.pitched_notes) > 0.9


def test_weights_trained_without_melody_and_guitar_outputs_still_load(tmp_path):
    weights = {name: x[:9] if name.startswith("back.keys") else x for name, x in BandTranscriber().state_dict().items()}
    save_file({name: x.clone() for name, x in weights.items()}, tmp_path / "weights.safetensors")
    outputs = load_network(tmp_path / "weights.safetensors").back.keys(torch.ones(96))
    assert outputs[:9].tolist() == pytest.approx(
        (weights["back.keys.weight"].sum(1) + weights["back.keys.bias"]).tolist(), abs=1e-4
    )
    assert outputs[9:].sigmoid().max() < 0.01


def test_the_command_refuses_to_resume_with_other_initial_weights_or_material(tmp_path):
    (tmp_path / "material").mkdir()
    (tmp_path / "run").mkdir()
    config = TrainingConfig(tmp_path / "run", 1, 1, assets_directory=tmp_path / "material")
    RunStateFile(config, "BuiltinTrainer").save({})
    state = (tmp_path / "run" / "state.pt").read_bytes()
    for options, message in (([], "a different --material"), (["--from", BUILTIN_WEIGHTS_PATH], "a different --from")):
        result = run_cli("train", "--out", tmp_path / "run", "--steps=1", "--batch=1", "--device=cpu", *options)
        assert (result.returncode, message in result.stderr) == (1, True), result.stderr
    assert [path.read_bytes() for path in (tmp_path / "run").iterdir()] == [state]


def test_the_keyboards_recipe_learns_leaves_the_fixed_parts_alone_and_writes_the_published_format(
    tmp_path, checkpoints
):
    original = checkpoints / KONG["piano"].name
    config, step_metrics = TrainingConfig(tmp_path, 3, 2, initial_weights=original, device="cpu"), []
    write_demucs(tmp_path / DEMUCS.name, segment_fifths_s=4)
    trainer = KeyboardsTrainer(config, tmp_path / DEMUCS.name, [EXAMPLE_AUDIO], clip_s=0.64)
    before = trainer.compute_validation_loss()
    path = run_training(trainer, step_metrics.append)
    assert step_metrics[-1].validation_loss < before
    old_weights, new_weights = (dict(load_reference_kong(file).state_dict()) for file in (original, path))
    changed = {name for name in old_weights if not torch.equal(old_weights[name], new_weights[name])}
    assert {"note_model.frame_fc.weight", "note_model.velocity_model.conv_block1.conv1.weight"} <= changed
    assert not [name for name in changed if ".bn" in name or name.startswith("pedal_model")]
    assert path.name == KONG["keyboards"].name
    trainer.config = replace(config, step_count=4000)
    peak = trainer.optimizers[0].defaults["lr"]
    learning_rates = [peak * trainer.get_learning_rate_factor(step) for step in (149, 299, 2149, 3999)]
    assert learning_rates == pytest.approx([5e-5, 1e-4, 5.5e-5, 1e-5]), "the published schedule"


def test_the_keyboards_targets_are_the_published_ones():
    onset, release, sounding, velocity, _ = build_targets([Note("keys", 0.105, 0.3, 60, 64)], 50)[:, :, 60 - 21]
    assert onset[9:13] == pytest.approx([0.7, 0.9, 0.9, 0.7])
    assert (release.argmax(), sounding.sum(), velocity.max()) == (30, 21, 0.5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--from", "nowhere.pth"], "no such file"),
        (["--from", EXAMPLE_AUDIO, "--batch=1"], "does not hold weights of the built-in network"),
        (["--model", "keyboards", "--from", EXAMPLE_AUDIO], "models pull"),
    ],
)
def test_a_run_that_cannot_start_says_why(tmp_path, arguments, message):
    result = run_cli("train", "--out", tmp_path, *arguments)
    assert (result.returncode, message in result.stderr) == (1, True), result.stderr
