"""The self-test, which scores a model by its note F1 (0 to 1) on the packaged example song."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pianoscript.core.performance import Performance
from pianoscript.inference.metrics import compute_note_f1
from pianoscript.io.midi_file import read_midi

EXAMPLE_AUDIO = Path(__file__).with_name("example.mp3")
EXAMPLE_NOTES = EXAMPLE_AUDIO.with_suffix(".mid")
MIN_SELF_TEST_F1 = 0.5
"""Well below the expected score of working weights, and well above that of wrong ones."""
MAX_F1_DEFICIT = 0.15
"""How far below the built-in model `auto` accepts a score. The example is synthetic, which favours the built-in one."""
BUILTIN_F1 = 1.0
"""The score of the packaged built-in weights. A test checks it."""


def compute_example_f1(performance: Performance) -> float:
    return round(compute_note_f1(read_midi(EXAMPLE_NOTES).pitched_notes, performance.pitched_notes), 3)


def get_rejection_reason(f1: float, builtin_f1: float) -> str | None:
    """Return why `auto` does not use a keyboards model that scores `f1`, or None if it does."""
    if f1 < MIN_SELF_TEST_F1:
        return f"the keyboards model failed its self-test (note F1 {f1:.2f}, where {MIN_SELF_TEST_F1:.2f} passes)"
    if round(builtin_f1 - f1, 3) > MAX_F1_DEFICIT:
        return f"the keyboards model is clearly worse in its self-test (note F1 {f1:.2f}, against {builtin_f1:.2f})"
    return None


@dataclass(frozen=True)
class SelfTestCache:
    """A model's score, stored beside its weights and valid until they change."""

    path: Path
    fingerprint: str
    """The size and modification time of each weights file."""

    @classmethod
    def for_weights(cls, model: str, weights_paths: list[Path]) -> Self:
        fingerprint = " ".join(f"{path.stat().st_size}@{path.stat().st_mtime_ns}" for path in weights_paths)
        return cls(weights_paths[0].with_name(f"{model}.self-test.json"), fingerprint)

    def read_f1(self) -> float | None:
        with suppress(OSError, ValueError, LookupError, TypeError):
            entry = json.loads(self.path.read_bytes())
            if entry["weights"] == self.fingerprint:
                return float(entry["f1"])
        return None

    def write_f1(self, f1: float) -> None:
        with suppress(OSError):  # With a read-only directory, the next process repeats the self-test.
            self.path.write_text(json.dumps({"weights": self.fingerprint, "f1": f1}))
