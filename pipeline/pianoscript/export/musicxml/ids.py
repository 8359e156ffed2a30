"""The ids of notes and chord symbols in MusicXML and SVG.

An id depends only on staff, voice, beat and pitch, so an excerpt has the same ids as the whole score.
"""

from pianoscript.notation.model import Notehead, NoteValue, Staff, WrittenChord


def format_head_id(staff: Staff, voice_index: int, value: NoteValue, head: Notehead, *, grace: bool = False) -> str:
    return f"{staff}{voice_index + 1}_{float(value.start):.3f}_{head.pitch}{'g' if grace else ''}"


def format_chord_id(chord: WrittenChord) -> str:
    return f"chord_{float(chord.start):.3f}"
