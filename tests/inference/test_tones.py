"""Music is found from the signal, also where the built-in model detects nothing."""

import numpy as np
import pytest
import soxr
import torch

from pianoscript.analysis.song_segmentation import find_songs
from pianoscript.core.constants import SAMPLE_RATE
from pianoscript.inference.chunking import run_inference
from pianoscript.inference.predictions import Predictions
from pianoscript.inference.routing import ModelBundle
from pianoscript.inference.tones import find_tonal_ranges
from pianoscript.io.audio import open_audio
from tests.support import music, synth


class EmptyPredictor:
    """Detects nothing, and counts the seconds of audio that it is fed."""

    fed_s = 0

    def create_stream(self):
        return self

    def feed(self, samples):
        self.fed_s += len(samples) / SAMPLE_RATE

    def finish(self):
        return Predictions()


def make_noise(duration_s, rms):
    return np.random.default_rng(0).normal(0, rms, duration_s * SAMPLE_RATE)


def test_a_quiet_organ_prelude_that_the_builtin_model_misses_reaches_the_large_network_and_is_a_song(tmp_path):
    notes = music.make_hymn_notes(music.make_beat_times(20, 60, start_s=10))
    prelude = soxr.resample(synth.render_notes(notes, synth.synthesize_organ, 40), synth.SAMPLE_RATE, SAMPLE_RATE)
    samples = np.concatenate([0.05 * prelude + make_noise(40, 1e-4), make_noise(60, 0.1)])
    audio, large_predictor = open_audio(synth.save_wav(tmp_path / "a.wav", samples, SAMPLE_RATE)), EmptyPredictor()
    performance = run_inference(audio, ModelBundle("piano", EmptyPredictor(), large_predictor))
    assert large_predictor.fed_s == pytest.approx(34, abs=1.5)
    (song,) = find_songs(performance)
    assert (song.start_s, song.end_s) == pytest.approx((10, 30), abs=1.5)


def test_mains_hum_and_gliding_pitch_are_not_tonal():
    time_s = np.arange(70 * SAMPLE_RATE) / SAMPLE_RATE
    hum = sum(0.01 * np.sin(2 * np.pi * 60 * harmonic * time_s) for harmonic in range(1, 8))
    phase = 2 * np.pi * np.cumsum(130 + 100 * (time_s * 3 % 1)) / SAMPLE_RATE
    voice = sum(0.03 * np.sin(harmonic * phase) for harmonic in range(1, 8)) * (time_s > 35)
    assert find_tonal_ranges(torch.from_numpy(hum + voice + make_noise(70, 1e-3)).float()) == []


@pytest.mark.parametrize("sample_count", [1, SAMPLE_RATE // 2])
def test_a_short_silence_has_no_range(sample_count):
    assert find_tonal_ranges(torch.zeros(sample_count)) == []
