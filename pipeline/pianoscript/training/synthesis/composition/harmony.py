"""Chord progressions: a random walk over gospel harmony, in repeating phrases. Times are beats."""

from dataclasses import dataclass, replace
from random import Random

# Each family's voicings as semitones above the root, from plain to rich.
VOICINGS: dict[str, list[tuple[int, ...]]] = {
    "major": [(0, 4, 7), (0, 2, 4, 7), (0, 4, 7, 11), (0, 2, 4, 7, 11), (0, 2, 4, 7, 9)],
    "triad": [(0, 4, 7), (0, 4, 7), (0, 2, 4, 7)],
    "minor": [(0, 3, 7), (0, 3, 7, 10), (0, 2, 3, 7, 10), (0, 2, 3, 5, 7, 10)],
    "minor sixth": [(0, 3, 7), (0, 3, 7, 9)],
    "dominant": [(0, 4, 7), (0, 4, 7, 10), (0, 2, 4, 7, 10), (0, 2, 4, 9, 10), (0, 1, 4, 7, 10)],
    "altered": [(0, 4, 7, 10), (0, 1, 4, 7, 10), (0, 4, 8, 10), (0, 3, 4, 8, 10)],
    "suspended": [(0, 5, 7), (0, 5, 7, 10), (0, 2, 5, 10), (0, 2, 5, 9, 10)],
    "half diminished": [(0, 3, 6, 10)],
    "diminished": [(0, 3, 6, 9)],
}
# Name: semitones above the tonic, family, the bass above the root, and the chords that may follow.
MAJOR = {
    "1": (0, "major", 0, "4 4 6m 2m 5/7 1/3 3alt 6alt 5m 1dom 7ø 4/1 5sus b6"),
    "1dom": (0, "dominant", 0, "4 4 4dom"),
    "1/3": (0, "triad", 4, "4 4 2m"),
    "1/5": (0, "triad", 7, "5 5sus 6alt"),
    "2m": (2, "minor", 0, "5 5 5sus 5sus 1/3 3m"),
    "2dom": (2, "dominant", 0, "5 5sus 2m"),
    "3m": (4, "minor", 0, "6m 6alt 4"),
    "3alt": (4, "altered", 0, "6m 6m 4"),
    "4": (5, "major", 0, "1 1/3 5 5sus #4dim 4m 3m b7 2m"),
    "4/1": (5, "triad", 7, "1 1 b6"),
    "4dom": (5, "dominant", 0, "1 #4dim 1/5"),
    "4m": (5, "minor sixth", 0, "1 3m b7"),
    "#4dim": (6, "diminished", 0, "1/5"),
    "5": (7, "dominant", 0, "1 1 1 6m"),
    "5sus": (7, "suspended", 0, "1 1 5"),
    "5m": (7, "minor", 0, "1dom 4"),
    "5/7": (7, "triad", 4, "6m 6m 1"),
    "b6": (8, "major", 0, "b7 5"),
    "6m": (9, "minor", 0, "2m 4 4 5m 2dom 5"),
    "6alt": (9, "altered", 0, "2m 2m 2dom"),
    "b7": (10, "dominant", 0, "1"),
    "7ø": (11, "half diminished", 0, "3alt"),
}
MINOR = {
    "1": (0, "minor", 0, "4m 4m b6 b7 2ø b3"),
    "2ø": (2, "half diminished", 0, "5"),
    "b3": (3, "major", 0, "b6 4m b7"),
    "4m": (5, "minor", 0, "5 1 2ø b7"),
    "5": (7, "altered", 0, "1 1 1 b6"),
    "b6": (8, "major", 0, "5 4m b7 2ø"),
    "b7": (10, "triad", 0, "1 b3 b6"),
}
APPROACHES = [(11, "diminished"), (7, "altered"), (1, "dominant"), (7, "dominant")]
"""Passing chords, by their root above the next bass note."""
PHRASE_BARS = 4


@dataclass(frozen=True)
class GeneratedChord:
    start: float
    end: float
    """In beats."""
    root: int
    bass: int
    tonic: int
    """These three are pitch classes."""
    intervals: tuple[int, ...]

    def get_pitches(self, low: int, high: int) -> list[int]:
        return [pitch for pitch in range(low, high + 1) if (pitch - self.root) % 12 in self.intervals]


def generate_progression(random: Random, bars: int, beats_per_bar: int, *, minor: bool) -> list[GeneratedChord]:
    table, richness, tonic = MINOR if minor else MAJOR, random.random(), random.randrange(12)
    split_probability, approach_probability = random.choice([0.05, 0.25, 0.4, 0.6]), random.choice([0, 0, 0.15, 0.35])
    modulation_bar = bars // 8 * PHRASE_BARS if random.random() < 0.2 else bars
    phrases = [_generate_phrase(random, table, split_probability) for _ in range(random.choice([2, 2, 3]))]

    def choose_voicing(family: str) -> tuple[int, ...]:
        choices = VOICINGS[family]
        return choices[int(min(0.99, max(0.0, random.gauss(richness, 0.25))) * len(choices))]

    chords: list[GeneratedChord] = []
    for bar in range(bars):
        if bar % PHRASE_BARS == 0:
            phrase = random.choice(phrases)
        key, names = (tonic + (bar >= modulation_bar > 0)) % 12, phrase[bar % PHRASE_BARS]
        edges = [0, beats_per_bar] if len(names) == 1 else [0, (beats_per_bar + 1) // 2, beats_per_bar]
        for name, first, last in zip(names, edges, edges[1:], strict=False):
            degree, family, inversion, _ = table[name]
            start, root = bar * beats_per_bar + first, (key + degree) % 12
            chord = GeneratedChord(
                start, bar * beats_per_bar + last, root, (root + inversion) % 12, key, choose_voicing(family)
            )
            if chords and chords[-1].end - chords[-1].start >= 2 and random.random() < approach_probability:
                interval, family = random.choice(APPROACHES)
                chords[-1], root = replace(chords[-1], end=start - 1), (chord.bass + interval) % 12
                chords.append(GeneratedChord(start - 1, start, root, root, key, choose_voicing(family)))
            chords.append(chord)
    return chords


def _generate_phrase(
    random: Random, table: dict[str, tuple[int, str, int, str]], split_probability: float
) -> list[list[str]]:
    name, bars = random.choice(["1", "1", "1", random.choice(list(table))]), []
    for _ in range(PHRASE_BARS):
        names = []
        for _ in range(1 + (random.random() < split_probability)):
            names.append(name)
            name = name if random.random() < 0.06 else random.choice(table[name][3].split())
        bars.append(names)
    return bars
