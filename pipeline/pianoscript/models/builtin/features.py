"""The input features of `BandTranscriber`: float32 log spectra of 16 kHz audio on a pitch axis, two columns a frame."""

import torch
from torch import Tensor

from pianoscript.core.constants import SAMPLE_RATE
from pianoscript.core.performance import MIN_PIANO_PITCH

FRAME_SAMPLES = 512
SEMITONES, BINS_PER_SEMITONE = 100, 3
FFT_SIZES = (4096, 2048, 640)
PLANES = len(FFT_SIZES) + 1
POWER_FLOOR = 1e-5
"""In power, where white noise at the window's level is about 0.4."""


def compute_power(spectrum: Tensor) -> Tensor:
    return torch.addcmul(spectrum.real.square(), spectrum.imag, spectrum.imag)


class BandFeatureExtractor:
    def __init__(self, device: torch.device) -> None:
        bins = torch.arange(SEMITONES * BINS_PER_SEMITONE, dtype=torch.float64)
        centres_hz = 440 * 2 ** ((MIN_PIANO_PITCH + (bins - 1) / BINS_PER_SEMITONE - 69) / 12)
        self._windows = [torch.hann_window(size, device=device) / size**0.5 for size in FFT_SIZES]
        self._filters = []
        for size in FFT_SIZES:
            widths_hz = (centres_hz * (2 ** (1 / (12 * BINS_PER_SEMITONE)) - 1)).clamp_min(SAMPLE_RATE / size)
            distances_hz = (torch.arange(size // 2 + 1)[:, None] * SAMPLE_RATE / size - centres_hz).abs()
            self._filters.append((1 - distances_hz / widths_hz).clamp_min(0).float().to(device))

    def __call__(self, audio: Tensor) -> Tensor:
        """Convert (window, sample) at an RMS of 1 to (window, column, bin, plane)."""
        long, middle, short = (
            audio.stft(len(window), FRAME_SAMPLES // 2, window=window, pad_mode="constant", return_complex=True).mT[
                :, :-1
            ]
            for window in self._windows
        )
        level = compute_power(middle)
        # How far each bin is from a steady sine, whose phase advances evenly. A key is steady and a singer is not,
        # and a key struck again breaks the phase even where it adds no level.
        expected = middle.roll(1, 1).conj() * middle.square() / (level + 1e-12)
        planes = [
            # Pooled as squares, so that one faint partial is not lost in the noise beside it.
            (compute_power(long).square() @ self._filters[0]).sqrt(),
            level @ self._filters[1],
            compute_power(middle.roll(-1, 1) - expected) @ self._filters[1],
            compute_power(short) @ self._filters[2],
        ]
        return (torch.stack(planes, 3) + POWER_FLOOR).log() / 4 + 0.5
