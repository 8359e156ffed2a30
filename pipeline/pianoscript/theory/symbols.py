"""Spells a chord in a key, as a letter symbol or a Nashville number, and spells its tones. Spellings are in fifths."""

from dataclasses import dataclass, replace
from typing import Self

from pianoscript.theory.chords import QUALITIES, Family, Harmony, Quality, degree_to_fifths
from pianoscript.theory.keys import Key, Spelling
from pianoscript.theory.names import find_nearest_spelling, format_accidental, format_note_name, split_spelling

ROOT_CENTERS: dict[Family, float] = {"major": -0.5, "dominant": -0.5, "suspended": 0.5, "minor": 2.5, "diminished": 4.5}
"""Relative to the signature. Borrowed major chords are on flat degrees; diminished chords resolve up from sharps."""
SPELLING_OFFSETS: dict[Spelling, float] = {"auto": 0, "flats": -5, "sharps": 5}
SYMBOL_SPELLINGS = range(-6, 11)  # G flat to A sharp.
NOTE_SPELLINGS = range(-8, 13)  # F flat to B sharp.
ESSENTIAL_DEGREES = ("1", "3", "b3", "5", "b7", "7")


def _simplify_spelling(fifths: int, key: Key, allowed: range) -> int:
    """Return the enharmonic equivalent of `fifths` if it is neither in `allowed` nor diatonic in `key`."""
    return fifths if fifths in allowed or fifths in key.scale_fifths else fifths + (12 if fifths < 0 else -12)


def _find_diatonic_spelling(pitch: int, key: Key) -> int | None:
    fifths = find_nearest_spelling(pitch, key.fifths + 2)
    return fifths if fifths in key.scale_fifths else None


def spell_in_key(pitch: int, key: Key, center: float, allowed: range = NOTE_SPELLINGS) -> int:
    """Return the diatonic spelling of `pitch`, or else the one nearest to `center` fifths above the signature."""
    if (diatonic := _find_diatonic_spelling(pitch, key)) is not None:
        return diatonic
    return _simplify_spelling(find_nearest_spelling(pitch, key.fifths + center), key, allowed)


@dataclass(frozen=True)
class ChordSymbol:
    root: int
    quality: Quality
    bass: int
    key: Key

    @classmethod
    def from_harmony(cls, harmony: Harmony, key: Key, spelling: Spelling = "auto") -> Self:
        root, offset = harmony.root_spelling, SPELLING_OFFSETS[spelling]
        if root is None:
            root = spell_in_key(harmony.root, key, ROOT_CENTERS[harmony.quality.family] + offset, SYMBOL_SPELLINGS)
        if harmony.bass == harmony.root:
            bass = root
        elif harmony.bass_degree in harmony.quality.tones.values():
            bass = _simplify_spelling(root + degree_to_fifths(harmony.bass_degree), key, SYMBOL_SPELLINGS)
        else:
            bass = spell_in_key(harmony.bass, key, 0.5 + offset, SYMBOL_SPELLINGS)
        return cls(root, harmony.quality, bass, key)

    def simplify(self) -> Self:
        return replace(self, quality=QUALITIES[self.quality.simple_suffix])

    def format_parts(self, *, numbers: bool = False) -> tuple[str, str, str]:
        """Return the root, the suffix and the bass. The bass is empty in root position."""
        root, bass = map(self._format_number if numbers else format_note_name, (self.root, self.bass))
        return root, self.quality.suffix, bass if self.bass != self.root else ""

    def format_text(self, *, numbers: bool = False) -> str:
        root, suffix, bass = self.format_parts(numbers=numbers)
        if numbers and suffix[:1].isdigit():  # 5(7), not 57.
            suffix = f"({suffix})"
        return root + suffix + (f"/{bass}" if bass else "")

    def spell_chord_tone(self, pitch: int) -> int | None:
        """Return None if `pitch` is not a chord tone. A colour tone, such as #9, prefers its diatonic spelling."""
        degree = self.quality.tones.get((pitch - 7 * self.root) % 12)
        if degree is None:
            return None
        if degree not in ESSENTIAL_DEGREES and (diatonic := _find_diatonic_spelling(pitch, self.key)) is not None:
            return diatonic
        return _simplify_spelling(self.root + degree_to_fifths(degree), self.key, NOTE_SPELLINGS)

    def _format_number(self, fifths: int) -> str:
        """Format a degree of the tonic's major scale, so that a minor key has 1m, b3, b6 and b7."""
        interval = fifths - self.key.tonic_fifths
        resolves_up = self.quality.family in ("diminished", "minor") or fifths != self.root
        if not (resolves_up and -5 <= interval <= 10):  # b2 to #6.
            interval = find_nearest_spelling(7 * interval, -0.5)
        letter, sharps = split_spelling(interval)
        return format_accidental(sharps) + str("CDEFGAB".index(letter) + 1)
