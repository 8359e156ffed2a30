"""Checks the built-in model's pedal on piano MIDI with a recorded pedal: python -m benchmarks.pedal FILE.mid ...

From each file's most pedalled track, 25 seconds are rendered with TimGM6mb, a sound font that the model never
trained on: once as recorded and once with the pedal removed. It needs the `fluidsynth` program.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pretty_midi
import soundfile
from mir_eval.util import match_events

import pianoscript
from examples.soundfont import SAMPLE_RATE, render_midi
from pianoscript.core.performance import SUSTAIN_PEDAL_CONTROLLER, Pedal
from pianoscript.io.midi_file import read_midi

SOUNDFONT = Path(pretty_midi.__file__).with_name("TimGM6mb.sf2")
START_S, LENGTH_S = 150, 25
"""The model trained on the first 150 seconds of POP909's songs."""
RELEASE_TOLERANCE_S = 0.2
FRAME_RATE_HZ = 50
MIN_NOTE_COUNT, MIN_CONTROL_CHANGE_COUNT = 40, 10
"""An excerpt with fewer is too sparse to evaluate."""


def extract_excerpt(path: Path, *, pedalled: bool) -> pretty_midi.PrettyMIDI:
    source = max(pretty_midi.PrettyMIDI(str(path)).instruments, key=lambda track: len(track.control_changes))
    midi, track = pretty_midi.PrettyMIDI(resolution=960), pretty_midi.Instrument(0)
    for note in source.notes:
        if 0 < note.start - START_S < LENGTH_S - 1:
            track.notes.append(
                pretty_midi.Note(note.velocity, note.pitch, note.start - START_S, min(note.end - START_S, LENGTH_S))
            )
    for change in source.control_changes if pedalled else []:
        if change.number == SUSTAIN_PEDAL_CONTROLLER and 0 < change.time - START_S < LENGTH_S:
            track.control_changes.append(
                pretty_midi.ControlChange(SUSTAIN_PEDAL_CONTROLLER, change.value, change.time - START_S)
            )
    track.control_changes.append(pretty_midi.ControlChange(SUSTAIN_PEDAL_CONTROLLER, 0, LENGTH_S))
    midi.instruments.append(track)
    return midi


def get_pedal_down_frames(pedals: tuple[Pedal, ...]) -> set[int]:
    return {
        frame
        for pedal in pedals
        for frame in range(round(pedal.down_s * FRAME_RATE_HZ), round(pedal.up_s * FRAME_RATE_HZ))
    }


def main(paths: list[Path], temp_directory: Path) -> None:
    models, counts = pianoscript.Models(), Counter[str]()

    def predict_pedals(midi: pretty_midi.PrettyMIDI) -> tuple[Pedal, ...]:
        soundfile.write(
            temp_directory / "excerpt.wav",
            render_midi(midi, SOUNDFONT)[: (LENGTH_S + 1) * SAMPLE_RATE],
            SAMPLE_RATE,
            "FLOAT",
        )
        return pianoscript.transcribe(temp_directory / "excerpt.wav", models=models).performance.pedals

    for path in paths:
        midi = extract_excerpt(path, pedalled=True)
        (track,) = midi.instruments
        if len(track.notes) < MIN_NOTE_COUNT or len(track.control_changes) < MIN_CONTROL_CHANGE_COUNT:
            continue
        midi.write(str(temp_directory / "excerpt.mid"))
        reference, predicted = read_midi(temp_directory / "excerpt.mid").pedals, predict_pedals(midi)
        release_matches = match_events(
            *(np.array([pedal.up_s for pedal in pedals]) for pedals in (reference, predicted)), RELEASE_TOLERANCE_S
        )
        counts.update(
            excerpts=1,
            matched_releases=2 * len(release_matches),
            releases=len(reference) + len(predicted),
            matched_frames=2 * len(get_pedal_down_frames(reference) & get_pedal_down_frames(predicted)),
            frames=len(get_pedal_down_frames(reference)) + len(get_pedal_down_frames(predicted)),
            false_positives=len(predict_pedals(extract_excerpt(path, pedalled=False))),
        )
    print(
        f"{counts['excerpts']} excerpts: pedal-down F1 {counts['matched_frames'] / counts['frames']:.2f}, "
        f"release F1 {counts['matched_releases'] / counts['releases']:.2f}, {counts['false_positives']} false presses"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main([Path(name) for name in sys.argv[1:]], Path(directory))
