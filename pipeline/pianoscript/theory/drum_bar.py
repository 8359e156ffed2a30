"""A bar of drum notation, as a sequence of strokes. Durations and onsets are in quarter notes."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate
from typing import Literal

from pianoscript.core.performance import Meter
from pianoscript.theory.drum_kit import DRUMS, Drum

Duration = Literal[
    "whole",
    "half",
    "dotted_quarter",
    "quarter",
    "dotted_eighth",
    "eighth",
    "sixteenth",
    "thirty_second",
    "triplet_eighth",
    "triplet_sixteenth",
]
QUARTERS_BY_DURATION: dict[Duration, Fraction] = {
    "whole": Fraction(4),
    "half": Fraction(2),
    "dotted_quarter": Fraction(3, 2),
    "quarter": Fraction(1),
    "dotted_eighth": Fraction(3, 4),
    "eighth": Fraction(1, 2),
    "sixteenth": Fraction(1, 4),
    "thirty_second": Fraction(1, 8),
    "triplet_eighth": Fraction(1, 3),
    "triplet_sixteenth": Fraction(1, 6),
}
DURATIONS = tuple(QUARTERS_BY_DURATION)
DURATION_BY_QUARTERS = {quarters: duration for duration, quarters in QUARTERS_BY_DURATION.items()}


@dataclass(frozen=True)
class Stroke:
    """The drums struck together, and the duration until the next stroke. It is a rest if `drums` is empty."""

    duration: Duration
    drums: tuple[Drum, ...] = ()  # Sorted in the order of DRUMS, so that equal strokes compare equal.

    def __post_init__(self) -> None:
        object.__setattr__(self, "drums", tuple(sorted(set(self.drums), key=DRUMS.index)))

    @property
    def quarters(self) -> Fraction:
        return QUARTERS_BY_DURATION[self.duration]

    @property
    def triplet(self) -> bool:
        return self.duration.startswith("triplet")

    def to_json(self) -> dict[str, object]:
        return {"duration": self.duration, "drums": list(self.drums)}


DrumBar = tuple[Stroke, ...]


def compute_onsets(bar: Iterable[Stroke]) -> list[Fraction]:
    """Return the onset of each stroke, followed by the end of the bar."""
    return list(accumulate((stroke.quarters for stroke in bar), initial=Fraction(0)))


def get_bar_quarters(meter: Meter) -> Fraction:
    return Fraction(4 * meter.count, meter.unit)


def infer_meter(bar: DrumBar) -> Meter:
    """Return the commonest meter of that length: three quarters are 3/4, not 6/8, and six are 12/8."""
    eighths = max(1, math.ceil(2 * compute_onsets(bar)[-1]))
    return Meter(eighths, 8) if eighths % 2 or eighths == 12 else Meter(eighths // 2, 4)
