"""Quantizes onsets to the subdivision of each beat that minimizes timing error plus notational complexity.

A phase is a position within a beat, from 0 to 1.
"""

from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from pianoscript.analysis.model import Timing
from pianoscript.core.arrays import Floats
from pianoscript.core.performance import Note
from pianoscript.notation.model import Attack
from pianoscript.notation.onset_groups import group_onsets

SIMPLE_DIVISION_COSTS = {1: 0.0, 2: 0.8, 4: 2.0, 3: 4.0, 6: 7.5, 8: 8.0}  # By subdivisions per beat.
COMPOUND_DIVISION_COSTS = {1: 0.0, 3: 0.8, 6: 3.5, 12: 9.0}
TOLERANCE_S, RUBATO_TOLERANCE_S = 0.022, 0.06  # The expected timing error of a detected onset.
SLOW_PERIOD_S = 0.7  # For longer beats the tolerance grows in proportion.
SINGLE_TRIPLET_COST = 3.0  # One off-beat onset alone is rarely a triplet.
LEAP_MERGE_COST, STEP_MERGE_COST, MAX_STEP_SEMITONES = 2.0, 6.0, 4  # For writing two onsets as one chord.
EARLY_TOLERANCE_BEATS = 0.07  # An onset up to this far before a beat belongs to that beat.


def quantize_notes(notes: Sequence[Note], timing: Timing) -> list[Attack]:
    """Both hands share each beat's subdivision, so that simultaneous notes stay aligned."""
    groups = group_onsets(notes)
    times_s = [group.time_s for group in groups]
    played, straight = timing.grid.to_beats(times_s), timing.to_written_beats(times_s)
    top_pitches = np.array([max(note.pitch for note in group.notes) for group in groups])
    indices_by_beat = defaultdict(list)
    for index, position in enumerate(played):
        indices_by_beat[int(np.floor(position + EARLY_TOLERANCE_BEATS))].append(index)
    beats = np.array(list(indices_by_beat))
    periods_s = timing.grid.to_seconds(beats + 1) - timing.grid.to_seconds(beats)
    rubato_beats = {beat for p in timing.passages if p.kind == "rubato" for beat in range(p.start, p.end)}

    attacks: dict[Fraction, Attack] = {}
    for (beat, indices), period_s in zip(indices_by_beat.items(), periods_s.tolist(), strict=True):
        tolerance_s = (RUBATO_TOLERANCE_S if beat in rubato_beats else TOLERANCE_S) * max(1.0, period_s / SLOW_PERIOD_S)
        phases = _quantize_beat(
            played[indices] - beat, straight[indices] - beat, top_pitches[indices], tolerance_s / period_s, timing
        )
        for index, phase in zip(indices, phases, strict=True):
            attack, group = attacks.get(beat + phase) or Attack(beat + phase, ()), groups[index]
            attacks[attack.beat] = Attack(attack.beat, (*attack.notes, *group.notes), (*attack.graces, *group.graces))
    return sorted(attacks.values(), key=lambda attack: attack.beat)


def _quantize_beat(
    played: Floats, straight: Floats, pitches: Floats, tolerance: float, timing: Timing
) -> list[Fraction]:
    """Quantize one beat's phases, given as `played` and with swing removed as `straight`. `tolerance` is in beats."""
    if len(played) == 1 and abs(played[0]) < tolerance:
        return [Fraction(0)]
    merge_costs = np.where(np.abs(np.diff(pitches)) <= MAX_STEP_SEMITONES, STEP_MERGE_COST, LEAP_MERGE_COST)
    candidates = []
    for division, cost in (COMPOUND_DIVISION_COSTS if timing.meter.compound else SIMPLE_DIVISION_COSTS).items():
        is_triplet = not timing.meter.compound and division % 3 == 0
        phases = played if is_triplet else straight  # Triplets are played evenly, also in swing.
        steps = (phases * division).round().clip(0, division)
        errors = np.abs(phases - steps / division) / tolerance
        cost += float(np.minimum(errors**2 / 2, 2 * errors).sum() + merge_costs[np.diff(steps) == 0].sum())
        if is_triplet and len(set(steps % division) - {0}) < 2:
            cost += SINGLE_TRIPLET_COST
        candidates.append((cost, division, steps))
    _, division, steps = min(candidates, key=lambda candidate: candidate[0])
    return [Fraction(int(step), division) for step in steps]
