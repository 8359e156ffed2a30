"""Detects the meter, the downbeats and the beat's subdivision (duple, triple or swung).

Costs are in log odds. A phase is a position within a beat, from 0 to 1.
"""

from collections.abc import Mapping

import numpy as np

from pianoscript.analysis.beat_activations import BeatActivations
from pianoscript.analysis.chord_features import extract_chord_features
from pianoscript.analysis.chord_recognition import load_chord_weights, recognize_chords
from pianoscript.analysis.model import BeatGrid, Swing, Timing
from pianoscript.core.arrays import Floats
from pianoscript.core.performance import Meter
from pianoscript.core.viterbi import decode_viterbi

SHORT_BAR_COST, HALF_BAR_COST = 9.0, 4.5  # Half a bar of four beats is the commonest irregular bar.
SIMPLE_METER_COSTS = {Meter(4, 4): 0.0, Meter(3, 4): 0.03, Meter(2, 4): 0.3}
COMPOUND_METER_COSTS = {Meter(12, 8): 0.0, Meter(6, 8): 0.2, Meter(9, 8): 0.1}
"""Per beat: a meter that is rarer in church music needs clearer activations."""
BARLINE_BONUS = 0.15  # Per beat of the bar. Offsets weak downbeat activations, which would favour fewer barlines.
FIRST_BEAT_BONUS = 0.5  # Breaks ties in favour of starting on a downbeat.
PROBABILITY_FLOOR = 0.03  # Bounds the log odds.
MIN_ONSET_COUNT = 4  # This many off-beat onsets or fewer do not establish a subdivision.
MIN_COMPOUND_PROBABILITY = 0.8  # For the pulse network to decide alone, when there are no off-beat onsets.
MIN_SWING_PHASE, TRIPLET_SWING_RATIO = 0.56, 0.667
SWING_PHASE_RANGE = (0.45, 0.78)  # Of the second note of a pair, from straight to dotted.


def detect_bars(
    activations: BeatActivations, grid: BeatGrid, meter_costs: Mapping[Meter, float]
) -> tuple[Meter, tuple[int, ...]]:
    """Return the best meter in `meter_costs` and its downbeats, from downbeat activations and chord changes."""
    times_s = np.array(grid.times_s)
    beat, downbeat = (activations.get_local_maxima(c, times_s) for c in (activations.beat, activations.downbeat))
    log_odds = np.log((downbeat + PROBABILITY_FLOOR) / ((beat - downbeat).clip(0) + PROBABILITY_FLOOR))
    chord_lengths, candidates = _compute_chord_lengths(activations, Timing(grid, next(iter(meter_costs)), (0,))), []
    for meter, meter_cost in meter_costs.items():
        costs = np.zeros((len(log_odds), meter.beats))
        costs[:, 0] = -log_odds - (chord_lengths / max(3, meter.beats)).clip(0, 1) - BARLINE_BONUS * meter.beats
        costs[0, 0] -= FIRST_BEAT_BONUS
        transition_costs = np.where(np.roll(np.eye(meter.beats), 1, 1), 0.0, np.inf)
        transition_costs[:-1, 0] = SHORT_BAR_COST
        if meter.beats == 4:
            transition_costs[1, 0] = HALF_BAR_COST
        if meter.beats > 1:  # A bar of one beat is nearly always a beat tracking error.
            transition_costs[0, 0] += SHORT_BAR_COST
        positions, cost = decode_viterbi(costs, transition_costs)
        downbeats = tuple(index for index, position in enumerate(positions) if position == 0) or (-positions[0],)
        candidates.append((cost + meter_cost * len(log_odds), meter, downbeats))
    return min(candidates, key=lambda candidate: candidate[0])[1:]


def _compute_chord_lengths(activations: BeatActivations, timing: Timing) -> Floats:
    """Return the length in beats of the chord that starts on each beat, recognized without regard to barlines."""
    lengths, weights, notes = np.zeros(len(timing.grid.times_s)), load_chord_weights(), activations.pitched_notes
    weights = {**weights, **dict.fromkeys(("downbeat_cost", "weak_beat_cost"), weights["mid_bar_cost"])}
    for chord in recognize_chords(extract_chord_features(notes, timing), timing, weights) if notes else ():
        if chord.start.denominator == 1 and 0 <= chord.start < len(lengths):
            lengths[int(chord.start)] = chord.end - chord.start
    return lengths


def detect_subdivision(activations: BeatActivations, grid: BeatGrid) -> tuple[bool, Swing | None]:
    """Return whether the meter is compound, and the swing if any, from the histogram of onset phases."""
    phases, compound_probability = grid.to_beats(activations.onsets_s) % 1, activations.compound_probability

    def select_phases(*ranges: tuple[float, float]) -> Floats:
        return np.concatenate([phases[(phases >= low) & (phases < high)] for low, high in ranges])

    half_count, quarter_count = len(select_phases((0.44, 0.56))), len(select_phases((0.2, 0.285), (0.715, 0.785)))
    first_third_count, second_third_count = len(select_phases((0.29, 0.39))), len(select_phases((0.58, 0.715)))
    if second_third_count + first_third_count > max(MIN_ONSET_COUNT, 1.5 * half_count + quarter_count):
        # A shuffle omits the middle triplet. So does some 12/8, so `compound_probability` lowers the threshold.
        if first_third_count > (0.7 - 0.6 * compound_probability) * second_third_count:
            return True, None
        return False, estimate_swing(activations, grid, 1.0)
    sixteenths = select_phases((0.2, 0.39), (0.715, 0.89)) * 2 % 1
    has_sixteenths = len(sixteenths) >= 2 * MIN_ONSET_COUNT and second_third_count < 0.3 * half_count
    if has_sixteenths and np.quantile(sixteenths, 0.3) > MIN_SWING_PHASE:
        return False, estimate_swing(activations, grid, 0.5)
    return len(select_phases((0.12, 0.9))) <= MIN_ONSET_COUNT and compound_probability > MIN_COMPOUND_PROBABILITY, None


def estimate_swing(activations: BeatActivations, grid: BeatGrid, pair_beats: float) -> Swing:
    phases = grid.to_beats(activations.onsets_s) / pair_beats % 1
    phases = phases[(phases > SWING_PHASE_RANGE[0]) & (phases < SWING_PHASE_RANGE[1])]
    return Swing(pair_beats, round(float(np.median(phases)), 3) if len(phases) else TRIPLET_SWING_RATIO)
