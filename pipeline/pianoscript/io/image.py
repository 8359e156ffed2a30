"""Decodes an image file with Pillow into 8-bit greyscale (0 is black), with dark notation on a light background."""

import warnings
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageFilter, ImageOps, UnidentifiedImageError

from pianoscript.core.errors import InputError
from pianoscript.io.validation import guard_input_file

FORMATS = ("PNG", "JPEG", "WEBP", "TIFF", "BMP", "GIF", "AVIF")
MAX_PIXELS = 64_000_000
"""More than a phone's full-size photo, or a page at 600 dpi."""
WORKING_PIXELS = 4_000_000
MIN_CONTRAST = 12
"""In grey levels, between the darkest and the lightest pixel."""
OUTLIER_GREY_LEVELS, MAX_OUTLIER_FRACTION = 64, 0.01
"""Opaque pixels count as one colour if almost none is this far from their median."""


def open_image(path: Path) -> Image.Image:
    """Return the image at `path` with its EXIF orientation applied, reduced to about WORKING_PIXELS if larger."""
    with guard_input_file(path), path.open("rb") as file:
        image = _decode_image(file)
    image = image.reduce(max(1, round((image.width * image.height / WORKING_PIXELS) ** 0.5)))
    if np.ptp(np.asarray(image)) < MIN_CONTRAST:
        raise InputError("The picture is blank.")
    return ImageOps.invert(image) if _has_light_ink(image) else image


def _decode_image(file: BinaryIO) -> Image.Image:
    too_large_message = f"The picture has more than {MAX_PIXELS // 10**6} million pixels; crop it to one bar."
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(file, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise InputError(too_large_message)
            image.draft("L", None)
            return _convert_to_grey(ImageOps.exif_transpose(image))
    except Image.DecompressionBombError:
        raise InputError(too_large_message) from None
    except UnidentifiedImageError:
        raise InputError("The file is not a picture that can be read; use PNG, JPEG, WebP or TIFF.") from None
    except OSError, SyntaxError, ValueError, EOFError:
        raise InputError("The file is damaged or cut short.") from None


def _convert_to_grey(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow would clip these at 255 and not scale them.
        values = np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0).clip(0)
        return Image.fromarray((values * (255 / (values.max() or 1))).round().astype(np.uint8))
    if not image.has_transparency_data:
        return image.getchannel("L") if image.mode == "LAB" else image.convert("L")
    grey, alpha = image.convert("RGBA").convert("LA").split()
    opaque_values = np.asarray(grey)[np.asarray(alpha) > np.asarray(alpha).max() // 2]
    median_grey = int(np.median(opaque_values)) if opaque_values.size else 0
    # The opaque pixels are either the ink alone, of any colour, or a page with a transparent border.
    is_ink = (
        0 < opaque_values.size < grey.width * grey.height / 2
        and np.mean(abs(opaque_values - np.int16(median_grey)) > OUTLIER_GREY_LEVELS) < MAX_OUTLIER_FRACTION
    )
    contrasting_grey = 255 if median_grey < 128 else 0
    return Image.composite(grey, Image.new("L", grey.size, contrasting_grey if is_ink else median_grey), alpha)


def _has_light_ink(image: Image.Image) -> bool:
    """Ink is the rarer shade locally, so it sets the skew of `image` minus its local mean, whatever the lighting."""
    local_mean = image.filter(ImageFilter.BoxBlur(max(4, min(image.size) // 30)))
    detail = np.asarray(image, np.float32) - np.asarray(local_mean)
    return bool((detail * detail * detail).mean() > 0)
