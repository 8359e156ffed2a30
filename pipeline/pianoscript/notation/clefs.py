"""Chooses clef changes and 8va lines where they save many ledger lines. Costs are in semitones per chord."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from pianoscript.core.viterbi import decode_viterbi
from pianoscript.notation.model import Bar, BeatRange, Clef, NoteValue, Staff

CLEF_RANGES: dict[Clef, tuple[int, int]] = {"treble": (57, 127), "bass": (0, 64)}
"""The pitches that need at most two ledger lines on the side that faces the other staff."""
CLEF_CHANGE_COST, OTHER_CLEF_COST = 6.0, 0.8
MIN_8VA_PITCH = 74
HIGH_PITCH, MIN_HIGH_COUNT, VERY_HIGH_PITCH = 88, 3, 93  # An 8va line needs several high notes, or one very high.


def choose_clefs(bars: Sequence[Sequence[NoteValue]], staff: Staff) -> list[Clef]:
    if staff == "B":
        return ["bass guitar"] * len(bars)
    clefs: list[Clef] = ["treble", "bass"] if staff == "R" else ["bass", "treble"]

    def compute_cost(values: Sequence[NoteValue], clef: Clef) -> float:
        low, high = CLEF_RANGES[clef]
        chords = [value.heads for value in values if value.heads]
        return sum(max(0, low - heads[0].pitch, heads[-1].pitch - high) for heads in chords) / max(2, len(chords))

    costs = np.array([[compute_cost(bar, clefs[0]), compute_cost(bar, clefs[1]) + OTHER_CLEF_COST] for bar in bars])
    costs[0, 1] += CLEF_CHANGE_COST / 2
    return [clefs[index] for index in decode_viterbi(costs, CLEF_CHANGE_COST * (1 - np.eye(2)))[0]]


def find_octave_lines(bars: Sequence[Bar]) -> tuple[BeatRange, ...]:
    """Find the high runs of the right hand. None starts or ends inside a tie, or covers a second voice."""
    values = [
        (value, not bar.staves["R"].second and bool(value.heads) and value.heads[0].pitch >= MIN_8VA_PITCH)
        for bar in bars
        for value in bar.staves["R"].main
    ]
    octave_lines = []
    for run in ([value for value, _ in group] for is_high, group in groupby(values, lambda pair: pair[1]) if is_high):
        tops = [value.heads[-1].pitch for value in run]
        is_tied = any(head.tied_from for head in run[0].heads) or any(head.tied_to for head in run[-1].heads)
        if not is_tied and (max(tops) >= VERY_HIGH_PITCH or sum(top >= HIGH_PITCH for top in tops) >= MIN_HIGH_COUNT):
            octave_lines.append(BeatRange(run[0].start, run[-1].start + run[-1].length))
    return tuple(octave_lines)
