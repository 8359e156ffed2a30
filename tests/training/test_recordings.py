"""Real recordings in the training data: their labels, excerpts and splices."""

import numpy as np
import pretty_midi
import pytest
import soundfile
import torch
from torch.utils.data import default_collate

from pianoscript.core.constants import SAMPLE_RATE
from pianoscript.core.performance import Note
from pianoscript.training.builtin.clips import ClipDataset
from pianoscript.training.builtin.loss import build_targets
from pianoscript.training.datasets.assets import AssetLibrary, IsolatedRecording
from pianoscript.training.datasets.prepare import AssetSource
from pianoscript.training.synthesis.audio.recordings import render_excerpt, splice_notes
from pianoscript.training.synthesis.multitrack import Stem


def make_recording(duration_s=30, tuning=0.0):
    """Return sine tones of 0.4 s, one every 0.6 s."""
    rng, wave = np.random.default_rng(0), np.zeros(duration_s * SAMPLE_RATE, np.float32)
    notes = np.array([(t, t + 0.4, rng.integers(57, 70), 80) for t in np.arange(0.5, duration_s - 1, 0.6)])
    for onset_s, _, pitch, _ in notes:
        phases = (
            2 * np.pi * pretty_midi.note_number_to_hz(pitch + tuning) * np.arange(SAMPLE_RATE * 2 // 5) / SAMPLE_RATE
        )
        wave[round(onset_s * SAMPLE_RATE) :][: len(phases)] = np.sin(phases) / 2
    return IsolatedRecording(wave, notes, tuning)


def measure_pitch(wave, start_s, end_s):
    spectrum = np.abs(np.fft.rfft(wave[round(start_s * SAMPLE_RATE) : round(end_s * SAMPLE_RATE)], 4 * SAMPLE_RATE))
    return pretty_midi.hz_to_note_number(spectrum.argmax() / 4)


@pytest.mark.parametrize("seed", range(6))
def test_a_transposed_excerpt_sounds_at_its_labels(seed):
    recording = make_recording([30, 9][seed % 2], tuning=0.3)
    track = render_excerpt(np.random.default_rng(seed), recording, 8 * SAMPLE_RATE, 0.0, 4, [])
    notes = [note for note in track.notes if 0.1 < note.onset_s < 7.5]
    assert len(notes) > 6
    for note in notes:
        assert measure_pitch(track.wave, note.onset_s, note.offset_s) == pytest.approx(note.pitch, abs=0.15)
        assert (
            np.abs(
                track.wave[round((note.onset_s - 0.05) * SAMPLE_RATE) : round((note.onset_s - 0.005) * SAMPLE_RATE)]
            ).max()
            == 0
        )


def test_spliced_notes_follow_the_line_and_outlast_their_source():
    line = [Note("melody", 0.5 + index, 1.4 + index, pitch) for index, pitch in enumerate((60, 62, 67, 64))]
    track = splice_notes(np.random.default_rng(0), make_recording(tuning=-0.2), line, 5 * SAMPLE_RATE, 0.0)
    assert [(note.pitch, note.offset_s) for note in track.notes] == [(note.pitch, note.offset_s) for note in line]
    for note in line:
        assert measure_pitch(track.wave, note.offset_s - 0.2, note.offset_s) == pytest.approx(note.pitch, abs=0.15)


def test_midi_labels_are_aligned_to_their_recording(tmp_path):
    recording, piano = make_recording(), pretty_midi.Instrument(0)
    piano.notes = [
        pretty_midi.Note(80, int(pitch), start - 0.04, end - 0.04) for start, end, pitch, _ in recording.notes
    ]
    midi = pretty_midi.PrettyMIDI(resolution=960)
    midi.instruments.append(piano)
    (tmp_path / "own").mkdir()
    midi.write(str(tmp_path / "own" / "take.mid"))
    decay = np.exp(-12 * ((np.arange(len(recording.wave)) / SAMPLE_RATE - 0.5) % 0.6))
    soundfile.write(tmp_path / "own" / "take.flac", recording.wave * decay, SAMPLE_RATE)
    source = AssetSource("Own", "CC0", "", "own", isolated=[{"kind": "piano", "pattern": "take", "seconds": 60}])
    assert source.prepare(tmp_path, tmp_path / "material") == 1
    (stored,) = AssetLibrary.load(tmp_path / "material").recordings["piano"]
    assert stored.notes[:, [0, 2]] == pytest.approx(recording.notes[:, [0, 2]], abs=0.02)


def test_validation_recordings_are_held_out():
    recordings = [IsolatedRecording(np.zeros(1), tuning=index) for index in range(30)]
    training, validation = (
        {r.tuning for r in half.recordings["piano"]} for half in AssetLibrary(recordings={"piano": recordings}).split()
    )
    assert (len(training), len(validation), training & validation) == (28, 2, set())


def test_a_stem_that_is_not_in_the_mix_has_no_targets():
    clips = default_collate([ClipDataset(AssetLibrary(), "test")[1]])
    for stem, outputs in ((Stem.FIRST, [0, 1]), (Stem.BASS, [2, 3]), (Stem.LEAD, [4, 5]), (Stem.GUITAR, [6, 7])):
        targets = build_targets(clips, torch.eye(len(Stem))[stem][None])
        assert targets.notes.amax((0, 1, 2)).nonzero()[:, 0].tolist() == outputs


def test_an_unlabelled_singer_or_guitar_teaches_only_that_it_is_no_keyboard():
    recordings = [IsolatedRecording(make_recording().wave)]
    dataset = ClipDataset(AssetLibrary(recordings={"singing": recordings, "guitar": recordings}), "test")
    clips = default_collate([dataset[index] for index in range(6)])
    active = torch.zeros(6, len(Stem)).index_fill(1, torch.tensor([Stem.LEAD, Stem.GUITAR]), 1)
    notes = build_targets(clips, active).notes
    assert not notes[..., :4].any()
    assert (notes[..., 4:].amax((1, 2)) < 0).any(0).all()
