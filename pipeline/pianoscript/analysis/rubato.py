"""Detects rubato and ritardando passages. Passages are ranges of beats; a period is the time between two beats."""

from itertools import groupby

import numpy as np

from pianoscript.analysis.beat_activations import ONSET_TOLERANCE_S, BeatActivations
from pianoscript.analysis.beat_tracking import FREE_TEMPO, track_accents
from pianoscript.analysis.model import BeatGrid, Passage
from pianoscript.core.arrays import Floats
from pianoscript.core.viterbi import decode_viterbi

MIN_STEADINESS = 0.55  # A run of beats that scores below it is rubato.
TRANSITION_COST = 1.5  # Between steady tempo and rubato, so that a few weak beats are not a passage.
CLEAR_BEAT_PROBABILITY = 0.8  # Higher activations add no steadiness.
PERIOD_CHANGE_SCALE, PERIOD_SPREAD_SCALE, SPREAD_RADIUS_BEATS = 0.18, 0.22, 6  # The scales are in log period.
MIN_SILENT_STEADINESS = MIN_STEADINESS - 0.15  # A held chord or a rest is only weak evidence of rubato.
MIN_RUBATO_PERIOD_S, MIN_BEAT_GAP_S = 0.7, 0.25  # The gap separates retracked beats from the steady ones.
MIN_RIT_BEATS, MAX_RIT_BEATS = 3, 16
MAX_STEADY_DEVIATION = 0.05  # Of the periods before a ritardando, relative to their median: the base period.
MIN_SLOWING, MIN_FINAL_SLOWING = 1.04, 1.17  # Of every period and of the last, relative to the base period.
MIN_STEP_RATIO, MIN_TOTAL_RATIO = 0.96, 1.06  # Of each period to the previous one, and of the last to the first.


def retrack_rubato(grid: BeatGrid, activations: BeatActivations) -> tuple[BeatGrid, list[Passage]]:
    """Replace each unsteady run of beats in `grid` with beats on its accents. Return the grid and those passages."""
    steadiness = _compute_steadiness(grid, activations)
    costs = np.stack([MIN_STEADINESS - steadiness, np.zeros(len(steadiness))], 1)
    states, _ = decode_viterbi(costs, TRANSITION_COST * (1 - np.eye(2)))
    times_s, passages = list[float](), list[Passage]()
    for is_rubato, run in groupby(range(len(states)), states.__getitem__):
        beats = list(run)
        run_s = grid.times_s[beats[0] : beats[-1] + 1]
        if is_rubato:
            start_s = times_s[-1] + MIN_BEAT_GAP_S if times_s else activations.start_s
            end_s = grid.times_s[beats[-1] + 1] - MIN_BEAT_GAP_S if beats[-1] + 1 < len(states) else activations.end_s
            period_s = max(MIN_RUBATO_PERIOD_S, 60 / grid.tempo_bpm)
            run_s = track_accents(activations, period_s, FREE_TEMPO, start_s, end_s).times_s
            run_s = tuple(time_s for time_s in run_s if time_s < end_s + ONSET_TOLERANCE_S)
            passages.append(Passage(len(times_s), len(times_s) + len(run_s), "rubato"))
        times_s += run_s
    return (BeatGrid(tuple(times_s)), passages) if len(times_s) > 1 else (grid, [])


def _compute_steadiness(grid: BeatGrid, activations: BeatActivations) -> Floats:
    """Score each beat from 0 to 1, by its activation and by the regularity of the periods around it."""
    times_s = np.array(grid.times_s)
    log_periods = np.log(np.diff(times_s))
    changes = np.abs(np.diff(log_periods, prepend=log_periods[0], append=log_periods[-1]))
    confidence = (activations.get_local_maxima(activations.beat, times_s) / CLEAR_BEAT_PROBABILITY).clip(0, 1)
    padded = np.pad(log_periods, SPREAD_RADIUS_BEATS, "symmetric")
    spread = np.lib.stride_tricks.sliding_window_view(padded, 2 * SPREAD_RADIUS_BEATS).std(1)
    steadiness = confidence * np.exp(-((changes / PERIOD_CHANGE_SCALE) ** 2) - (spread / PERIOD_SPREAD_SCALE) ** 2)
    has_onset = np.histogram(grid.to_beats(activations.onsets_s), np.arange(len(times_s) + 1) - 0.5)[0] > 0
    return np.asarray(np.where(has_onset, steadiness, np.maximum(steadiness, MIN_SILENT_STEADINESS)))


def detect_ritardandos(grid: BeatGrid, rubato: list[Passage], last_onset_s: float) -> list[Passage]:
    """Find runs of lengthening periods that follow at least four steady beats and lie outside `rubato`."""
    periods_s = np.diff([time_s for time_s in grid.times_s if time_s < last_onset_s + ONSET_TOLERANCE_S])
    ritardandos, start = [], 4
    while start < len(periods_s):
        base_s, end = np.median(periods_s[max(0, start - 12) : start]), start
        max_end = min(len(periods_s), start + MAX_RIT_BEATS)
        while end < max_end and periods_s[end] > max(MIN_SLOWING * base_s, MIN_STEP_RATIO * periods_s[end - 1]):
            end += 1
        is_rubato = any(passage.start <= end and start < passage.end for passage in rubato)
        was_steady = periods_s[max(0, start - 8) : start].std() < MAX_STEADY_DEVIATION * base_s
        ends_slow = periods_s[end - 1] > max(MIN_FINAL_SLOWING * base_s, MIN_TOTAL_RATIO * periods_s[start])
        if was_steady and MIN_RIT_BEATS <= end - start < MAX_RIT_BEATS and ends_slow and not is_rubato:
            ritardandos.append(Passage(start, end + 1, "rit."))
            start = end
        start += 1
    return ritardandos
