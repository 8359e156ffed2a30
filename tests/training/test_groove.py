"""The recipe, on a tiny dataset laid out like the real one."""

import csv
import json
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from pianoscript import InputError
from pianoscript.analysis.groove.feel import load_feel_model
from pianoscript.drums.groove.predictor import load_style_model
from pianoscript.training.config import TrainingConfig
from pianoscript.training.datasets.assets import AssetLibrary
from pianoscript.training.drums.groove import augmentation, embedding_index, recipe
from pianoscript.training.drums.groove.dataset import (
    extract_clips,
    read_dataset,
    split_by_clip,
    split_by_performance,
    subsample_training_set,
)
from pianoscript.training.drums.groove.feel import FeelPredictions
from pianoscript.training.drums.groove.rendering import render_features
from tests.drums.test_groove import JAZZ, ROCK, make_pattern_notes, save_drum_midi

BPM, BARS = 200, 4


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    directory, rows = tmp_path_factory.mktemp("groove_midi"), []
    for name, pattern in (("rock", ROCK), ("jazz/swing", JAZZ)):
        for split in ("train", "validation", "test"):
            path = save_drum_midi(directory / f"{len(rows)}.mid", make_pattern_notes(pattern, BPM, BARS), BPM)
            rows.append([name, BPM, "beat", "4-4", path.name, "a.wav", BARS * 240 / BPM, split])
    with (directory / "info.csv").open("w", newline="") as index:
        names = ["style", "bpm", "beat_type", "time_signature", "midi_filename", "audio_filename", "duration", "split"]
        csv.writer(index).writerows([names, *rows])
    return directory


def test_the_recipe_learns_two_styles_and_writes_what_the_package_ships(dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(recipe, "MAX_SHIFT_CLIPS_PER_STYLE", 1)
    monkeypatch.setattr(embedding_index, "PERPLEXITIES", (5,))
    weights, feel, map_data = recipe.train_groove(
        dataset, TrainingConfig(tmp_path, 30, 8, device="cpu"), lambda line: None
    )
    map_data = json.loads(map_data.read_bytes())
    assert load_style_model(weights).styles == map_data["styles"] == ["jazz/swing", "rock"]
    assert len(map_data["layouts"]["frozen"]["5"]) == 2 * len(load_style_model(weights).reference_embeddings)
    assert map_data["runs"][0]["primary_accuracy"] > 0.8
    assert np.isinf(load_feel_model(feel).confident).all(), "so few performances prove no feel safe"


def test_another_directory_is_refused(tmp_path):
    with pytest.raises(InputError, match="not the Groove MIDI Dataset"):
        read_dataset(tmp_path)


def test_the_dataset_s_own_split_shares_no_performance_and_no_two_clips_share_a_kit(dataset):
    clips = extract_clips(read_dataset(dataset))
    assert [clip.first_bar for clip in clips[:4]] == [0, 1, 2, 0]
    performance_ids = [
        {id(clips[index].performance) for index in part} for part in vars(split_by_performance(clips)).values()
    ]
    assert [len(ids) for ids in performance_ids] == [2, 2, 2]
    assert len(set.union(*performance_ids)) == 6
    first, second = render_features([clips[1], clips[1]], AssetLibrary(), [0])["mel"].float()
    assert (first.log() - second.log()).abs().median() > 0.1


@settings(max_examples=20)
@given(st.lists(st.integers(10, 300), min_size=1, max_size=6), st.integers(0, 100))
def test_the_published_split_divides_every_class_and_its_tenth_keeps_them_all(sizes, seed):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    split = split_by_clip(labels, seed)
    assert sorted([*split.train, *split.validation, *split.test]) == list(range(len(labels)))
    assert all(abs(count - sizes[label] / 10) <= 0.5 for label, count in Counter(labels[split.test]).items())
    subset = subsample_training_set(split, labels, seed)
    assert set(subset.train) <= set(split.train)
    assert set(labels[subset.train]) == set(labels)


def test_augmented_bars_keep_their_beats_on_beats():
    torch.manual_seed(0)
    clips = torch.zeros(200, 32, 96)
    clips[..., 1::24] = 1
    tracked, lengths_s = augmentation.simulate_beat_tracking(clips, torch.tensor([3.0, 7.0]).repeat(100))
    energy_by_column = tracked.sum(1).view(200, -1, 12).sum(1)
    assert (energy_by_column[:, :3].sum(1) > 0.6 * energy_by_column.sum(1)).all()
    assert lengths_s[::2].max() > 5 > lengths_s[1::2].min()


def test_a_feel_is_printed_only_from_a_confidence_that_reached_the_precision():
    confidence = np.array([0.97] * 10 + [0.82] * 10 + [0.99] * 3)
    predictions = FeelPredictions(
        np.array([0] * 20 + [1] * 3), np.array([True] * 15 + [False] * 5 + [True] * 3), confidence
    )
    assert predictions.calibrate_thresholds()[:3].tolist() == [0.85, np.inf, np.inf]
