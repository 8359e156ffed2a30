"""Random drum bars to engrave: idiomatic grooves and fills, and arbitrary ones so that no pattern can be guessed.

Lengths and times are in DIVISIONS per quarter note. The tables map each choice to its sampling weight.
"""

from collections.abc import Mapping
from fractions import Fraction
from random import Random

from pianoscript.core.performance import Meter
from pianoscript.export.musicxml.drums import DIVISIONS
from pianoscript.theory.drum_bar import (
    DURATION_BY_QUARTERS,
    DURATIONS,
    QUARTERS_BY_DURATION,
    DrumBar,
    Stroke,
    get_bar_quarters,
)
from pianoscript.theory.drum_kit import DRUMS, KIT, Drum

METER_WEIGHTS = {"4/4": 72, "3/4": 8, "2/4": 4, "6/8": 6, "12/8": 3, "5/4": 2, "7/8": 2, "2/2": 2, "9/8": 1}
COMMON_DRUMS: tuple[Drum, ...] = ("kick", "snare", "hi_hat_closed", "ride", "crash", "tom_hi", "tom_mid", "floor_tom_1")
FILL_DRUMS: tuple[Drum, ...] = ("snare", "tom_hi", "tom_mid", "floor_tom_1", "floor_tom_2", "kick")
TIMEKEEPER_WEIGHTS: dict[Drum, float] = {
    "hi_hat_closed": 10,
    "ride": 5,
    "crash": 1.5,
    "hi_hat_open_full": 1,
    "hi_hat_open_half": 1,
    "ride_bell": 1,
    "floor_tom_1": 1,
    "cowbell": 0.7,
    "china": 0.5,
}
BACKBEAT_WEIGHTS: dict[Drum, float] = {"snare": 5, "snare_rim": 1, "snare_rimshot": 1, "clap": 1}

type Rhythm = tuple[int, ...]

HALF_BEAT_RHYTHMS: dict[Rhythm, float] = {
    (12,): 10,
    (6, 6): 8,
    (4, 4, 4): 1.6,
    (3, 3, 3, 3): 0.8,
    (6, 3, 3): 0.6,
    (3, 3, 6): 0.6,
    (3, 6, 3): 0.1,
    (8, 4): 0.15,
    (4, 8): 0.05,
}
BEAT_RHYTHMS: dict[Rhythm, float] = {
    (24,): 6,
    (12, 12): 5,
    (6, 6, 6, 6): 2,
    (18, 6): 2,
    (6, 18): 1,
    (6, 12, 6): 1.2,
    (8, 8, 8): 3,
    (4, 4, 4, 4, 4, 4): 0.7,
    (3,) * 8: 0.3,
    (18, 3, 3): 0.2,
    (8, 4, 4, 8): 0.1,
    (8, 8, 4, 4): 0.1,
    (4, 4, 8, 8): 0.1,
}
TWO_BEAT_RHYTHMS: dict[Rhythm, float] = {
    (48,): 5,
    (36, 12): 4,
    (12, 36): 1,
    (12, 24, 12): 1.5,
    (36, 6, 6): 1,
    (18, 18, 12): 0.5,
}
DOTTED_BEAT_RHYTHMS: dict[Rhythm, float] = {(36,): 3, (24, 12): 3, (12, 24): 1, (18, 6, 12): 1, (18, 18): 0.3}


def choose_weighted[T](random: Random, weights: Mapping[T, float]) -> T:
    return random.choices(list(weights), list(weights.values()))[0]


def sample_meter(random: Random) -> Meter:
    return Meter.parse(choose_weighted(random, METER_WEIGHTS))


def sample_bar(random: Random, meter: Meter) -> DrumBar:
    kit = COMMON_DRUMS if random.random() < 0.5 else DRUMS
    if random.random() < 0.35:
        return _sample_groove(random, meter, kit)
    return sample_voice(random, meter, kit)


def sample_voice(random: Random, meter: Meter, kit: tuple[Drum, ...]) -> DrumBar:
    rhythm = _sample_free_rhythm(random, meter) if random.random() < 0.2 else _sample_metrical_rhythm(random, meter)
    rest_probability = random.choice([0, 0.1, 0.2, 0.35])
    chord_size_weights = random.choice([(1, 0, 0, 0), (5, 4, 1, 0), (3, 4, 3, 0.6)])
    repeat_probability, line, drums = random.choice([0, 0, 0.5]), [], list[Drum]()
    for length in rhythm:
        if not drums or random.random() > repeat_probability:
            drums = random.sample(kit, min(len(kit), random.choices((1, 2, 3, 4), chord_size_weights)[0]))
        line.append(_make_stroke(length, [] if random.random() < rest_probability else drums))
    return tuple(line)


def _sample_metrical_rhythm(random: Random, meter: Meter) -> Rhythm:
    """Return a rhythm whose cells start on beats."""
    remaining, rhythm = int(get_bar_quarters(meter) * DIVISIONS), list[int]()
    long_note_probability = random.choice([0.03, 0.15, 0.6])
    while remaining:
        if meter.compound and random.random() < 0.4:
            cell = choose_weighted(random, DOTTED_BEAT_RHYTHMS)
        elif meter.compound:
            cell = _sample_half_beats(random, 3)
        elif remaining >= 96 and random.random() < long_note_probability / 4:
            cell = (96,)
        elif remaining >= 48 and random.random() < long_note_probability:
            cell = choose_weighted(random, TWO_BEAT_RHYTHMS)
        elif remaining >= 24 and random.random() < 0.65:
            cell = choose_weighted(random, BEAT_RHYTHMS)
        else:
            cell = _sample_half_beats(random, min(2, remaining // 12))
        rhythm += cell
        remaining -= sum(cell)
    return tuple(rhythm)


def _sample_half_beats(random: Random, count: int) -> Rhythm:
    return tuple(length for _ in range(count) for length in choose_weighted(random, HALF_BEAT_RHYTHMS))


def _sample_free_rhythm(random: Random, meter: Meter) -> Rhythm:
    """Return a rhythm of any durations in any order."""
    remaining, rhythm = int(get_bar_quarters(meter) * DIVISIONS), list[int]()
    lengths = [int(QUARTERS_BY_DURATION[duration] * DIVISIONS) for duration in DURATIONS]
    cells: list[Rhythm] = [(length,) * (3 if length % 3 else 1) for length in lengths]
    while remaining:
        weights = {cell: 0.2 if sum(cell) > 48 else 1.0 for cell in cells if sum(cell) <= remaining}
        cell = choose_weighted(random, weights)
        rhythm += cell
        remaining -= sum(cell)
    return tuple(rhythm)


def _sample_groove(random: Random, meter: Meter, kit: tuple[Drum, ...]) -> DrumBar:
    """Steady time, a backbeat and a kick pattern, which may end in a fill."""
    bar_length, beat = int(get_bar_quarters(meter) * DIVISIONS), 36 if meter.compound else 24
    swung = meter.unit == 4 and random.random() < 0.18
    grid, step = (8, 8) if swung else (random.choice([6, 12]), random.choice([12, 12, 12, 6, beat]))
    timekeeper, backbeat = (
        choose_weighted(random, {drum: weight for drum, weight in choices.items() if drum in kit})
        for choices in (TIMEKEEPER_WEIGHTS, BACKBEAT_WEIGHTS)
    )
    omits_middle_triplet = random.random() < 0.6
    kick_probability, ghost_probability = random.uniform(0.05, 0.4), random.choice([0, 0, 0.15])
    has_pedal = kit is DRUMS and not timekeeper.startswith("hi_hat") and random.random() < 0.5
    has_fill = bar_length % beat == 0 and random.random() < 0.35
    fill_start = random.randrange(0, bar_length, beat) if has_fill else bar_length
    hits: dict[int, list[Drum]] = {}
    for time in sorted({*range(0, fill_start, grid), *range(0, fill_start, step)}):
        on_backbeat, drums = time % (2 * beat) == beat, list[Drum]()
        if time == 0 and random.random() < 0.3:
            drums.append("crash")
        elif time % step == 0 and not (swung and omits_middle_triplet and time % beat == 8):
            drums.append("hi_hat_open_full" if timekeeper == "hi_hat_closed" and random.random() < 0.08 else timekeeper)
        if on_backbeat or random.random() < ghost_probability:
            drums.append(backbeat)
        if random.random() < (0.85 if time % (2 * beat) == 0 else kick_probability):
            drums.append("kick")
        if has_pedal and on_backbeat:
            drums.append("hi_hat_pedal")
        if drums or swung or time % beat == 0 or (meter.compound and time % 12 == 0):
            hits[time] = drums
    ends = [*list(hits)[1:], fill_start]
    bar = [_make_stroke(end - time, drums) for (time, drums), end in zip(hits.items(), ends, strict=False)]
    toms = [drum for drum in FILL_DRUMS if drum in kit]
    for _ in range(fill_start, bar_length, beat):
        drum = random.choice(toms)
        for length in _sample_half_beats(random, 3) if meter.compound else choose_weighted(random, BEAT_RHYTHMS):
            drum = random.choice(toms) if random.random() < 0.35 else drum
            bar.append(_make_stroke(length, [drum, "kick"] if random.random() < 0.15 else [drum]))
    return tuple(bar)


def _make_stroke(length: int, drums: list[Drum]) -> Stroke:
    drum_by_position = {KIT[drum].position: drum for drum in drums}
    return Stroke(DURATION_BY_QUARTERS[Fraction(length, DIVISIONS)], tuple(drum_by_position.values()))
