"""Export bars of drum strokes through music21, on a percussion staff. Times are in quarter notes."""

import xml.etree.ElementTree as ET
from collections.abc import Sequence
from fractions import Fraction

from music21 import articulations, clef, duration, note
from music21.meter.base import TimeSignature
from music21.musicxml.m21ToXml import MeasureExporter

from pianoscript.core.performance import Meter
from pianoscript.core.text import sanitize_title
from pianoscript.export.musicxml.directions import create_tempo, create_words
from pianoscript.export.musicxml.notes import create_duration, create_event
from pianoscript.export.musicxml.partwise import PartInstrument, add_part, create_score, serialize_score
from pianoscript.notation.drums.voices import assign_beams, extract_voice, find_triplets, get_beam_span
from pianoscript.theory.drum_bar import DrumBar, compute_onsets, get_bar_quarters, infer_meter
from pianoscript.theory.drum_kit import KIT, Drum

DIVISIONS = 24
"""Per quarter note."""
MIDI_CHANNEL = 10


def to_musicxml(
    bars: Sequence[DrumBar],
    meter: Meter | None = None,
    tempo_bpm: float | None = None,
    *,
    title: str | None = None,
    two_voices: bool = True,
) -> str:
    """Return the MusicXML text of `bars`. `meter` defaults to that of the first bar.

    With `two_voices`, the hands have stems up and the feet stems down. Otherwise all drums share one voice.
    """
    meter, measures = meter or infer_meter(bars[0]), []
    for number, bar in enumerate(bars, 1):
        if two_voices and any(KIT[drum].foot for stroke in bar for drum in stroke.drums):
            voices = [extract_voice(bar, get_beam_span(meter), feet=feet) for feet in (False, True)]
        else:
            voices = [bar]
        measures.append(export_drum_measure(voices, meter, number))
    measures[0][:0] = [create_attributes(meter), *([create_tempo(tempo_bpm, meter)] if tempo_bpm else [])]
    return serialize_score(build_drum_score(measures, title))


def build_drum_score(measures: Sequence[ET.Element], title: str | None = None) -> ET.Element:
    """Return a score of one part, `measures`, which declares only the drums that they use.

    MuseScore identifies drums by MIDI key, so an unused drum would move another of the same key to the wrong line.
    """
    used_drums = {instrument.get("id") for measure in measures for instrument in measure.iter("instrument")}
    instruments = [
        PartInstrument(drum, piece.name, {"midi-channel": MIDI_CHANNEL, "midi-unpitched": piece.key + 1})
        for drum, piece in KIT.items()
        if drum in (used_drums or {"snare"})
    ]
    root = create_score(None if title is None else sanitize_title(title))
    add_part(root, "P1", "Drums", instruments).extend(measures)
    return root


def create_attributes(meter: Meter, *, is_first: bool = True) -> ET.Element:
    """Return the time signature of `meter` and, if `is_first`, the divisions and the clef."""
    attributes, exporter = ET.Element("attributes"), MeasureExporter()
    attributes.append(exporter.timeSignatureToXml(TimeSignature(str(meter))))
    if is_first:
        attributes.insert(0, ET.fromstring(f"<divisions>{DIVISIONS}</divisions>"))
        attributes.append(exporter.clefToXml(clef.PercussionClef()))
    return attributes


def export_drum_measure(voices: Sequence[DrumBar], meter: Meter, number: int) -> ET.Element:
    """Return a `<measure>` of one or two `voices`. The first has stems up and the second stems down."""
    measure, (upper, *lower) = ET.Element("measure", number=str(number)), voices
    if not lower and len(upper) <= 1 and not any(stroke.drums for stroke in upper):
        measure.append(export_measure_rest(get_bar_quarters(meter)))
    else:
        measure.extend(export_drum_voice(upper, 1, "up", get_beam_span(meter)))
    for strokes in lower:
        ET.SubElement(ET.SubElement(measure, "backup"), "duration").text = str(compute_onsets(upper)[-1] * DIVISIONS)
        measure.extend(export_drum_voice(strokes, 2, "down", get_beam_span(meter)))
    return measure


def export_measure_rest(quarters: Fraction) -> ET.Element:
    rest: ET.Element = _create_exporter(1).restToXml(note.Rest(quarters, fullMeasure=True))
    return rest


def export_drum_voice(
    strokes: DrumBar, number: int, stem: str | None, beam_span: Fraction, *, over_rests: bool = True
) -> list[ET.Element]:
    """Return the `<note>` and `<direction>` elements of voice `number`. `assign_beams` describes the beam options."""
    triplet_edges: dict[int, str] = {}
    for first, last in find_triplets(strokes):
        triplet_edges |= {first: "startStop"} if first == last else {first: "start", last: "stop"}
    exporter, beams = _create_exporter(number), assign_beams(strokes, beam_span, over_rests=over_rests)
    for index, stroke in enumerate(strokes):
        drums = sorted(stroke.drums, key=lambda drum: KIT[drum].steps)
        triplet = duration.Tuplet(3, 2, type=triplet_edges.get(index)) if stroke.triplet else None  # type: ignore[arg-type]
        length, stroke_stem = create_duration(stroke.quarters, triplet), None if stroke.duration == "whole" else stem
        event = create_event([_create_note(drum, length) for drum in drums], length, beams[index], stroke_stem)
        marks = {KIT[drum].mark for drum in drums}
        if "half_open" in marks:  # Neither Verovio nor MuseScore 3 draws MusicXML's <half-muted>.
            exporter.xmlRoot.append(create_words("ø"))
        if "open" in marks:
            event.articulations.append(articulations.OpenString())
        if "choke" in marks:
            event.articulations.append(articulations.Staccato())
        for articulation in event.articulations:
            articulation.placement = "above"  # type: ignore[assignment]
        exporter.parseOneElement(event)
        # music21 identifies an instrument by its class, which cannot distinguish the 19 drums.
        for drum, element in zip(reversed(drums), reversed(exporter.xmlRoot), strict=False):
            element.insert([child.tag for child in element].index("voice"), ET.Element("instrument", id=drum))
    for tuplet in exporter.xmlRoot.iter("tuplet"):  # Without music21's settings, engravers omit a beamed one's bracket.
        tuplet.attrib, tuplet[:] = {"type": tuplet.attrib["type"]}, []
    return list(exporter.xmlRoot)


def _create_exporter(voice_number: int) -> MeasureExporter:
    exporter = MeasureExporter()
    exporter.currentDivisions, exporter.currentVoiceId = DIVISIONS, voice_number
    return exporter


def _create_note(drum: Drum, length: duration.Duration) -> note.Unpitched:
    unpitched = note.Unpitched(KIT[drum].position, duration=length)
    unpitched.notehead = KIT[drum].notehead
    return unpitched
