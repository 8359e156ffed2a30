"""The targets of a mix, and the built-in network's loss. Targets are from 0 to 1, or negative where unlabelled."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from pianoscript.models.builtin.activations import EVENT_OUTPUTS, INSTRUMENT_OUTPUTS, NOTE_OUTPUTS, VELOCITY_OUTPUT
from pianoscript.training.builtin.clips import LABEL_SCALE, PITCHED_STEMS, UNLABELLED, VOICE_HOLD_FRAMES, TrainingClip
from pianoscript.training.synthesis.multitrack import Stem

NOTE_WEIGHTS = (40, 4, 25, 2, 8, 3, 4, 0.8)
"""For `NOTE_OUTPUTS`. Keyboard onsets matter most; the guitar's labels are the least reliable."""
EVENT_WEIGHTS = (1.8, 0.45, 0.05, 0.04)
"""For drums, pulse, pedal and voices."""
VELOCITY_WEIGHT, INSTRUMENT_WEIGHT = 6, 2


class Targets(NamedTuple):
    notes: Tensor
    """(clip, frame, key, each of `NOTE_OUTPUTS`)"""
    velocity: Tensor
    instrument: Tensor
    events: Tensor


def build_targets(clips: TrainingClip, active: Tensor) -> Targets:
    """Return the targets for mixes of the stems that are 1 in `active`, which is (clip, stem)."""
    flags = active[:, :, None, None].unbind(1)
    first, second, bass, melody, guitar = (
        roll * (flags[stem][:, None] / LABEL_SCALE)
        for roll, stem in zip(clips.rolls.unbind(1), PITCHED_STEMS, strict=True)
    )
    keys, is_second = torch.maximum(first, second), second[:, 0] > first[:, 0]
    instrument = torch.where(is_second, clips.instruments[:, 1, None, None], clips.instruments[:, 0, None, None])

    drums, pulse, pedal, voices = (clips.events / LABEL_SCALE).split(list(EVENT_OUTPUTS), 2)
    choir, others = (voices * flags[Stem.BACKING]).split([1, 2], 2)
    lead = F.max_pool1d(melody[:, 1].amax(2), VOICE_HOLD_FRAMES, 1, VOICE_HOLD_FRAMES // 2)[..., None]
    has_choir = choir.amax(1, keepdim=True)
    # Which line of a choir is the melody is not known.
    melody = torch.where((has_choir > lead.amax(1, keepdim=True))[:, None], UNLABELLED, melody)

    # Speech and crowds have no beats. Music that does not follow the labelled beats has its own, which are unknown.
    has_music = torch.maximum(has_choir, torch.stack([flags[s] for s in Stem if s != Stem.BACKING]).amax(0))
    has_pulse = (active * clips.follows_pulse).amax(1)[:, None, None] > 0
    events = [
        drums * flags[Stem.DRUMS],
        torch.where(has_pulse, pulse, UNLABELLED * has_music),
        pedal * flags[Stem.FIRST],
        torch.where(lead < 0, UNLABELLED, torch.maximum(lead, choir)),
        others,
    ]
    notes = torch.stack([roll[:, plane] for roll in (keys, bass, melody, guitar) for plane in (0, 1)], 3)
    return Targets(notes, keys[:, 2], instrument, torch.cat(events, 2))


def _compute_cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    losses = F.binary_cross_entropy_with_logits(logits, targets.clamp_min(0), reduction="none")
    return losses.masked_fill(targets < 0, 0)


def compute_loss(key_logits: Tensor, event_logits: Tensor, targets: Targets) -> Tensor:
    """Return the weighted loss. Positive targets are not weighted up, so the outputs stay calibrated."""
    key_logits, onsets = key_logits.float(), targets.notes[..., 0]
    velocity_errors = (key_logits[..., VELOCITY_OUTPUT].sigmoid() - targets.velocity).abs()
    instrument_losses = -key_logits[..., INSTRUMENT_OUTPUTS].log_softmax(3).gather(3, targets.instrument[..., None])
    key_losses = (VELOCITY_WEIGHT * velocity_errors + INSTRUMENT_WEIGHT * instrument_losses[..., 0]) * onsets
    for output, weight, target in zip(NOTE_OUTPUTS, NOTE_WEIGHTS, targets.notes.unbind(3), strict=True):
        key_losses = key_losses + weight * _compute_cross_entropy(key_logits[..., output], target)
    event_losses = _compute_cross_entropy(event_logits.float(), targets.events).split(list(EVENT_OUTPUTS), 2)
    terms = [weight * losses.mean() for weight, losses in zip(EVENT_WEIGHTS, event_losses, strict=True)]
    return torch.stack([key_losses.mean(), *terms]).sum()
