"""The songs, their sound and their labels."""

from random import Random

import numpy as np
import pytest
import soundfile
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils.data import default_collate

from pianoscript.core.constants import SAMPLE_RATE
from pianoscript.core.performance import Note
from pianoscript.inference.builtin.postprocessing import BandPostprocessor
from pianoscript.inference.metrics import compute_note_f1
from pianoscript.models.builtin.activations import Activations
from pianoscript.training.augmentation import MixAugmenter
from pianoscript.training.builtin.clips import CLIP_SAMPLES, SAMPLE_SCALE, ClipDataset
from pianoscript.training.builtin.loss import build_targets
from pianoscript.training.datasets.assets import KEYS, AssetLibrary, ScoreAsset, write_scores
from pianoscript.training.datasets.prepare import AssetSource, load_sources
from pianoscript.training.synthesis.audio import instruments
from pianoscript.training.synthesis.audio.effects import pitch_to_hz
from pianoscript.training.synthesis.audio.tonewheel import render_organ
from pianoscript.training.synthesis.composition.band import arrange_band
from pianoscript.training.synthesis.multitrack import Stem, render_clip

NO_ASSETS = AssetLibrary()


def measure_level(wave, pitch):
    """Return the strongest partial within a third of a semitone of `pitch`, relative to the strongest of all."""
    spectrum, hz = np.abs(np.fft.rfft(wave * np.hanning(len(wave)))), np.fft.rfftfreq(len(wave), 1 / SAMPLE_RATE)
    return spectrum[np.abs(hz / pitch_to_hz(pitch) - 1) < 0.02].max() / spectrum.max()


@settings(max_examples=60)
@given(st.integers(0, 10**9))
def test_every_part_can_be_played(seed):
    band = arrange_band(Random(seed), NO_ASSETS, 8)
    for notes in (band.first.notes, band.second.notes, band.bass):
        offsets_s = {}
        for note in notes:
            assert 21 <= note.pitch <= 108
            assert offsets_s.get(note.pitch, -9) < note.onset_s < note.offset_s
            offsets_s[note.pitch] = note.offset_s
    assert set(band.downbeats_s) <= set(band.beats_s)


def test_the_second_organ_plays_high_short_and_fast_as_well_as_held():
    bands = [arrange_band(Random(seed), NO_ASSETS, 8) for seed in range(60)]
    organs = [band.second.notes for band in bands if band.second.instrument == "organ"]
    notes = [note for part in organs for note in part]
    lengths_s = np.array([note.offset_s - note.onset_s for note in notes])
    assert np.mean([note.pitch > 76 for note in notes]) > 0.2
    assert min((lengths_s < 0.15).mean(), (lengths_s > 0.5).mean()) > 0.08
    assert any(
        len({round(n.onset_s, 2) for n in part if 0 <= n.onset_s - a.onset_s < 0.4}) > 8
        for part in organs
        for a in part
    )


@pytest.mark.parametrize("patch", [instruments.create_string_piano, instruments.create_tine_piano])
def test_a_note_sounds_at_its_pitch_from_its_onset_until_it_is_damped(patch):
    rng = np.random.default_rng(1)
    wave = instruments.render_notes(
        rng, patch(rng), instruments.VoiceSettings(), [Note("keys", 0.5, 1.0, 64)], 2 * SAMPLE_RATE, 0
    )
    assert np.flatnonzero(wave)[0] == pytest.approx(SAMPLE_RATE // 2, abs=4)
    assert (
        measure_level(wave[SAMPLE_RATE // 2 : SAMPLE_RATE], 64)
        > 0.3
        > 100 * measure_level(wave[SAMPLE_RATE // 2 : SAMPLE_RATE], 52)
    )
    assert np.abs(wave[round(1.2 * SAMPLE_RATE) :]).max() == 0


def test_the_organ_mostly_sounds_an_octave_under_its_key():
    waves = [
        render_organ(np.random.default_rng(seed), [Note("keys", 0, 1, 72)], SAMPLE_RATE, 0.0) for seed in range(20)
    ]
    assert sum(measure_level(wave, 60) > 0.2 for wave in waves) >= 16
    assert all(measure_level(wave, 48) < 0.05 for wave in waves)


def test_a_name_gives_one_clip_and_a_seed_one_mix():
    clip, same_clip, other_clip = (render_clip(NO_ASSETS, name, 4) for name in ("a", "a", "b"))
    assert np.array_equal(clip.stems, same_clip.stems)
    assert not np.array_equal(clip.stems, other_clip.stems)
    augmenter = MixAugmenter(NO_ASSETS, 4 * SAMPLE_RATE, torch.device("cpu"))
    stems = torch.from_numpy(clip.stems).expand(4, -1, -1)
    mixes = [augmenter.mix(stems, seed)[0] for seed in (1, 2, 1)]
    assert torch.equal(mixes[0], mixes[2])
    assert not torch.equal(mixes[0], mixes[1])
    assert mixes[0].square().mean(1).tolist() == pytest.approx([1] * 4, abs=0.01)


def test_mixing_preserves_the_time_of_a_click_and_mutes_inactive_stems():
    stems = torch.zeros(24, len(Stem), 2 * SAMPLE_RATE)
    stems[:, Stem.DRUMS, SAMPLE_RATE] = 200
    audio, active_stems = MixAugmenter(NO_ASSETS, 2 * SAMPLE_RATE, torch.device("cpu")).mix(stems, 0)
    loud = audio.abs() > 0.2 * audio.abs().amax(1, keepdim=True)
    on_time = (loud.int().argmax(1) - SAMPLE_RATE).abs() < SAMPLE_RATE // 50
    assert torch.equal(on_time, active_stems[:, Stem.DRUMS] > 0)
    assert 0 < on_time.sum() < 24


@pytest.mark.parametrize("index", range(4))
def test_the_labels_decode_to_the_notes_that_were_played(index):
    clips = default_collate([ClipDataset(NO_ASSETS, "test")[index]])
    active_stems = torch.tensor([[1.0, index % 2, 1, 1, 1, 1, 1, 1]])
    clip = render_clip(NO_ASSETS, f"test {index}", CLIP_SAMPLES / SAMPLE_RATE)
    assert np.abs(clips.stems[0].numpy() / SAMPLE_SCALE - clip.stems).mean() < 1e-3
    targets, postprocessor = build_targets(clips, active_stems), BandPostprocessor()
    instrument = torch.nn.functional.one_hot(targets.instrument[0], 4)
    keys = torch.cat(
        [targets.notes[0, ..., :4], targets.velocity[0, ..., None], instrument, targets.notes[0, ..., 4:]], 2
    )
    postprocessor.feed(Activations.from_outputs(keys, targets.events[0]))
    predictions = postprocessor.finish()

    def select_interior(notes):
        return [note for note in notes if 0.1 < note.onset_s < 8.1]

    reference_notes = select_interior(clip.get_pitched_notes(active_stems[0]))
    assert compute_note_f1(reference_notes, select_interior(predictions.keys + predictions.bass)) > 0.97
    assert (
        compute_note_f1(select_interior(n for n in clip.band.drums if n.pitch), select_interior(predictions.drums))
        > 0.97
    )


def test_a_directory_of_samples_becomes_an_instrument_that_plays_in_tune(tmp_path):
    (tmp_path / "samples").mkdir()
    t = np.arange(2 * 44100) / 44100
    for name, pitch in (("C4", 60), ("Fs4", 66)):
        tone = np.sin(2 * np.pi * pitch_to_hz(pitch) * t) * np.exp(-t)
        soundfile.write(tmp_path / "samples" / f"{name}.flac", np.pad(tone / 2, (9000, 0)), 44100)
    source = AssetSource("Samples", "CC0", "", "samples", notes=[{"kind": "ep", "pattern": r"/(?P<note>\w+)\.flac"}])
    assert source.prepare(tmp_path, tmp_path / "assets") == 1
    (sound,) = AssetLibrary.load(tmp_path / "assets").sounds["ep"]
    rng = np.random.default_rng(0)
    tone = instruments.create_sampler(rng, sound, sustains=False)
    wave = instruments.render_notes(
        rng, tone, instruments.VoiceSettings(), [Note("keys", 0, 4, 63)], 4 * SAMPLE_RATE, 0
    )
    assert np.abs(wave[:80]).max() > 0.5
    assert measure_level(wave[:SAMPLE_RATE], 63) == measure_level(wave[3 * SAMPLE_RATE :], 63) == 1


def test_a_written_score_is_stored_and_arranged_in_other_keys(tmp_path):
    beats_s = np.arange(0, 60, 0.5)
    notes = np.array([(at, at + 0.4, pitch, 70, KEYS) for at in beats_s for pitch in (48, 64, 67)])
    write_scores(tmp_path / "hymns.npz", [ScoreAsset(notes, beats_s, beats_s[::4], np.zeros(0))])
    assets = AssetLibrary.load(tmp_path)
    assert assets.scores["hymns"][0].notes == pytest.approx(notes, abs=0.003)
    classes = [{note.pitch % 12 for note in arrange_band(Random(seed), assets, 8).first.notes} for seed in range(150)]
    triads = {root for root in range(12) if {root, (root + 4) % 12, (root + 7) % 12} in classes}
    assert len(triads) > 1


def test_every_source_has_a_licence_and_none_is_reserved_or_non_commercial():
    for source in load_sources():
        assert source.licence
        assert source.get
        assert not any(word in repr(source) for word in ("-NC", "MAPS", "MDB", "GTSinger", "RWC", "TimGM", "setBfree"))
