"""The notated drum part. Positions are in beats, counted as in the Analysis unless stated otherwise."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

from pianoscript.core.performance import Meter
from pianoscript.theory.drum_kit import Drum

Hit = tuple[Fraction, Drum]
Pattern = frozenset[Hit]
"""The hits of one bar, with positions counted from its barline."""
HitWeights = Mapping[Hit, float]
"""The detected hits of one bar, positioned likewise, each with a weight from 0 to 1."""


@dataclass(frozen=True)
class NotatedDrumBar:
    number: int
    """As in the piano score, so it is below 1 in a pickup or where the drums start before the keyboard."""
    start: int
    start_s: float
    meter: Meter
    hits: Pattern
    fill_start: int | None = None
    """The beat of the bar, from 0, on which a fill starts."""
    section: str | None = None
    """The label of the section that starts in this bar."""
    tempo_text: str | None = None
    """A tempo change in this bar, such as rit."""


@dataclass(frozen=True)
class DrumPart:
    meter: Meter
    tempo_bpm: int
    bars: tuple[NotatedDrumBar, ...]
    """Every bar in playing order, without repeats."""
