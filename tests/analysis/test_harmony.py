"""Chord recognition, spelling, Nashville numbers and their serialized forms."""

import json
import xml.etree.ElementTree as ET
from dataclasses import replace

import mir_eval
import numpy as np
import pytest
from music21 import converter

from pianoscript import ChordEdit, Correction, InputError, correct
from pianoscript.export.musicxml.piano import write_piano_musicxml
from pianoscript.serialization.writer import serialize_transcription
from pianoscript.theory.chords import QUALITIES, Harmony
from pianoscript.theory.keys import Key
from pianoscript.theory.names import parse_pitch
from pianoscript.theory.symbols import ChordSymbol
from tests.support.music import make_beat_times, make_chord, make_hymn_notes, make_transcription
from tests.support.scores import parse_printed_notes

VOICINGS = {
    "Abadd9": "Ab2 Eb3 Bb3 C4 Eb4",
    "Db6/9": "Db3 Ab3 F4 Bb4 Eb5",
    "Abmaj9": "Ab2 Eb3 G4 Bb4 C5",
    "Fm9": "F2 C3 Eb4 G4 Ab4",
    "Bbm11": "Bb2 F3 Ab4 C5 Db5 Eb5",
    "Eb13": "Eb2 Db3 G4 C5 F5",
    "Ebsus4": "Eb3 Ab4 Bb4 Eb5",
    "Eb9sus4": "Eb3 Db4 F4 Ab4",
    "F7b9": "F2 Eb3 A4 C5 Gb5",
    "C7#9#5": "C3 Bb3 E4 Ab4 Eb5",
    "Gm7b5": "G2 F4 Bb4 Db5",
    "Ddim7": "D3 F4 Ab4 Cb5",
    "Eb/G": "G2 Eb4 G4 Bb4",
    "Db/Ab": "Ab2 Db4 F4 Ab4",
}
BEATS_S = make_beat_times(40, 80)


def transcribe_voicing(names):
    """Transcribe four bars in A flat, the pitch `names` as bar 5, then four more bars."""
    voicing = make_chord(list(map(parse_pitch, names.split())), BEATS_S[16], BEATS_S[20] - 0.05)
    return make_transcription(
        make_hymn_notes(BEATS_S[:17], transpose=-4) + voicing + make_hymn_notes(BEATS_S[20:37], transpose=-4), BEATS_S
    )


@pytest.mark.parametrize("name", VOICINGS)
def test_a_gospel_voicing_is_named_and_spelled_from_its_chord(name):
    score = transcribe_voicing(VOICINGS[name]).score
    (recognized,) = (chord for chord in score.chords if chord.start == 16)
    assert recognized.symbol.format_text() == name
    printed = sorted(
        (note.pitch, note.name) for note in parse_printed_notes(write_piano_musicxml(score, "Test")) if note.bar == 4
    )
    assert " ".join(name for _, name in printed) == VOICINGS[name]


def test_a_passing_chord_of_half_a_beat_is_recognized():
    offbeat_s = (BEATS_S[3] + BEATS_S[4]) / 2
    notes = (
        make_chord([48, 64, 67, 72], BEATS_S[0], offbeat_s)
        + make_chord([49, 64, 67, 70], offbeat_s, BEATS_S[4])
        + make_chord([50, 65, 69, 72], BEATS_S[4], BEATS_S[8])
    )
    chords = make_transcription(notes + make_hymn_notes(BEATS_S[8:25]), BEATS_S).score.chords
    assert [(chord.start, chord.symbol.format_text()) for chord in chords[:3]] == [
        (0, "C"),
        (3.5, "C#dim7"),
        (4, "Dm7"),
    ]


@pytest.mark.parametrize(("notes", "name"), [("F2 C3 F4 C5", "Fm"), ("Eb2 Eb3 Bb3 Db4 Eb4", "Eb7")])
def test_a_chord_without_a_third_gets_the_diatonic_third(notes, name):
    assert [chord.symbol.format_text() for chord in transcribe_voicing(notes).score.chords if chord.start == 16] == [
        name
    ]


def test_a_walking_bass_does_not_change_the_chord_and_stays_out_of_the_left_hands_voicing():
    bass_notes = [
        note
        for beat, pitch in enumerate([36, 40, 43, 45])
        for note in make_chord([pitch], BEATS_S[beat], BEATS_S[beat + 1], part="bass")
    ]
    result = make_transcription(
        make_chord([48, 55, 64, 67, 72], BEATS_S[0], BEATS_S[4])
        + bass_notes
        + make_hymn_notes(BEATS_S[4:17], transpose=5),
        BEATS_S,
    )
    first = json.loads(serialize_transcription(result))["chords"][0]
    assert (first["symbol"], first["end"]) == ("C", pytest.approx(BEATS_S[4]))
    assert first["voicing"] == {"left": ["C3", "G3"], "right": ["E4", "G4", "C5"], "bass": "C2"}


@pytest.mark.parametrize(
    ("text", "key", "letters", "numbers", "simple"),
    [
        ("A#m7", "Ab", "Bbm7", "2m7", "Bbm"),
        ("D#/G", "Ab", "Eb/G", "5/7", "Eb/G"),
        ("G13", "C", "G13", "5(13)", "G7"),
        ("Gbo7", "C", "F#dim7", "#4dim7", "F#dim"),
        ("G#Δ7", "C", "Abmaj7", "b6maj7", "Ab"),
        ("A", "Db", "A", "b6", "A"),
        ("B6/9", "Gb", "Cb6/9", "4(6/9)", "Cb"),
        ("E7(#5,#9)/Ab", "Am", "E7#9#5/G#", "5(7#9#5)/7", "E7/G#"),
    ],
)
def test_a_chord_is_spelled_and_numbered_in_its_key(text, key, letters, numbers, simple):
    symbol = ChordSymbol.from_harmony(replace(Harmony.parse(text), root_spelling=None), Key.parse(key))
    assert (symbol.format_text(), symbol.format_text(numbers=True), symbol.simplify().format_text()) == (
        letters,
        numbers,
        simple,
    )


@pytest.mark.parametrize("text", ["", "H7", "Cwhat", "C/"])
def test_an_unknown_chord_is_rejected(text):
    with pytest.raises(InputError, match="not a chord"):
        Harmony.parse(text)


@pytest.mark.parametrize("suffix", QUALITIES)
def test_every_quality_has_the_same_pitch_classes_in_mir_eval_and_music21(suffix):
    result = correct(
        make_transcription(make_hymn_notes(BEATS_S[:5]), BEATS_S),
        Correction(chord=ChordEdit(BEATS_S[0], f"Bb{suffix}")),
    )
    expected = {(10 + interval) % 12 for interval in QUALITIES[suffix].tones}
    root, tones, _ = mir_eval.chord.encode(
        json.loads(serialize_transcription(result))["chords"][0]["label"], reduce_extended_chords=True
    )
    assert set((np.flatnonzero(tones) + root) % 12) == expected
    musicxml = write_piano_musicxml(result.score, "Test")
    parsed = {
        pitch.pitchClass for pitch in converter.parse(musicxml).recurse().getElementsByClass("ChordSymbol")[0].pitches
    }
    assert parsed == expected | ({3} if suffix == "13" else set())  # MusicXML's thirteenth implies an eleventh.
    assert ET.fromstring(musicxml).find(".//kind").get("text") == suffix
