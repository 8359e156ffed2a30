"""Pruning silent keys barely changes the network's outputs."""

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from pianoscript.core.constants import SAMPLE_RATE
from pianoscript.inference.builtin.predictor import BUILTIN_WEIGHTS_PATH, load_network
from pianoscript.inference.self_test import EXAMPLE_AUDIO
from pianoscript.io.audio import open_audio
from pianoscript.models.builtin import full_rate
from pianoscript.training.builtin.clips import CLIP_SAMPLES
from pianoscript.training.builtin.shortcuts import fit_shortcuts
from pianoscript.training.datasets.assets import AssetLibrary


@pytest.fixture(scope="module")
def spectrum():
    samples = torch.from_numpy(np.concatenate(list(open_audio(EXAMPLE_AUDIO, 10, 20).iterate_blocks(SAMPLE_RATE))))[
        :CLIP_SAMPLES
    ]
    return full_rate.FullRateFeatureExtractor(torch.device("cpu"))(samples[None] / samples.std())


@torch.inference_mode()
def predict_probabilities(network, spectrum):
    keys, events = network(spectrum)
    return keys[0, ..., :4].sigmoid(), events[0].sigmoid()


def test_most_keys_are_pruned_and_the_outputs_match_the_full_network(spectrum):
    network = load_network(BUILTIN_WEIGHTS_PATH)
    keys, events = predict_probabilities(network, spectrum)
    network.shortcuts.clear()
    all_keys, all_events = predict_probabilities(network, spectrum)
    assert (keys.amax((0, 2)) < 1e-6).sum() > 44
    assert (keys - all_keys)[..., [0, 2]].abs().max() < 0.3
    assert ((keys > 0.5) != (all_keys > 0.5)).sum() < 0.1 * (all_keys > 0.5).sum()
    assert (events - all_events).abs().mean() < 0.005


def test_refitted_shortcuts_keep_the_sounding_keys(spectrum):
    network = load_network(BUILTIN_WEIGHTS_PATH)
    sounding = predict_probabilities(network, spectrum)[0].amax((0, 2)) > 0.9
    base_weights = {name: x for name, x in load_file(BUILTIN_WEIGHTS_PATH).items() if not name.startswith("shortcuts")}
    network.load_state_dict(fit_shortcuts(base_weights, AssetLibrary(), clip_count=2, step_count=150))
    is_kept = predict_probabilities(network, spectrum)[0].amax((0, 2)) > 1e-6
    assert is_kept[sounding].float().mean() > 0.9
    assert not is_kept.all()
