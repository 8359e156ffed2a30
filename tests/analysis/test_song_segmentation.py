"""Finding the songs of a service among speech and applause."""

from dataclasses import replace

import pytest

import pianoscript
from pianoscript.analysis.song_segmentation import find_songs
from pianoscript.core.performance import Note, Pedal, TimeRange, VoiceSegment
from pianoscript.serialization.recovery import store_input
from pianoscript.transcription import TranscriptionInput
from tests.support import music


def make_verse(start_s, duration_s=30, transpose=0):
    return music.make_hymn_notes(music.make_beat_times(2 * duration_s, 120, start_s), transpose=transpose)


def find_song_ranges(notes, *voices, end_s=400):
    detected = replace(
        music.make_performance(notes),
        model="builtin",
        end_s=end_s,
        voices=tuple(VoiceSegment(*voice) for voice in voices),
    )
    return [(round(song.start_s + 0.5), round(song.end_s - 0.5)) for song in find_songs(detected)]


def test_applause_separates_songs_in_one_key_but_a_pause_or_unaccompanied_singing_does_not():
    two = make_verse(10) + make_verse(47)
    assert find_song_ranges(two, ("crowd", 40, 47)) == [(10, 40), (47, 77)]
    assert find_song_ranges(two) == [(10, 77)]
    assert find_song_ranges(make_verse(10) + make_verse(47, transpose=3)) == [(10, 40), (47, 77)]
    assert find_song_ranges(make_verse(10) + make_verse(80), ("singing", 12, 108)) == [(10, 110)]


def test_false_notes_and_background_chords_during_a_sermon_are_not_songs():
    false_notes = [Note("drums", 60 + i, 60.1 + i, 38) for i in range(30)] + music.make_chord([60, 64], 100, 101)
    background = music.make_hymn_notes(music.make_beat_times(50, 30, 130))
    notes = make_verse(10) + false_notes + background + make_verse(300)
    assert find_song_ranges(notes, ("speech", 110, 260)) == [(10, 40), (300, 330)]


def test_a_single_song_is_not_cropped(example):
    assert find_song_ranges(make_verse(20), ("speech", 0, 19), ("crowd", 50, 70), end_s=70) == []
    assert (example.source.songs, len(example.songs)) == ((), 1)


def test_steady_tones_are_a_song_even_without_notes_unless_they_are_a_voice():
    def find_with_tones(notes, tonal_range, *voices):
        detected = replace(music.make_performance(notes), model="builtin", end_s=400, voices=voices)
        songs = find_songs(replace(detected, tonal_ranges=(TimeRange(*tonal_range),)))
        return [(round(song.start_s + 0.5), round(song.end_s - 0.5)) for song in songs]

    hymn = make_verse(200)
    assert find_with_tones(hymn, (5, 120)) == [(5, 120), (200, 230)]
    assert find_with_tones(make_verse(20, 16) + make_verse(80, 5) + hymn, (5, 120)) == [(5, 120), (200, 230)]
    assert find_with_tones(hymn, (5, 120), VoiceSegment("speech", 0, 130)) == [(200, 230)]
    assert find_with_tones(hymn, (5, 120), VoiceSegment("singing", 0, 130)) == [(200, 230)]
    assert find_with_tones(hymn, (199, 233)) == [(200, 230)]


@pytest.mark.parametrize(
    ("times_s", "pedals", "song_count", "warning_count"),
    [
        ([(0, 1), (14398, 14399)], [], 2, 0),
        ([(0, 14398), (14398, 14398.1)], [], 2, 1),
        ([(0, 1), (3600, 3601)], [Pedal(0, 3601)], 2, 1),
        ([(0, 3600)], [], 1, 1),
        ([(3600, 3601)], [], 1, 0),
        ([(time_s, time_s + 1) for time_s in range(0, 3600, 20)], [], 8, 1),
    ],
    ids=["far apart", "held until the next", "under the pedal", "never released", "late", "scattered"],
)
def test_long_silences_are_not_written_as_bars(tmp_path, times_s, pedals, song_count, warning_count):
    notes = [Note("keys", *note_times_s, 60 + index % 12) for index, note_times_s in enumerate(times_s)]
    result = pianoscript.transcribe(music.save_midi(tmp_path / "a.mid", notes, pedals, tempo=30))
    assert (len(result.songs), len(result.warnings)) == (song_count, warning_count)
    assert all(0 < len(song.score.bars) < 16 for song in result.songs)
    assert len(result.performance.notes) == len(notes)
    paths = pianoscript.write(result, tmp_path / "out", ["json", "midi"])
    assert pianoscript.transcribe(paths[0]) == result


def test_a_stored_document_with_a_long_silence_is_split(tmp_path):
    detected = music.make_performance([Note("keys", 0, 1, 60), Note("keys", 14000, 14001, 64)])
    result = pianoscript.transcribe(store_input(TranscriptionInput("Test", detected), tmp_path))
    assert [len(song.score.bars) for song in result.songs] == [1, 1]
