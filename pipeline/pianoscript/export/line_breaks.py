"""Break a sequence of bars into evenly filled lines, by dynamic programming. Widths may be in any one unit."""

from collections.abc import Sequence

MAX_FILL_RATIO = 1.06
"""The greatest natural width that can be compressed into a line, as a multiple of the line's width."""


def choose_line_starts(widths: Sequence[float], line_width: float, break_costs: Sequence[float]) -> list[int]:
    """Return the index of each line's first bar.

    A line costs the square of its unused fraction, plus the `break_costs` entry of its first bar.
    """
    best = [(0.0, 0)]
    for end in range(1, len(widths) + 1):
        fill_ratio, candidates = 0.0, list[tuple[float, int]]()
        for first in reversed(range(end)):
            fill_ratio += widths[first] / line_width
            if candidates and fill_ratio > MAX_FILL_RATIO:
                break
            candidates.append((best[first][0] + (1 - fill_ratio) ** 2 + break_costs[first], first))
        best.append(min(candidates))
    starts = [len(widths)]
    while starts[-1]:
        starts.append(best[starts[-1]][1])
    return starts[:0:-1]
