"""Beat tracking by dynamic programming over (frame, beat period), so that the tempo may drift.

Periods are in frames of FRAME_S seconds. Scores and costs are in natural-log units.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pianoscript.analysis.beat_activations import FRAME_S, ONSET_TOLERANCE_S, BeatActivations
from pianoscript.analysis.model import BeatGrid
from pianoscript.core.arrays import Floats

PERIODS = np.arange(13, 91)  # 230 down to 33 bpm.
PERIODS_S: Floats = PERIODS.astype(np.float64) * FRAME_S
NEUTRAL_PROBABILITY = 0.15  # A beat at this activation scores zero.
BEAT_FLOOR, PERIOD_FLOOR = 0.01, 0.02  # Added to probabilities, to bound their logarithms.
PREDICTED_PERIOD_WEIGHT = 0.5
TYPICAL_PERIOD_S, TYPICAL_PERIOD_WEIGHT = 0.65, 1.5  # A log-normal prior over the period.
MAX_PERIOD_COST = 2.5  # Lets a passage with clear beats leave the dominant tempo.
ACCENT_WEIGHT, BEAT_COST = 3, 0.7  # In `track_accents`, a beat with no accent under it scores below zero.
MAX_SNAP_S = ONSET_TOLERANCE_S * 0.7
DEFAULT_PERIOD_S = 0.6  # Used when only one beat is tracked.


@dataclass(frozen=True)
class TempoPrior:
    change_tolerance: float  # The relative change of period, from one beat to the next, that costs 1.
    period_weight: float  # Multiplies the squared log ratio of a period to the target period.


STEADY_TEMPO, FIXED_TEMPO, FREE_TEMPO = TempoPrior(0.07, 6.0), TempoPrior(0.07, 40.0), TempoPrior(0.35, 2.0)


def track_beats(activations: BeatActivations) -> BeatGrid:
    scores = np.log((activations.beat + BEAT_FLOOR) / NEUTRAL_PROBABILITY)
    costs = -PREDICTED_PERIOD_WEIGHT * np.log(activations.get_period_likelihoods(PERIODS_S) + PERIOD_FLOOR)
    costs += TYPICAL_PERIOD_WEIGHT * np.log(PERIODS_S / TYPICAL_PERIOD_S) ** 2
    # The first pass can alternate between a tempo and its double, so a second pass targets its dominant period.
    periods = np.diff(_decode_beat_frames(scores, costs, STEADY_TEMPO))
    dominant_period = np.median(np.repeat(periods, periods)) if len(periods) else PERIODS[costs.argmin()]
    costs = np.minimum(STEADY_TEMPO.period_weight * np.log(PERIODS / dominant_period) ** 2, MAX_PERIOD_COST)
    return _snap_to_onsets(_decode_beat_frames(scores, costs, STEADY_TEMPO), activations)


def track_accents(
    activations: BeatActivations, period_s: float, prior: TempoPrior, start_s: float, end_s: float
) -> BeatGrid:
    """Track beats about `period_s` apart on the strongest accents between `start_s` and `end_s`."""
    first, last = (max(0, round((time_s - activations.start_s) / FRAME_S)) for time_s in (start_s, end_s))
    scores = (ACCENT_WEIGHT * activations.accent + activations.beat - BEAT_COST)[first : last + 1]
    frames = _decode_beat_frames(scores, prior.period_weight * np.log(PERIODS_S / period_s) ** 2, prior)
    return _snap_to_onsets(first + frames, activations)


def _decode_beat_frames(scores: Floats, period_costs: Floats, prior: TempoPrior) -> NDArray[np.int64]:
    """Return the frames of the best beat sequence. A state is a beat's frame and the period that precedes it."""
    change = np.abs(np.log(PERIODS[:, None] / PERIODS)) / prior.change_tolerance
    # Quadratic for drift, and linear for a large change, which is a pause or a new tempo.
    change_costs = np.minimum(change**2, 1 + 1.5 * change)
    transition_costs = (change_costs + (period_costs - period_costs.min())[:, None]).astype(np.float32)
    min_period, max_period, columns = int(PERIODS[0]), int(PERIODS[-1]), np.arange(len(PERIODS))
    recent_totals = np.zeros((max_period, len(PERIODS)), np.float32)
    backpointers = np.zeros((len(scores), len(PERIODS)), np.uint8)
    for start in range(0, len(scores), min_period):  # Frames less than `min_period` apart are independent.
        block = scores[start : start + min_period]
        rows = np.arange(len(block))[:, None]
        candidates = recent_totals[max_period + rows - PERIODS] - transition_costs
        backpointers[start : start + min_period] = best = candidates.argmax(2)
        totals = candidates[rows, columns, best] + block[:, None]
        recent_totals = np.concatenate([recent_totals[len(block) :], totals], dtype=np.float32)
    # A state is final if its next beat would fall past the last frame.
    is_final = np.arange(max_period, 0, -1)[:, None] <= np.minimum(PERIODS, len(scores))
    row, column = divmod(int(np.where(is_final, recent_totals, -np.inf).argmax()), len(PERIODS))
    frame, frames = len(scores) - max_period + row, []
    while frame >= 0:
        frames.append(frame)
        frame, column = frame - int(PERIODS[column]), int(backpointers[frame, column])
    return np.array(frames[::-1])


def _snap_to_onsets(frames: NDArray[np.int64], activations: BeatActivations) -> BeatGrid:
    """Move each beat to the nearest onset within MAX_SNAP_S, because onsets have sub-frame resolution."""
    beats_s, onsets_s = activations.start_s + frames * FRAME_S, activations.onsets_s
    nearest_s = onsets_s[np.searchsorted((onsets_s[:-1] + onsets_s[1:]) / 2, beats_s)]
    beats_s = np.where(np.abs(nearest_s - beats_s) < MAX_SNAP_S, nearest_s, beats_s)
    if len(beats_s) < 2:
        beats_s = beats_s[0] + np.array([0, DEFAULT_PERIOD_S])
    return BeatGrid(tuple(beats_s.clip(0).round(3).tolist()))
