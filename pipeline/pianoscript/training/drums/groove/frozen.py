"""The baseline of the style map: frozen features of the drum hit network, and a four-layer head trained on them."""

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn

from pianoscript.core.arrays import Floats
from pianoscript.models.builtin.features import FRAME_SAMPLES
from pianoscript.models.device import DeviceConfig
from pianoscript.models.drums.groove.features import resample_columns
from pianoscript.models.drums.groove.network import BaseStyleClassifier
from pianoscript.models.drums.hits.network import WEIGHTS, WIDTH, HitNetwork, HitSpectrum
from pianoscript.training.datasets.assets import Waveform

COLUMN_COUNT, PROJECTION_WIDTH, HIDDEN_WIDTH = 48, 24, 384


class FrozenFeatureExtractor:
    """The shipped drum hit network without its output layer."""

    def __init__(self, device_config: DeviceConfig) -> None:
        network = HitNetwork()
        network.load_state_dict(load_file(WEIGHTS))
        network.register_module("head", nn.Identity())
        self._device_config, self._spectrum = device_config, HitSpectrum(device_config.device)
        self._network = network.eval().to(device_config.device, device_config.dtype)

    @torch.no_grad()
    def __call__(self, wave: Waveform, edges_s: Floats) -> Tensor:
        """Return (feature, column), averaged between every second one of the CNN's column edges `edges_s`."""
        audio = F.pad(torch.from_numpy(wave), (0, -len(wave) % FRAME_SAMPLES)).to(self._device_config.device)[None]
        spectrum = self._spectrum(audio / (audio.square().mean().sqrt() + 1e-9)).to(self._device_config.dtype)
        frames = self._network(spectrum)[0].float().cpu()
        return resample_columns(frames, edges_s[:: (len(edges_s) - 1) // COLUMN_COUNT], FRAME_SAMPLES)


class FrozenHead(BaseStyleClassifier):
    """Four linear layers. The columns share the first."""

    def __init__(self, style_count: int) -> None:
        super().__init__(HIDDEN_WIDTH, style_count, 0.2)
        self.standardise, self.narrow = nn.BatchNorm1d(WIDTH, affine=False), nn.Linear(WIDTH, PROJECTION_WIDTH)
        self.gather = nn.Sequential(
            nn.ReLU(),
            nn.Flatten(),
            nn.Dropout(0.1),
            nn.Linear(COLUMN_COUNT * PROJECTION_WIDTH, HIDDEN_WIDTH, bias=False),
            nn.BatchNorm1d(HIDDEN_WIDTH),
            nn.ReLU(),
        )

    def extract_features(self, clips: Tensor) -> Tensor:
        """Map frozen features `clips`, shaped (clip, feature, column), to (clip, HIDDEN_WIDTH)."""
        hidden: Tensor = self.gather(self.narrow(self.standardise(clips.mT.flatten(0, 1))).view(len(clips), -1))
        return hidden
