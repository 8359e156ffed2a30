"""Splits a song's drum hits into two-bar clips, each a (lane, step) grid. A position is a fraction of a clip."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from pianoscript.analysis.model import Timing
from pianoscript.core.arrays import Floats
from pianoscript.core.performance import Performance

LANES = (
    (35, 36),
    (37, 38, 39, 40),
    (41, 43, 45, 47, 48, 50, 58),
    (22, 42, 44),
    (26, 46),
    (49, 51, 52, 53, 55, 57, 59),
)
"""General MIDI keys of kick, snare, toms, closed hi-hat, open hi-hat and cymbals, with an electronic kit's extras."""
LANE_BY_KEY = {key: lane for lane, keys in enumerate(LANES) for key in keys}
STEP_COUNT = 96
EARLY_TOLERANCE = 1.5 / STEP_COUNT  # A hit up to this far before a clip belongs to that clip.
MIN_HITS_PER_BAR = 3  # Fewer may be false positives.


@dataclass(frozen=True)
class HitClip:
    first_beat: int
    last_beat: int
    start_s: float
    end_s: float
    grid: Floats  # (lane, step)


def build_hit_grid(positions: Floats, lanes: NDArray[np.integer]) -> Floats:
    """Return (lane, step). Each hit is split linearly between the two nearest steps, which preserves swing."""
    grid, (steps, fractions) = np.zeros((len(LANES), STEP_COUNT)), np.divmod(positions * STEP_COUNT, 1)
    for step, weight in ((steps, 1 - fractions), (steps + 1, fractions)):
        np.add.at(grid, (lanes.astype(int), step.astype(int) % STEP_COUNT), weight)
    return grid.clip(0, 1)


def extract_hit_clips(performance: Performance, timing: Timing) -> list[HitClip]:
    """Return a clip starting at each bar, except around irregular bars. Bars of one or two beats join into fours."""
    hits = [note for note in performance.notes if note.part == "drums" and note.pitch in LANE_BY_KEY]
    if not hits:
        return []
    beats = timing.grid.to_beats([hit.onset_s for hit in hits])
    lanes = np.array([LANE_BY_KEY[hit.pitch] for hit in hits])
    barlines = timing.get_barlines(round(beats[0]), int(beats[-1]) + 1)
    hop_bars, clips = max(1, 4 // timing.meter.beats), []
    for index in range(0, len(barlines) - 2 * hop_bars, hop_bars):
        clip_barlines = barlines[index : index + 2 * hop_bars + 1]
        first, last = clip_barlines[0], clip_barlines[-1]
        low, middle, high = beats.searchsorted(first + (last - first) * (np.array([0, 0.5, 1]) - EARLY_TOLERANCE))
        is_regular = all(end - start == timing.meter.beats for start, end in pairwise(clip_barlines))
        if is_regular and min(middle - low, high - middle) >= MIN_HITS_PER_BAR:
            start_s, end_s = timing.grid.to_seconds([first, last]).tolist()
            grid = build_hit_grid((beats[low:high] - first) / (last - first), lanes[low:high])
            clips.append(HitClip(first, last, start_s, end_s, grid))
    return clips
