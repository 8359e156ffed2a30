"""Input features of the pulse network: onsets, accents and harmonic change per frame of FRAME_S seconds.

The packaged weights were trained on exactly these columns and scale factors, so a change here needs retraining.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from pianoscript.core.arrays import Floats
from pianoscript.core.performance import Note

FRAME_S = 0.04
KEYS_PART, BASS_PART, DRUMS_PART = range(3)
REGISTER_CENTERS = (36, 48, 60, 72, 84)
DRUM_GROUPS = ((35, 36), (37, 38, 39, 40), (42, 44, 46, 51, 53, 59), (49, 52, 55, 57))
"""General MIDI keys of kicks, snares, hi-hats and rides, and crashes."""
NOVELTY_WINDOW_FRAMES = (6, 15, 30, 60)
LOCAL_FRAMES = 20
FEATURE_COUNT = len(REGISTER_CENTERS) + len(DRUM_GROUPS) + 2 * len(NOVELTY_WINDOW_FRAMES) + 11


@dataclass(frozen=True)
class NoteTable:
    """Notes in columnar form."""

    onset_s: Floats
    offset_s: Floats
    pitch: NDArray[np.int64]
    velocity: Floats
    part: NDArray[np.int64]

    @classmethod
    def from_notes(cls, notes: Sequence[Note]) -> Self:
        parts = {"keys": KEYS_PART, "bass": BASS_PART, "drums": DRUMS_PART}
        rows = np.array([(n.onset_s, n.offset_s, n.pitch, n.velocity, parts[n.part]) for n in notes], float)
        onset_s, offset_s, pitch, velocity, part = rows.reshape(-1, 5).T
        return cls(onset_s, offset_s, pitch.astype(np.int64), velocity, part.astype(np.int64))

    def select_rows(self, mask: NDArray[np.bool_]) -> Self:
        return type(self)(*(column[mask] for column in vars(self).values()))


def extract_pulse_features(table: NoteTable, start_s: float, frame_count: int) -> NDArray[np.float32]:
    """Return (frame, feature) from `start_s`. Notes that start outside the frames are ignored."""
    table = table.select_rows((table.onset_s >= start_s) & (table.onset_s < start_s + (frame_count - 1) * FRAME_S))
    notes, hits = table.select_rows(table.part != DRUMS_PART), table.select_rows(table.part == DRUMS_PART)

    def bin_events(times_s: Floats, weights: Floats, reduction: np.ufunc = np.add) -> Floats:
        """Split each event linearly between two frames, which preserves its sub-frame time."""
        column = np.zeros(frame_count + 1)
        frames, fractions = np.divmod(((times_s - start_s) / FRAME_S).clip(0, frame_count - 1), 1)
        reduction.at(column, frames.astype(int), weights * (1 - fractions))
        reduction.at(column, frames.astype(int) + 1, weights * fractions)
        return column[:frame_count]

    starts = ((notes.onset_s - start_s) / FRAME_S).round().astype(int)
    ends = ((notes.offset_s - start_s) / FRAME_S).round().astype(int).clip(starts + 1, frame_count)
    length, ones = np.log1p((notes.offset_s - notes.onset_s).clip(0, 6) / 0.25), np.ones(len(starts))
    loudness = np.exp(((notes.velocity - notes.velocity.sum() / max(1, len(starts))) / 20).clip(-2, 2) / 2)
    depth = np.exp((_find_local_minima(starts, notes.pitch, frame_count) - notes.pitch) / 4)
    height = np.exp((_find_local_minima(starts, -notes.pitch, frame_count) + notes.pitch) / 4)
    chroma, bass_chroma = (_compute_chroma(starts, ends, notes.pitch, w, frame_count) for w in (ones, depth**2))
    active_counts = np.cumsum(np.pad(chroma > 0, ((LOCAL_FRAMES + 2, 0), (0, 0))), 0)
    recent_counts = active_counts[starts + LOCAL_FRAMES, notes.pitch % 12] - active_counts[starts, notes.pitch % 12]
    registers = [(1 - np.abs(notes.pitch.clip(36, 84) - center) / 12).clip(0) for center in REGISTER_CENTERS]
    bass_length = np.where(notes.part == BASS_PART, length, 0.0)
    accents = (ones, length, loudness, depth, depth * length, height * length, bass_length)

    columns = [
        *(np.log1p(bin_events(notes.onset_s, weights)) for weights in registers),
        *(bin_events(hits.onset_s, np.isin(hits.pitch, group).astype(np.float64), np.maximum) for group in DRUM_GROUPS),
        *(_compute_novelty(values, window) for values in (chroma, bass_chroma) for window in NOVELTY_WINDOW_FRAMES),
        *(bin_events(notes.onset_s, weights, np.maximum) for weights in accents),
        np.log1p(bin_events(notes.onset_s, 1 - recent_counts / LOCAL_FRAMES)),
        np.log1p(bin_events(notes.onset_s, length)),
        np.log1p(bin_events(notes.offset_s, ones)),
        np.log1p(chroma.sum(1)) / 2,
    ]
    return np.stack(columns, 1, dtype=np.float32)


def _find_local_minima(frames: NDArray[np.int64], pitches: NDArray[np.int64], frame_count: int) -> NDArray[np.int64]:
    """Return, for each note, the minimum of the `pitches` that start within LOCAL_FRAMES of it."""
    minima = np.full(frame_count + 2 * LOCAL_FRAMES, 1000)
    np.minimum.at(minima, frames + LOCAL_FRAMES, pitches)
    return np.asarray(np.lib.stride_tricks.sliding_window_view(minima, 2 * LOCAL_FRAMES + 1)[frames].min(1))


def _compute_chroma(
    starts: NDArray[np.int64], ends: NDArray[np.int64], pitches: NDArray[np.int64], weights: Floats, frame_count: int
) -> Floats:
    """Return the summed `weights` of the sounding notes, as (frame, pitch class)."""
    deltas = np.zeros((frame_count + 1, 12))
    np.add.at(deltas, (starts, pitches % 12), weights)
    np.add.at(deltas, (ends, pitches % 12), -weights)
    return np.cumsum(deltas, 0)[:frame_count].round(6).clip(0)


def _compute_novelty(chroma: Floats, window_frames: int) -> Floats:
    """Return the dissimilarity of the `window_frames` before and after each frame."""
    totals = np.cumsum(np.pad(chroma, ((window_frames + 1, window_frames), (0, 0))), 0)
    windows = np.sqrt((totals[window_frames:] - totals[:-window_frames]).clip(0))
    windows /= np.linalg.norm(windows, axis=1, keepdims=True) + 0.1
    before, after = windows[: len(chroma)], windows[window_frames : window_frames + len(chroma)]
    return np.asarray(2 * ((after - before) * after).sum(1))
