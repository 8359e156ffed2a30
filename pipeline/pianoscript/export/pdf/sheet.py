"""A canvas of text and lines for the chord chart and the voicing table.

Coordinates and sizes are in points, from the top left corner of the page. Text is positioned by its baseline.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from xml.sax.saxutils import escape

from pianoscript.export.chart_labels import split_symbol
from pianoscript.export.pdf.fonts import MUSIC_FONT, TEXT_FONT, measure_text_em
from pianoscript.export.pdf.renderer import PAGE_SIZES_PT, PageHeading, PdfPage, render_pdf
from pianoscript.notation.model import Paper
from pianoscript.theory.names import to_unicode_accidentals
from pianoscript.theory.symbols import ChordSymbol

MARGIN_PT = 42
BLACK, GREY = "#000", "#555"
ACCIDENTAL_WIDTH_EM, ACCIDENTAL_SCALE, ACCIDENTAL_OFFSET_EM = 0.42, 1.2, 0.04
"""A root's flat is large and on the baseline, so that B flat 9 cannot be read as B with a flat ninth."""


@dataclass(frozen=True)
class TextRun:
    text: str
    scale: float = 1.0
    """Relative to the font size of the line."""
    rise_em: float = 0.0
    has_accidentals: bool = False
    """Whether `b` and `#` are drawn as a flat and a sharp."""

    def split_segments(self) -> list[tuple[str, bool, float]]:
        """Return (text, is_accidental, width in ems of the line) for each accidental and the text between them."""
        texts = re.findall(r"[b#]|[^b#]+", self.text) if self.has_accidentals else [self.text]
        return [
            (to_unicode_accidentals(text), True, self.scale * ACCIDENTAL_WIDTH_EM)
            if self.has_accidentals and text in ("b", "#")
            else (text, False, self.scale * measure_text_em(text))
            for text in texts
        ]


def create_symbol_runs(symbol: ChordSymbol, *, numbers: bool) -> list[TextRun]:
    root, suffix, bass = split_symbol(symbol, numbers=numbers)
    runs = [TextRun(root, has_accidentals=True), TextRun(suffix, 0.7, 0.28, has_accidentals=True)]
    return [*runs, TextRun(f"/{bass}", 0.9, has_accidentals=True)] if bass else runs


def measure_runs_em(runs: Sequence[TextRun]) -> float:
    return sum(width_em for run in runs for _, _, width_em in run.split_segments())


class Sheet:
    """Pages under `title` and `subtitle`. Callers draw between `left` and `right`, and advance `y`."""

    def __init__(self, paper: Paper, title: str, subtitle: Sequence[TextRun]) -> None:
        self._paper, self._title = paper, title
        self._width, self._height = PAGE_SIZES_PT[paper]
        self.left, self.right, self.y = MARGIN_PT, self._width - MARGIN_PT, MARGIN_PT + 18.0
        self.pages: list[list[str]] = [[]]
        self._headings = [PageHeading(title, self.left, self.y, self.right - self.left, 22, weight="bold")]
        self.draw_text(subtitle, self.left, self.y + 19, 12, colour=GREY, max_width=self.right - self.left)
        self.y += 32

    def ensure_space(self, height: float) -> bool:
        """Start a new page if `height` does not fit below `y`, and return whether it did."""
        if self.y + height <= self._height - MARGIN_PT:
            return False
        self.pages.append([])
        text = f"{self._title}, page {len(self.pages)}"
        self._headings.append(PageHeading(text, self.left, MARGIN_PT, self.right - self.left, 9, colour=GREY))
        self.y = MARGIN_PT + 10
        return True

    def draw_text(
        self,
        runs: Sequence[TextRun],
        x: float,
        y: float,
        size: float,
        *,
        bold: bool = False,
        colour: str = BLACK,
        max_width: float = math.inf,
    ) -> float:
        """Draw `runs`, reducing `size` to fit `max_width`, and return the x coordinate of their end."""
        size = min(size, max_width / (measure_runs_em(runs) or 1))
        for run in runs:
            for text, is_accidental, width_em in run.split_segments():
                if is_accidental:
                    font, weight, scale, offset = MUSIC_FONT, "normal", ACCIDENTAL_SCALE, ACCIDENTAL_OFFSET_EM * size
                else:
                    font, weight, scale, offset = TEXT_FONT, "bold" if bold else "normal", 1, 0
                self.pages[-1].append(
                    f'<text x="{x + offset:.1f}" y="{y + offset - size * run.rise_em:.1f}" font-family="{font}" '
                    f'font-weight="{weight}" font-size="{size * run.scale * scale:.1f}" fill="{colour}" '
                    f'xml:space="preserve">{escape(text)}</text>'
                )
                x += width_em * size
        return x

    def draw_line(self, x1: float, y1: float, x2: float, y2: float, width: float = 0.7, colour: str = BLACK) -> None:
        self.pages[-1].append(
            f'<path d="M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}" stroke="{colour}" stroke-width="{width}" '
            'stroke-linecap="round"/>'
        )

    def to_pdf(self) -> bytes:
        start_tag = f'<svg xmlns="http://www.w3.org/2000/svg" width="{self._width}" height="{self._height}">'
        svgs = [start_tag + "".join(elements) + "</svg>" for elements in self.pages]
        return render_pdf(list(map(PdfPage, svgs, self._headings, strict=True)), self._paper, self._title)
