"""Arranges the `simple` level from the chords and the top line. Positions are in beats; pitches are as sounded."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from fractions import Fraction

from pianoscript.analysis.model import Analysis
from pianoscript.core.performance import Note
from pianoscript.notation.hand_span import fold_into_range
from pianoscript.notation.model import Attack

BASS_RANGE, MELODY_RANGE, DEFAULT_TOP_PITCH = (40, 51), (60, 84), 70
ARRANGEMENT_VELOCITY = 76
MIN_OVERLAP_S, MAX_MELODY_DROP = 0.2, 4  # A note further below a melody note that still sounds is an inner voice.


def arrange_simple_level(
    right_hand: Sequence[Attack], analysis: Analysis
) -> tuple[list[Attack], list[Attack], dict[Note, list[Note]]]:
    """Return the right hand (the melody in eighths at most, over a triad at each chord) and the left (the bass).

    The third result maps each melody note of the arrangement to the notes of `right_hand` that it was taken from.
    """
    eighth = Fraction(1, analysis.timing.meter.eighths_per_beat)
    melody, unisons = dict[Fraction, Note](), dict[Note, list[Note]]()
    for attack in right_hand:
        note, previous = max(attack.notes, key=lambda note: note.pitch), next(reversed(melody.values()), None)
        if (
            previous
            and previous.offset_s > note.onset_s + MIN_OVERLAP_S
            and note.pitch < previous.pitch - MAX_MELODY_DROP
        ):
            continue
        # A run keeps only its notes on eighths. A chord between eighths is an anticipation, and moves to the next.
        if attack.beat % eighth == 0 or len(attack.notes) > 1:
            melody[math.ceil(attack.beat / eighth) * eighth] = note
            unisons[note] = [other for other in attack.notes if other.pitch == note.pitch]

    def create_note(pitch: int, start: Fraction, end: Fraction) -> Note:
        onset_s, offset_s = analysis.timing.grid.to_seconds([float(start), float(end)]).tolist()
        return Note("keys", onset_s, offset_s, pitch, ARRANGEMENT_VELOCITY)

    beats = sorted(melody)
    pitches = [fold_into_range(melody[beat].pitch, *MELODY_RANGE) for beat in beats]
    right = {beat: [create_note(pitch, beat, beat + 2)] for beat, pitch in zip(beats, pitches, strict=True)}
    left: list[Attack] = []
    for chord in analysis.chords:
        start, harmony = chord.start // eighth * eighth, chord.harmony.simplify()
        if left and left[-1].beat == start:
            continue
        left.append(Attack(start, (create_note(fold_into_range(harmony.bass, *BASS_RANGE), start, chord.end),)))
        top = pitches[max(0, bisect_right(beats, start) - 1)] if beats else DEFAULT_TOP_PITCH
        if start not in melody:  # The melody rests or is held, so use the nearest chord tone at or below it.
            top = next(pitch for pitch in range(top, 0, -1) if pitch % 12 in harmony.pitch_classes)
        inner = [pitch for pitch in range(top - 2, top - 12, -1) if pitch % 12 in harmony.pitch_classes]
        inner.sort(key=lambda pitch: (pitch - harmony.root) % 12 in (0, 7))  # Prefer the third and the seventh.
        right[start] = [create_note(pitch, start, chord.end) for pitch in (top, *inner[:2])]
    melody_sources = {right[beat][0]: unisons[note] for beat, note in melody.items()}
    return [Attack(beat, tuple(notes)) for beat, notes in sorted(right.items())], left, melody_sources
