"""The MusicXML document around the measures: title, part list and serialization."""

import xml.etree.ElementTree as ET
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

XML_PROLOG = (
    '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE score-partwise PUBLIC '
    '"-//Recordare//DTD MusicXML 4.0 Partwise//EN" "http://www.musicxml.org/dtds/partwise.dtd">\n'
)


@dataclass(frozen=True)
class PartInstrument:
    id: str
    name: str
    midi_settings: Mapping[str, int]
    """The children of `<midi-instrument>`, by tag. MusicXML counts channels, programs and keys from 1."""


def create_score(title: str | None) -> ET.Element:
    """Return a `<score-partwise>` without parts."""
    root = ET.Element("score-partwise", version="4.0")
    if title is not None:
        ET.SubElement(ET.SubElement(root, "work"), "work-title").text = title
    ET.SubElement(ET.SubElement(ET.SubElement(root, "identification"), "encoding"), "software").text = "PianoScript"
    ET.SubElement(root, "part-list")
    return root


def add_part(
    root: ET.Element, part_id: str, name: str, instruments: Sequence[PartInstrument], *, print_name: bool = False
) -> ET.Element:
    """Declare a part in the part list of `root`, and return its empty `<part>`."""
    declaration = ET.SubElement(next(root.iter("part-list")), "score-part", id=part_id)
    ET.SubElement(declaration, "part-name", {"print-object": "yes" if print_name else "no"}).text = name
    for instrument in instruments:
        score_instrument = ET.SubElement(declaration, "score-instrument", id=instrument.id)
        ET.SubElement(score_instrument, "instrument-name").text = instrument.name
    for instrument in instruments:
        midi_instrument = ET.SubElement(declaration, "midi-instrument", id=instrument.id)
        for tag, value in instrument.midi_settings.items():
            ET.SubElement(midi_instrument, tag).text = str(value)
    return ET.SubElement(root, "part", id=part_id)


def serialize_score(root: ET.Element) -> str:
    """Indent `root` in place, and return the text of the file."""
    ET.indent(root, " ")
    return XML_PROLOG + ET.tostring(root, encoding="unicode") + "\n"
