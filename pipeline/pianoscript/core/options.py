"""Options for transcribing one recording, and the text form of times. Times are seconds from the start of the file."""

import math
import re
from dataclasses import dataclass
from typing import Literal, get_args

from pianoscript.core.errors import InputError

ModelName = Literal["keyboards", "piano", "builtin"]
MODEL_CHOICES = ("auto", *get_args(ModelName))
MAX_DURATION_S = 4 * 3600


@dataclass(frozen=True, kw_only=True)
class Options:
    model: ModelName | Literal["auto"] = "auto"
    separate: bool = False
    """Run Demucs before a model that does not already use it."""
    start_s: float = 0.0
    end_s: float | None = None
    title: str | None = None
    """Defaults to the file name without its extension."""

    def __post_init__(self) -> None:
        if self.model not in MODEL_CHOICES:
            raise InputError(f"model must be one of {', '.join(MODEL_CHOICES)}, got {self.model!r}.")
        if not 0 <= self.start_s < math.inf:
            raise InputError(f"The start time must be zero or more seconds, got {self.start_s}.")
        if self.end_s is not None and not self.end_s > self.start_s:
            raise InputError(f"The end time must come after the start time ({self.start_s} s), got {self.end_s} s.")


def create_duration_error() -> InputError:
    return InputError(f"The recording is longer than the limit of {MAX_DURATION_S // 3600} hours; choose a time range.")


def parse_time(text: str) -> float:
    """Convert `95`, `1:35` or `0:01:35.5` to seconds."""
    if not re.fullmatch(r"\d{1,9}(:[0-5]?\d){0,2}(\.\d+)?", text):
        raise InputError(f"{text!r} is not a time; write seconds (95), 1:35 or 0:01:35.")
    return sum(float(field) * 60.0**exponent for exponent, field in enumerate(reversed(text.split(":"))))


def format_time(seconds: float) -> str:
    """Format `seconds` as `3:07` or `1:03:07`, rounded to a whole second."""
    minutes, second = divmod(round(seconds), 60)
    hours, minute = divmod(minutes, 60)
    return f"{hours}:{minute:02}:{second:02}" if hours else f"{minute}:{second:02}"
