"""Renders groove clips as mono audio at SAMPLE_RATE, and as features shaped (clip, feature, column).

Each rendering has a random kit, room and level, so that none of these predicts the style.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from scipy import signal
from torch import Tensor

from pianoscript.analysis.model import BeatGrid
from pianoscript.core.arrays import Floats
from pianoscript.core.constants import SAMPLE_RATE
from pianoscript.core.performance import Note
from pianoscript.models.drums.groove.features import (
    compute_column_edges,
    compute_mel_power,
    normalize_power,
    resample_columns,
)
from pianoscript.training.datasets.assets import AssetLibrary, Waveform
from pianoscript.training.drums.groove.dataset import GrooveClip
from pianoscript.training.drums.groove.frozen import FrozenFeatureExtractor
from pianoscript.training.synthesis.audio.effects import draw_log_uniform
from pianoscript.training.synthesis.audio.renderer import StemRenderer
from pianoscript.training.synthesis.multitrack import MultitrackClip, Stem, render_clip

MARGIN_S, PRE_ROLL_S = 0.16, 0.8
"""The audio starts MARGIN_S before the barline, and includes the decay of the hits in the pre-roll."""
REVERB_PROBABILITY, IMPULSE_RESPONSE_S = 0.4, 0.5
BACKING_CLIP_S, BACKING_BEATS = 9, 8
BACKING_STEMS = ((Stem.FIRST, Stem.SECOND), (Stem.BASS,), (Stem.LEAD,), (Stem.GUITAR,))


@dataclass(frozen=True)
class RenderedClip:
    wave: Waveform
    length_s: float
    """Of the two bars, which begin MARGIN_S into the wave."""

    @property
    def edges_s(self) -> Floats:
        return compute_column_edges(MARGIN_S, MARGIN_S + self.length_s)

    def compute_mel(self) -> Tensor:
        return normalize_power(resample_columns(compute_mel_power([self.wave]), self.edges_s))


def render_dry(rng: Generator, assets: AssetLibrary, clip: GrooveClip, stretch: float = 1) -> RenderedClip:
    hits = [
        Note("drums", MARGIN_S + onset_s * stretch, MARGIN_S + onset_s * stretch, int(key), int(velocity))
        for onset_s, key, velocity in clip.get_hits(PRE_ROLL_S).tolist()
    ]
    length_s = clip.length_s * stretch
    renderer = StemRenderer(rng, assets, round((MARGIN_S + length_s) * SAMPLE_RATE), 0)
    return RenderedClip(renderer.render_drums(hits), length_s)


def add_reverb(rng: Generator, rendered: RenderedClip) -> RenderedClip:
    times_s = np.arange(round(IMPULSE_RESPONSE_S * SAMPLE_RATE), dtype=np.float32) / SAMPLE_RATE
    impulse_response = rng.standard_normal(len(times_s), np.float32)
    impulse_response *= np.exp(-6.9 * times_s / draw_log_uniform(rng, 0.2, 1.5))
    impulse_response *= draw_log_uniform(rng, 0.15, 0.9) / np.linalg.norm(impulse_response)
    impulse_response[0] = 1
    return RenderedClip(signal.fftconvolve(rendered.wave, impulse_response)[: len(rendered.wave)], rendered.length_s)


def render_features(
    clips: Sequence[GrooveClip],
    assets: AssetLibrary,
    seed: Sequence[int],
    extractor: FrozenFeatureExtractor | None = None,
) -> dict[str, Tensor]:
    """Return the features under `mel`, and with an `extractor` also under `frozen`."""
    features: dict[str, list[Tensor]] = {"mel": [], "frozen": []} if extractor else {"mel": []}
    for index, clip in enumerate(clips):
        rng = np.random.default_rng([*seed, index])
        rendered = render_dry(rng, assets, clip)
        if rng.random() < REVERB_PROBABILITY:
            rendered = add_reverb(rng, rendered)
        features["mel"].append(rendered.compute_mel().bfloat16())
        if extractor:
            features["frozen"].append(extractor(rendered.wave, rendered.edges_s).bfloat16())
    return {name: torch.stack(rows) for name, rows in features.items()}


def render_backing_clip(assets: AssetLibrary, name: str) -> tuple[MultitrackClip, BeatGrid]:
    """Return a generated band, and a grid of BACKING_BEATS of its beats that starts on a barline."""
    while True:
        multitrack, name = render_clip(assets, name, BACKING_CLIP_S), name + "+"
        beats_s, barlines_s = multitrack.band.beats_s, multitrack.band.downbeats_s
        beats_s = beats_s[beats_s >= barlines_s[barlines_s > MARGIN_S].min(initial=np.inf)][: BACKING_BEATS + 1]
        if len(beats_s) > BACKING_BEATS and beats_s[-1] < BACKING_CLIP_S:
            return multitrack, BeatGrid(tuple(beats_s.tolist()))


def render_backing(assets: AssetLibrary, count: int, seed: int) -> dict[str, Tensor]:
    """Return `mel`, shaped (clip, stem, band, column). The columns are beat-aligned, so a backing fits any clip."""
    backings = []
    for index in range(count):
        multitrack, grid = render_backing_clip(assets, f"groove backing {seed} {index}")
        edges_s = grid.to_seconds(compute_column_edges(0, BACKING_BEATS))
        waves = (multitrack.stems[list(stems)].sum(0) for stems in BACKING_STEMS)
        backings.append(torch.stack([resample_columns(compute_mel_power([wave]), edges_s) for wave in waves]))
    return {"mel": normalize_power(torch.stack(backings)).bfloat16()}
