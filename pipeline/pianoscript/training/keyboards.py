"""The published recipe of the keyboards checkpoint: Kong's note network, fine-tuned on Demucs's output.

The network's audio is mono at SAMPLE_RATE, and its frames are FRAME_SAMPLES apart.
"""

import copy
import io
import math
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from itertools import count
from pathlib import Path
from random import Random

import numpy as np
import soundfile
import soxr
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from piano_transcription_inference.models import Regress_onset_offset_frame_velocity_CRNN
from torch import Tensor, nn
from torch.utils.data import DataLoader

from pianoscript.core.constants import SAMPLE_RATE
from pianoscript.core.errors import InputError
from pianoscript.core.performance import MIN_PIANO_PITCH, PIANO_KEY_COUNT, Note
from pianoscript.io.audio import TARGET_RMS, open_audio
from pianoscript.models.device import select_device
from pianoscript.models.kong.checkpoint import load_checkpoint
from pianoscript.models.kong.network import FRAME_SAMPLES
from pianoscript.models.registry import KONG
from pianoscript.models.separation import DemucsSeparator
from pianoscript.models.stems import SEPARATION_SAMPLE_RATE
from pianoscript.training.augmentation import MixAugmenter
from pianoscript.training.config import TrainingConfig
from pianoscript.training.datasets.assets import AssetLibrary, Waveform
from pianoscript.training.synthesis.multitrack import render_clip
from pianoscript.training.trainer import BaseTrainer

CLIP_S = 10.0
PEAK_LEARNING_RATE, FINAL_LEARNING_RATE, WARMUP_FRACTION = 1e-4, 1e-5, 300 / 4000
PIANO_FRACTION = 4.35 / (4.35 + 15)
"""Hours of real piano as a fraction of all hours in the published recipe."""
TRIANGLE_FRAMES = 5
OUTPUT_LAYERS = ("reg_onset_fc", "reg_offset_model.fc", "frame_fc", "velocity_model.fc")
VALIDATION_CLIP_COUNT = 2


def build_targets(notes: Sequence[Note], frame_count: int) -> Waveform:
    """Return Kong's targets as (channel, frame, key). The channels: onset, offset, frame, velocity, velocity mask."""
    targets, frame_indices = np.zeros((5, frame_count, PIANO_KEY_COUNT), np.float32), np.arange(frame_count)
    for note in notes:
        onset, release, sounding, velocity, weight = targets[:, :, note.pitch - MIN_PIANO_PITCH]
        start, end = (time_s * SAMPLE_RATE / FRAME_SAMPLES for time_s in (note.onset_s, note.offset_s))
        np.maximum(onset, 1 - np.abs(frame_indices - start) / TRIANGLE_FRAMES, out=onset)
        np.maximum(release, 1 - np.abs(frame_indices - end) / TRIANGLE_FRAMES, out=release)
        sounding[(frame_indices >= round(start)) & (frame_indices <= round(end))] = 1
        velocity[frame_indices == round(start)], weight[frame_indices == round(start)] = note.velocity / 128, 1
    return targets


class _MixDataset(torch.utils.data.Dataset[tuple[Waveform, Waveform]]):
    """Generated mixes at SEPARATION_SAMPLE_RATE, half of them MP3-encoded and decoded, with their targets."""

    def __init__(self, assets: AssetLibrary, seed_prefix: str, clip_s: float) -> None:
        self._assets, self._seed_prefix, self._clip_s = assets, seed_prefix, clip_s

    def __getitem__(self, index: int) -> tuple[Waveform, Waveform]:
        name = f"{self._seed_prefix} {index}"
        random, clip = Random(f"mix {name}"), render_clip(self._assets, name, self._clip_s)
        augmenter = MixAugmenter(self._assets, clip.stems.shape[1], torch.device("cpu"))
        audio, active_stems = augmenter.mix(torch.from_numpy(clip.stems)[None], random.getrandbits(32))
        mix = soxr.resample(audio[0].numpy() * TARGET_RMS, SAMPLE_RATE, SEPARATION_SAMPLE_RATE)
        if random.random() < 0.5:
            file = io.BytesIO()
            soundfile.write(file, mix, SEPARATION_SAMPLE_RATE, format="MP3", compression_level=random.uniform(0.3, 0.9))
            mix = soundfile.read(io.BytesIO(file.getvalue()), len(mix), dtype="float32", fill_value=0)[0]
        return mix, build_targets(clip.get_pitched_notes(active_stems[0].tolist()), audio.shape[1] // FRAME_SAMPLES + 1)


class KeyboardsTrainer(BaseTrainer[nn.Module]):
    """`piano_paths` are solo piano recordings, pseudo-labelled by the initial checkpoint to limit forgetting."""

    max_gradient_norm = None
    weights_file_name = KONG["keyboards"].name

    def __init__(
        self, config: TrainingConfig, demucs_path: Path, piano_paths: Sequence[Path] = (), clip_s: float = CLIP_S
    ) -> None:
        if config.initial_weights is None:
            raise InputError("The keyboards model is a fine-tune: name the checkpoint to start from with --from.")
        self._device_config, self._sample_count = select_device(config.device), round(clip_s * SAMPLE_RATE)
        notes, self._pedal_network = load_checkpoint(config.initial_weights)
        network = Regress_onset_offset_frame_velocity_CRNN(SAMPLE_RATE // FRAME_SAMPLES, PIANO_KEY_COUNT)
        network.load_state_dict(notes.state_dict())
        network.to(self._device_config.device)
        self._teacher = copy.deepcopy(network).eval().requires_grad_(False)
        self._norms = [module for module in network.modules() if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d)]
        for norm in self._norms:
            norm.requires_grad_(False)
        trainable = [parameter for parameter in network.parameters() if parameter.requires_grad]
        super().__init__(config, network, [torch.optim.Adam(trainable, PEAK_LEARNING_RATE, amsgrad=True)])

        self._demucs = DemucsSeparator(demucs_path, self._device_config)
        assets = AssetLibrary.load(config.assets_directory)
        self._piano_recordings = [
            np.concatenate(list(open_audio(path).iterate_blocks(SAMPLE_RATE))).astype(np.float16)
            for path in piano_paths
        ]
        piano_fraction = PIANO_FRACTION if piano_paths else 0
        self._piano_clip_count = min(config.batch_size - 1, math.ceil(piano_fraction * config.batch_size))
        self._training_set = _MixDataset(assets, f"training {config.seed}", clip_s)
        validation_set = _MixDataset(assets, "validation", clip_s)
        self._validation = [
            self._separate_keys(*map(torch.from_numpy, validation_set[index])) for index in range(VALIDATION_CLIP_COUNT)
        ]
        self._loader: Iterator[tuple[Tensor, Tensor]] | None = None

    def get_learning_rate_factor(self, step: int) -> float:
        """Follow the published schedule: linear warm-up, then cosine decay to FINAL_LEARNING_RATE."""
        warmup_steps = max(1, round(WARMUP_FRACTION * self.config.step_count))
        if step < warmup_steps:
            return (step + 1) / warmup_steps
        progress = (step + 1 - warmup_steps) / max(1, self.config.step_count - warmup_steps)
        return 1 + (FINAL_LEARNING_RATE / PEAK_LEARNING_RATE - 1) * (1 - math.cos(math.pi * progress)) / 2

    def train_step(self, step: int) -> Tensor:
        config, song_count = self.config, self.config.batch_size - self._piano_clip_count
        if self._loader is None:
            indices = count(step * song_count)
            self._loader = iter(DataLoader(self._training_set, None, sampler=indices, num_workers=config.worker_count))
        random = Random(f"{config.seed} {step}")
        batch = [self._separate_keys(*next(self._loader)) for _ in range(song_count)]
        batch += [self._sample_piano_clip(random) for _ in range(self._piano_clip_count)]

        torch.manual_seed(random.getrandbits(32))  # For dropout.
        self.network.train()
        for norm in self._norms:
            norm.eval()
        # A CPU is no faster with a whole batch at once, and would need gigabytes for each clip in it.
        micro_batch_size = self._device_config.get_batch_size(cpu=1, gpu=len(batch))
        total_loss = torch.zeros((), device=self._device_config.device)
        for start in range(0, len(batch), micro_batch_size):
            loss = self._compute_loss(batch[start : start + micro_batch_size]) * micro_batch_size / len(batch)
            loss.backward()
            total_loss += loss.detach()
        self.optimizer_step()
        return total_loss

    @torch.no_grad()
    def compute_validation_loss(self) -> float:
        self.network.eval()
        return float(self._compute_loss(self._validation))

    def write_weights(self, path: Path) -> None:
        note_weights = {name: weight.cpu() for name, weight in self.get_weights().items()}
        torch.save({"model": {"note_model": note_weights, "pedal_model": self._pedal_network.state_dict()}}, path)

    def _separate_keys(self, mix: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        keys_stem = torch.cat([stems.keys for stems in self._demucs([mix[:, None].expand(-1, 2)])])
        audio = soxr.resample(keys_stem.numpy(), SEPARATION_SAMPLE_RATE, SAMPLE_RATE)
        return self._crop_or_pad(audio), targets.to(self._device_config.device)

    def _crop_or_pad(self, wave: NDArray[np.floating]) -> Tensor:
        audio = torch.from_numpy(wave[: self._sample_count]).to(self._device_config.device, torch.float32)
        return F.pad(audio, (0, self._sample_count - len(audio)))

    @torch.no_grad()
    def _sample_piano_clip(self, random: Random) -> tuple[Tensor, Tensor]:
        recording = random.choices(self._piano_recordings, [len(recording) for recording in self._piano_recordings])[0]
        audio = self._crop_or_pad(recording[random.randint(0, max(0, len(recording) - self._sample_count)) :])
        probabilities = self._compute_logits(self._teacher, audio[None])[0].sigmoid()
        return audio, torch.cat([probabilities, probabilities[:1]])

    def _compute_logits(self, network: nn.Module, audio: Tensor) -> Tensor:
        """Capture the logits with hooks: the library's probabilities round to 1 in half precision, with no gradient."""
        outputs: dict[nn.Module, Tensor] = {}
        layers = [network.get_submodule(name) for name in OUTPUT_LAYERS]
        hooks = [layer.register_forward_hook(lambda layer, _, x: outputs.update({layer: x})) for layer in layers]
        with self._device_config.autocast() if audio.is_cuda else nullcontext():
            network(audio)
        for hook in hooks:
            hook.remove()
        return torch.stack([outputs[layer].float() for layer in layers], 1)

    def _compute_loss(self, batch: Sequence[tuple[Tensor, Tensor]]) -> Tensor:
        audio, targets = (torch.stack(part) for part in zip(*batch, strict=True))
        logits = self._compute_logits(self.network, audio)
        losses = F.binary_cross_entropy_with_logits(logits, targets[:, :4], reduction="none")
        return 3 * losses[:, :3].mean() + (losses[:, 3] * targets[:, 4]).sum() / targets[:, 4].sum().clamp_min(1)
