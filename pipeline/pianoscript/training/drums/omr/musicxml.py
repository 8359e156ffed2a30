"""Writes random drum bars as MusicXML, in the many notational conventions that users' scores have.

Onsets and lengths are in quarter notes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from random import Random
from xml.etree.ElementTree import Element, SubElement, fromstring

from pianoscript.core.performance import Meter
from pianoscript.export.musicxml.directions import create_tempo, create_words
from pianoscript.export.musicxml.drums import DIVISIONS, build_drum_score, create_attributes, export_drum_voice
from pianoscript.export.musicxml.partwise import serialize_score
from pianoscript.notation.drums.voices import extract_voice, get_beam_span
from pianoscript.theory.drum_bar import DURATION_BY_QUARTERS, DrumBar, Stroke, compute_onsets
from pianoscript.theory.drum_kit import DRUMS, FOOT_DRUMS, KIT, Drum
from pianoscript.training.drums.omr.bars import COMMON_DRUMS, choose_weighted, sample_bar, sample_voice

NOT_CYMBALS = tuple(drum for drum in DRUMS if KIT[drum].steps < 8)
DIRECTION_TEXTS = ("Fill", "Verse", "Chorus 2", "Swing", "Rock", "Intro", "x4", "Drums", "Ex. 3", "Half time")
REHEARSAL_TEXTS = ("A", "12", "33")
PART_NAMES = ("Drums", "Drum Set", "Drumset", "D. Set", "Dr.", "Percussion")
GRACE_NOTE_XML = '<note><grace slash="yes"/><voice>1</voice><type>eighth</type><stem>up</stem></note>'
BARLINES = (
    "<bar-style>light-heavy</bar-style>",
    "<bar-style>light-heavy</bar-style>",
    "<bar-style>light-light</bar-style>",
    "<bar-style>none</bar-style>",
    '<bar-style>light-heavy</bar-style><repeat direction="backward"/>',
)


@dataclass(frozen=True)
class LabelledMeasure:
    """A MusicXML measure, and the strokes that the OMR network should read from it."""

    element: Element
    bar: DrumBar
    ids: tuple[str, ...]
    """For each stroke, one of its notes, or its rest. Every note's id starts with its drum and a full stop."""


def merge_voices(voices: Sequence[DrumBar]) -> dict[Fraction, Stroke] | None:
    """Merge `voices` into strokes by onset, each lasting until the next. A rest counts only where no note is held.

    Return None if a stroke would need a duration that is not in DURATION_BY_QUARTERS.
    """
    spans = [
        (*span, stroke) for voice in voices for span, stroke in zip(pairwise(compute_onsets(voice)), voice, strict=True)
    ]
    drums: dict[Fraction, tuple[Drum, ...]] = {}
    for start, _, stroke in sorted(spans, key=lambda span: span[0]):
        if stroke.drums or not any(other.drums and other_start < start < end for other_start, end, other in spans):
            drums[start] = drums.get(start, ()) + stroke.drums
    gaps = list(pairwise([*drums, compute_onsets(voices[0])[-1]]))
    if any(end - start not in DURATION_BY_QUARTERS for start, end in gaps):
        return None
    return {start: Stroke(DURATION_BY_QUARTERS[end - start], drums[start]) for start, end in gaps}


def sample_measure(random: Random, meter: Meter, number: int) -> LabelledMeasure:
    voices = _sample_voices(random, meter)
    while (strokes := merge_voices(voices)) is None:
        voices = _sample_voices(random, meter)
    beat = get_beam_span(meter)
    span_weights = {beat: 14, 2 * beat: 4, Fraction(12): 0.6, Fraction(1, 2): 0.4, Fraction(1, 24): 1.2}
    beam_span = choose_weighted(random, span_weights)
    stems = ["up", "down"] if len(voices) > 1 else [choose_weighted(random, {"up": 13, None: 6, "down": 1})]
    over_rests, hides_rests = random.random() < 0.4, random.random() < 0.3
    element, ids = Element("measure", number=str(number)), dict[Fraction, tuple[bool, str]]()
    for index, (voice, stem) in enumerate(zip(voices, stems, strict=True)):
        if index:
            SubElement(SubElement(element, "backup"), "duration").text = str(compute_onsets(voice)[-1] * DIVISIONS)
        group = min(beam_span, beat) if any(stroke.triplet for stroke in voice) else beam_span
        elements = export_drum_voice(voice, index + 1, stem, group, over_rests=over_rests)
        notes = [note for note in elements if note.tag == "note"]
        for note_index, note in enumerate(notes):
            note.set("id", f"{_get_drum(note) or 'rest'}.{number}.{index}.{note_index}")
        first_notes = [note for note in notes if note.find("chord") is None]
        for note, stroke, onset in zip(first_notes, voice, compute_onsets(voice), strict=False):
            is_covered = any(stroke.drums for time, stroke in strokes.items() if time == onset) or onset not in strokes
            if not stroke.drums and not stroke.triplet and hides_rests and is_covered:
                note.set("print-object", "no")
            else:
                ids[onset] = max(ids.get(onset, (False, "")), (bool(stroke.drums), note.attrib["id"]))
        if voice == (Stroke("whole"),) and random.random() < 0.7:
            first_notes[0][0].set("measure", "yes")
        _vary_beaming(random, first_notes, voice)
        if random.random() < 0.4:
            for dot in (dot for note in notes for dot in note.iter("staccato")):
                dot.attrib.clear()  # The engraver then puts it beside the heads, above or below.
        if random.random() < 0.3:
            _circle_open_hi_hats(notes)
        element.extend(_add_ignored_marks(random, elements) if index == 0 else elements)
    if random.random() < 0.35:
        element.append(fromstring(f'<barline location="right">{random.choice(BARLINES)}</barline>'))
    return LabelledMeasure(element, tuple(strokes.values()), tuple(ids[onset][1] for onset in strokes))


def build_random_score(random: Random, measures: Sequence[LabelledMeasure], meter: Meter) -> str:
    """Return MusicXML for `measures`, with a clef, a time signature, a tempo and a part name each present at random."""
    score = build_drum_score([measure.element for measure in measures])
    part = next(score.iter("part"))
    attributes = create_attributes(meter)
    time, clef = attributes[1], attributes[2]
    if random.random() < 0.3:
        time.set("print-object", "no")
    elif str(meter) in ("4/4", "2/2") and random.random() < 0.15:
        time.set("symbol", "common" if meter.unit == 4 else "cut")
    if random.random() < 0.12:
        clef.set("print-object", "no")
    elif random.random() < 0.08:
        clef[0].text = "G"
        SubElement(clef, "line").text = "2"
    part[0][:0] = [attributes, *([create_tempo(random.randint(50, 200), meter)] if random.random() < 0.15 else [])]
    if random.random() < 0.05:
        part[0].insert(1, fromstring('<barline location="left"><repeat direction="forward"/></barline>'))
    if random.random() < 0.2:
        name = next(score.iter("part-name"))
        name.text, name.attrib = random.choice(PART_NAMES), {}
    return serialize_score(score)


def _sample_voices(random: Random, meter: Meter) -> list[DrumBar]:
    bar = sample_bar(random, meter)
    voicing_style = choose_weighted(random, {"one": 60, "tidy": 18, "plain": 8, "held": 7, "apart": 5})
    lower, beat = FOOT_DRUMS if random.random() < 0.8 else NOT_CYMBALS, get_beam_span(meter)
    if voicing_style == "apart":
        hands = tuple(drum for drum in COMMON_DRUMS if drum not in lower)
        return [sample_voice(random, meter, kit) for kit in (hands, ("kick", "kick", "kick", "hi_hat_pedal"))]
    if voicing_style == "one" or not any(drum in lower for stroke in bar for drum in stroke.drums):
        return [bar]
    if voicing_style == "plain":
        return [
            tuple(Stroke(stroke.duration, tuple(d for d in stroke.drums if (d in lower) == feet)) for stroke in bar)
            for feet in (False, True)
        ]
    held = voicing_style == "held" and not any(stroke.triplet for stroke in bar)
    return [extract_voice(bar, 4 * beat if held else beat, feet=feet, lower=lower) for feet in (False, True)]


def _vary_beaming(random: Random, notes: list[Element], voice: DrumBar) -> None:
    """At random, join two sixteenth triplets into a sextuplet, and break secondary beams at each eighth."""
    times, sextuplets, breaks = compute_onsets(voice), random.random() < 0.4, random.random() < 0.4
    for index in range(1, len(voice)):
        before, after, neighbours = notes[index - 1], notes[index], voice[max(0, index - 3) : index + 3]
        if times[index] % 1 != Fraction(1, 2):
            continue
        if sextuplets and [stroke.duration for stroke in neighbours] == ["triplet_sixteenth"] * 6:
            edges = [(marks, edge) for note in (before, after) for marks in note for edge in marks.findall("tuplet")]
            for marks, edge in edges:
                marks.remove(edge)
            for note in notes[index - 3 : index + 3] if edges else []:
                ratio = next(note.iter("time-modification"))
                ratio[0].text, ratio[1].text = "6", "4"
        elif breaks and voice[index].quarters < Fraction(1, 4):
            for left, right in list(zip(before.findall("beam"), after.findall("beam"), strict=False))[1:]:
                if left.text == right.text == "continue":
                    left.text, right.text = "end", "begin"


def _circle_open_hi_hats(notes: list[Element]) -> None:
    """Write open hi-hats with a circled notehead instead of an o above the note."""
    for note in notes:
        for marks in note.findall("notations"):
            marks[:] = [mark for mark in marks if mark.tag != "technical"]
        if _get_drum(note) == "hi_hat_open_full":
            next(note.iter("notehead")).text = "circle-x"


def _add_ignored_marks(random: Random, elements: list[Element]) -> list[Element]:
    """Add marks that the network must ignore: accents, ghost notes, flams, sticking, dynamics and text."""
    accents, ghosts, flams, closed, sticking = (random.random() < chance for chance in (0.15, 0.08, 0.04, 0.05, 0.06))
    result = [create_words(random.choice(DIRECTION_TEXTS + REHEARSAL_TEXTS))] if random.random() < 0.1 else []
    if random.random() < 0.05:
        level = f"<dynamics><{random.choice(['p', 'mf', 'f', 'ff'])}/></dynamics>"
        result.append(fromstring(f'<direction placement="below"><direction-type>{level}</direction-type></direction>'))
    for note in elements:
        drum = _get_drum(note)
        if ghosts and drum == "snare" and random.random() < 0.5:
            SubElement(note, "notehead", parentheses="yes").text = "normal"
        if drum and note.find("chord") is None:
            if accents and random.random() < 0.35:
                mark = choose_weighted(random, {"accent": 5, "strong-accent": 1})
                SubElement(SubElement(SubElement(note, "notations"), "articulations"), mark, placement="above")
            if closed and drum == "hi_hat_closed" and random.random() < 0.5:
                SubElement(SubElement(SubElement(note, "notations"), "technical"), "stopped", placement="above")
            if sticking:
                SubElement(SubElement(note, "lyric"), "text").text = random.choice("RLRL1e&a23")
            if flams and drum in ("snare", "tom_hi", "floor_tom_1") and random.random() < 0.4:
                grace = fromstring(GRACE_NOTE_XML)
                grace.insert(1, next(note.iter("unpitched")))
                result.append(grace)
        result.append(note)
    return result


def _get_drum(note: Element) -> str | None:
    return next((instrument.get("id") for instrument in note.iter("instrument")), None)
