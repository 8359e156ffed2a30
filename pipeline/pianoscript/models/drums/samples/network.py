"""A small vision transformer from one hit's spectrogram (hit, frame, band) to logits in the order of CLASS_NAMES."""

from functools import cache
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from pianoscript.io.decoder import Samples
from pianoscript.models.drums.samples.features import BANDS, FRAMES

WEIGHTS = Path(__file__).with_name("weights.safetensors")
CLASS_NAMES = ("kick", "snare", "hi_hat_closed", "hi_hat_open", "tom", "ride", "crash")
PATCH_FRAMES, PATCH_BANDS = 8, 32
WIDTH, HEAD_COUNT, DEPTH = 96, 4, 4
POWER_FLOOR = 1e-7
"""Relative to the maximum power. Dither and codecs change the values below it."""


def compute_log_power(power: Tensor) -> Tensor:
    """Map `power` (hit, frame, band), at any gain, to log power between about -1 and 2."""
    return (power / power.amax((1, 2), keepdim=True) + POWER_FLOOR).log() / 5 + 2


class VisionTransformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.patches = nn.Linear(PATCH_FRAMES * PATCH_BANDS, WIDTH)
        # The positional embedding. Its name is a key of the weights.
        self.places = nn.Parameter(0.2 * torch.randn(1 + FRAMES * BANDS // (PATCH_FRAMES * PATCH_BANDS), WIDTH))
        self.layers = nn.Sequential()
        for _ in range(DEPTH):
            self.layers.append(
                nn.TransformerEncoderLayer(WIDTH, HEAD_COUNT, 2 * WIDTH, 0, "gelu", batch_first=True, norm_first=True)
            )
        self.head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, len(CLASS_NAMES)))

    def forward(self, spectrogram: Tensor) -> Tensor:
        patches = spectrogram.unfold(1, PATCH_FRAMES, PATCH_FRAMES).unfold(2, PATCH_BANDS, PATCH_BANDS)
        tokens = nn.functional.pad(self.patches(patches.flatten(3).flatten(1, 2)), (0, 0, 1, 0)) + self.places
        return torch.as_tensor(self.head(self.layers(tokens)[:, 0]))


@torch.inference_mode()
def predict_probabilities(power: Samples) -> dict[str, float]:
    """Classify one hit's mel `power`, shaped (frame, band), with the packaged weights."""
    logits = _load_network()(compute_log_power(torch.from_numpy(power)[None]))[0]
    return dict(zip(CLASS_NAMES, logits.softmax(0).tolist(), strict=True))


@cache
def _load_network() -> VisionTransformer:
    network = VisionTransformer()
    network.load_state_dict(load_file(WEIGHTS))
    return network.eval()
