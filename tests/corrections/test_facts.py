"""A correction keeps its meaning whatever is corrected or removed before or after it, and a view changes none."""

from itertools import combinations, permutations

import pytest

import pianoscript
from pianoscript import (
    ChordEdit,
    Correction,
    InputError,
    NewNote,
    NewSong,
    NoteAt,
    View,
    apply_view,
    correct,
    remove_correction,
)
from pianoscript.core.performance import TimeRange
from pianoscript.export.musicxml.piano import write_piano_musicxml
from pianoscript.pipeline import append_corrections, build_transcription
from pianoscript.transcription import TranscriptionInput
from tests.support.music import make_beat_times, make_chord, make_hymn_notes, make_performance, make_transcription
from tests.support.scores import parse_printed_notes

BEATS_S = make_beat_times(24, 100, start_s=1)
TIMING_CORRECTIONS = {
    "3/4": Correction(meter="3/4"),
    "6/8": Correction(meter="6/8"),
    "half": Correction(speed="half"),
    "double": Correction(speed="double"),
    "beat one": Correction(beat_one=BEATS_S[9]),
    "off-beat one": Correction(beat_one=BEATS_S[5] + 0.3),
    "swing": Correction(swing="eighths"),
}


@pytest.fixture(scope="module")
def hymn():
    return make_transcription(make_hymn_notes(BEATS_S), BEATS_S)


@pytest.fixture(scope="module")
def service():
    """Songs in C, E flat and A, from 1, 21 and 41 s."""
    songs = [(1, 0), (21, 3), (41, -3)]
    notes = [
        note for start_s, key in songs for note in make_hymn_notes(make_beat_times(16, 100, start_s), transpose=key)
    ]
    ranges = (TimeRange(0.5, 11), TimeRange(20.5, 31), TimeRange(40.5, 50.5))
    return build_transcription(TranscriptionInput("Sunday", make_performance(notes), songs=ranges))


def list_named_chords(song):
    """Return the symbol and the times of each chord that a correction named."""
    to_seconds = song.analysis.timing.to_played_seconds
    return [
        (chord.symbol.format_text(), pytest.approx(to_seconds([float(chord.start), float(chord.end)]), abs=0.11))
        for chord in song.score.chords
        if chord.is_corrected
    ]


def has_downbeat(song, time_s):
    downbeats_s = song.analysis.timing.grid.to_seconds([bar.start for bar in song.score.bars if not bar.is_pickup])
    return abs(downbeats_s - time_s).min() < 0.002


def list_keys(song):
    return [str(change.key) for change in song.analysis.keys]


@pytest.mark.parametrize("names", [*permutations(TIMING_CORRECTIONS, 2)], ids=str)
def test_named_chords_beat_one_and_the_feel_survive_any_timing_correction(hymn, names):
    if names == ("6/8", "swing"):  # Rejected on entry.
        names = "3/4", "swing", "6/8", "3/4"
    chords = ChordEdit(BEATS_S[5], "Dm7/F"), ChordEdit(BEATS_S[11] + 0.3, "G13", BEATS_S[12])
    corrections = [TIMING_CORRECTIONS[name] for name in names]
    (song,) = correct(hymn, *(Correction(chord=chord) for chord in chords), *corrections).songs
    assert list_named_chords(song) == [("Dm7/F", [BEATS_S[4], BEATS_S[8]]), ("G13", [BEATS_S[11] + 0.3, BEATS_S[12]])]
    if beat_one_indices := [index for index, correction in enumerate(corrections) if correction.beat_one]:
        (entered_song,) = correct(hymn, *corrections[: beat_one_indices[-1] + 1]).songs
        downbeats_s = entered_song.analysis.timing.grid.to_seconds(entered_song.analysis.timing.downbeats)
        beat_one_s = min(downbeats_s, key=lambda time_s: abs(time_s - corrections[beat_one_indices[-1]].beat_one))
        assert has_downbeat(song, beat_one_s)  # The user's time was moved to the nearest beat or eighth on entry.
        assert beat_one_s == pytest.approx(corrections[beat_one_indices[-1]].beat_one, abs=0.31)
    assert bool(song.score.swing) == ("swing" in names and not song.score.meter.compound)


def test_a_chord_between_eighths_after_half_time_is_printed_and_can_be_renamed(hymn, tmp_path):
    start_s = BEATS_S[11] + 0.3
    halved = correct(hymn, Correction(chord=ChordEdit(start_s, "G13", BEATS_S[12])), Correction(speed="half"))
    renamed = correct(halved, Correction(chord=ChordEdit(start_s, "G7b9")))
    assert list_named_chords(renamed.songs[0]) == [("G7b9", [start_s, BEATS_S[12]])]
    pianoscript.write(renamed, tmp_path, ["chart"])
    assert "[G7b9]" in (tmp_path / "chart.cho").read_text()
    assert parse_printed_notes(write_piano_musicxml(renamed.score, ""))


def test_a_detected_swing_returns_with_a_simple_meter():
    offbeats = [note for time_s in BEATS_S[:-1] for note in make_chord([79], time_s + 0.4, time_s + 0.55)]
    shuffle = make_transcription(make_hymn_notes(BEATS_S) + offbeats, BEATS_S)
    assert correct(shuffle, Correction(meter="12/8"), Correction(meter="4/4")).score.swing == shuffle.score.swing
    assert shuffle.score.swing


def test_any_corrections_can_be_removed_without_the_others(hymn):
    corrected = correct(
        hymn,
        Correction(transpose=2),
        Correction(speed="double"),
        Correction(beat_one=BEATS_S[4] + 0.3),
        Correction(chord=ChordEdit(BEATS_S[5], "Em7")),
        Correction(add_note=NewNote(BEATS_S[2], 86)),
        Correction(key="Bm"),
    )
    ids = [entry.id for entry in corrected.corrections]
    for removed_indices in (*combinations(range(6), 1), (0, 1)):
        result = corrected
        for index in removed_indices:
            result = remove_correction(result, ids[index])
        (song,) = result.songs
        assert [entry.id for entry in result.corrections] == [i for i in ids if ids.index(i) not in removed_indices]
        is_in_effect = [
            song.score.style.transpose == 2,
            song.score.tempo_bpm == 200,
            has_downbeat(song, BEATS_S[4] + 0.3),
            any(chord.is_corrected and chord.harmony.root == 2 for chord in song.analysis.chords),
            any(note.pitch == 84 for note in song.performance.notes),
            list_keys(song) == ["A minor"],
        ]
        assert is_in_effect == [index not in removed_indices for index in range(6)]
    with pytest.raises(InputError, match="no correction with the id 'missing'"):
        remove_correction(corrected, "missing")


def test_joining_songs_with_different_transpositions_keeps_the_facts_of_both(service):
    joined = correct(
        service,
        Correction(song=2, transpose=2),
        Correction(song=2, key="Dm", beat_one=21.6, chord=ChordEdit(24, "Gm7"), add_note=NewNote(21, 89)),
        Correction(delete_note=NoteAt(21, 69)),
        Correction(song=1, transpose=-1),
        Correction(song=1, key="B", beat_one=2.2),
        Correction(song=1, join_next=True),
    )
    song = apply_view(joined, View(transpose=0)).songs[0]
    assert [note.pitch for note in song.performance.notes if note.onset_s == 21] == [51, 70, 75, 87]
    assert list_named_chords(song) == [("Fm7", [23.4, 25.8])]
    assert list_keys(song) == ["C major", "C minor"]
    assert has_downbeat(song, 2.2)
    assert has_downbeat(song, 21.6)
    assert max(bar.end - bar.start for bar in song.score.bars) == 4


def test_a_split_keeps_the_facts_of_both_halves(hymn):
    first, second = correct(
        hymn,
        Correction(key="Am"),
        Correction(key="G", key_from=BEATS_S[4]),
        Correction(chord=ChordEdit(BEATS_S[9], "G13"), level="simple"),
        Correction(split_at=BEATS_S[10] - 0.02),
    ).songs
    assert list_named_chords(first) == [("G13", [BEATS_S[8], BEATS_S[10]])]
    assert list_named_chords(second) == [("G13", [BEATS_S[10], BEATS_S[12]])]
    assert (list_keys(first), list_keys(second)) == (["A minor", "G major"], ["G major"])
    assert first.score.style.level == second.score.style.level == "simple"


def test_a_song_id_survives_edits_of_the_song_list(service):
    first_id, second_id, third_id = (song.id for song in service.songs)
    edited = correct(service, Correction(split_at=5.7), Correction(song_id=second_id, join_next=True))
    assert [song.id for song in edited.songs][::2] == [first_id, second_id]
    edited = correct(edited, Correction(song_id=first_id, remove_song=True), Correction(song_id=third_id, title="Joy"))
    assert [song.title for song in edited.songs] == ["Sunday, song 1", "Joy"]
    with pytest.raises(InputError, match=f"no song with the id '{first_id}'"):
        correct(edited, Correction(song_id=first_id, key="G"))
    assert [song.title for song in remove_correction(edited, edited.corrections[2].id).songs][2] == "Joy"


def test_removing_a_split_keeps_the_chords_of_its_second_half(service):
    split = correct(service, Correction(split_at=5.7), Correction(song=2, chord=ChordEdit(6, "G13")))
    restored = remove_correction(split, split.corrections[0].id)
    assert [list_named_chords(song) for song in restored.songs] == [[("G13", [5.8, 8.2])], [], []]


def test_an_added_song_gets_the_corrections_of_every_song_and_no_others(service):
    result = correct(
        service,
        Correction(song=2, remove_song=True),
        Correction(transpose=2, paper="letter"),
        Correction(song=1, level="simple", transpose=-1),
        Correction(key="F"),
        Correction(add_song=NewSong(20.5, 31)),
    )
    assert [(s.score.style.transpose, s.score.style.level, s.paper) for s in result.songs[:2]] == [
        (-1, "simple", "letter"),
        (2, "full", "letter"),
    ]
    assert [str(song.score.bars[0].key) for song in result.songs] == ["F major"] * 3
    assert result.songs[1].correction_ids == tuple(result.corrections[index].id for index in (1, 3, 4))


def test_a_title_stays_with_its_song(service):
    titled = correct(service, Correction(song=2, title="Offering"), Correction(song=1, title="Prelude"))
    titled = correct(titled, Correction(title="Easter"))

    def keep_song(number):
        removals = (Correction(song=other, remove_song=True) for other in (3, 2, 1) if other != number)
        return correct(titled, *removals)

    assert [keep_song(number).songs[0].title for number in (1, 2, 3)] == ["Prelude", "Offering", "Easter"]
    assert correct(keep_song(2), Correction(title="Doxology")).songs[0].title == "Doxology"


def test_a_view_changes_how_songs_are_written_and_not_the_log(service, tmp_path):
    corrected = correct(service, Correction(transpose=5, level="simple"))
    viewed = apply_view(corrected, View(key="A", capo=2, symbols="letters"))
    assert [(str(s.score.bars[0].key), s.score.style.level) for s in viewed.songs] == [("G major", "simple")] * 3
    assert viewed.source == corrected.source
    assert apply_view(viewed, View()) == corrected
    pianoscript.write(viewed, tmp_path, ["json", "chart"])
    assert "{comment: Capo 2}" in (tmp_path / "01" / "chart.cho").read_text()
    assert pianoscript.transcribe(tmp_path / "transcription.json") == corrected


def test_a_correction_is_read_in_the_view_that_it_was_made_in(hymn):
    viewed = correct(apply_view(hymn, View(transpose=2)), Correction(chord=ChordEdit(BEATS_S[5], "Em7")))
    assert list_named_chords(apply_view(viewed, View()).songs[0]) == [("Dm7", [BEATS_S[4], BEATS_S[8]])]


@pytest.mark.parametrize(
    ("fields", "message"),
    [({"capo": 12}, "capo must be"), ({"key": "G", "transpose": 1}, "not both"), ({"level": "hard"}, "level must be")],
)
def test_an_invalid_view_is_rejected_with_its_cause(fields, message):
    with pytest.raises(InputError, match=message):
        View(**fields)


def test_equal_corrections_have_distinct_ids_and_a_description(hymn):
    corrections = [Correction(speed="half", transpose=-2)] * 2 + [
        Correction(delete_note=NoteAt(1, 62), add_note=NewNote(1, 63))
    ]
    entries = append_corrections(hymn.source, *corrections).corrections
    assert len({entry.id for entry in entries}) == 3
    assert [entry.description for entry in entries[1:]] == ["Transpose -2, half time", "Change D4 at 0:01 to Eb4"]
