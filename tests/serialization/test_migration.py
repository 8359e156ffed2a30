"""Format 1 documents open to the same music. The last release wrote each format-1*.json: do not regenerate them."""

import json
from pathlib import Path

import pytest

import pianoscript
from pianoscript import ChordEdit, Correction, InputError, NoteAt, correct, remove_correction
from pianoscript.serialization.writer import serialize_transcription

DIRECTORY = Path(__file__).parent


def open_document(name):
    path = DIRECTORY / f"format-1-{name}.json"
    return json.loads(path.read_bytes()), pianoscript.transcribe(path)


def select_old_fields(new, old):
    """Return `new` without the fields that `old` does not have, at any depth."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {name: select_old_fields(new[name], old[name]) for name in old}
    if isinstance(new, list) and len(new) == len(old):
        return [select_old_fields(*pair) for pair in zip(new, old, strict=True)]
    return new


@pytest.mark.parametrize("name", ["one-song", "songs"])
def test_every_field_of_a_format_1_document_keeps_its_value(name):
    stored, transcription = open_document(name)
    migrated = json.loads(serialize_transcription(transcription))
    for chord in (*stored["chords"], *migrated["chords"]):
        if name == "songs" and 39 < chord["start"] < 47:  # At the simple level, format 1 contradicted the score.
            del chord["voicing"]
    assert select_old_fields(migrated, stored) == stored | {"format_version": 2}


def test_the_documents_have_every_field_of_a_format_1_correction():
    names = {
        name for document in ("one-song", "songs") for c in open_document(document)[0]["corrections"] for name in c
    }
    assert names == set(vars(Correction())) - {"song_id"}


@pytest.mark.parametrize("name", ["one-song", "songs", "side-effects"])
def test_a_migrated_document_has_stable_ids_and_any_correction_can_be_removed(name, tmp_path):
    _, transcription = open_document(name)
    assert open_document(name)[1] == transcription
    assert pianoscript.transcribe(pianoscript.write(transcription, tmp_path, ["json"])[0]) == transcription
    for entry in transcription.corrections:
        result = remove_correction(transcription, entry.id)
        assert result.corrections == tuple(other for other in transcription.corrections if other != entry)
        assert all(song.score for song in result.songs)


def test_a_correction_that_a_later_one_distorted_in_format_1_gets_its_meaning_back():
    """The note was added as 83 in a song transposed by 2, which was then joined to an untransposed one."""
    stored, transcription = open_document("side-effects")
    assert [note["pitch"] for note in stored["notes"] if note.get("added")] == [83]
    assert [note.pitch for note in transcription.performance.notes if note.pitch > 80] == [81]


def test_a_note_that_format_1_added_can_be_deleted():
    _, transcription = open_document("songs")
    edited = correct(transcription, Correction(delete_note=NoteAt(54, 85)))
    assert (
        set(transcription.performance.notes) - set(edited.performance.notes)
        == {note for note in transcription.performance.notes if note.pitch == 84}
        != set()
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"facts": None}, "corrections.0.facts"),
        (
            {"facts": {"chord": {"start_s": 1, "end_s": 1e9, "symbol": "C", "is_spelled": True}}},
            "outside the recording",
        ),
        ({"facts": {"beat_one_s": float("nan")}}, "damaged"),
        ({"facts": {"keys": [{"key": "H"}]}}, "not a key"),
        ({"facts": {"notes": [{}]}}, "corrections.0.facts.notes.0.target"),
        ({"id": "second"}, "the same id"),
        ({"tempo": 3}, "corrections.0.tempo"),
    ],
)
def test_a_damaged_format_2_correction_is_rejected_with_its_cause(tmp_path, change, message):
    transcription = correct(pianoscript.transcribe(DIRECTORY / "format-1.json"), Correction(chord=ChordEdit(1.3, "C")))
    document = json.loads(serialize_transcription(transcription))
    document["corrections"][1]["id"] = "second"
    document["corrections"][0] |= change
    (tmp_path / "a.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match=message):
        pianoscript.transcribe(tmp_path / "a.json")
