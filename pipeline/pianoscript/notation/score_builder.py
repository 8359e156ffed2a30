"""Builds a Score from the written notes: voices, bars, chords, then markings. Positions are in beats."""

from collections.abc import Sequence
from fractions import Fraction

from pianoscript.analysis.model import Analysis, Timing
from pianoscript.core.performance import Performance
from pianoscript.notation.bars import build_staff, lay_out_bars
from pianoscript.notation.clefs import find_octave_lines
from pianoscript.notation.edits import (
    group_attacks,
)
from pianoscript.notation.model import (
    Bar,
    BeatRange,
    Line,
    NoteEdit,
    Placement,
    Score,
    Staff,
    Style,
    TempoDirection,
    WrittenNote,
)
from pianoscript.notation.note_writer import HandOverrides, LinesByStaff, write_notes
from pianoscript.notation.pedal import build_pedal_marks
from pianoscript.notation.spelling import Speller
from pianoscript.notation.voicings import build_written_chords, read_written_chords
from pianoscript.notation.written_notes import build_line


def build_score(
    performance: Performance, analysis: Analysis, style: Style, hands: HandOverrides, edits: Sequence[NoteEdit]
) -> Score:
    """The arguments are those of `write_notes`."""
    timing, speller = analysis.timing, Speller(analysis, style)
    music = write_notes(performance, analysis, style, hands, edits)
    lines = music.unedited_lines
    boundaries = _find_boundaries(lines)  # Before the edits, so that these move no pedal mark and remove no bar.
    if edits:
        lines = {staff: (_select_line(music.notes, staff, 0), _select_line(music.notes, staff, 1)) for staff in lines}
    if style.level == "simple":
        chords, pedal = read_written_chords(lines, analysis, speller), tuple[BeatRange, ...]()
    else:
        chords = build_written_chords(group_attacks(music.placed_notes), analysis, speller, style.transpose)
        pedal = build_pedal_marks(performance.pedals, sorted(boundaries["R"] | boundaries["L"]), timing)
    all_boundaries = set.union(*boundaries.values(), *_find_boundaries(lines).values()) or {Fraction(0), Fraction(1)}
    layouts = lay_out_bars(min(all_boundaries), max(all_boundaries), timing, speller)
    staves = {staff: build_staff(voices, staff, layouts, speller) for staff, voices in lines.items()}
    bars = tuple(
        Bar(layout.start, layout.end, layout.meter, layout.key, {staff: staves[staff][index] for staff in staves})
        for index, layout in enumerate(layouts)
    )
    return Score(
        style=style,
        meter=timing.meter,
        tempo_bpm=max(1, round(timing.grid.tempo_bpm)),
        swing=timing.swing,
        bars=bars,
        lines=lines,
        notes=music.notes,
        chords=chords,
        pedal=pedal,
        octave_lines=find_octave_lines(bars),
        directions=_build_tempo_directions(timing, bars),
        placements={note.source.note: Placement(note.hand, note.beat) for note in music.placed_notes},
    )


def _find_boundaries(lines: LinesByStaff) -> dict[Staff, set[Fraction]]:
    return {
        staff: {beat for line in voices for chord in line for beat in (chord.start, chord.end)}
        for staff, voices in lines.items()
    }


def _select_line(notes: Sequence[WrittenNote], staff: Staff, voice_index: int) -> Line:
    return build_line(note for note in notes if (note.staff, note.voice_index) == (staff, voice_index))


def _build_tempo_directions(timing: Timing, bars: Sequence[Bar]) -> tuple[TempoDirection, ...]:
    start, end, texts = bars[0].start, bars[-1].end, dict[int, str]()
    for passage in timing.passages:
        if passage.end > start and passage.start < end:
            texts[max(start, passage.start)] = "Rubato" if passage.kind == "rubato" else passage.kind
            if passage.end < bars[-1].start - timing.meter.beats:
                texts[passage.end] = "a tempo"
    return tuple(TempoDirection(beat, text) for beat, text in sorted(texts.items()))
