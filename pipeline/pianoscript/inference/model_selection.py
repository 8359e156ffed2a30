"""Reports which models are installed, resolves `auto` to one of them, and runs it. Imports torch only on first use."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pianoscript.core.errors import ModelError
from pianoscript.core.options import ModelName
from pianoscript.core.performance import Performance
from pianoscript.core.progress import Progress, ProgressCallback, ignore_progress
from pianoscript.inference.self_test import (
    BUILTIN_F1,
    EXAMPLE_AUDIO,
    SelfTestCache,
    compute_example_f1,
    get_rejection_reason,
)
from pianoscript.io.audio import Audio, open_audio
from pianoscript.models.registry import DEMUCS, KONG, WeightsFile, get_required_files
from pianoscript.models.runtime import prepare_torch

if TYPE_CHECKING:
    from pianoscript.inference.model_cache import ModelCache


def check_weights(file: WeightsFile, path: Path) -> None:
    """Raise ModelError unless `path` loads strictly into the network that `file` describes."""
    prepare_torch()
    from pianoscript.models.kong.checkpoint import load_checkpoint
    from pianoscript.models.separation import load_demucs

    (load_demucs if file.name == DEMUCS.name else load_checkpoint)(path)


class Models:
    """Caches networks once they are loaded. With no `checkpoints` directory, only the built-in model is available.

    `own_weights` maps a model's name to a file from `pianoscript train` that replaces its usual weights.
    """

    def __init__(
        self,
        checkpoints: str | Path | None = None,
        *,
        device: str = "auto",
        full_precision: bool = False,
        own_weights: Mapping[ModelName, Path] | None = None,
    ) -> None:
        overrides = dict(own_weights or {})
        self._builtin_override = overrides.pop("builtin", None)
        self._kong_overrides = {KONG[model]: path for model, path in overrides.items()}
        self.checkpoints = None if checkpoints is None else Path(checkpoints)
        self._device, self._full_precision = device, full_precision
        self._self_test_scores: dict[SelfTestCache, float] = {}

    @property
    def device(self) -> str:
        """The device that runs the networks. Raises ModelError if the requested device is unusable."""
        return str(self._model_cache.device_config.device)

    def get_missing_files(self, model: ModelName, *, separate: bool = False) -> list[WeightsFile]:
        """Return the files that `model` requires and that are not on disk."""
        files = get_required_files(model, separate=separate)
        return [file for file in files if not ((path := self._get_path(file)) and path.is_file())]

    def run_inference(
        self,
        audio: Audio,
        model: ModelName | Literal["auto"],
        *,
        separate: bool = False,
        on_progress: ProgressCallback = ignore_progress,
        cache_directory: Path | None = None,
    ) -> Performance:
        """Transcribe `audio` with `model`, caching finished chunks in `cache_directory`. Only `auto` falls back."""
        on_progress(Progress("loading", 0))
        warning = None
        if model == "auto":
            model, warning = self._select_model(on_progress)
        paths = self._resolve_paths(model, separate=separate)
        performance = self._model_cache.run_inference(audio, model, paths, on_progress, cache_directory)
        return replace(performance, warnings=(*performance.warnings, warning)) if warning else performance

    def run_self_test(self, model: ModelName, on_progress: ProgressCallback = ignore_progress) -> float:
        """Return the note F1 of `model` on the example song, and cache it."""
        f1 = compute_example_f1(self.run_inference(open_audio(EXAMPLE_AUDIO), model, on_progress=on_progress))
        if cache := self._get_self_test_cache(model):
            self._self_test_scores[cache] = f1
            cache.write_f1(f1)
        return f1

    def get_self_test_f1(self, model: ModelName) -> float | None:
        """Return the cached self-test result for the current weights of `model`, or None if there is none."""
        cache = self._get_self_test_cache(model)
        return self._self_test_scores.get(cache, cache.read_f1()) if cache else None

    def get_default_model(self) -> ModelName:
        """Return the model that `auto` will select, as far as that is known without loading a network."""
        try:
            self._resolve_paths("keyboards")
        except ModelError:
            return "builtin"
        f1 = self.get_self_test_f1("keyboards")
        return "builtin" if f1 is not None and get_rejection_reason(f1, self._get_builtin_f1()) else "keyboards"

    def free_memory(self) -> None:
        """Release the GPU memory that a failed or cancelled transcription left. The networks stay loaded."""
        if "_model_cache" in vars(self):
            self._model_cache.free_memory()

    def _select_model(self, on_progress: ProgressCallback) -> tuple[ModelName, str | None]:
        """Resolve `auto`. The second value is a warning if the keyboards weights are present but were rejected."""
        if self.get_missing_files("keyboards"):
            return "builtin", None
        try:
            self._resolve_paths("keyboards")  # A cached score does not show that the packages are installed.
            f1 = self._get_or_run_self_test("keyboards", on_progress)
        except ModelError as error:
            return "builtin", f"The built-in model was used, because the keyboards model cannot be loaded: {error}"
        if self._builtin_override:
            self._get_or_run_self_test("builtin", on_progress)
        if reason := get_rejection_reason(f1, self._get_builtin_f1()):
            return "builtin", f"The built-in model was used, because {reason}. Choose a model by name to override."
        return "keyboards", None

    def _get_or_run_self_test(self, model: ModelName, on_progress: ProgressCallback) -> float:
        if (f1 := self.get_self_test_f1(model)) is not None:
            return f1
        return self.run_self_test(model, lambda step: on_progress(Progress("loading", step.fraction)))

    def _get_builtin_f1(self) -> float:
        """Return the cached score of the user's own built-in weights, and otherwise that of the packaged ones."""
        f1 = self.get_self_test_f1("builtin")
        return BUILTIN_F1 if f1 is None else f1

    def _resolve_paths(self, model: ModelName, *, separate: bool = False) -> dict[WeightsFile, Path]:
        """Return the path of each file that `model` requires. Raise ModelError if a file or a package is missing."""
        files = get_required_files(model, separate=separate)
        for file in files:
            file.check_packages()
        if missing_files := self.get_missing_files(model, separate=separate):
            names = " and ".join(file.name for file in missing_files)
            arguments = f"{model} --separate" if separate and model != "keyboards" else model
            raise ModelError(
                f"{names} must be in {self.checkpoints or 'a checkpoints directory'} for the {model} model; "
                f"download what is missing with: pianoscript models pull {arguments}"
            )
        return {file: path for file in files if (path := self._get_path(file))}

    def _get_path(self, file: WeightsFile) -> Path | None:
        return self._kong_overrides.get(file) or (self.checkpoints and self.checkpoints / file.name)

    def _get_self_test_cache(self, model: ModelName) -> SelfTestCache | None:
        paths = [path for file in get_required_files(model) if (path := self._get_path(file))]
        if model == "builtin" and self._builtin_override and Path(self._builtin_override).is_file():
            paths = [Path(self._builtin_override)]
        return SelfTestCache.for_weights(model, paths) if paths and not self.get_missing_files(model) else None

    @cached_property
    def _model_cache(self) -> ModelCache:
        prepare_torch()
        from pianoscript.inference.model_cache import ModelCache

        return ModelCache(self._device, self._full_precision, self._builtin_override)
