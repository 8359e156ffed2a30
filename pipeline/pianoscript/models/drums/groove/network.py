"""A seven-layer VGG-style CNN that classifies the style of two bars from their mel power and duration in seconds."""

import math
from pathlib import Path

import torch
from torch import Tensor, nn

from pianoscript.models.drums.groove.features import compute_log_mel

WEIGHTS = Path(__file__).with_name("style.safetensors")
CHANNELS = (16, 32, 48, 64, 96, 128, 192)
POOL_SIZES = {0: (2, 2), 1: (2, 1), 2: (2, 2), 4: (2, 2)}
"""By layer, over bands and columns."""
DURATION_BINS, MIN_DURATION_S, MAX_DURATION_S = 24, 1.5, 10.0
EMBEDDING_SIZE = 192


def encode_duration(durations_s: Tensor) -> Tensor:
    """Encode `durations_s`, which resampling removes from the spectrogram, as Gaussian basis functions 9% apart."""
    positions = (durations_s / MIN_DURATION_S).log() / math.log(MAX_DURATION_S / MIN_DURATION_S) * (DURATION_BINS - 1)
    distances = positions.clamp(0, DURATION_BINS - 1)[:, None] - torch.arange(DURATION_BINS, device=durations_s.device)
    return 3 * torch.exp(-distances.square())


class BaseStyleClassifier(nn.Module):
    """The classification head, shared by the CNN and its baseline."""

    def __init__(self, features: int, styles: int, dropout: float) -> None:
        super().__init__()
        self.hidden = nn.Sequential(
            nn.Linear(features + DURATION_BINS, EMBEDDING_SIZE, bias=False), nn.BatchNorm1d(EMBEDDING_SIZE), nn.ReLU()
        )
        self.output = nn.Sequential(nn.Dropout(dropout), nn.Linear(EMBEDDING_SIZE, styles))

    def extract_features(self, clips: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, clips: Tensor, durations_s: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits and the embeddings that they are computed from."""
        embeddings = self.hidden(torch.cat([self.extract_features(clips).float(), encode_duration(durations_s)], 1))
        return self.output(embeddings), embeddings


class StyleNetwork(BaseStyleClassifier):
    def __init__(self, styles: int) -> None:
        super().__init__(2 * CHANNELS[-1], styles, 0.1)
        self.layers = nn.Sequential()
        for index, (inputs, outputs) in enumerate(zip((1, *CHANNELS), CHANNELS, strict=False)):
            self.layers.append(nn.Conv2d(inputs, outputs, 3, padding=1, bias=False))
            if index in POOL_SIZES:  # Before the normalisation, which then has a fraction of the work.
                self.layers.append(nn.MaxPool2d(POOL_SIZES[index]))
            self.layers.extend([nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)])
        self.to(memory_format=torch.channels_last)

    def extract_features(self, clips: Tensor) -> Tensor:
        """`clips` is mel power shaped (clip, band, column), at any gain."""
        feature_maps: Tensor = self.layers(compute_log_mel(clips)[..., None].permute(0, 3, 1, 2))
        return feature_maps.mean(3).flatten(1)
