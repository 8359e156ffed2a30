"""Augmentations of mel power shaped (clip, band, column), which approximate changes to the audio.

All draw from torch's global generator. `lengths_s` is the duration of each two-bar clip.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from pianoscript.models.drums.groove.features import BANDS, COLUMNS, normalize_power

BEAT_COLUMNS = COLUMNS // 8
BACKING_PROBABILITY = 0.8
BACKING_LEVELS = ((0.9, -9, 7), (0.7, -9, 5), (0.7, -9, 7), (0.5, -12, 3))
"""For keyboards, bass, voices and others: the probability, and the level range in dB relative to the drums."""
MIN_LENGTH_S, MAX_LENGTH_S = 2.6, 9.0
"""The range of two-bar durations that a beat tracker is likely to report."""


def _sample_uniform(low: float, high: float, clip_count: int) -> Tensor:
    return torch.empty(clip_count, 1, 1).uniform_(low, high)


def _db_to_power(decibels: Tensor) -> Tensor:
    return torch.exp(decibels * (math.log(10) / 10))


def _sample_mask(probability: float, clip_count: int) -> Tensor:
    return torch.rand(clip_count, 1, 1) < probability


def _sample_eq(depth_db: float, clip_count: int) -> Tensor:
    """Return smooth random gains shaped (clip, band, 1)."""
    knots_db = torch.randn(clip_count, 1, 6) * depth_db
    return _db_to_power(F.interpolate(knots_db, BANDS, mode="linear", align_corners=True).mT)


def swap_bars(clips: Tensor) -> Tensor:
    return torch.where(_sample_mask(0.5, len(clips)), clips.roll(clips.shape[2] // 2, 2), clips)


def blend_renderings(first: Tensor, second: Tensor) -> Tensor:
    """Interpolate two renderings of the same clips, to approximate an intermediate kit."""
    return torch.lerp(first, second, _sample_uniform(-0.4, 0.6, len(first)).clamp_min(0))


def add_room_and_noise(power: Tensor) -> Tensor:
    """Apply random reverb, EQ and background noise."""
    clip_count = len(power)
    lags = torch.arange(COLUMNS) - torch.arange(COLUMNS)[:, None]
    decay_columns = _sample_uniform(0.7, 6, clip_count)
    reverb = power @ (torch.exp(-lags.abs() / decay_columns).where(lags > 0, 0) / decay_columns)
    reverb *= _db_to_power(_sample_uniform(-15, 0, clip_count))
    power = normalize_power((power + reverb.where(_sample_mask(0.25, clip_count), 0)) * _sample_eq(3, clip_count))
    noise_floor = _sample_eq(5, clip_count) * _db_to_power(_sample_uniform(-65, -25, clip_count))
    return power + noise_floor * (0.5 + torch.rand_like(power))


def mix_with_backing(drums: Tensor, backing: Tensor, probability: float = BACKING_PROBABILITY) -> Tensor:
    """Add `backing`, shaped (clip, stem, band, column), with `probability`. Each stem comes from another clip."""
    clip_count, backing_mix = len(drums), torch.zeros_like(drums)
    for stem, (stem_probability, min_db, max_db) in enumerate(BACKING_LEVELS):
        gain = _db_to_power(_sample_uniform(min_db, max_db, clip_count))
        gain = gain.where(_sample_mask(stem_probability, clip_count), 0) * _sample_eq(3, clip_count)
        backing_mix += backing[torch.randint(len(backing), (clip_count,)), stem] * gain
    return normalize_power(drums) + swap_bars(backing_mix).where(_sample_mask(probability, clip_count), 0)


def stretch_lengths(lengths_s: Tensor) -> Tensor:
    """Apply a random time stretch. The columns are beat-aligned, so only the length changes."""
    return lengths_s * torch.exp(0.1 * torch.randn_like(lengths_s))


def simulate_beat_tracking(power: Tensor, lengths_s: Tensor) -> tuple[Tensor, Tensor]:
    """Change the tempo, and add a beat tracker's errors: small offsets, a wrong downbeat, half or double tempo."""
    clip_count, lengths_s = len(power), stretch_lengths(lengths_s)
    halved = _sample_mask(0.2, clip_count) & (2 * lengths_s < MAX_LENGTH_S).view(-1, 1, 1)
    doubled = _sample_mask(0.2, clip_count) & (lengths_s / 2 > MIN_LENGTH_S).view(-1, 1, 1) & ~halved
    # A clip's downbeat lies in its second column, and must stay there.
    compressed = F.avg_pool1d(power.roll(1, 2), 2).repeat(1, 1, 2)
    expanded = F.interpolate(power, scale_factor=2, mode="linear")[..., 1 : COLUMNS + 1]
    power = torch.where(halved, compressed, torch.where(doubled, expanded, power))
    beat_shifts = torch.multinomial(torch.tensor([0.8, 0.03, 0.14, 0.03]), clip_count, replacement=True)
    columns = (torch.arange(COLUMNS) + BEAT_COLUMNS * beat_shifts.view(-1, 1, 1)) % COLUMNS  # Grooves are periodic.
    power = power.take_along_dim(columns, 2)
    timing_error = 0.35 * torch.randn(clip_count, 1, 1).clamp(-2.5, 2.5)
    power = torch.lerp(power, torch.where(timing_error > 0, power.roll(1, 2), power.roll(-1, 2)), timing_error.abs())
    return power, lengths_s * 2.0 ** (halved.float() - doubled.float()).flatten()


def simulate_mastering(power: Tensor) -> Tensor:
    """Apply random compression, and sometimes the high-pass response of a phone's microphone."""
    clip_count = len(power)
    compression = _sample_uniform(-0.5, 0.5, clip_count).clamp_min(0)
    power = power * (normalize_power(power).mean(1, keepdim=True) + 0.1) ** -compression
    high_pass = torch.sigmoid(2 * (torch.arange(BANDS)[:, None] - _sample_uniform(-1, 3, clip_count)))
    return torch.where(_sample_mask(0.15, clip_count), power * high_pass, power)
