"""Samples the points of the map of styles, and lays them out with t-SNE."""

from collections import Counter

import numpy as np
import torch.nn.functional as F
from sklearn.manifold import TSNE
from torch import Tensor

from pianoscript.training.drums.groove.corpus import Corpus
from pianoscript.training.drums.groove.dataset import Indices, Split
from pianoscript.training.drums.groove.metrics import get_primary_labels

PERPLEXITIES = (5, 15, 40, 100)
EXTENT = 1000
"""Coordinates are integers from 0 to this."""


def sample_clips(corpus: Corpus, scale: float, max_count: int, seed: int) -> Indices:
    """Sample `scale` * sqrt(clip count) clips of each primary style, up to `max_count`, without fills."""
    rng = np.random.default_rng(seed)
    beat_clips = np.flatnonzero([not clip.performance.is_fill for clip in corpus.clips])
    clip_counts = Counter(id(clip.performance) for clip in corpus.clips)
    primary, samples = get_primary_labels(corpus, beat_clips), []
    for members in (beat_clips[primary == style] for style in np.unique(primary)):
        weights = np.array([clip_counts[id(corpus.clips[index].performance)] for index in members]) ** -0.5
        count = min(max_count, len(members), round(scale * len(members) ** 0.5))
        samples.append(np.sort(rng.choice(members, count, replace=False, p=weights / weights.sum())))
    return np.concatenate(samples)


def describe_points(corpus: Corpus, clips: Indices, split: Split) -> dict[str, list[int]]:
    return {
        "style": corpus.labels[clips].tolist(),
        "bpm": [corpus.clips[index].performance.bpm for index in clips],
        "trained": np.isin(clips, split.train).astype(int).tolist(),
    }


def compute_layouts(embeddings: Tensor, seed: int) -> dict[int, list[int]]:
    """Return, for each perplexity, the points' coordinates as a flat list: x0, y0, x1, y1 and so on."""
    coordinates, unit_embeddings = {}, F.normalize(embeddings).numpy()
    for perplexity in (perplexity for perplexity in PERPLEXITIES if perplexity < len(unit_embeddings)):
        positions = TSNE(perplexity=perplexity, max_iter=750, random_state=seed).fit_transform(unit_embeddings)
        scaled = EXTENT * (positions - positions.min(0)) / np.ptp(positions, axis=0)
        coordinates[perplexity] = scaled.round().astype(int).ravel().tolist()
    return coordinates
