"""Fitting the pulse, chord and key weights."""

from dataclasses import replace

import numpy as np
import torch

from pianoscript.analysis import chord_recognition
from pianoscript.analysis.pulse import network
from pianoscript.analysis.pulse.features import FEATURE_COUNT, NoteTable
from pianoscript.training import harmony
from pianoscript.training.config import TrainingConfig
from pianoscript.training.pulse import dataset
from pianoscript.training.pulse.train import PulseNetwork, PulseTrainer
from pianoscript.training.synthesis.composition.song import compose_song
from pianoscript.training.trainer import run_training


def test_a_seed_gives_one_song_whose_first_notes_are_its_first_chord():
    song = compose_song(7, band=True)
    assert song == compose_song(7, band=True) != compose_song(8, band=True)
    assert {note.part for note in song.notes} == {"keys", "bass", "drums"}
    assert next(note for note in song.notes if note.part == "bass").pitch % 12 == song.chords[0].bass


def test_the_pulse_network_learns_and_its_file_runs_the_same_in_numpy(tmp_path):
    config = TrainingConfig(tmp_path, 8, 16, device="cpu")
    trainer = PulseTrainer(config, [list(dataset.generate_examples(range(8)))])
    initial_loss = trainer.compute_validation_loss()
    path = run_training(trainer, lambda metrics: None)
    assert trainer.compute_validation_loss() < 0.7 * initial_loss
    with np.load(path) as saved:
        weights = {name: saved[name].astype(np.float32) for name in saved}
    torch_network, frames = PulseNetwork(), np.random.default_rng(0).random((300, FEATURE_COUNT), np.float32)
    torch_network.load_state_dict({name: torch.from_numpy(weight) for name, weight in weights.items()})
    np.testing.assert_allclose(
        network.compute_logits(frames, weights), torch_network(torch.from_numpy(frames)[None])[0].detach(), atol=1e-3
    )


def test_a_stopped_pulse_run_resumes_to_the_same_weights(tmp_path):
    datasets, config = [list(dataset.generate_examples(range(2)))], TrainingConfig(tmp_path / "a", 3, 2, device="cpu")
    resumed_config = replace(config, output_directory=tmp_path / "b")
    uninterrupted, stopped, resumed = (
        run_training(PulseTrainer(run_config, datasets), lambda metrics: None).read_bytes()
        for run_config in (config, replace(resumed_config, time_limit_minutes=0), resumed_config)
    )
    assert stopped != uninterrupted == resumed


def test_the_pulse_of_a_long_piece_does_not_depend_on_its_blocks(monkeypatch):
    table = NoteTable.from_notes(compose_song(1, 200).notes)
    expected = network.predict_pulse(table, 0, 200).beat
    monkeypatch.setattr(network, "BLOCK_FRAMES", 2000)
    assert np.abs(network.predict_pulse(table, 0, 200).beat - expected).mean() < 0.005


def test_fitting_repairs_a_perturbed_chord_weight_and_learns_that_the_tonic_is_common():
    examples, perturbed_weights = (
        list(harmony.generate_examples(12)),
        {**chord_recognition.load_chord_weights(), "missing_third_cost": 0.0},
    )
    assert harmony.compute_chord_accuracy(
        examples[1], harmony.fit_chords(examples[1:2], perturbed_weights, 1)
    ) > harmony.compute_chord_accuracy(examples[1], perturbed_weights)
    major_notes = np.array(harmony.fit_keys(examples, chord_recognition.load_chord_weights()))[0, 0]
    assert major_notes[0] > major_notes[1]
