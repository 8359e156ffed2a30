"""The progress callback. An exception raised from it cancels the operation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

Stage = Literal["reading", "loading", "listening", "analysing", "writing"]


@dataclass(frozen=True)
class Progress:
    stage: Stage
    fraction: float
    """The completed fraction of `stage`, from 0 to 1."""


ProgressCallback = Callable[[Progress], None]


def ignore_progress(progress: Progress) -> None:
    """The default callback, which does nothing."""
