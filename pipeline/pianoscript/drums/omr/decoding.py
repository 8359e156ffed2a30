"""Decodes the OMR network's logits into the most probable bar.

A column is STRIDE pixels of the staff strip, and costs are negative log probabilities.
"""

from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from pianoscript.theory.drum_bar import DURATIONS, QUARTERS_BY_DURATION, DrumBar, Stroke
from pianoscript.theory.drum_kit import DRUMS, KIT, Drum

STRIDE = 4
"""Pixels of the strip per output column."""
STROKE, REST, DRUM, DURATION, CHANNELS = 0, 1, slice(2, 21), slice(21, 31), 31
"""The network's output channels. A stroke's probability is shared between the two columns around it."""
MIN_STROKE_PROBABILITY = 0.02
TICKS_PER_QUARTER = 24
DURATION_TICKS = [int(QUARTERS_BY_DURATION[duration] * TICKS_PER_QUARTER) for duration in DURATIONS]
METER_COSTS = {4: 0.0, 3: 2.0, 2: 3.0, 6: 3.0, 5: 4.5, 4.5: 5.0, 3.5: 5.0, 2.5: 5.5, 1.5: 5.5, 1: 5.5, 7: 5.5}
"""By the bar's length in quarter notes."""
ODD_LENGTH_COST = 8.0
"""Low enough that a pickup, or a bar that is written wrong, is still read as it stands when it is clear."""
EMPTY_COST = 2.5
"""Any higher, and a speck on an empty staff becomes a whole note."""
BROKEN_TRIPLET_COST = 5.0
DRUMS_BY_POSITION = [
    list(drums) for _, drums in groupby(sorted(DRUMS, key=lambda drum: KIT[drum].steps), lambda drum: KIT[drum].steps)
]

type Logits = NDArray[np.float32]


def decode_bar(logits: Logits) -> DrumBar:
    """Find the strokes in `logits`, shaped (CHANNELS, column), and choose durations that favour a common bar length."""
    padded, candidates = np.pad(_sigmoid(logits[STROKE]), 1), []
    for column in np.flatnonzero((padded[1:-1] >= padded[:-2]) & (padded[1:-1] > padded[2:])):
        peak = padded[column : column + 3]
        if peak.sum() > MIN_STROKE_PROBABILITY:
            peak_logits = logits[:, np.clip([column - 1, column, column + 1], 0, logits.shape[1] - 1)]
            candidates.append((min(float(peak.sum()), 0.999), peak_logits @ (peak / peak.sum())))
    choices = _decode_durations(candidates)
    return tuple(
        Stroke(DURATIONS[choice], _decode_drums(stroke_logits))
        for choice, (_, stroke_logits) in zip(choices, candidates, strict=True)
        if choice is not None
    )


def _decode_durations(candidates: list[tuple[float, Logits]]) -> list[int | None]:
    """Return, for each candidate stroke's probability and logits, an index into DURATIONS, or None to drop it."""
    ticks = np.arange(max(DURATION_TICKS) * (len(candidates) + 1))
    triplet_costs = np.where(ticks % 3, BROKEN_TRIPLET_COST, 0.0)
    path_costs, backpointers = np.where(ticks == 0, 0.0, np.inf), []
    for probability, logits in candidates:
        costs = np.logaddexp.reduce(logits[DURATION]) - logits[DURATION] - np.log(probability)
        options = [
            np.roll(path_costs + cost + (0 if length % 3 else triplet_costs), length)
            for length, cost in zip(DURATION_TICKS, costs, strict=True)
        ]
        options.append(path_costs - np.log1p(-probability))
        backpointers.append(np.argmin(options, 0).astype(np.uint8))
        path_costs = np.min(options, 0)
    final_costs = triplet_costs + [METER_COSTS.get(tick / TICKS_PER_QUARTER, ODD_LENGTH_COST) for tick in ticks]
    final_costs[0] = EMPTY_COST
    tick, choices = int((path_costs + final_costs).argmin()), list[int | None]()
    for step in reversed(backpointers):
        choice = int(step[tick])
        choices.append(choice if choice < len(DURATION_TICKS) else None)
        tick -= [*DURATION_TICKS, 0][choice]
    return choices[::-1]


def _decode_drums(stroke_logits: Logits) -> tuple[Drum, ...]:
    """Return the drums of one stroke: at most one for each staff position, and none for a rest."""
    if stroke_logits[REST] > 0:
        return ()
    drum_probabilities = dict(zip(DRUMS, _sigmoid(stroke_logits[DRUM]).tolist(), strict=True))
    heads = {
        max(drums, key=drum_probabilities.__getitem__): sum(drum_probabilities[drum] for drum in drums)
        for drums in DRUMS_BY_POSITION
    }
    return tuple(drum for drum, total in heads.items() if total >= min(0.5, max(heads.values())))


def _sigmoid(logits: Logits) -> Logits:
    return np.asarray(np.exp(-np.logaddexp(0, -logits)), np.float32)
