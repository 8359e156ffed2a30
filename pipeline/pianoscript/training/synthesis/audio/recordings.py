"""Stems cut from real recordings: transposed excerpts, and lines spliced from a singer's notes.

Waveforms are 16 kHz mono. Transposition is by resampling, so it also scales time. `tuning` is in semitones from A440.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from pianoscript.core.constants import SAMPLE_RATE
from pianoscript.core.performance import MIN_PIANO_PITCH, PIANO_KEY_COUNT, Note
from pianoscript.training.datasets.assets import IsolatedRecording, Waveform
from pianoscript.training.synthesis.audio.effects import normalize_level
from pianoscript.training.synthesis.audio.kernels import add_note, resample_with_loop

KEY_MATCH_PROBABILITY = 0.55
"""How often an excerpt is transposed to agree with the band. The others teach that pitch alone identifies nobody."""
MAX_SPLICE_SHIFT = 7
"""Semitones. A voice that is resampled further no longer sounds human."""
MAX_CONSONANT_S = 0.12
CROSSFADE_SAMPLES = 300
MAX_PERIOD_SAMPLES = 200
"""One period of the lowest sung pitch, 80 Hz."""


@dataclass(frozen=True)
class Track:
    """One stem and the notes in it."""

    wave: Waveform
    notes: list[Note]
    is_excerpt: bool
    """Whether it keeps a recording's own timing, and so does not follow the band's pulse."""
    is_labelled: bool = True


def choose_recording(rng: Generator, recordings: Sequence[IsolatedRecording]) -> IsolatedRecording:
    """Draw with a probability proportional to the square root of duration, so that long ones do not dominate."""
    weights = np.array([len(recording.wave) for recording in recordings]) ** 0.5
    return recordings[rng.choice(len(recordings), p=weights / weights.sum())]


def render_excerpt(
    rng: Generator,
    recording: IsolatedRecording,
    sample_count: int,
    tuning: float,
    max_shift: int,
    context: Sequence[Note],
) -> Track:
    """Cut a random excerpt, looping a short recording, and transpose it by up to `max_shift` semitones."""
    total_count = len(recording.wave)
    start = int(rng.integers(total_count - sample_count * 5 // 4 if total_count > 2 * sample_count else total_count))
    duration_s, loop_s = sample_count / SAMPLE_RATE, total_count / SAMPLE_RATE
    loop_count = int(2 * duration_s / loop_s) + 2
    rows = np.concatenate([recording.notes + np.array([1, 1, 0, 0]) * loop * loop_s for loop in range(loop_count)])
    rows[:, :2] -= start / SAMPLE_RATE
    rows = rows[rows[:, 1] > 0]

    shift = int(rng.integers(-max_shift, max_shift + 1))
    if context and rng.random() < KEY_MATCH_PROBABILITY:
        shift = _find_best_shift(rows[rows[:, 0] < duration_s, 2], context, max_shift)
    speed = 2 ** ((shift + tuning - recording.tuning + rng.normal(0, 0.03)) / 12)
    source = recording.wave.take(start + np.arange(int(sample_count * speed) + 8), mode="wrap")
    notes = [
        Note("keys", onset_s / speed, offset_s / speed, int(pitch) + shift, int(velocity))
        for onset_s, offset_s, pitch, velocity in rows[rows[:, 0] < duration_s * speed].tolist()
        if 0 <= pitch + shift - MIN_PIANO_PITCH < PIANO_KEY_COUNT
    ]
    return Track(
        normalize_level(_resample(source, sample_count, speed)),
        notes,
        is_excerpt=True,
        is_labelled=bool(len(recording.notes)),
    )


def splice_notes(
    rng: Generator, recording: IsolatedRecording, line: Sequence[Note], sample_count: int, tuning: float
) -> Track:
    """Sing `line` with the nearest notes of `recording`, each with its consonant, retuned and cut or extended."""
    onsets_s, offsets_s, pitches, _ = recording.notes.T
    durations_s = offsets_s - onsets_s
    consonants_s = (onsets_s - np.append(0, offsets_s[:-1])).clip(0, MAX_CONSONANT_S)
    wave, notes = np.zeros(sample_count, np.float32), []
    for note in line:
        duration_s = note.offset_s - note.onset_s
        costs = np.abs(pitches - note.pitch) / 3 + 1.5 * np.log(duration_s / durations_s).clip(0)
        index = int((costs + rng.exponential(0.8, len(costs))).argmin())
        shift = note.pitch + tuning - pitches[index] - recording.tuning
        if abs(shift) > MAX_SPLICE_SHIFT:
            continue
        speed, consonant_s = 2 ** (shift / 12), consonants_s[index] * rng.uniform(0.4, 1)
        onset, offset = round(onsets_s[index] * SAMPLE_RATE), round(offsets_s[index] * SAMPLE_RATE)
        duration_s = min(duration_s, 4 * durations_s[index] / speed)
        consonant = recording.wave[max(0, onset - round(consonant_s * SAMPLE_RATE)) : onset]
        held_count = round(len(consonant) / speed + duration_s * SAMPLE_RATE)
        vowel = _extend_vowel(
            recording.wave[onset:offset], round((duration_s * SAMPLE_RATE + 2 * CROSSFADE_SAMPLES) * speed)
        )
        syllable = _resample(np.concatenate([consonant, vowel]), held_count + 2 * CROSSFADE_SAMPLES, speed)
        start = round(note.onset_s * SAMPLE_RATE - len(consonant) / speed)
        gain = float(vowel.std() + 1e-4) ** -0.7  # Keeps some of the singer's dynamics.
        add_note(wave, syllable, start, held_count, gain, CROSSFADE_SAMPLES, CROSSFADE_SAMPLES / 2)
        notes.append(replace(note, offset_s=note.onset_s + duration_s))
    return Track(normalize_level(wave), notes, is_excerpt=False)


def _resample(wave: Waveform, sample_count: int, speed: float) -> Waveform:
    return np.asarray(resample_with_loop(wave, sample_count, np.array([speed]), 0, 1.0, 1.0))


def _extend_vowel(vowel: Waveform, sample_count: int) -> Waveform:
    """Reach `sample_count` by playing the vowel's middle back and forth, turning at peaks so that it does not click."""
    if len(vowel) >= sample_count:
        return vowel[:sample_count]
    first, last = (
        start + int(vowel[start : start + MAX_PERIOD_SAMPLES].argmax())
        for start in (len(vowel) * 3 // 10, len(vowel) * 8 // 10)
    )
    middle = np.pad(vowel[first : max(first, last) + 1], (0, sample_count), "reflect")
    return np.concatenate([vowel[:first], middle])[:sample_count]


def _find_best_shift(pitches: np.ndarray, context: Sequence[Note], max_shift: int) -> int:
    """Return the transposition of `pitches` whose pitch classes are most frequent in `context`."""
    weights = np.bincount([note.pitch % 12 for note in context], minlength=12) ** 0.5
    shifts = sorted(range(-max_shift, max_shift + 1), key=abs)
    return max(shifts, key=lambda shift: weights[(pitches.astype(int) + shift) % 12].sum())
