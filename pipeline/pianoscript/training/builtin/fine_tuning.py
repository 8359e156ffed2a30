"""Fine-tunes the shipped `FullRateNetwork`. It suits a CPU, where a run sees too few clips to learn from nothing.

Only the keys and bass outputs learn from labels. Every other output is distilled from the initial weights.
"""

import copy
from random import Random

import torch
import torch.nn.functional as F
from torch import Tensor

from pianoscript.models.builtin.activations import WINDOW_FRAMES
from pianoscript.models.builtin.full_rate import ONSET_TRIANGLE_AREA, FullRateNetwork
from pianoscript.models.device import select_device
from pianoscript.training.builtin.replay_buffer import ReplayBuffer
from pianoscript.training.config import TrainingConfig
from pianoscript.training.optimizer import create_optimizers
from pianoscript.training.trainer import EmaTrainer

PEAK_LEARNING_RATE = 3e-4
FROZEN_LAYER_COUNT = 1
CROP_FRAMES = WINDOW_FRAMES // 2
"""Half a window, so that the same computation covers twice as many songs."""
NOTE_WEIGHTS = (10, 1.5, 6, 1)
"""For the onset and sounding outputs of keys and then of bass."""
FINE_TUNED_SHARE = 0.7
"""The result is blended with the initial weights. Unblended, it detects less of a real piano under a singer."""


class FineTuner(EmaTrainer[FullRateNetwork]):
    warmup_steps = 20

    def __init__(self, config: TrainingConfig, network: FullRateNetwork) -> None:
        self._compute = compute = select_device(config.device)
        self._buffer = ReplayBuffer(config, compute.device, mixes_per_clip=1)
        network.shortcuts.clear()  # They are fitted to the initial weights, and would prune newly detected keys.
        self._spectrum = network.spectrum(compute.device)
        self._initial_weights = copy.deepcopy(network.state_dict())
        self._teacher = copy.deepcopy(network.requires_grad_(False)).to(compute.device, compute.dtype)
        for module in (network.layers[FROZEN_LAYER_COUNT:], network.key_output, network.event_output):
            module.requires_grad_()
        optimizers = create_optimizers(network.to(compute.device), PEAK_LEARNING_RATE, ("key_output", "event_output"))
        super().__init__(config, network, optimizers)

    def train_step(self, step: int) -> Tensor:
        (audio, targets), random, losses = self._buffer.get_batch(step), Random(step), []
        for clip, notes in zip(audio, targets.notes, strict=True):  # One clip at a time fits in the CPU cache.
            start = random.randint(0, WINDOW_FRAMES - CROP_FRAMES)
            loss = self._compute_loss(self.network, clip, notes, slice(start, start + CROP_FRAMES))
            torch.autograd.backward(loss / len(audio))
            losses.append(loss.detach())
        self.optimizer_step()
        return torch.stack(losses).mean()

    @torch.no_grad()
    def compute_validation_loss(self) -> float:
        losses = [
            self._compute_loss(self.ema_model, clip, notes, slice(None))
            for audio, targets in self._buffer.iterate_validation_batches()
            for clip, notes in zip(audio, targets.notes, strict=True)
        ]
        return float(torch.stack(losses).mean())

    def get_weights(self) -> dict[str, Tensor]:
        weights = self.ema_model.state_dict()
        return {name: self._initial_weights[name].lerp(x.cpu(), FINE_TUNED_SHARE).half() for name, x in weights.items()}

    def _compute_loss(self, network: FullRateNetwork, clip: Tensor, notes: Tensor, frames: slice) -> Tensor:
        teacher, features = self._teacher, self._spectrum(clip[None]).to(self._compute.dtype)
        frozen = teacher.layers[:FROZEN_LAYER_COUNT](teacher.embed_rows(features)[:, frames])
        teacher_logits = teacher.compute_logits(teacher.layers[FROZEN_LAYER_COUNT:](frozen))
        with self._compute.autocast():
            logits = network.compute_logits(network.layers[FROZEN_LAYER_COUNT:](frozen))
        keys, events, teacher_keys, teacher_events = (x[0].float() for x in (*logits, *teacher_logits))

        targets = _widen_onsets(notes[..., :4])[frames]
        note_losses = F.binary_cross_entropy_with_logits(keys[..., :4], targets, reduction="none").mean((0, 1))
        onsets = torch.maximum(targets[..., 0], teacher_keys[..., 0].sigmoid())
        singing, velocity = _compute_divergence(keys[..., 4:6], teacher_keys[..., 4:6]).unbind(2)
        instrument = F.kl_div(
            keys[..., 6:].log_softmax(2), teacher_keys[..., 6:].log_softmax(2), reduction="none", log_target=True
        ).sum(2)
        distillation_loss = (
            0.5 * singing.mean()
            + (onsets * (10 * velocity + instrument)).mean()
            + 0.8 * _compute_divergence(events, teacher_events).mean()
        )
        return torch.add(note_losses @ note_losses.new_tensor(NOTE_WEIGHTS), distillation_loss)


def _widen_onsets(notes: Tensor) -> Tensor:
    """Convert the unit-area onsets of `notes`, shaped (frame, key, output), to this network's wider triangles."""
    widened, padded = notes.clone(), F.pad(notes[..., ::2], (0, 0, 0, 0, 1, 1))
    widened[..., ::2] += (padded[:-2] + padded[2:]) * (ONSET_TRIANGLE_AREA - 1) / 2
    return widened.clamp_max(1)


def _compute_divergence(logits: Tensor, teacher_logits: Tensor) -> Tensor:
    """Return the Kullback-Leibler divergence of each binary output from the teacher's."""
    return F.softplus(logits) - F.softplus(teacher_logits) - (logits - teacher_logits) * teacher_logits.sigmoid()
