"""The selection of a model, and what happens when its weights, packages or memory are lacking."""

import os
import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
import torch

import pianoscript
from pianoscript import ModelError, Models, Options
from pianoscript.inference.self_test import (
    BUILTIN_F1,
    EXAMPLE_AUDIO,
    MIN_SELF_TEST_F1,
    SelfTestCache,
    compute_example_f1,
)
from pianoscript.io.audio import open_audio
from pianoscript.models.kong.network import KongNetwork
from pianoscript.models.registry import DEMUCS, KONG
from pianoscript.serialization.writer import serialize_transcription
from pianoscript_service.cli.main import main
from tests.support.commands import make_environment

KEYBOARDS = KONG["keyboards"]


def transcribe_excerpt(models, **options):
    return pianoscript.transcribe(EXAMPLE_AUDIO, Options(end_s=4, **options), models=models)


@pytest.fixture
def directory(tmp_path, checkpoints):
    for file in (KEYBOARDS, DEMUCS):
        (tmp_path / file.name).symlink_to(checkpoints / file.name)
    return tmp_path


@pytest.mark.parametrize(("model", "separate"), [("keyboards", False), ("piano", False), ("builtin", True)])
def test_each_model_runs_deterministically(checkpoints, model, separate):
    models = Models(checkpoints, device="cpu")
    first, second = (transcribe_excerpt(models, model=model, separate=separate) for _ in range(2))
    assert first.performance.model == model
    assert first.performance.notes
    assert serialize_transcription(first) == serialize_transcription(second)


@pytest.mark.parametrize(
    ("options", "command"), [({"model": "piano"}, "pull piano"), ({"separate": True}, "pull builtin --separate")]
)
def test_missing_weights_are_an_error_that_gives_the_command(tmp_path, options, command):
    with pytest.raises(ModelError, match=f"pianoscript models {command}$"):
        transcribe_excerpt(Models(tmp_path), **options)


def test_auto_rejects_weights_that_fail_the_self_test_and_caches_the_result(directory, monkeypatch):
    monkeypatch.setattr("pianoscript.inference.model_selection.open_audio", partial(open_audio, end_s=4))
    performance = transcribe_excerpt(Models(directory, device="cpu")).performance
    assert performance.model == "builtin"
    assert "failed its self-test" in performance.warnings[0]
    assert Models(directory).get_self_test_f1("keyboards") < MIN_SELF_TEST_F1


@pytest.mark.parametrize("f1", [0.5, 0.8])
def test_auto_rejects_weights_that_pass_but_score_clearly_below_builtin(directory, monkeypatch, capsys, f1):
    SelfTestCache.for_weights("keyboards", [directory / KEYBOARDS.name, directory / DEMUCS.name]).write_f1(f1)
    models = Models(directory, device="cpu")
    performance = transcribe_excerpt(models).performance
    assert (performance.model, models.get_default_model()) == ("builtin", "builtin")
    assert f"note F1 {f1:.2f}, against 1.00" in performance.warnings[0]
    monkeypatch.setenv("PIANOSCRIPT_CHECKPOINTS", str(directory))
    main(["models", "list"])
    assert "uses builtin, because the keyboards model is clearly worse" in capsys.readouterr().out


def test_auto_compares_with_the_score_of_own_builtin_weights(directory):
    SelfTestCache.for_weights("keyboards", [directory / KEYBOARDS.name, directory / DEMUCS.name]).write_f1(0.7)
    (weights_path := directory / "own.safetensors").touch()
    SelfTestCache.for_weights("builtin", [weights_path]).write_f1(0.75)
    assert Models(directory, own_weights={"builtin": weights_path}).get_default_model() == "keyboards"


def test_the_recorded_builtin_score_is_that_of_the_packaged_weights(example):
    assert compute_example_f1(example.performance) == pytest.approx(BUILTIN_F1, abs=0.02)


def test_auto_selects_weights_that_passed_until_they_change(directory):
    SelfTestCache.for_weights("keyboards", [directory / KEYBOARDS.name, directory / DEMUCS.name]).write_f1(0.9)
    assert transcribe_excerpt(Models(directory, device="cpu")).performance.model == "keyboards"
    (directory / KEYBOARDS.name).unlink()
    (directory / KEYBOARDS.name).write_bytes(b"<html>Sign in</html>")
    performance = transcribe_excerpt(Models(directory, device="cpu")).performance
    assert performance.model == "builtin"
    assert "damaged" in performance.warnings[0]


def test_the_builtin_model_needs_no_optional_package_and_other_features_name_theirs(directory):
    SelfTestCache.for_weights("keyboards", [directory / KEYBOARDS.name, directory / DEMUCS.name]).write_f1(0.9)
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["demucs", "sphn", "onnxruntime", "piano_transcription_inference", "huggingface_hub"]))
from pianoscript_service.cli.main import main
for arguments in ([], ["--model", "builtin", "--separate"], ["--model", "piano"]):
    print("status", main(["transcribe", {str(EXAMPLE_AUDIO)!r}, "--end", "4", "--formats", "json", *arguments]))
print("status", main(["drums", "read", {str(EXAMPLE_AUDIO)!r}]))
print("status", main(["models", "pull"]))
"""
    process = subprocess.run(
        [sys.executable, "-c", script],
        cwd=directory,
        env=make_environment(checkpoints=directory),
        capture_output=True,
        text=True,
    )
    assert re.findall(r"status (\d)", process.stdout) == ["0", "1", "1", "1", "1"], process.stderr
    assert "The built-in model was used" in process.stderr
    kong = "piano_transcription_inference"
    assert re.findall(r"needs (\w+), which", process.stderr) == [kong, "demucs", kong, "onnxruntime", "huggingface_hub"]


def test_running_out_of_memory_is_retried_with_smaller_batches(checkpoints, monkeypatch):
    models, predict_activations, batch_sizes = Models(checkpoints, device="cpu"), KongNetwork.predict_activations, []

    def predict_with_limited_memory(network, features):
        batch_sizes.append(len(features))
        if len(features) > 1:
            raise torch.OutOfMemoryError
        return predict_activations(network, features)

    monkeypatch.setattr(KongNetwork, "predict_activations", predict_with_limited_memory)
    assert models.run_inference(open_audio(EXAMPLE_AUDIO, 0, 8), "piano").notes
    assert (batch_sizes[0], batch_sizes[-2:]) == (2, [1, 1])


@pytest.mark.trained_weights
@pytest.mark.parametrize("model", ["keyboards", "piano"])
def test_the_trained_weights_pass_the_self_test(model):
    models = Models(os.environ.get("PIANOSCRIPT_CHECKPOINTS", Path(__file__).parents[2] / "checkpoints"))
    if models.get_missing_files(model):
        pytest.skip(f"needs the trained weights: pianoscript models pull {model}")
    assert models.run_self_test(model) >= MIN_SELF_TEST_F1
