"""Render SVG pages as one PDF with Typst. Lengths are in points, from the top left corner of the page.

Typst sets the titles itself, because its SVG renderer omits text that it cannot shape with one font at a time.
User text reaches Typst only as JSON data, never as markup.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Literal

import typst

from pianoscript.export.pdf.fonts import TEXT_FONT, select_fonts
from pianoscript.notation.model import Paper

PAGE_SIZES_PT: dict[Paper, tuple[float, float]] = {"a4": (595.28, 841.89), "letter": (612, 792)}
TEMPLATE = b"""
#let data = json(bytes(sys.inputs.data))
#set document(title: data.title, date: none, keywords: "PianoScript")
#set page(width: data.size_pt.at(0) * 1pt, height: data.size_pt.at(1) * 1pt, margin: 0pt)
#set text(font: data.font, top-edge: "baseline", bottom-edge: "baseline")
#let draw-heading(line) = context {
  let styled(size) = text(line.text, size: size * 1pt, weight: line.weight, fill: rgb(line.colour))
  let natural-width = measure(styled(line.size_pt)).width.pt()
  let width = calc.min(natural-width, line.max_width_pt)
  let left = line.left_pt + if line.is_centred { (line.max_width_pt - width) / 2 } else { 0 }
  let size = if width < natural-width { line.size_pt * width / natural-width } else { line.size_pt }
  place(top + start, dx: left * 1pt, dy: line.baseline_pt * 1pt, box(width: (width + 1) * 1pt, styled(size)))
}
#for content in data.pages {
  page({
    if content.heading != none { draw-heading(content.heading) }
    place(image(bytes(content.svg), format: "svg", width: 100%, height: 100%, fit: "stretch"))
  })
}
"""


@dataclass(frozen=True)
class PageHeading:
    """One line of text in any script, which shrinks from `size_pt` to fit `max_width_pt`."""

    text: str
    left_pt: float
    baseline_pt: float
    max_width_pt: float
    size_pt: float
    is_centred: bool = False
    weight: Literal["regular", "bold"] = "regular"
    colour: str = "#000"


@dataclass(frozen=True)
class PdfPage:
    svg: str
    """Scaled to fill the page."""
    heading: PageHeading | None = None


def render_pdf(pages: Sequence[PdfPage], paper: Paper, title: str) -> bytes:
    """Return a PDF of `pages`, with `title` in its metadata. Equal arguments give equal bytes."""
    data = {"title": title, "font": TEXT_FONT, "size_pt": PAGE_SIZES_PT[paper], "pages": list(map(asdict, pages))}
    inputs = {"data": json.dumps(data)}
    return typst.compile(TEMPLATE, font_paths=select_fonts(title), sys_inputs=inputs, pdf_tags=False)
