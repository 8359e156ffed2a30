"""Beats, meter, keys and rubato, from performances with known timing."""

import random
from dataclasses import replace

import numpy as np
import pytest
from mir_eval.beat import f_measure

from pianoscript.analysis.model import BeatGrid
from pianoscript.pipeline import build_transcription
from pianoscript.training.synthesis.composition.song import compose_song
from pianoscript.transcription import TranscriptionInput
from tests.support.music import PROGRESSION, make_beat_times, make_chord, make_hymn_notes, make_performance


def run_analysis(detected):
    return build_transcription(TranscriptionInput("Test", detected)).analysis


RITARDANDO_BEATS_S = list(0.5 + np.cumsum([0] + [60 / 72] * 26 + [60 / 72 * 1.05**n for n in range(1, 7)]))


@pytest.mark.parametrize("pulse", [RITARDANDO_BEATS_S, ()], ids=["with a pulse", "from notes alone"])
def test_barlines_follow_a_final_ritardando(pulse):
    timing = run_analysis(make_performance(make_hymn_notes(RITARDANDO_BEATS_S), pulse)).timing
    assert timing.grid.to_seconds(timing.downbeats)[:8] == pytest.approx(RITARDANDO_BEATS_S[:-1:4], abs=0.03)
    assert round(timing.grid.tempo_bpm) == 72
    assert [(passage.kind, passage.start) for passage in timing.passages] == [("rit.", 26)]


def test_beats_that_the_network_missed_are_interpolated():
    beats = make_beat_times(32)
    detected = make_performance(make_hymn_notes(beats), beats[:12] + beats[16:])
    assert run_analysis(detected).timing.grid.times_s == pytest.approx(beats, abs=0.03)


@pytest.mark.parametrize(
    ("beats_per_bar", "subdivisions", "meter"),
    [(4, 2, "4/4"), (3, 2, "3/4"), (2, 2, "2/4"), (3, 3, "9/8"), (2, 3, "6/8"), (4, 3, "12/8")],
)
def test_the_meter_comes_from_the_downbeats_and_the_subdivision(beats_per_bar, subdivisions, meter):
    beats = make_beat_times(24, 66)
    subdivision_notes = [
        n for t in make_beat_times(24 * subdivisions - 1, 66 * subdivisions) for n in make_chord([79], t, t + 0.2)
    ]
    assert (
        str(
            run_analysis(
                make_performance(make_hymn_notes(beats, beats_per_bar) + subdivision_notes, beats, beats_per_bar)
            ).timing.meter
        )
        == meter
    )


def test_a_waltz_is_detected_from_its_notes():
    assert str(run_analysis(make_performance(make_hymn_notes(make_beat_times(36), 3))).timing.meter) == "3/4"


@pytest.mark.parametrize(
    ("transpose", "name"), [(0, "C major"), (1, "Db major"), (-4, "Ab major"), (6, "Gb major"), (4, "E major")]
)
def test_keys_use_the_conventional_enharmonic_spelling(transpose, name):
    assert [
        str(change.key)
        for change in run_analysis(make_performance(make_hymn_notes(make_beat_times(32), transpose=transpose))).keys
    ] == [name]


def test_half_step_modulations_give_three_keys():
    beats = make_beat_times(96)
    notes = [
        note for verse in range(3) for note in make_hymn_notes(beats[32 * verse : 32 * verse + 33], transpose=verse + 1)
    ]
    keys = run_analysis(make_performance(notes, beats)).keys
    assert [(change.beat, str(change.key)) for change in keys] == [(0, "Db major"), (32, "D major"), (64, "Eb major")]


def test_the_grid_extrapolates_past_both_ends():
    grid = BeatGrid((1.0, 2.0, 4.0))
    assert grid.to_beats([0, 1.5, 3, 6]).tolist() == [-1, 0.5, 1.5, 3]
    assert grid.to_seconds([-1, 0.5, 1.5, 3]).tolist() == [0, 1.5, 3, 6]


HELD_OUT_SEEDS = range(100_000, 100_005)


@pytest.mark.parametrize(
    "feel", ["ballad", "praise", "swing16", "shuffle", "shout", "waltz", "twelve-eight", "six-eight", "nine-eight"]
)
def test_each_feel_has_the_correct_tempo_and_meter_from_notes_alone(feel):
    """Doubled or halved tempos count as errors. One of the five songs may be wrong."""
    correct_count = 0
    for song in (compose_song(seed, 50, feel) for seed in HELD_OUT_SEEDS):
        timing = run_analysis(make_performance(list(song.notes))).timing
        beats_match = f_measure(np.array(song.grid.times_s), np.array(timing.grid.times_s)) > 0.9
        if beats_match and timing.meter == song.feel.meter:
            correct_count += 1
    assert correct_count >= 4


def test_an_irregular_bar_gets_a_time_signature():
    beats = make_beat_times(34)
    notes = make_hymn_notes(beats[:17]) + make_hymn_notes(beats[16:19], 2, transpose=7) + make_hymn_notes(beats[18:])
    detected = make_performance(notes, beats)
    downbeats = (0, 4, 8, 12, 16, 18, 22, 26, 30)
    pulse = [replace(peak, downbeat=0.9 if i in downbeats else 0.0) for i, peak in enumerate(detected.pulse)]
    score = build_transcription(TranscriptionInput("Test", replace(detected, pulse=tuple(pulse)))).score
    assert [str(bar.meter) for bar in score.bars] == ["4/4"] * 4 + ["2/4"] + ["4/4"] * 4


def test_free_playing_is_marked_rubato_and_its_chords_fall_on_beats():
    rng, time_s, notes = random.Random(3), 0.5, []
    for index in range(24):
        notes += make_chord(PROGRESSION[index % 4], time_s, (time_s := time_s + rng.uniform(0.5, 3.2)) - 0.03)
    score = build_transcription(
        TranscriptionInput("Test", make_performance(notes + make_hymn_notes(make_beat_times(48, 90, time_s))))
    ).score
    assert [direction.text for direction in score.directions] == ["Rubato", "a tempo"]
    assert np.mean([score.placements[note].beat % 1 == 0 for note in notes]) > 0.9
