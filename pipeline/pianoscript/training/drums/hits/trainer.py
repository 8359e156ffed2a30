"""Trains the drum hit network. A third of each batch is newly mixed; the rest is earlier mixes, slightly detuned."""

from functools import lru_cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from pianoscript.models.device import select_device
from pianoscript.models.drums.hits.network import BANDS, HitNetwork, HitSpectrum
from pianoscript.training.augmentation import MixAugmenter
from pianoscript.training.builtin.clips import CLIP_SAMPLES
from pianoscript.training.config import TrainingConfig
from pianoscript.training.datasets.assets import AssetLibrary
from pianoscript.training.drums.hits.clips import DrumMixDataset
from pianoscript.training.optimizer import create_optimizers
from pianoscript.training.trainer import EmaTrainer, load_initial_weights

PEAK_LEARNING_RATE, VALIDATION_BATCH_COUNT = 3e-3, 10
REPLAY_DELAY_STEPS = (0, 41, 103)
"""Each mix is used at these delays, because mixing a clip takes twice as long as training on it."""
MIX_SETTINGS = ((0.93, 0, 0, -4), (1, -6, 10, -2))
"""For the drum stem and the band stem."""
DRUMS_ALONE = (0.15, {0: 1.0})


class HitTrainer(EmaTrainer[HitNetwork]):
    def __init__(self, config: TrainingConfig) -> None:
        torch.manual_seed(config.seed)
        self._device_config, assets = select_device(config.device), AssetLibrary.load(config.assets_directory)
        device, network = self._device_config.device, HitNetwork()
        load_initial_weights(network, config)
        super().__init__(config, network.to(device), create_optimizers(network, PEAK_LEARNING_RATE, ("head",)))
        self._augmenter = MixAugmenter(assets, CLIP_SAMPLES, device, MIX_SETTINGS, [DRUMS_ALONE])
        self._spectrum = HitSpectrum(device)
        self._clips_per_step = -(-config.batch_size // len(REPLAY_DELAY_STEPS))
        training_set = DrumMixDataset(assets, f"training {config.seed}")
        validation_set = DrumMixDataset(assets, "validation")
        self._get_training_batch = lru_cache(2 * REPLAY_DELAY_STEPS[-1])(
            lambda step: self._mix_batch(training_set, step, (config.seed + 1) << 24 | step)
        )
        self._validation = [self._mix_batch(validation_set, index, index) for index in range(VALIDATION_BATCH_COUNT)]

    def train_step(self, step: int) -> Tensor:
        rng, spectra, targets = np.random.default_rng([self.config.seed, step]), [], []
        for delay in REPLAY_DELAY_STEPS:
            spectrum, hits = self._get_training_batch(step - delay if delay <= step else step)
            bands = (torch.arange(BANDS) * rng.uniform(0.95, 1.05) if delay else torch.arange(BANDS)).round().long()
            spectra.append(spectrum[:, :, bands.clamp_max(BANDS - 1)])
            targets.append(hits)
        return self.minimize_loss(self._compute_loss(self.network, torch.cat(spectra), torch.cat(targets)))

    @torch.no_grad()
    def compute_validation_loss(self) -> float:
        return float(torch.stack([self._compute_loss(self.ema_model, *batch) for batch in self._validation]).mean())

    def _mix_batch(self, dataset: DrumMixDataset, batch_index: int, seed: int) -> tuple[Tensor, Tensor]:
        clips = [dataset[batch_index * self._clips_per_step + index] for index in range(self._clips_per_step)]
        device = self._device_config.device
        stems, hits = (torch.from_numpy(np.stack(part)).to(device) for part in zip(*clips, strict=True))
        audio, active_stems = self._augmenter.mix(stems, seed)
        return self._spectrum(audio), hits * active_stems[:, :1, None]

    def _compute_loss(self, network: HitNetwork, spectrum: Tensor, targets: Tensor) -> Tensor:
        with self._device_config.autocast():
            logits = network(spectrum)
        return 10 * F.binary_cross_entropy_with_logits(logits.float(), targets)
