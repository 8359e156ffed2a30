"""The commands and `write` change only files that they wrote, and no failure discards a result."""

import json
import re
import shutil
import tempfile
from pathlib import Path

import pytest

import pianoscript
from pianoscript import Correction, InputError
from pianoscript.export.manifest import MANIFEST_FILE_NAME
from pianoscript.export.song_exporter import SongExporter
from pianoscript.theory.drum_bar import Stroke
from pianoscript_service.cli.main import main
from tests.support import music

FIRST_RELEASE_DIRECTORY = Path(__file__).parents[1] / "export/first_release"
"""Written by commit 5088476 with `transcribe song.mid --drums --transpose 2`. Do not regenerate it."""
DOCUMENT = "out/song/transcription.json"


@pytest.fixture(autouse=True)
def song_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return music.save_midi(Path("song.mid"), music.make_hymn_notes(music.make_beat_times(16)))


def run_transcribe(*arguments, formats="json,chart"):
    return main(["transcribe", *arguments, "--formats", formats])


def read_files(directory):
    paths = (path for path in Path(directory).rglob("[!.]*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


def count_corrections(document_path):
    return len(json.loads(Path(document_path).read_text())["corrections"])


def test_a_correction_beside_the_users_files_leaves_them_intact(capsys):
    run_transcribe("song.mid", formats="json")
    Path("Music/01").mkdir(parents=True)
    shutil.copy(DOCUMENT, "Music")
    user_files = {"index.txt": b"Hymns\n", "chart.pdf": b"%PDF-1.4 mine", "drums.pdf": b"", "01/score.pdf": b"mine"}
    for name, content in user_files.items():
        Path("Music", name).write_bytes(content)
    for semitones in ("1", "2"):
        assert run_transcribe("Music/transcription.json", "--transpose", semitones) == 0
    files = read_files("Music")
    assert files.items() >= user_files.items()
    assert files.keys() - user_files.keys() == {"transcription.json", "chart-2.pdf", "chart.cho"}
    assert b"{key: D}" in files["chart.cho"]
    assert "The current version is chart-2.pdf" in capsys.readouterr().err


@pytest.mark.parametrize("formats", ["json", "chart"])
def test_transcribing_again_keeps_the_corrections_of_the_first_run(formats):
    run_transcribe("song.mid", "--chord", "bar2=Db/F", formats=formats)
    corrected_files = read_files("out/song")
    run_transcribe("song.mid", formats="json")
    run_transcribe("song.mid", "--chord", "bar2=Db/F", formats=formats)
    assert read_files("out/song") == corrected_files
    assert {path.parent.name: count_corrections(path) for path in Path("out").glob("*/*n.json")} == {
        "song": 1,
        "song-2": 0,
    }


def test_transcribing_again_keeps_a_document_that_was_edited_in_a_text_editor():
    run_transcribe("song.mid", formats="json")
    Path(DOCUMENT).write_text(edited_text := Path(DOCUMENT).read_text().replace('"song"', '"Mine"'))
    run_transcribe("song.mid", formats="json")
    assert Path(DOCUMENT).read_text() == edited_text
    assert Path("out/song-2/transcription.json").exists()


def test_a_correction_refreshes_the_formats_that_it_omits_and_keeps_an_edited_file():
    run_transcribe("song.mid", formats="json,chart,midi")
    with Path("out/song/chart.cho").open("a") as file:
        file.write("{comment: Softly}\n")
    before = read_files("out/song")
    run_transcribe(DOCUMENT, "--transpose", "2", formats="json")
    after = read_files("out/song")
    assert after["chart.cho"] == before["chart.cho"]
    assert b"{key: D}" in after["chart-2.cho"]
    assert after["chart.pdf"] != before["chart.pdf"]
    assert after["score.mid"] != before["score.mid"]


def test_the_files_of_a_removed_song_are_deleted_unless_edited():
    music.save_midi("service.mid", music.make_service_notes())
    run_transcribe("service.mid", formats="json,midi")
    Path("out/service/03/score.mid").write_bytes(b"edited")
    for _ in range(2):
        run_transcribe("out/service/transcription.json", "--song", "2", "--remove-song", formats="json")
    assert read_files("out/service").keys() == {"transcription.json", "score.mid", "performance.mid", "03/score.mid"}
    assert not Path("out/service/01").exists()


def test_a_directory_of_the_first_release_is_updated_and_nothing_in_it_is_lost():
    shutil.copytree(FIRST_RELEASE_DIRECTORY, "out/song")
    with Path("out/song/chart.cho").open("a") as file:
        file.write("[D]Amazing grace\n")
    before = read_files("out/song")
    assert run_transcribe(DOCUMENT, "--transpose", "5", formats="json") == 0
    after = read_files("out/song")
    assert count_corrections(DOCUMENT) == 2
    assert after["chart.cho"] == before["chart.cho"]
    assert b"{key: F}" in after["chart-2.cho"]
    for name in before.keys() - {"transcription.json", "chart.cho"}:
        assert after[f"backup-1/{name}"] == before[name]
        assert name in after
    assert after["score.pdf"] != before["score.pdf"]


def test_outputs_that_were_copied_without_their_manifest_are_recognized():
    run_transcribe("song.mid", formats="json,chart,midi")
    Path("out/song", MANIFEST_FILE_NAME).unlink()
    names = read_files("out/song").keys()
    run_transcribe(DOCUMENT, "--transpose", "2", formats="json")
    assert {name for name in read_files("out/song") if "/" not in name} == names


def test_write_keeps_users_files_links_and_other_corrections(song_path):
    song = pianoscript.transcribe(song_path)
    (document_path,) = pianoscript.write(pianoscript.correct(song, Correction(transpose=2)), "song", ["json"])
    Path("song/score.mid").symlink_to(song_path.resolve())
    input_content = song_path.read_bytes()
    with pytest.warns(UserWarning, match="score-2.mid"):
        paths = pianoscript.write(song, "song", ["midi"])
    assert [path.name for path in paths] == ["performance.mid", "score-2.mid"]
    assert Path("song/score.mid").read_bytes() == input_content
    assert (count_corrections(document_path), count_corrections("song/backup-1/transcription.json")) == (0, 1)


@pytest.mark.parametrize("arguments", [["--chord", "bar999=C"], ["--song", "2", "--remove-song"]])
def test_a_refused_correction_keeps_the_result_and_says_how_to_continue(capsys, arguments):
    assert run_transcribe("song.mid", *arguments, formats="midi") == 1
    assert f"pianoscript transcribe {DOCUMENT}" in capsys.readouterr().err
    assert read_files("out").keys() == {"song/transcription.json", "song/score.mid", "song/performance.mid"}
    assert run_transcribe(DOCUMENT, "--chord", "bar2=C", formats="json") == 0


@pytest.mark.parametrize(
    ("target", "error", "formats"),
    [
        ("pianoscript.pipeline.build_song", KeyboardInterrupt(), "json"),
        ("pianoscript.pipeline.build_song", MemoryError(), "json"),
        (f"{SongExporter.__module__}.SongExporter.export_file", OSError(28, "No space left on device"), "midi"),
        (f"{SongExporter.__module__}.SongExporter.export_file", OSError(28, "No space left on device"), "json,midi"),
    ],
)
def test_a_failure_in_a_later_stage_keeps_the_result(song_path, monkeypatch, capsys, target, error, formats):
    def raise_error(*args, **kwargs):
        raise error

    with monkeypatch.context() as patch:
        patch.setattr(target, raise_error)
        assert run_transcribe("song.mid", formats=formats) != 0
    stored_path = re.search(r"pianoscript transcribe (\S+)", capsys.readouterr().err)[1]
    assert pianoscript.transcribe(stored_path) == pianoscript.transcribe(song_path)


def test_the_library_stores_a_result_that_it_cannot_finish(song_path):
    def fail_in_analysis(step):
        if step.stage == "analysing":
            raise InputError("The analysis failed.")

    with pytest.raises(InputError, match=r"The analysis failed\. The result is stored") as raised:
        pianoscript.transcribe(song_path, on_progress=fail_in_analysis)
    stored_path = re.search(r"pianoscript transcribe (\S+)", str(raised.value))[1]
    assert pianoscript.transcribe(stored_path) == pianoscript.transcribe(song_path)


@pytest.mark.parametrize(
    "command", [["map", "--out"], ["read", "bar.png", "--midi"], ["read", "bar.png", "--musicxml"]], ids=" ".join
)
def test_a_drum_command_replaces_its_own_file_and_no_other(monkeypatch, capsys, command):
    monkeypatch.setattr("pianoscript.drums.read", lambda *args, **kwargs: (Stroke("whole", ("kick",)),))
    assert [main(["drums", *command, "output"]) for _ in range(2)] == [0, 0]
    Path("output").write_bytes(edited_content := Path("output").read_bytes() + b" ")
    Path("mine").write_bytes(b"mine")
    assert [main(["drums", *command, name]) for name in ("output", "mine")] == [1, 1]
    assert f"{command[-1]} mine: The file exists" in capsys.readouterr().err
    assert (Path("output").read_bytes(), Path("mine").read_bytes()) == (edited_content, b"mine")
