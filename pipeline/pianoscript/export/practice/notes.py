"""Build the notated notes of the practice page, each linked to its detected note. Times are in seconds."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

from pianoscript.analysis.model import Timing
from pianoscript.core.performance import CONFIDENCE_THRESHOLD
from pianoscript.export.musicxml.ids import format_head_id
from pianoscript.export.practice import model
from pianoscript.export.practice.song import convert_to_seconds
from pianoscript.notation.model import Notehead, Score, Staff
from pianoscript.theory.names import format_pitch_name

MIN_DURATION_S = 0.04
"""A grace note has no written length, and a short note may be played after its notated end."""


@dataclass
class _TiedNote:
    """One attack, and the tied noteheads that represent it."""

    staff: Staff
    head: Notehead
    beats: dict[str, Fraction]
    """The position of each notehead, by id."""
    end: Fraction


def build_practice_notes(score: Score, timing: Timing) -> list[model.PracticeNote]:
    """Return the notes of `score`, sorted by onset and pitch."""
    transpose, is_simple = score.style.transpose, score.style.level == "simple"
    written_notes = {(note.staff, note.start, note.pitch, note.is_grace): note for note in score.notes}
    pitch_counts = Counter(
        (note.onset_s, pitch) for note in score.notes for pitch in {note.pitch, note.sources[0].note.pitch + transpose}
    )
    tied_notes = list(_merge_tied_heads(score))
    beats = (beat for tied_note in tied_notes for beat in (*tied_note.beats.values(), tied_note.end))
    times_s, notes = iter(convert_to_seconds(timing, beats)), []
    for tied_note in tied_notes:
        heads = [model.PracticePrintedHead(id=head_id, start=next(times_s)) for head_id in tied_note.beats]
        pitch, end_s, first_beat = tied_note.head.pitch, next(times_s), next(iter(tied_note.beats.values()))
        source = written_notes[tied_note.staff, first_beat, pitch, tied_note.end == first_beat].sources[0].note
        written_s, heard_pitch = heads[0].start, source.pitch + transpose
        start_s = heads[0].start = source.onset_s
        end_s = max(end_s, max(start_s, written_s) + MIN_DURATION_S)
        notes.append(
            model.PracticeNote(
                pitch=pitch,
                name=format_pitch_name(pitch, tied_note.head.fifths),
                staff=tied_note.staff,
                hand="R" if tied_note.staff == "R" else "L",
                start=start_s,
                written=written_s,
                end=round(end_s, 3),
                rings_until=end_s if is_simple and source.part != "bass" else source.offset_s,
                velocity=source.velocity,
                instrument=source.instrument,
                doubtful=source.confidence < CONFIDENCE_THRESHOLD,
                heard_pitch=heard_pitch if pitch_counts[start_s, heard_pitch] == 1 else pitch,
                heads=heads,
            )
        )
    return sorted(notes, key=lambda note: (note.start, note.pitch))


def _merge_tied_heads(score: Score) -> Iterator[_TiedNote]:
    open_notes: dict[tuple[Staff, int, int], _TiedNote] = {}
    values = (
        (staff, voice_index, value)
        for bar in score.bars
        for staff, content in bar.staves.items()
        for voice_index, voice in enumerate((content.main, content.second))
        for value in voice
    )
    for staff, voice_index, value in values:
        for head in value.graces:
            grace_id = format_head_id(staff, voice_index, value, head, grace=True)
            yield _TiedNote(staff, head, {grace_id: value.start}, value.start)
        for head in value.heads:
            if not head.tied_from:
                open_notes[staff, voice_index, head.pitch] = _TiedNote(staff, head, {}, value.start)
                yield open_notes[staff, voice_index, head.pitch]
            note = open_notes[staff, voice_index, head.pitch]
            note.beats[format_head_id(staff, voice_index, value, head)] = value.start
            note.end = value.start + value.length
