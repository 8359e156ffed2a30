"""Reads MusicXML the way a notation program would, independently of the code that wrote it."""

import xml.etree.ElementTree as ET
from collections import Counter
from dataclasses import dataclass
from fractions import Fraction

QUARTERS_BY_NOTE_TYPE = {
    name: Fraction(8, 2**i)
    for i, name in enumerate(["breve", "whole", "half", "quarter", "eighth", "16th", "32nd", "64th"])
}


@dataclass
class PrintedNote:
    bar: int
    staff: int
    start: Fraction
    """Quarter notes from the start of the score."""
    quarters: Fraction
    name: str
    pitch: int
    accidental: bool
    ties: set
    voice: str


def parse_printed_notes(musicxml):
    """Return the notes of `musicxml`. Assert that bars are full, values match durations and ties are paired."""
    notes, elapsed, divisions, bar_quarters = [], 0, None, None
    for index, measure in enumerate(ET.fromstring(musicxml).find("part").findall("measure")):
        divisions = int(measure.findtext("attributes/divisions", divisions))
        if (time := measure.find("attributes/time")) is not None:
            bar_quarters = Fraction(4 * int(time.findtext("beats")), int(time.findtext("beat-type")))
        position, start, staff_ends = Fraction(0), Fraction(0), {}
        for element in measure:
            quarters = Fraction(element.findtext("duration", "0")) / divisions
            if element.tag == "backup":
                position -= quarters
            elif element.tag in ("note", "forward"):
                if element.find("chord") is None:
                    start, position = position, position + quarters
                if element.tag == "note":
                    staff_ends[element.findtext("staff")] = max(position, staff_ends.get(element.findtext("staff"), 0))
                if element.find("pitch") is not None and quarters:
                    assert _parse_note_value(element) == quarters, f"bar {index}: a note's value is not its duration"
                    notes.append(_parse_note(element, index, elapsed + start, quarters))
        assert staff_ends["1"] == staff_ends["2"], f"bar {index}: the staves differ in length"
        assert staff_ends["1"] == bar_quarters or (
            measure.get("implicit") == "yes" and staff_ends["1"] < bar_quarters
        ), f"bar {index} is not full"
        elapsed += staff_ends["1"]
    tie_starts = Counter((n.voice, n.name, n.start + n.quarters) for n in notes if "start" in n.ties)
    assert tie_starts == Counter((n.voice, n.name, n.start) for n in notes if "stop" in n.ties), "a tie is unpaired"
    return notes


def drop_tied_notes(notes):
    return [note for note in notes if "stop" not in note.ties]


def _parse_note_value(element):
    ratio = Fraction(
        int(element.findtext("time-modification/normal-notes", 1)),
        int(element.findtext("time-modification/actual-notes", 1)),
    )
    return QUARTERS_BY_NOTE_TYPE[element.findtext("type")] * (2 - Fraction(1, 2 ** len(element.findall("dot")))) * ratio


def _parse_note(element, bar, start, quarters):
    step, octave = element.findtext("pitch/step"), int(element.findtext("pitch/octave"))
    alter = int(element.findtext("pitch/alter", 0))
    return PrintedNote(
        bar,
        int(element.findtext("staff")),
        start,
        quarters,
        f"{step}{'#' * alter}{'b' * -alter}{octave}",
        12 * (octave + 1) + "C D EF G A B".index(step) + alter,
        element.find("accidental") is not None,
        {tie.get("type") for tie in element.findall("tie")},
        element.findtext("voice"),
    )
