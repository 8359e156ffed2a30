"""The metrics, and the command that prints them."""

import shutil

import mir_eval
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pianoscript.core.performance import Note
from pianoscript.evaluation.metrics import count_matches
from pianoscript.inference.metrics import compute_note_f1, merge_unisons
from pianoscript.inference.self_test import EXAMPLE_AUDIO, EXAMPLE_NOTES
from tests.support.commands import run_cli

NOTES = st.lists(
    st.builds(
        lambda index, pitch: Note("keys", index * 0.013, index * 0.013 + 0.2, pitch),
        st.integers(0, 60),
        st.integers(60, 62),
    ),
    min_size=1,
)


def parse_table(output):
    rows = [line for line in output.splitlines()[1:] if not line.startswith("Recordings")]
    return {line[:26].strip(): [None if cell == "-" else float(cell) for cell in line[26:].split()] for line in rows}


def test_each_kind_of_error_is_counted_once():
    reference = [
        Note("keys", 0, 2, 60, instrument="organ"),
        Note("keys", 0, 2, 64, instrument="organ"),
        Note("bass", 0, 1, 36),
    ]
    estimated = [Note("keys", 0.04, 1, 60), Note("keys", 1, 2, 60), Note("keys", 0, 1, 76), Note("keys", 3, 4, 50)]
    figures = count_matches(
        reference, [*estimated, Note("bass", 0, 1, 36), Note("keys", 0.01, 1, 36)]
    ).compute_metrics()
    assert list(figures.values()) == pytest.approx([2 / 5, 2 / 3, 1 / 2, 1 / 2, 1 / 2, 100 / 3, 100 / 3, 1 / 5])


@given(NOTES, NOTES)
def test_note_f1_is_mir_evals(reference, estimated):
    def to_mir_eval(notes):
        notes = merge_unisons(notes)
        return np.array([(note.onset_s, note.offset_s) for note in notes]), mir_eval.util.midi_to_hz(
            np.array([note.pitch for note in notes])
        )

    expected = mir_eval.transcription.precision_recall_f1_overlap(
        *to_mir_eval(reference), *to_mir_eval(estimated), offset_ratio=None
    )[2]
    assert compute_note_f1(reference, estimated) == pytest.approx(expected)


def test_a_directory_is_scored_and_drawn_whatever_else_is_in_it(tmp_path):
    for name in ("$grace$.MP3", "unknown.mp3"):
        shutil.copy(EXAMPLE_AUDIO, tmp_path / name)
    shutil.copy(EXAMPLE_NOTES, tmp_path / "$grace$.mid")
    (tmp_path / "broken.wav").write_text("not sound")
    result = run_cli("evaluate", tmp_path, "--out", tmp_path / "out")
    figures = parse_table(result.stdout)
    assert figures["F1"][0] > 0.95
    assert figures["Organ recall"] == [None]
    assert 0 < figures["Share of re-struck notes"][0] < 1
    assert (result.returncode, "broken.wav is left out" in result.stderr, "models pull piano" in result.stderr) == (
        1,
        True,
        True,
    )
    assert [path.read_bytes()[:4] for path in (tmp_path / "out").iterdir()] == [b"\x89PNG"]


def test_models_are_compared_on_generated_songs(tmp_path, checkpoints):
    result = run_cli(
        "evaluate", "--songs=3", "--model=builtin", "--model=piano", "--out", tmp_path, checkpoints=checkpoints
    )
    builtin, random_weights = parse_table(result.stdout)["F1"]
    assert builtin > 0.6 > 0.3 > random_weights
    builtin, random_weights = parse_table(result.stdout)["Keyboard recall"]
    assert builtin > 0.5 > 0.25 > random_weights  # The bass line, which the left hand may double, is still detected.
