"""Performance details for keyboard notes: dynamics, ornaments, articulation and pedal. Times are in seconds."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from random import Random

from pianoscript.core.performance import MIN_PIANO_PITCH, PIANO_KEY_COUNT, Note, group_simultaneous_notes, sort_notes

MIN_REPEAT_INTERVAL_S = 0.065
RUN_SCALES = [(0, 2, 4, 7, 9), (0, 2, 3, 4, 7, 9), (0, 2, 4, 5, 7, 9, 11), tuple(range(12))]
WHITE_KEYS = (0, 2, 4, 5, 7, 9, 11)


def apply_dynamics(random: Random, notes: Sequence[Note]) -> list[Note]:
    """Set velocities with a slow swell, an emphasised top line and random unevenness."""
    level, swell, period_s = random.uniform(42, 95), random.choice([0, 5, 12, 20, 28]), random.uniform(3, 14)
    voicing, unevenness, phase = random.uniform(0, 32), random.uniform(2, 13), random.uniform(0, 7)
    mean, shaped_notes = sum(note.velocity for note in notes) / max(1, len(notes)), []
    for chord in group_simultaneous_notes(sort_notes(list(notes))):
        top = max(note.pitch for note in chord)
        chord_level = level + swell * math.sin(2 * math.pi * chord[0].onset_s / period_s + phase)
        for note in chord:
            deviation = note.velocity - mean + voicing * ((note.pitch == top > 62) - 0.3) + random.gauss(0, unevenness)
            velocity = min(127, max(18, round(chord_level + 0.8 * deviation)))
            shaped_notes.append(Note("keys", note.onset_s, note.offset_s, note.pitch, velocity))
    return shaped_notes


def add_ornaments(random: Random, notes: Sequence[Note], tonic: int, *, organ: bool) -> list[Note]:
    """Add grace notes, shakes, rolls, runs and glissandi, with one random probability for the whole part."""
    probability = random.choice([0, 0.1, 0.25, 0.5] if organ else [0, 0, 0.08, 0.25])
    ornamented_notes: list[Note] = []
    for chord in group_simultaneous_notes(sort_notes(list(notes))):
        chord.sort(key=lambda note: note.pitch)
        top = chord[-1]
        length_s = top.offset_s - top.onset_s
        kinds = ["grace", "grace", "octave"]
        if length_s > 0.45:
            kinds += ["roll", "shake", "shake", "run", "glissando"]
        if organ and length_s > 0.3:
            kinds += ["glissando", "glissando", "fall"]
        kind = random.choice(kinds) if top.pitch > 55 and length_s > 0.13 and random.random() < probability else None
        if kind == "grace":
            steps = random.choice([[-1], [-1], [-2], [-2, -1], [-3, -2, -1], [2]])
            ornamented_notes += _generate_approach(
                top, [top.pitch + step for step in steps], random.uniform(0.03, 0.08), random
            )
        elif kind == "octave":
            ornamented_notes.append(Note("keys", top.onset_s, top.offset_s, top.pitch + 12, top.velocity))
        elif kind == "roll":
            step_s = random.uniform(0.015, 0.06)
            chord = [Note("keys", n.onset_s + i * step_s, n.offset_s, n.pitch, n.velocity) for i, n in enumerate(chord)]
        elif kind == "shake":
            other = [note.pitch for note in chord[-3:-1]] if random.random() < 0.5 else []
            chord = chord[: -1 - len(other)]
            ornamented_notes += _generate_shake(random, top, other or [top.pitch + random.choice([1, 2, 3, -3, -12])])
        elif kind == "fall":
            step_s = random.uniform(0.018, 0.045)
            path = [
                pitch
                for pitch in range(top.pitch - 1, top.pitch - random.randint(7, 24), -1)
                if pitch % 12 in WHITE_KEYS
            ]
            ornamented_notes += _generate_approach(
                replace(top, onset_s=top.offset_s + step_s * len(path)), path, step_s, random
            )
        elif kind is not None:
            is_glissando, direction = (
                kind == "glissando" and (organ or random.random() < 0.3),
                random.choice([-1, -1, 1]),
            )
            in_key = [(tonic + step) % 12 for step in random.choice(RUN_SCALES)]
            scale = WHITE_KEYS if is_glissando and random.random() < 0.7 else in_key
            path = [
                p
                for p in range(top.pitch + direction * random.randint(6, 22), top.pitch, -direction)
                if p % 12 in scale
            ]
            step_s = random.uniform(0.018, 0.045) if is_glissando else random.uniform(0.05, 0.1)
            ornamented_notes += _generate_approach(top, path, step_s, random)
        ornamented_notes += chord
    return ornamented_notes


def _generate_approach(target: Note, pitches: list[int], step_s: float, random: Random) -> Iterator[Note]:
    overlap = random.choice([0.9, 1.2, 1.7, 2.5])
    for index, pitch in enumerate(pitches):
        onset_s = target.onset_s - (len(pitches) - index + random.gauss(0, 0.1)) * step_s
        yield Note("keys", onset_s, onset_s + step_s * overlap, pitch, round(target.velocity * random.uniform(0.75, 1)))


def _generate_shake(random: Random, top: Note, others: list[int]) -> Iterator[Note]:
    step_s = random.uniform(0.055, 0.11)
    for index in range(int(min(2, top.offset_s - top.onset_s) / step_s)):
        onset_s = top.onset_s + (index + random.gauss(0, 0.08)) * step_s
        for pitch in others if index % 2 else [top.pitch]:
            yield Note("keys", onset_s, onset_s + step_s, pitch, round(top.velocity * random.uniform(0.7, 1)))


def apply_articulation(random: Random, notes: Sequence[Note]) -> list[Note]:
    """Make all of `notes` staccato or overlapping, or leave them unchanged."""
    max_duration_s, overlap_s = random.choice([9, 9, 9, 9, 9, 0.3, 0.1]), random.choice([0, 0, 0.04, 0.08])
    return [
        Note("keys", n.onset_s, min(n.offset_s + overlap_s, n.onset_s + max_duration_s), n.pitch, n.velocity)
        for n in notes
    ]


def apply_pedal(notes: Sequence[Note], lifts_s: Sequence[float]) -> list[Note]:
    """Extend each note to the next of `lifts_s`."""
    sustained_notes = []
    for note in notes:
        index = bisect_left(lifts_s, note.offset_s - 0.03)
        lift_s = lifts_s[index] if 0 < index < len(lifts_s) else 0
        offset_s = max(note.offset_s, min(lift_s, note.onset_s + 6))
        sustained_notes.append(Note("keys", note.onset_s, offset_s, note.pitch, note.velocity))
    return sustained_notes


def make_playable(
    notes: Sequence[Note], low: int = MIN_PIANO_PITCH, high: int = MIN_PIANO_PITCH + PIANO_KEY_COUNT - 1
) -> list[Note]:
    """Sort `notes`, move them by octaves between `low` and `high`, and release each key before it repeats."""
    valid_notes, next_onset_s = [], dict[int, float]()
    for note in sorted(notes, key=lambda note: -note.onset_s):
        pitch = note.pitch + 12 * (math.ceil(max(0, low - note.pitch) / 12) - math.ceil(max(0, note.pitch - high) / 12))
        next_s = next_onset_s.get(pitch, math.inf)
        if next_s - note.onset_s >= MIN_REPEAT_INTERVAL_S:
            offset_s = max(note.onset_s + 0.025, min(note.offset_s, next_s - 0.02))
            valid_notes.append(Note(note.part, note.onset_s, offset_s, pitch, min(127, max(15, note.velocity))))
            next_onset_s[pitch] = note.onset_s
    return valid_notes[::-1]
