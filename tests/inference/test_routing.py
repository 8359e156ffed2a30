"""The keyboards model's routing, with a separator that returns the true stems."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import soxr
import torch

from pianoscript.core.performance import Note, Pedal
from pianoscript.inference.builtin.predictor import BuiltinPredictor
from pianoscript.inference.chunking import run_inference
from pianoscript.inference.kong.predictor import KongPredictor
from pianoscript.inference.metrics import compute_note_f1
from pianoscript.inference.predictions import Predictions
from pianoscript.inference.predictor import Predictor
from pianoscript.inference.routing import ModelBundle
from pianoscript.io.audio import TARGET_RMS, open_audio
from pianoscript.models.device import select_device
from pianoscript.models.registry import KONG
from pianoscript.models.stems import Stems
from tests.support import music, synth

DURATION_S, BEATS = 21, music.make_beat_times(32)
KEYS = music.make_hymn_notes(BEATS)
BASS_PITCHES = [36, 40, 43, 42, 41, 45, 48, 44, 43, 38, 31, 35, 36, 36, 31, 28]
BASS = [
    Note("bass", t, t + 0.26, BASS_PITCHES[i // 2 % 16] + 12 * (i % 8 == 7))
    for i, t in enumerate(music.make_beat_times(63, 200))
]
DRUMS = [Note("drums", t, t + 0.2, 42 if i % 2 else 36) for i, t in enumerate(music.make_beat_times(63, 200))]


class SyntheticBand:
    """A synthetic recording, and a separator that returns its true stems."""

    def __init__(self, directory, bass=BASS):
        t = np.arange(DURATION_S * synth.SAMPLE_RATE) / synth.SAMPLE_RATE
        parts = {
            "drums": synth.render_notes(DRUMS, synth.synthesize_drum, DURATION_S),
            "bass": synth.render_notes(bass, synth.synthesize_bass, DURATION_S),
            "other": synth.render_notes(KEYS, synth.synthesize_piano, DURATION_S),
            "vocals": 0.05 * np.sin(2 * np.pi * 523 * t + 4 * np.sin(2 * np.pi * 5 * t)).astype(np.float32),
        }
        mix = sum(parts.values())
        self.audio = open_audio(synth.save_wav(directory / "band.wav", mix))
        self.stems = {name: torch.from_numpy(part * (TARGET_RMS / mix.std())) for name, part in parts.items()}

    def separate(self, blocks):
        offset = 0
        for block in blocks:
            other, bass = (self.stems[name][offset : offset + len(block)] for name in ("other", "bass"))
            yield Stems(other + bass, bass)
            offset += len(block)


class RecordingPredictor(Predictor):
    """Records its input, and returns the keyboard's and the bass player's notes, as Kong's network should."""

    def __init__(self, predictor):
        self._stream, self.samples = predictor.create_stream(), []

    def create_stream(self):
        return self

    def feed(self, samples):
        self.samples.append(samples)
        self._stream.feed(samples)

    def finish(self):
        duplicated_bass = [replace(note, part="keys", onset_s=note.onset_s + 0.01) for note in BASS]
        return Predictions(keys=KEYS + duplicated_bass, pedals=[Pedal(1, 2)])


@pytest.fixture(scope="module")
def builtin():
    return BuiltinPredictor(select_device("cpu"))


@pytest.fixture(scope="module")
def result(tmp_path_factory, checkpoints, builtin):
    band = SyntheticBand(tmp_path_factory.mktemp("band"))
    kong = RecordingPredictor(KongPredictor(checkpoints / KONG["keyboards"].name, select_device("cpu")))
    return band, kong, run_inference(band.audio, ModelBundle("keyboards", builtin, kong, band.separate))


def select_part(performance, name):
    return [note for note in performance.notes if note.part == name]


def test_exactly_other_and_bass_reach_the_kong_network(result):
    band, kong, _ = result
    expected = soxr.resample((band.stems["other"] + band.stems["bass"]).numpy(), synth.SAMPLE_RATE, 16000)
    np.testing.assert_allclose(torch.cat(kong.samples), expected, atol=1e-5)


def test_the_extractor_decodes_the_bass_stem_as_one_line(result):
    line = select_part(result[2], "bass")
    assert compute_note_f1(BASS, line) >= 0.97
    assert all(a.offset_s <= b.onset_s for a, b in pairwise(line))


def test_a_note_detected_by_both_is_written_once(result):
    merged = result[2].pitched_notes
    duplicates = [
        (a, b)
        for a in merged
        for b in merged
        if a is not b and a.pitch == b.pitch and abs(a.onset_s - b.onset_s) < 0.05
    ]
    assert duplicates == []
    assert compute_note_f1(KEYS + BASS, merged) == 1


def test_pulse_and_drums_come_from_the_mix_and_the_pedal_from_kong(result):
    performance = result[2]
    assert (
        compute_note_f1(
            [n for n in DRUMS if n.pitch == 36], [n for n in select_part(performance, "drums") if n.pitch == 36]
        )
        > 0.9
    )
    assert sum(peak.beat > 0.3 for peak in performance.pulse) >= 16
    assert (performance.model, performance.pedals) == ("keyboards", (Pedal(1, 2),))


def test_leakage_in_an_empty_bass_stem_is_not_a_bass_player(tmp_path, builtin):
    band = SyntheticBand(tmp_path, bass=[])
    band.stems["bass"] = 0.02 * torch.from_numpy(synth.render_notes(BASS, synth.synthesize_bass, DURATION_S))
    performance = run_inference(band.audio, ModelBundle("builtin", builtin, builtin, band.separate))
    assert select_part(performance, "bass") == []
    assert compute_note_f1(KEYS, select_part(performance, "keys")) > 0.9
