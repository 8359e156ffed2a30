"""Trains one style model on one split of the groove corpus."""

from typing import Literal

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from pianoscript.models.device import select_device
from pianoscript.models.drums.groove.network import BaseStyleClassifier, StyleNetwork
from pianoscript.training.config import TrainingConfig
from pianoscript.training.drums.groove import augmentation
from pianoscript.training.drums.groove.corpus import Corpus
from pianoscript.training.drums.groove.dataset import Indices, Split
from pianoscript.training.drums.groove.frozen import FrozenHead
from pianoscript.training.optimizer import create_optimizers
from pianoscript.training.trainer import BaseTrainer

type ModelKind = Literal["cnn", "frozen"]

PEAK_LEARNING_RATE, WARMUP_FRACTION = 8e-3, 0.03
LABEL_SMOOTHING = 0.1
INFERENCE_BATCH_SIZE = 256


class GrooveTrainer(BaseTrainer[BaseStyleClassifier]):
    """With `for_recordings`, the model must generalise to new performances, with a band and tracked bars."""

    max_gradient_norm = None
    weights_file_name = "network.safetensors"

    def __init__(
        self, config: TrainingConfig, corpus: Corpus, kind: ModelKind, split: Split, for_recordings: bool
    ) -> None:
        self._corpus, self._kind, self._split, self._for_recordings = corpus, kind, split, for_recordings
        self._device_config = select_device(config.device)
        self._inputs = corpus.mel if kind == "cnn" else corpus.frozen
        self._labels, self._train_indices = torch.from_numpy(corpus.labels), torch.from_numpy(split.train)

        # Clips of one performance, or of one class, are strongly correlated, so large groups are undersampled.
        performance_ids = [id(corpus.clips[index].performance) for index in split.train]
        groups = np.array(performance_ids) if for_recordings else corpus.labels[split.train]
        _, group_indices, group_sizes = np.unique(groups, return_inverse=True, return_counts=True)
        self._sampling_weights = torch.from_numpy(group_sizes[group_indices] ** -0.5)

        torch.manual_seed(config.seed)
        network = (StyleNetwork if kind == "cnn" else FrozenHead)(len(corpus.styles))
        network.to(self._device_config.device)
        optimizers = create_optimizers(
            network, PEAK_LEARNING_RATE, ("output", "layers.0"), muon_ranks=(2, 4), betas=(0.9, 0.999)
        )
        self.warmup_steps = WARMUP_FRACTION * config.step_count
        super().__init__(config, network, optimizers)

    def train_step(self, step: int) -> Tensor:
        torch.manual_seed(self.config.seed * 1_000_003 + step)
        indices = self._train_indices[self._sampling_weights.multinomial(self.config.batch_size, replacement=True)]
        logits, _ = self._run_network(*self._augment_clips(indices), training=True)
        labels = self._labels[indices].to(logits.device)
        return self.minimize_loss(F.cross_entropy(logits, labels, label_smoothing=LABEL_SMOOTHING))

    def optimizer_step(self) -> None:
        with self._device_config.autocast():  # So that Muon's iteration uses bfloat16 on a CPU that has it.
            super().optimizer_step()

    def compute_validation_loss(self) -> float:
        indices = self._split.validation
        return float(F.cross_entropy(self.predict_clips(indices)[0], self._labels[indices]))

    def predict_clips(self, indices: Indices) -> tuple[Tensor, Tensor]:
        """Return the logits and embeddings for the first rendering of the corpus's clips at `indices`."""
        return self.predict_styles(self._inputs[0, indices].float(), self._corpus.lengths_s[indices])

    @torch.no_grad()
    def predict_styles(self, inputs: Tensor, lengths_s: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits and embeddings, on the CPU, for `inputs` shaped (clip, feature, column)."""
        batches = zip(inputs.split(INFERENCE_BATCH_SIZE), lengths_s.split(INFERENCE_BATCH_SIZE), strict=True)
        logits, embeddings = zip(*(self._run_network(*batch, training=False) for batch in batches), strict=True)
        return torch.cat(logits).cpu(), torch.cat(embeddings).cpu()

    def _augment_clips(self, indices: Tensor) -> tuple[Tensor, Tensor]:
        def sample_renderings() -> Tensor:
            return self._inputs[torch.randint(len(self._inputs), indices.shape), indices].float()

        lengths_s, for_recordings = self._corpus.lengths_s[indices], self._for_recordings
        if self._kind == "frozen":
            clips = augmentation.swap_bars(sample_renderings())
            return clips, augmentation.stretch_lengths(lengths_s) if for_recordings else lengths_s
        clips = augmentation.swap_bars(augmentation.blend_renderings(sample_renderings(), sample_renderings()))
        if not for_recordings:
            return augmentation.add_room_and_noise(clips), lengths_s
        clips, lengths_s = augmentation.simulate_beat_tracking(clips, lengths_s)
        clips = augmentation.mix_with_backing(clips, self._corpus.backing)
        return augmentation.simulate_mastering(augmentation.add_room_and_noise(clips)), lengths_s

    def _run_network(self, clips: Tensor, lengths_s: Tensor, *, training: bool) -> tuple[Tensor, Tensor]:
        device = self._device_config.device
        with self._device_config.autocast():
            logits, embeddings = self.network.train(training)(clips.to(device), lengths_s.to(device))
        return logits.float(), embeddings.float()
