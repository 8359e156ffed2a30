"""A ring buffer of clips on the training device. Workers refill it, and each step mixes a random batch from it."""

from collections.abc import Iterator
from itertools import count

import torch
from torch import Tensor
from torch.utils.data import DataLoader, default_collate

from pianoscript.training.augmentation import MixAugmenter
from pianoscript.training.builtin.clips import CLIP_SAMPLES, SAMPLE_SCALE, ClipDataset, TrainingClip
from pianoscript.training.builtin.loss import Targets, build_targets
from pianoscript.training.config import TrainingConfig
from pianoscript.training.datasets.assets import AssetLibrary

CAPACITY_BATCHES = 32
VALIDATION_BATCH_COUNT = 4


class ReplayBuffer:
    def __init__(self, config: TrainingConfig, device: torch.device, mixes_per_clip: int) -> None:
        self._lifetime_steps = CAPACITY_BATCHES * mixes_per_clip
        training_assets, validation_assets = AssetLibrary.load(config.assets_directory).split()
        self._config, self._device = config, device
        self._dataset = ClipDataset(training_assets, f"training {config.seed}")
        self._clips_per_step = -(-config.batch_size // mixes_per_clip)
        self._augmenter, self._generator = MixAugmenter(training_assets, CLIP_SAMPLES, device), torch.Generator(device)
        self._new_clips: Iterator[TrainingClip] | None = None
        validation_dataset = ClipDataset(validation_assets, "validation")
        self._validation_batches = [
            default_collate(
                [validation_dataset[batch * config.batch_size + index] for index in range(config.batch_size)]
            )
            for batch in range(min(VALIDATION_BATCH_COUNT, config.step_count))
        ]
        capacity = min(self._lifetime_steps, config.step_count) * self._clips_per_step
        self._buffers = [x.new_empty(capacity, *x.shape[1:], device=device) for x in self._validation_batches[0]]

    def get_batch(self, step: int) -> tuple[Tensor, Targets]:
        """Return the audio and targets of `step`. Steps must be consecutive, from any first one."""
        seed = self._config.seed << 32 | step
        self._add_clips(step)
        self._generator.manual_seed(~seed & (1 << 63) - 1)
        clip_count = min(step + 1, self._lifetime_steps) * self._clips_per_step
        indices = torch.randint(clip_count, (self._config.batch_size,), device=self._device, generator=self._generator)
        return self._mix_clips(TrainingClip(*(buffer[indices] for buffer in self._buffers)), seed)

    def iterate_validation_batches(self) -> Iterator[tuple[Tensor, Targets]]:
        for seed, batch in enumerate(self._validation_batches):
            yield self._mix_clips(TrainingClip(*(x.to(self._device) for x in batch)), seed)

    def _add_clips(self, step: int) -> None:
        """Add the clips of `step`. A resumed run first renders again those that were still in the buffer."""
        first_step, size = step, self._clips_per_step
        if self._new_clips is None:
            first_step, workers = max(0, step + 1 - self._lifetime_steps), self._config.worker_count
            loader = DataLoader(
                self._dataset,
                size,
                sampler=count(first_step * size),
                num_workers=workers,
                prefetch_factor=8 if workers else None,
                pin_memory=self._device.type == "cuda",
            )
            self._new_clips = iter(loader)
        for index in range(first_step, step + 1):
            for buffer, x in zip(self._buffers, next(self._new_clips), strict=True):
                buffer.narrow(0, index % self._lifetime_steps * size, size).copy_(x, non_blocking=True)

    def _mix_clips(self, clips: TrainingClip, seed: int) -> tuple[Tensor, Targets]:
        audio, active = self._augmenter.mix(clips.stems / SAMPLE_SCALE, seed)
        return audio, build_targets(clips, active)
