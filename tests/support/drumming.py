"""Bars of drumming with known hits, as sets of (beat, drum)."""

from fractions import Fraction

import numpy as np
import pretty_midi
import resvg_py
import soundfile

import pianoscript
from pianoscript.core.performance import Note
from pianoscript.drums import Stroke, to_musicxml
from pianoscript.export.engraver import Engraver
from pianoscript.notation.drums.hits import MIDI_KEYS
from tests.support import music

HI_HAT = "hi_hat_closed"


def make_hits(drum, *beats):
    return {(Fraction(beat), drum) for beat in beats}


ROCK = make_hits("kick", 0, 2) | make_hits("snare", 1, 3) | make_hits(HI_HAT, *(Fraction(n, 2) for n in range(8)))
ROCK_WITH_CRASH = (ROCK - make_hits(HI_HAT, 0)) | make_hits("crash", 0)
FILL = (
    {hit for hit in ROCK if hit[0] < 2}
    | make_hits("snare", 2, 2.25, 2.5, 2.75)
    | make_hits("tom_mid", 3, 3.25, 3.5, 3.75)
)


def make_drum_notes(bars, beats_per_bar=4, bpm=100):
    """Convert `bars` to drum notes. The first beat is at 0.5 s, as in `music.make_beat_times`."""
    hits = [
        (0.5 + float(index * beats_per_bar + beat) * 60 / bpm, drum)
        for index, bar in enumerate(bars)
        for beat, drum in sorted(bar)
    ]
    return [Note("drums", round(time_s, 3), round(time_s + 0.05, 3), MIDI_KEYS[drum][0]) for time_s, drum in hits]


def make_drum_transcription(bars):
    """Return a transcription of the hymn with `bars` as its drum part."""
    beats_s = music.make_beat_times(4 * len(bars))
    return music.make_transcription(music.make_hymn_notes(beats_s) + make_drum_notes(bars), beats_s)


def save_midi(path, bars):
    """Write `bars` to `path` as a drum track aligned with the file's tempo."""
    midi, track = pretty_midi.PrettyMIDI(initial_tempo=100), pretty_midi.Instrument(0, is_drum=True)
    track.notes = [pretty_midi.Note(90, n.pitch, n.onset_s - 0.5, n.offset_s - 0.5) for n in make_drum_notes(bars)]
    midi.instruments.append(track)
    midi.write(str(path))
    return path


def save_inputs(directory):
    """Write a kick sample, an image of a ROCK bar and a transcription.json to `directory`. Return their paths."""
    time_s = np.arange(12000) / 44100
    kick = np.sin(2 * np.pi * (50 * time_s + 3 * (1 - np.exp(-35 * time_s)))) * np.exp(-14 * time_s)
    soundfile.write(directory / "kick.wav", 0.8 * kick, 44100)
    bar = [Stroke("eighth", tuple(drum for beat, drum in ROCK if 2 * beat == eighth)) for eighth in range(8)]
    engraver, options = Engraver(), {"header": "none", "adjustPageHeight": True, "adjustPageWidth": True}
    engraver.load_musicxml(to_musicxml([tuple(bar)]), options)
    (directory / "bar.png").write_bytes(resvg_py.svg_to_bytes(engraver.render_svg(1), background="white"))
    (document_path,) = pianoscript.write(
        make_drum_transcription([ROCK_WITH_CRASH, *[ROCK] * 6, FILL]), directory, ["json"]
    )
    return {"kick": directory / "kick.wav", "bar": directory / "bar.png", "song": document_path}
