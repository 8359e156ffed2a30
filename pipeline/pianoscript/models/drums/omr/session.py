"""Loads the optical music recognition network into onnxruntime. Imports no torch."""

from functools import cache
from pathlib import Path
from typing import Any

from pianoscript.core.errors import ModelError
from pianoscript.models.runtime import prepare_onnxruntime

WEIGHTS = Path(__file__).with_name("reader.onnx")


@cache
def load_session(weights_path: Path) -> Any:
    """Return an `onnxruntime.InferenceSession` on the CPU for the ONNX file at `weights_path`."""
    prepare_onnxruntime()
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # One bar takes milliseconds, and idle threads would spin.
    try:
        return onnxruntime.InferenceSession(weights_path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's exceptions share no narrower base class.
        raise ModelError(f"The weights in {weights_path} are missing, or are not an ONNX file.") from error
