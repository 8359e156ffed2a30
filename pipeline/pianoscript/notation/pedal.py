"""Aligns sustain pedal events, in seconds, to the written chords that they sustain, in beats."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from fractions import Fraction

from pianoscript.analysis.model import Timing
from pianoscript.core.performance import Pedal
from pianoscript.notation.model import BeatRange

MAX_PRESS_LEAD_S = 0.05
MAX_RELEASE_LAG_S = 0.25  # In legato pedalling the release comes with the new chord or just after it.


def build_pedal_marks(pedals: Sequence[Pedal], positions: Sequence[Fraction], timing: Timing) -> tuple[BeatRange, ...]:
    """`positions` are the sorted beats at which a chord starts or ends."""
    beats = [float(position) for position in positions]
    downs = timing.to_written_beats([pedal.down_s + MAX_PRESS_LEAD_S for pedal in pedals])
    ups = timing.to_written_beats([pedal.up_s for pedal in pedals])
    earliest_ups = timing.to_written_beats([pedal.up_s - MAX_RELEASE_LAG_S for pedal in pedals])
    marks, previous_end = list[BeatRange](), 0
    for down, up, earliest_up in zip(downs, ups, earliest_ups, strict=True):
        start = max(previous_end, bisect_right(beats, down) - 1)
        candidates = range(bisect_left(beats, earliest_up), min(len(beats), bisect_right(beats, up) + 1))
        end = min(candidates, key=lambda index: abs(beats[index] - (3 * up + earliest_up) / 4), default=len(beats) - 1)
        if end > start:
            is_pedal_change = marks and down - beats[previous_end] < 1
            marks.append(BeatRange(positions[previous_end if is_pedal_change else start], positions[end]))
            previous_end = end
    return tuple(marks)
