"""Randomises Verovio's SVG to resemble other engravers, because its five fonts share one house style.

Lengths are SVG units, SPACE per staff space; inside a glyph a space is 250. `middle` is the middle line's y.
"""

import re
from collections.abc import Iterator
from functools import cache
from random import Random
from xml.etree.ElementTree import Element, SubElement, fromstring, parse

from pianoscript.export.engraver import VEROVIO_DATA_DIRECTORY

SPACE = 180
X_HEAD, HALF_X, WHOLE_X, CIRCLED_X = "E0A9", "E0B6", "E0B5", "E0B3"
BLACK_HEAD, DIAMOND, OPEN = "E0A4", "E0DB", "E5E7"
OUTLINE = 'fill="none" stroke="black" stroke-linejoin="round"'


def find_groups(parent: Element, *kinds: str) -> Iterator[Element]:
    return (group for group in parent.iter("g") if group.get("class", "").partition(" ")[0] in kinds)


def parse_numbers(text: str) -> list[float]:
    return [float(number) for number in re.findall(r"-?[\d.]+", text)]


def find_stem_lines(parent: Element) -> list[list[float]]:
    """Return each stem's x and y at its root, then at its tip."""
    return [parse_numbers(line.attrib["d"]) for stem in find_groups(parent, "stem") for line in stem.findall("path")]


def restyle_svg(random: Random, svg: Element, font: str, middle: float) -> None:
    """Modify `svg`, which was engraved in `font`, in place."""
    _draw_missing_heads(random, svg, font)
    for span in svg.iterfind(f".//tspan[@font-family='{font}']"):  # A tempo's note, in a font that resvg lacks.
        span.text, span.attrib = "♩", {"font-family": "DejaVu Sans", "font-size": f"{random.uniform(500, 750)}px"}
    if random.random() < 0.15:
        return
    _redraw_glyphs(random, svg, font)
    _vary_stroke_widths(random, svg)
    _vary_stem_lengths(random, svg, middle)
    _displace_symbols(random, svg, middle)
    _vary_triplets(random, svg, middle)
    _remove_clef_gap(random, svg)


def _draw_missing_heads(random: Random, svg: Element, font: str) -> None:
    """Verovio draws a cowbell and a rimshot as ordinary notes."""
    width, half_height, slash = _get_head_width(font), random.uniform(110, 135), random.uniform(40, 90)
    rise, stroke_width = random.uniform(110, 170), random.uniform(22, 45)
    for note in find_groups(svg, "note"):
        drum = note.get("id", "").partition(".")[0]
        if drum not in ("cowbell", "snare_rimshot"):
            continue
        head = next(find_groups(note, "notehead"))
        glyph = head[0]
        shape = SubElement(head, "g", transform=glyph.attrib["transform"])
        if drum == "cowbell":
            paint = "" if BLACK_HEAD in glyph.attrib["href"] else f'{OUTLINE} stroke-width="{stroke_width}"'
            shape.append(fromstring(f'<path d="M0 {half_height} H{width} L{width / 2} {-half_height}z" {paint}/>'))
            head.remove(glyph)
        else:
            line = f"M{-slash} {rise} L{width + slash} {-rise}"
            SubElement(shape, "path", {"d": line, "stroke-width": str(stroke_width)})


def _redraw_glyphs(random: Random, svg: Element, font: str) -> None:
    width, outline_width = _get_head_width(font), random.choice([1, 1, 8, 16])
    for glyph in next(svg.iter("defs")):
        code = glyph.attrib["id"][:4]
        if random.random() < 0.6 and (shape := _draw_glyph(random, code, width)):
            glyph[:] = fromstring(f"<g>{shape}</g>")
        spread = 0.06 if code.startswith(("E0A", "E0B", "E0D")) else 0.18
        x_scale, y_scale = (random.uniform(1 - spread, 1 + spread) for _ in range(2))
        glyph.attrib |= {"transform": f"scale({x_scale} {y_scale})", "stroke-width": str(outline_width)}


def _draw_glyph(random: Random, code: str, width: float) -> str | None:
    """Return SVG with random proportions for the SMuFL `code`, if its shape varies much between engravers."""
    half_height, stroke_width = random.uniform(100, 135), random.uniform(22, 75)
    cap, inset = random.choice(["round", "butt", "square"]), stroke_width * 0.4

    def draw_cross(left: float, right: float, top: float, stroke_width: float) -> str:
        lines = f"M{left} {top} L{right} {-top} M{left} {-top} L{right} {top}"
        return f'<path d="{lines}" stroke-width="{stroke_width}" stroke-linecap="{cap}"/>'

    if code == X_HEAD:
        return draw_cross(inset, width - inset, half_height - inset / 2, stroke_width)
    if code in (HALF_X, WHOLE_X):
        wide = width * (random.uniform(1.15, 1.45) if code == WHOLE_X else random.uniform(1, 1.15))
        arm, reach = random.uniform(0.3, 0.5), random.uniform(0.3, 0.5)
        quarter = [(0, reach), (1 - arm, 1), (1, 1 - arm), (reach * 0.9, 0)]
        right = quarter + [(x, -y) for x, y in quarter[::-1]]
        outline = right + [(-x, y) for x, y in right[::-1]]
        points = " ".join(f"{wide / 2 * (1 + x)},{half_height * y}" for x, y in outline)
        return f'<polygon points="{points}" {OUTLINE} stroke-width="{random.uniform(18, 36)}"/>'
    if code == CIRCLED_X:
        center, radius, stroke_width = width / 2 - 10, random.uniform(120, 160), random.uniform(18, 38)
        ring = f'<circle cx="{center}" r="{radius}" {OUTLINE} stroke-width="{stroke_width}"/>'
        return ring + draw_cross(center - 0.7 * radius, center + 0.7 * radius, 0.7 * radius, stroke_width)
    if code == DIAMOND:
        lean = random.choice([0, random.uniform(0.3, 0.9)])
        top, side = width / 2 * (1 - lean / 3), lean * half_height
        return f'<polygon points="0,{side} {top},{-half_height} {width},{-side} {width - top},{half_height}"/>'
    if code == OPEN:
        radius, stroke_width = random.uniform(65, 140), random.uniform(20, 42)
        size = f'rx="{radius * random.uniform(0.75, 1)}" ry="{radius}"'
        return f'<ellipse cx="150" cy="{-random.uniform(130, 260)}" {size} {OUTLINE} stroke-width="{stroke_width}"/>'
    if code.startswith("E88"):
        face = f'font-style="{random.choice(["italic", "italic", "normal"])}" font-size="{random.uniform(400, 580)}"'
        return f'<text {face} font-weight="{random.choice(["normal", "normal", "bold"])}">{code[3]}</text>'
    return None


def _vary_stroke_widths(random: Random, svg: Element) -> None:
    for kind, min_width, max_width in (("staff", 9, 30), ("stem", 12, 32), ("ledgerLines", 16, 40)):
        stroke_width = str(random.uniform(min_width, max_width))
        for group in find_groups(svg, kind):
            for line in group.findall("path"):
                line.set("stroke-width", stroke_width)
    beam_width, bracket_width = str(random.choice([1, 1, 8, 16])), str(random.uniform(10, 26))
    for polygon in (polygon for beam in find_groups(svg, "beam") for polygon in beam.findall("polygon")):
        polygon.set("stroke-width", beam_width)
    for line in svg.iter("polyline"):
        line.set("stroke-width", bracket_width)
    radius, extension = str(random.uniform(28, 50)), random.uniform(-15, 45)
    for dot in (dot for dots in find_groups(svg, "dots") for dot in dots):
        dot.attrib |= {"rx": radius, "ry": radius}
    for line in (line for lines in find_groups(svg, "ledgerLines") for line in lines):
        left, y, right, _ = parse_numbers(line.attrib["d"])
        line.set("d", f"M{left - extension} {y} L{right + extension} {y}")


def _vary_stem_lengths(random: Random, svg: Element, middle: float) -> None:
    """Change all stem lengths, and move the beams, flags and marks at their ends."""
    extension = SPACE * random.choice([0, random.uniform(-0.6, 0.9), random.uniform(-0.6, 0.9)])
    for beam in find_groups(svg, "beam"):
        ends = find_stem_lines(beam)
        for polygon in beam.findall("polygon") if ends else []:
            _translate_element(polygon, 0, extension if ends[0][3] > ends[0][1] else -extension)
    for stem in find_groups(svg, "stem"):
        for line in stem.findall("path")[:1]:
            x, root, _, tip = parse_numbers(line.attrib["d"])
            shift = extension if tip > root else -extension
            line.set("d", f"M{x} {root} L{x} {tip + shift}")
            for flag in find_groups(stem, "flag"):
                _translate_element(flag, 0, shift)
    mark_offset = extension + SPACE * random.uniform(-0.1, 0.4)
    for mark in find_groups(svg, "tupletNum", "tupletBracket", "artic", "dir"):
        if abs(height := _get_y(mark, middle) - middle) > 3.2 * SPACE:
            _translate_element(mark, 0, mark_offset if height > 0 else -mark_offset)


def _displace_symbols(random: Random, svg: Element, middle: float) -> None:
    dot_offset, text_offset, size = random.uniform(-25, 60), random.uniform(-40, 60), f"{random.uniform(270, 440)}px"
    slant, moves_rests = random.choice(["italic", "normal"]), random.random() < 0.4
    for group in find_groups(svg, "dots"):
        _translate_element(group, dot_offset, 0)
    y_offset = SPACE * random.choice([0, random.uniform(0, 2)])
    for group in svg.iterfind(".//g[@class='artic technical']"):
        _translate_element(group, 0, -max(0, min(y_offset, _get_y(group, middle) - middle + 8 * SPACE)))
    under_beams = random.random() < 0.3
    for group in find_groups(svg, "dir"):
        is_mark = "".join(group.itertext()) == "ø"
        lowered = middle - 3.5 * SPACE - _get_y(group, middle) if under_beams and is_mark else 0
        _translate_element(group, text_offset - 40 if lowered else text_offset, lowered)
        for span in group.iter("tspan"):
            span.attrib |= {"font-size": size, "font-style": slant}
    for layer in find_groups(svg, "layer"):
        shift = SPACE * random.choice([-1, 0, 1]) if moves_rests else 0
        for rest in find_groups(layer, "rest"):
            _translate_element(rest, 0, shift)


def _vary_triplets(random: Random, svg: Element, middle: float) -> None:
    shows_brackets, hides_number = random.random() < 0.72, random.random() < 0.02
    y_offset = SPACE * random.choice([0, random.uniform(0, 2)])
    for tuplet in find_groups(svg, "tuplet"):
        height = min((_get_y(number, middle) for number in find_groups(tuplet, "tupletNum")), default=middle)
        for part in find_groups(tuplet, "tupletNum", "tupletBracket") if height < middle else []:
            _translate_element(part, 0, -max(0, min(y_offset, height - middle + 8.8 * SPACE)))
        hidden_kinds = ["tupletBracket", "tupletNum"] if hides_number else [] if shows_brackets else ["tupletBracket"]
        for part in find_groups(tuplet, *hidden_kinds):
            part.set("visibility", "hidden")


def _remove_clef_gap(random: Random, svg: Element) -> None:
    """Some engravers leave no gap after the clef when the time signature is hidden."""
    heads = [
        parse_numbers(glyph.attrib["transform"])
        for head in find_groups(next(find_groups(svg, "measure")), "notehead", "rest")
        for glyph in head.findall("*[@transform]")
    ]
    if heads and not any(len(signature) for signature in find_groups(svg, "meterSig")) and random.random() < 0.6:
        first = min(position[0] for position in heads) - SPACE * random.uniform(1.1, 2.4)
        for clef in (clef for clef in find_groups(svg, "clef") if len(clef)):
            _translate_element(clef, min(2 * SPACE, first - parse_numbers(clef[0].attrib["transform"])[0]), 0)


def _get_y(group: Element, default_y: float) -> float:
    y_offset = sum(parse_numbers(group.get("transform", ""))[1::2])
    for part in group:
        if position := part.get("transform") or part.get("points"):
            return y_offset + parse_numbers(position)[1]
        if "y" in part.attrib:
            return y_offset + float(part.attrib["y"])
    return default_y


def _translate_element(element: Element, right: float, down: float) -> None:
    element.set("transform", f"translate({right:.1f} {down:.1f}) {element.get('transform', '')}")


@cache
def _get_head_width(font: str) -> float:
    boxes = parse(VEROVIO_DATA_DIRECTORY / f"{font}.xml").getroot()
    width = next(float(box.attrib["w"]) for box in boxes if box.get("c") == BLACK_HEAD)
    return 1000 * width / float(boxes.attrib["units-per-em"])
