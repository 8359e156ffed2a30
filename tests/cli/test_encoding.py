"""Command output on a pipe whose default encoding is cp1252, as on Windows."""

import json
import subprocess

import pytest

from tests.support import drumming, music
from tests.support.commands import COMMAND, make_environment

TITLE = "Hymn in E♭ 奇异恩典"


def run_with_cp1252_pipes(*args):
    env = make_environment() | {"PYTHONIOENCODING": "cp1252"}
    return subprocess.run([*COMMAND, *args], env=env, capture_output=True, encoding="utf-8")


def test_the_summary_and_errors_keep_characters_outside_cp1252(tmp_path):
    midi_path = music.save_midi(tmp_path / f"{TITLE}.mid", music.make_hymn_notes(music.make_beat_times(16)))
    empty_path = tmp_path / "B♭.mp3"
    empty_path.touch()
    result = run_with_cp1252_pipes("transcribe", empty_path, midi_path, "--formats", "json", "--out", tmp_path)
    assert result.stdout.startswith(TITLE)
    assert result.stderr.startswith(f"{empty_path}: ")
    assert result.returncode == 1


def test_a_usage_error_keeps_characters_outside_cp1252():
    result = run_with_cp1252_pipes("transcribe", "song.mp3", "--start", "E♭")
    assert result.returncode == 2
    assert "--start" in result.stderr
    assert "E♭" in result.stderr


@pytest.mark.parametrize("command", [[], ["transcribe"], ["drums", "read"]])
def test_help_is_printed(command):
    result = run_with_cp1252_pipes(*command, "--help")
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.startswith(" ".join(["usage: pianoscript", *command]))


def test_json_output_keeps_characters_outside_cp1252(tmp_path):
    midi_path = drumming.save_midi(tmp_path / "beat.mid", [drumming.ROCK] * 8)
    result = run_with_cp1252_pipes("drums", "style", midi_path, "--json", "--title", TITLE)
    assert json.loads(result.stdout)["title"] == TITLE
