"""A mel filter bank, with frequencies in Hz. Importing librosa's would add a second to every command."""

import numpy as np
from numpy.typing import NDArray


def build_mel_filters(
    sample_rate: int, fft_size: int, band_count: int, low_hz: float, high_hz: float
) -> NDArray[np.float32]:
    """Return weights shaped (bin, band) that sum to 1 in each band. No band is narrower than an FFT bin."""
    edges_hz = np.geomspace(700 + low_hz, 700 + high_hz, band_count + 2) - 700
    widths_hz = np.maximum((edges_hz[2:] - edges_hz[:-2]) / 2, sample_rate / fft_size)
    triangles = (1 - np.abs(np.fft.rfftfreq(fft_size, 1 / sample_rate)[:, None] - edges_hz[1:-1]) / widths_hz).clip(0)
    return np.asarray(triangles / triangles.sum(0), np.float32)
