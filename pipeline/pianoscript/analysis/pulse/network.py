"""The pulse network: residual dilated convolutions over (frame, channel), in NumPy so that analysis needs no torch."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pianoscript.analysis.pulse.features import FRAME_S, NoteTable, extract_pulse_features
from pianoscript.core.arrays import Floats

type Float32s = NDArray[np.float32]

WEIGHTS_PATH = Path(__file__).with_name("weights.npz")
CHANNEL_COUNT, KERNEL_SIZE = 64, 5
DILATIONS = (1, 2, 4, 8, 16, 32, 64) * 2
CONTEXT_FRAMES = sum(DILATIONS) * (KERNEL_SIZE // 2)
PERIOD_CLASSES_S = np.geomspace(0.26, 1.9, 24)
OUTPUT_COUNT = 3 + len(PERIOD_CLASSES_S)
BLOCK_FRAMES = 16384
PADDING_S = 1  # Silence at each end, so that the first and last notes have context.


@dataclass(frozen=True)
class PulsePredictions:
    """Probabilities for the frames at `times_s`."""

    times_s: Floats
    beat: Floats
    downbeat: Floats
    compound: Floats
    period: Floats  # (frame, entry of PERIOD_CLASSES_S)


def predict_pulse(table: NoteTable, start_s: float, end_s: float) -> PulsePredictions:
    start_s -= PADDING_S
    frame_count, blocks = round((end_s + PADDING_S - start_s) / FRAME_S), []
    for start in range(0, frame_count, BLOCK_FRAMES):
        low, high = max(0, start - CONTEXT_FRAMES), min(frame_count, start + BLOCK_FRAMES + CONTEXT_FRAMES)
        outputs = compute_logits(extract_pulse_features(table, start_s + low * FRAME_S, high - low), _load_weights())
        blocks.append(outputs[start - low : start - low + BLOCK_FRAMES])
    exponentials = np.exp(np.concatenate(blocks).astype(float).clip(-30, 30))
    beat, downbeat, compound = (exponentials[:, :3] / (1 + exponentials[:, :3])).T
    period = exponentials[:, 3:] / exponentials[:, 3:].sum(1, keepdims=True)
    return PulsePredictions(start_s + np.arange(frame_count) * FRAME_S, beat, downbeat, compound, period)


def compute_logits(inputs: Float32s, weights: Mapping[str, Float32s]) -> Float32s:
    def convolve(name: str, x: Float32s, dilation: int = 1) -> Float32s:
        kernel, bias = weights[f"{name}.weight"], weights[f"{name}.bias"]
        kernel_size = kernel.shape[2]
        padded = np.pad(x, ((dilation * (kernel_size // 2),) * 2, (0, 0)))
        shifted = np.stack([padded[tap * dilation :][: len(x)] for tap in range(kernel_size)], 1)
        return np.asarray(shifted.reshape(len(x), -1) @ kernel.transpose(2, 1, 0).reshape(-1, len(kernel)) + bias)

    x = convolve("input", inputs)
    for layer, dilation in enumerate(DILATIONS):
        x = x + convolve(f"mix.{layer}", np.maximum(convolve(f"spread.{layer}", x, dilation), 0))
    return convolve("output", x)


@cache
def _load_weights() -> dict[str, Float32s]:
    with np.load(WEIGHTS_PATH) as archive:
        return {name: archive[name].astype(np.float32) for name in archive}
