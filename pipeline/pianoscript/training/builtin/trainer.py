"""The training recipe of the built-in network, from random weights or from an earlier run's."""

import torch
from torch import Tensor

from pianoscript.inference.builtin.predictor import load_network
from pianoscript.models.builtin.band_transcriber import BandTranscriber
from pianoscript.models.builtin.features import BandFeatureExtractor
from pianoscript.models.builtin.full_rate import FullRateNetwork
from pianoscript.models.device import select_device
from pianoscript.training.builtin.fine_tuning import FineTuner
from pianoscript.training.builtin.loss import compute_loss
from pianoscript.training.builtin.replay_buffer import ReplayBuffer
from pianoscript.training.config import TrainingConfig
from pianoscript.training.optimizer import create_optimizers
from pianoscript.training.trainer import EmaTrainer

PEAK_LEARNING_RATE = 2e-3
MIXES_PER_CLIP = 8
"""On average. A CPU core renders a clip far more slowly than a GPU trains on it."""


class BuiltinTrainer(EmaTrainer[BandTranscriber]):
    def __init__(self, config: TrainingConfig, network: BandTranscriber | None = None) -> None:
        self._compute = compute = select_device(config.device)
        torch.manual_seed(config.seed)
        network = network or BandTranscriber()
        optimizers = create_optimizers(network.to(compute.device), PEAK_LEARNING_RATE, ("back.keys", "back.events"))
        super().__init__(config, network, optimizers)
        self._buffer = ReplayBuffer(config, compute.device, MIXES_PER_CLIP)
        self._spectrum, self._compute_loss = BandFeatureExtractor(compute.device), compute_loss
        if compute.device.type == "cuda":
            torch.backends.cudnn.benchmark = True
            torch.set_float32_matmul_precision("high")
            # Compile each submodule separately, so that the transformer layers reuse one compiled graph.
            for module in (self.network.front, *self.network.layers, self.network.back):
                module.compile()
            self._compute_loss = torch.compile(compute_loss)

    def train_step(self, step: int) -> Tensor:
        audio, targets = self._buffer.get_batch(step)
        return self.minimize_loss(self._compute_loss(*self._compute_logits(self.network, audio), targets))

    @torch.no_grad()
    def compute_validation_loss(self) -> float:
        batches = self._buffer.iterate_validation_batches()
        losses = [compute_loss(*self._compute_logits(self.ema_model, audio), targets) for audio, targets in batches]
        return float(torch.stack(losses).mean())

    def _compute_logits(self, network: BandTranscriber, audio: Tensor) -> tuple[Tensor, Tensor]:
        features = self._spectrum(audio)
        with self._compute.autocast():
            key_logits, event_logits = network(features)
        return key_logits, event_logits


def create_builtin_trainer(config: TrainingConfig) -> BuiltinTrainer | FineTuner:
    """Return the trainer for the architecture of `config.initial_weights`."""
    network = load_network(config.initial_weights) if config.initial_weights else None
    return FineTuner(config, network) if isinstance(network, FullRateNetwork) else BuiltinTrainer(config, network)
