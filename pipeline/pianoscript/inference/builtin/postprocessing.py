"""Decodes the built-in network's activations into notes, drum hits, beat candidates, pedalling and voice activity.

Activations are probabilities on frames of FRAME_S. Times are in seconds from the first frame.
"""

from bisect import bisect_left, bisect_right
from dataclasses import replace
from typing import get_args

import torch

from pianoscript.core.constants import SAMPLE_RATE
from pianoscript.core.performance import UNISON_TOLERANCE_S, Instrument, Note, Pedal, PulsePeak, VoiceKind, VoiceSegment
from pianoscript.inference.builtin.drum_postprocessing import HIT_THRESHOLD, DrumPostprocessor
from pianoscript.inference.events import Peak, PeakFinder, SpanFinder
from pianoscript.inference.notes import (
    DecodedNote,
    OnsetThresholds,
    decode_notes,
    find_held_notes,
    reduce_to_monophonic,
    to_midi_velocity,
)
from pianoscript.inference.predictions import Predictions
from pianoscript.models.builtin.activations import WINDOW_FRAMES, Activations
from pianoscript.models.builtin.features import FRAME_SAMPLES

FRAME_S = FRAME_SAMPLES / SAMPLE_RATE
THRESHOLDS = OnsetThresholds(onset=0.3, restrike=0.5, overtone=0.4)
"""Chosen on generated songs, by benchmarks/thresholds.py."""
ACTIVE_THRESHOLD = 0.5
MIN_PULSE_PROBABILITY = 0.03
"""Low, because the beat tracker weighs weak peaks against the tempo."""
MAX_DROPOUT_S = 0.1
"""A rotary speaker can push a held key under the threshold for this long."""
MIN_PEDAL_PRESS_S = 0.3
MAX_VOICE_GAP_S = 1.5
MIN_SOUNDING_SHARE = 0.25
"""With this share of the summed probability, a part keeps a note that the network is unsure how to assign."""
VOICES: tuple[VoiceKind, ...] = get_args(VoiceKind)
INSTRUMENTS: tuple[Instrument, ...] = get_args(Instrument)


def _create_key_note(note: DecodedNote) -> Note:
    peak = note.peak
    _, _, velocity, *instrument_probabilities = peak.channel_values
    instrument = INSTRUMENTS[instrument_probabilities.index(max(instrument_probabilities))]
    return Note("keys", peak.time_s, note.offset_s, note.pitch, to_midi_velocity(velocity), instrument, peak.height)


def _extend_across_windows(notes: list[DecodedNote], core: range) -> list[DecodedNote]:
    """Extend each long note that ends exactly at a window boundary to the end of its chord.

    A window that does not contain a chord's attack may classify some of its keys as overtones of the others.

    """
    notes = sorted(notes, key=lambda note: note.peak.time_s)
    onsets_s, next_onset_s = [note.peak.time_s for note in notes], dict[int, float]()
    for index in reversed(range(len(notes))):
        note, onset_s = notes[index], onsets_s[index]
        ends_at_boundary = round(note.offset_s / FRAME_S) % len(core) == 0
        if ends_at_boundary and note.offset_s - onset_s > core.start * FRAME_S:
            chord = notes[
                bisect_left(onsets_s, onset_s - UNISON_TOLERANCE_S) : bisect_right(
                    onsets_s, onset_s + UNISON_TOLERANCE_S
                )
            ]
            end_s = max(other.offset_s for other in chord)
            notes[index] = DecodedNote(note.peak, min(end_s, next_onset_s.get(note.pitch, end_s)))
        next_onset_s[note.pitch] = onset_s
    return notes


def _create_bass_note(note: DecodedNote) -> Note:
    return Note("bass", note.peak.time_s, note.offset_s, note.pitch, confidence=note.peak.height)


class BassLinePostprocessor:
    def __init__(self) -> None:
        self._onsets = PeakFinder(FRAME_S, THRESHOLDS.onset, radius=1, use_centroid=True)
        self._sounding = SpanFinder(FRAME_S, ACTIVE_THRESHOLD, MAX_DROPOUT_S)

    def feed(self, activations: Activations) -> None:
        self._onsets.feed(activations.bass_onset[..., None])
        self._sounding.feed(activations.bass_sounding)

    def finish(self) -> Predictions:
        return Predictions(
            bass=reduce_to_monophonic(
                map(_create_bass_note, decode_notes(self._onsets.finish(), self._sounding.finish()))
            )
        )


class BandPostprocessor:
    """Detects onsets on the sum of keys and bass and then assigns them, so that an ambiguous note is not lost."""

    def __init__(
        self,
        thresholds: OnsetThresholds = THRESHOLDS,
        hit_threshold: float = HIT_THRESHOLD,
        core: range = range(WINDOW_FRAMES),
    ) -> None:
        self._thresholds, self._core = thresholds, core
        self._onsets = PeakFinder(FRAME_S, thresholds.onset, radius=1, use_centroid=True)
        self._sounding = SpanFinder(FRAME_S, ACTIVE_THRESHOLD, MAX_DROPOUT_S)
        self._bass_sounding = SpanFinder(FRAME_S, ACTIVE_THRESHOLD, MAX_DROPOUT_S)
        self._hits = DrumPostprocessor(FRAME_S, hit_threshold)
        self._pulse = PeakFinder(FRAME_S, MIN_PULSE_PROBABILITY, radius=2)
        self._pedal = SpanFinder(FRAME_S, ACTIVE_THRESHOLD)
        self._voices = SpanFinder(FRAME_S, ACTIVE_THRESHOLD, MAX_VOICE_GAP_S)

    def feed(self, activations: Activations) -> None:
        key, bass = activations.key_onset, activations.bass_onset
        channels = torch.stack([key + bass, key, bass, activations.velocity], 2)
        self._onsets.feed(torch.cat([channels, activations.instrument], 2))
        total_sounding = activations.key_sounding + activations.bass_sounding
        self._sounding.feed(total_sounding.where(activations.key_sounding > total_sounding * MIN_SOUNDING_SHARE, 0))
        self._bass_sounding.feed(
            total_sounding.where(activations.bass_sounding > total_sounding * MIN_SOUNDING_SHARE, 0)
        )
        self._hits.feed(activations.drums)
        self._pulse.feed(activations.pulse[:, None])
        self._pedal.feed(activations.pedal)
        self._voices.feed(activations.voices)

    def finish(self) -> Predictions:
        keys, bass = list[Peak](), list[Peak]()
        for peak in self._onsets.finish():
            key_share = peak.channel_values[0] / (peak.channel_values[0] + peak.channel_values[1])
            # Both play a unison, which makes the sum nearly 2.
            for peaks, share in ((keys, key_share), (bass, 1 - key_share)):
                if share >= 0.5 or share * peak.height > 0.5:
                    peaks.append(replace(peak, height=min(1.0, peak.height)))
        presses, sounding = self._pedal.finish().get(0, []), self._sounding.finish()
        notes = _extend_across_windows(decode_notes(keys, sounding, self._thresholds), self._core)
        return Predictions(
            keys=[_create_key_note(note) for note in notes],
            pedals=[Pedal(p.start_s, p.end_s) for p in presses if p.end_s - p.start_s >= MIN_PEDAL_PRESS_S],
            bass=reduce_to_monophonic(map(_create_bass_note, decode_notes(bass, self._bass_sounding.finish()))),
            drums=self._hits.finish(),
            pulse=[PulsePeak(peak.time_s, peak.height, peak.channel_values[0]) for peak in self._pulse.finish()],
            voices=[
                VoiceSegment(VOICES[column], span.start_s, span.end_s)
                for column, spans in self._voices.finish().items()
                for span in spans
            ],
            held=find_held_notes(sounding),
        )
