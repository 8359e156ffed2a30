"""Prunes the keys that are silent for a whole window, so that later layers skip their rows.

The remaining rows still attend to a pruned one, so its value at each later layer is estimated linearly.
"""

import torch
from torch import Tensor, nn

from pianoscript.core.performance import PIANO_KEY_COUNT

PRUNING_THRESHOLDS = {2: 0.13, 4: 0.2}
"""By the index of the layer after a shortcut: the probability of sounding, in some frame, that keeps a key."""
KEY_COUNT_MULTIPLE = 4
"""Keys are kept in multiples of this, because torch compiles and stores kernels for each new shape."""


class Shortcut(nn.Module):
    """Its inputs are normalised rows, shaped (frame, row, width)."""

    def __init__(self, width: int, later_layers: int) -> None:
        super().__init__()
        self.sounds = nn.Sequential(nn.Linear(width, width // 2), nn.ReLU(), nn.Linear(width // 2, 1))
        self.linear = nn.Parameter(torch.zeros(later_layers - 1, 3 * width + PIANO_KEY_COUNT, width))

    def select_keys(self, keys: Tensor, threshold: float) -> Tensor:
        likelihoods = self.sounds(keys)[..., 0].amax(0).float().sigmoid()
        count = -(-int((likelihoods > threshold).sum()) // KEY_COUNT_MULTIPLE) * KEY_COUNT_MULTIPLE
        return torch.zeros(len(likelihoods), dtype=torch.bool).index_fill_(0, likelihoods.topk(count).indices, True)

    def estimate_rows(self, keys: Tensor, key_indices: Tensor, events: Tensor) -> list[Tensor]:
        """Estimate `keys` at this and each later layer, from each row, its mean, the event rows and its index."""
        width, estimates = keys.shape[2], [keys]
        key_means, event_means = keys.mean(0), events.mean(1, keepdim=True)
        for matrix in self.linear:
            by_row, by_mean, by_events, by_key = matrix.split([width, width, width, PIANO_KEY_COUNT])
            estimates.append(
                (keys @ by_row).add_(key_means @ by_mean + by_key[key_indices]).add_(event_means @ by_events)
            )
        return estimates
