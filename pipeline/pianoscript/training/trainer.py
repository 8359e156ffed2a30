"""The training loop of every network, with its learning rate schedule and exponential moving average (EMA).

A `step` argument counts from 0. The loop reads values back from the device only when it saves a checkpoint.
"""

import copy
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR
from torch.optim.swa_utils import get_ema_multi_avg_fn

from pianoscript.core.errors import InputError, ModelError
from pianoscript.training.config import TrainingConfig
from pianoscript.training.run_state import RunStateFile

CHECKPOINT_INTERVAL_S = 90
LR_DECAY_FRACTION = 0.7
"""The learning rate falls linearly to 0 over this last fraction of the steps."""
EMA_HORIZON_STEPS = 300
EMA_WARMUP_RATIO = 9
"""Early in a run, the horizon is the step count divided by this, so that the initial weights are soon forgotten."""


@dataclass(frozen=True)
class StepMetrics:
    completed_steps: int
    elapsed_s: float
    loss: float
    """The mean since the previous checkpoint."""
    validation_loss: float


class BaseTrainer[Network: nn.Module](ABC):
    """Holds a network and its optimizers, whose initial learning rates are the peaks of the schedule.

    `network` must be on its device already. A subclass's name is stored in `state.pt`.
    """

    warmup_steps: float = 200
    max_gradient_norm: float | None = 1.0
    weights_file_name = "weights.safetensors"

    def __init__(self, config: TrainingConfig, network: Network, optimizers: Sequence[Optimizer]) -> None:
        self.config, self.network, self.optimizers = config, network, optimizers
        self._create_schedulers(completed_steps=0)

    @abstractmethod
    def train_step(self, step: int) -> Tensor:
        """Take one optimizer step and return its detached loss. Steps are consecutive, from any first one."""

    @abstractmethod
    def compute_validation_loss(self) -> float: ...

    @property
    def completed_steps(self) -> int:
        return self._schedulers[0].last_epoch

    def get_learning_rate_factor(self, step: int) -> float:
        """Return the learning rate at `step` as a fraction of its peak: linear warm-up, plateau, linear decay."""
        return min((step + 1) / self.warmup_steps, 1, (1 - step / self.config.step_count) / LR_DECAY_FRACTION)

    def minimize_loss(self, loss: Tensor) -> Tensor:
        """Backpropagate `loss`, take an optimizer step, and return `loss` detached."""
        loss.backward()
        self.optimizer_step()
        return loss.detach()

    def optimizer_step(self) -> None:
        """Clip, apply and clear the accumulated gradients, and advance the schedule."""
        if self.max_gradient_norm is not None:
            nn.utils.clip_grad_norm_(self.network.parameters(), self.max_gradient_norm)
        for optimizer, scheduler in zip(self.optimizers, self._schedulers, strict=True):
            optimizer.step()
            scheduler.step()
        self.network.zero_grad()

    def get_weights(self) -> dict[str, Tensor]:
        """Return the weights that `save_weights` writes."""
        return self.network.state_dict()

    def write_weights(self, path: Path) -> None:
        """Serialize the weights to `path`. Override this for another file format."""
        save_file({name: weight.cpu().contiguous() for name, weight in self.get_weights().items()}, path)

    def save_weights(self) -> Path:
        """Replace the weights file in the output directory atomically, and return its path."""
        temp_path = self.config.output_directory / "weights.part"
        self.write_weights(temp_path)
        return temp_path.replace(temp_path.with_name(self.weights_file_name))

    def state_dict(self) -> dict[str, Any]:
        return {
            "completed_steps": self.completed_steps,
            "network": self.network.state_dict(),
            "optimizers": [optimizer.state_dict() for optimizer in self.optimizers],
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state["network"])
        for optimizer, optimizer_state in zip(self.optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(optimizer_state)
        # The saved learning rate is not reused, because the step count, and so the schedule, may have changed.
        self._create_schedulers(state["completed_steps"])

    def _create_schedulers(self, completed_steps: int) -> None:
        self._schedulers = [
            LambdaLR(optimizer, self.get_learning_rate_factor, completed_steps - 1) for optimizer in self.optimizers
        ]


class EmaTrainer[Network: nn.Module](BaseTrainer[Network]):
    """A trainer whose weights file holds the EMA of the parameters, in float16."""

    def __init__(self, config: TrainingConfig, network: Network, optimizers: Sequence[Optimizer]) -> None:
        super().__init__(config, network, optimizers)
        self.ema_model = copy.deepcopy(network).requires_grad_(False).eval()

    def optimizer_step(self) -> None:
        step = self.completed_steps
        super().optimizer_step()
        # AveragedModel is not used: it copies its update counter to or from the GPU, which synchronises every step.
        decay = 1 - max(1 / EMA_HORIZON_STEPS, EMA_WARMUP_RATIO / (step + EMA_WARMUP_RATIO))
        get_ema_multi_avg_fn(decay)(list(self.ema_model.parameters()), list(self.network.parameters()), step)

    def get_weights(self) -> dict[str, Tensor]:
        return {name: weight.half() for name, weight in self.ema_model.state_dict().items()}

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"ema_model": self.ema_model.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.ema_model.load_state_dict(state["ema_model"])


def load_initial_weights(network: nn.Module, config: TrainingConfig) -> None:
    """Load `config.initial_weights`, if set, into `network`. Raise InputError if the file does not match it."""
    if path := config.initial_weights:
        try:
            network.load_state_dict(load_file(path))
        except (SafetensorError, RuntimeError) as error:
            raise InputError(f"--from must be a weights.safetensors of this network, and {path} is not.") from error


def run_training(trainer: BaseTrainer[Any], on_metrics: Callable[[StepMetrics], None]) -> Path:
    """Train until the step count or the time limit of `trainer.config`, and return the path of the weights.

    A run that is already in the output directory is resumed, or refused with InputError. `on_metrics` is called at
    each checkpoint: after the first step, after the last, and every CHECKPOINT_INTERVAL_S.
    """
    config = trainer.config
    config.output_directory.mkdir(parents=True, exist_ok=True)
    state_file = RunStateFile(config, type(trainer).__name__)
    if state := state_file.load():
        trainer.load_state_dict(state)

    start_s = checkpoint_s = time.monotonic()
    first_step, losses = trainer.completed_steps, []
    for step in range(first_step, config.step_count):
        losses.append(trainer.train_step(step))
        now_s = time.monotonic()
        is_last_step = step + 1 == config.step_count or now_s - start_s >= 60 * config.time_limit_minutes
        if is_last_step or step == first_step or now_s - checkpoint_s > CHECKPOINT_INTERVAL_S:
            mean_loss = float(torch.stack(losses).mean())
            if not math.isfinite(mean_loss):
                raise ModelError(
                    f"Training diverged by step {step + 1}; the last good state is in {config.output_directory}."
                )
            state_file.save(trainer.state_dict())
            trainer.save_weights()
            on_metrics(StepMetrics(step + 1, now_s - start_s, mean_loss, trainer.compute_validation_loss()))
            checkpoint_s, losses = time.monotonic(), []
        if is_last_step:
            break
    return trainer.save_weights()
