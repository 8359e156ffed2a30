"""Metrics of a style model on held-out clips. `clips` are indices into the corpus, in the order of `logits`."""

from dataclasses import dataclass

import numpy as np
import torch
from sklearn.metrics import confusion_matrix, f1_score
from torch import Tensor

from pianoscript.analysis.groove.styles import PRIMARY_STYLES, get_primary_index, sum_by_primary_style
from pianoscript.core.arrays import Floats
from pianoscript.training.drums.groove.augmentation import mix_with_backing
from pianoscript.training.drums.groove.corpus import Corpus
from pianoscript.training.drums.groove.dataset import Indices
from pianoscript.training.drums.groove.trainer import GrooveTrainer

TEMPERATURES = np.geomspace(0.5, 4, 22)


@dataclass(frozen=True)
class StyleMetrics:
    """The field names are keys of figures.json and of the map's data."""

    clips: int
    macro_f1: float
    """Over the `primary/secondary` labels that occur in the clips."""
    accuracy: float
    primary_accuracy: float
    primary_in_three: float
    """The top-3 accuracy of the primary style."""
    confusions: list[list[int]]
    """Of primary styles: rows are labels, and columns are predictions."""


def get_primary_labels(corpus: Corpus, clips: Indices) -> Indices:
    return np.array([get_primary_index(style) for style in corpus.styles])[corpus.labels[clips]]


def compute_primary_probabilities(corpus: Corpus, logits: Tensor) -> Floats:
    return sum_by_primary_style(logits.double().softmax(1).numpy(), corpus.styles)


def compute_style_metrics(corpus: Corpus, clips: Indices, logits: Tensor) -> StyleMetrics:
    labels, predictions, primary = corpus.labels[clips], logits.argmax(1).numpy(), get_primary_labels(corpus, clips)
    ranked = np.argsort(-compute_primary_probabilities(corpus, logits), 1)
    return StyleMetrics(
        len(clips),
        round(float(f1_score(labels, predictions, labels=np.unique(labels), average="macro")), 4),
        round(float((labels == predictions).mean()), 4),
        round(float((ranked[:, 0] == primary).mean()), 4),
        round(float((ranked[:, :3] == primary[:, None]).any(1).mean()), 4),
        confusion_matrix(primary, ranked[:, 0], labels=range(len(PRIMARY_STYLES))).tolist(),
    )


def predict_with_backing(corpus: Corpus, cnn: GrooveTrainer, clips: Indices) -> Tensor:
    """Return the logits for `clips` mixed with backings that were held out of training."""
    torch.manual_seed(0)
    mixes = mix_with_backing(corpus.mel[0, clips].float(), corpus.held_out_backing, probability=1)
    return cnn.predict_styles(mixes, corpus.lengths_s[clips])[0]


def fit_temperature(corpus: Corpus, clips: Indices, logits: Tensor) -> float:
    """Return the softmax temperature that maximises the likelihood of the primary styles."""
    label_indices = np.arange(len(clips)), get_primary_labels(corpus, clips)
    log_likelihoods = [
        np.log(compute_primary_probabilities(corpus, logits / temperature)[label_indices] + 1e-6).mean()
        for temperature in TEMPERATURES
    ]
    return float(TEMPERATURES[np.argmax(log_likelihoods)])
