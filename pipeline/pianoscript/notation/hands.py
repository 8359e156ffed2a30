"""Assigns notes to hands by Viterbi decoding of a split point: the lowest MIDI pitch of the right hand."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np

from pianoscript.core.arrays import Floats
from pianoscript.core.performance import Note
from pianoscript.core.viterbi import decode_viterbi
from pianoscript.notation.hand_span import FINGER_COUNT, MAX_SPANS
from pianoscript.notation.model import Attack, Hand

SPLIT_POINTS, DEFAULT_SPLIT_POINT = np.arange(43, 78), 58
SPLIT_MOVE_COST, SPLIT_OFFSET_COST = 0.12, 0.01  # Per semitone moved, and per semitone from the default.
EASY_SPAN, WIDE_SPAN_COST, UNPLAYABLE_COST = 12, 0.4, 3.0
MAX_LEFT_PITCH, MIN_RIGHT_PITCH, REGISTER_COST = 60, 55, 0.15  # The cost is per note and semitone past these.
MIN_HAND_GAP, NARROW_GAP_COST = 6, 0.25  # Hands divide at a wide interval, not inside a close voicing.
DURATION_BONUS, OCTAVE_BONUS = 0.5, 0.5  # For a left hand that holds longer than the right, or plays an octave.
MIN_RIGHT_CHORD_PITCH, DIVIDED_CHORD_COST = 51, 1.2  # For dividing a chord that the right hand can play alone.


def split_hands(attacks: Sequence[Attack], overrides: Mapping[Note, Hand]) -> dict[Hand, list[Attack]]:
    """The bass part goes to the left hand, and a grace note follows its main note. `overrides` take precedence."""
    costs = np.array([_compute_split_costs(_summarize_attack(attack)) for attack in attacks])
    path, _ = decode_viterbi(costs, SPLIT_MOVE_COST * np.abs(SPLIT_POINTS[:, None] - SPLIT_POINTS))
    attacks_by_hand: dict[Hand, list[Attack]] = {"R": [], "L": []}
    for attack, split in zip(attacks, SPLIT_POINTS[path].tolist(), strict=True):
        hands = {n: overrides.get(n, "R" if n.part == "keys" and n.pitch >= split else "L") for n in attack.notes}
        grace_hands = {g: hands[min(attack.notes, key=lambda n: abs(n.pitch - g.pitch))] for g in attack.graces}
        for hand, line in attacks_by_hand.items():
            if notes := tuple(note for note in attack.notes if hands[note] == hand):
                line.append(Attack(attack.beat, notes, tuple(g for g in attack.graces if grace_hands[g] == hand)))
    return attacks_by_hand


def _summarize_attack(attack: Attack) -> tuple[tuple[int, int], ...]:
    """Return the keyboard's (pitch, log duration) pairs in ascending pitch, with four duration steps per doubling."""
    notes = (note for note in attack.notes if note.part == "keys")
    log_durations = {note.pitch: round(4 * math.log2(note.offset_s - note.onset_s + 0.15)) for note in notes}
    return tuple(sorted(log_durations.items()))


@lru_cache(maxsize=4096)
def _compute_split_costs(notes: tuple[tuple[int, int], ...]) -> Floats:
    pitches, costs = tuple(pitch for pitch, _ in notes), []
    for left_count in range(len(pitches) + 1):
        left, right = pitches[:left_count], pitches[left_count:]
        left_excess = sum(max(0, pitch - MAX_LEFT_PITCH) for pitch in left)
        right_excess = sum(max(0, MIN_RIGHT_PITCH - pitch) for pitch in right)
        cost = _compute_span_cost(left, "L") + _compute_span_cost(right, "R")
        cost += REGISTER_COST * left_excess + REGISTER_COST * right_excess
        if left and right:
            duration_steps = min(3, max(0, notes[left_count - 1][1] - notes[left_count][1] - 1))
            cost += NARROW_GAP_COST * max(0, MIN_HAND_GAP - (right[0] - left[-1])) - DURATION_BONUS * duration_steps
            if len(pitches) > 2 and pitches[0] >= MIN_RIGHT_CHORD_PITCH and _compute_span_cost(pitches, "R") <= 1:
                cost += DIVIDED_CHORD_COST
            if left[-1] - left[0] == 12:
                cost -= OCTAVE_BONUS
        costs.append(cost)
    offset_costs = SPLIT_OFFSET_COST * np.abs(SPLIT_POINTS - DEFAULT_SPLIT_POINT)
    return np.asarray(np.array(costs)[np.searchsorted(pitches, SPLIT_POINTS)] + offset_costs)


def _compute_span_cost(pitches: tuple[int, ...], hand: Hand) -> float:
    span = pitches[-1] - pitches[0] if pitches else 0
    cost = WIDE_SPAN_COST * max(0, span - EASY_SPAN) + (UNPLAYABLE_COST if span > MAX_SPANS[hand] else 0)
    return cost + UNPLAYABLE_COST * max(0, len(pitches) - FINGER_COUNT)
