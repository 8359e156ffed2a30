"""Recordings of several songs: correcting one song, and editing the song list."""

import contextlib
import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

import pianoscript
from pianoscript import ChordEdit, Correction, InputError, NewNote, NewSong, correct, undo
from pianoscript.core.performance import Performance, TimeRange
from pianoscript.pipeline import append_corrections, build_transcription, delete_correction
from pianoscript.serialization.writer import serialize_transcription
from pianoscript.transcription import TranscriptionInput
from tests.support import commands, music


@pytest.fixture(scope="module")
def midi_path(tmp_path_factory):
    return music.save_midi(tmp_path_factory.mktemp("songs") / "Sunday.mid", music.make_service_notes())


@pytest.fixture(scope="module")
def recording(midi_path):
    return pianoscript.transcribe(midi_path)


def get_keys_and_tempos(transcription):
    return [(str(song.score.bars[0].key), song.score.tempo_bpm) for song in transcription.songs]


def test_each_song_has_a_key_a_tempo_and_a_directory(recording, tmp_path):
    assert get_keys_and_tempos(recording) == [("C major", 100), ("Eb major", 84), ("A major", 120)]
    paths = pianoscript.write(recording, tmp_path, ["json", "chart"])
    names = [path.relative_to(tmp_path).as_posix() for path in paths]
    assert names == [
        "transcription.json",
        "index.txt",
        *(f"0{n}/chart.{kind}" for n in "123" for kind in ("pdf", "cho")),
    ]
    assert "{key: Eb}" in (tmp_path / "02" / "chart.cho").read_text()
    assert "Eb major, 4/4, 84 bpm" in (tmp_path / "index.txt").read_text().splitlines()[3]
    document = json.loads(paths[0].read_bytes())
    assert [(song["folder"], song["key"], round(song["tempo"])) for song in document["songs"]][1] == (
        "02",
        "Eb major",
        84,
    )
    assert [key["key"] for key in document["keys"]] == ["C major", "Eb major", "A major"]
    assert all("hand" in note for note in document["notes"])


def test_a_correction_applies_to_the_song_selected_by_number_or_time_and_survives_reopening(recording, tmp_path):
    corrected = correct(
        recording,
        Correction(song=2, transpose=2, title="Offering"),
        Correction(level="simple", title="Easter"),
        Correction(chord=ChordEdit(141.0, "F#m7"), add_note=NewNote(141.0, 90)),
        Correction(song=1, remove_song=True),
    )
    assert get_keys_and_tempos(corrected) == [("F major", 84), ("A major", 120)]
    assert [(song.title, song.score.style.level) for song in corrected.songs] == [
        ("Offering", "simple"),
        ("Easter, song 2", "simple"),
    ]
    assert [any(chord.is_corrected for chord in song.analysis.chords) for song in corrected.songs] == [False, True]
    assert len(corrected.performance.notes) == len(recording.performance.notes) + 1
    reopened = pianoscript.transcribe(pianoscript.write(corrected, tmp_path, ["json"])[0])
    assert serialize_transcription(reopened) == serialize_transcription(corrected)
    assert serialize_transcription(undo(reopened, 4)) == serialize_transcription(recording)


def test_songs_are_resized_split_joined_and_added(recording):
    def get_ranges(*corrections):
        songs = correct(recording, *(Correction(**fields) for fields in corrections)).songs
        return [(round(song.performance.start_s), round(song.performance.end_s)) for song in songs]

    assert get_ranges({"song": 1, "song_start": 22, "song_end": 90}) == [(22, 90), (90, 109), (140, 170)]
    assert get_ranges({"split_at": 155}, {"song": 1, "join_next": True}) == [(20, 109), (140, 155), (155, 170)]
    assert get_ranges({"add_song": NewSong(55, 70)})[1] == (55, 70)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"song": 4, "key": "G"}, "no song 4"),
        ({"song_start": 30}, "which song"),
        ({"song": 1, "song_end": 120}, "less than 2 seconds"),
        ({"song": 3, "song_end": 999}, "must lie in the recording"),
        ({"song": 3, "join_next": True}, "none after it"),
        ({"split_at": 60}, "No song is playing"),
        ({"add_song": NewSong(40, 60)}, "Songs 1 and 2 would overlap"),
        ({"song": 1, "beat_one": 90}, "must lie in one song"),
        ({"song": 1, "song_end": 40, "key": "G"}, "of its own"),
    ],
)
def test_an_invalid_song_edit_is_rejected_with_its_cause(recording, fields, message):
    with pytest.raises(InputError, match=message):
        correct(recording, Correction(**fields))


TIMES_S, SONG_NUMBERS = st.integers(-5, 105), st.integers(0, 4)
CORRECTIONS = st.one_of(
    st.builds(Correction, song=SONG_NUMBERS, song_start=TIMES_S, song_end=st.none() | TIMES_S),
    st.builds(Correction, split_at=TIMES_S),
    st.builds(Correction, song=SONG_NUMBERS, join_next=st.just(True)),
    st.builds(Correction, song=SONG_NUMBERS, remove_song=st.just(True)),
    st.builds(Correction, add_song=st.builds(NewSong, TIMES_S, TIMES_S)),
    st.builds(Correction, beat_one=TIMES_S),
)


@given(st.lists(CORRECTIONS, max_size=12), st.sets(st.integers(0, 11)))
def test_songs_stay_in_order_inside_the_recording_whichever_corrections_are_removed(corrections, removed_indices):
    silence = Performance(model="midi", start_s=0, end_s=100, notes=())
    source = TranscriptionInput("Test", silence, songs=(TimeRange(10, 40), TimeRange(50, 90)))
    for correction in corrections:
        with contextlib.suppress(InputError):
            source = append_corrections(source, correction)
    for index, entry in enumerate(source.corrections):
        if index in removed_indices:
            source = delete_correction(source, entry.id)
    songs = build_transcription(source).songs
    times_s = [0, *(time_s for song in songs for time_s in (song.performance.start_s, song.performance.end_s)), 100]
    assert songs
    assert all(a <= b for a, b in pairwise(times_s))
    assert all(song.performance.end_s - song.performance.start_s >= 2 for song in songs)
    assert len({song.id for song in songs}) == len(songs)


def test_the_command_lists_the_songs_and_deletes_the_directory_of_a_removed_song(midi_path, tmp_path):
    process = commands.run_cli("transcribe", midi_path, "--out", tmp_path, "--formats", "json,midi")
    assert "A major, 4/4, 120 bpm" in process.stdout
    document_path = tmp_path / "Sunday" / "transcription.json"
    assert "--song" in commands.run_cli("transcribe", document_path, "--chord", "bar2=G").stderr
    commands.run_cli("transcribe", document_path, "--song", 2, "--join-next", "--formats", "midi")
    assert sorted(path.name for path in document_path.parent.glob("0*")) == ["01", "02"]


def test_the_command_lists_a_songs_corrections_and_removes_any_one(recording, tmp_path):
    corrected = correct(
        recording, Correction(song=2, transpose=2), Correction(song=3, speed="half"), Correction(paper="letter")
    )
    document_path = pianoscript.write(corrected, tmp_path / "Sunday", ["json"])[0]
    ids = [entry.id for entry in corrected.corrections]
    options = ("--formats", "json", "--remove-correction", ids[0], "--song", 3, "--list-corrections")
    process = commands.run_cli("transcribe", document_path, *options)
    assert process.stdout.splitlines()[-2:] == [f"  {ids[1]}  Half time (song 3)", f"  {ids[2]}  Letter paper"]
    assert [entry["id"] for entry in json.loads(document_path.read_bytes())["corrections"]] == ids[1:]
