"""Combines the audio model's beat candidates and the pulse network's predictions from notes, on one frame axis.

Frame `i` is at `start_s + i * FRAME_S` seconds. A period is the time between two beats.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pianoscript.analysis.pulse.features import NoteTable
from pianoscript.analysis.pulse.network import PERIOD_CLASSES_S, predict_pulse
from pianoscript.core.arrays import Floats
from pianoscript.core.performance import Note, Performance, group_simultaneous_notes

FRAME_S = 0.02
ONSET_TOLERANCE_S = 0.06  # An event contributes to the frames within this distance.
RELEASE_S = 0.5  # The end of a note's decay, in which no beat is expected.
MIN_PEAK_PROBABILITY = 0.3  # Weaker beat candidates do not count towards the tempo or the extent.
MAX_AUDIO_WEIGHT = 0.85  # Of the audio model's candidates, against the pulse network's predictions.
PERIOD_KERNEL_WIDTH = 0.07  # The standard deviation, in log period, with which beat intervals are smoothed.
ACCENT_WINDOW = 15  # Onsets over which accents are normalized, so that a soft verse counts as much as a loud chorus.
LOW_NOTE_PITCH, MAX_ACCENT_DURATION_S = 50, 2.0


@dataclass(frozen=True)
class BeatActivations:
    start_s: float
    beat: Floats  # Probability per frame.
    downbeat: Floats  # Probability per frame.
    accent: Floats  # Strength per frame, about 1 at an ordinary onset.
    onsets_s: Floats  # One per group of simultaneous notes.
    pitched_notes: list[Note]
    compound_probability: float
    period_probabilities: Floats  # One per entry of PERIOD_CLASSES_S, over the whole piece.

    @property
    def end_s(self) -> float:
        return self.start_s + (len(self.beat) - 1) * FRAME_S

    def get_period_likelihoods(self, periods_s: Floats) -> Floats:
        """Interpolate `period_probabilities` at `periods_s`, scaled to a maximum of 1."""
        likelihoods = self.period_probabilities / self.period_probabilities.max()
        return np.asarray(np.interp(np.log(periods_s), np.log(PERIOD_CLASSES_S), likelihoods))

    def get_local_maxima(self, curve: Floats, times_s: Floats) -> Floats:
        """Return the maximum of `curve` within two frames of each of `times_s`."""
        frames = ((times_s - self.start_s) / FRAME_S).round().astype(int)[:, None] + np.arange(-2, 3)
        return np.asarray(curve[frames.clip(0, len(curve) - 1)].max(1))


def compute_beat_activations(performance: Performance) -> BeatActivations:
    """`performance` must have at least one note."""
    (onsets_s, accents), pitched_notes = _compute_accents(performance.notes), performance.pitched_notes
    beats_s = [peak.time_s for peak in performance.pulse if peak.beat > MIN_PEAK_PROBABILITY]
    start_s = max(performance.start_s, min([onsets_s[0], *beats_s[:1]]) - ONSET_TOLERANCE_S)
    end_s = max([onsets_s[-1], *beats_s[-1:], *(note.offset_s - RELEASE_S for note in pitched_notes)])
    end_s += 2 * ONSET_TOLERANCE_S
    times_s = start_s + np.arange(round((end_s - start_s) / FRAME_S) + 1) * FRAME_S

    pulse = predict_pulse(NoteTable.from_notes(performance.notes), start_s, end_s)
    beat, downbeat = (np.interp(times_s, pulse.times_s, curve) for curve in (pulse.beat, pulse.downbeat))
    onset_frames = np.histogram(onsets_s, pulse.times_s)[0].nonzero()[0]
    periods, compound = pulse.period[onset_frames].mean(0), pulse.compound[onset_frames].mean()
    if len(beats_s) > 1:
        peaks_s, peak_beat, peak_downbeat = np.array([(p.time_s, p.beat, p.downbeat) for p in performance.pulse]).T
        weight = MAX_AUDIO_WEIGHT * np.median(peak_beat[peak_beat > MIN_PEAK_PROBABILITY])
        beat = weight * _rasterize_events(peaks_s, peak_beat, times_s) + (1 - weight) * beat
        downbeat = weight * _rasterize_events(peaks_s, peak_downbeat, times_s) + (1 - weight) * downbeat
        kernels = np.exp(-0.5 * (np.log(np.diff(beats_s)[:, None] / PERIOD_CLASSES_S) / PERIOD_KERNEL_WIDTH) ** 2)
        periods = weight * kernels.sum(0) / (kernels.sum() + 1) + (1 - weight) * periods
    accent = _rasterize_events(onsets_s, accents, times_s)
    return BeatActivations(start_s, beat, downbeat, accent, onsets_s, pitched_notes, compound, periods)


def _rasterize_events(events_s: Floats, heights: Floats, times_s: Floats) -> Floats:
    """Return the upper envelope, at `times_s`, of one triangular kernel per event."""
    curve, radius = np.zeros(len(times_s)), round(ONSET_TOLERANCE_S / FRAME_S)
    centers = (events_s - times_s[0]) / FRAME_S
    frames = centers.round().astype(int)[:, None] + np.arange(-radius, radius + 1)
    values = heights[:, None] * (1 - np.abs(frames - centers[:, None]) / radius)
    in_bounds = (frames >= 0) & (frames < len(curve))
    np.maximum.at(curve, frames[in_bounds], values[in_bounds])
    return curve


def _compute_accents(notes: Sequence[Note]) -> tuple[Floats, Floats]:
    """Return each chord's onset and its accent, which grows with its size, duration, depth and velocity."""

    def weigh_note(note: Note) -> float:
        duration_s = min(note.offset_s - note.onset_s, MAX_ACCENT_DURATION_S)
        return (2.0 if note.pitch < LOW_NOTE_PITCH else 1.0) * (0.3 + duration_s) * note.velocity

    chords = group_simultaneous_notes(notes)
    onsets_s = np.array([sum(note.onset_s for note in chord) / len(chord) for chord in chords])
    weights = np.array([sum(map(weigh_note, chord)) for chord in chords]) ** 0.7
    padded = np.pad(weights, ACCENT_WINDOW // 2, mode="reflect")
    return onsets_s, weights / np.convolve(padded, np.ones(ACCENT_WINDOW) / ACCENT_WINDOW, "valid")
