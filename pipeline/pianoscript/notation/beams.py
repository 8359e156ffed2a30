"""Beams the notes of one voice. A beam type is music21's: `start`, `continue`, `stop` or `partial left|right`."""

import math
from collections.abc import Sequence
from fractions import Fraction
from itertools import groupby

from pianoscript.notation.model import Bar, NoteValue


def compute_beams(values: Sequence[NoteValue], bar: Bar) -> list[list[str]]:
    """Return the beam types of each of `values`, in groups of one beat that also break at rests."""
    beat_quarters = bar.meter.beat_quarters
    flag_counts = [count_flags(value.length * beat_quarters, value.triplet) if value.heads else 0 for value in values]
    runs = groupby(range(len(values)), lambda index: (math.floor(values[index].start), flag_counts[index] > 0))
    return [beams for _, run in runs for beams in beam_group([flag_counts[index] for index in run])]


def beam_group(flag_counts: Sequence[int]) -> list[list[str]]:
    """Return the beam types, outermost first, that join notes with `flag_counts`. A single note has none."""
    beams: list[list[str]] = [[] for _ in flag_counts]
    for index, flag_count in enumerate(flag_counts if len(flag_counts) > 1 else []):
        for level in range(flag_count):
            left = index > 0 and flag_counts[index - 1] > level
            right = index + 1 < len(flag_counts) and flag_counts[index + 1] > level
            hook = "partial left" if index else "partial right"
            beams[index].append("continue" if left and right else "stop" if left else "start" if right else hook)
    return beams


def count_flags(quarters: Fraction, is_triplet: bool) -> int:
    return max(0, -math.floor(math.log2(quarters * Fraction(3, 2) if is_triplet else quarters)))
