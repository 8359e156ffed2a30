"""drums.musicxml: a drum part with its repeats, sections and directions.

A measure's id has its number and each time at which it starts, in seconds: `bar-6-at-12.826-15.243`.
"""

import xml.etree.ElementTree as ET
from collections.abc import Iterator

from pianoscript.export.musicxml.directions import create_direction, create_tempo, create_words
from pianoscript.export.musicxml.drums import DIVISIONS, build_drum_score, create_attributes, export_drum_measure
from pianoscript.export.musicxml.partwise import serialize_score
from pianoscript.notation.drums.form import BarGroup, group_bars
from pianoscript.notation.drums.model import DrumPart, NotatedDrumBar
from pianoscript.notation.drums.strokes import notate_voices


def write_drum_chart_musicxml(part: DrumPart, title: str, feel: str | None) -> str:
    """Return the MusicXML text of `part`. `feel` is printed before the tempo."""
    measures: list[ET.Element] = []
    groups, tempo = group_bars(part.bars), create_tempo(part.tempo_bpm, part.meter, feel)
    for previous, group in zip([None, *groups], groups, strict=False):
        if previous and group.bars[0].section:
            _ensure_right_barline(measures[-1], "light-light")
        group_measures = _export_group(group, part)
        group_measures[0][:0] = _create_prefix(group, previous, tempo)
        measures += group_measures
    _ensure_right_barline(measures[-1], "light-heavy")
    return serialize_score(build_drum_score(measures, title))


def _create_prefix(group: BarGroup, previous: BarGroup | None, tempo: ET.Element) -> Iterator[ET.Element]:
    """Yield the elements that precede the first note of `group`. Only the first group has `tempo`."""
    first_bar = group.bars[0]
    if previous and first_bar.section:
        yield ET.Element("print", {"new-system": "yes"})
    if group.kind == "repeat":
        barline = _create_barline("left", "heavy-light")
        ET.SubElement(barline, "repeat", direction="forward")
        yield barline
    if previous and previous.bars[0].meter == first_bar.meter:
        attributes = ET.Element("attributes")
    else:
        attributes = create_attributes(first_bar.meter, is_first=previous is None)
    for style in _create_measure_styles(group, previous):
        ET.SubElement(attributes, "measure-style").append(style)
    if len(attributes):
        yield attributes
    if first_bar.section:
        yield create_direction("rehearsal", first_bar.section)
    if previous is None:
        yield tempo
    if first_bar.section and first_bar.number > 1:  # Programs that number the bars themselves ignore the repeats.
        yield create_words(f"bar {first_bar.number}", "italic")
    if group.kind == "repeat":
        yield create_words(f"Play {group.play_count}\N{MULTIPLICATION SIGN}", "bold")
    if first_bar.tempo_text:
        yield create_words(first_bar.tempo_text, "italic")


def _export_group(group: BarGroup, part: DrumPart) -> list[ET.Element]:
    """A simile includes its notes, and a multi-bar rest all its bars, so that every program plays the whole song."""
    first_index = group.bars[0].number - part.bars[0].number
    played_bars = part.bars[first_index : first_index + group.played_bar_count]
    printed_bars = played_bars if group.kind == "rest" else group.bars
    measures = [_export_bar(bar) for bar in printed_bars]
    for index, measure in enumerate(measures):
        start_times = "-".join(f"{bar.start_s:.3f}" for bar in played_bars[index :: len(printed_bars)])
        measure.set("id", f"bar-{printed_bars[index].number}-at-{start_times}")
    if group.kind == "repeat":
        barline = _ensure_right_barline(measures[-1], "light-heavy")
        ET.SubElement(barline, "repeat", direction="backward", times=str(group.play_count))
    return measures


def _export_bar(bar: NotatedDrumBar) -> ET.Element:
    measure = export_drum_measure(notate_voices(bar.hits, bar.meter), bar.meter, max(0, bar.number))
    if bar.number < 1:
        measure.set("implicit", "yes")
    if bar.fill_start is not None:
        offset_divisions = int(bar.fill_start * bar.meter.beat_quarters * DIVISIONS)
        _insert_direction(measure, offset_divisions, create_words("Fill", "italic"))
    return measure


def _insert_direction(measure: ET.Element, offset_divisions: int, direction: ET.Element) -> None:
    """Insert `direction` before the last note of the first voice that starts at or before `offset_divisions`."""
    elapsed_divisions, position = 0, 0
    for index, child in enumerate(measure):
        if child.tag == "backup" or elapsed_divisions > offset_divisions:
            break
        if child.tag == "note" and child.find("chord") is None:
            position, elapsed_divisions = index, elapsed_divisions + int(child.findtext("duration", "0"))
    measure.insert(position, direction)


def _create_measure_styles(group: BarGroup, previous: BarGroup | None) -> Iterator[ET.Element]:
    follows_simile = previous is not None and previous.kind == "simile"
    if group.kind == "simile" and not follows_simile:
        yield ET.fromstring('<measure-repeat type="start">1</measure-repeat>')
    if group.kind != "simile" and follows_simile:
        yield ET.Element("measure-repeat", type="stop")
    if group.kind == "rest" and group.play_count > 1:
        yield ET.fromstring(f"<multiple-rest>{group.play_count}</multiple-rest>")


def _create_barline(location: str, style: str) -> ET.Element:
    barline = ET.Element("barline", location=location)
    ET.SubElement(barline, "bar-style").text = style
    return barline


def _ensure_right_barline(measure: ET.Element, style: str) -> ET.Element:
    """Return the right barline of `measure`, adding one of `style` if it has none."""
    if measure[-1].tag != "barline":
        measure.append(_create_barline("right", style))
    return measure[-1]
