"""Samples a SoundFont preset note by note with the FluidSynth program. Pitches are MIDI numbers."""

import subprocess
import tempfile
from pathlib import Path

import mido
import numpy as np
import soundfile
import soxr

from pianoscript.core.constants import SAMPLE_RATE
from pianoscript.training.datasets.assets import SampledInstrument, SampleZone
from pianoscript.training.datasets.samples import PERCUSSION, ZONE_STEP, trim_sample

PITCH_RANGES = {"piano": (22, 107), "ep": (32, 100), "organ": (38, 102), "pipes": (34, 94), "pad": (42, 90)} | {
    "bass": (26, 66),
    "guitar": (42, 82),
    "choir": (48, 80),
}
"""The lowest and highest sampled pitches, by kind; 46 to 86 for other kinds."""
DRUM_KEYS = {36: 36, 37: 38, 38: 38, 40: 38, 42: 42, 44: 42, 46: 46, 41: 45, 45: 45, 47: 45, 51: 51, 49: 49, 57: 49} | {
    39: PERCUSSION,
    54: PERCUSSION,
}
SLOT_S, DRUM_BANK = 4, 128


def sample_preset(
    font: Path, kind: str, bank: int, program: int, shift: int = 0, *, rate: int = SAMPLE_RATE
) -> SampledInstrument:
    low, high = PITCH_RANGES.get(kind, (46, 86))
    keys = list(DRUM_KEYS) if kind == "drums" else list(range(low, high + 1, ZONE_STEP.get(kind, 4)))
    velocities = (50, 105) if kind in ("piano", "ep", "drums") else (100,)
    note_events = [(key, velocity) for velocity in velocities for key in keys]
    channel = 9 if bank == DRUM_BANK else 0

    track = mido.MidiTrack([mido.Message("control_change", channel=channel, control=0, value=bank % DRUM_BANK)])
    track.append(mido.Message("program_change", channel=channel, program=program))
    for key, velocity in note_events:
        # The default tempo and 500 ticks to the beat make a tick one millisecond. Controller 120 stops all sound.
        track.append(mido.Message("note_on", channel=channel, note=key - shift, velocity=velocity, time=100))
        track.append(mido.Message("control_change", channel=channel, control=120, time=SLOT_S * 1000 - 100))
    with tempfile.TemporaryDirectory() as temp_directory:
        notes, audio = Path(temp_directory, "notes.mid"), Path(temp_directory, "notes.wav")
        mido.MidiFile(ticks_per_beat=500, tracks=[track]).save(notes)
        options = ["-niq", "-R0", "-C0", "-o", "synth.dynamic-sample-loading=1", "-r", str(2 * rate), "-O", "float"]
        subprocess.run(["fluidsynth", *options, "-F", audio, font, notes], check=True, capture_output=True)
        samples = soxr.resample(soundfile.read(audio, dtype="float32")[0].mean(1), 2 * rate, rate)

    zones = []
    for index, (key, velocity) in enumerate(note_events):
        wave = samples[index * SLOT_S * rate + rate // 20 : (index + 1) * SLOT_S * rate]
        if np.abs(wave).max() > 1e-4:
            loudness = (velocities.index(velocity) + 0.5) / len(velocities)
            zones.append(
                SampleZone(DRUM_KEYS[key] if kind == "drums" else key, loudness, trim_sample(wave, kind, key, rate))
            )
    return zones
