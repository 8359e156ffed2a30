"""The music under a clip: a keyboard part and its chords, generated, taken from a score, or random.

Notes are timed in seconds and chords in beats.
"""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from random import Random

import numpy as np

from pianoscript.analysis.model import BeatGrid, Timing
from pianoscript.core.arrays import Floats
from pianoscript.core.performance import Note
from pianoscript.training.datasets.assets import KEYS, TUNE, AssetLibrary, ScoreAsset
from pianoscript.training.synthesis.composition.feels import FEELS, GeneratedFeel
from pianoscript.training.synthesis.composition.harmony import GeneratedChord
from pianoscript.training.synthesis.composition.song import compose_song

SOURCE_WEIGHTS = {"composed": 0.38, "pop": 0.2, "lieder": 0.22, "hymns": 0.06, "chance": 0.14}


@dataclass(frozen=True)
class Piece:
    feel: GeneratedFeel
    timing: Timing
    chords: list[GeneratedChord]
    keys: list[Note]
    lifts_s: list[float]
    """Where the sustain pedal is changed, if it is used."""
    tune: list[Note]
    has_pulse: bool = True


def choose_piece(random: Random, assets: AssetLibrary, seconds: float) -> Piece:
    """Return a piece of at least `seconds`, unless a short score ends sooner."""
    source = random.choices(list(SOURCE_WEIGHTS), list(SOURCE_WEIGHTS.values()))[0]
    if source in assets.scores:
        return _excerpt_score(random, random.choice(assets.scores[source]), seconds, as_written=source != "pop")
    song = compose_song(random.getrandbits(48), seconds + 4)
    piece = Piece(
        song.feel, song.timing, song.chords, list(song.notes), _get_pedal_changes(song.timing, song.chords), []
    )
    if source == "chance":
        return replace(piece, keys=_generate_random_notes(random, song.grid.times_s[-1]), has_pulse=False)
    return piece


def _get_pedal_changes(timing: Timing, chords: list[GeneratedChord]) -> list[float]:
    return [float(time_s) + 0.03 for time_s in timing.to_played_seconds([chord.start for chord in chords])]


def _excerpt_score(random: Random, score: ScoreAsset, seconds: float, *, as_written: bool) -> Piece:
    """Excerpt `score` from a barline in a random key and tempo. With `as_written`, add rubato and jitter."""
    speed, shift = math.exp(random.gauss(0.1, 0.25 if as_written else 0.15)), random.randint(-6, 7)
    starts_s = score.downbeats_s[score.downbeats_s < max(score.notes[-1, 0] - seconds * speed, score.downbeats_s[1])]
    start_s = random.choice(starts_s.tolist() or [0.0])
    rubato, knots_s = random.choice([0.02, 0.05, 0.12]) * as_written, np.arange(0, seconds + 9, 0.8)
    warped_s = 1 + np.cumsum([0, *(0.8 * math.exp(random.gauss(0, rubato)) for _ in knots_s[1:])])

    def warp_times(times_s: Floats) -> Floats:
        return np.asarray(np.interp((times_s - start_s) / speed, knots_s, warped_s))

    def is_in_excerpt(times_s: Floats) -> np.ndarray:
        return np.asarray((times_s > start_s - 0.02) & (times_s < start_s + (seconds + 2) * speed))

    beats_s, downbeats_s = (
        np.unique(warp_times(times[is_in_excerpt(times)])) for times in (score.beats_s, score.downbeats_s)
    )
    if len(beats_s) < 3:
        beats_s = np.arange(1, seconds + 2, 0.6)
    grid = BeatGrid(tuple(beats_s.tolist()))
    downbeats = tuple(np.unique(grid.to_beats(downbeats_s).round()).astype(int).tolist()) or (0,)
    in_three = len(downbeats) > 1 and downbeats[-1] - downbeats[-2] == 3
    feel = FEELS["twelve-eight" if score.compound else "waltz" if in_three else "praise"]
    timing = Timing(grid, feel.meter, downbeats)

    rows = score.notes[is_in_excerpt(score.notes[:, 0])]
    rows = np.column_stack([warp_times(rows[:, 0]), warp_times(rows[:, 1]), rows[:, 2] + shift, rows[:, 3:]])
    jitter_s = random.uniform(0.003, 0.016) * as_written
    keys, tune = (
        [
            Note("keys", onset_s + random.gauss(0, jitter_s), offset_s, round(pitch), round(velocity))
            for onset_s, offset_s, pitch, velocity, _ in rows[rows[:, 4] == track].tolist()
        ]
        for track in (KEYS, TUNE)
    )
    chords = _estimate_chords(rows[rows[:, 4] == KEYS], beats_s, 3 if in_three else 1 if score.compound else 2)
    lifts_s = warp_times(score.lifts_s[is_in_excerpt(score.lifts_s)]).tolist()
    lifts_s = lifts_s if len(lifts_s) > 2 else _get_pedal_changes(timing, chords)
    return Piece(feel, timing, chords, keys, lifts_s, tune, has_pulse=35 < grid.tempo_bpm < 200)


def _estimate_chords(notes: Floats, beats_s: Floats, beats_per_chord: int) -> list[GeneratedChord]:
    """Return rough chords for accompaniment: the longest-sounding pitch classes over the lowest note."""
    chords, pitches = [], notes[:, 2].astype(int)
    tonic = int(np.bincount(pitches % 12, minlength=12).argmax())
    for first, last in pairwise([*range(0, len(beats_s) - 1, beats_per_chord), len(beats_s) - 1]):
        durations_s = (np.minimum(notes[:, 1], beats_s[last]) - np.maximum(notes[:, 0], beats_s[first]) - 0.03).clip(0)
        root = int(pitches[durations_s > 0].min()) % 12 if durations_s.any() else tonic
        weights = np.bincount((pitches - root) % 12, durations_s, 12) + 0.01 * np.isin(range(12), (0, 3, 7))
        steps = {0, *(int(step) for step in np.argsort(-weights)[:4] if weights[step] > 0)}
        chords.append(GeneratedChord(first, last, root, root, tonic, tuple(sorted(steps))))
    return chords


def _generate_random_notes(random: Random, seconds: float) -> list[Note]:
    """Return two hands with no harmony or pulse, so that a network cannot rely on musical priors."""
    notes = []
    for centre in (random.uniform(30, 62), random.uniform(58, 100)):
        gap_s, gate = 0.06 * 14 ** random.random(), random.choice([0.3, 0.6, 1, 1, 2.5])
        time_s, sizes, pitches = 1.0, random.choice([[1], [1, 1, 2], [1, 2, 3], [2, 3, 4]]), set[int]()
        while time_s < seconds:
            centre = min(103, max(25, centre + random.gauss(0, 2.5)))
            if not pitches or random.random() > 0.2:
                pitches = {round(centre + random.uniform(-6, 6)) for _ in range(random.choice(sizes))}
                pitches |= {min(pitches) + random.choice([12, 12, 19, 7])} if random.random() < 0.2 else set()
            length_s = gap_s * random.choice([1, 1, 1, 1.5, 2, 4]) * (1 + len(pitches) / 5)
            for pitch in pitches:
                onset_s, velocity = time_s + random.gauss(0, 0.008), round(random.gauss(70, 14))
                notes.append(Note("keys", onset_s, onset_s + 0.03 + length_s * gate, pitch, velocity))
            time_s += length_s
    return notes
