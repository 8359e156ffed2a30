"""Training examples of the built-in network: one window of stems, with labels for each stem.

Labels are on frames of 32 ms. They are stored as small integers, and a negative one means unlabelled.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.ndimage import maximum_filter1d
from torch import Tensor

from pianoscript.core.performance import MIN_PIANO_PITCH, PIANO_KEY_COUNT, Note
from pianoscript.inference.builtin.drum_postprocessing import DRUM_PITCHES
from pianoscript.inference.builtin.postprocessing import FRAME_S, INSTRUMENTS, VOICES
from pianoscript.models.builtin.activations import EVENT_OUTPUTS, MELODY_ONSET_FRAMES, WINDOW_FRAMES
from pianoscript.models.builtin.features import FRAME_SAMPLES
from pianoscript.training.datasets.assets import AssetLibrary, Waveform
from pianoscript.training.synthesis.audio.effects import compute_frame_rms
from pianoscript.training.synthesis.multitrack import MultitrackClip, Stem, render_clip

CLIP_SAMPLES = WINDOW_FRAMES * FRAME_SAMPLES
SAMPLE_SCALE, LABEL_SCALE, UNLABELLED = 1500, 100, -1
PULSE_HALF_WIDTH_FRAMES = 1.7
"""A beat is less exact than an onset, so its target is a wider triangle."""
VOICE_HOLD_FRAMES, MIN_VOICE_RMS = 15, 0.15
"""A voice is active in the frames around one that reaches this level, which bridges consonants."""
PITCHED_STEMS = [Stem.FIRST, Stem.SECOND, Stem.BASS, Stem.LEAD, Stem.GUITAR]


class TrainingClip(NamedTuple):
    """One clip, or a batch of them along a further first axis."""

    stems: Tensor
    rolls: Tensor
    """(each of `PITCHED_STEMS`; onset, sounding, velocity; frame; key)"""
    instruments: Tensor
    """Of the first and second keyboards, as indices into `INSTRUMENTS`."""
    events: Tensor
    """(frame, event output). The voice columns describe the backing stem."""
    follows_pulse: Tensor
    """For each stem, 1 if the beats can be inferred from it."""


def mark_event(column: Waveform, time_s: float, half_width_frames: float = 1.0) -> None:
    """Draw a triangle centred on `time_s` in `column`. At the default width, its values sum to 1."""
    position = time_s / FRAME_S
    for frame in range(max(0, int(position) - 1), min(len(column), int(position) + 3)):
        column[frame] = max(column[frame], 1 - abs(frame - position) / half_width_frames)


def _get_frame_slice(start_s: float, end_s: float) -> slice:
    return slice(max(0, round(start_s / FRAME_S)), max(0, round(end_s / FRAME_S) + 1))


def _build_roll(notes: Sequence[Note], onset_half_width_frames: float = 1.0) -> Waveform:
    roll = np.zeros((3, WINDOW_FRAMES, PIANO_KEY_COUNT), np.float32)
    for note in notes:
        onset, sounding, velocity = roll[:, :, note.pitch - MIN_PIANO_PITCH]
        mark_event(onset, note.onset_s, onset_half_width_frames)
        sounding[_get_frame_slice(note.onset_s, note.offset_s)] = 1
        velocity[_get_frame_slice(note.onset_s - FRAME_S, note.onset_s + FRAME_S)] = note.velocity / 127
    return roll


def _build_events(clip: MultitrackClip) -> Waveform:
    band, events = clip.band, np.zeros((sum(EVENT_OUTPUTS), WINDOW_FRAMES), np.float32)
    drums, pulse, (pedal,), voices = np.split(events, np.cumsum(EVENT_OUTPUTS)[:-1])
    for hit in band.drums:
        if hit.pitch in DRUM_PITCHES:
            mark_event(drums[DRUM_PITCHES.index(hit.pitch)], hit.onset_s)
    for column, times_s in zip(pulse, (band.beats_s, band.downbeats_s), strict=True):
        for time_s in times_s:
            mark_event(column, time_s, PULSE_HALF_WIDTH_FRAMES)
    for press in band.pedals:
        pedal[_get_frame_slice(press.down_s, press.up_s)] = 1
    if Stem.FIRST in clip.excerpt_stems:
        pedal[:] = UNLABELLED
    levels = compute_frame_rms(clip.stems[Stem.BACKING], FRAME_SAMPLES)
    voices[VOICES.index(clip.backing_kind)] = maximum_filter1d(levels, VOICE_HOLD_FRAMES) > MIN_VOICE_RMS
    return events.T


class ClipDataset(torch.utils.data.Dataset[TrainingClip]):
    """An unbounded dataset, in which each clip depends only on `series` and its index."""

    def __init__(self, assets: AssetLibrary, series: str) -> None:
        self._assets, self._series = assets, series

    def __getitem__(self, index: int) -> TrainingClip:
        clip = render_clip(self._assets, f"{self._series} {index}", WINDOW_FRAMES * FRAME_S)
        band = clip.band
        rolls = [_build_roll(notes) for notes in (band.first.notes, band.second.notes, band.bass)]
        rolls += [_build_roll(band.tune, MELODY_ONSET_FRAMES), _build_roll(band.guitar)]
        for stem in clip.unlabelled_stems & {Stem.LEAD, Stem.GUITAR}:
            rolls[PITCHED_STEMS.index(stem)][:] = UNLABELLED
        rhythm_section = {Stem.FIRST, Stem.SECOND, Stem.BASS, Stem.DRUMS, Stem.GUITAR} - clip.excerpt_stems
        follows_pulse = [band.has_pulse and stem in rhythm_section and clip.stems[stem].any() for stem in Stem]
        return TrainingClip(
            torch.from_numpy((clip.stems * SAMPLE_SCALE).clip(-32000, 32000).astype(np.int16)),
            torch.from_numpy((np.stack(rolls) * LABEL_SCALE).round().astype(np.int8)),
            torch.tensor([INSTRUMENTS.index(keyboard.instrument) for keyboard in (band.first, band.second)]),
            torch.from_numpy((_build_events(clip) * LABEL_SCALE).round().astype(np.int8)),
            torch.from_numpy(np.array(follows_pulse, np.int8)),
        )
