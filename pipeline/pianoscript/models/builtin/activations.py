"""The built-in network's outputs, as probabilities on frames of 32 ms. Keys count from 0 at A0."""

from dataclasses import dataclass

from torch import Tensor

WINDOW_FRAMES = 256
MELODY_ONSET_FRAMES = 2.0
KEY_OUTPUTS = (1, 1, 1, 1, 1, 4, 1, 1, 1, 1)
EVENT_OUTPUTS = (7, 2, 1, 3)
"""The widths of the fields of `Activations`."""
NOTE_OUTPUTS = [0, 1, 2, 3, 9, 10, 11, 12]
"""The indices of the onset and sounding outputs of keys, bass, melody and guitar."""
VELOCITY_OUTPUT, INSTRUMENT_OUTPUTS = 4, slice(5, 9)


@dataclass(frozen=True)
class Activations:
    """Probabilities, with frames on the first axis and, where there is one, keys on the second."""

    key_onset: Tensor
    """An onset or a hit is shared between the nearest frames, so its probability is the sum over neighbours."""
    key_sounding: Tensor
    bass_onset: Tensor
    bass_sounding: Tensor
    velocity: Tensor
    instrument: Tensor
    """Last axis: piano, electric piano, organ, pad."""
    melody_onset: Tensor
    """A triangle of area `MELODY_ONSET_FRAMES` around each onset."""
    melody_sounding: Tensor
    guitar_onset: Tensor
    guitar_sounding: Tensor
    drums: Tensor
    """Second axis: kick, snare, closed hat, open hat, tom, ride, crash."""
    pulse: Tensor
    """Second axis: beat, downbeat."""
    pedal: Tensor
    voices: Tensor
    """Second axis: singing, speech, crowd."""

    @classmethod
    def from_outputs(cls, keys: Tensor, events: Tensor) -> "Activations":
        key_fields = [field.squeeze(2) for field in keys.split(list(KEY_OUTPUTS), 2)]
        return cls(*key_fields, *events.split(list(EVENT_OUTPUTS), 1))
