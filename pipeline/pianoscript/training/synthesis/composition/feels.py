"""The meters, subdivisions and tempo ranges of a church band. Tempo is in beats per minute."""

from dataclasses import dataclass

from pianoscript.core.performance import Meter


@dataclass(frozen=True)
class GeneratedFeel:
    meter: Meter
    subdivision_count: int
    """The number of subdivisions in a beat."""
    min_bpm: int
    max_bpm: int
    swung_pair_beats: float | None = None

    @property
    def eighth_beats(self) -> float:
        return 1 / self.meter.eighths_per_beat


FEELS = {
    "ballad": GeneratedFeel(Meter(4, 4), 4, 54, 86),
    "praise": GeneratedFeel(Meter(4, 4), 4, 84, 132),
    "swing16": GeneratedFeel(Meter(4, 4), 4, 68, 104, 0.5),
    "shuffle": GeneratedFeel(Meter(4, 4), 2, 92, 150, 1.0),
    "shout": GeneratedFeel(Meter(4, 4), 2, 130, 185),
    "waltz": GeneratedFeel(Meter(3, 4), 2, 68, 130),
    "minuet": GeneratedFeel(Meter(3, 4), 4, 56, 110),
    "jazz waltz": GeneratedFeel(Meter(3, 4), 2, 90, 150, 1.0),
    "twelve-eight": GeneratedFeel(Meter(12, 8), 3, 46, 80),
    "six-eight": GeneratedFeel(Meter(6, 8), 3, 44, 80),
    "nine-eight": GeneratedFeel(Meter(9, 8), 3, 48, 80),
}
RARE_FEELS = ("minuet", "jazz waltz", "nine-eight")
