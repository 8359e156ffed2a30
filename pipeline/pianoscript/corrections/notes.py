"""Converts the note edits of a Correction, which name written notes, to edits of the notes behind those.

Times are seconds. A NoteAt has a written pitch; a NoteEdit has sounding pitches.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from pianoscript.analysis.model import Timing
from pianoscript.core.errors import InputError
from pianoscript.core.performance import MIN_PIANO_PITCH, PIANO_KEY_COUNT, UNISON_TOLERANCE_S, Performance
from pianoscript.corrections.constraints import (
    SongConstraints,
    analyze_song,
    get_style,
    has_score,
    list_corrected_notes,
    list_written_notes,
)
from pianoscript.corrections.model import MIN_NOTE_DURATION_S, Correction, NewNote, NoteAt
from pianoscript.corrections.view import View
from pianoscript.notation.model import EditStage, NoteEdit, NoteId, SourceNote, Style, WrittenNote

ONSET_SEARCH_RADIUS_S = 0.2
EXACT_TIME_TOLERANCE_S = 0.0006  # Clients get times rounded to milliseconds.
TIE_BREAK_S = 0.0002  # Added to a distance, it stays within that tolerance.
WRITTEN_PITCH, DETECTED_PITCH, OTHER_OCTAVE = range(3)  # How a candidate matches a NoteAt, best first.


@dataclass(frozen=True)
class _Candidate:
    pitch_match: int
    distance_s: float
    pitch: int  # As written.
    sources: Sequence[SourceNote]
    stage: EditStage

    @property
    def rank(self) -> tuple[bool, int, float]:
        is_exact = self.distance_s < EXACT_TIME_TOLERANCE_S and self.pitch_match != OTHER_OCTAVE
        return not is_exact, self.pitch_match, self.distance_s


def resolve_note_edits(
    correction: Correction, correction_id: str, detected: Performance, constraints: SongConstraints, view: View
) -> tuple[NoteEdit, ...]:
    if not (correction.delete_note or correction.add_note or correction.move_note):
        return ()
    if not has_score(detected, constraints):
        return resolve_input_edits(correction, detected, constraints, view)
    style, edits = get_style(detected, constraints, view), list[NoteEdit]()

    def find_note(target: NoteAt) -> _Candidate:
        analysis = analyze_song(detected, constraints)
        assert analysis is not None
        written_notes = list_written_notes(detected, constraints, analysis, style)
        candidates = [*_match_written_notes(target, written_notes, style, analysis.timing)]
        if target.staff is None:  # The score may omit the note, as it does the bass with bass="none".
            candidates += _match_detected_notes(
                target, list_corrected_notes(detected, constraints), style.transpose, "full"
            )
        return _select_best_candidate(candidates, target, lambda candidate: candidate.rank)

    if correction.delete_note:
        note, shift = find_note(correction.delete_note), correction.pitch_shift
        if shift:
            _check_pitch(note.pitch + shift, 0)
            edits += [NoteEdit(s.id, note.stage, pitch=s.note.pitch + shift) for s in note.sources]
        else:
            edits += [NoteEdit(source.id, note.stage, is_deleted=True) for source in note.sources]
    if (added := correction.add_note) and not correction.pitch_shift:
        added_id = NoteId("added", round(added.at, 3), added.pitch - style.transpose, correction_id)
        edits.append(_create_addition(added, added_id, style.level, detected, style.transpose))
    if moved := correction.move_note:
        if added and added.pitch == moved.pitch and abs(added.at - moved.at) <= UNISON_TOLERANCE_S:
            targets = [(edit.target, edit.stage) for edit in edits if not edit.is_deleted]
        else:
            note = find_note(moved)
            targets = [(source.id, note.stage) for source in note.sources]
        edits += [NoteEdit(target, stage, hand=moved.hand) for target, stage in targets]
    return tuple(edits)


def resolve_input_edits(
    correction: Correction, detected: Performance, constraints: SongConstraints, view: View
) -> tuple[NoteEdit, ...]:
    """Resolve the edits against the detected notes, to be applied before the analysis. This needs no score."""
    if not (correction.delete_note or correction.add_note or correction.move_note):
        return ()
    transpose = get_style(detected, constraints, view).transpose
    notes, edits = list_corrected_notes(detected, constraints), list[NoteEdit]()

    def find_ids(target: NoteAt) -> list[NoteId]:
        candidates = list(_match_detected_notes(target, notes, transpose, "input"))
        best = _select_best_candidate(candidates, target, lambda c: (abs(c.pitch - target.pitch), c.distance_s))
        return [source.id for source in best.sources]

    if correction.delete_note:
        deleted_ids = find_ids(correction.delete_note)
        notes = [source for source in notes if source.id not in deleted_ids]
        edits += [NoteEdit(note_id, "input", is_deleted=True) for note_id in deleted_ids]
    if added := correction.add_note:
        added_id = NoteId("keys", round(added.at, 3), added.pitch - transpose)
        edits.append(_create_addition(added, added_id, "input", detected, transpose))
        notes.append(SourceNote(added_id, edits[-1].create_note()))
    if moved := correction.move_note:
        edits += [NoteEdit(note_id, "input", hand=moved.hand) for note_id in find_ids(moved)]
    return tuple(edits)


def _check_pitch(pitch: int, transpose: int) -> None:
    low = MIN_PIANO_PITCH + transpose
    if not low <= pitch < low + PIANO_KEY_COUNT:
        raise InputError(f"Pitch {pitch} is not on a piano; use {low} to {low + PIANO_KEY_COUNT - 1}.")


def _create_addition(
    added: NewNote, note_id: NoteId, stage: EditStage, detected: Performance, transpose: int
) -> NoteEdit:
    _check_pitch(added.pitch, transpose)
    offset_s = max(min(added.at + added.seconds, detected.end_s), added.at + MIN_NOTE_DURATION_S)
    return NoteEdit(note_id, stage, offset_s=round(offset_s, 3))


def _select_best_candidate(
    candidates: list[_Candidate], target: NoteAt, get_rank: Callable[[_Candidate], tuple[float, ...]]
) -> _Candidate:
    if not candidates:
        staff = f" on staff {target.staff}" if target.staff else ""
        raise InputError(f"No note of pitch {target.pitch} starts near {target.at:.2f} seconds{staff}.")
    return min(candidates, key=get_rank)


def _match_written_notes(
    target: NoteAt, all_notes: Sequence[WrittenNote], style: Style, timing: Timing
) -> Iterator[_Candidate]:
    """Yield the written notes whose onset, or else written position or any source's onset, is near `target.at`."""
    notes = [n for n in all_notes if (n.pitch - target.pitch) % 12 == 0 and target.staff in (None, n.staff)]
    for note, written_s in zip(notes, timing.to_played_seconds([float(n.start) for n in notes]).tolist(), strict=True):
        other_times_s = (round(written_s, 3), *(source.note.onset_s for source in note.sources))
        distance_s = min(abs(note.onset_s - target.at), *(abs(t - target.at) + TIE_BREAK_S for t in other_times_s))
        if distance_s <= ONSET_SEARCH_RADIUS_S:
            is_detected_pitch = any(s.note.pitch + style.transpose == target.pitch for s in note.sources)
            pitch_match = DETECTED_PITCH if is_detected_pitch else OTHER_OCTAVE
            pitch_match = WRITTEN_PITCH if note.pitch == target.pitch else pitch_match
            yield _Candidate(pitch_match, distance_s, note.pitch, note.sources, style.level)


def _match_detected_notes(
    target: NoteAt, notes: Sequence[SourceNote], transpose: int, stage: EditStage
) -> Iterator[_Candidate]:
    """Yield each pitched note that starts near `target.at`, together with its unisons."""
    nearby = [
        source
        for source in notes
        if source.note.part != "drums"
        and abs(source.note.onset_s - target.at) <= ONSET_SEARCH_RADIUS_S
        and (source.note.pitch + transpose - target.pitch) % 12 == 0
    ]
    for note in (source.note for source in nearby):
        unisons = [
            s for s in nearby if s.note.pitch == note.pitch and abs(s.note.onset_s - note.onset_s) <= UNISON_TOLERANCE_S
        ]
        pitch = note.pitch + transpose
        distance_s = abs(note.onset_s - target.at) + 2 * TIE_BREAK_S  # A written note wins a tie.
        yield _Candidate(DETECTED_PITCH if pitch == target.pitch else OTHER_OCTAVE, distance_s, pitch, unisons, stage)
