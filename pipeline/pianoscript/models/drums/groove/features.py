"""The style network's input: mel power at 16 kHz, with two bars resampled to a fixed number of columns.

The columns follow the beats, so a groove is the same at any tempo; the clip's duration is a separate input.
"""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from pianoscript.core.arrays import Floats
from pianoscript.core.constants import SAMPLE_RATE
from pianoscript.io.decoder import Samples
from pianoscript.models.builtin.features import compute_power
from pianoscript.models.mel import build_mel_filters

FFT_SIZE, HOP_SAMPLES = 512, 256
BANDS, MIN_FREQUENCY_HZ = 32, 20
COLUMNS = 96
"""Twelve to a beat of 4/4, which holds both sixteenths and triplets."""
LEAD_COLUMNS = 1.5
"""A clip starts this early, so that a stroke ahead of the barline is still in it."""
POWER_FLOOR = 1e-4
"""Relative to the clip's mean power."""


_MEAN_FILTERS = torch.from_numpy(build_mel_filters(SAMPLE_RATE, FFT_SIZE, BANDS, MIN_FREQUENCY_HZ, SAMPLE_RATE / 2))
_FILTERS, _WINDOW = _MEAN_FILTERS / _MEAN_FILTERS.amax(0), torch.hann_window(FFT_SIZE)


def compute_mel_power(blocks: Iterable[Samples]) -> Tensor:
    """Return mel power shaped (frame, band) for `blocks` at 16 kHz. Frame n is centred on sample n * HOP_SAMPLES."""
    buffer, frames = torch.zeros(FFT_SIZE // 2), [torch.zeros(0, BANDS)]
    for block in blocks:
        buffer = torch.cat([buffer, torch.from_numpy(block)])
        if len(buffer) >= FFT_SIZE:
            spectra = torch.fft.rfft(buffer.unfold(0, FFT_SIZE, HOP_SAMPLES) * _WINDOW)
            frames.append(compute_power(spectra) @ _FILTERS)
            buffer = buffer[len(spectra) * HOP_SAMPLES :]
    return torch.cat(frames)


def compute_column_edges(first: float, last: float) -> Floats:
    """Return COLUMNS + 1 edges for two bars from `first` to `last`, in beats, or in seconds at a constant tempo."""
    return first + (last - first) * (np.arange(COLUMNS + 1) / COLUMNS - LEAD_COLUMNS / COLUMNS)


def resample_columns(frames: Tensor, edges_s: Floats, hop: int = HOP_SAMPLES) -> Tensor:
    """Average `frames` (frame, feature), zero-padded, between consecutive `edges_s`. Returns (feature, column)."""
    edges = torch.from_numpy(edges_s * SAMPLE_RATE / hop + 0.5)
    first = min(max(0, int(edges[0])), len(frames))
    clip_frames = frames[first : max(first, int(edges[-1]) + 1)]
    coverage = (edges[:, None] - first - torch.arange(len(clip_frames))).clamp(0, 1)
    return clip_frames.T @ (coverage.diff(dim=0) / edges.diff()[:, None]).float().T


def normalize_power(power: Tensor) -> Tensor:
    """Scale each clip of `power` (clip, band, column) to a mean of 1. A silent clip stays 0."""
    return power / (power.mean((-2, -1), keepdim=True) + 1e-20)


def compute_log_mel(power: Tensor) -> Tensor:
    return (normalize_power(power) + POWER_FLOOR).log() / 3 + 1
