"""Groups the notes that share one written onset: chords, rolled chords and their grace notes. Times are seconds."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from pianoscript.core.performance import Note, group_simultaneous_notes

MIN_GRACE_GAP_S, MAX_GRACE_GAP_S = 0.025, 0.11  # From a grace note's onset to its main note's.
MAX_GRACE_OVERLAP_S = 0.09
MIN_PEDALLED_GRACE_GAP_S = 0.055  # A sustained note with a shorter gap is indistinguishable from an uneven chord.
SEARCH_RADIUS_NOTES, SEARCH_RADIUS_SEMITONES = 12, 5
MAX_RUN_GAP_RATIO = 2.6  # A neighbour within this many grace gaps makes both notes part of a run, possibly swung.
CHORD_GAP_BEFORE_S, CHORD_GAP_AFTER_S = 0.03, 0.04  # A closer neighbour is simultaneous, not part of a run.
MAX_SLOW_ROLL_GAP_S, MAX_SLOW_ROLL_DURATION_S = 0.06, 0.22
MIN_ROLL_INTERVAL, MIN_ROLL_HOLD_S = 3, 0.2  # A run moves by steps and releases its notes.


@dataclass(frozen=True)
class OnsetGroup:
    time_s: float
    notes: list[Note]
    graces: list[Note]


def group_onsets(notes: Sequence[Note]) -> list[OnsetGroup]:
    """`notes` must be pitched and sorted by onset."""
    targets = {note: target for index, note in enumerate(notes) if (target := _find_grace_target(notes, index))}
    graces = {target: grace for grace, target in targets.items() if target not in targets}
    grace_notes = set(graces.values())
    chords: list[list[Note]] = []
    for chord in group_simultaneous_notes([note for note in notes if note not in grace_notes]):
        if chords and _continues_roll(chords[-1], chord):
            chords[-1] += chord
        else:
            chords.append(chord)
    return [OnsetGroup(fmean(n.onset_s for n in c), c, [graces[n] for n in c if n in graces]) for c in chords]


def _find_grace_target(notes: Sequence[Note], index: int) -> Note | None:
    """Return the note, a step away, to which `notes[index]` is a grace note, if any."""
    grace, window = notes[index], notes[max(0, index - SEARCH_RADIUS_NOTES) : index + SEARCH_RADIUS_NOTES]
    neighbours = [n for n in window if n is not grace and abs(n.pitch - grace.pitch) <= SEARCH_RADIUS_SEMITONES]
    for target in neighbours:
        gap_s, interval = target.onset_s - grace.onset_s, target.pitch - grace.pitch
        if not (MIN_GRACE_GAP_S <= gap_s <= MAX_GRACE_GAP_S and 1 <= abs(interval) <= 2):
            continue
        is_released = grace.offset_s < target.onset_s + MAX_GRACE_OVERLAP_S
        is_slide = is_released or (interval == 1 and gap_s > MIN_PEDALLED_GRACE_GAP_S)
        is_run = any(
            CHORD_GAP_BEFORE_S < grace.onset_s - n.onset_s < MAX_RUN_GAP_RATIO * gap_s
            or CHORD_GAP_AFTER_S < n.onset_s - target.onset_s < MAX_RUN_GAP_RATIO * gap_s
            for n in neighbours
        )
        is_target_longer = target.offset_s - target.onset_s > 2 * gap_s
        if grace.part == target.part == "keys" and is_slide and is_target_longer and not is_run:
            return target
    return None


def _continues_roll(chord: list[Note], following: list[Note]) -> bool:
    """Return whether `following` extends `chord` quickly upwards by a leap, with every note held."""
    return (
        following[0].onset_s - chord[-1].onset_s <= MAX_SLOW_ROLL_GAP_S
        and following[-1].onset_s - chord[0].onset_s <= MAX_SLOW_ROLL_DURATION_S
        and min(note.pitch for note in following) >= max(note.pitch for note in chord) + MIN_ROLL_INTERVAL
        and all(note.offset_s > following[-1].onset_s + MIN_ROLL_HOLD_S for note in chord + following)
    )
