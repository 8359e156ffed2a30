"""Reads and writes `state.pt`, from which a training run resumes.

The file records the options that identify the run, so that other options cannot continue it by accident. The step
count, device, worker count and time limit may change between invocations.
"""

import hashlib
import pickle
from pathlib import Path
from typing import Any

import torch

from pianoscript.core.errors import InputError
from pianoscript.training.config import TrainingConfig

STATE_FILE_NAME = "state.pt"
FORMAT_VERSION = 2


def fingerprint_assets(config: TrainingConfig) -> str | None:
    """Hash the relative paths and sizes of the files in `config.assets_directory`, except the run's outputs.

    The contents are not hashed: every Ogg file has a random serial number, so equal assets differ in their bytes.
    """
    if (root := config.assets_directory) is None:
        return None
    output_directory = config.output_directory.resolve()
    files = sorted(
        (path.relative_to(root).as_posix(), path.stat().st_size)
        for path in root.rglob("[!.]*")
        if path.is_file() and path.parent.resolve() != output_directory
    )
    return hashlib.sha256(repr(files).encode()).hexdigest()


class RunStateFile:
    """The `state.pt` in `config.output_directory`, for the trainer class named `trainer_name`."""

    def __init__(self, config: TrainingConfig, trainer_name: str) -> None:
        self._path = config.output_directory / STATE_FILE_NAME
        # For each option: the value to compare, and the value to print.
        self._identity = {
            "--from": (_fingerprint_file(config.initial_weights), str(config.initial_weights or "none")),
            "--material": (fingerprint_assets(config), str(config.assets_directory or "none")),
            "model": (trainer_name, trainer_name),
            "--seed": (config.seed, str(config.seed)),
            "--batch": (config.batch_size, str(config.batch_size)),
        }

    def load(self) -> dict[str, Any] | None:
        """Return the trainer's saved state, or None if there is no file. Raise InputError if it cannot be resumed."""
        if not self._path.exists():
            return None
        try:
            saved = torch.load(self._path, map_location="cpu", weights_only=True)
        except (RuntimeError, EOFError, pickle.UnpicklingError) as error:
            raise InputError(f"{self._path} is damaged or is not a training state; choose another --out.") from error
        if not isinstance(saved, dict) or saved.get("format_version") != FORMAT_VERSION:
            raise InputError(
                f"{self._path} was written by another version of PianoScript and cannot be resumed. Choose another "
                "--out; where the command has --from, it can start from that run's weights."
            )
        for option, (value, label) in self._identity.items():
            saved_value, saved_label = saved["identity"][option]
            if saved_value != value:
                difference = f"{saved_label} has changed" if saved_label == label else f"{saved_label}, not {label}"
                raise InputError(
                    f"{self._path.parent} holds a run with a different {option} ({difference}). "
                    "Repeat that run's options to resume it, or choose another --out."
                )
        return dict(saved["trainer"])

    def save(self, trainer_state: dict[str, Any]) -> None:
        """Replace the file atomically."""
        temp_path = self._path.with_suffix(".part")
        torch.save({"format_version": FORMAT_VERSION, "identity": self._identity, "trainer": trainer_state}, temp_path)
        temp_path.replace(self._path)


def _fingerprint_file(path: Path | None) -> str | None:
    if path is None:
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
