"""Classifies the drum in a recording of one hit. torch is imported only after the input has been validated."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pianoscript.core.errors import InputError
from pianoscript.io.audio import open_audio
from pianoscript.io.midi_file import is_midi
from pianoscript.io.validation import guard_input_file
from pianoscript.models.drums.samples.features import SAMPLE_RATE, compute_mel_power, count_hits
from pianoscript.models.runtime import prepare_torch

MIN_DURATION_S, MAX_DURATION_S = 0.01, 30
"""The maximum allows for a cymbal's decay."""
TRANSCRIBE_HINT = "for a beat or a song, transcribe it with the drums option"


@dataclass(frozen=True)
class Sample:
    drum: str
    probabilities: dict[str, float]
    """For each of the seven drums, in descending order."""


def classify(path: str | Path) -> Sample:
    """Classify the hit in the audio file at `path`. Raise InputError unless it holds exactly one."""
    with guard_input_file(path := Path(path)):
        if is_midi(path):
            raise InputError("This is a MIDI file, which has no sound; a hit is named from a recording of it.")
        audio = open_audio(path, end_s=MAX_DURATION_S + 1, min_duration_s=MIN_DURATION_S)
    if audio.end_s > MAX_DURATION_S:
        raise InputError(
            f"The recording is longer than the limit of {MAX_DURATION_S} seconds for one hit; {TRANSCRIBE_HINT}."
        )
    wave = np.concatenate(list(replace(audio, tuning_cents=0).iterate_blocks(SAMPLE_RATE)))
    if count_hits(wave) > 1:
        raise InputError(f"The recording holds several hits. Cut it to one, or {TRANSCRIBE_HINT}.")

    prepare_torch()
    from pianoscript.models.drums.samples.network import predict_probabilities

    ranked = sorted(predict_probabilities(compute_mel_power(wave)).items(), key=lambda pair: -pair[1])
    return Sample(ranked[0][0], {name: round(probability, 4) for name, probability in ranked})
