"""Engrave an excerpt as one SVG of evenly filled lines, so that consecutive pages read as one score.

Widths are in tenths of a millimetre, where a staff is 72 high. SVG coordinates are ten times finer.
"""

import re
import xml.etree.ElementTree as ET
from collections.abc import Iterator

from pianoscript.export.chart_labels import split_symbol
from pianoscript.export.engraver import get_engraver
from pianoscript.export.line_breaks import choose_line_starts
from pianoscript.export.musicxml.ids import format_chord_id
from pianoscript.export.musicxml.piano import build_piano_score
from pianoscript.export.practice.excerpts import Excerpt
from pianoscript.notation.model import Score
from pianoscript.theory.names import to_unicode_accidentals

MARGINS = {"pageMarginLeft": 34, "pageMarginRight": 8, "pageMarginTop": 20, "pageMarginBottom": 10}
SCREEN_OPTIONS = MARGINS | {
    "header": "none",
    "pageHeight": 60000,
    "adjustPageHeight": True,
    "spacingSystem": 6,
    "spacingLinear": 0.25,
    "minLastJustification": 0,
    "svgViewBox": True,
    "svgAdditionalAttribute": ["measure@n", "staff@n"],
}
CLEF_WIDTH, ACCIDENTAL_WIDTH = 70, 20
"""The widths of the clef and of each accidental of the key signature, at the start of a line."""
BREAK_COSTS = (0, 0.25, 0.15, 0.25)
"""For starting a line on each bar of a four-bar phrase, relative to 1 for an empty line."""
SYMBOL_FONT_SIZE_PX = 395
BAR_PADDING_PX = 500
"""The space that a bar needs before its first note, in SVG coordinates."""
SYMBOL_PATTERN = re.compile(r'<g id="[^"]*" class="harm">(<text [^>]*) font-size="0px">.*?</text>')


def engrave_page_svg(excerpt: Excerpt, width: int) -> str:
    """Return the SVG of the page's bars at `width`, without the context bars."""
    root, page_indices = build_piano_score(excerpt.score, ""), excerpt.page_indices
    parts = [part.findall("measure") for part in root.findall("part")]
    for measures in parts:
        for number, measure in enumerate(measures, excerpt.first_bar_number):
            measure.set("number", str(number))
    for tempo in parts[0][0].findall("direction/sound[@tempo]/.."):  # The page displays it beside the title.
        parts[0][0].remove(tempo)
    for suffix in root.iter("kind"):  # Reserves space for the browser's font, which is wider than Verovio's.
        suffix.set("text", suffix.attrib["text"] + "i")

    accidental_count = max(abs(bar.key.fifths) for bar in excerpt.score.bars)
    margin_width = MARGINS["pageMarginLeft"] + MARGINS["pageMarginRight"]
    line_width = width - margin_width - CLEF_WIDTH - ACCIDENTAL_WIDTH * accidental_count
    widths = _measure_bar_widths(root)[page_indices[0] : page_indices[-1] + 1]
    costs = [BREAK_COSTS[(excerpt.first_bar_number + index - 1) % 4] for index in page_indices]
    breaks = {page_indices[first]: "new-system" for first in choose_line_starts(widths, line_width, costs)}
    for index, kind in (breaks | {page_indices[0]: "new-page", page_indices[-1] + 1: "new-page"}).items():
        for measures in parts:
            if 0 < index < len(measures):
                measures[index].insert(0, ET.Element("print", {kind: "yes"}))
    options = SCREEN_OPTIONS | {"breaks": "encoded", "pageWidth": width, "xmlIdSeed": excerpt.first_bar_number + 2}
    get_engraver().load_musicxml(ET.tostring(root, encoding="unicode"), options)
    svg = get_engraver().render_svg(2 if page_indices[0] else 1)
    ids = (harmony.attrib["id"] for index in page_indices for harmony in parts[0][index].iter("harmony"))
    return _replace_chord_symbols(svg, ids, excerpt.score)


def _replace_chord_symbols(svg: str, ids: Iterator[str], score: Score) -> str:
    """Verovio omits their ids, needs a music font for their flats, and has no Nashville numbers."""
    symbols = {format_chord_id(chord): score.get_display_symbol(chord) for chord in score.chords}

    def format_symbol(match: re.Match[str]) -> str:
        parts = split_symbol(symbols[symbol_id := next(ids)], numbers=score.style.symbols == "numbers")
        root, suffix, bass = (to_unicode_accidentals(part) for part in parts)
        rise = 0.25 * SYMBOL_FONT_SIZE_PX if suffix else 0
        return (
            f'<g id="{symbol_id}" class="harm">{match[1]} font-size="{SYMBOL_FONT_SIZE_PX}px">{root}'
            f'<tspan dy="{-rise:.0f}" font-size="72%">{suffix}</tspan>'
            f'<tspan dy="{rise:.0f}" font-size="90%">{"/" + bass if bass else ""}</tspan></text>'
        )

    return SYMBOL_PATTERN.sub(format_symbol, svg)


def _measure_bar_widths(root: ET.Element) -> list[float]:
    """Return each bar's width on an unbroken line, from its first note or rest to exclude the signatures."""
    get_engraver().load_musicxml(ET.tostring(root, encoding="unicode"), SCREEN_OPTIONS | {"breaks": "none"})
    widths = []
    for bar in get_engraver().render_svg(1).split('class="measure"')[1:]:
        left, right = map(int, re.findall(r'd="M(\d+) \d+ L(\d+)', bar)[0])
        note_xs = [int(x) for x in re.findall(r'class="(?:notehead|rest)"[^>]*><use[^>]*translate\((\d+)', bar)]
        widths.append((right - max(left, min(note_xs, default=0) - BAR_PADDING_PX)) / 10)
    return widths
