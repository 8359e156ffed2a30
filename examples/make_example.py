"""Makes the example song: "Amazing Grace" (traditional) in A flat, for piano, bass and drums.

    python -m examples.make_example /usr/share/sounds/sf2/FluidR3_GM.sf2

It needs the `fluidsynth` program. The package ships a copy of the audio and the MIDI for its self-test.
"""

import random
import shutil
import sys
from pathlib import Path

import numpy as np
import pretty_midi
import soundfile

from examples.soundfont import SAMPLE_RATE, render_midi
from pianoscript.core.performance import SUSTAIN_PEDAL_CONTROLLER
from pianoscript.inference.self_test import EXAMPLE_AUDIO, EXAMPLE_NOTES

BEAT_S, LEAD_IN_S, BEATS_PER_BAR = 60 / 84, 0.5, 3
KICK, SIDE_STICK, HI_HAT, CRASH = 36, 37, 42, 49

# Each harmony: bass note, left hand, and the right hand as (beats, notes) pairs. The first is a one-beat pickup.
ARRANGEMENT = [
    ("Eb2", "Eb3", [(1, "Bb3 Db4 Eb4")]),
    ("Ab1", "Ab2 Eb3", [(2, "C4 Eb4 Ab4"), (0.5, "C5"), (0.5, "Ab4")]),
    ("C2", "C3 Ab3", [(2, "Eb4 Gb4 C5"), (1, "Eb4 Gb4 Bb4")]),
    ("Db2", "Db3 Ab3", [(2, "Db4 F4 Ab4"), (1, "Db4 F4")]),
    ("Ab1", "Ab2 Eb3", [(2, "Bb3 C4 Eb4"), (1, "C4 Eb4")]),
    ("F2", "F2 C3", [(2, "C4 Eb4 Ab4"), (0.5, "C5"), (0.5, "Ab4")]),
    ("Bb1", "Bb2 Ab3", [(2, "D4 F4 C5"), (0.5, "F4 Bb4"), (0.5, "C5")]),
    ("Eb2", "Eb3 Bb3", [(1, "Ab4 Bb4 Eb5"), (0.5, "F4"), (0.5, "Ab4"), (1, "Db5")]),
    ("Eb2", "Eb3 Bb3", [(2, "G4 Bb4 Eb5"), (1, "G4 C5")]),
    ("Ab1", "Ab2 Eb3", [(1.5, "Ab4 C5 Eb5"), (0.5, "C5"), (0.5, "Eb5"), (0.5, "C5")]),
    ("C2", "C3 Ab3", [(2, "Eb4 Gb4 Ab4"), (1, "Eb4")]),
    ("Db2", "Db3 Ab3", [(1.5, "Db4 F4"), (0.5, "Ab4"), (0.5, "Ab4"), (0.5, "F4")]),
    ("Ab1", "Ab2 Eb3", [(2, "Bb3 C4 Eb4"), (1, "C4 Eb4")]),
    ("F2", "F2 C3", [(2, "C4 Eb4 Ab4"), (0.5, "C5"), (0.5, "Ab4")]),
    ("Eb2", "Eb3 Bb3", [(2, "Eb4 Ab4 C5"), (1, "Db4 G4 Bb4")]),
    ("Db2", "Db3 Ab3", [(1, "Db4 F4 Ab4"), (1, "F4"), (1, "Db4")]),
    ("Ab1", "Ab2 Eb3", [(3, "C4 Eb4 Ab4")]),
]


def make_performance() -> pretty_midi.PrettyMIDI:
    rng = random.Random(1)
    piano, bass = pretty_midi.Instrument(0, name="Piano"), pretty_midi.Instrument(33, name="Bass")
    drums = pretty_midi.Instrument(0, is_drum=True, name="Drums")

    def add_notes(
        track: pretty_midi.Instrument, pitches: list[int], beat: float, length_beats: float, velocity: int
    ) -> None:
        for pitch in pitches:
            onset_s = beat_to_seconds(beat) + rng.gauss(0, 0.006)
            note_velocity = velocity + rng.randint(-5, 5) + (10 if pitch == pitches[-1] else 0)
            track.notes.append(
                pretty_midi.Note(note_velocity, pitch, onset_s, beat_to_seconds(beat + length_beats) - 0.04)
            )

    beat = 0.0
    for bass_note, left_hand, right_hand in ARRANGEMENT:
        start_beat, harmony_beats = beat, sum(length_beats for length_beats, _ in right_hand)
        add_notes(bass, parse_pitches(bass_note), start_beat, harmony_beats, 78)
        add_notes(piano, parse_pitches(left_hand), start_beat, harmony_beats, 66)
        for length_beats, names in right_hand:
            add_notes(piano, parse_pitches(names), beat, length_beats, 80)
            beat += length_beats
        for value, time_s in ((127, beat_to_seconds(start_beat) + 0.15), (0, beat_to_seconds(beat))):
            piano.control_changes.append(pretty_midi.ControlChange(SUSTAIN_PEDAL_CONTROLLER, value, time_s))
        if len(right_hand) == 1 and harmony_beats == BEATS_PER_BAR:
            add_notes(drums, [KICK, CRASH], start_beat, 0.5, 60)
        elif harmony_beats == BEATS_PER_BAR:
            add_notes(drums, [KICK], start_beat, 0.5, 75)
            add_notes(drums, [SIDE_STICK], start_beat + 2, 0.5, 62)
            for eighth in range(2 * BEATS_PER_BAR):
                add_notes(drums, [HI_HAT], start_beat + eighth / 2, 0.25, 42 if eighth % 2 else 58)
    midi = pretty_midi.PrettyMIDI(resolution=960)
    midi.instruments = [piano, bass, drums]
    return midi


def beat_to_seconds(beat: float) -> float:
    """Return the time of `beat`: a constant tempo, with a ritardando over the last three bars."""
    return LEAD_IN_S + BEAT_S * (beat + 0.012 * max(0.0, beat - 40) ** 2)


def parse_pitches(names: str) -> list[int]:
    return [pretty_midi.note_name_to_number(name) for name in names.split()]


if __name__ == "__main__":
    song = make_performance()
    song.write(str(EXAMPLE_NOTES))
    samples = render_midi(song, Path(sys.argv[1]))[: round((song.get_end_time() + 1) * SAMPLE_RATE)]
    soundfile.write(EXAMPLE_AUDIO, 0.8 * samples / np.abs(samples).max(), SAMPLE_RATE, compression_level=0.5)
    shutil.copyfile(EXAMPLE_AUDIO, Path(__file__).with_name("amazing-grace.mp3"))
