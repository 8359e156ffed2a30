"""Export the bars of a Score through music21: signatures, clefs, voices, notes and barlines."""

import xml.etree.ElementTree as ET
from collections.abc import Sequence
from statistics import fmean

from music21 import bar as barline
from music21 import clef, duration, key, layout, meter, note, pitch, stream, tie
from music21.musicxml.m21ToXml import ScoreExporter

from pianoscript.export.musicxml.ids import format_head_id
from pianoscript.export.musicxml.notes import create_duration, create_event
from pianoscript.notation.beams import compute_beams
from pianoscript.notation.model import Bar, Clef, Notehead, NoteValue, Score, Staff
from pianoscript.theory.names import get_octave, split_spelling

CLEFS: dict[Clef, type[clef.Clef]] = {"treble": clef.TrebleClef, "bass": clef.BassClef, "bass guitar": clef.Bass8vbClef}
MAIN_VOICES: dict[Staff, int] = {"R": 1, "L": 5, "B": 1}
"""The voice numbers that notation programs use. A staff's second voice has the next number."""
TIE_TYPES = {(False, True): "start", (True, True): "continue", (True, False): "stop"}
"""By whether a note is tied from the previous one and to the next one."""


def export_measures(score: Score, indices: range, staves: Sequence[Staff]) -> list[ET.Element]:
    """Return a `<measure>` for each bar in `indices`, with `staves` joined as one part."""
    parts = [stream.PartStaff([_create_measure(score, index, staff) for index in indices]) for staff in staves]
    music21_score = stream.Score()
    for part in parts:
        music21_score.insert(0, part)
    if len(parts) > 1:
        music21_score.insert(0, layout.StaffGroup(parts, symbol="brace"))
    measures = ScoreExporter(music21_score, makeNotation=False).parse().findall("part/measure")
    attributes = measures[0].find("attributes")
    if indices.start and attributes is not None:  # Only the first bar of the score declares divisions and staves.
        attributes[:] = [element for element in attributes if element.tag not in ("divisions", "staves")]
        if not len(attributes):
            measures[0].remove(attributes)
    return measures


def _create_measure(score: Score, index: int, staff: Staff) -> stream.Measure:
    bar, previous_bar = score.bars[index], score.bars[index - 1] if index else None
    content, measure = bar.staves[staff], stream.Measure(number=score.get_bar_number(index))
    if previous_bar is None or content.clef != previous_bar.staves[staff].clef:
        measure.coreInsert(0, CLEFS[content.clef]())
    if previous_bar is None or bar.key != previous_bar.key:
        measure.coreInsert(0, key.KeySignature(bar.key.fifths).asKey(bar.key.mode))
    if previous_bar is None or bar.meter != previous_bar.meter:
        measure.coreInsert(0, meter.TimeSignature(str(bar.meter)))
    if content.second:
        is_main_upper = _compute_mean_pitch(content.main) > _compute_mean_pitch(content.second)
        measure.coreInsert(0, _create_voice(content.main, staff, 0, bar, "up" if is_main_upper else "down"))
        second_voice = _create_voice(content.second, staff, 1, bar, "down" if is_main_upper else "up")
        for rest in second_voice.getElementsByClass(note.Rest):
            rest.style.hideObjectOnPrint = True
        measure.coreInsert(0, second_voice)
    else:
        measure.coreInsert(0, _create_voice(content.main, staff, 0, bar, None))
    measure.coreElementsChanged()
    if bar.is_pickup:
        measure.showNumber = stream.enums.ShowNumber.NEVER
    if index == len(score.bars) - 1:
        measure.rightBarline = barline.Barline("final")
    elif score.bars[index + 1].key != bar.key:
        measure.rightBarline = barline.Barline("double")
    return measure


def _compute_mean_pitch(values: Sequence[NoteValue]) -> float:
    return fmean([head.pitch for value in values for head in value.heads] or [0])


def _create_voice(
    values: Sequence[NoteValue], staff: Staff, voice_index: int, bar: Bar, stem: str | None
) -> stream.Voice:
    voice = stream.Voice(id=str(MAIN_VOICES[staff] + voice_index))
    for value, beams in zip(values, compute_beams(values, bar), strict=True):
        offset_quarters = (value.start - bar.start) * bar.meter.beat_quarters
        for head in value.graces:
            grace = _create_note(head, duration.Duration(0.5)).getGrace()
            grace.id = format_head_id(staff, voice_index, value, head, grace=True)
            voice.coreInsert(offset_quarters, grace)
        length = create_duration(value.length * bar.meter.beat_quarters, _create_triplet(value, bar))
        notes = [_create_note(head, length) for head in value.heads]
        for music21_note, head in zip(notes, value.heads, strict=True):
            music21_note.id = format_head_id(staff, voice_index, value, head)
        event = create_event(notes, length, beams, stem)
        if isinstance(event, note.Rest):
            event.fullMeasure = value.length == bar.meter.beats
        voice.coreInsert(offset_quarters, event)
    voice.coreElementsChanged()
    return voice


def _create_triplet(value: NoteValue, bar: Bar) -> duration.Tuplet | None:
    """A piano triplet always lasts one beat."""
    if not value.triplet:
        return None
    triplet = duration.Tuplet(3, 2, duration.Duration(bar.meter.beat_quarters / 2).type)
    triplet.type = "start" if value.start % 1 == 0 else "stop" if (value.start + value.length) % 1 == 0 else None
    return triplet


def _create_note(head: Notehead, length: duration.Duration) -> note.Note:
    letter, sharps = split_spelling(head.fifths)
    accidental = pitch.Accidental(sharps) if sharps or head.shows_accidental else None
    if accidental is not None:
        accidental.displayStatus = head.shows_accidental
    spelling = pitch.Pitch(step=letter, octave=get_octave(head.pitch, head.fifths), accidental=accidental)  # type: ignore[arg-type]
    music21_note = note.Note(spelling, duration=length)
    if tie_type := TIE_TYPES.get((head.tied_from, head.tied_to)):
        music21_note.tie = tie.Tie(tie_type)
    return music21_note
