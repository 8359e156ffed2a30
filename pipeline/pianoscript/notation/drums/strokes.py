"""Choose note values for the hits of a bar. Each value lasts until the next hit or the end of its beat.

Hits are positioned in beats; everything else here is in quarter notes.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import pairwise

from pianoscript.core.performance import Meter
from pianoscript.notation.drums.model import Hit, Pattern
from pianoscript.theory.drum_bar import DURATION_BY_QUARTERS, DrumBar, Stroke
from pianoscript.theory.drum_kit import KIT, Drum

NOTE_VALUES = sorted(DURATION_BY_QUARTERS, reverse=True)
EIGHTH = Fraction(1, 2)


def notate_voices(hits: Pattern, meter: Meter) -> list[DrumBar]:
    """Return the voice of the hands, which is empty in a silent bar, and that of the feet if they play."""
    foot_hits = {(beat, drum) for beat, drum in hits if KIT[drum].foot}
    hands = _notate_voice(hits - foot_hits, meter) if hits else ()
    return [hands, _notate_voice(foot_hits, meter)] if foot_hits else [hands]


def _notate_voice(hits: Iterable[Hit], meter: Meter) -> DrumBar:
    drums_by_onset, beat_quarters = defaultdict[Fraction, list[Drum]](list), meter.beat_quarters
    for beat, drum in hits:
        drums_by_onset[beat * beat_quarters].append(drum)
    strokes, quarter_rest = list[Stroke](), Stroke("quarter")
    for index in range(meter.beats):
        strokes += _notate_span(index * beat_quarters, beat_quarters, drums_by_onset)
        if beat_quarters == 1 and index % 2 and meter.beats % 2 == 0 and strokes[-2:] == [quarter_rest] * 2:
            strokes[-2:] = [Stroke("half")]
    return tuple(strokes)


def _notate_span(
    start: Fraction, length: Fraction, drums_by_onset: Mapping[Fraction, Sequence[Drum]]
) -> Iterator[Stroke]:
    """Halve the span recursively until each part is one plain triplet or has none."""
    onsets = sorted(onset for onset in drums_by_onset if start < onset < start + length)
    is_triplet = any(onset.denominator % 3 == 0 for onset in onsets)
    if is_triplet and length > EIGHTH and (length > 1 or any((3 * onset).denominator > 1 for onset in onsets)):
        yield from _notate_span(start, length / 2, drums_by_onset)
        yield from _notate_span(start + length / 2, length / 2, drums_by_onset)
        return
    values = [length / 3] if is_triplet else [value for value in NOTE_VALUES if value.denominator % 3]
    for onset, end in pairwise([start, *onsets, start + length]):
        while onset < end:
            drums = tuple(drums_by_onset.get(onset, ()))
            value = next(v for v in values if onset + v <= end and (drums or (onset - start) % v == 0))
            yield Stroke(DURATION_BY_QUARTERS[value], drums)
            onset += value
