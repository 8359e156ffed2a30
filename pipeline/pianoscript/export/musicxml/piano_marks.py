"""Insert the tempo, words, chord symbols, 8va lines and pedal marks into exported piano measures.

They bypass music21, whose export time for spanners is quadratic in the length of the score. Positions are in beats.
"""

import xml.etree.ElementTree as ET
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from fractions import Fraction

from pianoscript.export.musicxml.directions import create_direction, create_tempo, create_words
from pianoscript.export.musicxml.harmony import create_harmony
from pianoscript.export.musicxml.ids import format_chord_id
from pianoscript.export.musicxml.piano_notes import MAIN_VOICES
from pianoscript.notation.model import HANDS, Hand, Score

PEDAL_RELEASE_ADVANCE_BEATS = Fraction(1, 12)
"""Verovio pairs a release with the wrong press when the next press has the same position."""


def add_marks(measures: Sequence[ET.Element], score: Score) -> None:
    """Modify `measures`, which has one element for each of `score.bars`."""
    divisions = int(measures[0].findtext("attributes/divisions", "1"))
    bar_starts = [Fraction(bar.start) for bar in score.bars]

    def insert_mark(
        mark: ET.Element, hand: Hand, beat: Fraction, *, is_end: bool = False, shift_beats: Fraction = Fraction(0)
    ) -> None:
        """Insert `mark` before the main voice's note that contains `beat`, or after it if both end at `beat`."""
        bisect = bisect_left if is_end else bisect_right
        bar_index = bisect(bar_starts, beat) - 1
        bar, measure = score.bars[bar_index], measures[bar_index]
        value_index = bisect(bar.staves[hand].main, beat, key=lambda value: value.start) - 1
        value = bar.staves[hand].main[value_index]
        first_note_indices = [
            index
            for index, child in enumerate(measure)
            if child.findtext("voice") == str(MAIN_VOICES[hand])
            and child.find("chord") is None
            and child.find("grace") is None
        ]
        if is_end and beat == value.start + value.length:
            anchor_beat, position = beat, first_note_indices[value_index] + max(1, len(value.heads))
        else:
            anchor_beat, position = value.start, first_note_indices[value_index] - len(value.graces)
        sounds = mark.findall("sound")  # The schema puts <sound> after <offset> and <staff>.
        mark[:] = [child for child in mark if child not in sounds]
        if offset := int((beat + shift_beats - anchor_beat) * bar.meter.beat_quarters * divisions):
            ET.SubElement(mark, "offset").text = str(offset)
        ET.SubElement(mark, "staff").text = str(HANDS.index(hand) + 1)
        mark.extend(sounds)
        measure.insert(position, mark)

    feel = score.swing.marking if score.swing else None
    insert_mark(create_tempo(score.tempo_bpm, score.bars[0].meter, feel), "R", bar_starts[0])
    for words in score.directions:
        insert_mark(create_words(words.text, "italic"), "R", Fraction(words.beat))
    previous = None
    for chord in score.chords:
        symbol = score.get_display_symbol(chord)
        if chord.end > bar_starts[0] and chord.start < score.bars[-1].end and (symbol, chord.start) != previous:
            harmony = create_harmony(symbol)
            harmony.set("id", format_chord_id(chord))
            insert_mark(harmony, "R", max(chord.start, bar_starts[0]))
        previous = symbol, chord.end
    for span in score.octave_lines:
        insert_mark(create_direction("octave-shift", type="down", size="8"), "R", span.start)
        insert_mark(create_direction("octave-shift", type="stop", size="8"), "R", span.end, is_end=True)
    for span in score.pedal:  # A change is a stop and a start: neither MuseScore 3 nor Verovio draws `change`.
        press, release = (create_direction("pedal", None, "below", type=edge, line="yes") for edge in ("start", "stop"))
        advance_beats = min(PEDAL_RELEASE_ADVANCE_BEATS, (span.end - span.start) / 2)
        insert_mark(press, "L", span.start)
        insert_mark(release, "L", span.end, is_end=True, shift_beats=-advance_beats)
