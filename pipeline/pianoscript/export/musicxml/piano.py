"""score.musicxml: the piano part, and the bass part if the score has a staff for it.

`on_progress` receives the fraction of the bars written, from 0 to 1.
"""

import xml.etree.ElementTree as ET
from collections.abc import Callable

from pianoscript.export.musicxml.partwise import PartInstrument, add_part, create_score, serialize_score
from pianoscript.export.musicxml.piano_marks import add_marks
from pianoscript.export.musicxml.piano_notes import export_measures
from pianoscript.notation.model import Score, Staff

BATCH_BARS = 32
"""music21's export time grows faster than the number of bars, so it exports them in batches."""
PARTS: dict[str, tuple[tuple[Staff, ...], int]] = {"Piano": (("R", "L"), 1), "Bass": (("B",), 34)}
"""The staves and General MIDI program of each part."""


def write_piano_musicxml(score: Score, title: str, on_progress: Callable[[float], None] = lambda fraction: None) -> str:
    return serialize_score(build_piano_score(score, title, on_progress))


def build_piano_score(
    score: Score, title: str, on_progress: Callable[[float], None] = lambda fraction: None
) -> ET.Element:
    root, parts = create_score(title), {}
    for name, (staves, program) in PARTS.items():
        if staves[0] in score.lines:
            instrument = PartInstrument(f"{name}-I", name, {"midi-program": program})
            parts[staves] = add_part(root, name, name, [instrument], print_name="B" in score.lines)
    for first in range(0, len(score.bars), BATCH_BARS):
        indices = range(first, min(first + BATCH_BARS, len(score.bars)))
        for staves, part in parts.items():
            part.extend(export_measures(score, indices, staves))
        on_progress(indices.stop / len(score.bars))
    add_marks(root.findall("part[1]/measure"), score)
    return root
