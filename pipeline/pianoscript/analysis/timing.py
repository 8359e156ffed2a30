"""Estimates a Timing (beats, bars and swing), and changes its meter, speed or downbeat for a correction."""

import math
from bisect import bisect_left
from dataclasses import replace
from itertools import pairwise

import numpy as np

from pianoscript.analysis.beat_activations import BeatActivations
from pianoscript.analysis.beat_tracking import FIXED_TEMPO, PERIODS_S, track_accents, track_beats
from pianoscript.analysis.meter import COMPOUND_METER_COSTS, SIMPLE_METER_COSTS, detect_bars, detect_subdivision
from pianoscript.analysis.model import BeatGrid, Passage, Timing
from pianoscript.analysis.rubato import detect_ritardandos, retrack_rubato
from pianoscript.core.errors import InputError
from pianoscript.core.performance import Meter, Performance

MIN_TEMPO_BPM, MAX_TEMPO_BPM = 15, 400
TEMPO_CHANGE_COST = 0.15  # Per unit of log tempo ratio. Three old beats per new beat would otherwise always fit.
SNAP_TOLERANCE_BEATS = 0.3  # A corrected downbeat within it of a beat means that beat.
GRID_TOLERANCE_BEATS = 0.15  # The error of a beat that was tracked again, or interpolated, after a correction.


def estimate_timing(performance: Performance, activations: BeatActivations) -> Timing:
    pulse, rubato = performance.pulse, list[Passage]()
    if performance.stated_meter and len(pulse) > 1:
        grid, meter = BeatGrid(tuple(peak.time_s for peak in pulse)), performance.stated_meter
        downbeats = tuple(beat for beat, peak in enumerate(pulse) if peak.downbeat) or (0,)
        swing = None if meter.compound else detect_subdivision(activations, grid)[1]
    else:
        grid, rubato = retrack_rubato(track_beats(activations), activations)
        is_compound, swing = detect_subdivision(activations, grid)
        if sum(passage.end - passage.start for passage in rubato) > len(grid.times_s) / 2:
            is_compound, swing = False, None
        meter, downbeats = detect_bars(activations, grid, COMPOUND_METER_COSTS if is_compound else SIMPLE_METER_COSTS)
    passages = rubato + detect_ritardandos(grid, rubato, activations.onsets_s[-1])
    return Timing(grid, meter, downbeats, swing, tuple(sorted(passages, key=lambda passage: passage.start)))


def change_meter(timing: Timing, meter: Meter, activations: BeatActivations) -> Timing:
    """Rebar `timing` in `meter`. Between simple and compound meters the eighth is kept, so the beat may change."""
    if meter.compound != timing.meter.compound:
        periods_s = [60 / timing.grid.tempo_bpm * ratio for ratio in ((1.5, 3.0) if meter.compound else (2 / 3,))]
        grids = [
            track_accents(activations, period_s, FIXED_TEMPO, activations.start_s, activations.end_s)
            for period_s in periods_s
            if PERIODS_S[0] < period_s < PERIODS_S[-1]
        ]

        def score_grid(grid: BeatGrid) -> float:
            alignment = np.cos(2 * np.pi * meter.eighths_per_beat * grid.to_beats(activations.onsets_s)).mean()
            return float(alignment - TEMPO_CHANGE_COST * abs(np.log(grid.tempo_bpm / timing.grid.tempo_bpm)))

        timing = _replace_grid(timing, max([timing.grid, *grids], key=score_grid))
    downbeats = detect_bars(activations, timing.grid, {meter: 0.0})[1]
    return replace(timing, meter=meter, downbeats=downbeats, swing=None if meter.compound else timing.swing)


def change_speed(timing: Timing, activations: BeatActivations, *, double: bool) -> Timing:
    """Double the number of beats if `double`, and otherwise halve it. The meter is unchanged."""
    beat_count, bar_length, first_downbeat = len(timing.grid.times_s), timing.meter.beats, timing.downbeats[0]
    beats = np.arange(2 * beat_count) / 2 if double else np.arange(first_downbeat % 2, max(beat_count, 4), 2)
    grid = BeatGrid(tuple(timing.grid.to_seconds(beats).round(3).tolist()))
    if not MIN_TEMPO_BPM <= grid.tempo_bpm <= MAX_TEMPO_BPM:
        raise InputError(
            f"With speed {'double' if double else 'half'} the tempo would be {grid.tempo_bpm:.0f} bpm; "
            f"it must be from {MIN_TEMPO_BPM} to {MAX_TEMPO_BPM}."
        )
    barlines, downbeats = timing.get_barlines(0, beat_count), list[int]()
    if double:
        downbeats = [beat for start, end in pairwise(barlines) for beat in range(2 * start, 2 * end, bar_length)]
    else:  # Keep every other barline, starting with the first.
        for beat in (barline // 2 for barline in barlines if barline >= first_downbeat):
            if not downbeats or beat - downbeats[-1] >= bar_length:
                downbeats.append(beat)
    swing = None if timing.meter.compound else detect_subdivision(activations, grid)[1]
    return replace(_replace_grid(timing, grid), downbeats=tuple(downbeats) or (0,), swing=swing)


def snap_downbeat(timing: Timing, time_s: float) -> float:
    """Return the time of the beat that a user means by `time_s` or, if none is near, of the nearest subdivision."""
    position, subdivisions = float(timing.grid.to_beats(time_s)), timing.meter.eighths_per_beat
    if abs(position - round(position)) <= SNAP_TOLERANCE_BEATS:
        position = round(position)
    return round(float(timing.grid.to_seconds(round(position * subdivisions) / subdivisions)), 3)


def set_downbeat(timing: Timing, time_s: float, from_s: float) -> Timing:
    """Start a bar exactly at `time_s`, and space the barlines after `from_s` evenly in both directions from it.

    If `time_s` is off the beat, all the beats after `from_s` shift.
    """
    grid, bar_length, subdivisions = timing.grid, timing.meter.beats, timing.meter.eighths_per_beat
    position = float(grid.to_beats(time_s))
    if abs(position - (nearest := round(position * subdivisions) / subdivisions)) <= GRID_TOLERANCE_BEATS:
        position = nearest
    beat, beats = math.floor(position), np.arange(len(grid.times_s))
    first_beat = 0 if from_s <= grid.times_s[0] else min(beat, bisect_left(grid.times_s, from_s))
    times_s = list(grid.times_s)
    if position > beat:
        times_s = grid.to_seconds(np.where(beats < first_beat, beats, beats + position - beat)).round(3).tolist()
    if 0 <= beat < len(times_s):
        times_s[beat] = time_s
    first = first_beat + (beat - first_beat) % bar_length
    earlier = [downbeat for downbeat in timing.downbeats if downbeat < first_beat] if first_beat > 0 else []
    if earlier:  # Continue their bars up to `first`, so that no bar is longer than the meter.
        earlier += range(earlier[-1] + bar_length, first, bar_length)
    downbeats = (*earlier, *range(first, max(len(times_s), first + 1), bar_length))
    return replace(timing, grid=BeatGrid(tuple(times_s)), downbeats=downbeats)


def _replace_grid(timing: Timing, grid: BeatGrid) -> Timing:
    def convert_beat(beat: int) -> int:
        return round(float(grid.to_beats(timing.grid.to_seconds(beat))))

    passages = tuple(Passage(convert_beat(p.start), convert_beat(p.end), p.kind) for p in timing.passages)
    return replace(timing, grid=grid, passages=passages)
