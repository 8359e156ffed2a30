"""Estimates a recording's offset from A = 440 Hz, in cents, as the circular mean of its peaks' semitone fractions."""

import numpy as np
from numpy.typing import NDArray

WINDOW_S, HOP_S = 0.3, 0.7
MIN_FREQUENCY_HZ, MAX_FREQUENCY_HZ = 120, 1600
"""Higher partials are mostly a piano's sharp overtones."""
MIN_PROMINENCE = 4.0
"""The ratio of a peak's magnitude to the mean magnitude."""
MIN_CHANCE_RATIO, MIN_RESULTANT_LENGTH = 4.0, 0.2
"""The phasors' sum must exceed these times sqrt(peak count) and times peak count. Speech and applause do not."""
NEGLIGIBLE_CENTS = 10


class TuningEstimator:
    def __init__(self) -> None:
        self._phasor_sum, self._peak_count = 0j, 0

    def add_samples(self, samples: NDArray[np.float64], sample_rate: int) -> None:
        """Accumulate `samples`, shaped (sample, channel). Channels are summed as magnitudes, to ignore polarity."""
        fft_size = 1 << round(np.log2(WINDOW_S * sample_rate))
        first_bin, window = round(MIN_FREQUENCY_HZ * fft_size / sample_rate), np.hanning(fft_size)[:, None]
        for start in range(0, len(samples) - fft_size + 1, round(HOP_S * sample_rate)):
            spectrum = np.fft.rfft(samples[start : start + fft_size] * window, axis=0)
            magnitudes = np.abs(spectrum[first_bin : round(MAX_FREQUENCY_HZ * fft_size / sample_rate)]).sum(1) + 1e-30
            inner = magnitudes[1:-1]
            bins = 1 + np.flatnonzero(
                (inner > magnitudes[:-2]) & (inner > magnitudes[2:]) & (inner > MIN_PROMINENCE * magnitudes.mean())
            )
            below, top, above = (np.log(magnitudes[bins + step]) for step in (-1, 0, 1))
            hz = (first_bin + bins + (above - below) / (4 * top - 2 * (above + below))) * sample_rate / fft_size
            self._phasor_sum += np.exp(2j * np.pi * 12 * np.log2(hz / 440)).sum()
            self._peak_count += len(bins)

    def estimate_cents(self) -> int:
        """Return the offset, positive if sharp, or 0 if it is negligible or the peaks do not agree."""
        cents = round(float(np.angle(self._phasor_sum)) * 50 / np.pi)
        is_significant = abs(self._phasor_sum) > max(
            MIN_CHANCE_RATIO * self._peak_count**0.5, MIN_RESULTANT_LENGTH * self._peak_count
        )
        return cents if is_significant and abs(cents) >= NEGLIGIBLE_CENTS else 0
