"""The built-in model on sounds whose notes are known."""

from statistics import mean

import numpy as np
import pytest
import soundfile

import pianoscript
from pianoscript import Models, Options
from pianoscript.inference.builtin.predictor import BUILTIN_WEIGHTS_PATH
from pianoscript.inference.metrics import compute_note_f1
from pianoscript.inference.self_test import EXAMPLE_AUDIO, EXAMPLE_NOTES
from pianoscript.io.midi_file import read_midi
from pianoscript.serialization.writer import serialize_transcription
from tests.support import music, synth

REFERENCE = read_midi(EXAMPLE_NOTES)


@pytest.fixture
def transcribe_samples(tmp_path, models):
    return lambda samples: pianoscript.transcribe(synth.save_wav(tmp_path / "sound.wav", samples), models=models)


@pytest.mark.parametrize(("part", "min_f1"), [("keys", 0.95), ("bass", 0.97)])
def test_each_part_of_the_example_is_detected(example, part, min_f1):
    expected_notes, detected_notes = (
        [note for note in p.notes if note.part == part] for p in (REFERENCE, example.performance)
    )
    assert compute_note_f1(expected_notes, detected_notes) >= min_f1


def test_the_example_is_a_piano_with_drums_and_pedal_in_a_flat_and_three_four(example):
    performance, analysis = example.performance, example.analysis
    assert mean(note.instrument == "piano" for note in performance.notes if note.part == "keys") > 0.95
    assert sum(note.part == "drums" and note.pitch == 36 for note in performance.notes) == pytest.approx(16, abs=2)
    assert mean(any(abs(a.up_s - b.up_s) < 0.2 for b in performance.pedals) for a in REFERENCE.pedals) > 0.8
    assert ([str(k.key) for k in analysis.keys], str(analysis.timing.meter), example.score.tempo_bpm) == (
        ["Ab major"],
        "3/4",
        84,
    )
    assert example.score.bars[0].is_pickup


def test_a_time_range_keeps_the_recordings_clock_and_repeats_exactly(models):
    first, second = (
        pianoscript.transcribe(EXAMPLE_AUDIO, Options(start_s=9.7, end_s=18), models=m)
        for m in (models, Models(device="cpu"))
    )
    assert (
        compute_note_f1(
            [note for note in REFERENCE.pitched_notes if 9.7 < note.onset_s < 18], first.performance.pitched_notes
        )
        > 0.9
    )
    assert max(note.offset_s for note in first.performance.notes) <= 18
    assert serialize_transcription(first) == serialize_transcription(second)


def test_float32_matches_the_default_precision(example):
    full = pianoscript.transcribe(EXAMPLE_AUDIO, models=Models(device="cpu", full_precision=True))
    assert compute_note_f1(example.performance.pitched_notes, full.performance.pitched_notes) > 0.99


def test_a_leslie_chord_held_across_many_windows_is_one_tied_chord(transcribe_samples):
    result = transcribe_samples(
        synth.render_notes(music.make_chord([56, 60, 63, 67], 0.5, 29), synth.synthesize_organ, 30)
    )
    notes = result.performance.pitched_notes
    assert {56, 60, 63, 67} <= {note.pitch for note in notes if note.offset_s > 28.8 and note.instrument == "organ"}
    assert all(note.onset_s == pytest.approx(0.5, abs=0.05) for note in notes)
    assert len({chord.start for line, _ in result.score.lines.values() for chord in line}) == 1
    assert result.performance.pedals == ()


def test_a_chord_at_time_zero_and_a_note_held_to_the_last_sample_are_kept(transcribe_samples):
    expected_notes = music.make_chord([48, 64, 67], 0, 1) + music.make_chord([72], 1.5, 3)
    notes = transcribe_samples(synth.render_notes(expected_notes, synth.synthesize_piano, 3)).performance.pitched_notes
    assert compute_note_f1(expected_notes, notes) == 1
    assert notes[-1].offset_s == pytest.approx(3, abs=0.05)


def test_a_soft_chord_has_lower_velocities_than_a_loud_one(transcribe_samples):
    expected_notes = music.make_chord([48, 64, 67], 0.5, 1.5, velocity=45) + music.make_chord(
        [48, 64, 67], 2, 3, velocity=110
    )
    notes = transcribe_samples(synth.render_notes(expected_notes, synth.synthesize_piano, 4)).performance.pitched_notes
    soft, loud = (mean(note.velocity for note in notes if abs(note.onset_s - t) < 0.05) for t in (0.5, 2))
    assert loud > soft + 15


def test_the_last_loop_of_a_clip_reads_like_the_first(transcribe_samples):
    clip = soundfile.read(EXAMPLE_AUDIO, frames=10 * synth.SAMPLE_RATE)[0]
    notes = transcribe_samples(np.tile(clip, (6, 1))).performance.pitched_notes
    last = [music.make_chord([n.pitch], n.onset_s - 50, n.offset_s - 50)[0] for n in notes if n.onset_s >= 50]
    assert compute_note_f1([note for note in notes if note.onset_s < 10], last) > 0.95


def test_the_weights_fit_in_the_package():
    assert BUILTIN_WEIGHTS_PATH.stat().st_size < 10_000_000
