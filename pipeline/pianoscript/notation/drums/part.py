"""Build the drum part of a song from its performance. Positions are in beats, counted as in the Analysis."""

import math
from bisect import bisect_right
from itertools import pairwise

from pianoscript.analysis.model import Timing
from pianoscript.core.performance import Performance
from pianoscript.notation.drums.fills import simplify_bars
from pianoscript.notation.drums.grooves import find_grooves
from pianoscript.notation.drums.hits import extract_hits
from pianoscript.notation.drums.model import DrumPart, Hit, NotatedDrumBar
from pianoscript.notation.drums.rhythm import quantize_hits
from pianoscript.notation.form import build_chart
from pianoscript.notation.model import Score


def build_drum_part(performance: Performance, timing: Timing, score: Score | None) -> DrumPart:
    """`performance` must have at least one hit. The bar numbers and sections are those of `score`, if given."""
    weights = quantize_hits(extract_hits(performance), timing)
    beats = [math.floor(position) for position, _ in weights]
    if score:
        beats += [score.bars[0].start, score.bars[-1].end - 1]
    barlines = timing.get_barlines(min(beats), max(beats) + 1)
    lengths_beats = [end - start for start, end in pairwise(barlines)]
    detected_bars = [dict[Hit, float]() for _ in lengths_beats]
    for (position, drum), weight in weights.items():
        index = bisect_right(barlines, math.floor(position)) - 1
        detected_bars[index][position - barlines[index], drum] = weight

    if score:
        bar_one_index = bisect_right(barlines, score.bars[0].start) - score.get_bar_number(0)
        sections = {bar_one_index + part.first_bar - 1: part.label for part in build_chart(score) if part.first_bar}
        tempo_texts = {bisect_right(barlines, mark.beat) - 1: mark.text for mark in score.directions}
    else:
        has_pickup = len(detected_bars) > 1 and min(detected_bars[0])[0] >= lengths_beats[0] / 2
        bar_one_index, sections, tempo_texts = 1 if has_pickup else 0, {}, {}
    starts_s = timing.grid.to_seconds(barlines).clip(performance.start_s).round(3).tolist()
    grooves = find_grooves(detected_bars, lengths_beats, sections)
    bars = [
        NotatedDrumBar(
            number=index - bar_one_index + 1,
            start=barlines[index],
            start_s=starts_s[index],
            meter=timing.get_bar_meter(lengths_beats[index]),
            hits=hits,
            fill_start=fill_start,
            section=sections.get(index),
            tempo_text=tempo_texts.get(index),
        )
        for index, (hits, fill_start) in enumerate(simplify_bars(detected_bars, grooves, lengths_beats))
    ]
    first_index = next(index for index, bar in enumerate(bars) if bar.hits or bar.number > 0 or bar is bars[-1])
    return DrumPart(timing.meter, max(1, round(timing.grid.tempo_bpm)), tuple(bars[first_index:]))
