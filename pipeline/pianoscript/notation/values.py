"""Splits a duration into printable note values that show the beat. Positions are in beats from the barline."""

import math
from collections.abc import Iterator
from fractions import Fraction

from pianoscript.core.performance import Meter

SIMPLE_SUBDIVISIONS = [Fraction(count, 8) for count in (6, 4, 3, 2, 1)]
TRIPLET_SUBDIVISIONS = [Fraction(count, 6) for count in (4, 3, 2, 1)]
COMPOUND_SUBDIVISIONS = [Fraction(count, 12) for count in (8, 6, 4, 3, 2, 1)]
SIMPLE_BEAT_VALUES = [Fraction(count, 2) for count in (8, 6, 4, 3, 2)]
COMPOUND_BEAT_VALUES = [Fraction(count) for count in (4, 2, 1)]


def is_triplet(position: Fraction, meter: Meter) -> bool:
    return not meter.compound and position.denominator % 3 == 0


def split_into_note_values(
    start: Fraction, end: Fraction, meter: Meter, triplet_beats: set[int], *, rest: bool
) -> Iterator[tuple[Fraction, Fraction]]:
    """Yield (start, length), greedily taking the longest value. `triplet_beats` are the beats divided in three."""
    while start < end:
        length = next(v for v in _iterate_candidates(start, end, meter, triplet_beats, rest) if start + v <= end)
        yield start, length
        start += length


def _iterate_candidates(
    start: Fraction, end: Fraction, meter: Meter, triplet_beats: set[int], rest: bool
) -> Iterator[Fraction]:
    beat = math.floor(start)

    def crosses_middle(length: Fraction) -> bool:
        return meter.beats == 4 and 0 < start < 2 < start + length

    if start == beat:
        for value in COMPOUND_BEAT_VALUES if meter.compound else SIMPLE_BEAT_VALUES:
            if value.denominator > 1:
                if not (rest or beat + 1 in triplet_beats or crosses_middle(value)):
                    yield value
            elif not (crosses_middle(value) and (rest or meter.compound)) and not (rest and value == 3):
                yield value
    elif start - beat == Fraction(1, 2) and not (rest or meter.compound or triplet_beats & {beat, beat + 1}):
        # A syncopated quarter or dotted quarter is more readable as one value than as a tie.
        yield from (v for v in (Fraction(3, 2), Fraction(1)) if start + v == end and not crosses_middle(v))
    subdivisions = TRIPLET_SUBDIVISIONS if beat in triplet_beats else SIMPLE_SUBDIVISIONS
    yield from (v for v in (COMPOUND_SUBDIVISIONS if meter.compound else subdivisions) if start + v <= beat + 1)
