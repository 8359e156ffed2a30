"""Trains the OMR network on bars that it engraves on demand, and exports the ONNX file that is shipped."""

import logging
import warnings
from pathlib import Path
from random import Random

import torch
from safetensors.torch import load_file
from torch import Tensor

from pianoscript.drums.omr.decoding import STRIDE
from pianoscript.drums.omr.staff import HEIGHT
from pianoscript.models.device import select_device
from pianoscript.models.drums.omr.session import WEIGHTS
from pianoscript.training.config import TrainingConfig
from pianoscript.training.drums.omr.engraving import EngravedBar
from pianoscript.training.drums.omr.examples import OmrBatch, build_batch, engrave_batches
from pianoscript.training.drums.omr.network import OmrNetwork, compute_loss
from pianoscript.training.optimizer import create_optimizers
from pianoscript.training.trainer import BaseTrainer, load_initial_weights

PEAK_LEARNING_RATE, FINE_TUNING_LEARNING_RATE = 3e-3, 8e-4
BATCHES_PER_EPOCH, USES_PER_BATCH = 48, 4
"""Each epoch engraves new batches, and uses each several times with different augmentations."""
VALIDATION_BATCH_COUNT = 8


class OmrTrainer(BaseTrainer[OmrNetwork]):
    """Ignores `config.device` and uses the CPU: generating the images takes longer than training on them."""

    warmup_steps = 60
    max_gradient_norm = 2.0

    def __init__(self, config: TrainingConfig) -> None:
        self._device_config, self._epoch, self._epoch_batches = select_device("cpu"), -1, list[list[EngravedBar]]()
        torch.manual_seed(config.seed)
        network = OmrNetwork()
        load_initial_weights(network, config)
        learning_rate = FINE_TUNING_LEARNING_RATE if config.initial_weights else PEAK_LEARNING_RATE
        super().__init__(config, network, create_optimizers(network, learning_rate, ("answers",), muon_ranks=(4,)))
        random = Random("validation")
        batches = engrave_batches(random, min(VALIDATION_BATCH_COUNT, config.step_count), config.batch_size)
        self._validation = [build_batch(random, bars) for bars in batches]

    def train_step(self, step: int) -> Tensor:
        config, batch_count = self.config, min(BATCHES_PER_EPOCH, self.config.step_count)
        epoch, batch_index = divmod(step, batch_count * USES_PER_BATCH)
        if epoch != self._epoch:
            random, self._epoch = Random(f"round {config.seed} {epoch}"), epoch
            batches = engrave_batches(random, batch_count, config.batch_size)
            self._epoch_batches = [bars for _ in range(USES_PER_BATCH) for bars in random.sample(batches, batch_count)]
        self.network.train()
        batch = build_batch(Random(f"step {config.seed} {step}"), self._epoch_batches[batch_index])
        return self.minimize_loss(self._compute_loss(batch))

    @torch.no_grad()
    def compute_validation_loss(self) -> float:
        self.network.eval()
        return float(torch.stack([self._compute_loss(batch) for batch in self._validation]).mean())

    def _compute_loss(self, batch: OmrBatch) -> Tensor:
        with self._device_config.autocast():
            logits = self.network(batch.strips)
        return compute_loss(logits, batch.targets)


def export_onnx(weights: Path) -> Path:
    """Write the ONNX file beside `weights`, and return its path. This takes seconds, so checkpoints skip it."""
    network, path = OmrNetwork().eval(), weights.with_name(WEIGHTS.name)
    network.load_state_dict(load_file(weights))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # It lists torchvision's operators as missing.
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network,
            (torch.zeros(1, 1, HEIGHT, 256),),
            input_names=["strip"],
            output_names=["logits"],
            dynamic_shapes=({3: STRIDE * torch.export.Dim("columns", min=2)},),
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph:
        node.metadata_props.clear()  # Stack traces, with local paths.
    program.save(path)
    return path
