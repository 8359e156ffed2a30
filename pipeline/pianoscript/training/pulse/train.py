"""Trains the pulse network: python -m pianoscript.training.pulse.train POP909 GROOVE HYMNAL [OUT.npz]

OUT.npz defaults to the packaged weights, and is written when the run finishes.
"""

import argparse
import shutil
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pianoscript.analysis.pulse.features import FEATURE_COUNT
from pianoscript.analysis.pulse.network import CHANNEL_COUNT, DILATIONS, KERNEL_SIZE, OUTPUT_COUNT, WEIGHTS_PATH
from pianoscript.models.device import select_device
from pianoscript.training.config import TrainingConfig
from pianoscript.training.pulse import dataset
from pianoscript.training.pulse.examples import make_training_excerpt
from pianoscript.training.trainer import BaseTrainer, run_training

BATCH_SIZE, PEAK_LEARNING_RATE = 16, 3e-3
DATASET_PROBABILITIES = (0.5, 0.38, 0.05, 0.07)
"""Of generated songs, POP909, grooves and hymns."""
TRAINING_SEEDS, VALIDATION_SEEDS = range(8000), range(8000, 8016)
"""Of the generated songs."""


class PulseNetwork(nn.Module):
    """The torch equivalent of the NumPy network in `analysis.pulse.network`."""

    def __init__(self) -> None:
        super().__init__()
        self.input = nn.Conv1d(FEATURE_COUNT, CHANNEL_COUNT, 3)
        self.spread = nn.ModuleList(nn.Conv1d(CHANNEL_COUNT, CHANNEL_COUNT, KERNEL_SIZE) for _ in DILATIONS)
        self.mix = nn.ModuleList(nn.Conv1d(CHANNEL_COUNT, CHANNEL_COUNT, 1) for _ in DILATIONS)
        self.output = nn.Conv1d(CHANNEL_COUNT, OUTPUT_COUNT, 1)

    def forward(self, frames: Tensor) -> Tensor:
        def convolve(layer: nn.Module, x: Tensor, dilation: int = 1) -> Tensor:
            # On a CPU, a channels-last 2-D convolution of height 1 trains much faster than Conv1d.
            kernel, bias = layer.get_parameter("weight")[:, :, None], layer.get_parameter("bias")
            return F.conv2d(x, kernel, bias, padding=(0, dilation * (kernel.shape[3] // 2)), dilation=(1, dilation))

        x = convolve(self.input, frames[:, None].permute(0, 3, 1, 2))
        for spread, mix, dilation in zip(self.spread, self.mix, DILATIONS, strict=True):
            x = x + convolve(mix, convolve(spread, x, dilation).relu())
        return convolve(self.output, x)[:, :, 0].mT


class PulseTrainer(BaseTrainer[PulseNetwork]):
    """`datasets` are in the order of DATASET_PROBABILITIES; trailing ones may be left out."""

    max_gradient_norm = 0.5
    weights_file_name = WEIGHTS_PATH.name

    def __init__(self, config: TrainingConfig, datasets: Sequence[Sequence[dataset.BeatAnnotatedNotes]]) -> None:
        torch.manual_seed(config.seed)
        self._device_config, self._datasets = select_device(config.device), datasets
        self._validation = list(dataset.generate_examples(VALIDATION_SEEDS))
        network = PulseNetwork().to(self._device_config.device)
        optimizer = torch.optim.AdamW(network.parameters(), PEAK_LEARNING_RATE, (0.9, 0.98), weight_decay=0.05)
        self.warmup_steps = min(100, config.step_count / 4)
        super().__init__(config, network, [optimizer])

    def train_step(self, step: int) -> Tensor:
        rng = np.random.default_rng([self.config.seed, step])
        probabilities = np.array(DATASET_PROBABILITIES[: len(self._datasets)])
        indices = rng.choice(len(self._datasets), self.config.batch_size, p=probabilities / probabilities.sum())
        examples = [self._datasets[index][int(rng.integers(len(self._datasets[index])))] for index in indices.tolist()]
        return self.minimize_loss(self._compute_loss(examples, rng))

    @torch.no_grad()
    def compute_validation_loss(self) -> float:
        return float(self._compute_loss(self._validation, np.random.default_rng(0)))

    def write_weights(self, path: Path) -> None:
        arrays = {name: weight.half().cpu().numpy() for name, weight in self.get_weights().items()}
        with path.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)

    def _compute_loss(self, examples: Sequence[dataset.BeatAnnotatedNotes], rng: np.random.Generator) -> Tensor:
        batch = zip(*(make_training_excerpt(example, rng) for example in examples), strict=True)
        frames, targets = (torch.from_numpy(np.stack(column)).to(self._device_config.device) for column in batch)
        with self._device_config.autocast():
            logits = self.network(frames).float()
        event_losses = F.binary_cross_entropy_with_logits(logits[..., :3], targets[..., :3], reduction="none")
        length_loss = -(logits[..., 3:].log_softmax(-1) * targets[..., 3:-1]).sum(-1)
        mask = targets[..., -1]
        losses: Tensor = event_losses @ logits.new_tensor([1, 1.5, 0.1]) + 0.05 * length_loss
        return (losses * mask).sum() / mask.sum()


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    for name in ("pop909", "groove", "hymnal"):
        parser.add_argument(name, type=Path)
    parser.add_argument("out", type=Path, nargs="?", default=WEIGHTS_PATH)
    parser.add_argument("--steps", type=int, default=9000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--run-directory", type=Path, help="keeps the state, so that a stopped run can resume")
    args = parser.parse_args()
    if not args.out.parent.is_dir():
        parser.error(f"the directory of {args.out} does not exist")
    datasets = [
        list(dataset.generate_examples(TRAINING_SEEDS)),
        list(dataset.load_pop909(args.pop909)),
        list(dataset.load_grooves(args.groove)),
        list(dataset.load_hymns(args.hymnal)),
    ]
    print("examples:", *map(len, datasets), flush=True)
    with tempfile.TemporaryDirectory() as temp_directory:
        config = TrainingConfig(args.run_directory or Path(temp_directory), args.steps, BATCH_SIZE, args.seed)
        shutil.copyfile(run_training(PulseTrainer(config, datasets), partial(print, flush=True)), args.out)


if __name__ == "__main__":
    main()
