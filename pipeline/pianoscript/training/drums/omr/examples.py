"""Batches of augmented staff strips, with the network's targets for each column. Positions are in pixels."""

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from PIL.Image import Resampling, Transform
from torch import Tensor

from pianoscript.drums.omr.decoding import CHANNELS, DRUM, DURATION, REST, STRIDE, STROKE
from pianoscript.drums.omr.staff import HEIGHT, MIDDLE, SPACE, GrayImage, normalize_ink
from pianoscript.theory.drum_bar import DURATIONS
from pianoscript.theory.drum_kit import DRUMS
from pianoscript.training.drums.omr.augmentation import degrade_image
from pianoscript.training.drums.omr.engraving import OVERSAMPLING, SPACE_PX, EngravedBar, engrave_random_bars

WIDTH_STEP = 64
"""Batch widths are multiples of this, because the CPU's kernels are compiled for each width."""


class OmrBatch(NamedTuple):
    strips: Tensor
    """(bar, 1, HEIGHT, width)"""
    targets: Tensor
    """(bar, CHANNELS, column), as probabilities. Away from strokes, no duration is set and only STROKE counts."""


def engrave_batches(random: Random, batch_count: int, batch_size: int) -> list[list[EngravedBar]]:
    """Return `batch_count` batches of bars, grouped by width to minimise padding."""
    bars: list[EngravedBar] = []
    while len(bars) < batch_count * batch_size:
        bars += engrave_random_bars(random)
    bars = sorted(bars[: batch_count * batch_size], key=lambda bar: bar.image.width)
    return [bars[first : first + batch_size] for first in range(0, len(bars), batch_size)]


def build_batch(random: Random, bars: Sequence[EngravedBar]) -> OmrBatch:
    strips_and_xs = [_augment_strip(random, bar) for bar in bars]
    width = -(-max(strip.shape[1] for strip, _ in strips_and_xs) // WIDTH_STEP) * WIDTH_STEP
    strips = np.zeros((len(bars), 1, HEIGHT, width), np.float32)
    targets = np.zeros((len(bars), CHANNELS, width // STRIDE), np.float32)
    for row, (bar, (strip, xs)) in enumerate(zip(bars, strips_and_xs, strict=True)):
        shift = random.choice([0, width - strip.shape[1]])
        strips[row, 0, :, shift : shift + strip.shape[1]] = strip
        for stroke, x in zip(bar.bar, xs, strict=True):
            column, fraction = divmod(float(np.clip((x + shift) / STRIDE - 0.5, 0, width // STRIDE - 1.01)), 1)
            stroke_targets = targets[row, :, int(column) : int(column) + 2]
            stroke_targets[:] = 0
            stroke_targets[STROKE], stroke_targets[REST] = (1 - fraction, fraction), not stroke.drums
            stroke_targets[DRUM][[DRUMS.index(drum) for drum in stroke.drums]] = 1
            stroke_targets[DURATION][DURATIONS.index(stroke.duration)] = 1
    return OmrBatch(torch.from_numpy(strips), torch.from_numpy(targets))


def _augment_strip(random: Random, bar: EngravedBar) -> tuple[GrayImage, list[float]]:
    """Return a simulated staff detector output for `bar`, slightly sheared and tilted, and its strokes' xs."""
    width, height, middle = *bar.image.size, OVERSAMPLING * MIDDLE
    shear = random.gauss(0, 0.04)
    if random.random() >= 0.5:
        shear = 0.0
    y_scale = random.gauss(1, 0.012)
    left, right = (random.gauss(0, 0.05 * SPACE_PX) for _ in range(2))
    slope = (right - left) / width
    matrix = (1, shear, -shear * middle, slope, y_scale, middle * (1 - y_scale) + left)
    image = bar.image.transform((width, height), Transform.AFFINE, matrix, Resampling.BILINEAR, fillcolor=255)

    space = random.choice([random.uniform(5, 8), random.uniform(7, SPACE_PX), SPACE_PX])
    filters = [Resampling.BOX, Resampling.BILINEAR, Resampling.LANCZOS]
    image = image.resize((round(width * space / SPACE_PX), round(height * space / SPACE_PX)), random.choice(filters))
    if random.random() < 0.65:
        image = degrade_image(random, image, space)
    strip_width = round(width * SPACE / SPACE_PX * random.uniform(0.9, 1.1))
    strip = normalize_ink(image.resize((strip_width, HEIGHT), random.choice(filters[1:])))
    return strip, [x * strip_width / width for x in bar.xs]
