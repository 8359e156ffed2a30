"""Splits one staff's voices into bars of note values, with rests, ties and accidentals. Positions are in beats."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise

from pianoscript.analysis.model import Timing
from pianoscript.core.performance import Meter
from pianoscript.notation.clefs import choose_clefs
from pianoscript.notation.model import Line, Notehead, NoteValue, Staff, StaffBar
from pianoscript.notation.spelling import AccidentalTracker, Speller
from pianoscript.notation.values import is_triplet, split_into_note_values
from pianoscript.theory.keys import Key
from pianoscript.theory.names import find_nearest_spelling
from pianoscript.theory.symbols import NOTE_SPELLINGS

type _BarVoice = tuple[NoteValue, ...]


@dataclass(frozen=True)
class BarLayout:
    """A bar without its notes. A pickup is shorter than `meter`, and is aligned to the end of a full bar."""

    start: int
    end: int
    meter: Meter
    key: Key


def lay_out_bars(first: Fraction, last: Fraction, timing: Timing, speller: Speller) -> list[BarLayout]:
    return [
        BarLayout(max(start, math.floor(first)), end, timing.get_bar_meter(end - start), speller.get_key(start))
        for start, end in pairwise(timing.get_barlines(math.floor(first), math.ceil(last)))
    ]


def build_staff(lines: tuple[Line, Line], staff: Staff, bars: Sequence[BarLayout], speller: Speller) -> list[StaffBar]:
    voices = [
        _add_accidentals(main, second if any(value.heads for value in second) else (), bar.key)
        for bar, main, second in zip(bars, *(_split_line(line, bars, speller) for line in lines), strict=True)
    ]
    clefs = choose_clefs([main + second for main, second in voices], staff)
    return [StaffBar(clef, main, second) for clef, (main, second) in zip(clefs, voices, strict=True)]


@dataclass(frozen=True)
class _SpelledSpan:
    start: Fraction
    end: Fraction
    spellings: dict[int, int]  # Fifths by pitch. Empty for a rest.
    tied_from: frozenset[int] = frozenset()
    tied_on: frozenset[int] = frozenset()
    graces: tuple[Notehead, ...] = ()


def _split_line(line: Line, bars: Sequence[BarLayout], speller: Speller) -> Iterator[_BarVoice]:
    spans = _spell_line(line, Fraction(bars[0].start), Fraction(bars[-1].end), speller)
    span = next(spans)
    for bar in bars:
        if span.end <= bar.start:
            span = next(spans)
        bar_spans = [span]
        while span.end < bar.end:
            bar_spans.append(span := next(spans))
        yield tuple(_notate_bar(bar_spans, bar))


def _spell_line(line: Line, position: Fraction, end: Fraction, speller: Speller) -> Iterator[_SpelledSpan]:
    """Yield the chords of `line` and the rests around them, covering `position` to `end`."""
    spellings: dict[int, int] = {}
    for index, chord in enumerate(line):
        if chord.start > position:
            yield _SpelledSpan(position, chord.start, {})
        spellings = {
            pitch: spellings[pitch] if pitch in chord.tied_pitches else speller.spell(pitch, chord.start, chord.end)
            for pitch in chord.velocities
        }
        graces = tuple(
            Notehead(pitch, _spell_grace_note(pitch, spellings, speller.spell(pitch, chord.start, chord.end)))
            for pitch in chord.graces
        )
        tied_to = line[index + 1].tied_pitches if index + 1 < len(line) else frozenset()
        yield _SpelledSpan(chord.start, position := chord.end, spellings, chord.tied_pitches, tied_to, graces)
    if position < end:
        yield _SpelledSpan(position, end, {})


def _spell_grace_note(pitch: int, chord_spellings: dict[int, int], default: int) -> int:
    """Spell a grace note a semitone below a chord tone with the letter below, unless that needs a double sharp."""
    fifths = find_nearest_spelling(pitch, chord_spellings[pitch + 1] + 5) if pitch + 1 in chord_spellings else default
    return fifths if fifths < NOTE_SPELLINGS.stop else default


def _notate_bar(spans: list[_SpelledSpan], bar: BarLayout) -> Iterator[NoteValue]:
    barline = bar.end - bar.meter.beats
    if len(spans) == 1 and not spans[0].spellings and bar.start == barline:
        yield NoteValue(
            Fraction(barline),
            Fraction(bar.meter.beats),
            False,
            (),
            spans[0].graces if spans[0].start == barline else (),
        )
        return
    triplet_beats = {math.floor(span.start) - barline for span in spans[1:] if is_triplet(span.start, bar.meter)}
    for span in spans:
        first, last = max(span.start, Fraction(bar.start)) - barline, min(span.end, Fraction(bar.end)) - barline
        for position, length in split_into_note_values(first, last, bar.meter, triplet_beats, rest=not span.spellings):
            start = barline + position
            is_first, is_last = start == span.start, start + length == span.end
            heads = tuple(
                Notehead(pitch, fifths, not is_first or pitch in span.tied_from, not is_last or pitch in span.tied_on)
                for pitch, fifths in span.spellings.items()
            )
            yield NoteValue(
                start, length, math.floor(position) in triplet_beats, heads, span.graces if is_first else ()
            )


def _add_accidentals(main: _BarVoice, second: _BarVoice, key: Key) -> tuple[_BarVoice, _BarVoice]:
    tracker, values = AccidentalTracker(key), [*main, *second]
    for index, value in sorted(enumerate(values), key=lambda item: item[1].start):
        values[index] = replace(value, graces=tracker.mark_heads(value.graces), heads=tracker.mark_heads(value.heads))
    return tuple(values[: len(main)]), tuple(values[len(main) :])
