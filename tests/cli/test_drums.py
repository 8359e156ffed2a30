"""`transcribe --drums`, and the `drums` group of commands."""

import subprocess
import sys

from tests.support import drumming, music
from tests.support.commands import run_cli


def test_a_drum_chart_is_rewritten_after_a_correction_and_missing_drums_is_a_warning(tmp_path):
    drums_path = drumming.save_midi(tmp_path / "beat.mid", [drumming.ROCK] * 4)
    hymn_path = music.save_midi(tmp_path / "hymn.mid", music.make_hymn_notes(music.make_beat_times(8)))
    result = run_cli("transcribe", drums_path, hymn_path, "--drums", "--formats", "json", "--out", tmp_path)
    assert result.returncode == 0
    assert f"{hymn_path}: No drums were heard" in result.stderr
    assert [path.parent.name for path in tmp_path.glob("*/drums.pdf")] == ["beat"]
    run_cli("transcribe", tmp_path / "beat" / "transcription.json", "--meter", "2/4", "--formats", "json")
    assert "Play 8" in (tmp_path / "beat" / "drums.musicxml").read_text()


def test_importing_the_commands_and_library_loads_no_heavy_dependency():
    script = """
import contextlib, sys, pianoscript.drums
from pianoscript_service.cli.main import main
with contextlib.suppress(SystemExit):
    main(["drums", "--help"])
print({"torch", "onnxruntime", "PIL", "verovio", "sklearn"} & set(sys.modules))
print([name for name in pianoscript.drums.__all__ if not getattr(pianoscript.drums, name)])
"""
    *usage, loaded_modules, missing_names = subprocess.check_output(
        [sys.executable, "-c", script], text=True
    ).splitlines()
    assert {"classify", "style", "map", "read", "train"} <= {line.split()[0] for line in usage if line}
    assert (loaded_modules, missing_names) == ("set()", "[]")
