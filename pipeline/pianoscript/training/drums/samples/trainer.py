"""Trains the one-shot classifier and its baselines, and measures their accuracy."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import get_args

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pianoscript.models.device import select_device
from pianoscript.models.drums.samples.network import VisionTransformer, compute_log_power
from pianoscript.training.config import TrainingConfig
from pianoscript.training.drums.samples.baselines import ConvolutionalBaseline, RecurrentBaseline, measure_svm_accuracy
from pianoscript.training.drums.samples.dataset import OneShotDataset, SplitMethod, augment_spectrograms
from pianoscript.training.optimizer import create_optimizers
from pianoscript.training.trainer import EmaTrainer, StepMetrics, run_training

PEAK_LEARNING_RATE, LABEL_SMOOTHING = 3e-3, 0.03
NETWORKS = {"vit": VisionTransformer, "cnn": ConvolutionalBaseline, "rnn": RecurrentBaseline}


class SampleTrainer(EmaTrainer[nn.Module]):
    def __init__(
        self, config: TrainingConfig, training: OneShotDataset, validation: OneShotDataset, network_name: str
    ) -> None:
        torch.manual_seed(config.seed)
        self._device_config, self._training, self._validation = select_device(config.device), training, validation
        network = NETWORKS[network_name]().to(self._device_config.device)
        super().__init__(config, network, create_optimizers(network, PEAK_LEARNING_RATE, ("head",)))
        # Kits have many more snares than cymbals.
        self._sampling_weights = training.drums.bincount()[training.drums] ** -0.5

    def train_step(self, step: int) -> Tensor:
        generator = torch.Generator().manual_seed(self.config.seed * 1_000_003 + step)
        batch = self._training[self._sampling_weights.multinomial(self.config.batch_size, True, generator=generator)]
        spectrograms = compute_log_power(augment_spectrograms(batch.power, generator)).to(self._device_config.device)
        with self._device_config.autocast():
            logits = self.network(spectrograms)
        labels = batch.drums.to(logits.device)
        return self.minimize_loss(F.cross_entropy(logits.float(), labels, label_smoothing=LABEL_SMOOTHING))

    def compute_validation_loss(self) -> float:
        return float(F.cross_entropy(self._predict_logits(self._validation), self._validation.drums))

    def measure_accuracy(self, test: OneShotDataset) -> float:
        return float((self._predict_logits(test).argmax(1) == test.drums).float().mean())

    @torch.no_grad()
    def _predict_logits(self, dataset: OneShotDataset) -> Tensor:
        return torch.as_tensor(self.ema_model(compute_log_power(dataset.power).to(self._device_config.device))).cpu()


def compare_models(
    config: TrainingConfig, dataset: OneShotDataset, on_metrics: Callable[[StepMetrics], None], *, with_baselines: bool
) -> Iterator[tuple[str, SplitMethod, float, int]]:
    """Yield (model, split, test accuracy, test size). Each run's output subdirectory is named `model-split`."""
    for split in get_args(SplitMethod):
        training, validation, test = dataset.split(split)
        if not len(test.drums):
            continue
        for name in NETWORKS if with_baselines else ["vit"]:
            run_config = replace(config, output_directory=config.output_directory / f"{name}-{split}")
            run_training(trainer := SampleTrainer(run_config, training, validation, name), on_metrics)
            yield name, split, trainer.measure_accuracy(test), len(test.drums)
        if with_baselines:
            yield "svm", split, measure_svm_accuracy(training, test), len(test.drums)
