"""chart.pdf: the chord chart, in the largest layout that fits two pages. Lengths are in points."""

from collections.abc import Sequence
from itertools import batched

import numpy as np

from pianoscript.export.chart_labels import describe_feel, describe_section
from pianoscript.export.pdf.sheet import GREY, Sheet, TextRun, create_symbol_runs, measure_runs_em
from pianoscript.notation.form import ChartBar, ChartSection
from pianoscript.notation.model import Score

MAX_PAGES = 2
BAR_PADDING_PT = 5
CHORD_GAP_EM = 0.3
MIN_ROWS_AFTER_LABEL = 4
"""A section starts on a new page unless this many of its rows, or all of them, fit under its label."""
LAYOUTS = ((4, 19), (4, 15), (4, 12), (8, 12), (8, 9), (12, 7.5))
"""Bars per row and font size, from the largest layout to the smallest."""


def create_subtitle(score: Score) -> list[TextRun]:
    key = TextRun(score.bars[0].key.short_name, has_accidentals=True)
    return [TextRun("Key "), key, TextRun(f"  ·  {'  ·  '.join(describe_feel(score))}")]


def draw_chart_pdf(score: Score, sections: Sequence[ChartSection], title: str) -> bytes:
    for bars_per_row, font_size in LAYOUTS:
        sheet, key = Sheet(score.style.paper, title, create_subtitle(score)), score.bars[0].key
        for section in sections:
            label = [TextRun(section.label)]
            if section.key != key:
                key = section.key
                label += [TextRun("    Key "), TextRun(key.short_name, has_accidentals=True)]
            _draw_section(sheet, section, label, score, bars_per_row, font_size)
        if len(sheet.pages) <= MAX_PAGES:
            break
    return sheet.to_pdf()


def _draw_section(
    sheet: Sheet, section: ChartSection, label: list[TextRun], score: Score, bars_per_row: int, size: float
) -> None:
    rows = list(batched(section.bars, bars_per_row, strict=False))
    row_height, bar_width = 2.0 * size, (sheet.right - sheet.left) / bars_per_row
    sheet.ensure_space(1.5 * size + row_height * min(len(rows), MIN_ROWS_AFTER_LABEL))
    sheet.y += 1.1 * size
    x = sheet.draw_text(label, sheet.left, sheet.y, 0.8 * size, bold=True)
    sheet.draw_text([TextRun(describe_section(section))], x + 0.6 * size, sheet.y, max(8, 0.6 * size), colour=GREY)
    sheet.y += 0.4 * size
    has_repeat_signs = section.repeat_count > 1 and not section.omitted_bar_count
    for row in rows:
        sheet.ensure_space(row_height)
        top, bottom = sheet.y, sheet.y + 0.85 * row_height
        barlines = [sheet.left + column * bar_width for column in range(len(row) + 1)]
        for bar, left in zip(row, barlines, strict=False):
            _draw_bar(sheet, bar, left, bar_width, size, score)
        for x in barlines:
            sheet.draw_line(x, top, x, bottom)
        if has_repeat_signs and row is rows[0]:
            _draw_repeat_sign(sheet, barlines[0], top, bottom, -1)
        if has_repeat_signs and row is rows[-1]:
            _draw_repeat_sign(sheet, barlines[-1], top, bottom, 1)
        sheet.y += row_height


def _draw_repeat_sign(sheet: Sheet, x: float, top: float, bottom: float, side: int) -> None:
    """The thick line is left of the barline at `x` if `side` is -1, and right of it if 1. The dots are opposite."""
    sheet.draw_line(x + 3 * side, top + 1, x + 3 * side, bottom - 1, 2.2)
    for fraction in (0.4, 0.6):
        y = top + fraction * (bottom - top)
        sheet.draw_line(x - 2.6 * side, y, x - 2.6 * side, y + 0.1, 2.2)


def _draw_bar(sheet: Sheet, bar: ChartBar, left: float, width: float, size: float, score: Score) -> None:
    """Draw each chord above its beat, and a slash for each beat."""
    numbers, y = score.style.symbols == "numbers", sheet.y + 1.05 * size
    left, right = left + BAR_PADDING_PT + 1, left + width - BAR_PADDING_PT
    if bar.meter != score.meter:
        left = sheet.draw_text([TextRun(str(bar.meter))], left, y, 0.55 * size, colour=GREY) + 2
    chords = [
        create_symbol_runs(symbol, numbers=numbers) if symbol else [TextRun("N.C.", 0.7)] for _, symbol in bar.chords
    ]
    widths_em = [measure_runs_em(runs) + CHORD_GAP_EM for runs in chords]
    chord_size = min(size, (right - left) / (sum(widths_em) - CHORD_GAP_EM))
    beat_width, x, x_by_beat = (right - left) / bar.meter.beats, left, {}
    for index, ((beat, _), runs) in enumerate(zip(bar.chords, chords, strict=True)):
        max_x = right - chord_size * (sum(widths_em[index:]) - CHORD_GAP_EM)
        x_by_beat[float(beat)] = x = max(x, min(left + beat_width * beat, max_x))
        x = sheet.draw_text(runs, x, y, chord_size, bold=True) + CHORD_GAP_EM * chord_size
    for beat_index in range(int(bar.chords[0][0]), bar.meter.beats):
        x = float(np.interp(beat_index, [*x_by_beat, bar.meter.beats], [*x_by_beat.values(), right]))
        sheet.draw_line(x + 1, y + 0.6 * size, x + 1 + 0.18 * size, y + 0.32 * size, 0.6, GREY)
