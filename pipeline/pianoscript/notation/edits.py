"""Applies note edits to a performance, and to the attacks that were quantized from its unedited notes.

Quantization and hand assignment never see these edits, so editing one note moves no other. Times are seconds,
positions are in beats, and pitches are as sounded.
"""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from pianoscript.analysis.model import Timing
from pianoscript.core.performance import UNISON_TOLERANCE_S, Note
from pianoscript.notation.model import HANDS, Attack, Hand, NoteEdit, NoteId, SourceNote

type AttacksByHand = Mapping[Hand, Sequence[Attack]]
DEFAULT_HAND_PITCHES: dict[Hand, int] = {"R": 67, "L": 48}  # Used where a hand has not played yet.
ONSET_TOLERANCE_BEATS, OFFSET_TOLERANCE_BEATS = 0.07, 0.2  # An added note takes the simplest position within these.
MIN_ADDED_LENGTH_BEATS = 0.25


class NoteEdits:
    """The net effect of a sequence of edits on each note. Of two edits of one kind on a note, the later counts."""

    def __init__(self, edits: Iterable[NoteEdit]) -> None:
        self.added_notes = list[SourceNote]()
        self.target_ids, self.hands = set[NoteId](), dict[NoteId, Hand]()
        self._pitches, self._deleted_ids = dict[NoteId, int](), set[NoteId]()
        for edit in edits:
            self.target_ids.add(edit.target)
            if edit.offset_s is not None:
                self.added_notes.append(SourceNote(edit.target, edit.create_note()))
            if edit.hand is not None:
                self.hands[edit.target] = edit.hand
            if edit.pitch is not None:
                self._pitches[edit.target] = edit.pitch
            if edit.is_deleted:
                self._deleted_ids.add(edit.target)

    def edit_note(self, source: SourceNote) -> SourceNote | None:
        """Return `source` with its corrected pitch, or None if it is deleted."""
        if source.id in self._deleted_ids:
            return None
        pitch = self._pitches.get(source.id, source.note.pitch)
        if pitch == source.note.pitch:
            return source
        return SourceNote(source.id, replace(source.note, pitch=pitch, confidence=1.0))

    def edit_notes(self, notes: Iterable[Note]) -> list[SourceNote]:
        """Return the edited `notes`, followed by the added notes."""
        sources = (*map(SourceNote.from_note, notes), *self.added_notes)
        return [edited for source in sources if (edited := self.edit_note(source))]


@dataclass(frozen=True, slots=True)
class PlacedNote:
    source: SourceNote
    hand: Hand
    beat: Fraction
    is_grace: bool = False


def iterate_placed_notes(attacks: AttacksByHand) -> Iterator[PlacedNote]:
    for hand in HANDS:
        for attack in attacks[hand]:
            yield from (PlacedNote(SourceNote.from_note(note), hand, attack.beat) for note in attack.notes)
            yield from (PlacedNote(SourceNote.from_note(note), hand, attack.beat, True) for note in attack.graces)


def edit_placed_notes(notes: Iterable[PlacedNote], edits: NoteEdits) -> list[PlacedNote]:
    return [
        PlacedNote(source, edits.hands.get(source.id, note.hand), note.beat, note.is_grace)
        for note in notes
        if (source := edits.edit_note(note.source))
    ]


def group_attacks(notes: Iterable[PlacedNote]) -> AttacksByHand:
    """The inverse of `iterate_placed_notes`. A grace note without a main note is omitted."""
    groups = {hand: defaultdict[Fraction, tuple[list[Note], list[Note]]](lambda: ([], [])) for hand in HANDS}
    for note in notes:
        main_notes, graces = groups[note.hand][note.beat]
        (graces if note.is_grace else main_notes).append(note.source.note)
    return {
        hand: [
            Attack(beat, tuple(main), tuple(graces)) for beat, (main, graces) in sorted(groups[hand].items()) if main
        ]
        for hand in HANDS
    }


def quantize_added_notes(
    added_notes: Iterable[SourceNote], attacks: AttacksByHand, timing: Timing
) -> Iterator[tuple[PlacedNote, Fraction]]:
    """Yield each of `added_notes` with its end, at positions that fit the subdivision of each beat in `attacks`."""
    all_attacks, denominators = [*attacks["R"], *attacks["L"]], defaultdict[int, set[int]](set)
    for attack in all_attacks:
        denominators[math.floor(attack.beat)].add(attack.beat.denominator)
    beats_by_onset = {note.onset_s: attack.beat for attack in all_attacks for note in attack.notes}
    onsets_s = sorted(beats_by_onset)

    def quantize_position(position: float, tolerance_beats: float) -> Fraction:
        beat = math.floor(position)
        divisions = _get_divisions(math.lcm(*denominators[beat]), is_compound=timing.meter.compound)
        candidates = (beat + Fraction(round((position - beat) * division), division) for division in divisions)
        result = min(candidates, key=lambda candidate: max(abs(candidate - position), tolerance_beats))
        denominators[beat].add(result.denominator)
        return result

    for source in added_notes:
        onset_s = source.note.onset_s
        first, last = timing.to_written_beats([onset_s, source.note.offset_s])
        index = bisect_right(onsets_s, onset_s)
        distance_s, nearest_s = min(
            (abs(time_s - onset_s), time_s) for time_s in onsets_s[max(0, index - 1) : index + 1]
        )
        start = beats_by_onset[nearest_s]
        if distance_s > UNISON_TOLERANCE_S:
            start = quantize_position(float(first), ONSET_TOLERANCE_BEATS)
        length = max(float(last) - start, MIN_ADDED_LENGTH_BEATS)
        end = quantize_position(start + length, min(OFFSET_TOLERANCE_BEATS, length / 4))
        yield PlacedNote(source, _find_nearest_hand(source.note.pitch, start, attacks), start), end


def _get_divisions(existing_division: int, *, is_compound: bool) -> tuple[int, ...]:
    """Return the usable subdivisions of a beat, simplest first. No beat can have both triplets and sixteenths."""
    if is_compound:
        return 1, 3, 6, 12
    if existing_division % 3 == 0:
        return 1, 2, 3, 6
    return (1, 2, 4, 8) if existing_division % 4 == 0 else (1, 2, 4, 3)


def _find_nearest_hand(pitch: int, beat: Fraction, attacks: AttacksByHand) -> Hand:
    """Return the hand whose last keyboard chord at or before `beat` has the pitch nearest to `pitch`."""

    def compute_distance(hand: Hand) -> int:
        count = bisect_right(attacks[hand], beat, key=lambda attack: attack.beat)
        pitches = [note.pitch for note in attacks[hand][count - 1].notes if note.part == "keys"] if count else []
        return min(abs(other - pitch) for other in pitches or [DEFAULT_HAND_PITCHES[hand]])

    return min(HANDS, key=compute_distance)
