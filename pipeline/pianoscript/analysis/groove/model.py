"""The result of `drums.style`, whose field names are the keys of groove.json.

Times are seconds in the recording. Styles are in descending order of probability.
"""

from dataclasses import asdict, dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class StyleProbability:
    style: str  # A primary style of the Groove MIDI Dataset, such as `neworleans`.
    name: str  # Its display name, such as `New Orleans`.
    probability: float


@dataclass(frozen=True)
class ClassifiedClip:
    """Two bars with drums. One starts at every bar, so clips overlap."""

    start_s: float
    end_s: float
    styles: tuple[StyleProbability, ...]
    neighbours: tuple[int, ...] = ()  # Indices into the embedding index, nearest first. Empty without audio.


@dataclass(frozen=True)
class GrooveSection:
    """A time range with one most probable style. Sections do not overlap."""

    start_s: float
    end_s: float
    styles: tuple[StyleProbability, ...]


@dataclass(frozen=True, kw_only=True)
class Groove:
    title: str
    start_s: float
    end_s: float
    heard_from: Literal["audio", "hits"]  # `hits` for a MIDI file or a transcription.json.
    styles: tuple[StyleProbability, ...]  # Of the whole recording.
    feel: str | None  # As the drum chart prints it. None if uncertain, or if there are several songs.
    sections: tuple[GrooveSection, ...]
    clips: tuple[ClassifiedClip, ...]  # At least one: a recording with no drums is rejected.
    caveat: str  # The reliability of the styles, to display with them.
    warnings: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        return asdict(self, dict_factory=lambda fields: {k: list(v) if type(v) is tuple else v for k, v in fields})
