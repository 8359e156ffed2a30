"""Decodes the activations of Kong's network, at 10 ms a frame, into notes and pedal presses timed in seconds."""

from bisect import bisect_left, bisect_right
from itertools import pairwise

import torch

from pianoscript.core.constants import SAMPLE_RATE
from pianoscript.core.performance import Note, Pedal
from pianoscript.inference.events import PeakFinder, SpanFinder
from pianoscript.inference.notes import OnsetThresholds, decode_notes, find_held_notes, to_midi_velocity
from pianoscript.inference.predictions import Predictions
from pianoscript.models.kong.network import FRAME_SAMPLES, KongActivations

FRAME_S = FRAME_SAMPLES / SAMPLE_RATE
# The five thresholds that were published with the network.
ONSET_THRESHOLD, RELEASE_THRESHOLD, SOUNDING_THRESHOLD = 0.3, 0.3, 0.1
PEDAL_LIFT_THRESHOLD, PEDAL_DOWN_THRESHOLD = 0.2, 0.5
THRESHOLDS = OnsetThresholds(ONSET_THRESHOLD, restrike=0.4, overtone=0.35)
"""Smaller increments than the built-in model's, because they could not be tuned on the trained weights."""
PEAK_RADIUS_FRAMES = 4
"""No key is struck twice within this many frames."""
PEDAL_CHANGE_S = 0.05
"""The time that a quick pedal change spends with the pedal up, and the minimum duration of a press."""


class KongPostprocessor:
    def __init__(self) -> None:
        self._onsets = PeakFinder(FRAME_S, ONSET_THRESHOLD, PEAK_RADIUS_FRAMES)
        self._releases = PeakFinder(FRAME_S, RELEASE_THRESHOLD, PEAK_RADIUS_FRAMES)
        self._sounding = SpanFinder(FRAME_S, SOUNDING_THRESHOLD, PEAK_RADIUS_FRAMES * FRAME_S)
        self._pedal_lifts = PeakFinder(FRAME_S, PEDAL_LIFT_THRESHOLD, PEAK_RADIUS_FRAMES)
        self._pedal_down = SpanFinder(FRAME_S, PEDAL_DOWN_THRESHOLD)

    def feed(self, activations: KongActivations) -> None:
        self._onsets.feed(torch.stack([activations.onset, activations.velocity], 2))
        self._releases.feed(activations.release[..., None])
        self._sounding.feed(activations.sounding)
        self._pedal_lifts.feed(activations.pedal_lift[..., None])
        self._pedal_down.feed(activations.pedal_down)

    def finish(self) -> Predictions:
        sounding = self._sounding.finish()
        keys = [
            Note(
                "keys",
                n.peak.time_s,
                n.offset_s,
                n.pitch,
                to_midi_velocity(n.peak.channel_values[0]),
                confidence=n.peak.height,
            )
            for n in decode_notes(self._onsets.finish(), sounding, THRESHOLDS, self._releases.finish())
        ]
        return Predictions(keys=keys, pedals=self._decode_pedals(), held=find_held_notes(sounding))

    def _decode_pedals(self) -> list[Pedal]:
        """Split each pedal-down span at its lift peaks, the only sign of a change too quick to end the span."""
        lifts_s, pedals = [peak.time_s for peak in self._pedal_lifts.finish()], []
        for span in self._pedal_down.finish().get(0, []):
            inner_lifts_s = lifts_s[bisect_right(lifts_s, span.start_s) : bisect_left(lifts_s, span.end_s)]
            for previous_up_s, up_s in pairwise([span.start_s - PEDAL_CHANGE_S, *inner_lifts_s, span.end_s]):
                if up_s - previous_up_s > 2 * PEDAL_CHANGE_S:
                    pedals.append(Pedal(previous_up_s + PEDAL_CHANGE_S, up_s))
        return pedals
