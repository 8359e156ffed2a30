"""Measures how far each style's centroid moves in a model's embedding space when the audio is perturbed."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from itertools import cycle

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from pianoscript.analysis.groove.styles import PRIMARY_STYLES
from pianoscript.core.constants import SAMPLE_RATE
from pianoscript.training.datasets.assets import AssetLibrary, Waveform
from pianoscript.training.drums.groove.corpus import Corpus
from pianoscript.training.drums.groove.dataset import GrooveClip, Indices
from pianoscript.training.drums.groove.frozen import FrozenFeatureExtractor
from pianoscript.training.drums.groove.metrics import get_primary_labels
from pianoscript.training.drums.groove.rendering import (
    BACKING_BEATS,
    MARGIN_S,
    RenderedClip,
    add_reverb,
    render_backing_clip,
    render_dry,
)
from pianoscript.training.drums.groove.trainer import GrooveTrainer, ModelKind
from pianoscript.training.synthesis.audio.effects import normalize_level
from pianoscript.training.synthesis.multitrack import Stem

UNCHANGED = "unchanged"
NOISE_RMS, STRETCH_FACTOR, CLIPS_PER_BACKING = 0.1, 1.15, 12


def _render_backing_audio(assets: AssetLibrary, name: str) -> Waveform:
    """Return BACKING_BEATS beats of every stem but the drums."""
    multitrack, grid = render_backing_clip(assets, name)
    first, last = (round(time_s * SAMPLE_RATE) for time_s in grid.to_seconds([0, BACKING_BEATS]).tolist())
    return normalize_level(np.delete(multitrack.stems, Stem.DRUMS, 0).sum(0)[first:last])


def _perturb_clip(assets: AssetLibrary, clip: GrooveClip, backing: Waveform, seed: int) -> dict[str, RenderedClip]:
    """Return the perturbations of `clip` by name. The three paddings replace its last half bar."""
    rng, rendered = np.random.default_rng([seed, 1]), render_dry(np.random.default_rng(seed), assets, clip)
    wave, start, padding = rendered.wave, round(MARGIN_S * SAMPLE_RATE), round(rendered.length_s * SAMPLE_RATE / 4)
    aligned_backing = np.interp(np.arange(len(wave)), np.linspace(start, len(wave), len(backing)), backing, left=0)
    return {
        UNCHANGED: rendered,
        "silence": replace(rendered, wave=np.pad(wave[:-padding], (0, padding))),
        "repeat": replace(rendered, wave=np.concatenate([wave[:-padding], wave[start : start + padding]])),
        "mirror": replace(rendered, wave=np.pad(wave[:-padding], (0, padding), "reflect")),
        "noise": replace(rendered, wave=wave + NOISE_RMS * rng.standard_normal(len(wave), np.float32)),
        "room": add_reverb(rng, rendered),
        "stretch": render_dry(np.random.default_rng(seed), assets, clip, STRETCH_FACTOR),
        "band": replace(rendered, wave=wave + aligned_backing.astype(np.float32)),
        "kit": render_dry(rng, assets, clip),
    }


def measure_centroid_shifts(
    corpus: Corpus,
    clips: Indices,
    assets: AssetLibrary,
    extractor: FrozenFeatureExtractor,
    models: Mapping[ModelKind, GrooveTrainer],
) -> dict[ModelKind, dict[str, list[float | None]]]:
    """Return the shifts by model, perturbation and primary style, in units of the mean distance between centroids."""
    inputs = defaultdict[str, list[tuple[Tensor, Tensor, Tensor]]](list)
    backing_count = -(-len(clips) // CLIPS_PER_BACKING)
    backings = [_render_backing_audio(assets, f"groove movement {index}") for index in range(backing_count)]
    for index, backing in zip(clips.tolist(), cycle(backings)):
        for perturbation, rendered in _perturb_clip(assets, corpus.clips[index], backing, index).items():
            features = extractor(rendered.wave, rendered.edges_s)
            inputs[perturbation].append((rendered.compute_mel(), features, torch.tensor(rendered.length_s)))

    membership = F.one_hot(torch.from_numpy(get_primary_labels(corpus, clips)), len(PRIMARY_STYLES)).T.float()
    present = membership.sum(1) > 0

    def compute_centroids(kind: ModelKind, perturbation: str) -> Tensor:
        mel, features, lengths_s = (torch.stack(column) for column in zip(*inputs[perturbation], strict=True))
        embeddings = models[kind].predict_styles(mel if kind == "cnn" else features, lengths_s)[1]
        return F.normalize(membership, 1) @ F.normalize(embeddings)

    shifts: dict[ModelKind, dict[str, list[float | None]]] = {kind: {} for kind in models}
    for kind in models:
        centroids = {perturbation: compute_centroids(kind, perturbation) for perturbation in inputs}
        reference = centroids.pop(UNCHANGED)
        for perturbation, shifted in centroids.items():
            distances = ((shifted - reference).norm(dim=1) / torch.pdist(reference[present]).mean()).tolist()
            shifts[kind][perturbation] = [round(d, 3) if present[style] else None for style, d in enumerate(distances)]
    return shifts
