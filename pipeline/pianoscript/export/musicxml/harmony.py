"""A chord symbol as a MusicXML `<harmony>`: a standard kind, and the degrees by which the chord differs from it."""

import xml.etree.ElementTree as ET

from pianoscript.theory.names import split_spelling
from pianoscript.theory.symbols import ChordSymbol

DEGREE_TYPES = {"+": "add", "-": "subtract", "~": "alter"}
KINDS = {
    "": "major", "add9": "major +9", "6": "major-sixth", "6/9": "major-sixth +9", "maj7": "major-seventh",
    "maj9": "major-ninth", "aug": "augmented", "m": "minor", "madd9": "minor +9", "m6": "minor-sixth",
    "m7": "minor-seventh", "m9": "minor-ninth", "m11": "minor-11th", "7": "dominant", "9": "dominant-ninth",
    "13": "dominant-13th", "7b9": "dominant +b9", "7#9": "dominant +#9", "7#5": "dominant ~#5",
    "7#9#5": "dominant +#9 ~#5", "sus2": "suspended-second", "sus4": "suspended-fourth", "7sus4": "dominant -3 +4",
    "9sus4": "dominant-ninth -3 +4", "13sus4": "dominant-ninth -3 +4 +13", "dim": "diminished",
    "m7b5": "half-diminished", "dim7": "diminished-seventh",
}  # fmt: skip
"""By suffix. Notation programs disagree on whether an added 7 is flat, so the kind always gives the seventh."""


def create_harmony(symbol: ChordSymbol) -> ET.Element:
    harmony, (kind, *alterations) = ET.Element("harmony", placement="above"), KINDS[symbol.quality.suffix].split()
    _add_pitch_class(harmony, "root", symbol.root)
    ET.SubElement(harmony, "kind", text=symbol.quality.suffix).text = kind
    if symbol.bass != symbol.root:
        _add_pitch_class(harmony, "bass", symbol.bass)
    for alteration in alterations:
        degree = ET.SubElement(harmony, "degree", {"print-object": "no"})  # The kind's text already shows it.
        ET.SubElement(degree, "degree-value").text = alteration.lstrip("+-~b#")
        ET.SubElement(degree, "degree-alter").text = str(alteration.count("#") - alteration.count("b"))
        ET.SubElement(degree, "degree-type").text = DEGREE_TYPES[alteration[0]]
    return harmony


def _add_pitch_class(harmony: ET.Element, tag: str, fifths: int) -> None:
    element, (letter, sharps) = ET.SubElement(harmony, tag), split_spelling(fifths)
    ET.SubElement(element, f"{tag}-step").text = letter
    if sharps:
        ET.SubElement(element, f"{tag}-alter").text = str(sharps)
