"""The second keyboard, bass riffs, guitar, tune and choir over any chords.

Times are beats. `top` is the highest MIDI pitch of a part, and `size` its number of simultaneous notes.
"""

from collections.abc import Iterator
from random import Random

from pianoscript.training.synthesis.composition.feels import GeneratedFeel
from pianoscript.training.synthesis.composition.harmony import GeneratedChord
from pianoscript.training.synthesis.composition.parts import NoteGroup, get_grid_times, get_pitch_above, pair_with_ends

BLUES, PENTATONIC = (0, 2, 3, 4, 7, 9, 10), (0, 2, 4, 7, 9)


def _generate_rhythm(random: Random, feel: GeneratedFeel, beat_s: float) -> tuple[float, list[bool]]:
    """Return a step length in beats, and whether each step of a repeating pattern has an onset."""
    step = (
        1 / feel.subdivision_count
        if beat_s / feel.subdivision_count > 0.095 and random.random() < 0.65
        else feel.eighth_beats
    )
    density = random.choice([0.15, 0.3, 0.5, 0.7, 1])
    pattern = [random.random() < density for _ in range(round(random.choice([1, 2, 4, 4, 8]) / step))]
    pattern[random.randrange(len(pattern))] = True
    return step, pattern


def _get_onsets(chord: GeneratedChord, step: float, pattern: list[bool]) -> list[float]:
    return [time for time in get_grid_times(chord.start, chord.end, step) if pattern[round(time / step) % len(pattern)]]


def generate_held_chords(random: Random, chords: list[GeneratedChord], top: int, size: int) -> Iterator[NoteGroup]:
    """Yield sustained chords, usually with their common tones tied."""
    start_by_pitch: dict[int, float] = {}
    ties = random.random() < 0.7
    for chord in chords:
        top += random.choice([-2, -1, 0, 0, 1, 2])
        voicing = chord.get_pitches(top - 14, top)[-size:]
        for pitch in [pitch for pitch in start_by_pitch if pitch not in voicing or not ties]:
            yield NoteGroup(start_by_pitch.pop(pitch), chord.start, [pitch])
        start_by_pitch = dict.fromkeys(voicing, chord.start) | start_by_pitch
    yield from (NoteGroup(start, chords[-1].end, [pitch]) for pitch, start in start_by_pitch.items())


def generate_stabs(
    random: Random, chords: list[GeneratedChord], feel: GeneratedFeel, beat_s: float, top: int, size: int
) -> Iterator[NoteGroup]:
    step, pattern = _generate_rhythm(random, feel, beat_s)
    length, inversion_probability = step * random.choice([0.7, 1, 1, 1.2, 2]), random.choice([0, 0, 0.3])
    for chord in chords:
        for start, next_start in pair_with_ends(_get_onsets(chord, step, pattern), chord.end):
            inversion_step = random.choice([-5, -3, 3, 5])
            chord_top = top + inversion_step if random.random() < inversion_probability else top
            end = next_start if random.random() < 0.1 else min(next_start + step / 3, start + length)
            yield NoteGroup(start, end, chord.get_pitches(chord_top - 14, chord_top)[-size:])


def generate_line(
    random: Random, chords: list[GeneratedChord], feel: GeneratedFeel, beat_s: float, top: int, size: int
) -> Iterator[NoteGroup]:
    """Yield melodic phrases separated by rests; if `size` exceeds 1, doubled in thirds, sixths or octaves."""
    step, _ = _generate_rhythm(random, feel, beat_s)
    degrees, density = random.choice([BLUES, PENTATONIC]), random.choice([0.2, 0.4, 0.7, 0.95])
    pitch, below, gate = top - 5, random.choice([3, 3, 8, 12]), random.choice([0.7, 1, 1.1, 1.3])
    for chord in chords:
        if random.random() < 0.15:
            continue
        times = [time for time in get_grid_times(chord.start, chord.end, step) if random.random() < density]
        scale = [p for p in range(top - 15, top + 2) if (p - chord.tonic) % 12 in degrees]
        for start, end in pair_with_ends(times, chord.end):
            choices, target_pitch = (
                chord.get_pitches(top - 15, top + 1) if end - start >= 1 else scale,
                pitch + random.gauss(0, 3),
            )
            pitch = min(choices, key=lambda choice: abs(choice - target_pitch))
            lower_pitches = [pitch - 12] if below == 12 else chord.get_pitches(pitch - below - 4, pitch - below)[-1:]
            yield NoteGroup(start, start + (end - start) * gate, [pitch, *lower_pitches[: size - 1]])


def generate_arpeggio(
    random: Random, chords: list[GeneratedChord], feel: GeneratedFeel, beat_s: float, top: int, size: int
) -> Iterator[NoteGroup]:
    step, _ = _generate_rhythm(random, feel, beat_s)
    order, sustain = [random.randrange(size + 2) for _ in range(random.choice([3, 4, 8]))], random.choice([1, 1.2, 3])
    for chord in chords:
        tones = chord.get_pitches(top - 19, top)[::-1]
        for index, start in enumerate(get_grid_times(chord.start, chord.end, step)):
            yield NoteGroup(start, start + step * sustain, [tones[order[index % len(order)] % len(tones)]])


def generate_second_keyboard(
    random: Random, chords: list[GeneratedChord], feel: GeneratedFeel, beat_s: float
) -> Iterator[NoteGroup]:
    """Yield a part that changes style every few chords, usually above the first keyboard."""
    register, first, default_style = random.triangular(62, 98, 82), 0, random.random()
    while first < len(chords):
        section = chords[first : (first := first + random.randint(2, 7))]
        top, style = round(register + random.gauss(0, 4)), default_style if random.random() < 0.6 else random.random()
        if style < 0.3:
            yield from generate_held_chords(random, section, top, random.choice([1, 2, 3, 3, 4]))
        elif style < 0.58:
            yield from generate_stabs(random, section, feel, beat_s, top, random.choice([1, 2, 3, 3, 4]))
        elif style < 0.92:
            yield from generate_line(random, section, feel, beat_s, top, random.choice([1, 1, 2]))
        else:
            yield from generate_arpeggio(random, section, feel, beat_s, top, 3)


def generate_bass_riff(
    random: Random, chords: list[GeneratedChord], feel: GeneratedFeel, beat_s: float
) -> Iterator[NoteGroup]:
    """Yield a repeating figure of roots, fifths or octaves, with fills."""
    step, pattern = _generate_rhythm(random, feel, beat_s)
    leaps = random.choice([[0], [0, 0, 12], [0, 0, 7, 12], [0, 0, 0, 3, 5, 7, 10, 12, -2], [0, 12, 24, 7]])
    figure = [(random.choice(leaps), random.choice([0, 0, 0, -12, -28])) for _ in pattern]
    low, max_duration = random.randint(24, 40), random.choice([0.8 * step, step, 1.2 * step, 2 * step, 4, 4])
    for chord in chords:
        root = get_pitch_above(chord.bass, low)
        for start, end in pair_with_ends(sorted({chord.start, *_get_onsets(chord, step, pattern)}), chord.end):
            leap, accent = figure[round(start / step) % len(figure)]
            leap = random.randint(-3, 14) if random.random() < 0.1 else leap if start > chord.start else 0
            yield NoteGroup(start, min(end + step / 6, start + max_duration), [root + leap], 10 + accent)


def generate_guitar(
    random: Random, chords: list[GeneratedChord], feel: GeneratedFeel, beat_s: float
) -> Iterator[NoteGroup]:
    style = random.choice(["strum", "strum", "power", "chop", "pick", "lead"])
    if style in ("chop", "pick", "lead"):
        figure, size = {"chop": (generate_stabs, 3), "pick": (generate_arpeggio, 3), "lead": (generate_line, 1)}[style]
        yield from figure(random, chords, feel, beat_s, random.randint(62, 80), size)
        return
    step, pattern = _generate_rhythm(random, feel, beat_s)
    lag = random.uniform(0.003, 0.016) / beat_s
    for chord in chords:
        root = get_pitch_above(chord.root, 40)
        shape = [root, root + 7, root + 12] + (chord.get_pitches(root + 15, root + 24)[:3] if style == "strum" else [])
        for start, end in pair_with_ends(sorted({chord.start, *_get_onsets(chord, step, pattern)}), chord.end):
            strings = shape[:1:-1] if round(start / step) % 2 and style == "strum" else shape
            yield from (NoteGroup(start + index * lag, end, [pitch]) for index, pitch in enumerate(strings))


def generate_tune(random: Random, chords: list[GeneratedChord], feel: GeneratedFeel, top: int) -> Iterator[NoteGroup]:
    """Return a line slow enough to sing."""
    return generate_line(random, chords, feel, 0.0 if random.random() < 0.8 else 0.5, top, 1)


def generate_choir(random: Random, chords: list[GeneratedChord], top: int) -> list[list[NoteGroup]]:
    """Return three homophonic parts."""
    lines: list[list[NoteGroup]] = [[], [], []]
    for chord in chords:
        times = [
            time for time in get_grid_times(chord.start, chord.end, 1) if time == chord.start or random.random() < 0.4
        ]
        for part, pitch in zip(lines, chord.get_pitches(top - 20, top)[::-1], strict=False):
            part += [NoteGroup(start, end, [pitch]) for start, end in pair_with_ends(times, chord.end)]
    return lines
