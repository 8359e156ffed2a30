"""Major and minor keys. A signature is a number of fifths (sharps are positive); a tonic is a pitch class, C = 0."""

import re
from dataclasses import dataclass
from typing import Literal, Self

from pianoscript.core.errors import InputError
from pianoscript.theory.names import (
    NOTE_NAME_PATTERN,
    find_nearest_spelling,
    format_note_name,
    parse_note_name,
    to_ascii_accidentals,
    to_pitch_class,
)

Mode = Literal["major", "minor"]
Spelling = Literal["auto", "flats", "sharps"]
SIGNATURE_CENTERS: dict[Spelling, float] = {"auto": -0.5, "flats": -1.5, "sharps": 1.5}
"""In fifths. `auto` gives up to six flats and up to five sharps, as is usual in church music."""


@dataclass(frozen=True)
class Key:
    fifths: int
    mode: Mode

    @classmethod
    def from_tonic(cls, tonic: int, mode: Mode, spelling: Spelling = "auto") -> Self:
        relative_major = tonic + 3 if mode == "minor" else tonic
        return cls(find_nearest_spelling(relative_major, SIGNATURE_CENTERS[spelling]), mode)

    @classmethod
    def parse(cls, text: str) -> Self:
        pattern = rf"({NOTE_NAME_PATTERN}) *((?i:major|maj|minor|min)|m|)"
        if not (match := re.fullmatch(pattern, to_ascii_accidentals(text))):
            raise InputError(f"{text!r} is not a key; write it as Ab, F#m or 'Eb minor'.")
        mode: Mode = "minor" if match[2].lower() in ("m", "min", "minor") else "major"
        key = cls(parse_note_name(match[1]) - (3 if mode == "minor" else 0), mode)
        return key if abs(key.fifths) <= 7 else cls.from_tonic(key.tonic, mode)

    @property
    def tonic_fifths(self) -> int:
        return self.fifths + (3 if self.mode == "minor" else 0)

    @property
    def tonic(self) -> int:
        return to_pitch_class(self.tonic_fifths)

    @property
    def scale_fifths(self) -> range:
        """The spellings of the signature's seven notes."""
        return range(self.fifths - 1, self.fifths + 6)

    @property
    def short_name(self) -> str:
        return format_note_name(self.tonic_fifths) + ("m" if self.mode == "minor" else "")

    def __str__(self) -> str:
        return f"{format_note_name(self.tonic_fifths)} {self.mode}"
