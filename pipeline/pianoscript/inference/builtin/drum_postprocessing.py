"""Decodes drum activations into hits. Times are in seconds, and pitches are General MIDI percussion keys."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from pianoscript.core.performance import UNISON_TOLERANCE_S, Note
from pianoscript.inference.events import Peak, PeakFinder

DRUM_PITCHES = (36, 38, 42, 46, 45, 51, 49)
HAT, RIDE = DRUM_PITCHES.index(42), DRUM_PITCHES.index(51)
HIT_THRESHOLD = 0.4
"""Chosen on generated songs, by benchmarks/thresholds.py."""
HIT_DURATION_S = 0.05
CYMBAL_CONTEXT_S = 20
"""Strokes within this time of one another vote on whether the hi-hat or the ride keeps time."""
CYMBAL_PRIOR_FLOOR = 0.15
"""Added to each cymbal's share of the vote, so that it cannot override a confident stroke."""


class DrumPostprocessor:
    def __init__(self, frame_s: float, threshold: float = HIT_THRESHOLD) -> None:
        self._peaks = PeakFinder(frame_s, threshold, radius=1, use_centroid=True)

    def feed(self, drums: Tensor) -> None:
        """Consume `drums`, shaped (frame, drum)."""
        cymbals = drums[:, None, [HAT, RIDE]].expand(-1, len(DRUM_PITCHES), -1)
        self._peaks.feed(torch.cat([drums[..., None], cymbals], 2))

    def finish(self) -> list[Note]:
        peaks = sorted(self._peaks.finish(), key=lambda peak: peak.time_s)
        strokes = [peak for peak in peaks if peak.column in (HAT, RIDE)]
        other_peaks = [peak for peak in peaks if peak.column not in (HAT, RIDE)]
        return [
            Note(
                "drums",
                hit.time_s,
                hit.time_s + HIT_DURATION_S,
                DRUM_PITCHES[hit.column],
                confidence=min(1.0, hit.height),
            )
            for hit in sorted(other_peaks + _smooth_cymbal_choice(strokes), key=lambda peak: peak.time_s)
        ]


def _smooth_cymbal_choice(strokes: list[Peak]) -> list[Peak]:
    """Reassign ambiguous `strokes` to the cymbal of their context, which a drummer keeps for a whole section."""
    if not strokes:
        return []
    times_s, probabilities = (
        np.array([peak.time_s for peak in strokes]),
        np.array([peak.channel_values for peak in strokes]),
    )
    probabilities *= np.array([[peak.height / peak.channel_values[peak.column == RIDE]] for peak in strokes])
    cumulative = np.vstack([np.zeros(2), probabilities.cumsum(0)])
    context = (
        cumulative[times_s.searchsorted(times_s + CYMBAL_CONTEXT_S)]
        - cumulative[times_s.searchsorted(times_s - CYMBAL_CONTEXT_S)]
    )
    choices = (probabilities * (context / context.sum(1, keepdims=True) + CYMBAL_PRIOR_FLOOR) ** 2).argmax(1)
    smoothed, last_s = list[Peak](), {HAT: -np.inf, RIDE: -np.inf}
    for peak, pair, choice in zip(strokes, probabilities, choices, strict=True):
        column = peak.column if pair.sum() > 1 else (HAT, RIDE)[choice]  # Over 1: confident, or both were hit.
        if peak.time_s - last_s[column] > UNISON_TOLERANCE_S:
            smoothed.append(replace(peak, column=column))
            last_s[column] = peak.time_s
    return smoothed
