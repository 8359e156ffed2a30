"""Simulates the defects of printing, scanning, photographing and compression on greyscale images."""

import io
import math
from random import Random

import numpy as np
from PIL import Image, ImageFilter


def degrade_image(random: Random, image: Image.Image, space: float) -> Image.Image:
    """Add ink spread, blur, uneven light, noise and JPEG artefacts. `space` is the staff space in pixels."""
    rng = np.random.default_rng(random.getrandbits(64))
    is_photocopy = space > 9 and random.random() < 0.2
    if random.random() < 0.7:
        image = image.filter(ImageFilter.GaussianBlur(space * random.uniform(0.02, 0.06 if is_photocopy else 0.13)))
    ink = 1 - np.asarray(image, np.float32) / 255
    if is_photocopy:  # Binarise, as a photocopier does.
        grain = random.uniform(0, 0.07) * rng.standard_normal(ink.shape, np.float32)
        ink = ((ink + grain - random.uniform(0.18, 0.33)) * 8 + 0.5).clip(0, 1)
    else:
        ink **= math.exp(random.uniform(-0.45, 0.3))
    paper_level, ink_level = random.uniform(170, 255), random.uniform(0, 80)
    pixels = paper_level - (paper_level - ink_level) * ink
    if random.random() < 0.6:
        illumination = Image.fromarray(rng.uniform(random.uniform(0.45, 0.95), 1, (3, 5)).astype(np.float32))
        pixels *= np.asarray(illumination.resize(image.size, Image.Resampling.BICUBIC))
    if random.random() < 0.2:  # The shadow of a hand or a phone.
        ys, xs = np.ogrid[: image.height, : image.width]
        edge_distance = xs - random.uniform(0, image.width) + random.uniform(-2, 2) * (ys - image.height / 2)
        depth, side = random.uniform(0.1, 0.45), random.choice([-1, 1])
        pixels *= 1 - depth * (edge_distance * side / space / random.uniform(1, 6)).clip(0, 1)
    if random.random() < 0.75:
        pixels += random.uniform(1, min(16, 1.1 * space)) * rng.standard_normal(pixels.shape, np.float32)
    if random.random() < 0.15:
        pixels[rng.random(pixels.shape, np.float32) < random.uniform(0.0003, 0.004)] = ink_level
    image = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
    if random.random() < 0.5:
        image.save(file := io.BytesIO(), "JPEG", quality=random.randint(25, 90))
        image = Image.open(file)
    return image


def warp_image(random: Random, image: Image.Image) -> Image.Image:
    """Apply a random perspective and a rotation of up to 6 degrees, which the staff detector must undo."""
    (width, height), margin = image.size, image.height // 6
    left, right, top, bottom = -margin, width + margin, -margin, height + margin
    shear, taper = random.uniform(-0.07, 0.07) * height, random.uniform(-0.06, 0.06) * height
    corners = (left + shear, top - taper, left, bottom + taper, right, bottom - taper, right + shear, top + taper)
    size = right - left, bottom - top
    warped = image.transform(size, Image.Transform.QUAD, corners, Image.Resampling.BICUBIC, fillcolor=255)
    return warped.rotate(random.triangular(-6, 6), Image.Resampling.BICUBIC, expand=True, fillcolor=255)
