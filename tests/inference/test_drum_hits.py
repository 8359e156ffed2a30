"""Detecting drum hits in a mix, and training the hit network."""

from dataclasses import replace

import numpy as np
import torch
from safetensors.torch import load_file

from pianoscript.evaluation.metrics import count_matches
from pianoscript.inference.builtin.drum_postprocessing import DRUM_PITCHES, HAT, RIDE, DrumPostprocessor
from pianoscript.inference.self_test import EXAMPLE_NOTES
from pianoscript.io.midi_file import read_midi
from pianoscript.models.builtin.features import FRAME_SAMPLES
from pianoscript.models.drums.hits.network import WEIGHTS
from pianoscript.training.config import TrainingConfig
from pianoscript.training.datasets.assets import AssetLibrary
from pianoscript.training.drums.hits import trainer
from pianoscript.training.drums.hits.clips import DrumMixDataset
from pianoscript.training.trainer import run_training


def test_the_examples_hits_are_detected(example):
    expected, detected = (
        [n for n in p.notes if n.part == "drums"] for p in (read_midi(EXAMPLE_NOTES), example.performance)
    )
    expected = [replace(hit, pitch={37: 38, 44: 42}.get(hit.pitch, hit.pitch)) for hit in expected]
    assert count_matches(expected, detected).compute_metrics()["F1"] > 0.9


def test_the_drums_get_louder_where_a_kick_is_marked():
    sessions, rises = DrumMixDataset(AssetLibrary(), "test"), []
    for index in range(4):
        (drums, _), hits = sessions[index]
        levels = np.square(drums).reshape(-1, FRAME_SAMPLES).mean(1)
        rises += [levels[at : at + 2].max() > levels[at - 2] for at in np.flatnonzero(hits[2:, 0] > 0.5) + 2]
    assert len(rises) > 10
    assert np.mean(rises) > 0.9


def test_a_stopped_run_resumes_to_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "VALIDATION_BATCH_COUNT", 2)
    whole, reports = TrainingConfig(tmp_path / "whole", 3, 3, initial_weights=WEIGHTS, device="cpu"), []
    parts = replace(whole, output_directory=tmp_path / "parts")
    paths = [
        run_training(trainer.HitTrainer(config), reports.append)
        for config in (whole, replace(parts, time_limit_minutes=0), parts)
    ]
    assert [report.completed_steps for report in reports] == [1, 3, 1, 2, 3]
    assert (
        reports[1].validation_loss
        < 0.7 * trainer.HitTrainer(replace(whole, initial_weights=None)).compute_validation_loss()
    )
    first, second = load_file(paths[0]), load_file(paths[2])
    assert all(torch.equal(first[name], second[name]) for name in first)
    assert not all(torch.equal(weight, first[name]) for name, weight in load_file(WEIGHTS).items())


def decode_cymbals(strokes):
    """For a stroke every quarter of a second, each given as its probabilities of a hi-hat and of a ride."""
    drums, decoder = torch.zeros(8 * len(strokes), len(DRUM_PITCHES)), DrumPostprocessor(1 / 32)
    drums[4::8, [HAT, RIDE]] = torch.tensor(strokes)
    decoder.feed(drums)
    return [hit.pitch for hit in decoder.finish()]


def test_an_ambiguous_passage_keeps_the_surrounding_cymbal_and_a_clear_change_is_kept():
    ride, hat, both = (0.01, 0.9), (0.9, 0.01), (0.9, 0.9)
    assert decode_cymbals([ride] * 60 + [(0.6, 0.2)] * 20 + [(0.45, 0.45)] * 8 + [ride] * 60) == [51] * 148
    assert decode_cymbals([hat] * 80 + [ride] * 8 + [hat] * 80) == [42] * 80 + [51] * 8 + [42] * 80
    assert decode_cymbals([ride, both] * 40) == [51, 42, 51] * 40
