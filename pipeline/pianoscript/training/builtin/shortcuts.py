"""Fits shortcuts to fine-tuned weights, from the full network's activations on generated clips.

python -m pianoscript.training.builtin.shortcuts MATERIAL IN.safetensors OUT.safetensors
"""

import argparse
from collections import defaultdict
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file
from torch import Tensor

from pianoscript.core.constants import SAMPLE_RATE
from pianoscript.core.performance import PIANO_KEY_COUNT
from pianoscript.models.builtin.full_rate import WIDTH, FullRateNetwork
from pianoscript.models.builtin.shortcut import Shortcut
from pianoscript.models.device import select_device
from pianoscript.training.augmentation import MixAugmenter
from pianoscript.training.builtin.clips import CLIP_SAMPLES
from pianoscript.training.datasets.assets import AssetLibrary
from pianoscript.training.synthesis.multitrack import render_clip

SILENT_THRESHOLD, FRAMES_PER_CLIP, SAMPLED_FRACTION = 0.15, 16, 0.2
PROBE_STEP_COUNT, BATCH_SIZE, PEAK_LEARNING_RATE, RIDGE = 3000, 1024, 6e-3, 3


def fit_shortcuts(
    weights: dict[str, Tensor], assets: AssetLibrary, clip_count: int, step_count: int = PROBE_STEP_COUNT
) -> dict[str, Tensor]:
    torch.manual_seed(0)
    compute, network = select_device("cpu"), FullRateNetwork(shortcuts=True)
    network.load_state_dict(network.state_dict() | weights)
    network.to(compute.dtype).requires_grad_(False)
    augmenter, spectrum = MixAugmenter(assets, CLIP_SAMPLES, compute.device), network.spectrum(compute.device)
    examples = defaultdict(list)
    for index in range(clip_count):
        audio, _ = augmenter.mix(
            torch.from_numpy(render_clip(assets, f"shortcut {index}", CLIP_SAMPLES / SAMPLE_RATE).stems)[None], index
        )
        states = [network.embed_rows(spectrum(audio).to(compute.dtype))]
        for layer in network.layers:
            states.append(layer(states[-1]))
        normalized = F.rms_norm(torch.cat(states), (WIDTH,))
        probabilities = network.key_output(normalized[-1, :, :PIANO_KEY_COUNT])[..., :5].float().sigmoid()
        for name in network.shortcuts:
            examples[name].append(_extract_examples(normalized[int(name) : -1], probabilities))

    for name, layer_examples in examples.items():
        probe_inputs, probe_targets, inputs, later_rows = (
            torch.cat(part) for part in zip(*layer_examples, strict=True)
        )
        shortcut = Shortcut(WIDTH, 1 + later_rows.shape[1])
        _train_probe(shortcut, probe_inputs, probe_targets, step_count)
        gram = inputs.T @ inputs + RIDGE * torch.eye(inputs.shape[1])
        shortcut.linear.data = torch.linalg.solve(gram.double(), (inputs.T @ later_rows.transpose(0, 1)).double())
        weights = weights | {f"shortcuts.{name}.{key}": x for key, x in shortcut.state_dict().items()}
    return {name: x.half().contiguous() for name, x in weights.items()}


def _extract_examples(normalized: Tensor, probabilities: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Return the probe's inputs and targets, and the inputs and targets of `Shortcut.estimate_rows`."""
    keys, events = normalized[0, :, :PIANO_KEY_COUNT], normalized[0, :, PIANO_KEY_COUNT:]
    is_sampled = (torch.rand(probabilities.shape[:2]) < SAMPLED_FRACTION) | (
        probabilities[..., [0, 2]].amax(2) > SILENT_THRESHOLD
    )
    (silent,), frames = (
        (probabilities.amax((0, 2)) < SILENT_THRESHOLD).nonzero(as_tuple=True),
        torch.randperm(len(keys))[:FRAMES_PER_CLIP],
    )
    parts = (
        keys[frames][:, silent],
        keys.mean(0)[silent],
        events[frames].mean(1, keepdim=True),
        F.one_hot(silent, PIANO_KEY_COUNT),
    )
    inputs = torch.cat([part.float().expand(len(frames), len(silent), -1) for part in parts], 2)
    later_rows = normalized[1:, frames][:, :, silent].permute(1, 2, 0, 3)
    return keys[is_sampled], probabilities.amax(2)[is_sampled], inputs.flatten(0, 1), later_rows.flatten(0, 1).float()


def _train_probe(shortcut: Shortcut, probe_inputs: Tensor, probe_targets: Tensor, step_count: int) -> None:
    optimizer = torch.optim.AdamW(shortcut.sounds.parameters())
    for step in range(step_count):
        optimizer.param_groups[0]["lr"] = PEAK_LEARNING_RATE * (1 - step / step_count)
        batch = torch.randint(len(probe_targets), (BATCH_SIZE,))
        F.binary_cross_entropy_with_logits(
            shortcut.sounds(probe_inputs[batch].float())[:, 0], probe_targets[batch]
        ).backward()
        optimizer.step()
        optimizer.zero_grad()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("material", type=Path)
    parser.add_argument("weights", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--clips", type=int, default=160)
    args = parser.parse_args()
    save_file(fit_shortcuts(load_file(args.weights), AssetLibrary.load(args.material), args.clips), args.out)
