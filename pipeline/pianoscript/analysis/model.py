"""The data types of an analysis.

Positions are in beats from the first tracked beat, beat 0. A beat is a quarter note in 4/4 and a dotted quarter in 6/8.
"""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import groupby
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from pianoscript.core.arrays import Floats
from pianoscript.core.performance import Meter
from pianoscript.theory.chords import Harmony
from pianoscript.theory.keys import Key


@dataclass(frozen=True)
class KeyChange:
    beat: int
    key: Key


def build_key_changes(keys: Iterable[tuple[int, Key]]) -> tuple[KeyChange, ...]:
    """Keep the first of each run of equal keys in `keys`, which holds (beat, key) pairs sorted by beat."""
    return tuple(KeyChange(*next(run)) for _, run in groupby(keys, lambda pair: pair[1]))


@dataclass(frozen=True)
class ChordSpan:
    start: Fraction
    end: Fraction
    harmony: Harmony
    is_corrected: bool = False


@dataclass(frozen=True)
class Swing:
    pair_beats: float  # The length of a long-short pair: 1 for swung eighths, 0.5 for swung sixteenths.
    ratio: float  # The long note's fraction of the pair.

    @property
    def marking(self) -> str:
        return "Swing" if self.pair_beats == 1 else "Swing 16ths"


@dataclass(frozen=True)
class Passage:
    """A range of beats that is not in steady tempo."""

    start: int
    end: int
    kind: Literal["rubato", "rit."]


@dataclass(frozen=True)
class BeatGrid:
    """The piecewise linear map between seconds and beats. It extrapolates with the first and last beat periods."""

    times_s: tuple[float, ...]  # At least two, increasing.

    def to_beats(self, seconds: ArrayLike) -> Floats:
        return _interpolate_linear(seconds, self._times_s, np.arange(len(self.times_s), dtype=float))

    def to_seconds(self, beats: ArrayLike) -> Floats:
        return _interpolate_linear(beats, np.arange(len(self.times_s), dtype=float), self._times_s)

    @property
    def tempo_bpm(self) -> float:
        return float(60 / np.median(np.diff(self._times_s)))

    @cached_property
    def _times_s(self) -> Floats:
        return np.array(self.times_s)


def _interpolate_linear(values: ArrayLike, xs: Floats, ys: Floats) -> Floats:
    x = np.asarray(values, dtype=float)
    left = np.clip(np.searchsorted(xs, x) - 1, 0, len(xs) - 2)
    result: Floats = ys[left] + (x - xs[left]) * (ys[left + 1] - ys[left]) / (xs[left + 1] - xs[left])
    return result


def _warp_pairs(beats: ArrayLike, pair_beats: float, source_ratio: float, target_ratio: float) -> Floats:
    """Warp `beats` piecewise linearly, so that phase `source_ratio` of each pair moves to `target_ratio`."""
    pairs, phases = np.divmod(np.asarray(beats, float) / pair_beats, 1)
    warped: Floats = (pairs + np.interp(phases, [0, source_ratio, 1], [0, target_ratio, 1])) * pair_beats
    return warped


@dataclass(frozen=True)
class Timing:
    grid: BeatGrid
    meter: Meter
    downbeats: tuple[int, ...]  # At least one. An irregular bar may be longer or shorter than `meter`.
    swing: Swing | None = None
    passages: tuple[Passage, ...] = ()

    def to_written_beats(self, seconds: ArrayLike) -> Floats:
        """Convert `seconds` to beats with the swing removed."""
        beats, swing = self.grid.to_beats(seconds), self.swing
        return _warp_pairs(beats, swing.pair_beats, swing.ratio, 0.5) if swing else beats

    def to_played_seconds(self, beats: ArrayLike) -> Floats:
        """The inverse of `to_written_beats`."""
        swing = self.swing
        return self.grid.to_seconds(_warp_pairs(beats, swing.pair_beats, 0.5, swing.ratio) if swing else beats)

    def get_barlines(self, first_beat: int, last_beat: int) -> list[int]:
        """Return the downbeats that enclose `first_beat` to `last_beat`, extrapolated in `meter` where needed."""
        step = self.meter.beats
        before = range(self.downbeats[0] - step, first_beat - step, -step)
        after = range(self.downbeats[-1] + step, last_beat + step, step)
        barlines = [*reversed(before), *self.downbeats, *after]
        return barlines[bisect_right(barlines, first_beat) - 1 : bisect_right(barlines, last_beat - 1) + 1]

    def get_bar_meter(self, beat_count: int) -> Meter:
        return Meter(beat_count * (3 if self.meter.compound else 1), self.meter.unit)


@dataclass(frozen=True)
class Analysis:
    timing: Timing
    keys: tuple[KeyChange, ...]  # Empty only when there are no pitched notes.
    chords: tuple[ChordSpan, ...]

    def get_key(self, beat: Fraction | float) -> Key:
        return self.keys[max(0, bisect_right(self.keys, beat, key=lambda change: change.beat) - 1)].key
