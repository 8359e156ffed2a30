"""Long recordings: chunks, resuming, skipping, and tuning."""

import numpy as np
import pytest
import soundfile
import soxr

from pianoscript.core.constants import SAMPLE_RATE
from pianoscript.inference import chunking
from pianoscript.inference.builtin.predictor import BuiltinPredictor
from pianoscript.inference.chunk_cache import ChunkCache
from pianoscript.inference.metrics import compute_note_f1
from pianoscript.inference.routing import ModelBundle
from pianoscript.inference.self_test import EXAMPLE_AUDIO, EXAMPLE_NOTES
from pianoscript.io.audio import open_audio
from pianoscript.io.midi_file import read_midi
from pianoscript.models.device import select_device
from tests.support import music, synth


class CountingPredictor(BuiltinPredictor):
    """The built-in model, which counts the seconds of audio that it is fed."""

    def __init__(self):
        super().__init__(select_device("cpu"))
        self.fed_s = 0

    def create_stream(self):
        stream = super().create_stream()
        feed = stream.feed

        def count_and_feed(samples):
            self.fed_s += len(samples) / SAMPLE_RATE
            feed(samples)

        stream.feed = count_and_feed
        return stream


@pytest.fixture
def bundle(monkeypatch):
    monkeypatch.setattr(chunking, "CHUNK_DURATION_S", 10)
    predictor = CountingPredictor()
    return ModelBundle("builtin", predictor, predictor)


def test_chunked_inference_matches_a_single_pass(example, bundle):
    performance, expected = chunking.run_inference(open_audio(EXAMPLE_AUDIO), bundle), example.performance
    assert bundle.builtin.fed_s > expected.end_s + 2 * chunking.CHUNK_OVERLAP_S
    assert compute_note_f1(expected.pitched_notes, performance.pitched_notes) > 0.98
    assert len(performance.pedals) == pytest.approx(len(expected.pedals), abs=2)
    assert np.diff([peak.time_s for peak in performance.pulse]).min() > 0


def test_a_chord_held_through_several_chunks_is_struck_once(tmp_path, bundle):
    samples = synth.render_notes(music.make_chord([56, 60, 63, 67], 0.5, 39), synth.synthesize_organ, 40)
    notes = chunking.run_inference(open_audio(synth.save_wav(tmp_path / "held.wav", samples)), bundle).pitched_notes
    assert all(note.onset_s < 1 for note in notes)
    assert {56, 60, 63, 67} <= {note.pitch for note in notes if note.offset_s > 38.5}


def test_an_interrupted_recording_resumes_after_its_last_complete_chunk(tmp_path, bundle):
    def interrupt_near_end(step):
        if step.fraction > 0.8:
            raise KeyboardInterrupt

    audio, cache = open_audio(EXAMPLE_AUDIO), ChunkCache(tmp_path / "chunks", "these weights")
    expected = chunking.run_inference(audio, bundle)
    total_fed_s = bundle.builtin.fed_s
    with pytest.raises(KeyboardInterrupt):
        chunking.run_inference(audio, bundle, interrupt_near_end, cache)
    bundle.builtin.fed_s = 0
    assert chunking.run_inference(audio, bundle, cache=cache) == expected
    assert 0 < bundle.builtin.fed_s < total_fed_s / 3

    next(cache.directory.iterdir()).write_text('{"keys": [{"par')
    assert chunking.run_inference(audio, bundle, cache=cache) == expected


def test_a_large_network_skips_audio_without_music(tmp_path):
    notes, keyboard_predictor = music.make_hymn_notes(music.make_beat_times(8, start_s=30)), CountingPredictor()
    samples = synth.render_notes(notes, synth.synthesize_piano, 60) + np.random.default_rng(0).normal(
        0, 0.002, 60 * synth.SAMPLE_RATE
    )
    performance = chunking.run_inference(
        open_audio(synth.save_wav(tmp_path / "late.wav", samples)),
        ModelBundle("piano", CountingPredictor(), keyboard_predictor),
    )
    assert keyboard_predictor.fed_s < 15
    assert compute_note_f1(notes, performance.pitched_notes) > 0.95


@pytest.mark.parametrize("cents", [-42, 30])
def test_a_band_out_of_tune_gives_the_same_notes_and_a_warning(tmp_path, models, cents):
    samples, sample_rate = soundfile.read(EXAMPLE_AUDIO, frames=15 * synth.SAMPLE_RATE)
    speed = 2 ** (cents / 1200)
    audio = open_audio(synth.save_wav(tmp_path / "off.wav", soxr.resample(samples, sample_rate * speed, sample_rate)))
    performance = models.run_inference(audio, "builtin")
    reference_notes = [
        music.make_chord([n.pitch], n.onset_s / speed, 99)[0] for n in read_midi(EXAMPLE_NOTES, 0, 15).pitched_notes
    ]
    assert audio.tuning_cents == pytest.approx(cents, abs=6)
    assert compute_note_f1(reference_notes, performance.pitched_notes) > 0.95
    assert ("flat" if cents < 0 else "sharp") in performance.warnings[0]
