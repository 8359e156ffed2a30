"""A generated song, composed in beats and then performed in seconds. Velocities are MIDI values."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from random import Random

import numpy as np

from pianoscript.analysis.model import BeatGrid, Swing, Timing
from pianoscript.core.performance import Note, Part, sort_notes
from pianoscript.training.synthesis.composition import parts
from pianoscript.training.synthesis.composition.feels import FEELS, RARE_FEELS, GeneratedFeel
from pianoscript.training.synthesis.composition.harmony import PHRASE_BARS, GeneratedChord, generate_progression


@dataclass(frozen=True)
class GeneratedSong:
    feel: GeneratedFeel
    minor: bool
    timing: Timing
    """Beat 0 starts the first bar, and every bar is whole."""
    chords: list[GeneratedChord]
    notes: tuple[Note, ...]

    @property
    def grid(self) -> BeatGrid:
        return self.timing.grid


@dataclass(frozen=True)
class Performer:
    random: Random
    timing: Timing
    mean_velocity: float
    jitter_s: float

    def perform(self, part: Part, line: Iterable[parts.NoteGroup]) -> Iterator[Note]:
        groups, random = list(line), self.random
        times_s = self.timing.to_played_seconds([(group.start, group.end) for group in groups]).tolist()
        for group, (start_s, end_s) in zip(groups, times_s, strict=True):
            start_s += random.gauss(0, self.jitter_s)
            for pitch in group.pitches:
                onset_s = start_s + random.gauss(0, self.jitter_s / 2)
                velocity = min(127, max(20, round(random.gauss(self.mean_velocity + group.accent, 7))))
                yield Note(part, onset_s, max(onset_s + 0.05, end_s - random.uniform(0.01, 0.08)), pitch, velocity)


def compose_song(seed: int, seconds: float = 60, feel_name: str | None = None, *, band: bool = False) -> GeneratedSong:
    random = Random(seed)
    name = feel_name or random.choices(list(FEELS), [0.3 if name in RARE_FEELS else 1 for name in FEELS])[0]
    feel, minor = FEELS[name], random.random() < 0.15
    beat_s, beats_per_bar = 60 / random.uniform(feel.min_bpm, feel.max_bpm), feel.meter.beats
    bars = PHRASE_BARS * max(1, round(seconds / (beat_s * beats_per_bar * PHRASE_BARS)))
    chords = generate_progression(random, bars, beats_per_bar, minor=minor)

    drift, tempo_deviation, beat_durations_s = 0.0, 0.006 if band else random.choice([0.005, 0.015, 0.03]), []
    for _ in range(bars * beats_per_bar):
        drift = 0.85 * drift + random.gauss(0, tempo_deviation)
        beat_durations_s.append(beat_s * np.exp(drift))
    grid = BeatGrid(tuple(np.cumsum([1.0, *beat_durations_s]).tolist()))
    swing = Swing(feel.swung_pair_beats, random.uniform(0.58, 0.69)) if feel.swung_pair_beats else None
    timing = Timing(grid, feel.meter, (0,), swing)
    perform = Performer(random, timing, random.uniform(55, 95), random.uniform(0.004, 0.018)).perform

    notes = list(perform("keys", parts.generate_keyboard(random, chords, feel, beat_s)))
    if band:
        notes += perform("bass", parts.generate_bass_line(random, chords, feel))
        notes += perform(
            "drums", parts.generate_drums(random, bars, feel, double_time=name == "shout" and random.random() < 0.7)
        )
    return GeneratedSong(feel, minor, timing, chords, sort_notes(notes))
