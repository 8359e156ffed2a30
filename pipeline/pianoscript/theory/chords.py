"""The chord vocabulary and its parser. A degree is text such as `b7` or `#9`; a pitch class has C = 0."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

from pianoscript.core.errors import InputError
from pianoscript.theory.names import NOTE_NAME_PATTERN, parse_note_name, to_ascii_accidentals, to_pitch_class

Family = Literal["major", "minor", "dominant", "suspended", "diminished"]
NATURAL_DEGREES = {1: 0, 2: 2, 3: 4, 4: -1, 5: 1, 6: 3, 7: 5}  # In fifths above the root.


def degree_to_fifths(degree: str) -> int:
    return NATURAL_DEGREES[(int(degree.lstrip("b#")) - 1) % 7 + 1] + 7 * (degree.count("#") - degree.count("b"))


@dataclass(frozen=True)
class Quality:
    suffix: str
    degrees: str
    family: Family
    simple_suffix: str

    @cached_property
    def tones(self) -> dict[int, str]:
        """The degrees, keyed by semitones above the root."""
        return {to_pitch_class(degree_to_fifths(degree)): degree for degree in self.degrees.split()}


QUALITIES = {
    quality.suffix: quality
    for quality in (
        Quality("", "1 3 5", "major", ""),
        Quality("add9", "1 3 5 9", "major", ""),
        Quality("6", "1 3 5 6", "major", ""),
        Quality("6/9", "1 3 5 6 9", "major", ""),
        Quality("maj7", "1 3 5 7", "major", ""),
        Quality("maj9", "1 3 5 7 9", "major", ""),
        Quality("aug", "1 3 #5", "dominant", "aug"),
        Quality("m", "1 b3 5", "minor", "m"),
        Quality("madd9", "1 b3 5 9", "minor", "m"),
        Quality("m6", "1 b3 5 6", "minor", "m"),
        Quality("m7", "1 b3 5 b7", "minor", "m"),
        Quality("m9", "1 b3 5 b7 9", "minor", "m"),
        Quality("m11", "1 b3 5 b7 9 11", "minor", "m"),
        Quality("7", "1 3 5 b7", "dominant", "7"),
        Quality("9", "1 3 5 b7 9", "dominant", "7"),
        Quality("13", "1 3 5 b7 9 13", "dominant", "7"),
        Quality("7b9", "1 3 5 b7 b9", "dominant", "7"),
        Quality("7#9", "1 3 5 b7 #9", "dominant", "7"),
        Quality("7#5", "1 3 #5 b7", "dominant", "7"),
        Quality("7#9#5", "1 3 #5 b7 #9", "dominant", "7"),
        Quality("sus2", "1 2 5", "major", ""),
        Quality("sus4", "1 4 5", "suspended", "sus4"),
        Quality("7sus4", "1 4 5 b7", "suspended", "sus4"),
        Quality("9sus4", "1 4 5 b7 9", "suspended", "sus4"),
        Quality("13sus4", "1 4 5 b7 9 13", "suspended", "sus4"),
        Quality("dim", "1 b3 b5", "diminished", "dim"),
        Quality("m7b5", "1 b3 b5 b7", "diminished", "dim"),
        Quality("dim7", "1 b3 b5 bb7", "diminished", "dim"),
    )
}
SUFFIX_ALIASES = {
    "maj": "", "M": "", "2": "add9", "add2": "add9", "69": "6/9", "M7": "maj7", "Δ7": "maj7", "Δ": "maj7", "M9": "maj9",
    "+": "aug", "min": "m", "-": "m", "min7": "m7", "-7": "m7", "min9": "m9", "min11": "m11", "min6": "m6",
    "7#5#9": "7#9#5", "7alt": "7#9#5", "aug7": "7#5", "+7": "7#5", "sus": "sus4", "7sus": "7sus4", "9sus": "9sus4",
    "11": "9sus4", "13sus": "13sus4", "°": "dim", "o": "dim", "°7": "dim7", "o7": "dim7", "ø": "m7b5", "ø7": "m7b5",
}  # fmt: skip
CHROMATIC_DEGREES = ("1", "b2", "2", "b3", "3", "4", "b5", "5", "b6", "6", "b7", "7")


@dataclass(frozen=True)
class Harmony:
    """An unspelled chord. `root` and `bass` are pitch classes."""

    root: int
    quality: Quality
    bass: int
    root_spelling: int | None = None  # In fifths, if the chord was parsed from text.

    @classmethod
    def parse(cls, text: str) -> Self:
        pattern = f"({NOTE_NAME_PATTERN})(.*?)(?:/({NOTE_NAME_PATTERN}))?"
        match = re.fullmatch(pattern, re.sub(r"[(), ]", "", to_ascii_accidentals(text)))
        if not match or (suffix := SUFFIX_ALIASES.get(match[2], match[2])) not in QUALITIES:
            supported = ", ".join(f"C{suffix}" for suffix in QUALITIES)
            raise InputError(f"{text!r} is not a chord that is supported; use, on any root and bass, {supported}.")
        root = parse_note_name(match[1])
        return cls(to_pitch_class(root), QUALITIES[suffix], to_pitch_class(parse_note_name(match[3] or match[1])), root)

    @property
    def pitch_classes(self) -> set[int]:
        """The chord tones, which need not include `bass`."""
        return {(self.root + interval) % 12 for interval in self.quality.tones}

    @property
    def bass_degree(self) -> str:
        interval = (self.bass - self.root) % 12
        return self.quality.tones.get(interval, CHROMATIC_DEGREES[interval])

    def simplify(self) -> Harmony:
        return replace(self, quality=QUALITIES[self.quality.simple_suffix])

    def transpose_by(self, semitones: int) -> Harmony:
        if semitones % 12 == 0:
            return self
        return Harmony((self.root + semitones) % 12, self.quality, (self.bass + semitones) % 12)
