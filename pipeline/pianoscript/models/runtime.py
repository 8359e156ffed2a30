"""Checks for the optional packages, and the settings that torch and onnxruntime read only while they are imported.

Those settings have no API, so this is the library's only module that sets environment variables. A value that the
process already has is never overridden.
"""

import os
from importlib.util import find_spec

from pianoscript.core.errors import ModelError


def require_packages(feature: str, *import_names: str) -> None:
    """Raise ModelError naming `feature` and each of `import_names` that is not installed. Imports nothing."""
    if missing_names := [name for name in import_names if find_spec(name) is None]:
        raise ModelError(
            f"{feature} needs {' and '.join(missing_names)}, which this Python environment lacks. "
            'Install the `listen` extra with: pip install ".[listen]" '
            "(it omits packages that have no build for this platform)."
        )


def prepare_torch() -> None:
    """Call before the first import of torch."""
    require_packages("Analysing audio", "torch", "safetensors")
    # By default OpenMP threads spin while they wait, and one other busy process then makes inference 30 times slower.
    os.environ.setdefault("GOMP_SPINCOUNT", "1500")
    # Allocating large buffers as huge pages saves a fifth of Demucs's time on Linux.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")


def prepare_onnxruntime() -> None:
    """Call before the first import of onnxruntime, which would otherwise start sending telemetry."""
    require_packages("Reading drum notation from an image", "onnxruntime")
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
