"""Turns a performance into written notes: quantization, hand assignment, arrangement, voices, then note edits.

The stages before the edits are cached, so a batch of edits runs them once. Positions are in beats.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache

from pianoscript.analysis.model import Analysis, Timing
from pianoscript.core.performance import Note, Part, Performance
from pianoscript.notation.edits import (
    AttacksByHand,
    NoteEdits,
    PlacedNote,
    edit_placed_notes,
    group_attacks,
    iterate_placed_notes,
    quantize_added_notes,
)
from pianoscript.notation.hands import split_hands
from pianoscript.notation.lines import build_lines
from pianoscript.notation.model import (
    Attack,
    Hand,
    Line,
    NoteEdit,
    NoteId,
    SourceNote,
    Staff,
    Style,
    WrittenNote,
)
from pianoscript.notation.quantization import quantize_notes
from pianoscript.notation.simple import arrange_simple_level
from pianoscript.notation.written_notes import edit_written_notes, extract_written_notes, write_added_notes

type LinesByStaff = Mapping[Staff, tuple[Line, Line]]
type HandOverrides = tuple[tuple[Note, Hand], ...]
type _StaffInput = tuple[Sequence[Attack], Mapping[Note, Sequence[SourceNote]]]
"""A staff's attacks, and the source notes behind each note in them."""
MAX_FINAL_OVERHANG_BEATS = 1.5  # A final chord that ends within it after a barline does not get another bar.


@dataclass(frozen=True)
class WrittenMusic:
    notes: tuple[WrittenNote, ...]
    placed_notes: Sequence[PlacedNote]  # Every pitched note of the corrected performance, even if it is not printed.
    unedited_lines: LinesByStaff


def write_notes(
    performance: Performance, analysis: Analysis, style: Style, hands: HandOverrides, edits: Sequence[NoteEdit]
) -> WrittenMusic:
    """Notate `performance`, which must have a keyboard note, then apply `edits` to the written notes.

    `hands` overrides the hand assigned to a note before notation. The simple level is arranged after the `edits` that
    were entered at the full level.
    """
    timing, (attacks, placed_notes) = analysis.timing, _place_notes(performance, analysis.timing, hands)
    all_edits = NoteEdits(_align_arranged_target(edit, timing) for edit in edits)
    early_edits = tuple(edit for edit in edits if (style.level, edit.stage) == ("simple", "full"))
    early_ids = {edit.target for edit in early_edits if edit.offset_s is not None}
    additions = list(quantize_added_notes(all_edits.added_notes, attacks, timing)) if all_edits.added_notes else []
    early_additions = tuple(placed for placed, _ in additions if placed.source.id in early_ids)
    lines, notes = _write_unedited_notes(performance, analysis, style, hands, early_edits, early_additions)
    if not edits:
        return WrittenMusic(notes, placed_notes, lines)
    late_additions = [(placed, end) for placed, end in additions if placed.source.id not in early_ids]
    edited_notes = edit_written_notes(notes, write_added_notes(late_additions, notes, style.transpose), all_edits)
    edited_placements = edit_placed_notes((*placed_notes, *(placed for placed, _ in additions)), all_edits)
    return WrittenMusic(tuple(edited_notes), edited_placements, lines)


@lru_cache(1)
def _place_notes(
    performance: Performance, timing: Timing, hands: HandOverrides
) -> tuple[AttacksByHand, tuple[PlacedNote, ...]]:
    attacks = split_hands(quantize_notes(performance.pitched_notes, timing), dict(hands))
    return attacks, tuple(iterate_placed_notes(attacks))


@lru_cache(1)
def _write_unedited_notes(
    performance: Performance,
    analysis: Analysis,
    style: Style,
    hands: HandOverrides,
    early_edits: tuple[NoteEdit, ...],
    early_additions: tuple[PlacedNote, ...],
) -> tuple[LinesByStaff, tuple[WrittenNote, ...]]:
    timing, (attacks, placed_notes) = analysis.timing, _place_notes(performance, analysis.timing, hands)
    staves = _assign_staves(edit_placed_notes(placed_notes + early_additions, NoteEdits(early_edits)), analysis, style)
    last_beat, pedals = _find_last_beat(attacks, timing), performance.pedals if style.level == "full" else ()
    lines, notes = dict[Staff, tuple[Line, Line]](), list[WrittenNote]()
    for staff, (staff_attacks, sources) in staves.items():
        lines[staff], notes_by_position = build_lines(staff_attacks, staff, timing, pedals, style.transpose, last_beat)
        sources_by_position = {
            position: list(dict.fromkeys(source for note in group for source in sources[note]))
            for position, group in notes_by_position.items()
        }
        notes += extract_written_notes(lines[staff], staff, sources_by_position)
    return lines, tuple(notes)


def _to_played_time(beat: Fraction, timing: Timing) -> float:
    return float(timing.to_played_seconds(float(beat)).round(3))


def _align_arranged_target(edit: NoteEdit, timing: Timing) -> NoteEdit:
    """Move the target of an arranged note's `edit` to the nearest eighth, in case the beats have changed since."""
    if edit.target.origin not in ("arranged_right", "arranged_left"):
        return edit
    eighth_count = timing.meter.eighths_per_beat
    beat = Fraction(round(float(timing.to_written_beats(edit.target.onset_s)) * eighth_count), eighth_count)
    return replace(edit, target=replace(edit.target, onset_s=_to_played_time(beat, timing)))


def _assign_staves(notes: Sequence[PlacedNote], analysis: Analysis, style: Style) -> dict[Staff, _StaffInput]:
    attacks, sources = group_attacks(notes), defaultdict[Note, list[SourceNote]](list)
    for note in notes:
        sources[note.source.note].append(note.source)

    def select_left_part(part: Part) -> list[Attack]:
        selected = (replace(a, notes=tuple(note for note in a.notes if note.part == part)) for a in attacks["L"])
        return [attack for attack in selected if attack.notes]

    left = attacks["L"] if style.bass == "left" else select_left_part("keys")
    staves: dict[Staff, _StaffInput] = {"R": (attacks["R"], sources), "L": (left, sources)}
    if style.level == "simple" and analysis.chords:
        right, left, melody = arrange_simple_level(attacks["R"], analysis)
        melody_sources = {note: [s for n in originals for s in sources[n]] for note, originals in melody.items()}
        staves["R"] = right, _identify_arranged_notes(right, "R", melody_sources, analysis.timing)
        staves["L"] = left, _identify_arranged_notes(left, "L", {}, analysis.timing)
    if style.bass == "staff" and (bass := select_left_part("bass")):
        staves["B"] = [replace(attack, graces=()) for attack in bass], sources
    return staves


def _identify_arranged_notes(
    attacks: Sequence[Attack], hand: Hand, melody_sources: Mapping[Note, Sequence[SourceNote]], timing: Timing
) -> dict[Note, list[SourceNote]]:
    """A melody note has the ids and pitch of the notes that it was taken from. Any other has an id of its own."""
    sources = {}
    for attack in attacks:
        onset_s = _to_played_time(attack.beat, timing)
        for note in attack.notes:
            note_id = NoteId("arranged_right" if hand == "R" else "arranged_left", onset_s, note.pitch)
            sources[note] = [
                SourceNote(source.id, replace(note, onset_s=onset_s, pitch=source.note.pitch))
                for source in melody_sources.get(note, [SourceNote(note_id, note)])
            ]
    return sources


def _find_last_beat(attacks: AttacksByHand, timing: Timing) -> float:
    """Return the barline at which to truncate the final chord, or infinity to leave it whole."""
    all_attacks = [*attacks["R"], *attacks["L"]]
    last_onset = math.floor(max(attack.beat for attack in all_attacks))
    last_offset = float(timing.to_written_beats(max(note.offset_s for attack in all_attacks for note in attack.notes)))
    barline = timing.get_barlines(last_onset, last_onset + 1)[-1]
    return barline if last_offset < barline + MAX_FINAL_OVERHANG_BEATS and barline - last_onset > 1 else math.inf
