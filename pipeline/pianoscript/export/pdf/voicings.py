"""voicings.pdf: a table of each distinct voicing, with each hand's notes in ascending order. Lengths are in points."""

from bisect import bisect_right
from collections.abc import Iterator

from pianoscript.export.pdf.chart import create_subtitle
from pianoscript.export.pdf.sheet import BLACK, GREY, Sheet, TextRun, create_symbol_runs
from pianoscript.notation.model import Notehead, Score, WrittenChord
from pianoscript.theory.names import format_note_name, get_octave

ROW_HEIGHT_PT, FONT_SIZE_PT, HEADER_FONT_SIZE_PT, CELL_GAP_PT = 21, 13, 10, 8
COLUMN_STARTS = {"Bar": 0.0, "Chord": 0.07, "Number": 0.25, "Left hand": 0.42, "Right hand": 0.64, "Bass": 0.93}
"""As fractions of the table's width."""


def draw_voicings_pdf(score: Score, title: str) -> bytes:
    subtitle = [*create_subtitle(score), TextRun("  ·  Each voicing once, where it first comes")]
    sheet = Sheet(score.style.paper, title, subtitle)
    edges = [sheet.left + fraction * (sheet.right - sheet.left) for fraction in (*COLUMN_STARTS.values(), 1.0)]
    has_bass = any(chord.voicing.bass for chord in score.chords)

    def draw_row(cells: list[list[TextRun]], *, is_header: bool = False) -> None:
        sheet.y += ROW_HEIGHT_PT
        size = HEADER_FONT_SIZE_PT if is_header else FONT_SIZE_PT
        for column, runs in enumerate(cells if has_bass else cells[:-1]):
            is_bold, colour = column == 1 and not is_header, GREY if is_header or column == 0 else BLACK
            max_width = edges[column + 1] - edges[column] - CELL_GAP_PT
            sheet.draw_text(runs, edges[column], sheet.y - 6, size, bold=is_bold, colour=colour, max_width=max_width)
        sheet.draw_line(sheet.left, sheet.y, sheet.right, sheet.y, 0.3, "#aaa")

    for index, (bar_number, chord) in enumerate(_find_distinct_voicings(score)):
        if sheet.ensure_space(ROW_HEIGHT_PT) or index == 0:
            draw_row([[TextRun(name)] for name in COLUMN_STARTS], is_header=True)
        symbols = [create_symbol_runs(score.get_display_symbol(chord), numbers=numbers) for numbers in (False, True)]
        parts = (chord.voicing.left, chord.voicing.right, (chord.voicing.bass,) if chord.voicing.bass else ())
        draw_row([[TextRun(str(bar_number), 0.8)], *symbols, *map(_create_note_runs, parts)])
    return sheet.to_pdf()


def _find_distinct_voicings(score: Score) -> Iterator[tuple[int, WrittenChord]]:
    """Yield the bar number and the chord of each voicing's first occurrence."""
    seen, bar_starts = set(), [float(bar.start) for bar in score.bars]
    for chord in score.chords:
        identity = score.get_display_symbol(chord), chord.voicing.left, chord.voicing.right
        if (chord.voicing.left or chord.voicing.right) and identity not in seen:
            seen.add(identity)
            yield score.get_bar_number(max(0, bisect_right(bar_starts, chord.start) - 1)), chord


def _create_note_runs(heads: tuple[Notehead, ...]) -> list[TextRun]:
    runs = []
    for head in heads:
        runs.append(TextRun(format_note_name(head.fifths), has_accidentals=True))
        runs.append(TextRun(f"{get_octave(head.pitch, head.fifths)}   ", 0.6, -0.12))
    return runs
