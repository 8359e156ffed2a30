"""An edit of a written note changes that note as asked, and nothing else. Notes are read as the page reads them."""

from collections import Counter
from functools import cache
from random import Random

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import pianoscript
from pianoscript import (
    ChordEdit,
    Correction,
    HandEdit,
    InputError,
    NewNote,
    NoteAt,
    View,
    apply_view,
    correct,
    remove_correction,
)
from pianoscript.core.performance import Note
from pianoscript.export.musicxml.piano import write_piano_musicxml
from pianoscript.export.practice.archive import write_archive
from pianoscript.export.practice.notes import build_practice_notes
from pianoscript.export.practice.song import build_practice_song
from pianoscript.training.synthesis.composition.song import compose_song
from tests.support.music import make_beat_times, make_chord, make_hymn_notes, make_transcription
from tests.support.scores import drop_tied_notes, parse_printed_notes

BEATS_S = make_beat_times(8, 60, start_s=1)
FEELS = ("ballad", "swing16", "twelve-eight", "waltz")


@cache
def transcribe_band(seed):
    """A generated song, with a second keyboard that doubles a third of its notes, slightly late or an octave away."""
    song, random = compose_song(seed, 8, FEELS[seed], band=seed != 3), Random(seed)
    notes = [note for note in song.notes if note.onset_s < 10]
    notes += [
        Note("keys", n.onset_s + 0.008, n.offset_s + 0.008, n.pitch + random.choice((0, 0, 12, -12)), 70, "organ")
        for n in notes
        if n.part != "drums" and random.random() < 0.3
    ]
    return make_transcription(notes, [time_s for time_s in song.grid.times_s if time_s < 11])


@cache
def transcribe_random_notes(seed):
    """Unplayable clusters over the whole keyboard, with grace notes."""
    random, notes = Random(seed), []
    for _ in range(25):
        onset_s, pitch = random.randrange(1, 60) / 12 + 1, random.randint(22, 107)
        instrument, part = random.choice(("piano", "organ")), random.choice(("keys", "keys", "keys", "bass"))
        notes += make_chord([pitch], onset_s, onset_s + random.uniform(0.2, 3), part=part, instrument=instrument)
        if random.random() < 0.3:
            notes += make_chord([pitch - 1], onset_s - 0.07, onset_s)
    return make_transcription(notes + make_chord([60, 64, 67], 1, 2), BEATS_S)


def list_notes(transcription):
    return build_practice_notes(transcription.score, transcription.analysis.timing)


def summarize_notes(transcription):
    """Return the end of each written note, by staff, pitch, start and whether it is a grace note."""
    ends = {}
    for staff, lines in transcription.score.lines.items():
        for line in lines:
            keys = {}
            for chord in line:
                ends |= {(staff, pitch, chord.start, True): chord.start for pitch in chord.graces}
                for pitch in chord.velocities:
                    if pitch not in chord.tied_pitches:
                        keys[pitch] = staff, pitch, chord.start, False
                        assert keys[pitch] not in ends
                    ends[keys[pitch]] = chord.end
    return ends


def summarize_layout(transcription):
    score = transcription.score
    return (
        [(bar.start, bar.end, bar.key) for bar in score.bars],
        [(c.start, c.symbol) for c in score.chords],
        score.pedal,
    )


def create_edit(note, action):
    """Return the correction that the page sends, and the staff and pitch that `note` must then have."""
    reference = NoteAt(note.start, note.pitch, staff=note.staff)
    if action == "delete":
        return Correction(delete_note=reference), None
    if action == "other hand":
        hand = "L" if note.hand == "R" else "R"
        return Correction(move_note=HandEdit(note.start, note.pitch, hand, staff=note.staff)), (hand, note.pitch)
    pitch = note.pitch + (1 if note.pitch == 21 or (action == "up" and note.pitch < 108) else -1)
    return Correction(delete_note=reference, add_note=NewNote(note.start, pitch)), (note.staff, pitch)


@settings(max_examples=60, phases=[Phase.generate])
@given(st.booleans(), st.integers(0, 3), st.integers(0, 10**6))
def test_each_edit_changes_any_written_note_as_asked_and_nothing_else(is_band, song_seed, edit_seed):
    transcription, random = (transcribe_band if is_band else transcribe_random_notes)(song_seed), Random(edit_seed)
    for _ in range(5):
        if random.random() < 0.5:
            level, bass = random.choice(("full", "full", "simple")), random.choice(("left", "staff", "none"))
            transcription = correct(
                transcription, Correction(transpose=random.randint(-12, 12), level=level, bass=bass)
            )
        note, expected = random.choice(list_notes(transcription)), summarize_notes(transcription)
        is_grace = note.heads[0].id.endswith("g")
        (key,) = (
            key
            for key in expected
            if (key[0], key[1], key[3]) == (note.staff, note.pitch, is_grace)
            and f"_{float(key[2]):.3f}_" in note.heads[0].id
        )
        correction, destination = create_edit(note, random.choice(("delete", "other hand", "up", "down")))
        edited, end = correct(transcription, correction), expected.pop(key)
        if destination:  # It merges with any unison there.
            new_key = *destination, *key[2:]
            expected[new_key] = max(end, expected.get(new_key, end))
        assert summarize_notes(edited) == expected, correction
        assert summarize_layout(edited) == summarize_layout(transcription)
        assert len(list_notes(edited)) == len(expected)
        transcription = edited


@pytest.mark.parametrize("level", ["full", "simple"])
@pytest.mark.parametrize("transcribe", [transcribe_band, transcribe_random_notes])
def test_a_heavily_edited_score_is_valid_and_reopens(tmp_path, transcribe, level):
    transcription, random = correct(transcribe(1), Correction(level=level)), Random(0)
    for action in ("delete", "other hand", "other hand", "up") * 5:
        note = random.choice(list_notes(transcription))
        addition = NewNote(round(random.uniform(1, 5), 3), random.randint(40, 90), random.uniform(0.05, 2))
        transcription = correct(transcription, create_edit(note, action)[0], Correction(add_note=addition))
    pianoscript.write(transcription, tmp_path, ["json", "midi", "musicxml"])
    printed_notes = drop_tied_notes(parse_printed_notes((tmp_path / "score.musicxml").read_text()))
    expected = Counter(
        ("RL".index(staff) + 1, pitch) for staff, pitch, _, is_grace in summarize_notes(transcription) if not is_grace
    )
    assert Counter((note.staff, note.pitch) for note in printed_notes) == expected
    assert pianoscript.transcribe(tmp_path / "transcription.json") == transcription


def test_the_documented_reference_by_heard_pitch_selects_each_written_note():
    transcription = correct(transcribe_random_notes(2), Correction(transpose=3))
    notes = list_notes(transcription)
    assert any(note.heard_pitch != note.pitch for note in notes)
    for note in notes:
        edited = correct(transcription, Correction(delete_note=NoteAt(note.start, note.heard_pitch)))
        assert Counter((n.staff, n.pitch, n.start) for n in notes) - Counter(
            (n.staff, n.pitch, n.start) for n in list_notes(edited)
        ) == {(note.staff, note.pitch, note.start): 1}


@pytest.fixture(scope="module")
def doubled_hymn():
    """The first left-hand C3 is also played by the bass, and 0.06 s later by an organ."""
    doublings = make_chord([48], 1, 4, part="bass") + make_chord([48], 1.06, 4, instrument="organ")
    return make_transcription(make_hymn_notes(BEATS_S) + doublings + make_chord([52], 1.03, 4), BEATS_S)


def get_first_pitches(transcription, staff):
    return sorted(note.pitch for note in transcription.score.notes if (note.staff, note.start) == (staff, 0))


def test_an_edit_acts_on_every_detected_note_behind_the_written_one(doubled_hymn):
    def list_parts(transcription, pitch):
        return sorted(note.part for note in transcription.performance.notes if note.pitch == pitch and note.onset_s < 2)

    assert list_parts(correct(doubled_hymn, Correction(delete_note=NoteAt(1, 48))), 48) == []
    raised = correct(doubled_hymn, Correction(delete_note=NoteAt(1, 48), add_note=NewNote(1, 49)))
    assert (list_parts(raised, 48), list_parts(raised, 49)) == ([], ["bass", "keys", "keys"])
    assert get_first_pitches(apply_view(raised, View(bass="staff", transpose=2)), "B") == [51]


def test_a_later_edit_of_a_note_survives_the_removal_of_an_earlier_one(doubled_hymn):
    edited = correct(
        doubled_hymn,
        Correction(delete_note=NoteAt(1, 64), add_note=NewNote(1, 63)),
        Correction(move_note=HandEdit(1, 63, "L")),
    )
    assert get_first_pitches(edited, "L") == [48, 52, 63]
    assert get_first_pitches(remove_correction(edited, edited.corrections[0].id), "L") == [48, 52, 64]
    assert get_first_pitches(remove_correction(edited, edited.corrections[1].id), "R") == [63, 67, 72]


def test_a_note_that_was_moved_onto_a_longer_unison_keeps_that_length_when_it_is_moved_again():
    notes = (
        make_chord([72], 1, 1.9) + make_chord([74], 2, 2.9) + make_chord([76], 3, 4.9) + make_chord([48, 67], 1, 4.9)
    )
    transcription = correct(
        make_transcription(notes, BEATS_S), Correction(delete_note=NoteAt(1, 72), add_note=NewNote(1, 67))
    )
    moved = correct(transcription, Correction(delete_note=NoteAt(1, 67), add_note=NewNote(1, 66)))
    assert summarize_notes(moved)["R", 66, 0, False] == summarize_notes(transcription)["R", 67, 0, False] == 4


def test_the_simple_level_is_arranged_from_the_corrected_notes(doubled_hymn):
    edited = correct(doubled_hymn, Correction(add_note=NewNote(1, 79, 1)), Correction(level="simple"))
    assert get_first_pitches(edited, "R") == [72, 76, 79]
    edited = correct(edited, Correction(delete_note=NoteAt(1, 76)), Correction(speed="double"))
    assert get_first_pitches(edited, "R") == [72, 79]


def test_an_arranged_note_that_is_written_before_the_songs_start_can_be_edited():
    notes = make_chord([48, 64, 67], 0.75, 2) + make_hymn_notes(BEATS_S[1:])
    simple = correct(make_transcription(notes, BEATS_S), Correction(song_start=0.7), Correction(level="simple"))
    simple = correct(simple, Correction(chord=ChordEdit(0.7, "Am", 1)))
    note = list_notes(simple)[0]
    assert note.start < simple.songs[0].performance.start_s
    assert len(list_notes(correct(simple, create_edit(note, "delete")[0]))) == len(list_notes(simple)) - 1


def test_a_score_whose_notes_are_all_deleted_is_still_written(tmp_path):
    transcription = make_transcription(make_chord([60, 64], 1, 2), BEATS_S)
    transcription = correct(transcription, *(Correction(delete_note=NoteAt(1, pitch)) for pitch in (60, 64)))
    assert parse_printed_notes(write_piano_musicxml(transcription.score, "")) == []
    write_archive(transcription, tmp_path / "practice.zip")


def test_a_semitone_move_off_the_piano_is_rejected():
    transcription = make_transcription(make_chord([100, 108], 1, 2), BEATS_S)
    with pytest.raises(InputError, match="109 is not on a piano"):
        correct(transcription, Correction(delete_note=NoteAt(1, 108), add_note=NewNote(1, 109)))


@pytest.mark.parametrize("seed", range(4))
def test_at_the_simple_level_each_voicing_is_what_the_score_has_at_its_chord(seed):
    transcription = correct(transcribe_band(seed), Correction(level="simple", transpose=seed - 2))
    score, timing, notes = transcription.score, transcription.analysis.timing, list_notes(transcription)
    for chord in build_practice_song(score, timing, transcription.performance, "").chords:
        for hand, voicing in (("L", chord.left), ("R", chord.right)):
            expected = [(n.pitch, n.name) for n in notes if n.hand == hand and n.written == chord.start]
            assert [(pitch.pitch, pitch.name) for pitch in voicing] == expected != []
        assert chord.bass == []
