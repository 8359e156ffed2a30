"""Detects steady tones by signal processing alone, so that finding music does not depend on any network.

An instrument holds spectral peaks at fixed frequencies. Speech glides, and applause has no peaks. The input is mono
at SAMPLE_RATE, and times are seconds from its first sample.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from pianoscript.core.constants import SAMPLE_RATE
from pianoscript.core.performance import TimeRange

FFT_SIZE, HOP_SAMPLES = 2048, 800
HOP_S = HOP_SAMPLES / SAMPLE_RATE
BINS = slice(8, 400)
"""62 to 3125 Hz."""
MIN_PROMINENCE, NEIGHBOURHOOD_BINS = 3.0, 31
"""A peak's magnitude, relative to the geometric mean of the bins around it."""
MIN_MAGNITUDE = 0.02
"""A sinusoid about 65 dB below the level to which recordings are normalized."""
STEADY_FRAMES, MIN_PAIR_COUNT = 5, 3
"""A frame is tonal if two partials, which fill three pairs of bins or more, each last a quarter of a second."""
SMOOTHING_FRAMES, MIN_TONAL_FRACTION = 81, 0.75
"""A range needs this fraction of 4 s to be tonal. Speech in a reverberant room reaches about 0.6."""
EDGE_FRAMES = round((MIN_TONAL_FRACTION - 0.5) * SMOOTHING_FRAMES)
"""What that threshold removes from each end of a range."""
MIN_BACKGROUND_FRAMES, BACKGROUND_QUANTILE, MIN_BACKGROUND_RATIO = 1200, 0.1, 3.0
"""In a minute or more, a tone must exceed its bin's usual minimum, which excludes mains hum and ventilation."""


def find_tonal_ranges(samples: Tensor) -> list[TimeRange]:
    """Return the ranges of `samples` in which steady tones sound most of the time."""
    window = torch.hann_window(FFT_SIZE)
    spectrum = torch.stft(samples, FFT_SIZE, HOP_SAMPLES, window=window, pad_mode="constant", return_complex=True)
    magnitudes = spectrum[BINS].abs().T.contiguous()  # (frame, bin)
    surroundings = _compute_moving_average((magnitudes + MIN_MAGNITUDE / 10).log(), NEIGHBOURHOOD_BINS).exp()
    is_peak = magnitudes > (MIN_PROMINENCE * surroundings).clamp(min=MIN_MAGNITUDE)
    is_peak &= magnitudes == F.max_pool1d(magnitudes, 3, 1, 1)
    if len(magnitudes) >= MIN_BACKGROUND_FRAMES:
        background = magnitudes.kthvalue(round(BACKGROUND_QUANTILE * len(magnitudes)), 0).values
        is_peak &= magnitudes > MIN_BACKGROUND_RATIO * background
    # A frequency between two bins alternates between them, so each pair of adjacent bins counts as one.
    is_in_pair = (is_peak[:, 1:] | is_peak[:, :-1]).T.float()
    is_steady = _compute_moving_average(is_in_pair, STEADY_FRAMES) == 1
    is_tonal = _dilate_mask(is_steady, STEADY_FRAMES // 2).sum(0, keepdim=True) >= MIN_PAIR_COUNT
    is_in_range = _compute_moving_average(is_tonal.float(), SMOOTHING_FRAMES) >= MIN_TONAL_FRACTION
    edges = F.pad(_dilate_mask(is_in_range, EDGE_FRAMES)[0], (1, 1)).diff().nonzero().reshape(-1, 2).tolist()
    return [TimeRange(start * HOP_S, end * HOP_S) for start, end in edges]


def _dilate_mask(rows: Tensor, radius: int) -> Tensor:
    return F.max_pool1d(rows.float(), 2 * radius + 1, 1, radius)


def _compute_moving_average(rows: Tensor, length: int) -> Tensor:
    """Average `length` (odd) values around each position of each row."""
    return F.avg_pool1d(rows, length, 1, length // 2, count_include_pad=False)
