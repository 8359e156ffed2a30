"""Reads one bar of drum notation from an image. Imports no torch."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pianoscript.core.errors import InputError
from pianoscript.drums.omr.decoding import STRIDE, Logits, decode_bar
from pianoscript.models.drums.omr.session import WEIGHTS, load_session
from pianoscript.models.runtime import require_packages
from pianoscript.theory.drum_bar import DrumBar


def read(path: str | Path, *, weights: Path = WEIGHTS) -> DrumBar:
    """Return the strokes in the image at `path`. Two voices are merged, with each stroke lasting until the next."""
    require_packages("Reading drum notation from an image", "onnxruntime", "PIL")
    from pianoscript.drums.omr.staff import extract_staff_strip
    from pianoscript.io.image import open_image

    bar = decode_bar(predict_logits(extract_staff_strip(open_image(Path(path))), weights))
    if not bar:
        raise InputError("The staff in the picture has no notes or rests.")
    return bar


def predict_logits(strip: NDArray[np.float32], weights: Path) -> Logits:
    """Run the ONNX network `weights` on the (HEIGHT, width) `strip`, and return (CHANNELS, column)."""
    padded_strip = np.pad(strip, ((0, 0), (0, -strip.shape[1] % STRIDE)))
    return np.asarray(load_session(weights).run(None, {"strip": padded_strip[None, None]})[0][0])
