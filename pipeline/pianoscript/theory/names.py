"""Formats and parses note names. `fifths` is a spelling (fifths above C); `pitch` is a MIDI number, with C4 = 60."""

import re

from pianoscript.core.errors import InputError

LETTERS_BY_FIFTHS = "FCGDAEB"
NOTE_NAME_PATTERN = r"[A-Ga-g](?:#|b)?"


def to_pitch_class(fifths: int) -> int:
    return 7 * fifths % 12


def find_nearest_spelling(pitch: int, center: float) -> int:
    """Return the spelling of `pitch` closest to `center` on the line of fifths; the flatter one on a tie."""
    fifths = 7 * pitch % 12
    return fifths + 12 * round((center - fifths) / 12 - 1e-9)


def split_spelling(fifths: int) -> tuple[str, int]:
    """Return the letter and the number of sharps, which is negative for flats."""
    sharps, letter_index = divmod(fifths + 1, 7)
    return LETTERS_BY_FIFTHS[letter_index], sharps


def format_accidental(sharps: int) -> str:
    return "#" * sharps if sharps > 0 else "b" * -sharps


def format_note_name(fifths: int) -> str:
    letter, sharps = split_spelling(fifths)
    return letter + format_accidental(sharps)


def get_octave(pitch: int, fifths: int) -> int:
    """Return the octave number, which follows the letter: Cb5 sounds as B4."""
    return (pitch - split_spelling(fifths)[1]) // 12 - 1


def format_pitch_name(pitch: int, fifths: int) -> str:
    return f"{format_note_name(fifths)}{get_octave(pitch, fifths)}"


def to_ascii_accidentals(text: str) -> str:
    return text.strip().replace("♭", "b").replace("♯", "#")


def to_unicode_accidentals(text: str) -> str:
    return text.replace("b", "♭").replace("#", "♯")


def parse_note_name(name: str) -> int:
    """Return the spelling of `name`, which must match NOTE_NAME_PATTERN."""
    return LETTERS_BY_FIFTHS.index(name[0].upper()) - 1 + 7 * {"": 0, "#": 1, "b": -1}[name[1:]]


def parse_pitch(text: str) -> int:
    """Parse a MIDI number, or a name such as Eb4."""
    if re.fullmatch(r"[0-9]{1,3}", text):
        return int(text)
    if not (match := re.fullmatch(f"({NOTE_NAME_PATTERN})([0-8])", to_ascii_accidentals(text))):
        raise InputError(f"{text!r} is not a note; write a name such as Eb4, where C4 is middle C.")
    fifths = parse_note_name(match[1])
    sharps = split_spelling(fifths)[1]
    return 12 * (int(match[2]) + 1) + (to_pitch_class(fifths) - sharps) % 12 + sharps
