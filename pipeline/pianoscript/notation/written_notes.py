"""Converts between voices and written notes, and applies note edits to the latter.

An edit changes only its own note: every other keeps its staff, pitch, start and end, though it may gain ties.
Positions are in beats; pitches are as written.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import count

from pianoscript.core.performance import MIN_PIANO_PITCH, PIANO_KEY_COUNT
from pianoscript.notation.edits import NoteEdits, PlacedNote
from pianoscript.notation.hand_span import fold_into_range
from pianoscript.notation.model import Line, SourceNote, Staff, VoiceChord, WrittenNote

type SourcesByPosition = Mapping[tuple[Fraction, int, bool], Sequence[SourceNote]]
"""By start, written pitch and whether the written note is a grace note."""
VOICE_INDICES = (0, 1)
MAX_CHORD_LENGTH_DIFFERENCE_BEATS = 1  # An added note that ends within it of its chord gets that chord's length.


def extract_written_notes(lines: tuple[Line, Line], staff: Staff, sources: SourcesByPosition) -> Iterator[WrittenNote]:
    for voice_index, line in enumerate(lines):
        ends = dict[int, Fraction]()
        for chord in reversed(line):
            for pitch, velocity in chord.velocities.items():
                ends.setdefault(pitch, chord.end)
                if pitch not in chord.tied_pitches:
                    note_sources = tuple(sources[chord.start, pitch, False])
                    yield WrittenNote(staff, voice_index, chord.start, ends.pop(pitch), pitch, velocity, note_sources)
            for pitch in dict.fromkeys(chord.graces):
                note_sources = tuple(sources[chord.start, pitch, True])
                velocity = note_sources[0].note.velocity
                yield WrittenNote(staff, voice_index, chord.start, chord.start, pitch, velocity, note_sources)


def build_line(notes: Iterable[WrittenNote]) -> Line:
    """The inverse of `extract_written_notes` for one voice. A note is tied across the start or end of any other."""
    notes_by_start, boundaries = defaultdict[Fraction, list[WrittenNote]](list), set[Fraction]()
    for note in notes:
        notes_by_start[note.start].append(note)
        boundaries |= {note.start, note.end}
    starts, chords, sounding = sorted(boundaries), list[VoiceChord](), list[WrittenNote]()
    for index, start in enumerate(starts):
        end = starts[index + 1] if index + 1 < len(starts) else Fraction(math.floor(start) + 1)
        sounding = sorted((n for n in (*sounding, *notes_by_start[start]) if n.end > start), key=lambda n: n.pitch)
        graces = tuple(note.pitch for note in notes_by_start[start] if note.is_grace)
        if sounding or graces:
            tied_pitches = frozenset(note.pitch for note in sounding if note.start < start)
            chords.append(VoiceChord(start, end, {n.pitch: n.velocity for n in sounding}, tied_pitches, graces))
    return tuple(chords)


def fold_into_piano(pitch: int) -> int:
    return fold_into_range(pitch, MIN_PIANO_PITCH, MIN_PIANO_PITCH + PIANO_KEY_COUNT - 1)


def write_added_notes(
    additions: Sequence[tuple[PlacedNote, Fraction]], notes: Iterable[WrittenNote], transpose: int
) -> Iterator[WrittenNote]:
    """Write each note of `additions` up to its end. It joins a chord of `notes` with its start and a similar end."""
    chord_ends = defaultdict[tuple[Staff, Fraction], list[Fraction]](list)
    for other in notes if additions else ():
        if not other.is_grace:
            chord_ends[other.staff, other.start].append(other.end)
    for placed, played_end in additions:
        difference, end = min(
            ((abs(e - played_end), e) for e in chord_ends[placed.hand, placed.beat]), default=(0, played_end)
        )
        end = end if difference < MAX_CHORD_LENGTH_DIFFERENCE_BEATS else played_end
        note = placed.source.note
        pitch = fold_into_piano(note.pitch + transpose)
        yield WrittenNote(placed.hand, 0, placed.beat, end, pitch, note.velocity, (placed.source,))


def edit_written_notes(
    notes: Iterable[WrittenNote], added_notes: Iterable[WrittenNote], edits: NoteEdits
) -> list[WrittenNote]:
    unchanged_notes, changed_notes = list[WrittenNote](), list[tuple[WrittenNote, int | None]]()
    for note in notes:
        for edited in _edit_note(note, edits):
            if (edited.staff, edited.pitch) == (note.staff, note.pitch):
                unchanged_notes.append(edited)
            else:
                changed_notes.append((edited, note.voice_index if edited.staff == note.staff else None))
    changed_notes += [(edited, None) for note in added_notes for edited in _edit_note(note, edits)]
    staves = _StaffContents(unchanged_notes)
    for note, voice_index in changed_notes:
        staves.insert_note(note, voice_index)
    return list(staves.notes.values())


def _edit_note(note: WrittenNote, edits: NoteEdits) -> Iterator[WrittenNote]:
    """Yield nothing if `note` is deleted, and several notes if its sources were edited separately in another view."""
    if not any(source.id in edits.target_ids for source in note.sources):
        yield note
        return
    groups = defaultdict[tuple[Staff, int], list[SourceNote]](list)
    for source in note.sources:
        if edited := edits.edit_note(source):
            hand = edits.hands.get(source.id)
            staff = note.staff if hand is None or (hand, note.staff) == ("L", "B") else hand
            groups[staff, fold_into_piano(note.pitch + edited.note.pitch - source.note.pitch)].append(edited)
    for (staff, pitch), sources in groups.items():
        yield replace(note, staff=staff, pitch=pitch, sources=tuple(sources))


class _StaffContents:
    """Written notes, indexed by staff and by each beat in which they sound."""

    def __init__(self, notes: Iterable[WrittenNote]) -> None:
        self.notes, self._indices = dict[int, WrittenNote](), defaultdict[tuple[Staff, int], set[int]](set)
        self._counter = count()
        for note in notes:
            self._append_note(note)

    def insert_note(self, note: WrittenNote, preferred_voice_index: int | None) -> None:
        """Put `note` in the voice that needs the fewest ties. Unisons that start together become the longer one."""
        indices = sorted({index for key in self._get_keys(note) for index in self._indices[key] if index in self.notes})
        for index in indices:
            other = self.notes[index]
            if (other.start, other.pitch, other.is_grace) == (note.start, note.pitch, note.is_grace):
                merged = replace(other, end=max(other.end, note.end), sources=(*other.sources, *note.sources))
                del self.notes[index]
                self.insert_note(merged, other.voice_index)
                return
        if note.is_grace:
            self._append_note(replace(note, voice_index=0))
            return
        overlapping = {
            index: other
            for index in indices
            if not (other := self.notes[index]).is_grace and other.start < note.end and note.start < other.end
        }

        def rank_voice(voice_index: int) -> tuple[bool, ...]:
            others = [other for other in overlapping.values() if other.voice_index == voice_index]
            needs_ties = any((other.start, other.end) != (note.start, note.end) for other in others)
            has_unison = any(other.pitch == note.pitch for other in others)
            return has_unison, voice_index != preferred_voice_index, needs_ties, not others

        note = replace(note, voice_index=min(VOICE_INDICES, key=rank_voice))
        for index, other in overlapping.items():  # If both voices hold the pitch, the later attack ends the earlier.
            if (other.voice_index, other.pitch) == (note.voice_index, note.pitch):
                if other.start < note.start:
                    self.notes[index] = replace(other, end=note.start)
                else:
                    note = replace(note, end=min(note.end, other.start))
        self._append_note(note)

    def _append_note(self, note: WrittenNote) -> None:
        self.notes[index := next(self._counter)] = note
        for key in self._get_keys(note):
            self._indices[key].add(index)

    @staticmethod
    def _get_keys(note: WrittenNote) -> list[tuple[Staff, int]]:
        return [(note.staff, beat) for beat in range(math.floor(note.start), math.floor(note.end) + 1)]
