"""Renders single drum bars with Verovio and resvg, with the x position of each stroke.

SVG lengths have SPACE units per staff space, and images SPACE_PX pixels.
"""

import io
import re
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from random import Random
from xml.etree.ElementTree import Element, fromstring, tostring

import matplotlib
import resvg_py
from PIL import Image

from pianoscript.drums.omr import staff
from pianoscript.export.engraver import get_engraver
from pianoscript.theory.drum_bar import DrumBar
from pianoscript.training.drums.omr.bars import choose_weighted, sample_meter
from pianoscript.training.drums.omr.musicxml import LabelledMeasure, build_random_score, sample_measure
from pianoscript.training.drums.omr.restyling import SPACE, find_groups, find_stem_lines, parse_numbers, restyle_svg

FONT_WEIGHTS = {"Bravura": 3, "Leipzig": 2, "Leland": 3, "Gootville": 2, "Petaluma": 1.5}
TEXT_FONTS = {
    "STIXGeneral": ("STIXGeneral", "STIXGeneralItalic", "STIXGeneralBol", "STIXGeneralBolIta", "DejaVuSans"),
    "DejaVu Serif": ("DejaVuSerif", "DejaVuSerif-Italic", "DejaVuSerif-BoldItalic", "DejaVuSans"),
    "DejaVu Sans": ("DejaVuSans", "DejaVuSans-Oblique"),
}
"""matplotlib's, so that the images are the same on every machine. DejaVu Sans has the note of a tempo mark."""
OVERSAMPLING = 1.5
"""The resolution of the rendered image, relative to the staff strip's."""
SPACE_PX = OVERSAMPLING * staff.SPACE
HEAD_WIDTH = 1.2 * SPACE
HEAD_CODE_PREFIXES = ("E0A", "E0B", "E0D", "E4E")
"""Of the SMuFL codes of noteheads and rests."""


@dataclass(frozen=True)
class EngravedBar:
    image: Image.Image
    """A clean strip, at OVERSAMPLING times the staff strip's resolution."""
    bar: DrumBar
    xs: tuple[float, ...]
    """The middle of each stroke's noteheads, in pixels."""


def engrave_random_bars(random: Random) -> list[EngravedBar]:
    """Engrave a system of one to three bars, and crop each as a user would: with a margin or part of the next."""
    meter, font = sample_meter(random), choose_weighted(random, FONT_WEIGHTS)
    bar_count = choose_weighted(random, {1: 6, 2: 2, 3: 1.5})
    measures = [sample_measure(random, meter, number + 1) for number in range(bar_count)]
    musicxml = build_random_score(random, measures, meter)
    get_engraver().load_musicxml(musicxml, {"font": font, **_sample_spacing_options(random, bar_count)})
    svg = fromstring(re.sub(r' xmlns(:xlink)?="[^"]*"|xlink:', "", get_engraver().render_svg(1)))
    lines = [
        parse_numbers(next(find_groups(measure, "staff"))[2].attrib["d"]) for measure in find_groups(svg, "measure")
    ]
    middle, note_xs = lines[0][1], _find_note_xs(svg)
    restyle_svg(random, svg, font, middle)
    left = lines[0][0] - 6 * SPACE
    image = _rasterize_svg(random, svg, left, lines[-1][2] + 6 * SPACE, middle)

    bars = []
    for index, (labelled_measure, (start, _, end, _)) in enumerate(zip(measures, lines, strict=True)):
        if not _is_engraved_correctly(labelled_measure, note_xs):
            continue
        xs, is_last = [note_xs[name] for name in labelled_measure.ids], end == lines[-1][2]
        left_margin = random.uniform(-0.3, 6) if index == 0 else random.choice([0.2, random.uniform(-0.4, 2.2)])
        right_margin = random.uniform(-0.3, 6) if is_last else random.choice([0.2, random.uniform(-0.4, 2.2)])
        left_edge = min(start - left_margin * SPACE, xs[0] - 0.8 * SPACE)
        right_edge = max(end + right_margin * SPACE, xs[-1] + 1.2 * SPACE)
        first, last, *pixels = ((x - left) * SPACE_PX / SPACE for x in (left_edge, right_edge, *xs))
        crop = image.crop((round(first), 0, round(last), image.height))
        bars.append(EngravedBar(crop, labelled_measure.bar, tuple(x - round(first) for x in pixels)))
    return bars


def _sample_spacing_options(random: Random, bar_count: int) -> dict[str, object]:
    if bar_count == 1 and random.random() < 0.4:  # Stretched over a page's width.
        page = {"pageWidth": random.randint(1000, 2200), "minLastJustification": 0, "breaks": "auto"}
        return {**page, "header": "none", "spacingNonLinear": random.uniform(0.4, 0.65)}
    return {
        "breaks": "none",
        "header": "none",
        "spacingLinear": random.uniform(0.17, 0.42),
        "spacingNonLinear": random.uniform(0.52, 0.62),
        "rightMarginNote": random.choice([0.1, 0.5, 1.0, 1.6]),
        "rightMarginRest": random.choice([0.1, 0.5, 1.0]),
        "rightMarginBarLine": random.uniform(0, 1.5),
        "rightMarginLeftBarLine": random.uniform(0.6, 2),
        "rightMarginMeterSig": random.uniform(0.6, 2),
        "beamMaxSlope": random.choice([0, 3, 10, 10, 20]),
        "tupletAngledOnBeams": random.random() < 0.5,
    }


def _find_note_xs(svg: Element) -> dict[str, float]:
    """Map each note or rest id to its x. A chord's x comes from its stem, because its heads can be displaced."""
    note_xs: dict[str, float] = {}
    for group in find_groups(svg, "chord", "note", "rest", "mRest"):
        notes = [note.get("id", "") for note in find_groups(group, "note", "rest", "mRest")]
        heads = (use for use in group.iter("use") if use.attrib["href"][1:4] in HEAD_CODE_PREFIXES)
        lefts, stems = [parse_numbers(head.attrib["transform"])[0] for head in heads], find_stem_lines(group)
        if lefts and notes[0] not in note_xs:
            x, root, _, tip = stems[0] if stems else (min(lefts), 0, 0, 1)
            note_xs |= dict.fromkeys(notes, x + (HEAD_WIDTH if tip > root else -HEAD_WIDTH) / 2)
    return note_xs


def _is_engraved_correctly(labelled_measure: LabelledMeasure, note_xs: dict[str, float]) -> bool:
    """Verovio sometimes drops a note from a beam that crosses a triplet, or draws two voices out of order."""
    xs = [note_xs.get(name, float("nan")) for name in labelled_measure.ids]
    return all(name in note_xs for name in labelled_measure.ids) and all(b - a > 0.9 * SPACE for a, b in pairwise(xs))


def _rasterize_svg(random: Random, svg: Element, left: float, right: float, middle: float) -> Image.Image:
    width, height = round((right - left) * SPACE_PX / SPACE), round(OVERSAMPLING * staff.HEIGHT)
    top = middle - staff.MIDDLE * SPACE / staff.SPACE
    next(find_groups(svg, "page-margin")).attrib.pop("transform")
    svg.attrib |= {"width": str(width), "height": str(height), "xmlns": "http://www.w3.org/2000/svg"}
    family = choose_weighted(random, dict(zip(TEXT_FONTS, (4, 1, 1), strict=True)))
    view = f"{left} {top} {width * SPACE / SPACE_PX} {height * SPACE / SPACE_PX}"
    next(svg.iterfind("svg")).attrib |= {"viewBox": view, "font-family": family}
    fonts = [str(Path(matplotlib.get_data_path(), "fonts", "ttf", f"{name}.ttf")) for name in TEXT_FONTS[family]]
    png = resvg_py.svg_to_bytes(tostring(svg, "unicode"), background="white", skip_system_fonts=True, font_files=fonts)
    return Image.open(io.BytesIO(png)).convert("L")
