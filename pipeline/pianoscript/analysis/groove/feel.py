"""Classifies the feel that a drum chart prints, with a two-layer NumPy network over hit grids of (clip, lane, step)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from pianoscript.analysis.groove.clips import HitClip, extract_hit_clips
from pianoscript.analysis.groove.styles import PRIMARY_STYLES
from pianoscript.analysis.model import Analysis
from pianoscript.core.arrays import Floats
from pianoscript.core.performance import Meter, Performance
from pianoscript.core.threads import limit_blas_threads

WEIGHTS_PATH = Path(__file__).with_name("feel.npz")
FEELS = {
    "Rock/pop feel": ("rock", "pop"),
    "Funk/R&B feel": ("funk", "soul", "hiphop", "neworleans"),
    "Jazz feel": ("jazz",),
    "Latin feel": ("latin", "afrocuban"),
    "Afrobeat feel": ("afrobeat", "highlife"),
    "Reggae feel": ("reggae",),
}
"""Groups of styles that drummers label interchangeably. Punk is excluded: it matches the two-beat of a gospel shout."""
STYLE_TO_FEEL = np.array([[style in styles for styles in FEELS.values()] for style in PRIMARY_STYLES])
MIN_CLIP_COUNT = 6
DURATION_BINS_S = np.geomspace(2, 8, 7)


@dataclass(frozen=True)
class FeelModel:
    """The field names are the keys of feel.npz."""

    hidden: Floats
    hidden_bias: Floats
    output: Floats
    output_bias: Floats
    confident: Floats  # The minimum mean probability for printing each of FEELS. Infinite if it is never printed.

    def predict_probabilities(self, inputs: Floats) -> Floats:
        """Return (clip, primary style). The remainder of each row is the probability that the hits are no groove."""
        with limit_blas_threads():
            logits = np.maximum(inputs @ self.hidden + self.hidden_bias, 0) @ self.output + self.output_bias
        exponentials = np.exp(logits - logits.max(1, keepdims=True))
        return np.asarray(exponentials[:, : len(PRIMARY_STYLES)] / exponentials.sum(1, keepdims=True))


@cache
def load_feel_model(path: Path = WEIGHTS_PATH) -> FeelModel:
    with np.load(path) as archive:
        return FeelModel(**{name: archive[name].astype(float) for name in archive})


def extract_feel_features(grids: Floats, durations_s: Floats) -> Floats:
    """Return, for each clip, the mean and the difference of its two bars, and its duration in soft bins."""
    first, second = (half.reshape(len(grids), -1) for half in np.split(grids, 2, 2))
    ratios = durations_s.clip(DURATION_BINS_S[0], DURATION_BINS_S[-1])[:, None] / DURATION_BINS_S
    return np.concatenate([(first + second) / 2, np.abs(first - second) / 2, np.exp(-np.square(4 * np.log(ratios)))], 1)


def predict_styles_from_hits(clips: Sequence[HitClip]) -> Floats:
    """Return probabilities as (clip, primary style)."""
    grids, durations_s = np.array([clip.grid for clip in clips]), np.array([c.end_s - c.start_s for c in clips])
    return load_feel_model().predict_probabilities(extract_feel_features(grids, durations_s))


def predict_feel(performance: Performance, analysis: Analysis | None) -> str | None:
    """Return a key of FEELS, or None if below its threshold or not in 4/4: the dataset has few other meters."""
    if analysis is None or analysis.timing.meter != Meter(4, 4):
        return None
    clips = extract_hit_clips(performance, analysis.timing)
    if len(clips) < MIN_CLIP_COUNT:
        return None
    probabilities = predict_styles_from_hits(clips).mean(0) @ STYLE_TO_FEEL
    index = int(probabilities.argmax())
    feel, swing = list(FEELS)[index], analysis.timing.swing
    # The dataset labels shuffles as rock or funk, but on a chart those words imply straight eighths.
    contradicts_swing = swing is not None and swing.pair_beats == 1 and "jazz" not in FEELS[feel]
    return feel if probabilities[index] >= load_feel_model().confident[index] and not contradicts_swing else None
