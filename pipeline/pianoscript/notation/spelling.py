"""Spells keys, chords and notes at written pitch, and marks accidentals. Spellings are in fifths above C."""

from bisect import bisect_right
from dataclasses import replace
from fractions import Fraction

from pianoscript.analysis.model import Analysis
from pianoscript.notation.model import Notehead, Style
from pianoscript.theory.keys import Key, Mode
from pianoscript.theory.names import get_octave, split_spelling
from pianoscript.theory.symbols import SPELLING_OFFSETS, ChordSymbol, spell_in_key

CHROMATIC_CENTERS: dict[Mode, float] = {"major": 1.7, "minor": 3.0}  # Minor keys raise their sixth and seventh.


class Speller:
    def __init__(self, analysis: Analysis, style: Style) -> None:
        self._analysis, self._style = analysis, style
        self._starts = [float(chord.start) for chord in analysis.chords]
        self.symbols = [
            ChordSymbol.from_harmony(c.harmony.transpose_by(style.transpose), self.get_key(c.start), style.spelling)
            for c in analysis.chords
        ]

    def get_key(self, beat: Fraction | int) -> Key:
        key = self._analysis.get_key(beat)
        return Key.from_tonic(key.tonic + self._style.transpose, key.mode, self._style.spelling)

    def spell(self, pitch: int, start: Fraction, end: Fraction) -> int:
        """Spell `pitch` from its chord, or else from the key. An anticipation uses the chord of the next beat."""
        next_beat = start // 1 + 1
        index = bisect_right(self._starts, next_beat if start.denominator > 1 and end > next_beat else float(start)) - 1
        if index >= 0 and (fifths := self.symbols[index].spell_chord_tone(pitch)) is not None:
            return fifths
        key = self.get_key(start)
        return spell_in_key(pitch, key, CHROMATIC_CENTERS[key.mode] + SPELLING_OFFSETS[self._style.spelling])


class AccidentalTracker:
    """The accidentals in effect on one staff during one bar. Call `mark_heads` in time order."""

    def __init__(self, key: Key) -> None:
        self._signature = dict(map(split_spelling, key.scale_fifths))
        self._alterations: dict[tuple[str, int], int | None] = {}

    def mark_heads(self, heads: tuple[Notehead, ...]) -> tuple[Notehead, ...]:
        positions = [(split_spelling(head.fifths)[0], get_octave(head.pitch, head.fifths)) for head in heads]
        marked = []
        for head, position in zip(heads, positions, strict=True):
            letter, sharps = split_spelling(head.fifths)
            shares_position = positions.count(position) > 1
            is_altered = shares_position or sharps != self._alterations.get(position, self._signature[letter])
            if is_altered:  # None forces an accidental on the next note there: a tied note prints none of its own.
                self._alterations[position] = None if head.tied_from or shares_position else sharps
            marked.append(replace(head, shows_accidental=True) if is_altered and not head.tied_from else head)
        return tuple(marked)
