"""Adapt drum MusicXML for Verovio: choose line breaks, and append a legend of the drums.

Widths are in tenths of a millimetre, where a staff is 72 high.
"""

import xml.etree.ElementTree as ET
from fractions import Fraction
from itertools import accumulate

from pianoscript.export.engraver import get_engraver
from pianoscript.export.line_breaks import choose_line_starts
from pianoscript.export.musicxml.directions import create_words
from pianoscript.export.musicxml.drums import DIVISIONS, export_drum_voice, export_measure_rest
from pianoscript.theory.drum_bar import Stroke
from pianoscript.theory.drum_kit import KIT

DRUM_OPTIONS = {
    "breaks": "line",
    "spacingLinear": 0.18,
    "lyricSize": 3.4,
    "measureMinWidth": 22,
    "multiRestStyle": "block",
}
SCREEN_OPTIONS = {
    "header": "none",
    "pageHeight": 60000,
    "adjustPageHeight": True,
    "svgViewBox": True,
    "spacingSystem": 5,
    **{f"pageMargin{side}": 30 for side in ("Left", "Right", "Top", "Bottom")},
    "breaks": "encoded",
}
CLEF_WIDTH, BAR_WIDTH, STROKE_WIDTH, LETTER_WIDTH = 130, 70, 36, 17
MIN_STROKES_PER_BAR = 4
"""A bar with fewer strokes is as wide as one with this many."""
MID_SECTION_BREAK_COST, SIMILE_BREAK_COST = 0.45, 0.8
"""For starting a line inside a section, and on a % sign, relative to 1 for an empty line."""
SIMILE_STOP_XML = '<attributes><measure-style><measure-repeat type="stop"/></measure-style></attributes>'


def engrave_drum_chart_svg(musicxml: str, width: int) -> str:
    """Return the whole chart as one SVG of `width`, without the title. The measures retain their ids."""
    options = DRUM_OPTIONS | SCREEN_OPTIONS | {"pageWidth": width}
    get_engraver().load_musicxml(prepare_drum_chart(musicxml, width - CLEF_WIDTH), options)
    return get_engraver().render_svg(1)


def prepare_drum_chart(musicxml: str, line_width: int) -> str:
    """Return `musicxml` with breaks for lines of `line_width`, the legend, and workarounds for Verovio."""
    root = ET.fromstring(musicxml)
    (part,), widths, break_costs = root.findall("part"), list[float](), list[float]()
    printed_measures, is_simile, rest_bars_left = list[ET.Element](), False, 0
    for measure in part:
        if (simile := measure.find(".//measure-repeat")) is not None:
            is_simile = simile.get("type") == "start"
        if is_simile:
            _replace_notes_with_rest(measure)
        if rest_bars_left := max(0, rest_bars_left - 1):
            printed_measures[-1][-1:-1] = measure.findall("barline")
            continue
        if rest_bars_left := int(measure.findtext(".//multiple-rest", "0")):
            _move_multiple_rest_last(measure)
        section_breaks = measure.findall("print")
        measure[:] = [child for child in measure if child not in section_breaks]
        printed_measures.append(measure)
        widths.append(BAR_WIDTH + STROKE_WIDTH * max(MIN_STROKES_PER_BAR, len(_find_note_ends(measure))))
        break_costs.append(0 if section_breaks else SIMILE_BREAK_COST if is_simile else MID_SECTION_BREAK_COST)
    for index in choose_line_starts(widths, line_width, break_costs)[1:]:
        printed_measures[index].insert(0, ET.Element("print", {"new-system": "yes"}))
    for tempo in part.iterfind("measure/direction/sound[@tempo]/.."):
        _convert_tempo_to_words(tempo)
    _append_legend(part, line_width)
    return ET.tostring(root, encoding="unicode")


def _find_note_ends(measure: ET.Element) -> set[int]:
    """Return the distinct times, in divisions, at which the notes and rests of `measure` end."""
    steps = [
        int(child.findtext("duration", "0")) * (-1 if child.tag == "backup" else 1)
        for child in measure
        if child.find("chord") is None
    ]
    return set(accumulate(steps)) - {0}


def _replace_notes_with_rest(measure: ET.Element) -> None:
    """Verovio draws a % for each voice of a simile, and gives such a bar no width."""
    rest = export_measure_rest(Fraction(max(_find_note_ends(measure)), DIVISIONS))
    other_children = [child for child in measure if child.tag not in ("note", "backup", "direction")]
    measure[:] = sorted([*other_children, rest], key=lambda child: child.tag == "barline")


def _move_multiple_rest_last(measure: ET.Element) -> None:
    """Verovio ignores everything after `<multiple-rest>` in its measure: the tempo, the section and the barline."""
    (attributes,), (style,) = measure.findall("attributes"), measure.findall(".//multiple-rest/..")
    attributes.remove(style)
    measure[:] = [child for child in measure if child.tag != "note"]
    ET.SubElement(measure, "attributes").append(style)


def _convert_tempo_to_words(tempo: ET.Element) -> None:
    """A metronome mark's note would need a music font, which browsers lack."""
    texts = [*(feel.text for feel in tempo.iter("words")), f"{tempo.findtext('.//per-minute')} bpm"]
    tempo[:] = [*create_words(" · ".join(filter(None, texts))), *tempo.findall("sound")]


def _append_legend(part: ET.Element, line_width: int) -> None:
    """Append each used drum with its name. The MusicXML file has no legend, because notation programs would play it."""
    used_drums = {instrument.get("id") for instrument in part.iter("instrument")}
    drums = sorted((drum for drum in KIT if drum in used_drums), key=lambda drum: KIT[drum].steps)
    widths = [LETTER_WIDTH * (len(KIT[drum].name) + 3) for drum in drums]
    line_starts = choose_line_starts(widths, line_width, [0.0] * len(drums))
    for index, drum in enumerate(drums):
        if index in line_starts:
            measure = ET.SubElement(part, "measure", number="", implicit="yes")
            ET.SubElement(measure, "print", {"new-system": "yes"})
            measure.append(ET.fromstring(SIMILE_STOP_XML))
        measure.extend(export_drum_voice((Stroke("quarter", (drum,)),), 1, "none", Fraction(1)))
        padding = "\u00a0" * (1 + len(KIT[drum].name) // 5)  # A browser's font may be wider than Verovio's.
        ET.SubElement(ET.SubElement(measure[-1], "lyric"), "text").text = padding + KIT[drum].name + padding
