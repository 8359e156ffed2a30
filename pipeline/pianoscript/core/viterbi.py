"""Viterbi decoding over additive costs (lower is better), for at most 256 states."""

import numpy as np

from pianoscript.core.arrays import Floats


def decode_viterbi(costs: Floats, transition_costs: Floats) -> tuple[list[int], float]:
    """Return the best path and its cost. `costs` is (step, state); `transition_costs` is (from state, to state)."""
    backpointers = np.zeros(costs.shape, np.uint8)
    totals = costs[0]
    for step in range(1, len(costs)):
        candidates = totals[:, None] + transition_costs
        backpointers[step] = candidates.argmin(0)
        totals = candidates.min(0) + costs[step]
    path = [int(totals.argmin())]
    for row in backpointers[:0:-1]:
        path.append(int(row[path[-1]]))
    return path[::-1], float(totals.min())
