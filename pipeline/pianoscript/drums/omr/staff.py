"""Locates the staff in an image, and dewarps it into a strip with the five lines in fixed rows.

A space is the distance between adjacent lines. Pixel coordinates are Pillow's: a pixel's centre is at a half.
"""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image, ImageFilter, ImageOps

from pianoscript.core.errors import InputError
from pianoscript.core.viterbi import decode_viterbi

SPACE, HEIGHT, MIDDLE = 8, 144, 80
"""In pixels: the strip's space, its height, and the row of its middle line. Stems and marks fit inside."""
MIN_SPACE_PX, MAX_TILT_DEGREES = 3.8, 20
MIN_WIDTH_SPACES, MAX_WIDTH_SPACES = 4, 400
SLICE_COUNT = 32
"""The lines are searched for in this many vertical slices of the image."""
MIN_LINE_COVERAGE = 0.45
"""The fraction of a staff's columns that must show all five lines; notes and beams hide the rest."""
MAX_LINE_ROUGHNESS = 0.045
"""The change of ink over three pixels along a line, above which the line may be a row of text."""
NO_STAFF_MESSAGE = (
    "No five-line staff was found in the picture; it must be upright, with lines at least 4 pixels apart."
)

type GrayImage = NDArray[np.float32]


@dataclass(frozen=True)
class _StaffCurve:
    """Polynomial coefficients in x, for the middle line's y and for the space, in pixels."""

    middle: NDArray[np.floating]
    space: NDArray[np.floating]


def extract_staff_strip(image: Image.Image) -> GrayImage:
    """Return (HEIGHT, width), from 0 for paper to about 1 for ink. Raise InputError unless `image` has one staff."""
    if min(image.size) < 4 * MIN_SPACE_PX:
        raise InputError(NO_STAFF_MESSAGE)
    degrees = _estimate_tilt_degrees(image)
    deskewed = _rotate_image(image, degrees)
    middle, space, is_only_staff = _locate_staff(deskewed)
    if deskewed.width / space > MAX_WIDTH_SPACES:
        raise InputError("The picture is too wide to be one bar; crop it.")
    # Second pass, with the scale known. The warps do not antialias, so the resolution is limited to twice the
    # strip's. The illumination is flattened because the edge of a shaded image would look like a line.
    scale = min(1.0, 2 * SPACE / space)
    downscaled = image.resize((round(image.width * scale), round(image.height * scale)), Image.Resampling.LANCZOS)
    pixels = (255 * _flatten_illumination(downscaled, space * scale)).clip(0, 255).astype(np.uint8)
    flattened = _rotate_image(Image.fromarray(pixels), degrees)
    middle = flattened.height / 2 + (middle - deskewed.height / 2) * downscaled.height / image.height
    background = int(np.median(np.asarray(flattened)))
    curve = _fit_staff_curve(flattened, middle, space * scale, background)
    strip = _dewarp_staff(flattened, curve, background)
    if line_offset := _estimate_line_offset(normalize_ink(strip)):
        curve = _StaffCurve(np.polyadd(curve.middle, line_offset * curve.space), curve.space)
        strip = _dewarp_staff(flattened, curve, background)
    left, right = _find_staff_ends(normalize_ink(strip))
    if not is_only_staff:
        raise InputError("The picture has more than one staff; crop it to one bar.")
    return normalize_ink(strip.crop((left, 0, right, HEIGHT)))


def normalize_ink(strip: Image.Image) -> GrayImage:
    """Remove the background of `strip`, shadows included, and scale the ink to about 1."""
    ink = 1 - _flatten_illumination(strip, SPACE)
    ink -= np.median(ink[::3, ::3])  # The brightest grain is brighter than the paper.
    staff = ink[MIDDLE - 4 * SPACE : MIDDLE + 3 * SPACE]
    return np.asarray((ink / max(float(np.percentile(staff, 99.7)), 0.05)).clip(0, 1.5), np.float32)


def _flatten_illumination(image: Image.Image, space: float) -> GrayImage:
    """Divide each pixel by the local background brightness. `space` is in pixels."""
    pixels, block = np.asarray(image), max(2, round(space / 2))
    padded = np.pad(pixels, ((0, -image.height % block), (0, -image.width % block)), "edge")
    background = padded.reshape(-1, block, padded.shape[1]).max(1).reshape(len(padded) // block, -1, block).max(2)
    for extreme in (np.maximum, np.minimum):  # A closing, which removes anything under two spaces wide.
        for _ in range(2):
            wider = np.pad(background, ((2, 2), (0, 0)), "edge")
            background = extreme.reduce([wider[shift : shift + len(background)] for shift in range(5)]).T
    smooth = np.asarray(Image.fromarray(background).resize(padded.shape[::-1], Image.Resampling.BILINEAR), np.float32)
    return np.asarray(pixels / np.maximum(smooth[: image.height, : image.width], 8), np.float32)


def _rotate_image(image: Image.Image, degrees: float) -> Image.Image:
    return image.rotate(degrees, Image.Resampling.BICUBIC, expand=True, fillcolor=int(np.median(np.asarray(image))))


def _estimate_tilt_degrees(image: Image.Image) -> float:
    """Return the angle of the ray of the 2-D spectrum with the most energy, which is that of parallel lines."""
    downscaled = image.reduce(math.ceil(max(image.size) / 1600))
    detail = np.asarray(downscaled.filter(ImageFilter.BoxBlur((0, 3))), np.float32) - np.asarray(downscaled)
    detail = np.sqrt(detail.clip(0))  # So that thin lines count for nearly as much as beams.
    columns = 2 * downscaled.width
    spectrum = np.fft.fft(np.fft.rfft(detail - detail.mean(), axis=0), columns, axis=1)
    rows = np.arange(len(spectrum) // 8, len(spectrum))
    degrees = np.linspace(-MAX_TILT_DEGREES, MAX_TILT_DEGREES, 801)
    rays = np.rint(-np.tan(np.radians(degrees))[:, None] * rows * columns / downscaled.height).astype(int) % columns
    energy = (abs(spectrum[rows, rays]) ** 2).sum(1)
    return float(degrees[energy == energy.max()].mean())


def _score_staff_rows(darkness: GrayImage) -> GrayImage:
    """For each row, return the contrast of the weakest line of a staff centred there with a space of SPACE."""
    padded = np.pad(darkness, ((3 * SPACE, 3 * SPACE), (0, 0)), "edge")
    half = SPACE // 2
    ridges = padded[half:-half] - (padded[:-SPACE] + padded[SPACE:]) / 2
    min_contrast = np.minimum.reduce([ridges[half + line * SPACE :][: len(darkness)] for line in range(5)])
    return np.asarray(min_contrast.clip(0), np.float32)


def _locate_staff(deskewed: Image.Image) -> tuple[float, float, bool]:
    """Return estimates of the middle line's y and of the space, and whether there is no other staff."""
    slices = ImageOps.invert(deskewed).convert("F").resize((SLICE_COUNT, deskewed.height), Image.Resampling.BOX)
    margin = deskewed.height // 8  # A tight crop can end on a line.
    slices = Image.fromarray(np.pad(np.asarray(slices), ((margin, margin), (0, 0)), "median"))
    best_score, scores = 0.0, np.zeros(1)
    for space in np.exp(np.arange(math.log(MIN_SPACE_PX), math.log(deskewed.height / 3.8), 0.035)):
        rescaled = slices.resize((SLICE_COUNT, round(slices.height * SPACE / space)), Image.Resampling.HAMMING)
        lines = _score_staff_rows(np.asarray(rescaled))
        nearby = np.maximum.reduce([np.roll(lines, shift, 0) for shift in (-1, 0, 1)])
        if (row_scores := (np.sqrt(nearby) + np.sqrt(lines) / 4).mean(1)).max() > best_score:
            best_score, scores = row_scores.max(), row_scores
    if not best_score:
        raise InputError(NO_STAFF_MESSAGE)
    row, candidate_rows = int(scores.argmax()), np.flatnonzero(scores > 0.6 * best_score + 0.4 * np.median(scores))
    near = abs(candidate_rows - row) <= 5 * SPACE
    if np.ptp(candidate_rows[near]) > 3.5 * SPACE:  # Ruled paper.
        raise InputError(NO_STAFF_MESSAGE)
    scale = slices.height / len(scores)
    return (row + 0.5) * scale - margin, SPACE * scale, bool(near.all())


def _fit_staff_curve(deskewed: Image.Image, middle: float, space: float, background: int) -> _StaffCurve:
    """Track the lines' position and spacing along the bar, which perspective and page curl change."""
    slice_count = int(np.clip(deskewed.width / space / 2, 3, 64))
    scales, drifts = 1.03 ** np.arange(-5, 6), np.arange(-11, 11) + 0.5
    margin_px = math.ceil(6 * space)
    top = round(middle) - margin_px
    band = Image.new("L", (deskewed.width, 2 * margin_px), background)
    band.paste(deskewed, (0, -top))
    profiles = ImageOps.invert(band).convert("F").resize((slice_count, band.height), Image.Resampling.BOX)
    line_scores = np.zeros((slice_count, len(scales), len(drifts)))
    for index, half in enumerate(5 * space * scales):
        box = (0, middle - top - half, slice_count, middle - top + half)
        rows = np.asarray(profiles.resize((slice_count, 10 * SPACE), Image.Resampling.BICUBIC, box))
        line_scores[:, index] = _score_staff_rows(rows)[5 * SPACE - 11 : 5 * SPACE + 11].T
    line_scores = line_scores.reshape(slice_count, -1) / max(np.percentile(line_scores.max((1, 2)), 80), 1e-3)
    scale_indices, offsets = (axis.ravel() for axis in np.meshgrid(np.arange(len(scales)), drifts, indexing="ij"))
    transition_costs = 0.15 * (scale_indices[:, None] - scale_indices) ** 2 + 0.15 * (offsets[:, None] - offsets) ** 2
    path, _ = decode_viterbi(-line_scores.clip(0, 1.2), transition_costs)

    weights = line_scores[np.arange(slice_count), path].clip(0.01, 1)
    # The mean of the neighbouring choices is finer than their grid.
    near = (abs(scale_indices - scale_indices[path, None]) <= 2) & (abs(offsets - offsets[path, None]) <= 1)
    mixing_weights = near * (line_scores**2 + 1e-9)
    mixing_weights /= mixing_weights.sum(1, keepdims=True)
    spaces = space * mixing_weights @ scales[scale_indices]
    xs = (np.arange(slice_count) + 0.5) * deskewed.width / slice_count
    middles = middle + mixing_weights @ offsets * spaces / SPACE
    supported_xs = xs[weights > 0.3]
    length = np.ptp(supported_xs) / space if len(supported_xs) > 3 else 0
    return _StaffCurve(
        np.polyfit(xs, middles, 3 if length > 60 else 2 if length > 20 else 1, w=weights),
        np.polyfit(xs, spaces, 1 if length > 10 else 0, w=weights),
    )


def _dewarp_staff(deskewed: Image.Image, curve: _StaffCurve, background: int) -> Image.Image:
    center_space, tile_px = float(np.polyval(curve.space, deskewed.width / 2)), 2 * SPACE
    edges, x = [], -center_space
    while x < deskewed.width + 3 * center_space:
        middle = np.polyval(curve.middle, x)
        space = np.clip(np.polyval(curve.space, x), 0.7 * center_space, 1.4 * center_space)
        edges.append((x, middle - MIDDLE * space / SPACE, middle + (HEIGHT - MIDDLE) * space / SPACE))
        x += space * tile_px / SPACE
    mesh = [
        ((2 * tile_px * index, 0, 2 * tile_px * (index + 1), 2 * HEIGHT), (x0, top0, x0, low0, x1, low1, x1, top1))
        for index, ((x0, top0, low0), (x1, top1, low1)) in enumerate(pairwise(edges))
    ]
    size = 2 * tile_px * len(mesh), 2 * HEIGHT
    oversampled = deskewed.transform(size, Image.Transform.MESH, mesh, Image.Resampling.BICUBIC, fillcolor=background)
    return oversampled.reduce(2)


def _estimate_line_offset(ink: GrayImage) -> int:
    """Return how many spaces lower the staff is. Ledger lines and beams resemble a staff line, but have gaps."""
    rows = MIDDLE + SPACE * np.arange(-4, 5)
    lines = sliding_window_view(np.maximum(ink[rows - 1], ink[rows]), 3, axis=1).mean(2)
    inner = lines[3:6].min(0)
    on_staff = inner > 0.4 * np.percentile(inner, 90)
    if not on_staff.any():
        return 0
    line_coverage = (lines[:, on_staff] > 0.5 * np.median(inner[on_staff])).mean(1)
    return int((np.convolve(line_coverage, np.ones(5), "valid") + np.array([0, 0.02, 0.04, 0.02, 0])).argmax()) - 2


def _find_staff_ends(ink: GrayImage) -> tuple[int, int]:
    """Return the first and last column of the staff lines, with a margin."""
    rows = MIDDLE + SPACE * np.arange(-2, 3)
    smooth = sliding_window_view(np.pad(ink, ((0, 0), (1, 1))), 3, axis=1).mean(2)
    lines = np.maximum(smooth[rows - 1], smooth[rows])
    gaps = smooth[np.r_[rows - SPACE // 2, rows[-1] + SPACE // 2]]
    min_contrast = (lines - np.minimum(gaps[1:], gaps[:-1])).min(0)
    has_lines = min_contrast > max(0.015, 0.25 * np.percentile(min_contrast, 90))
    staff_columns = np.flatnonzero(np.convolve(has_lines, np.ones(SPACE), "same") > 0.7 * SPACE)
    if (
        len(staff_columns) < SPACE
        or np.ptp(staff_columns) < MIN_WIDTH_SPACES * SPACE
        or has_lines[staff_columns[0] : staff_columns[-1]].mean() < MIN_LINE_COVERAGE
        or _is_text(ink[:, staff_columns[0] : staff_columns[-1]])
    ):
        raise InputError(NO_STAFF_MESSAGE)
    return max(0, int(staff_columns[0]) - 5 * SPACE), min(ink.shape[1], int(staff_columns[-1]) + 5 * SPACE)


def _is_text(ink: GrayImage) -> bool:
    """Tell rows of text from a staff. A scanned staff's lines may be rough or broken, but seldom both."""
    bands = ink[MIDDLE - 5 * SPACE // 2 : MIDDLE + 5 * SPACE // 2].reshape(5, SPACE, -1).mean(1)
    is_rough = np.percentile(abs(bands[:, 3:] - bands[:, :-3]), 40) > MAX_LINE_ROUGHNESS
    return bool(is_rough and np.median(np.percentile(bands, 4, axis=1)) < 0.35 * np.percentile(bands, 30))
