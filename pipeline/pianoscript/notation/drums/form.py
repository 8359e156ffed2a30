"""Group the bars of a drum part into repeats, similes and multi-bar rests, at the least cost to the reader.

Costs are relative to 1 for a bar that is written out.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

from pianoscript.notation.drums.model import NotatedDrumBar

REPEAT_LENGTHS_BARS = (1, 2, 4)
REPEAT_COST, SIMILE_COST = 0.6, 0.5
MID_PHRASE_COST = 1.5
"""Added for a repeat whose offset in its section is not a multiple of its length."""


@dataclass(frozen=True)
class BarGroup:
    kind: Literal["once", "repeat", "simile", "rest"]
    """A simile is a bar with a % sign, and a rest is one or more silent bars."""
    bars: tuple[NotatedDrumBar, ...]
    """The bars of the first pass."""
    play_count: int = 1

    @property
    def played_bar_count(self) -> int:
        return len(self.bars) * self.play_count


def group_bars(bars: Sequence[NotatedDrumBar]) -> list[BarGroup]:
    """Return the cheapest groups that cover `bars`. No group crosses a section start or a tempo change."""
    # match_counts[lag][index]: how many consecutive bars from `index` equal the bar `lag` before them.
    match_counts = {lag: [0] * (len(bars) + lag + 1) for lag in REPEAT_LENGTHS_BARS}
    for lag, counts in match_counts.items():
        for index in reversed(range(lag, len(bars))):
            bar, earlier_bar = bars[index], bars[index - lag]
            if not _is_boundary(bar) and (bar.hits, bar.meter) == (earlier_bar.hits, earlier_bar.meter):
                counts[index] = counts[index + 1] + 1

    offsets = list(accumulate(bars, lambda offset, bar: 0 if _is_boundary(bar) else offset + 1, initial=-1))[1:]
    best: dict[int, tuple[float, list[BarGroup]]] = {len(bars): (0.0, [])}
    for index in reversed(range(len(bars))):
        bar, copy_count = bars[index], match_counts[1][index + 1]
        options = [(1.0, [BarGroup("once", (bar,)) if bar.hits else BarGroup("rest", (bar,), 1 + copy_count)])]
        if bar.hits and copy_count:  # A % follows only a plain bar: after a repeat sign it could mean the whole repeat.
            options.append((1 + SIMILE_COST, [BarGroup("once", (bar,)), BarGroup("simile", (bars[index + 1],))]))
        for length in REPEAT_LENGTHS_BARS:
            phrase, play_count = tuple(bars[index : index + length]), 1 + match_counts[length][index + length] // length
            is_uniform = len({member.meter for member in phrase}) == 1 and not any(map(_is_boundary, phrase[1:]))
            if play_count > 1 and is_uniform and bar.hits:
                cost = length + REPEAT_COST + (MID_PHRASE_COST if offsets[index] % length else 0)
                options.append((cost, [BarGroup("repeat", phrase, play_count)]))
        totals = [(cost + best[index + _count_played_bars(groups)][0], groups) for cost, groups in options]
        best[index] = min(totals, key=lambda total: total[0])
    all_groups, index = list[BarGroup](), 0
    while groups := best[index][1]:
        all_groups += groups
        index += _count_played_bars(groups)
    return all_groups


def _count_played_bars(groups: Sequence[BarGroup]) -> int:
    return sum(group.played_bar_count for group in groups)


def _is_boundary(bar: NotatedDrumBar) -> bool:
    return bool(bar.section or bar.tempo_text) or bar.number == 1
