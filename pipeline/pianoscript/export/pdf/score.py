"""score.pdf and drums.pdf: MusicXML engraved on paper. Lengths are in Verovio's units unless a name ends in `_pt`.

`on_progress` receives the fraction of the pages engraved, from 0 to 1.
"""

import re
import xml.etree.ElementTree as ET
from collections.abc import Callable, Mapping

from pianoscript.export.drum_engraving import DRUM_OPTIONS, prepare_drum_chart
from pianoscript.export.engraver import Engraver
from pianoscript.export.pdf.fonts import MUSIC_FONT, TEXT_FONT
from pianoscript.export.pdf.renderer import PAGE_SIZES_PT, PageHeading, PdfPage, render_pdf
from pianoscript.notation.model import Paper

UNITS_PER_POINT = 3.76
"""Verovio's unit is nominally 0.1 mm. Its page is slightly larger than the paper, so a staff is 6.75 mm high."""
TITLE_MARGIN_PT, TITLE_BASELINE_PT, TITLE_SIZE_PT = 40, 40, 19
DRUM_LINE_WIDTH = 1900
NOTE_GLYPHS, DOT_GLYPH = {"half": "\ueca3", "quarter": "\ueca5", "eighth": "\ueca7"}, "\u00a0\uecb7"
"""SMuFL's metronome marks."""
PAGE_OPTIONS = {
    "pageMarginLeft": 150,
    "pageMarginRight": 120,
    "pageMarginTop": 110,
    "pageMarginBottom": 110,
    "spacingSystem": 7,
    "spacingLinear": 0.32,
    "bottomMarginHeader": 6,
}


def draw_score_pdf(
    musicxml: str, title: str, paper: Paper, on_progress: Callable[[float], None] = lambda fraction: None
) -> bytes:
    return _engrave_pdf(_convert_tempo_to_rehearsal_mark(musicxml), title, paper, PAGE_OPTIONS, on_progress)


def draw_drum_chart_pdf(musicxml: str, title: str, paper: Paper) -> bytes:
    return _engrave_pdf(prepare_drum_chart(musicxml, DRUM_LINE_WIDTH), title, paper, PAGE_OPTIONS | DRUM_OPTIONS)


def _engrave_pdf(
    musicxml: str,
    title: str,
    paper: Paper,
    options: Mapping[str, object],
    on_progress: Callable[[float], None] = lambda fraction: None,
) -> bytes:
    engraver, (width, height) = Engraver(), (round(length_pt * UNITS_PER_POINT) for length_pt in PAGE_SIZES_PT[paper])
    page_count = engraver.load_musicxml(musicxml, {**options, "pageWidth": width, "pageHeight": height})
    title_width_pt = PAGE_SIZES_PT[paper][0] - 2 * TITLE_MARGIN_PT
    heading = PageHeading(title, TITLE_MARGIN_PT, TITLE_BASELINE_PT, title_width_pt, TITLE_SIZE_PT, is_centred=True)
    pages = []
    for number in range(1, page_count + 1):
        # The PDF renderer would count a <title> as part of the text around it.
        svg = re.sub(r"<title\b[^<]*</title>", "", engraver.render_svg(number)).replace("Times, serif", TEXT_FONT)
        pages.append(PdfPage(_adapt_first_page(svg), heading) if number == 1 else PdfPage(svg))
        on_progress(number / page_count)
    return render_pdf(pages, paper, title)


def _convert_tempo_to_rehearsal_mark(musicxml: str) -> str:
    """Verovio stacks chord symbols above a tempo mark, but below a rehearsal mark."""

    def convert_tempo(match: re.Match[str]) -> str:
        tempo = ET.fromstring(match[0])
        note = NOTE_GLYPHS[tempo.findtext(".//beat-unit", "")] + (DOT_GLYPH if "<beat-unit-dot" in match[0] else "")
        text = f"{tempo.findtext('.//words', '')}\u00a0\u00a0{note} = {tempo.findtext('.//per-minute')}".lstrip()
        mark = f'<direction-type><rehearsal enclosure="none">{text}</rehearsal></direction-type>'
        return f'<direction placement="above">{mark}<staff>1</staff></direction>'

    pattern = r"<direction (?:(?!</direction>).)*<metronome>.*?</direction>"
    return re.sub(pattern, convert_tempo, musicxml, count=1, flags=re.DOTALL)


def _adapt_first_page(svg: str) -> str:
    """Remove Verovio's title, which a PageHeading replaces, and left-align the tempo, with its note in MUSIC_FONT."""
    svg = re.sub(r'(class="pgHead[^>]*>).*?</text>', r"\1", svg, count=1)
    music_span = rf'<tspan font-family="{MUSIC_FONT}" font-weight="normal" font-size="150%">\g<0></tspan>'
    svg = re.sub("[\ueca3-\uecb7]", music_span, svg)
    return re.sub(r'(class="reh"[^>]*><text [^>]*text-anchor=")middle', r"\1start", svg, count=1)
