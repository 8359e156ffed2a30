"""Labels for recordings of one instrument or singer: from a MIDI file, or for a piano by the built-in model.

Labels are rows of (onset_s, offset_s, pitch, velocity). A `tuning` is in semitones above those pitches.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from scipy import signal

from pianoscript.core.arrays import Floats
from pianoscript.core.constants import SAMPLE_RATE
from pianoscript.core.performance import Note
from pianoscript.inference.model_selection import Models
from pianoscript.io.audio import open_audio
from pianoscript.io.midi_file import read_midi
from pianoscript.training.datasets.assets import IsolatedRecording, Waveform
from pianoscript.training.datasets.samples import read_wave

FLUX_FFT_SIZE, FLUX_HOP = 512, 64
CANDIDATE_LAGS_S = np.arange(-0.06, 0.06, 0.002)
CANDIDATE_CLOCK_RATIOS = 1 + np.arange(-4e-4, 4e-4, 2.5e-5)
"""A MIDI recorder's clock drifts from the audio's: by about 200 parts per million in the Vienna corpus."""

_get_models = cache(Models)


def label_recording(path: Path, kind: str, max_duration_s: float, midi_path: Path | None = None) -> IsolatedRecording:
    """Read up to `max_duration_s` of `path`, with the notes of `midi_path`. Without it, only a piano is labelled."""
    wave, audio = read_wave(path, max_duration_s), open_audio(path, 0, max_duration_s)
    if midi_path:
        rows = _to_rows(read_midi(midi_path, 0, max_duration_s).notes)
        lag_s, clock_ratio = _estimate_alignment(wave, rows[:, 0])
        rows[:, :2] = rows[:, :2] * clock_ratio + lag_s
    else:
        rows = _to_rows(_get_models().run_inference(audio, "builtin").pitched_notes if kind == "piano" else [])
    return IsolatedRecording(wave, rows.round(3), audio.tuning_cents / 100)


def _to_rows(notes: Sequence[Note]) -> Floats:
    return np.reshape([(n.onset_s, n.offset_s, n.pitch, n.velocity) for n in notes], (-1, 4)).astype(float)


def _estimate_alignment(wave: Waveform, onsets_s: Floats) -> tuple[float, float]:
    """Return the lag in seconds and the clock ratio at which `onsets_s` meet the most spectral flux."""
    _, times_s, spectrum = signal.stft(wave, SAMPLE_RATE, nperseg=FLUX_FFT_SIZE, noverlap=FLUX_FFT_SIZE - FLUX_HOP)
    levels = np.log(np.abs(spectrum) + 1e-4)
    flux = (levels[:, 2:] - levels[:, :-2]).clip(0).sum(0)
    candidates_s = CANDIDATE_LAGS_S[:, None, None] + CANDIDATE_CLOCK_RATIOS[:, None] * onsets_s
    scores = np.interp(candidates_s, times_s[1:-1], flux).sum(2)
    lag_index, ratio_index = np.unravel_index(scores.argmax(), scores.shape)
    return float(CANDIDATE_LAGS_S[lag_index]), float(CANDIDATE_CLOCK_RATIOS[ratio_index])
