"""Augmented training excerpts for the pulse network. Times are in seconds, and frames are FRAME_S apart."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pianoscript.analysis.pulse.features import (
    BASS_PART,
    DRUMS_PART,
    FRAME_S,
    KEYS_PART,
    NoteTable,
    extract_pulse_features,
)
from pianoscript.analysis.pulse.network import PERIOD_CLASSES_S
from pianoscript.core.arrays import Floats
from pianoscript.training.pulse.dataset import BeatAnnotatedNotes

FRAME_COUNT = 1024
LENGTH_S = FRAME_COUNT * FRAME_S


def make_training_excerpt(
    example: BeatAnnotatedNotes, rng: np.random.Generator
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Return the features and targets, both (frame, channel), of a random time-warped excerpt of `example`.

    The target channels are beat, downbeat, compound meter, the beat length distribution, and a mask of non-silent
    frames.
    """
    source_s = np.arange(0, 2 * LENGTH_S, 0.25)
    warped_s = np.concatenate([[0], np.cumsum(_sample_stretch_factors(len(source_s) - 1, rng))]) * 0.25
    source_s += rng.uniform(example.beats_s[0] - 6, max(example.beats_s[0], example.beats_s[-1] - LENGTH_S + 6))

    def warp_times(times_s: Floats) -> Floats:
        return np.asarray(np.interp(times_s, source_s, warped_s, -9, 9 * LENGTH_S))

    notes = example.notes.select_rows((example.notes.onset_s > source_s[0]) & (example.notes.onset_s < source_s[-1]))
    if rng.random() < 0.3:  # Simulate a sustain pedal that is changed on each downbeat.
        next_downbeats = np.searchsorted(example.downbeats_s, notes.offset_s - 0.1)
        pedal_releases_s = np.append(example.downbeats_s, np.inf)[next_downbeats]
        held_s = np.maximum(notes.offset_s, np.minimum(pedal_releases_s + rng.normal(0, 0.05), notes.onset_s + 3))
        notes = replace(notes, offset_s=np.where(notes.part == KEYS_PART, held_s, notes.offset_s))
    notes = _perturb_notes(replace(notes, onset_s=warp_times(notes.onset_s), offset_s=warp_times(notes.offset_s)), rng)

    times_s, beats_s = np.arange(FRAME_COUNT) * FRAME_S, warp_times(example.beats_s)
    event_targets = [
        (1.25 - np.abs(times_s[:, None] - events_s).min(1) / (1.4 * FRAME_S)).clip(0, 1)
        for events_s in (beats_s, warp_times(example.downbeats_s))
    ]
    lengths_s = np.diff(beats_s)[(np.searchsorted(beats_s, times_s) - 1).clip(0, len(beats_s) - 2)].clip(0.2, 2.5)
    lengths = np.exp(-0.5 * (np.log(lengths_s[:, None] / PERIOD_CLASSES_S) / 0.07) ** 2) + 1e-9
    first_s, last_s = notes.onset_s.min(initial=LENGTH_S) - 0.2, min(beats_s[-1], notes.offset_s.max(initial=0))
    mask = (times_s > max(first_s, beats_s[0] - 0.2)) & (times_s < last_s)
    targets = np.column_stack(
        [*event_targets, np.full(FRAME_COUNT, example.compound), lengths / lengths.sum(1, keepdims=True), mask]
    )
    return extract_pulse_features(notes, 0, FRAME_COUNT), targets.astype(np.float32)


def _sample_stretch_factors(count: int, rng: np.random.Generator) -> Floats:
    """Return `count` time-stretch factors: a tempo change, and at random also slow drift and fermatas."""
    tempo_drift = np.convolve(rng.normal(size=count + 23), np.hanning(24) / 3, "valid")
    fermatas = np.convolve(rng.random(count + 7) < 0.03, np.hanning(8), "valid")
    rubato_depth = rng.choice([0, 0, 0, 0.3, 0.6, 1])
    return np.asarray(np.exp(rng.normal(0, 0.05) + rubato_depth * (0.12 * tempo_drift + 0.4 * fermatas)))


def _perturb_notes(notes: NoteTable, rng: np.random.Generator) -> NoteTable:
    """Transpose `notes`, and add the timing errors, velocity errors and omissions of a player or a transcription."""
    count, is_pitched = len(notes.pitch), notes.part != DRUMS_PART
    onset_s = notes.onset_s + rng.normal(0, rng.choice([0, 0.005, 0.015]), count)
    length_s = (notes.offset_s - notes.onset_s) * np.exp(rng.normal(0, rng.choice([0, 0, 0.15, 0.4]), count))
    velocity = notes.velocity * rng.choice([1, 1, 1, 0.5, 0]) + rng.normal(0, rng.choice([0, 4, 9]), count)
    pitch = notes.pitch + np.where(is_pitched, rng.integers(-5, 6), 0)
    is_displaced = rng.random(count) < rng.choice([0, 0, 0.04])
    onset_s = np.where(is_displaced, onset_s + rng.normal(0, 0.3, count), onset_s)
    is_detected = rng.random(count) > rng.choice([0, 0, 0, 0.1, 0.3])
    if (notes.part == BASS_PART).any() and rng.random() < 0.5:
        is_detected &= notes.part != rng.integers(3)
    return NoteTable(onset_s, onset_s + length_s, pitch, velocity, notes.part).select_rows(is_detected)
