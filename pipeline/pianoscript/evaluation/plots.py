"""Plots a piano roll of matched, missed and false notes, with time in seconds and MIDI pitch on the axes."""

import math
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.patches import Patch

from pianoscript.evaluation.metrics import NoteComparison

ROW_S, MAX_ROW_COUNT = 15, 8


def save_piano_roll(comparison: NoteComparison, title: str, path: Path) -> None:
    """Save the first MAX_ROW_COUNT * ROW_S seconds of `comparison` as an image at `path`."""
    categories = [
        ("found", "#9db4c0", comparison.hits),
        ("missed", "#0b57d0", comparison.misses),
        ("false: repeat", "#e69f00", comparison.repeats),
        ("false: harmonic", "#cc79a7", comparison.harmonics),
        ("false: other", "#b3261e", comparison.others),
    ]
    all_notes = [note for _, _, notes in categories for note in notes]
    row_count = min(MAX_ROW_COUNT, 1 + math.floor(max((note.onset_s for note in all_notes), default=0) / ROW_S))
    pitches = [note.pitch for note in all_notes] or [60]
    octaves = range(min(pitches) // 12, max(pitches) // 12 + 2)
    figure = Figure(figsize=(16, 0.8 + 4 * row_count), layout="constrained")
    for row, axes in enumerate(figure.subplots(row_count, squeeze=False)[:, 0]):
        for _, colour, notes in categories:
            visible_notes = [note for note in notes if note.offset_s > row * ROW_S and note.onset_s < (row + 1) * ROW_S]
            visible_pitches, onsets_s = [note.pitch for note in visible_notes], [note.onset_s for note in visible_notes]
            axes.hlines(visible_pitches, onsets_s, [note.offset_s for note in visible_notes], colour, linewidth=2.5)
            axes.plot(onsets_s, visible_pitches, "|", color=colour, markersize=7, markeredgewidth=1.5)
        axes.set_yticks([12 * octave for octave in octaves], [f"C{octave - 1}" for octave in octaves])
        axes.set(xlim=(row * ROW_S, (row + 1) * ROW_S), xlabel="seconds" if row == row_count - 1 else None)
        axes.grid(axis="y", color="#eeeeee")
    labels = [Patch(color=colour, label=f"{name} ({len(notes)})") for name, colour, notes in categories]
    figure.legend(handles=labels, loc="outside lower center", ncols=len(labels), frameon=False)
    figure.suptitle(title, parse_math=False)
    figure.savefig(path, dpi=100)
