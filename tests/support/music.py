"""Short pieces with known notes."""

from dataclasses import replace

import pretty_midi

from pianoscript.core.performance import SUSTAIN_PEDAL_CONTROLLER, Note, Performance, PulsePeak, sort_notes
from pianoscript.pipeline import build_transcription
from pianoscript.transcription import TranscriptionInput

PROGRESSION = [(48, 64, 67, 72), (53, 65, 69, 72), (43, 62, 67, 71), (48, 64, 67, 72)]


def make_chord(pitches, onset_s, offset_s, velocity=80, part="keys", instrument=None):
    return [Note(part, round(onset_s, 3), round(offset_s, 3), pitch, velocity, instrument) for pitch in pitches]


def make_hymn_notes(beats_s, beats_per_bar=4, transpose=0):
    """I IV V I, a bar each: the left hand on one, and a right-hand chord on every beat."""
    notes = []
    for beat in range(len(beats_s) - 1):
        bass_pitch, *upper_pitches = (pitch + transpose for pitch in PROGRESSION[beat // beats_per_bar % 4])
        notes += make_chord(upper_pitches, beats_s[beat], beats_s[beat + 1] - 0.05)
        if beat % beats_per_bar == 0:
            notes += make_chord(
                [bass_pitch], beats_s[beat], beats_s[min(beat + beats_per_bar, len(beats_s) - 1)] - 0.05
            )
    return notes


def set_low_confidence(notes, pitch, onset_s):
    return [replace(n, confidence=0.3) if (n.pitch, n.onset_s) == (pitch, round(onset_s, 3)) else n for n in notes]


def make_beat_times(beat_count, bpm=100, start_s=0.5):
    return [start_s + beat * 60 / bpm for beat in range(beat_count + 1)]


def make_performance(notes, beats_s=(), beats_per_bar=4, pedals=(), pickup_beats=0):
    """Return a Performance with a pulse peak at each of `beats_s`. If that is empty, beats come from `notes`."""
    pulse = tuple(
        PulsePeak(t, 0.9, 0.9 if (i - pickup_beats) % beats_per_bar == 0 else 0.0) for i, t in enumerate(beats_s)
    )
    end_s = max([*(note.offset_s for note in notes), *beats_s, *(pedal.up_s for pedal in pedals)])
    return Performance(model="midi", start_s=0, end_s=end_s, notes=sort_notes(notes), pedals=tuple(pedals), pulse=pulse)


def make_transcription(notes, *args, **kwargs):
    return build_transcription(TranscriptionInput("Test", make_performance(notes, *args, **kwargs)))


def save_midi(path, notes, pedals=(), *, tempo=120, meter=None, program=0):
    midi, track = pretty_midi.PrettyMIDI(resolution=960, initial_tempo=tempo), pretty_midi.Instrument(program)
    track.notes = [pretty_midi.Note(n.velocity, n.pitch, n.onset_s, n.offset_s) for n in notes]
    for pedal in pedals:
        for value, time_s in ((127, pedal.down_s), (0, pedal.up_s)):
            track.control_changes.append(pretty_midi.ControlChange(SUSTAIN_PEDAL_CONTROLLER, value, time_s))
    if meter:
        midi.time_signature_changes.append(pretty_midi.TimeSignature(*meter, 0))
    midi.instruments.append(track)
    midi.write(str(path))
    return path


def make_service_notes():
    """Three hymns of 29 s, in C at 100, E flat at 84 and A at 120 beats a minute, from 20, 80 and 140 s."""
    songs = [(48, 100, 20, 0), (40, 84, 80, 3), (60, 120, 140, -3)]
    return [
        note
        for beats, bpm, start_s, key in songs
        for note in make_hymn_notes(make_beat_times(beats, bpm, start_s), transpose=key)
    ]
