"""Each correction changes the score, round-trips through transcription.json, and can be undone."""

import pytest

import pianoscript
from pianoscript import ChordEdit, Correction, HandEdit, InputError, NewNote, NoteAt, correct, undo
from pianoscript.export.musicxml.piano import write_piano_musicxml
from tests.support.music import make_beat_times, make_chord, make_hymn_notes, make_transcription
from tests.support.scores import parse_printed_notes

BEATS_S = make_beat_times(32, 60, start_s=1)
BASS_NOTES = [
    note
    for t in BEATS_S[:-1:2]
    for note in make_chord([(36, 41, 31, 36)[int(t - 1) // 4 % 4]], t, t + 1.9, part="bass")
]


@pytest.fixture(scope="module")
def song():
    return make_transcription(make_hymn_notes(BEATS_S) + BASS_NOTES, BEATS_S)


def parse_score(result):
    return parse_printed_notes(write_piano_musicxml(result.score, "Test"))


def get_keys(result):
    return list(dict.fromkeys(str(bar.key) for bar in result.score.bars))


def get_symbols(result):
    return [chord.symbol.format_text() for chord in result.score.chords]


def get_first_chord(result, staff):
    return [note.name for note in parse_score(result) if note.start == 0 and note.staff == staff]


CASES = {
    "title": (Correction(title="New"), lambda r: r.title, "New"),
    "key": (Correction(key="Am"), get_keys, ["A minor"]),
    "modulation": (Correction(key="G", key_from=17), get_keys, ["C major", "G major"]),
    "transpose": (
        Correction(transpose=-4),
        lambda r: (get_keys(r), get_symbols(r)[1], get_first_chord(r, 1)),
        (["Ab major"], "Db", ["C4", "Eb4", "Ab4"]),
    ),
    "spelling": (
        Correction(transpose=1, spelling="sharps"),
        lambda r: (get_keys(r), get_symbols(r)[1]),
        (["C# major"], "F#"),
    ),
    "meter": (Correction(meter="2/4"), lambda r: (len(r.score.bars), str(r.score.meter)), (16, "2/4")),
    "compound": (Correction(meter="12/8"), lambda r: (len(r.score.bars), parse_score(r)[0].quarters), (8, 1.5)),
    "double": (
        Correction(speed="double"),
        lambda r: (r.score.tempo_bpm, len(r.score.bars), parse_score(r)[0].quarters),
        (120, 16, 2),
    ),
    "half": (
        Correction(speed="half"),
        lambda r: (r.score.tempo_bpm, len(r.score.bars), parse_score(r)[0].quarters),
        (30, 4, 0.5),
    ),
    "beat one": (Correction(beat_one=6.1), lambda r: [bar.start for bar in r.score.bars[:3]], [0, 1, 5]),
    "beat one off the beat": (Correction(beat_one=5.5), lambda r: r.analysis.timing.grid.times_s[:2], (1.5, 2.5)),
    "swing": (Correction(swing="eighths"), lambda r: r.score.swing.marking, "Swing"),
    "chord": (Correction(chord=ChordEdit(6, "Dm7/F")), lambda r: get_symbols(r)[:3], ["C", "Dm7/F", "G"]),
    "new chord": (Correction(chord=ChordEdit(4, "C7", 5)), lambda r: get_symbols(r)[:3], ["C", "C7", "F"]),
    "no chord": (Correction(chord=ChordEdit(6, "N.C.")), lambda r: get_symbols(r)[:2], ["C", "G"]),
    "add": (Correction(add_note=NewNote(1, 74, 0.9)), lambda r: get_first_chord(r, 1), ["E4", "G4", "C5", "D5"]),
    "delete": (Correction(delete_note=NoteAt(1.1, 67)), lambda r: get_first_chord(r, 1), ["E4", "C5"]),
    "move to left hand": (
        Correction(move_note=HandEdit(1, 64, "L"), bass="none"),
        lambda r: sorted(get_first_chord(r, 2)),
        ["C3", "E4"],
    ),
    "no bass": (Correction(bass="none"), lambda r: get_first_chord(r, 2), ["C3"]),
    "bass staff": (
        Correction(bass="staff"),
        lambda r: (get_first_chord(r, 2), len(r.score.lines["B"][0])),
        (["C3"], 16),
    ),
    "simple": (
        Correction(level="simple"),
        lambda r: [n.name for n in parse_score(r) if n.bar == 0],
        ["E4", "G4", "C5", "C5", "C5", "C5", "C3"],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_correction_is_applied_stored_and_can_be_undone(song, tmp_path, name):
    correction, get_value, expected = CASES[name]
    corrected = correct(song, correction)
    assert get_value(corrected) == expected != get_value_or_none(get_value, song)
    reopened = pianoscript.transcribe(pianoscript.write(corrected, tmp_path, ["json"])[0])
    assert reopened == corrected
    assert reopened.source.detected == song.source.detected
    assert undo(reopened) == song


def get_value_or_none(get_value, result):
    try:
        return get_value(result)
    except AttributeError, KeyError:
        return None


def test_corrections_are_interpreted_at_the_current_transposition(song):
    corrections = (
        Correction(transpose=2),
        Correction(chord=ChordEdit(6, "Em7"), delete_note=NoteAt(1, 69)),
        Correction(transpose=0),
    )
    result = correct(song, *corrections)
    assert (get_symbols(result)[1], get_first_chord(result, 1)) == ("Dm7", ["E4", "C5"])


def test_a_sharp_key_name_sets_the_spelling(song):
    assert get_keys(correct(song, Correction(transpose=6), Correction(key="F#"))) == ["F# major"]


def test_a_waltz_becomes_six_eight_with_the_same_eighths():
    beats = make_beat_times(24, 90)
    eighths = [
        note
        for i, t in enumerate(make_beat_times(47, 180))
        for note in make_chord([72, 76, 48][: 3 if i % 3 == 0 else 1], t, t + 0.3)
    ]
    result = correct(make_transcription(eighths, beats, 3), Correction(meter="3/4"), Correction(meter="6/8"))
    assert (result.score.tempo_bpm, {note.quarters for note in parse_score(result)[:-3] if note.staff == 1}) == (
        60,
        {0.5},
    )


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"key": "H minor"}, "not a key"),
        ({"meter": "4/5"}, "not a meter"),
        ({"transpose": 40}, "transpose must be .* semitones, got 40"),
        ({"level": "hard"}, "one of full, simple, got 'hard'"),
        ({"beat_one": float("nan")}, "in the recording"),
        ({"delete_note": NoteAt(1, 61)}, "No note of pitch 61"),
        ({"add_note": NewNote(1, 120)}, "120 is not on a piano; use 21 to 108"),
        ({"meter": "6/8", "swing": "eighths"}, "cannot swing"),
    ],
)
def test_an_invalid_correction_is_rejected_with_its_cause(song, fields, message):
    with pytest.raises(InputError, match=message):
        correct(song, Correction(**fields))
