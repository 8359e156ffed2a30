"""Reading transcription.json: encodings, validation and the released format."""

import json
import tracemalloc
from pathlib import Path

import pytest

import pianoscript
from pianoscript import InputError
from pianoscript.serialization import json_stream, reader
from pianoscript.serialization.reader import read_transcription_input
from pianoscript.serialization.writer import serialize_transcription
from tests.support.music import make_beat_times, make_hymn_notes, make_transcription


@pytest.fixture(scope="module")
def song():
    beats_s = make_beat_times(32, 60, start_s=1)
    return make_transcription(make_hymn_notes(beats_s), beats_s)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_document_opens_in_any_unicode_encoding_with_crlf(song, tmp_path, encoding):
    (tmp_path / "a.json").write_text(
        json.dumps(json.loads(serialize_transcription(song)), indent=2), encoding, newline="\r\n"
    )
    assert pianoscript.transcribe(tmp_path / "a.json") == song


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 99}, "newer PianoScript"),
        ({"format_version": None}, "not a transcription"),
        ({"notes": [{}]}, "notes.0.part"),
        (
            {"heard": {"title": "", "warnings": [], "deleted_notes": [], "pulse": [], "stated_meter": None}},
            "heard.songs",
        ),
        ({"end": 2}, "outside the recording"),
    ],
)
def test_a_damaged_document_is_rejected_with_its_cause(song, tmp_path, change, message):
    (tmp_path / "a.json").write_text(json.dumps(json.loads(serialize_transcription(song)) | change))
    with pytest.raises(InputError, match=message):
        pianoscript.transcribe(tmp_path / "a.json")


def test_a_stored_document_of_format_1_opens_whole():
    """format-1.json was written by the release of that format, like users' files. Do not regenerate it."""
    path = Path(__file__).with_name("format-1.json")
    stored, reopened = json.loads(path.read_text()), json.loads(serialize_transcription(pianoscript.transcribe(path)))
    assert all(reopened[name] == stored[name] for name in ("title", "model", "start", "end", "pedals"))
    assert all(
        new.items() >= old.items() for new, old in zip(reopened["corrections"], stored["corrections"], strict=True)
    )
    assert reopened["heard"].items() >= stored["heard"].items()
    assert [note | {"hand": 0, "beat": 0} for note in reopened["notes"]] == [
        note | {"hand": 0, "beat": 0} for note in stored["notes"]
    ]


def test_values_that_cross_the_buffer_boundary_are_read_whole(song, tmp_path, monkeypatch):
    monkeypatch.setattr(json_stream, "MAX_VALUE_CHARACTERS", 701)
    document = json.loads(serialize_transcription(song)) | {"added_by_a_later_release": [{"emoji": "🙏"}] * 100}
    (tmp_path / "a.json").write_text(json.dumps(document, indent=1, sort_keys=True, ensure_ascii=False) + " " * 3000)
    assert read_transcription_input(tmp_path / "a.json") == song.source


@pytest.mark.parametrize(
    "text", ['{"a": [1,]}', '{"a": [1 2]}', '{"a": 1,}', '{"a" 1}', "{1: 2}", '{"a": [', '{"a": "b', "{} {}", "{"]
)
def test_invalid_json_is_rejected_with_its_position(tmp_path, text):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(InputError, match=r"damaged: .* at character \d+"):
        read_transcription_input(tmp_path / "a.json")


@pytest.mark.parametrize(
    ("template", "item", "message"),
    [
        ('"notes": [%s{}]', "{},", "at notes.0.part"),
        ('"pedals": [%s{}]', "{},", "at pedals.0.start"),
        ('"heard": {"pulse": [%s{}]}', "{},", "at heard.pulse.0.time"),
        ('"heard": {"songs": [%s{}]}', "{},", "at heard.songs: the field is too large"),
        ('"corrections": [%s{}]', "{},", "at corrections: the field is too large"),
        ('"notes": [[%s{}]]', "[],", "longer than"),
        ('"model": "%s"', "abc", "longer than"),
        ('"notes": [%s]', "[[[", "nested too deeply"),
    ],
)
def test_a_large_damaged_document_is_rejected_in_little_memory(tmp_path, template, item, message):
    (tmp_path / "a.json").write_text('{"format_version": 1, ' + template % (item * 7_000_000) + "}")
    read_transcription_input(Path(__file__).with_name("format-1.json"))  # Imports the schema before tracing starts.
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            read_transcription_input(tmp_path / "a.json")
        assert tracemalloc.get_traced_memory()[1] < 60 << 20
    finally:
        tracemalloc.stop()


def test_discarded_values_count_towards_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "MAX_VALUE_COUNT", 100)
    (tmp_path / "a.json").write_text(json.dumps({"format_version": 1, "unknown": [{}] * 100}))
    with pytest.raises(InputError, match="limit of 100 notes and other items"):
        read_transcription_input(tmp_path / "a.json")
