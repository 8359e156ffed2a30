"""The notation of short performances, parsed back from the MusicXML."""

import random
import xml.etree.ElementTree as ET
from fractions import Fraction

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import pianoscript
from pianoscript.core.performance import Note, Pedal
from pianoscript.export.musicxml.piano import write_piano_musicxml
from pianoscript.export.practice.archive import read_notes_json, write_archive
from pianoscript.export.practice.model import PracticeNotes
from tests.support.music import PROGRESSION, make_beat_times, make_chord, make_hymn_notes, make_transcription
from tests.support.scores import drop_tied_notes, parse_printed_notes

BEATS_S = make_beat_times(16, 60, start_s=1)  # One beat per second, from 1 s.


def notate_notes(notes, beats=BEATS_S, **kwargs):
    return parse_printed_notes(write_piano_musicxml(make_transcription(notes, beats, **kwargs).score, "Test"))


def make_melody(times_s, pitches, length_s=0.1):
    return [note for t, pitch in zip(times_s, pitches, strict=False) for note in make_chord([pitch], t, t + length_s)]


def test_a_hymn_is_quarters_over_whole_notes():
    notes = notate_notes(make_hymn_notes(BEATS_S))
    assert {(note.staff, note.quarters) for note in notes} == {(1, 1), (2, 4)}
    assert [note.name for note in notes if note.staff == 2] == ["C3", "F3", "G2", "C3"]


def test_jittered_and_rolled_chords_are_one_chord_each():
    rng = random.Random(0)
    jittered = [
        n for t in BEATS_S[:4] for p in (60, 64, 67) for n in make_chord([p], t + rng.uniform(-0.015, 0.015), t + 0.9)
    ]
    rolled = make_melody([4.98, 5.0, 5.02, 5.04], [60, 64, 67, 72], 0.9)
    assert {(note.start, note.quarters) for note in notate_notes(jittered + rolled)} == {(beat, 1) for beat in range(5)}


def test_a_pedalled_arpeggio_is_plain_eighths_under_one_pedal_mark():
    notes = [Note("keys", 1 + i / 2, 5, pitch) for i, pitch in enumerate([60, 64, 67, 72, 76, 79, 84, 88])]
    result = make_transcription(notes, BEATS_S, pedals=[Pedal(1.15, 5)])
    musicxml = write_piano_musicxml(result.score, "Test")
    assert {(note.quarters, bool(note.ties)) for note in parse_printed_notes(musicxml)} == {(Fraction(1, 2), False)}
    assert [(mark.start, mark.end) for mark in result.score.pedal] == [(0, 4)]
    assert musicxml.count('<pedal type="start"') == musicxml.count('<pedal type="stop"') == 1


def test_a_pedal_changed_just_after_each_chord_is_marked_on_the_chord():
    pedals = [Pedal(t + 0.25, t + 4.08) for t in BEATS_S[:-1:4]]
    marks = make_transcription(make_hymn_notes(BEATS_S), BEATS_S, pedals=pedals).score.pedal
    assert [(mark.start, mark.end) for mark in marks] == [(0, 4), (4, 8), (8, 12), (12, 16)]


@pytest.mark.parametrize("subdivisions", [2, 3, 4, 6, 8])
def test_an_even_run_is_written_in_equal_note_values(subdivisions):
    eighths = make_melody([t + phase for t in BEATS_S[4:12] for phase in (0, 0.5)], [72] * 16)
    run = make_melody([1 + i / subdivisions for i in range(subdivisions + 1)], range(72, 90))
    assert [note.quarters for note in notate_notes(run + eighths)[:subdivisions]] == [
        Fraction(1, subdivisions)
    ] * subdivisions


def test_swung_eighths_are_written_straight_and_marked():
    result = make_transcription(
        make_melody([t + phase for t in BEATS_S[:-1] for phase in (0, 0.66)], [72, 74] * 16, 0.3), BEATS_S
    )
    musicxml = write_piano_musicxml(result.score, "Test")
    assert {note.quarters for note in parse_printed_notes(musicxml)} == {Fraction(1, 2)}
    assert ">Swing<" in musicxml


def test_a_low_note_in_both_bass_and_piano_is_written_once():
    notes = notate_notes(
        make_chord([36, 64], 1, 5)
        + make_chord([36], 1.01, 5, part="bass")
        + make_chord([64], 1.02, 5, instrument="organ")
    )
    assert [(note.staff, note.name) for note in notes] == [(1, "E4"), (2, "C2")]


def test_left_hand_tenths_stay_under_close_right_hand_chords():
    notes = notate_notes([n for t in BEATS_S[:4] for n in make_chord([41, 57, 63, 65, 67, 72], t, t + 1)])
    assert {note.name for note in notes if note.staff == 2} == {"F2", "A3"}


def test_a_pad_held_twenty_bars_is_one_tied_chord():
    notes = notate_notes(make_chord([48, 60, 64, 67], 1, 81, instrument="pad"), make_beat_times(80, 60, start_s=1))
    assert (len(drop_tied_notes(notes)), len(notes)) == (4, 80)


def test_an_organists_common_tones_are_tied():
    notes = (
        make_chord([72], 1, 9, instrument="organ")
        + make_chord([64], 1, 5, instrument="organ")
        + make_chord([65], 5, 9, instrument="organ")
    )
    assert [(note.name, note.ties) for note in notate_notes(notes)] == [
        ("E4", set()),
        ("C5", {"start"}),
        ("F4", set()),
        ("C5", {"stop"}),
    ]


def test_a_pickup_is_a_short_first_bar():
    beats = make_beat_times(17, 60, start_s=0)
    score = make_transcription(make_chord([67], 0, 1) + make_hymn_notes(beats[1:]), beats, pickup_beats=1).score
    assert [bar.end - bar.start for bar in score.bars] == [1, 4, 4, 4, 4]


def test_accidentals_follow_the_key_and_last_for_the_bar():
    melody = make_melody([13.5, 14, 14.5, 15], [74, 74, 73, 78], 0.4) + make_chord([44, 51, 60], 13, 17)
    last_bar = [
        note
        for note in notate_notes(make_hymn_notes(BEATS_S[:13], transpose=-4) + melody)
        if note.bar == 3 and note.pitch > 70
    ]
    assert [(n.name, n.accidental) for n in last_bar] == [("D5", True), ("D5", False), ("Db5", True), ("Gb5", True)]


def test_a_slide_is_a_grace_note():
    score = make_transcription(
        make_chord([75], 2.93, 3.01) + make_chord([67, 76], 3, 5) + make_chord([67, 72], 1, 2.9), BEATS_S
    ).score
    musicxml = write_piano_musicxml(score, "Test")
    assert [(c.start, c.graces, list(c.velocities)) for c in score.lines["R"][0]] == [
        (0, (), [67, 72]),
        (2, (75,), [67, 76]),
    ]
    grace = ET.fromstring(musicxml).find(".//note[grace]/pitch")
    assert (grace.findtext("step"), grace.findtext("alter")) == ("D", "1")


def test_a_chord_rolled_slowly_through_both_hands_is_one_chord():
    rolled = [Note("keys", 1 + 0.045 * i, 5, pitch) for i, pitch in enumerate([36, 43, 64, 67, 72])]
    assert {
        (note.start, note.quarters) for note in notate_notes(rolled + make_hymn_notes(BEATS_S[4:])) if note.bar == 0
    } == {(0, 4)}


def test_an_anticipation_is_tied_over_the_barline_and_its_chord_is_named_on_the_beat():
    result = make_transcription(make_chord([48, 64, 67, 72], 1, 4.45) + make_chord([53, 65, 69, 72], 4.5, 9), BEATS_S)
    anticipated = [n for n in parse_printed_notes(write_piano_musicxml(result.score, "Test")) if n.name == "A4"]
    assert [(note.start, note.quarters, note.ties) for note in anticipated] == [(3.5, 0.5, {"start"}), (4, 4, {"stop"})]
    assert [(chord.start, chord.symbol.format_text()) for chord in result.score.chords] == [(0, "C"), (4, "F")]


def test_a_chord_held_under_a_melody_is_a_second_voice():
    notes = notate_notes(make_chord([64, 67], 1, 5) + make_melody(BEATS_S[:4], [72, 74, 76, 74], 0.95))
    assert {(note.voice, note.quarters, bool(note.ties)) for note in notes} == {("1", 1, False), ("2", 4, False)}


def test_one_pedal_over_four_chords_is_four_plain_chords():
    notes = [note for beat, pitches in enumerate(PROGRESSION) for note in make_chord(pitches, 1 + beat, 5)]
    assert {(note.quarters, bool(note.ties)) for note in notate_notes(notes, pedals=[Pedal(1.1, 5)])} == {(1, False)}


def test_a_key_struck_four_times_under_the_pedal_is_four_notes():
    notes = notate_notes(make_melody(BEATS_S[:4], [72] * 4, 1), pedals=[Pedal(1.1, 5)])
    assert [(note.start, note.quarters) for note in notes] == [(beat, 1) for beat in range(4)]


def test_comping_around_middle_c_keeps_its_hands_and_clefs():
    voicings = [(55, 59, 62, 65), (57, 60, 64), (59, 62, 67), (55, 60, 64)]
    right_notes = [
        note
        for beat, time_s in enumerate(BEATS_S[:-1])
        for note in make_chord(voicings[beat % 4], time_s, time_s + 0.8)
    ]
    score = make_transcription(
        right_notes + [note for t in BEATS_S[:-1:4] for note in make_chord([36, 43], t, t + 3.9)], BEATS_S
    ).score
    assert {score.placements[note].hand for note in right_notes} == {"R"}
    assert {(bar.staves["R"].clef, bar.staves["L"].clef) for bar in score.bars} == {("treble", "bass")}


def test_only_a_very_high_run_goes_under_8va():
    high, moderate = (
        make_melody([t + i / 4 for i in range(4)], pitches, 0.2)
        for t, pitches in ((2, [88, 91, 93, 96]), (6, [76, 79, 81, 84]))
    )
    score = make_transcription(make_chord([60, 64], 1, 2) + high + make_chord([60, 64], 3, 6) + moderate, BEATS_S).score
    assert [(span.start, span.end) for span in score.octave_lines] == [(1, 2)]


def test_a_12_second_leslie_chord_under_two_keyboards_is_playable_and_tied():
    notes = make_chord([36, 43, 60, 64, 67, 72], 1, 13, instrument="organ") + make_chord(
        [48, 64, 76, 79, 84, 88], 1.01, 13, instrument="piano"
    )
    right_pitches = [note.pitch for note in drop_tied_notes(notate_notes(notes)) if note.staff == 1]
    assert (max(right_pitches), {pitch % 12 for pitch in right_pitches}) == (88, {0, 4, 7})
    assert max(right_pitches) - min(right_pitches) <= 14
    assert {note.start for note in drop_tied_notes(notate_notes(notes))} == {0}


NOTE_STRATEGY = st.builds(
    lambda part, onset, length, pitch, instrument: Note(
        part, onset / 1000, (onset + length) / 1000, pitch, 80, instrument
    ),
    st.sampled_from(["keys", "keys", "bass", "drums"]),
    st.integers(0, 12000),
    st.integers(1, 6000),
    st.integers(0, 127),
    st.sampled_from([None, "piano", "organ"]),
)


@settings(max_examples=60, phases=[Phase.generate])
@given(
    st.lists(NOTE_STRATEGY, max_size=70),
    st.lists(st.integers(0, 15000), unique=True, max_size=8).map(sorted),
    st.one_of(st.just(()), st.integers(40, 200).map(lambda bpm: make_beat_times(20, bpm))),
    st.integers(2, 5),
    st.builds(
        pianoscript.Correction,
        meter=st.sampled_from([None, None, "3/4", "6/8", "7/8", "2/2", "1/4", "12/8"]),
        transpose=st.integers(-12, 12),
        level=st.sampled_from(["full", "full", "simple"]),
        bass=st.sampled_from(["left", "staff", "none"]),
        spelling=st.sampled_from(["auto", "flats", "sharps"]),
    ),
)
def test_any_notes_give_full_bars_with_playable_chords(
    tmp_path_factory, notes, pedal_ms, beats, beats_per_bar, correction
):
    pedals = [Pedal(down / 1000, up / 1000) for down, up in zip(pedal_ms[::2], pedal_ms[1::2], strict=False)]
    result = pianoscript.correct(
        make_transcription([*notes, *make_chord([60], 3, 4)], beats, beats_per_bar, pedals), correction
    )
    output_directory = tmp_path_factory.mktemp("any")
    pianoscript.write(result, output_directory, ["json", "midi", "musicxml", "chart"])
    chords = {}
    for note in drop_tied_notes(parse_printed_notes((output_directory / "score.musicxml").read_text())):
        chords.setdefault((note.staff, note.start), []).append(note.pitch)
    assert all(len(pitches) <= 5 and max(pitches) - min(pitches) <= 16 for pitches in chords.values())
    assert pianoscript.transcribe(output_directory / "transcription.json") == result
    assert set(result.score.placements) == set(result.performance.pitched_notes)
    write_archive(result, output_directory / "practice")
    assert PracticeNotes.model_validate_json(read_notes_json(output_directory / "practice", 1, 1)).notes
