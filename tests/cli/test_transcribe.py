"""`pianoscript transcribe`, run as a subprocess."""

import json
import os
import pty
import subprocess
import sys
import xml.etree.ElementTree as ET

import numpy as np
import pypdf
import pytest

from pianoscript.core.performance import Note
from pianoscript.inference.self_test import EXAMPLE_AUDIO
from tests.support import music, synth
from tests.support.commands import COMMAND, ROOT, make_environment, run_cli
from tests.support.scores import parse_printed_notes

DEFAULT_FILE_NAMES = {
    "transcription.json",
    "performance.mid",
    "score.mid",
    "score.musicxml",
    "score.pdf",
    "chart.pdf",
    "chart.cho",
    "voicings.pdf",
}


def list_file_names(directory):
    return {path.name for path in directory.glob("[!.]*")}


def load_document(directory):
    return json.loads((directory / "transcription.json").read_text())


@pytest.fixture
def make_midi_file(tmp_path):
    def make(name, transpose=0):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        return music.save_midi(tmp_path / name, music.make_hymn_notes(music.make_beat_times(16), transpose=transpose))

    return make


def test_the_example_writes_every_default_file_and_prints_a_summary(tmp_path):
    input_path = ROOT / "examples" / "amazing-grace.mp3"
    result = run_cli("transcribe", input_path, "--out", tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    assert list_file_names(tmp_path / "amazing-grace") >= DEFAULT_FILE_NAMES
    assert all(text in result.stdout for text in ("Ab major", "84 bpm", "3/4", "builtin", "score.pdf"))
    assert {note.staff for note in parse_printed_notes((tmp_path / "amazing-grace/score.musicxml").read_text())} == {
        1,
        2,
    }
    assert input_path.read_bytes() == EXAMPLE_AUDIO.read_bytes()


def test_progress_bars_on_a_terminal_show_stages_and_remaining_time(tmp_path):
    master_fd, slave_fd = pty.openpty()
    arguments = ["transcribe", EXAMPLE_AUDIO, "--end", "0:10", "--out", tmp_path, "--formats", "json"]
    with subprocess.Popen([*COMMAND, *arguments], stderr=slave_fd, env=make_environment() | {"TERM": "xterm"}):
        os.close(slave_fd)
        output = b""
        with pytest.raises(OSError), os.fdopen(master_fd, "rb", buffering=0) as terminal:  # EIO when the command exits.
            while True:
                output += terminal.read(4096)
    assert all(word in output for word in (b"Reading", b"Listening", b"left"))
    assert list_file_names(tmp_path / "example") == {"transcription.json"}


def test_without_a_keyboard_there_is_a_message_and_no_score(tmp_path):
    hits = [Note("drums", t, t + 0.2, 42 if i % 2 else 36) for i, t in enumerate(music.make_beat_times(24, 200))]
    synth.save_wav(tmp_path / "drums.wav", synth.render_notes(hits, synth.synthesize_drum, 8))
    synth.save_wav(tmp_path / "hiss.wav", np.random.default_rng(0).normal(0, 0.1, 4 * synth.SAMPLE_RATE))
    result = run_cli("transcribe", tmp_path / "drums.wav", tmp_path / "hiss.wav", "--out", tmp_path)
    assert (result.returncode, result.stderr.count("No keyboard was heard")) == (0, 2)
    assert list_file_names(tmp_path / "drums") == list_file_names(tmp_path / "hiss") == {"transcription.json"}
    document = load_document(tmp_path / "drums")
    assert sum(note["part"] == "drums" for note in document["notes"]) > 20
    assert len(document["beats"]) > 8


def test_one_bad_input_does_not_stop_the_others(tmp_path, make_midi_file):
    (tmp_path / "empty.mp3").touch()
    result = run_cli(
        "transcribe", tmp_path / "empty.mp3", make_midi_file("good.mid"), "--out", tmp_path / "out", "--formats", "midi"
    )
    assert (result.returncode, result.stderr) == (1, f"{tmp_path}/empty.mp3: The file is empty.\n")
    assert list_file_names(tmp_path / "out") == {"good"}
    assert list_file_names(tmp_path / "out/good") == {"performance.mid", "score.mid"}


def test_inputs_with_one_stem_never_overwrite_each_other_even_across_runs(tmp_path, make_midi_file):
    first, second, third = (
        make_midi_file("a/song.mid"),
        make_midi_file("b/song.mid", 2),
        make_midi_file("c/song.mid", 5),
    )
    for inputs in ([first, second], [third], [second]):
        run_cli("transcribe", *inputs, "--out", tmp_path / "out", "--formats", "json")
    keys = {
        name: load_document(tmp_path / "out" / name)["keys"][0]["key"] for name in list_file_names(tmp_path / "out")
    }
    assert keys == {"song": "C major", "song-2": "D major", "song-3": "F major"}


@pytest.mark.parametrize("title", ["Él & \"Señor\" <b> 'v1.2.3' 奇异恩典 [red] %s", "Total Praise " * 12 + "Amen"])
def test_special_characters_in_a_title_are_preserved_in_every_output(tmp_path, make_midi_file, title):
    result = run_cli("transcribe", make_midi_file(f"{title}.mid"), "--out", tmp_path / "out")
    directory = tmp_path / "out" / title
    assert list_file_names(directory) >= DEFAULT_FILE_NAMES
    assert title in result.stdout
    assert (
        load_document(directory)["title"] == ET.parse(directory / "score.musicxml").findtext("work/work-title") == title
    )
    assert pypdf.PdfReader(directory / "score.pdf").metadata.title == title


def test_a_file_name_of_dots_cannot_escape_the_output_directory(tmp_path, make_midi_file):
    run_cli(
        "transcribe", make_midi_file("...mid"), "--out", tmp_path / "out", "--formats", "json", "--title", "a\x07\nb"
    )
    assert load_document(tmp_path / "out/recording")["title"] == "a  b"


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["--formats", "json,docx"], "no format called 'docx'"),
        (["--start", "soon"], "not a time"),
        (["--start", "1:00", "--end", "30"], "after the start"),
        (["--device", "cuda:63"], "no such CUDA GPU"),
        (["--model", "keyboards"], "pianoscript models pull keyboards"),
        (["--out", EXAMPLE_AUDIO], "Cannot write"),
    ],
)
def test_an_invalid_option_fails_with_its_cause_and_writes_nothing(tmp_path, arguments, expected_message):
    result = run_cli("transcribe", EXAMPLE_AUDIO, "--out", tmp_path, *arguments)
    assert result.returncode != 0
    assert expected_message in result.stderr
    assert list_file_names(tmp_path) == set()


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["--chord", "bar2"], "--chord bar2: Write the value as AT[,UNTIL]=SYMBOL."),
        (["--add-note", "bar1=H4"], "--add-note bar1=H4: "),
        (["--beat-one", "bar9"], "--beat-one bar9: The score has no bar9."),
        (["--song", "2", "--beat-one", "bar1"], "--song 2: "),
    ],
)
def test_an_invalid_correction_names_its_option_and_value(tmp_path, make_midi_file, arguments, expected_message):
    result = run_cli(
        "transcribe", make_midi_file("song.mid"), "--out", tmp_path / "out", "--formats", "json", *arguments
    )
    assert result.returncode == 1
    assert expected_message in result.stderr
    assert load_document(tmp_path / "out/song")["corrections"] == []


def test_midi_input_never_loads_torch(tmp_path, make_midi_file):
    script = (
        "import sys, pianoscript as p; p.write(p.transcribe(sys.argv[1]), sys.argv[2]); print('torch' in sys.modules)"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", script, make_midi_file("a.mid"), tmp_path], text=True)
        == "False\n"
    )


def test_corrections_apply_in_place_and_survive_a_new_transcription(tmp_path, make_midi_file):
    input_path, document_path = make_midi_file("song.mid"), tmp_path / "out/song/transcription.json"
    run_cli("transcribe", input_path, "--out", tmp_path / "out", "--formats", "json")
    edits = ["--chord", "bar2=Dm7/F", "--delete-note", "bar1.2=C5", "--add-note", "bar1.2=D5", "--transpose", "1"]
    result = run_cli("transcribe", document_path, *edits, "--formats", "chart")
    assert "Db major" in result.stdout
    assert "[Ebm7/Gb]" in document_path.with_name("chart.cho").read_text()
    run_cli("transcribe", input_path, "--out", tmp_path / "out", "--formats", "json")
    assert (len(load_document(document_path.parent)["corrections"]), list_file_names(tmp_path / "out")) == (
        4,
        {"song", "song-2"},
    )
    assert "no bar9" in run_cli("transcribe", document_path, "--beat-one", "bar9").stderr
    run_cli("transcribe", document_path, "--undo", "4", "--formats", "json")
    assert load_document(document_path.parent) == load_document(tmp_path / "out/song-2")
