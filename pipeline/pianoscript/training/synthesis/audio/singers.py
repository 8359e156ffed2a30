"""Synthetic singers and applause, as 16 kHz waveforms. Pitches are MIDI numbers and `tuning` is in semitones."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from scipy.ndimage import uniform_filter1d

from pianoscript.core.constants import SAMPLE_RATE
from pianoscript.core.performance import Note
from pianoscript.training.datasets.assets import Waveform
from pianoscript.training.synthesis.audio.effects import (
    apply_low_pass,
    draw_log_uniform,
    draw_smooth_noise,
    normalize_level,
    pitch_to_hz,
)
from pianoscript.training.synthesis.audio.kernels import CONTROL_SAMPLES, synthesize_voice

VOWELS_HZ = np.array(
    [(730, 1090, 2440), (530, 1840, 2480), (300, 2250, 3000), (570, 840, 2410), (320, 870, 2240), (660, 1720, 2410)]
)
"""The first three formants of a man's ah, eh, ee, aw, oo and a; from Peterson and Barney."""


def synthesize_singer(rng: Generator, line: Sequence[Note], length: int, tuning: float) -> Waveform:
    """Synthesise one singer on `line`, with scoops, portamento, pitch drift and vibrato."""
    if not line:
        return np.zeros(length, np.float32)
    onsets_s, offsets_s, pitches = np.array(sorted((n.onset_s, n.offset_s, n.pitch) for n in line)).T
    count, times_s = len(line), np.arange(length // CONTROL_SAMPLES + 1) * CONTROL_SAMPLES / SAMPLE_RATE
    note_indices = (np.searchsorted(onsets_s + rng.normal(0, 0.02), times_s) - 1).clip(0)
    age_s, step_count = np.abs(times_s - onsets_s[note_indices]), len(times_s)

    scoops = rng.exponential(rng.uniform(0.1, 1.2), count)[note_indices] * np.exp(-age_s / rng.uniform(0.04, 0.12))
    pitch = uniform_filter1d((pitches + rng.normal(0, 0.08, count))[note_indices] - scoops, int(rng.integers(8, 50)))
    vibrato_hz = rng.uniform(4.5, 6.8) * (1 + 0.05 * draw_smooth_noise(rng, step_count, 0.5))
    vibrato = rng.choice([0.05, 0.2, 0.4, 0.8]) * np.sin(
        2 * np.pi * np.cumsum(vibrato_hz) * CONTROL_SAMPLES / SAMPLE_RATE
    )
    pitch += vibrato * np.minimum(1, age_s / 0.35) + draw_log_uniform(rng, 0.03, 0.18) * draw_smooth_noise(
        rng, step_count, 0.09
    )
    hz = pitch_to_hz(tuning) * 2 ** (pitch / 12)

    is_voiced = (times_s >= onsets_s[note_indices]) & (times_s < offsets_s[note_indices] + 0.06)
    is_consonant = (rng.random(count) < 0.5)[note_indices] & (age_s < rng.uniform(0.02, 0.08, count)[note_indices])
    levels = np.exp(rng.normal(0, 0.25, count)[note_indices] + 0.15 * draw_smooth_noise(rng, step_count, 0.15))
    levels = np.where(is_voiced, levels, 0) * np.where(is_consonant, 1 - 0.85, 1)
    vowels = VOWELS_HZ[rng.integers(len(VOWELS_HZ), size=count)] * np.exp(rng.normal(0, 0.08, (count, 3)))
    formants = np.column_stack([vowels, np.tile([3400, 4400], (count, 1))])[note_indices] * rng.uniform(0.92, 1.22)
    formants[:, 0] = np.maximum(formants[:, 0], 1.1 * hz)  # Singers open the jaw for high notes.

    noise, growl = rng.standard_normal(length, np.float32), np.float64(rng.choice([0, 0, 0, 0.1, 0.3]))
    control_curves = uniform_filter1d(levels, int(rng.integers(5, 30))), uniform_filter1d(formants, 40, axis=0)
    voiced = normalize_level(synthesize_voice(hz, *control_curves, noise, draw_log_uniform(rng, 0.02, 0.4), growl))
    hiss = np.repeat((is_consonant & is_voiced).astype(np.float32), CONTROL_SAMPLES)[:length] * np.diff(
        noise, prepend=0
    )
    return np.asarray(voiced + hiss * rng.uniform(0.02, 0.25), np.float32)


def synthesize_applause(rng: Generator, length: int) -> Waveform:
    is_clap = rng.random(length) < draw_log_uniform(rng, 5, 400) / SAMPLE_RATE
    claps = np.where(is_clap, rng.exponential(1, length), 0)
    clap = rng.normal(size=400) * np.exp(-np.arange(400) / rng.uniform(30, 90))
    return normalize_level(
        apply_low_pass(np.convolve(claps, clap)[:length].astype(np.float32), rng.uniform(1500, 5000))
    )
