"""A small network that detects drum hits in 16 kHz mono audio, at the built-in network's frame rate.

The two networks' probabilities are blended.
"""

from itertools import pairwise
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pianoscript.core.constants import SAMPLE_RATE
from pianoscript.models.builtin.activations import EVENT_OUTPUTS
from pianoscript.models.builtin.features import FRAME_SAMPLES, compute_power
from pianoscript.models.device import compute_attention
from pianoscript.models.mel import build_mel_filters

WEIGHTS = Path(__file__).with_name("weights.safetensors")
BANDS, SHORT_FFT_SIZE, LONG_FFT_SIZE = 96, 384, 2048
SUBFRAME_COUNT = 4
"""Short spectra per frame, which resolve an attack. The long FFT resolves a drum's pitch and a cymbal's partials."""
WIDTH, HEAD_COUNT, DEPTH = 128, 4, 4


class HitSpectrum:
    """The input features of HitNetwork, always in float32."""

    def __init__(self, device: torch.device) -> None:
        self._windows = [torch.hann_window(size, device=device) / size**0.5 for size in (SHORT_FFT_SIZE, LONG_FFT_SIZE)]
        self._filters = [
            torch.from_numpy(build_mel_filters(SAMPLE_RATE, n, BANDS, 20, SAMPLE_RATE / 2)).to(device)
            for n in (SHORT_FFT_SIZE, LONG_FFT_SIZE)
        ]

    def __call__(self, audio: Tensor) -> Tensor:
        """Map `audio` (window, sample), at an RMS of 1, to log-mel features shaped (window, frame, band, channel)."""
        short, long = (
            audio.stft(len(window), hop, window=window, pad_mode="constant", return_complex=True).mT[:, :-1]
            for window, hop in zip(self._windows, (FRAME_SAMPLES // SUBFRAME_COUNT, FRAME_SAMPLES), strict=True)
        )
        short, long = compute_power(short), compute_power(long)
        attacks = (short @ self._filters[0]).unflatten(1, (-1, SUBFRAME_COUNT)).mT
        # The mean of the roots falls below the root of the mean where a band holds partials and not noise.
        tones = torch.stack([long @ self._filters[1], (long.sqrt().sqrt() @ self._filters[1]).square().square()], 3)
        return (torch.cat([attacks, tones], 3) + 1e-5).log() / 4 + 0.75


class HitLayer(nn.Module):
    """Convolution, then attention without positional encoding, which relates similar hits anywhere in the window."""

    def __init__(self) -> None:
        super().__init__()
        self.nearby = nn.Conv2d(WIDTH, WIDTH, (1, 9), padding=(0, 4), groups=WIDTH)
        self.expand, self.contract = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(3 * WIDTH, WIDTH)
        self.project, self.output = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        normalized = F.layer_norm(x, (WIDTH,))
        x = x + self.contract(F.gelu(self.expand(normalized + self.nearby(normalized.mT[:, :, None])[:, :, 0].mT)))
        heads = self.project(F.layer_norm(x, (WIDTH,))).unflatten(2, (3, HEAD_COUNT, -1)).permute(2, 0, 3, 1, 4)
        return torch.add(x, self.output(compute_attention(*heads).transpose(1, 2).flatten(2)))


class HitNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        channels = (2 * (SUBFRAME_COUNT + 2), 32, 48, 64)
        self.convolutions = nn.ModuleList(
            nn.Conv2d(inputs, outputs, 3, (1, 2), 1) for inputs, outputs in pairwise(channels)
        )
        self.join = nn.Linear(channels[-1] * BANDS // 8, WIDTH)
        self.layers = nn.Sequential(*(HitLayer() for _ in range(DEPTH)))
        self.head = nn.Linear(WIDTH, EVENT_OUTPUTS[0])
        nn.init.constant_(self.head.bias, -4)

    def forward(self, spectrum: Tensor) -> Tensor:
        """Return logits shaped (window, frame, drum). A hit's probability is split between its two nearest frames."""
        # Each band is also given relative to its mean, which is invariant to microphone and equalisation.
        x = torch.cat([spectrum, 2 * (spectrum - spectrum.mean(1, keepdim=True))], 3).permute(0, 3, 1, 2)
        for convolution in self.convolutions:
            x = F.gelu(convolution(x))
        x = self.layers(self.join(x.permute(0, 2, 3, 1).flatten(2)))
        return torch.as_tensor(self.head(F.layer_norm(x, (WIDTH,))))
