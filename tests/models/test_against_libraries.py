"""Our loaders, windowing and rearranged networks against the two libraries' own, on the same random weights.

Run with `-s` to print the errors that docs/measurements.md states.
"""

import numpy as np
import pytest
import soxr
import torch
from demucs.apply import apply_model
from demucs.hf import load_safetensors_model

from pianoscript import Models
from pianoscript.inference.builtin.predictor import BuiltinPredictor
from pianoscript.inference.kong.predictor import KongPredictor, KongStream
from pianoscript.inference.predictions import Predictions
from pianoscript.inference.self_test import EXAMPLE_AUDIO
from pianoscript.io.audio import TARGET_RMS, open_audio
from pianoscript.models.device import DeviceConfig
from pianoscript.models.kong.network import KongNetwork
from pianoscript.models.registry import DEMUCS, KONG
from pianoscript.models.separation import OVERLAP_FRACTION, DemucsSeparator
from tests.support.random_weights import load_reference_kong

CPU = torch.device("cpu")
REFERENCE_NAMES = {
    "onset": "reg_onset_output",
    "release": "reg_offset_output",
    "sounding": "frame_output",
    "velocity": "velocity_output",
    "pedal_lift": "reg_pedal_offset_output",
    "pedal_down": "pedal_frame_output",
}


def read_example(duration_s, sample_rate, stereo=False):
    return torch.from_numpy(
        np.concatenate(list(open_audio(EXAMPLE_AUDIO, 0, duration_s).iterate_blocks(sample_rate, stereo=stereo)))
    )


def parametrize_precision(float32_tolerance, bfloat16_tolerance):
    emulated = not torch.ops.mkldnn._is_mkldnn_bf16_supported()
    skip_if_emulated = pytest.mark.skipif(emulated, reason="this CPU would take minutes to emulate bfloat16")
    return pytest.mark.parametrize(
        ("dtype", "tolerance"),
        [(torch.float32, float32_tolerance), pytest.param(torch.bfloat16, bfloat16_tolerance, marks=skip_if_emulated)],
    )


class ActivationRecorder(list):
    feed = list.append

    def finish(self):
        return {name: torch.cat([getattr(block, name) for block in self]) for name in REFERENCE_NAMES}


@pytest.fixture(scope="module")
def reference_activations(checkpoints):
    """Seconds 2 to 12, which straddle a boundary between our windows at 7.5."""
    with torch.no_grad():
        return load_reference_kong(checkpoints / KONG["keyboards"].name)(read_example(14, 16000)[None, 32000:192000])


@parametrize_precision(1e-3, 0.1)
def test_kong_activations_agree_away_from_the_reference_windows_edges(
    checkpoints, reference_activations, dtype, tolerance
):
    stream = KongStream(
        KongNetwork(checkpoints / KONG["keyboards"].name, DeviceConfig(CPU, dtype)), ActivationRecorder()
    )
    for block in read_example(14, 16000).split(12345):
        stream.feed(block)
    actual = stream.finish()
    errors = torch.cat(
        [(actual[a][400:1000] - reference_activations[b][0, 200:800]).abs() for a, b in REFERENCE_NAMES.items()], 1
    )
    print(f"\nKong in {dtype}: largest error {errors.max():.1e}, mean {errors.mean():.1e}")
    assert errors.max() < tolerance
    assert all(reference_activations[name][0].std(0).mean() > 0.005 for name in REFERENCE_NAMES.values())


@pytest.fixture(scope="module")
def reference_stems(checkpoints):
    model, stereo = load_safetensors_model(checkpoints / DEMUCS.name), read_example(14.82, 44100, stereo=True)
    _, bass, other, _ = (
        apply_model(model, stereo.T[None] / TARGET_RMS, shifts=0, overlap=OVERLAP_FRACTION)[0].mean(1) * TARGET_RMS
    )
    return torch.stack([other + bass, bass])


@parametrize_precision(1e-4, 0.02)
def test_demucs_stems_agree_up_to_the_last_segment(checkpoints, reference_stems, dtype, tolerance):
    """Two segments and the cross-fade between them. The library adds a third, which starts at 14.04 s."""
    stereo, shared = read_example(14.82, 44100, stereo=True), slice(0, 14 * 44100)
    blocks = list(DemucsSeparator(checkpoints / DEMUCS.name, DeviceConfig(CPU, dtype))(stereo.split(50000)))
    actual = [torch.cat([getattr(block, name) for block in blocks]) for name in ("keys", "bass")]
    error = compute_relative_error(torch.stack(actual)[:, shared], reference_stems[:, shared])
    print(f"\nDemucs in {dtype}: relative RMS error {error:.1e}")
    assert error < tolerance


def compute_relative_error(actual, expected):
    return (actual - expected).norm() / expected.norm()


class SampleRecorder(list):
    feed = list.append

    def finish(self):
        return Predictions()


@pytest.fixture
def network_inputs(monkeypatch):
    """The blocks of samples that reach Kong's network, and those that reach the bass-line extractor."""
    kong_input, bass_input = SampleRecorder(), SampleRecorder()
    monkeypatch.setattr(KongPredictor, KongPredictor.create_stream.__name__, lambda predictor: kong_input)
    monkeypatch.setattr(BuiltinPredictor, BuiltinPredictor.create_bass_stream.__name__, lambda predictor: bass_input)
    return kong_input, bass_input


def test_the_keyboards_model_passes_other_plus_bass_to_kong_and_bass_to_the_extractor(
    checkpoints, reference_stems, network_inputs
):
    Models(checkpoints, device="cpu", full_precision=True).run_inference(
        open_audio(EXAMPLE_AUDIO, 0, 14.82), "keyboards"
    )
    expected_stems = torch.from_numpy(soxr.resample(reference_stems.T.numpy(), 44100, 16000)).T[:, : 14 * 16000]
    assert compute_relative_error(*expected_stems) > 0.1
    for blocks, expected in zip(network_inputs, expected_stems, strict=True):
        assert compute_relative_error(torch.cat(blocks)[: 14 * 16000], expected) < 1e-3


def test_the_piano_model_passes_the_mix_to_kong_although_demucs_is_installed(checkpoints, network_inputs):
    Models(checkpoints, device="cpu").run_inference(open_audio(EXAMPLE_AUDIO, 0, 6), "piano")
    kong_input, bass_input = network_inputs
    torch.testing.assert_close(torch.cat(kong_input), read_example(6, 16000))
    assert bass_input == []
