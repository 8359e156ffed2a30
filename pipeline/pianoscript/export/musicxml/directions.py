"""Create the `<direction>` elements of any part. Each applies from the note that follows it in the measure."""

import xml.etree.ElementTree as ET
from fractions import Fraction
from typing import Literal

from pianoscript.core.performance import Meter

BEAT_UNITS = {Fraction(2): "half", Fraction(1): "quarter", Fraction(1, 2): "eighth"}
"""MusicXML's note types, by length in quarter notes."""
FONT_ATTRIBUTES = {
    "default": {},
    "italic": {"font-style": "italic"},
    "bold": {"font-weight": "bold", "font-style": "normal"},
}


def create_direction(
    tag: str, text: str | None = None, placement: Literal["above", "below"] = "above", /, **attributes: str
) -> ET.Element:
    """Return a direction of one `tag` element, which has `text` and `attributes`."""
    direction = ET.Element("direction", placement=placement)
    ET.SubElement(ET.SubElement(direction, "direction-type"), tag, attributes).text = text
    return direction


def create_words(text: str, font: Literal["default", "italic", "bold"] = "default") -> ET.Element:
    return create_direction("words", text, "above", **FONT_ATTRIBUTES[font])


def create_tempo(tempo_bpm: float, meter: Meter, feel: str | None = None) -> ET.Element:
    """Return a metronome mark, after the words `feel`. `tempo_bpm` counts beats, which in 6/8 are dotted quarters."""
    direction = create_direction("metronome")
    metronome = direction[0][0]
    undotted_quarters = meter.beat_quarters * Fraction(2, 3) if meter.compound else meter.beat_quarters
    ET.SubElement(metronome, "beat-unit").text = BEAT_UNITS[undotted_quarters]
    if meter.compound:
        ET.SubElement(metronome, "beat-unit-dot")
    ET.SubElement(metronome, "per-minute").text = str(round(tempo_bpm))
    if feel:
        direction.insert(0, create_words(feel, "bold")[0])
    ET.SubElement(direction, "sound", tempo=f"{tempo_bpm * float(meter.beat_quarters):g}")
    return direction
