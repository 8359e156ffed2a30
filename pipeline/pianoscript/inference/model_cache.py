"""Loads each network once and runs inference with it. Importing this module imports torch."""

import gc
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from pianoscript.core.errors import ModelError
from pianoscript.core.options import ModelName
from pianoscript.core.performance import Performance
from pianoscript.core.progress import ProgressCallback
from pianoscript.inference.builtin.predictor import BUILTIN_WEIGHTS_PATH, BuiltinPredictor
from pianoscript.inference.chunk_cache import ChunkCache
from pianoscript.inference.chunking import run_inference
from pianoscript.inference.kong.predictor import KongPredictor
from pianoscript.inference.routing import ModelBundle
from pianoscript.io.audio import Audio
from pianoscript.models.device import DeviceConfig, select_device
from pianoscript.models.registry import DEMUCS, KONG, WeightsFile
from pianoscript.models.separation import DemucsSeparator

MAX_OOM_RETRIES = 5
"""Enough to reduce every batch size to one."""


class ModelCache:
    def __init__(self, device: str, full_precision: bool, builtin_weights: Path | None = None) -> None:
        self._builtin_weights = builtin_weights or BUILTIN_WEIGHTS_PATH
        self.device_config = select_device(device, full_precision=full_precision)
        self._networks: dict[Path, tuple[int, Any]] = {}
        """By path: the file's modification time in nanoseconds, and the network that was loaded from it."""

    def run_inference(
        self,
        audio: Audio,
        model: ModelName,
        paths: dict[WeightsFile, Path],
        on_progress: ProgressCallback,
        cache_directory: Path | None,
    ) -> Performance:
        """Run `model` from exactly the files in `paths`, with smaller batches after each out-of-memory error."""
        mtimes = [(path.name, path.stat().st_mtime_ns) for path in (self._builtin_weights, *paths.values())]
        model_key = repr((version("pianoscript"), model, self.device_config.dtype, mtimes))
        chunk_cache = ChunkCache(cache_directory, model_key) if cache_directory else None
        for retry_count in range(MAX_OOM_RETRIES + 1):
            self.device_config.oom_retry_count = retry_count
            with suppress(MemoryError, torch.OutOfMemoryError):
                return run_inference(audio, self._load_bundle(model, paths), on_progress, chunk_cache)
            self.free_memory()
        raise ModelError(f"There is not enough memory on {self.device_config.device} for the {model} model.")

    def free_memory(self) -> None:
        if self.device_config.device.type == "cuda":
            gc.collect()
            torch.cuda.empty_cache()

    def _load_bundle(self, model: ModelName, paths: dict[WeightsFile, Path]) -> ModelBundle:
        keyboard = self._load_network(paths[KONG[model]], KongPredictor) if model in KONG else self._builtin
        separator = self._load_network(paths[DEMUCS], DemucsSeparator) if DEMUCS in paths else None
        return ModelBundle(model, self._builtin, keyboard, separator)

    @cached_property
    def _builtin(self) -> BuiltinPredictor:
        return BuiltinPredictor(self.device_config, self._builtin_weights)

    def _load_network(self, path: Path, factory: Callable[[Path, DeviceConfig], object]) -> Any:
        """Return the cached network for `path`, calling `factory` if the file is new or has been replaced."""
        mtime_ns = path.stat().st_mtime_ns
        if path not in self._networks or self._networks[path][0] != mtime_ns:
            self._networks[path] = mtime_ns, factory(path, self.device_config)
        return self._networks[path][1]
