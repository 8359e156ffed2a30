"""Quantize drum hits: each beat takes the simplest subdivision that fits, preferring those common in the song.

A subdivision is a number of equal steps per beat. Positions are in beats unless a name ends in `_s`.
"""

from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from pianoscript.analysis.model import Timing
from pianoscript.core.arrays import Floats
from pianoscript.notation.drums.hits import DetectedHit
from pianoscript.notation.drums.model import Hit
from pianoscript.theory.drum_bar import DURATION_BY_QUARTERS
from pianoscript.theory.drum_kit import Drum

SIMPLE_SUBDIVISIONS = {2: 0.0, 4: 1.0, 3: 3.0, 6: 5.5, 8: 7.0}
SWUNG_SUBDIVISIONS = {1.0: {2: 0.0, 3: 1.5, 4: 4.0, 6: 6.0}, 0.5: {2: 0.0, 4: 1.0, 3: 4.0, 6: 5.0}}
COMPOUND_SUBDIVISIONS = {3: 0.0, 6: 2.0}
"""The prior cost of each subdivision. The swung ones are listed by the length of the swung pair in beats."""
TIMING_DEVIATION_S = 0.025
"""The typical distance between a detected hit and its notated position."""
MAX_ERROR_SLOPE = 1.5
"""A timing error's cost is quadratic up to this cost per deviation, so that one outlier cannot decide a beat."""
MIN_STROKE_INTERVAL_S = 0.06
"""Closer strokes are a flam or a buzz, and are notated as one."""
MERGE_COST = 1.5
"""For notating two strokes on one drum as one."""
MAX_ANTICIPATION_BEATS = 0.08
"""A hit up to this far before a beat belongs to that beat."""
MAX_FREQUENCY_DISCOUNT = 0.8
"""The fraction of its prior cost that a subdivision loses if every beat of the song uses it."""
LAG_WINDOW_BEATS, MIN_LAG_COHERENCE = 3, 0.6
"""A lag is corrected where the phases of the hits within the window have at least this coherence, from 0 to 1."""


def quantize_hits(hits: Sequence[DetectedHit], timing: Timing) -> dict[Hit, float]:
    """Return the weight of each quantized hit. Swing is notated straight, and triplets as played."""
    times_s, weights = np.array([hit.time_s for hit in hits]), np.array([hit.weight for hit in hits])
    times_s = times_s - _estimate_lag_s(times_s, weights, timing)
    played_beats, straight_beats = timing.grid.to_beats(times_s), timing.to_written_beats(times_s)
    beats = np.floor(played_beats + MAX_ANTICIPATION_BEATS)
    unique_beats, beat_indices = np.unique(beats, return_inverse=True)
    beat_lengths_s = timing.grid.to_seconds(unique_beats + 1) - timing.grid.to_seconds(unique_beats)
    previous = _find_previous_on_same_drum(hits)
    is_separate = (previous >= 0) & (times_s - times_s[previous] >= MIN_STROKE_INTERVAL_S)

    subdivisions, steps, fit_costs = _select_subdivisions(timing), [], []
    for step_count in subdivisions:
        phases = (straight_beats if step_count % 3 else played_beats) - beats
        steps.append((phases * step_count).round().clip(0, step_count))
        errors = np.abs(phases - steps[-1] / step_count) * beat_lengths_s[beat_indices] / TIMING_DEVIATION_S
        positions = beats + steps[-1] / step_count
        merge_costs = np.where(is_separate & (positions == positions[previous]), MERGE_COST, 0)
        costs = np.minimum(errors**2 / 2, MAX_ERROR_SLOPE * errors) + merge_costs
        is_too_fast = (beat_lengths_s / step_count < MIN_STROKE_INTERVAL_S) & (step_count > min(subdivisions))
        fit_costs.append(np.bincount(beat_indices, costs * weights) + np.where(is_too_fast, np.inf, 0))
    priors = np.array(list(subdivisions.values()))[:, None]
    frequencies = np.bincount((fit_costs + priors).argmin(0), minlength=len(subdivisions))[:, None] / len(unique_beats)
    choices = (fit_costs + priors * (1 - MAX_FREQUENCY_DISCOUNT * np.sqrt(frequencies))).argmin(0)[beat_indices]

    hit_weights, step_counts = defaultdict[Hit, float](float), list(subdivisions)
    for index, (hit, beat, choice) in enumerate(zip(hits, beats.tolist(), choices.tolist(), strict=True)):
        quantized = int(beat) + Fraction(int(steps[choice][index]), step_counts[choice]), hit.drum
        hit_weights[quantized] = max(hit_weights[quantized], hit.weight)
    return hit_weights


def _estimate_lag_s(times_s: Floats, weights: Floats, timing: Timing) -> Floats:
    """Return how late the drummer is around each hit. Uncorrected, rushed sixteenths would become triplets."""
    beats, step_count = timing.to_written_beats(times_s), 6 if timing.meter.compound else 4
    first, end = beats.searchsorted(beats - LAG_WINDOW_BEATS), beats.searchsorted(beats + LAG_WINDOW_BEATS)
    phasors = weights * np.exp(2j * np.pi * step_count * beats)
    phasor_sums, weight_sums = (np.cumsum(np.append(0, values)) for values in (phasors, weights))
    mean = (phasor_sums[end] - phasor_sums[first]) / (weight_sums[end] - weight_sums[first] + 1)
    lag_beats = np.where(np.abs(mean) > MIN_LAG_COHERENCE, np.angle(mean) / (2 * np.pi * step_count), 0)
    return times_s - timing.grid.to_seconds(timing.grid.to_beats(times_s) - lag_beats)


def _select_subdivisions(timing: Timing) -> dict[int, float]:
    """Return the prior costs of the subdivisions whose step is a supported note value in this meter."""
    simple = SWUNG_SUBDIVISIONS[timing.swing.pair_beats] if timing.swing else SIMPLE_SUBDIVISIONS
    costs = COMPOUND_SUBDIVISIONS if timing.meter.compound else simple
    return {count: cost for count, cost in costs.items() if timing.meter.beat_quarters / count in DURATION_BY_QUARTERS}


def _find_previous_on_same_drum(hits: Sequence[DetectedHit]) -> NDArray[np.int64]:
    """Return for each hit the index of the previous one on its drum, or -1."""
    last_indices, previous = dict[Drum, int](), []
    for index, hit in enumerate(hits):
        previous.append(last_indices.get(hit.drum, -1))
        last_indices[hit.drum] = index
    return np.array(previous)
