"""Divides one staff's attacks into at most two playable voices.

Positions and lengths are in beats. A written length follows the next attack, not the pedalled sound.
"""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from pianoscript.analysis.model import Timing
from pianoscript.core.performance import MIN_PIANO_PITCH, PIANO_KEY_COUNT, SUSTAINING_INSTRUMENTS, Note, Pedal
from pianoscript.notation.hand_span import fit_to_hand, fold_into_range, is_playable
from pianoscript.notation.model import Attack, Line, Staff, VoiceChord
from pianoscript.notation.values import is_triplet

type NotesByPosition = Mapping[tuple[Fraction, int, bool], Sequence[Note]]
"""By start, written pitch and whether the written note is a grace note."""
MIN_BASS_PITCH = 33  # In the left hand, lower bass guitar notes go up an octave to be readable.
RELEASE_TOLERANCE_BEATS = 0.2  # A note that ends within it after a beat is written as ending on that beat.
MIN_HOLD_BEATS, MAX_MOVING_NOTES = 1.5, 2  # For a held chord to be a second voice.
MAX_LEGATO_OVERLAP_BEATS = 0.4  # Notes that overlap for longer are a sustained arpeggio, written as one voice.
LONG_CHORD_BEATS = 3  # From this length a chord ends on a beat, which avoids a tied fraction before an anticipation.


@dataclass(frozen=True)
class _KeyPress:
    velocity: int
    end_beat: float
    is_pedalled: bool
    is_sustaining: bool  # Whether its instrument does not decay.


@dataclass(frozen=True)
class _Onset:
    beat: Fraction
    presses: dict[int, _KeyPress]  # By written pitch.
    graces: tuple[int, ...]


def build_lines(
    attacks: Sequence[Attack], staff: Staff, timing: Timing, pedals: Sequence[Pedal], transpose: int, last_beat: float
) -> tuple[tuple[Line, Line], NotesByPosition]:
    """Return the two voices, and the notes behind each written note.

    The second voice has the chords that are held while the main voice moves.
    """
    sources = defaultdict[tuple[Fraction, int, bool], list[Note]](list)
    end_beats = iter(timing.to_written_beats([note.offset_s for attack in attacks for note in attack.notes]).tolist())
    downs_s, onsets, second = [pedal.down_s for pedal in pedals], list[_Onset](), list[VoiceChord]()

    def get_written_pitch(note: Note) -> int:
        min_pitch = MIN_BASS_PITCH if note.part == "bass" and staff == "L" else MIN_PIANO_PITCH
        return fold_into_range(note.pitch + transpose, min_pitch, MIN_PIANO_PITCH + PIANO_KEY_COUNT - 1)

    for attack in attacks:
        presses: dict[int, _KeyPress] = {}
        for note in attack.notes:
            middle_s, is_sustaining = (note.onset_s + note.offset_s) / 2, note.instrument in SUSTAINING_INSTRUMENTS
            pedal_index, pitch = bisect_right(downs_s, middle_s) - 1, get_written_pitch(note)
            is_pedal_down = pedal_index >= 0 and pedals[pedal_index].up_s > middle_s
            is_pedalled = is_pedal_down and note.part == "keys" and not is_sustaining
            press = _KeyPress(note.velocity, min(next(end_beats), last_beat), is_pedalled, is_sustaining)
            if pitch not in presses or press.end_beat >= presses[pitch].end_beat:
                presses[pitch] = press
        originals = fit_to_hand({pitch: press.velocity for pitch, press in presses.items()}, staff)
        presses = {pitch: presses[originals[pitch]] for pitch in sorted(originals)}
        fitted_pitches = {original: pitch for pitch, original in originals.items()}
        for note in attack.notes:
            pitch = get_written_pitch(note)
            octaves = [other for other in originals if (other - pitch) % 12 == 0]
            if octaves:  # An omitted doubling belongs to the nearest octave that is written.
                nearest = min((abs(other - pitch), other) for other in octaves)[1]
                sources[attack.beat, fitted_pitches.get(pitch, nearest), False].append(note)
        for note in attack.graces:
            sources[attack.beat, get_written_pitch(note), True].append(note)
        onsets.append(_Onset(attack.beat, presses, tuple(map(get_written_pitch, attack.graces))))

    for index, onset in enumerate(onsets):
        if not (second and second[-1].end > onset.beat) and (held := _find_held_chord(onsets, index, staff, timing)):
            second.append(held)
            onsets[index] = replace(onset, presses={p: v for p, v in onset.presses.items() if p not in held.velocities})
    for (_, pitch, _), notes in sources.items():
        notes.sort(key=lambda note: (abs(note.pitch + transpose - pitch), -note.confidence))
    return (_build_main_line(onsets, staff, {chord.start for chord in second}), tuple(second)), sources


def _get_written_end(start: Fraction, end_beat: float, next_start: Fraction | None) -> Fraction:
    """Return `next_start`, unless the sound ends a beat or more before it: a rest then starts on a beat."""
    end = Fraction(max(math.floor(start) + 1, math.ceil(end_beat - RELEASE_TOLERANCE_BEATS)))
    return next_start if next_start is not None and next_start - end < 1 else end


def _find_held_chord(onsets: list[_Onset], index: int, staff: Staff, timing: Timing) -> VoiceChord | None:
    """Return the notes of `onsets[index]` that the hand holds while it plays the next onsets above or below them."""
    onset = onsets[index]
    min_end = onset.beat + MIN_HOLD_BEATS - RELEASE_TOLERANCE_BEATS
    held = {p: press for p, press in onset.presses.items() if not press.is_pedalled and press.end_beat > min_end}
    if not held or index + 1 == len(onsets) or is_triplet(onset.beat, timing.meter):
        return None
    moving = onsets[index + 1].presses
    moves_above = min(moving) > min(held)
    if len(held) == len(onset.presses):  # The moving voice starts from the chord's nearest note.
        del held[max(held) if moves_above else min(held)]
    held = {p: press for p, press in held.items() if (p < min(moving) if moves_above else p > max(moving))}
    if not held:
        return None
    held_end, next_index = min(press.end_beat for press in held.values()), index + 1
    while next_index < len(onsets) and onsets[next_index].beat < held_end - RELEASE_TOLERANCE_BEATS:
        moving = onsets[next_index].presses
        is_separate = min(moving) > max(held) if moves_above else max(moving) < min(held)
        if not (is_separate and len(moving) <= MAX_MOVING_NOTES and is_playable({*held, *moving}, staff)):
            break
        next_index += 1
        moving_end = min(held_end, *(press.end_beat for press in moving.values()))
        if next_index < len(onsets) and onsets[next_index].beat + MAX_LEGATO_OVERLAP_BEATS < moving_end:
            return None
    end = _get_written_end(onset.beat, held_end, onsets[next_index].beat if next_index < len(onsets) else None)
    spans_movement = next_index > index + 1 and end > onsets[next_index - 1].beat
    if not spans_movement or end - onset.beat < MIN_HOLD_BEATS or is_triplet(end, timing.meter):
        return None
    return VoiceChord(onset.beat, end, {pitch: press.velocity for pitch, press in held.items()})


def _build_main_line(onsets: list[_Onset], staff: Staff, second_starts: set[Fraction]) -> Line:
    chords, sustained = list[VoiceChord](), dict[int, _KeyPress]()
    for index, onset in enumerate(onsets):
        start, presses = onset.beat, dict(onset.presses)
        end_beat = max(press.end_beat for press in (*presses.values(), *sustained.values()))
        end = _get_written_end(start, end_beat, onsets[index + 1].beat if index + 1 < len(onsets) else None)
        # Tie a sustaining instrument's common tones across a chord change, except under notes shorter than a beat.
        if chords and chords[-1].end == start and end - start >= 1 and start not in second_starts:
            for pitch, press in sustained.items():
                if press.end_beat > (start + end) / 2 and is_playable({*presses, pitch}, staff):
                    presses.setdefault(pitch, press)
        sustained = {pitch: press for pitch, press in presses.items() if press.is_sustaining}
        if end - start >= LONG_CHORD_BEATS and not sustained:
            end = Fraction(math.floor(end))
        velocities = {pitch: presses[pitch].velocity for pitch in sorted(presses)}
        chords.append(
            VoiceChord(start, end, velocities, frozenset(presses.keys() - onset.presses.keys()), onset.graces)
        )
    return tuple(chords)
