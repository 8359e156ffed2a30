"""Split a bar of drum strokes into voices, and find each voice's beams and triplets. Times are in quarter notes."""

import math
from collections.abc import Collection
from fractions import Fraction
from itertools import groupby

from pianoscript.core.performance import Meter
from pianoscript.notation.beams import beam_group, count_flags
from pianoscript.theory.drum_bar import DURATION_BY_QUARTERS, DrumBar, Stroke, compute_onsets
from pianoscript.theory.drum_kit import FOOT_DRUMS, Drum


def get_beam_span(meter: Meter) -> Fraction:
    """Return the time after which a beam breaks: a beat, but at least a quarter note."""
    return max(Fraction(1), meter.beat_quarters)


def extract_voice(
    bar: DrumBar, beat_quarters: Fraction, *, feet: bool, lower: Collection[Drum] = FOOT_DRUMS
) -> DrumBar:
    """Return the strokes of the drums in `lower` if `feet`, or else of the others, in values that show the beat.

    The upper voice retains the rests of `bar` unchanged, so that merging the two voices gives `bar` again.
    """
    voice_drums = [tuple(drum for drum in stroke.drums if (drum in lower) == feet) for stroke in bar]
    times, strokes, first = compute_onsets(bar), [], 0

    def can_merge(index: int) -> bool:
        are_both_played = bar[first].drums and bar[index].drums
        return not voice_drums[index] and bool(are_both_played or (feet and not voice_drums[first]))

    while first < len(bar):
        limit = next((index for index in range(first + 1, len(bar)) if not can_merge(index)), len(bar))
        ends = (
            end
            for end in range(limit, first, -1)
            if _is_single_value(times[first], times[end], beat_quarters, is_rest=not voice_drums[first])
        )
        end = next(ends, first + 1)
        strokes.append(Stroke(DURATION_BY_QUARTERS[times[end] - times[first]], voice_drums[first]))
        first = end
    return tuple(strokes)


def find_triplets(strokes: DrumBar) -> list[tuple[int, int]]:
    """Return the first and last index of each triplet. A triplet lasts three times its longest stroke."""
    triplets, first = [], 0
    for index, stroke in enumerate(strokes):
        lengths = [member.quarters for member in strokes[first : index + 1]]
        if not stroke.triplet:
            first = index + 1
        elif sum(lengths) % (3 * max(lengths)) == 0 or index + 1 == len(strokes) or not strokes[index + 1].triplet:
            triplets.append((first, index))
            first = index + 1
    return triplets


def assign_beams(strokes: DrumBar, beam_span: Fraction, *, over_rests: bool) -> list[list[str]]:
    """Return each stroke's beam types. Beams break every `beam_span` quarters, and at rests unless `over_rests`."""
    span_ids = [onset // beam_span for onset in compute_onsets(strokes)]
    for first, last in find_triplets(strokes):
        # Verovio misdraws a beam that is partly inside a triplet, so such a triplet has a beam of its own.
        if span_ids[first] != span_ids[last] or not all(stroke.drums for stroke in strokes[first : last + 1]):
            span_ids[first : last + 1] = [-1 - first] * (last + 1 - first)
    flag_counts = [
        count_flags(stroke.quarters, stroke.triplet) if stroke.drums or over_rests else 0 for stroke in strokes
    ]
    beams: dict[int, list[str]] = {}
    for _, indices in groupby(range(len(strokes)), lambda index: (span_ids[index], flag_counts[index] > 0)):
        group = [index for index in indices if strokes[index].drums]
        beams.update(zip(group, beam_group([flag_counts[index] for index in group]), strict=True))
    return [beams.get(index, []) for index in range(len(strokes))]


def _is_single_value(start: Fraction, end: Fraction, beat_quarters: Fraction, *, is_rest: bool) -> bool:
    length = end - start
    if length not in DURATION_BY_QUARTERS or (start.denominator % 3 == 0 and length.denominator % 3):
        return False
    if length > beat_quarters:
        return is_rest and length % beat_quarters == 0 and start % length == 0
    return start // beat_quarters == math.ceil(end / beat_quarters) - 1
