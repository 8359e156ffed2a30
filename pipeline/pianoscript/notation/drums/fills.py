"""Notate each bar as its groove, except for deliberate departures from it: fills, stops and crashes.

Positions are in beats from the barline. A beat's novelty scores how far its detected hits depart from the groove.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from statistics import median

from pianoscript.core.performance import CONFIDENCE_THRESHOLD
from pianoscript.notation.drums.grooves import CYMBALS, TOMS, normalize_cymbal
from pianoscript.notation.drums.model import Hit, HitWeights, Pattern
from pianoscript.theory.drum_kit import KIT, Drum

ACCENT_DRUMS: tuple[Drum, ...] = ("crash", "kick")
"""These are retained wherever a confident crash was detected."""
HIT_NOVELTY: dict[Drum, float] = {**dict.fromkeys(TOMS, 1.7), "snare": 0.8, "kick": 0.35, "crash": 0.5}
"""For a hit that is not in the groove."""
SILENCE_NOVELTY, CYMBAL_SILENCE_NOVELTY = 1.0, 0.6
"""For a silent beat where the groove has a drum, and where it has only cymbals."""
MISSING_CYMBAL_NOVELTY = 0.7
"""For a beat in which the hand left the groove's cymbal for a drum."""
MIN_BEAT_NOVELTY, MIN_FILL_NOVELTY = 0.6, 1.7
"""What each beat of a fill must reach, and what their sum must reach above the noise floor."""
MAX_NOISE_FLOOR = 1.0
"""Caps the noise floor, the median peak novelty of the neighbouring bars, so that busy playing still has fills."""
NEIGHBOUR_RADIUS_BARS = 4
SUPPORT_RADIUS_BARS = 2
"""A groove's drum hit is notated only if it was detected within this many bars."""
MIN_HIT_WEIGHT = 0.2
"""A hit with less weight is omitted even in a fill."""


def simplify_bars(
    bars: Sequence[HitWeights], grooves: Sequence[Pattern], lengths_beats: Sequence[int]
) -> Iterator[tuple[Pattern, int | None]]:
    """Yield for each of `bars` the hits to notate, and the beat on which its fill starts or None."""
    novelties = [
        [_compute_novelty(detected, expected) for detected, expected in _split_by_beat(bar, groove, length)]
        for bar, groove, length in zip(bars, grooves, lengths_beats, strict=True)
    ]
    for index, (bar, groove) in enumerate(zip(bars, grooves, strict=True)):
        window = range(max(0, index - NEIGHBOUR_RADIUS_BARS), min(len(bars), index + NEIGHBOUR_RADIUS_BARS + 1))
        neighbours = [other for other in window if other != index]
        if neighbours and all(grooves[other] != groove for other in neighbours):
            # A bar that is a groove by itself takes its neighbour's groove on the beats that match it.
            groove = grooves[abs(index - 1)]
            beats = _split_by_beat(bar, groove, lengths_beats[index])
            literal_beats = {beat for beat, beat_hits in enumerate(beats) if _is_different(*beat_hits)}
        else:
            nearby_bars = bars[max(0, index - SUPPORT_RADIUS_BARS) : index + SUPPORT_RADIUS_BARS + 1]
            groove = frozenset(hit for hit in groove if hit[1] in CYMBALS or any(hit in other for other in nearby_bars))
            beats = _split_by_beat(bar, groove, lengths_beats[index])
            noise_floor = min(MAX_NOISE_FLOOR, median([max(novelties[other]) for other in neighbours] or [0]))
            literal_beats = _find_novel_beats(novelties[index], MIN_FILL_NOVELTY + noise_floor)
        # The beat before a stop is literal too, so that the groove does not continue into the stop.
        literal_beats |= {beat - 1 for beat in literal_beats if not beats[beat][0]}
        hits = {
            _match_groove_cymbal(hit, groove)
            for beat, (detected, expected) in enumerate(beats)
            for hit in ([hit for hit in detected if bar[hit] >= MIN_HIT_WEIGHT] if beat in literal_beats else expected)
        }
        crashes = [
            position for (position, drum), weight in bar.items() if drum == "crash" and weight >= CONFIDENCE_THRESHOLD
        ]
        hits |= {(position, drum) for position in crashes for drum in ACCENT_DRUMS if (position, drum) in bar}
        hits = _remove_unplayable(hits, bar)
        yield frozenset(hits), _find_fill_start(hits - groove, literal_beats)


def _split_by_beat(bar: HitWeights, groove: Pattern, length_beats: int) -> list[tuple[HitWeights, set[Hit]]]:
    """Return the detected hits and the groove's hits of each beat."""
    detected, expected = [dict[Hit, float]() for _ in range(length_beats)], [set[Hit]() for _ in range(length_beats)]
    for hit, weight in bar.items():
        detected[math.floor(hit[0])][hit] = weight
    for hit in groove:
        if hit[0] < length_beats:
            expected[math.floor(hit[0])].add(hit)
    return list(zip(detected, expected, strict=True))


def _is_different(detected: HitWeights, expected: set[Hit]) -> bool:
    """Return whether a beat is silent, or differs from the groove by more than one cymbal hit."""
    strong_hits = {normalize_cymbal(hit) for hit, weight in detected.items() if weight >= MIN_HIT_WEIGHT}
    differences = strong_hits ^ set(map(normalize_cymbal, expected))
    return not detected or len(differences) > 1 or any(drum not in CYMBALS for _, drum in differences)


def _compute_novelty(detected: HitWeights, expected: set[Hit]) -> float:
    if not detected:
        if any(drum not in CYMBALS for _, drum in expected):
            return SILENCE_NOVELTY
        return CYMBAL_SILENCE_NOVELTY if expected else 0.0
    novelty = sum(weight * HIT_NOVELTY.get(hit[1], 0.0) for hit, weight in detected.items() if hit not in expected)
    if any(drum in CYMBALS for _, drum in expected) and not any(drum in CYMBALS for _, drum in detected):
        novelty += MISSING_CYMBAL_NOVELTY
    return novelty


def _find_novel_beats(novelties: Sequence[float], min_total: float) -> set[int]:
    """Return the beats of each run of novel beats whose novelties sum to at least `min_total`."""
    groups = groupby(range(len(novelties)), lambda beat: novelties[beat] >= MIN_BEAT_NOVELTY)
    runs = [list(beats) for is_novel, beats in groups if is_novel]
    return {beat for run in runs if sum(novelties[beat] for beat in run) >= min_total for beat in run}


def _match_groove_cymbal(hit: Hit, groove: Pattern) -> Hit:
    """Replace a closed hi-hat with a ride, or the reverse, if `groove` has only the other one."""
    alternatives: dict[Drum, Drum] = {"ride": "hi_hat_closed", "hi_hat_closed": "ride"}
    groove_drums, alternative = {drum for _, drum in groove}, alternatives.get(hit[1])
    return (hit[0], alternative) if alternative in groove_drums and hit[1] not in groove_drums else hit


def _remove_unplayable(hits: set[Hit], weights: HitWeights) -> set[Hit]:
    """Allow one cymbal and two hands at a time, and no beat with both triplets and sixteenths."""

    def get_priority(hit: Hit) -> tuple[bool, bool, float, Drum]:
        return hit[1] == "crash", hit[1] not in CYMBALS, weights.get(hit, 0.0), hit[1]

    candidates = set({normalize_cymbal(hit): hit for hit in sorted(hits, key=get_priority)}.values())
    playable = {hit for hit in candidates if KIT[hit[1]].foot}
    for _, simultaneous_hits in groupby(sorted(candidates - playable), lambda hit: hit[0]):
        playable.update(sorted(simultaneous_hits, key=get_priority)[-2:])
    for _, group in groupby(sorted(playable), lambda hit: math.floor(hit[0])):
        beat_hits = list(group)
        ternary, binary = ({hit for hit in beat_hits if hit[0].denominator in pair} for pair in ((3, 6), (4, 8)))
        playable -= ternary if len(ternary) <= len(binary) else binary
    return playable


def _find_fill_start(added_hits: set[Hit], literal_beats: set[int]) -> int | None:
    """A fill has at least two added onsets on toms or snare. A stop or an accent is notated but not labelled."""
    onsets = {
        position for position, drum in added_hits if drum in (*TOMS, "snare") and math.floor(position) in literal_beats
    }
    return math.floor(min(onsets)) if len(onsets) > 1 else None
