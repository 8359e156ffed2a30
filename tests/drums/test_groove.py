"""Styles and feel, from drumming whose pattern is known."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pretty_midi
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from pianoscript import InputError, Options
from pianoscript.analysis.groove.clips import extract_hit_clips
from pianoscript.analysis.groove.feel import predict_feel
from pianoscript.analysis.groove.styles import PRIMARY_STYLES
from pianoscript.analysis.model import Analysis, BeatGrid, Swing, Timing
from pianoscript.core.performance import Meter, Note, TimeRange
from pianoscript.drums.groove.classifier import style
from pianoscript.drums.groove.map import EMBEDDING_INDEX
from pianoscript.drums.groove.predictor import load_style_model
from pianoscript.drums.groove.sections import segment_sections
from pianoscript.inference.self_test import EXAMPLE_AUDIO
from pianoscript.io.audio import open_audio
from pianoscript.models.drums.groove.features import COLUMNS, compute_column_edges, compute_mel_power, resample_columns
from tests.support import music, synth
from tests.support.commands import run_cli

KICK, SNARE, HAT, PEDAL, RIDE = 36, 38, 42, 44, 51
EIGHTHS = np.arange(0, 4, 0.5)
ROCK = {KICK: [0, 2, 2.5], SNARE: [1, 3], HAT: EIGHTHS}
JAZZ = {RIDE: [0, 1, 1.67, 2, 3, 3.67], PEDAL: [1, 3], SNARE: [1.67]}
SAMBA = {
    KICK: [0, 0.75, 1, 1.75, 2, 2.75, 3, 3.75],
    SNARE: [0, 0.5, 1.25, 2.25, 2.75, 3.5],
    PEDAL: [0.5, 1.5, 2.5, 3.5],
}


def make_pattern_notes(pattern, bpm, bars=12, first_bar=0):
    beats = [(4 * (first_bar + bar) + offset, key) for bar in range(bars) for key in pattern for offset in pattern[key]]
    return [Note("drums", beat * 60 / bpm, beat * 60 / bpm + 0.1, key, 90) for beat, key in sorted(beats)]


def make_timing(bpm, bars=12, meter="4/4", **fields):
    beats = Meter.parse(meter).beats
    grid = BeatGrid(tuple(music.make_beat_times(4 * bars, bpm, 0)))
    return replace(Timing(grid, Meter.parse(meter), tuple(range(0, 4 * bars, beats))), **fields)


def classify_feel(notes, timing):
    return predict_feel(music.make_performance(notes), Analysis(timing, (), ()))


def save_drum_midi(path, notes, bpm):
    midi, track = pretty_midi.PrettyMIDI(initial_tempo=bpm), pretty_midi.Instrument(0, is_drum=True)
    track.notes = [pretty_midi.Note(n.velocity, n.pitch, n.onset_s, n.offset_s) for n in notes]
    midi.instruments.append(track)
    midi.write(str(path))
    return path


def synthesize_drum(note, times_s):
    noise = np.random.default_rng(note.pitch).normal(size=len(times_s) + 1)
    if note.pitch == SNARE:
        return (np.sin(2 * np.pi * 190 * times_s) + 0.4 * noise[1:]) * np.exp(-times_s * 20)
    return 0.1 * np.diff(noise) * np.exp(-times_s * 3) if note.pitch == RIDE else synth.synthesize_drum(note, times_s)


@pytest.mark.parametrize(
    ("pattern", "bpm", "expected"),
    [(ROCK, 120, "Rock/pop feel"), (JAZZ, 160, "Jazz feel"), (SAMBA | {RIDE: SAMBA[SNARE]}, 105, "Latin feel")],
)
def test_a_textbook_beat_gets_its_feel(pattern, bpm, expected):
    assert classify_feel(make_pattern_notes(pattern, bpm), make_timing(bpm)) == expected


def test_no_feel_is_printed_below_the_confidence_threshold():
    rock = make_pattern_notes(ROCK, 120)
    assert classify_feel(rock[: len(rock) // 3], make_timing(120)) is None
    assert classify_feel(rock, make_timing(120, meter="3/4")) is None
    assert classify_feel(rock, make_timing(120, swing=Swing(1, 0.67))) is None
    assert (
        classify_feel(
            make_pattern_notes(ROCK, 120, 6) + make_pattern_notes(JAZZ, 120, 6, first_bar=6), make_timing(120)
        )
        is None
    )
    assert classify_feel(music.make_hymn_notes(music.make_beat_times(48, 120, 0)), make_timing(120)) is None
    assert predict_feel(music.make_performance(rock), None) is None


@settings(max_examples=25)
@given(st.integers(0, 1 << 30), st.integers(1, 400), st.integers(50, 200))
def test_hits_at_random_have_no_feel(seed, count, bpm):
    rng = np.random.default_rng(seed)
    hits = zip(rng.uniform(0, 48 * 60 / bpm, count), rng.integers(20, 82, count).tolist(), strict=True)
    assert classify_feel([Note("drums", time_s, time_s + 0.05, key) for time_s, key in hits], make_timing(bpm)) is None


def test_a_clip_starts_on_every_bar_that_is_drummed_and_whole():
    def get_clip_ranges(notes, timing):
        return [(clip.first_beat, clip.last_beat) for clip in extract_hit_clips(music.make_performance(notes), timing)]

    with_a_rest = make_pattern_notes(ROCK, 120, 3) + make_pattern_notes(ROCK, 120, 2, first_bar=4)
    assert get_clip_ranges(with_a_rest, make_timing(120)) == [(0, 8), (4, 12), (16, 24)]
    assert get_clip_ranges(make_pattern_notes(ROCK, 120, 3), make_timing(120, meter="2/4")) == [(0, 8), (4, 12)]
    assert get_clip_ranges(make_pattern_notes(ROCK, 120, 5), make_timing(120, downbeats=(0, 4, 8, 10, 14, 18)))[:2] == [
        (0, 8),
        (10, 18),
    ]


def test_a_fill_starts_no_section_but_a_new_groove_or_a_long_rest_does():
    clip_styles = ["rock"] * 6 + ["funk"] * 3 + ["rock"] * 6 + ["jazz"] * 12
    starts_s = [2 * bar + (60 if bar > 20 else 0) for bar in range(len(clip_styles))]
    spans = [TimeRange(start_s, start_s + 4) for start_s in starts_s]
    sections = segment_sections(
        spans, np.eye(len(PRIMARY_STYLES))[[PRIMARY_STYLES.index(name) for name in clip_styles]] * 0.8
    )
    assert [(s.start_s, s.end_s, s.styles[0].style) for s in sections] == [
        (0, 30, "rock"),
        (30, 44, "jazz"),
        (102, 116, "jazz"),
    ]


@settings(max_examples=15)
@given(st.lists(st.integers(0, 8000), max_size=6))
def test_the_spectrum_does_not_depend_on_how_the_stream_is_cut(cuts):
    wave = np.random.default_rng(0).standard_normal(8000, np.float32)
    assert torch.allclose(compute_mel_power(np.split(wave, sorted(cuts))), compute_mel_power([wave]), rtol=1e-4)


@settings(max_examples=15)
@given(st.floats(2, 8), st.integers(0, 7))
def test_a_beat_falls_in_its_own_column_at_any_tempo(length_s, beat):
    wave = np.zeros(10 * 16000, np.float32)
    wave[round((1 + length_s * beat / 8) * 16000)] = 1
    assert (
        resample_columns(compute_mel_power([wave]), compute_column_edges(1, 1 + length_s)).sum(0).argmax()
        == 1 + beat * COLUMNS // 8
    )


@pytest.mark.parametrize(("pattern", "bpm", "name"), [(ROCK, 120, "rock"), (JAZZ, 160, "jazz")])
def test_the_cnn_names_a_beat_under_a_piano_and_finds_neighbours_of_its_style(tmp_path, pattern, bpm, name):
    hits, timing = make_pattern_notes(pattern, bpm, 3), make_timing(bpm)
    ringing = [replace(hit, offset_s=hit.onset_s + 0.5) for hit in hits]
    audio = synth.render_notes(ringing, synthesize_drum, 7) + 0.2 * synth.render_notes(
        music.make_hymn_notes(music.make_beat_times(12, bpm, 0)), synth.synthesize_piano, 7
    )
    clips = [(clip, timing.grid) for clip in extract_hit_clips(music.make_performance(hits), timing)]
    probabilities, neighbours = load_style_model().predict_styles(
        open_audio(synth.save_wav(tmp_path / "a.wav", audio)), clips
    )
    assert [PRIMARY_STYLES[best] for best in probabilities.argmax(1)] == [name, name]
    embedding_index = json.loads(EMBEDDING_INDEX.read_bytes())
    assert len(embedding_index["points"]["style"]) == len(load_style_model().reference_embeddings)
    assert any(
        embedding_index["styles"][embedding_index["points"]["style"][point]].startswith(name) for point in neighbours[0]
    )


def test_a_range_of_a_recording_is_reported_in_the_recording_s_time(models):
    groove = style(EXAMPLE_AUDIO, Options(start_s=12, end_s=22, model="keyboards"), models=models)
    assert groove.heard_from == "audio"
    assert all(12 <= clip.start_s < clip.end_s <= 22 and clip.neighbours for clip in groove.clips)
    assert "single gospel beat" in groove.caveat
    assert any("3/4" in warning for warning in groove.warnings)


def test_the_command_follows_a_change_of_style_in_midi(tmp_path):
    path = save_drum_midi(
        tmp_path / "two.mid", make_pattern_notes(ROCK, 150, 10) + make_pattern_notes(JAZZ, 150, 10, first_bar=10), 150
    )
    lines = run_cli("drums", "style", path).stdout.splitlines()
    assert [line.split()[3] for line in lines[2:4]] == ["Rock", "Jazz"]
    assert "single gospel beat" in lines[-1]
    document = json.loads(run_cli("drums", "style", path, "--json").stdout)
    assert document == style(path).to_json()
    assert document["sections"][1]["start_s"] == pytest.approx(16, abs=1.7)


def test_it_says_when_there_are_no_drums_or_too_few(tmp_path):
    with pytest.raises(InputError, match="No drums were heard"):
        style(music.save_midi(tmp_path / "hymn.mid", music.make_hymn_notes(music.make_beat_times(16))))
    with pytest.raises(InputError, match="two whole bars"):
        style(save_drum_midi(tmp_path / "bar.mid", make_pattern_notes(ROCK, 100, 1), 100))


def test_the_feel_and_the_map_need_no_torch():
    program = (
        "import sys, pianoscript.analysis.groove.feel, pianoscript.drums.groove.map; print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "False"
