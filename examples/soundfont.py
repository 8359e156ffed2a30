"""Renders MIDI with the FluidSynth program, for the example song and the accuracy checks."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pretty_midi
import soundfile
from numpy.typing import NDArray

SAMPLE_RATE = 44100


def render_midi(midi: pretty_midi.PrettyMIDI, soundfont: Path) -> NDArray[np.float32]:
    """Render `midi` with `soundfont` as stereo samples of shape (sample, 2)."""
    with tempfile.TemporaryDirectory() as directory:
        midi_path, wav_path = Path(directory, "in.mid"), Path(directory, "out.wav")
        midi.write(str(midi_path))
        command = ["fluidsynth", "-niq", "-r", str(SAMPLE_RATE), "-O", "float", "-F", wav_path, soundfont, midi_path]
        subprocess.run(command, check=True, capture_output=True)
        return soundfile.read(wav_path, dtype="float32")[0]
