"""One-shot drum samples as mel power shaped (clip, frame, band), their splits and their augmentation."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from pianoscript.core.errors import InputError
from pianoscript.inference.builtin.drum_postprocessing import DRUM_PITCHES
from pianoscript.models.drums.samples.features import BANDS, FRAMES, SAMPLE_RATE, compute_mel_power
from pianoscript.training.datasets.prepare import load_sources

SplitMethod = Literal["random", "kits"]
HELD_OUT_SOURCES = ("GeneralUser GS", "MuldjordKit", "Sam's Sonor", "Sonic Pi samples")
"""Sources that share no drum with the others."""
MAX_SAMPLES_PER_DRUM, MIN_SAMPLE_COUNT = 30, 50
TEST_FRACTION, VALIDATION_FRACTION = 0.2, 0.1


@dataclass(frozen=True)
class OneShotDataset:
    power: Tensor
    drums: Tensor
    is_held_out: Tensor

    def __getitem__(self, indices: Tensor) -> "OneShotDataset":
        return OneShotDataset(self.power[indices], self.drums[indices], self.is_held_out[indices])

    def split(self, method: SplitMethod) -> tuple["OneShotDataset", "OneShotDataset", "OneShotDataset"]:
        """Return the training, validation and test sets. With `kits`, the test set is HELD_OUT_SOURCES."""
        random_values = torch.rand(len(self.drums), generator=torch.Generator().manual_seed(0))
        test = self.is_held_out if method == "kits" else random_values < TEST_FRACTION
        validation = ~test & (random_values > 1 - VALIDATION_FRACTION)
        return self[~test & ~validation], self[validation], self[test]


def read_one_shots(sources_directory: Path) -> OneShotDataset:
    """Read every kit under `sources_directory`. A sample that several kits share is kept once."""
    unique_shots: dict[bytes, tuple[Tensor, int, bool]] = {}
    for source in load_sources():
        for kit in source.read_drum_kits(sources_directory, SAMPLE_RATE, MAX_SAMPLES_PER_DRUM):
            for zone in (zone for zone in kit if zone.pitch in DRUM_PITCHES):
                fingerprint = (zone.wave[:400] / np.abs(zone.wave).max()).round(2).tobytes()
                power, drum = torch.from_numpy(compute_mel_power(zone.wave)), DRUM_PITCHES.index(zone.pitch)
                unique_shots.setdefault(fingerprint, (power, drum, source.name in HELD_OUT_SOURCES))
    if len(unique_shots) < MIN_SAMPLE_COUNT:
        raise InputError(
            f"{sources_directory} holds too few drum samples ({len(unique_shots)}); "
            "`pianoscript material` says how to get them."
        )
    spectrograms, drums, is_held_out = zip(*unique_shots.values(), strict=True)
    return OneShotDataset(torch.stack(spectrograms), torch.tensor(drums), torch.tensor(is_held_out))


def augment_spectrograms(power: Tensor, generator: torch.Generator) -> Tensor:
    """Randomise the tuning, decay, EQ, reverb, length, noise and bandwidth of each clip in `power`."""

    def sample_uniform(low: float, high: float) -> Tensor:
        return torch.empty(len(power), 1, 1).uniform_(low, high, generator=generator)

    def sample_mask(probability: float) -> Tensor:
        return sample_uniform(0, 1) < probability

    frames, bands = torch.arange(FRAMES)[None, :, None], torch.arange(BANDS)[None, None]
    detuned_bands = bands * sample_uniform(0.94, 1.06) + sample_uniform(-0.6, 0.6)
    power = power.take_along_dim(detuned_bands.round().long().clamp(0, BANDS - 1), 2)
    power = power.take_along_dim((frames * sample_uniform(0.8, 1.25)).round().long().clamp_max(FRAMES - 1), 1)
    knots = torch.randn(len(power), 1, 8, generator=generator) * sample_uniform(0, 1.3)
    power = power * torch.nn.functional.interpolate(knots, BANDS, mode="linear").exp()

    lags = frames - frames.mT
    room = torch.exp(-lags.abs() / sample_uniform(1.5, 8)).where(lags > 0, 0) * sample_uniform(-7, -2).exp()
    power = power + room.where(sample_mask(0.4), 0) @ power
    power = power.where((frames < sample_uniform(20, FRAMES)) | sample_mask(0.8), 0)
    noise = torch.rand(power.shape, generator=generator)
    noise *= (sample_uniform(-18, -8) - bands * sample_uniform(0, 0.04)).exp()
    power = power + (noise * power.amax((1, 2), keepdim=True)).where(sample_mask(0.4), 0)
    return power.where((bands < sample_uniform(0.7 * BANDS, BANDS)) | sample_mask(0.65), 0)
