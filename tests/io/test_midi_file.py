"""MIDI files as input."""

import tracemalloc
from random import Random

import pretty_midi
import pytest

import pianoscript
from pianoscript import InputError, Options
from pianoscript.core.performance import Note, Pedal
from pianoscript.io.midi_file import read_midi
from tests.support.music import make_beat_times, make_chord, make_hymn_notes, save_midi


def test_a_midi_file_is_detected_by_its_content_and_skips_inference(tmp_path):
    result = pianoscript.transcribe(save_midi(tmp_path / "take.mp3", make_hymn_notes(make_beat_times(16))))
    assert (result.performance.model, len(result.performance.notes), len(result.score.bars)) == ("midi", 52, 4)


def test_a_key_struck_four_times_under_the_pedal_is_four_notes_that_do_not_overlap(tmp_path):
    notes = [note for t in range(4) for note in make_chord([60], t, t + 0.2)]
    performance = read_midi(save_midi(tmp_path / "a.mid", notes, [Pedal(0.1, 5)]))
    assert [(note.onset_s, note.offset_s) for note in performance.notes] == [(0, 1), (1, 2), (2, 3), (3, 5)]


@pytest.mark.parametrize(
    ("tempo", "meter", "beats_per_bar", "expected_meter"),
    [(174, (3, 4), 3, "3/4"), (90, (6, 8), 2, "6/8"), (120, (4, 4), 4, "4/4")],
)
def test_a_file_played_to_its_own_click_keeps_its_bars(tmp_path, tempo, meter, beats_per_bar, expected_meter):
    bpm = tempo / 1.5 if meter[1] == 8 else tempo
    path = save_midi(
        tmp_path / "a.mid",
        make_hymn_notes(make_beat_times(8 * beats_per_bar, bpm, 0), beats_per_bar),
        tempo=tempo,
        meter=meter,
    )
    result = pianoscript.transcribe(path)
    assert (str(result.performance.stated_meter), result.score.tempo_bpm, len(result.score.bars)) == (
        expected_meter,
        bpm,
        8,
    )


@pytest.mark.parametrize("bpm", [80, 90, 97])
def test_a_recorders_default_tempo_is_ignored(tmp_path, bpm):
    assert (
        pianoscript.transcribe(
            save_midi(tmp_path / "a.mid", make_hymn_notes(make_beat_times(32, bpm, 0)))
        ).score.tempo_bpm
        == bpm
    )


def test_tracks_become_parts_and_other_instruments_are_left_out(tmp_path):
    midi = pretty_midi.PrettyMIDI()
    for program, pitch, is_drum in ((16, 60, False), (33, 36, False), (0, 38, True), (65, 70, False)):
        midi.instruments.append(pretty_midi.Instrument(program, is_drum))
        midi.instruments[-1].notes.append(pretty_midi.Note(80, pitch, 0, 1))
    midi.write(str(tmp_path / "band.mid"))
    performance = read_midi(tmp_path / "band.mid")
    assert {(n.part, n.pitch, n.instrument) for n in performance.notes} == {
        ("keys", 60, "organ"),
        ("bass", 36, None),
        ("drums", 38, None),
    }
    assert performance.warnings == ("Tracks that are not keyboards, bass or drums were left out: 1.",)


def test_a_time_range_applies_to_midi(tmp_path):
    path = save_midi(tmp_path / "a.mid", make_hymn_notes(make_beat_times(32)))
    notes = pianoscript.transcribe(path, Options(start_s=5, end_s=10)).performance.notes
    assert (notes[0].onset_s, max(note.offset_s for note in notes)) == (5.3, 10)


def test_a_midi_file_without_notes_is_refused(tmp_path):
    with pytest.raises(InputError, match="no notes"):
        pianoscript.transcribe(save_midi(tmp_path / "a.mid", []))


def test_loose_playing_to_a_tempo_that_the_player_set_keeps_its_click(tmp_path):
    random = Random(0)
    onsets_s = [eighth * 0.375 + random.gauss(0, 0.07) for eighth in range(1, 200)]
    notes = [note for onset_s in onsets_s for note in make_chord([60], onset_s, onset_s + 0.1)]
    assert str(read_midi(save_midi(tmp_path / "a.mid", notes, tempo=80)).stated_meter) == "4/4"


def test_a_four_hour_file_is_read_in_little_memory(tmp_path):
    path = save_midi(tmp_path / "long.mid", [Note("keys", 0, 1, 60), Note("keys", 14398, 14399, 64)])
    tracemalloc.start()
    try:
        assert [note.onset_s for note in read_midi(path).notes] == [0, 14398]
        assert tracemalloc.get_traced_memory()[1] < 50 << 20
    finally:
        tracemalloc.stop()
