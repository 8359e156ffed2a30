"""Segment a song into grooves: runs of bars that one pattern, of one or two bars, explains.

A pattern is chosen by a vote at each position in the bar, so a missed hit, a false hit or a fill does not change it.
Positions are in beats from the barline. Costs are relative to 1 for omitting a detected kick or snare.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from pianoscript.core.performance import CONFIDENCE_THRESHOLD
from pianoscript.notation.drums.model import Hit, HitWeights, Pattern
from pianoscript.theory.drum_kit import Drum

ANY_CYMBAL: Drum = "hi_hat_closed"
CYMBALS: tuple[Drum, ...] = (ANY_CYMBAL, "ride", "crash", "hi_hat_open_full", "ride_bell")
"""Detection often confuses these, so the vote is first on whether any was struck, and then on which."""
TOMS: tuple[Drum, ...] = ("tom_hi", "tom_mid", "floor_tom_1")
CYMBAL_FAMILIES: dict[Drum, int] = {"hi_hat_closed": 0, "hi_hat_open_full": 0, "ride": 1, "ride_bell": 1, "crash": 2}
DELETION_COSTS: dict[Drum, float] = {ANY_CYMBAL: 0.6, "hi_hat_pedal": 0.3}
INSERTION_COSTS: dict[Drum, float] = {ANY_CYMBAL: 0.35, "hi_hat_pedal": 0.4, "kick": 0.8, "snare": 0.8}
"""For omitting a detected hit, and for notating an undetected one. Other drums cost 1."""
WRONG_CYMBAL_COST = 0.2
CHANGE_COST, CHANGE_AT_PHRASE_COST, NOTE_COST = 2.5, 1.0, 0.3
"""For a change of groove, for one where a phrase starts, and for each note of a pattern."""
SECOND_BAR_COST, ALTERNATING_NOTE_COST = 0.3, 0.7
"""For a two-bar pattern, and for each note that only one of its bars has."""
REUSE_COST_PER_BAR = 0.2
"""A run reuses a more common groove if that adds at most this for each bar, plus CHANGE_AT_PHRASE_COST."""
MAX_RUN_BARS, MAX_KNOWN_GROOVES = 32, 12
"""These keep the running time linear in the length of the song."""
FILL_TOM_WEIGHT = 1.5
"""A bar whose toms weigh more than this in total, so at least two hits, has a fill that ends a phrase."""
MAJORITY, CONFUSABLE_MAJORITY = 0.5, 0.75
"""The fraction of bars in which a cymbal must replace the usual one. It is higher between closed hi-hat and ride."""


@dataclass(frozen=True)
class GrooveRun:
    first_index: int
    bar_count: int
    patterns: tuple[Pattern, ...]
    """One or two, which alternate."""

    @property
    def bar_patterns(self) -> list[Pattern]:
        return [self.patterns[offset % len(self.patterns)] for offset in range(self.bar_count)]


def normalize_cymbal(hit: Hit) -> Hit:
    return (hit[0], ANY_CYMBAL) if hit[1] in CYMBALS else hit


def find_grooves(
    bars: Sequence[HitWeights], lengths_beats: Sequence[int], section_starts: Collection[int]
) -> list[Pattern]:
    """Return the groove of each of `bars`. `section_starts` holds indices into `bars`."""
    phrase_starts = {index for index in range(1, len(bars)) if _starts_phrase(bars[index], bars[index - 1])}
    runs = [
        GrooveRun(first, end - first, _choose_cymbals(_vote_patterns(bars[first:end], period), bars[first:end]))
        for first, end, period in _segment_bars(bars, lengths_beats, {*section_starts, *phrase_starts})
    ]
    return [pattern for run in _reuse_grooves(runs, bars, lengths_beats) for pattern in run.bar_patterns]


def _starts_phrase(bar: HitWeights, previous_bar: HitWeights) -> bool:
    """Return whether `bar` follows a fill on the toms or starts with a crash."""
    tom_weight = sum(weight for (_, drum), weight in previous_bar.items() if drum in TOMS)
    return tom_weight > FILL_TOM_WEIGHT or bar.get((Fraction(0), "crash"), 0) >= CONFIDENCE_THRESHOLD


def _segment_bars(
    bars: Sequence[HitWeights], lengths_beats: Sequence[int], phrase_starts: Collection[int]
) -> list[tuple[int, int, int]]:
    """Return the cheapest segmentation, as (first index, end index, pattern length in bars) for each run."""
    distinct_hits = dict.fromkeys(normalize_cymbal(hit) for bar in bars for hit in bar)
    columns = {hit: column for column, hit in enumerate(distinct_hits)}
    weights, family_weights = np.zeros((len(bars), len(columns))), np.zeros((len(bars), 3))
    for row, bar in enumerate(bars):
        for hit, weight in bar.items():
            column = columns[normalize_cymbal(hit)]
            weights[row, column] = max(weight, weights[row, column])
            if hit[1] in CYMBALS:
                family_weights[row, CYMBAL_FAMILIES[hit[1]]] += weight
    deletion_costs = weights * [DELETION_COSTS.get(drum, 1.0) for _, drum in columns]
    insertion_costs = np.where(weights == 0, [INSERTION_COSTS.get(drum, 1.0) for _, drum in columns], 0.0)

    best, same_meter_count = [(0.0, 0, 1)], 0
    for end in range(1, len(bars) + 1):
        same_meter_count = same_meter_count + 1 if lengths_beats[end - 1] == lengths_beats[max(0, end - 2)] else 1
        firsts = np.arange(end - 1, end - 1 - min(same_meter_count, MAX_RUN_BARS), -1)
        cymbal_weights = family_weights[firsts].cumsum(0)
        start_costs = [
            best[first][0] + (CHANGE_AT_PHRASE_COST if first in phrase_starts else CHANGE_COST)
            for first in firsts.tolist()
        ]
        base_costs = start_costs + WRONG_CYMBAL_COST * (cymbal_weights.sum(1) - cymbal_weights.max(1))
        empty_pattern_costs = base_costs + deletion_costs[firsts].sum(1).cumsum()
        gains, is_odd = deletion_costs[firsts] - insertion_costs[firsts], firsts[:, None] % 2 == 1
        every_bar_gains = (gains.cumsum(0) - NOTE_COST).clip(0)
        odd_gains, even_gains = np.where(is_odd, gains, 0).cumsum(0), np.where(is_odd, 0, gains).cumsum(0)
        alternating_gains = np.maximum(odd_gains, even_gains) - ALTERNATING_NOTE_COST
        one_bar_costs = empty_pattern_costs - every_bar_gains.sum(1)
        two_bar_costs = empty_pattern_costs - np.maximum(every_bar_gains, alternating_gains).sum(1)
        two_bar_costs[:3] = np.inf  # A two-bar pattern must occur twice, which takes four bars.
        options = [(one_bar_costs, 0.0, 1), (two_bar_costs, SECOND_BAR_COST, 2)]
        best.append(
            min((float(costs.min()) + extra, int(firsts[costs.argmin()]), period) for costs, extra, period in options)
        )
    runs, end = [], len(bars)
    while end:
        _, first, period = best[end]
        runs.append((first, end, period))
        end = first
    return runs[::-1]


def _normalize_cymbals(bar: HitWeights) -> dict[Hit, float]:
    """Of simultaneous cymbals, the greatest weight remains."""
    return {normalize_cymbal(hit): weight for hit, weight in sorted(bar.items(), key=lambda item: item[1])}


def _compute_gain(hit: Hit, normalized_bars: Sequence[HitWeights]) -> float:
    """Return the cost saved by notating `hit` in each of `normalized_bars`."""
    return sum(
        bar[hit] * DELETION_COSTS.get(hit[1], 1) if hit in bar else -INSERTION_COSTS.get(hit[1], 1)
        for bar in normalized_bars
    )


def _vote_patterns(bars: Sequence[HitWeights], period: int) -> tuple[Pattern, ...]:
    bars, patterns = list(map(_normalize_cymbals, bars)), [set[Hit]() for _ in range(period)]
    for hit in {hit for bar in bars for hit in bar}:
        gains = [_compute_gain(hit, bars[phase::period]) for phase in range(period)]
        if max(gains) - ALTERNATING_NOTE_COST > max(0, sum(gains) - NOTE_COST):
            patterns[gains.index(max(gains))].add(hit)
        elif sum(gains) > NOTE_COST / 2:
            for pattern in patterns:
                pattern.add(hit)
    return tuple(map(frozenset, patterns))


def _choose_cymbals(patterns: tuple[Pattern, ...], bars: Sequence[HitWeights]) -> tuple[Pattern, ...]:
    """Replace ANY_CYMBAL with the most common cymbal of `bars`, except at positions where most bars have another."""
    counts = Counter(drum for bar in bars for _, drum in bar if drum in CYMBALS)
    usual = max(CYMBALS, key=counts.__getitem__)

    def choose_cymbal(position: Fraction, phase_bars: Sequence[HitWeights]) -> Drum:
        votes = {drum: sum((position, drum) in bar for bar in phase_bars) for drum in CYMBALS}
        winner = max(CYMBALS, key=votes.__getitem__)
        if {usual, winner} == {"hi_hat_closed", "ride"}:
            has_majority = len(phase_bars) > 1 and votes[winner] > CONFUSABLE_MAJORITY * len(phase_bars)
        else:
            has_majority = votes[winner] > MAJORITY * len(phase_bars)
        return winner if has_majority else usual

    return tuple(
        frozenset(
            (position, choose_cymbal(position, bars[phase :: len(patterns)]) if drum == ANY_CYMBAL else drum)
            for position, drum in pattern
        )
        for phase, pattern in enumerate(patterns)
    )


def _compute_bar_cost(bar: HitWeights, pattern: Pattern) -> float:
    detected, notated = _normalize_cymbals(bar), set(map(normalize_cymbal, pattern))
    return (
        sum(weight * DELETION_COSTS.get(hit[1], 1.0) for hit, weight in detected.items() if hit not in notated)
        + sum(INSERTION_COSTS.get(drum, 1.0) for _, drum in notated - detected.keys())
        + WRONG_CYMBAL_COST
        * sum(weight for hit, weight in bar.items() if normalize_cymbal(hit) in notated and hit not in pattern)
    )


def _reuse_grooves(runs: list[GrooveRun], bars: Sequence[HitWeights], lengths_beats: Sequence[int]) -> list[GrooveRun]:
    """Give each run the patterns of a longer run that fit nearly as well, so that a groove recurs unchanged."""

    def compute_cost(run: GrooveRun) -> float:
        run_bars = bars[run.first_index : run.first_index + run.bar_count]
        return sum(map(_compute_bar_cost, run_bars, run.bar_patterns, strict=True))

    known_lengths, final_runs = dict[tuple[Pattern, ...], int](), []
    for run in sorted(runs, key=lambda run: -run.bar_count):
        length_beats = lengths_beats[run.first_index]
        grooves = [groove for groove, length in known_lengths.items() if length == length_beats and any(groove)]
        rotations = dict.fromkeys(rotation for groove in grooves for rotation in (groove, groove[::-1]))
        candidates = [GrooveRun(run.first_index, run.bar_count, patterns) for patterns in rotations]
        best_run = min(candidates, key=compute_cost, default=run)
        max_cost = compute_cost(run) + CHANGE_AT_PHRASE_COST + REUSE_COST_PER_BAR * run.bar_count
        if not any(run.patterns) or compute_cost(best_run) > max_cost:
            best_run = run
        if run.bar_count > 1 and len(known_lengths) < MAX_KNOWN_GROOVES:
            known_lengths.setdefault(best_run.patterns, length_beats)
        final_runs.append(best_run)
    return sorted(final_runs, key=lambda run: run.first_index)
