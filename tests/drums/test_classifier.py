"""Classification of one-shot drum samples."""

import json

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

from pianoscript import InputError
from pianoscript.drums.classifier import classify
from pianoscript.inference.self_test import EXAMPLE_AUDIO, EXAMPLE_NOTES
from pianoscript.training.config import TrainingConfig
from pianoscript.training.datasets import prepare
from pianoscript.training.drums.samples.dataset import read_one_shots
from pianoscript.training.drums.samples.trainer import compare_models
from pianoscript_service.cli.main import main
from tests.support.synth import SAMPLE_RATE, save_wav


def synthesize_hit(drum, seed=0):
    rng = np.random.default_rng(seed)
    times_s, noise = np.arange(SAMPLE_RATE) / SAMPLE_RATE, rng.normal(size=SAMPLE_RATE)
    hiss = signal.lfilter(*signal.butter(2, 6000, "high", fs=SAMPLE_RATE), noise)

    def synthesize_membrane(hz, decay_s):
        return np.sin(2 * np.pi * hz * rng.uniform(0.9, 1.1) * (times_s + 0.02 * (1 - np.exp(-times_s * 50)))) * np.exp(
            -times_s / decay_s
        )

    waves = {
        "kick": synthesize_membrane(50, 0.06),
        "snare": synthesize_membrane(190, 0.03) + 0.4 * noise * np.exp(-times_s / 0.05),
        "hi_hat_closed": hiss * np.exp(-times_s / 0.02),
        "tom": synthesize_membrane(130, 0.25),
    }
    return 0.5 * waves[drum] / np.abs(waves[drum]).max()


@pytest.mark.parametrize("drum", ["kick", "snare", "hi_hat_closed", "tom"])
def test_a_plain_hit_is_classified(tmp_path, drum):
    sample = classify(save_wav(tmp_path / "hit.wav", synthesize_hit(drum)))
    assert sample.drum == next(iter(sample.probabilities)) == drum
    assert (len(sample.probabilities), sum(sample.probabilities.values())) == (7, pytest.approx(1, abs=0.001))


@settings(max_examples=12, deadline=None, derandomize=True)
@given(
    st.sampled_from(["kick", "snare", "hi_hat_closed"]),
    st.sampled_from([22050, 44100, 48000, 96000]),
    st.floats(0.01, 1.9),
    st.floats(0, 3),
    st.floats(0.2, 1),
    st.sampled_from([(1,), (1, 1), (0, 1), (1, -1)]),
)
def test_rate_gain_silence_length_and_wiring_do_not_change_the_class(
    tmp_path_factory, drum, rate, gain, lead_s, length_s, channels
):
    wave = np.pad(
        soxr.resample(synthesize_hit(drum)[: round(length_s * SAMPLE_RATE)], SAMPLE_RATE, rate),
        (round(lead_s * rate), 0),
    )
    path = save_wav(tmp_path_factory.mktemp("hit") / "hit.wav", gain * np.outer(wave, channels), rate, "PCM_24")
    assert classify(path).drum == drum


def test_what_is_not_one_hit_is_refused_with_the_reason(tmp_path):
    (tmp_path / "empty.wav").touch()
    (tmp_path / "words.wav").write_text("not a sound")
    reasons = {
        save_wav(
            tmp_path / "beat.wav", np.concatenate([synthesize_hit("kick"), synthesize_hit("snare")])
        ): "several hits",
        save_wav(tmp_path / "long.wav", np.pad(synthesize_hit("kick"), (0, 31 * SAMPLE_RATE))): "limit of 30 seconds",
        save_wav(tmp_path / "silent.wav", np.zeros(SAMPLE_RATE)): "silent",
        tmp_path / "empty.wav": "empty",
        tmp_path / "words.wav": "not",
        tmp_path / "nowhere.wav": "no such file",
        EXAMPLE_NOTES: "MIDI",
        EXAMPLE_AUDIO: "transcribe it",
    }
    for path, reason in reasons.items():
        with pytest.raises(InputError, match=reason):
            classify(path)


def test_the_command_classifies_each_sample_and_continues_after_an_invalid_one(tmp_path, capsys):
    paths = [
        tmp_path / "nowhere.wav",
        *(save_wav(tmp_path / f"{drum}.wav", synthesize_hit(drum)) for drum in ("kick", "snare")),
    ]
    assert main(["drums", "classify", "--json", *map(str, paths)]) == 1
    captured = capsys.readouterr()
    assert [json.loads(line)["drum"] for line in captured.out.splitlines()] == ["kick", "snare"]
    assert "nowhere.wav: There is no such file." in captured.err


def test_all_four_models_learn_and_an_unseen_kit_stays_out_of_training(tmp_path, monkeypatch):
    sources = [prepare.AssetSource(name, "", "", name, kits=["wav"]) for name in ("seen", "MuldjordKit")]
    monkeypatch.setattr("pianoscript.training.drums.samples.dataset.load_sources", lambda: sources)
    monkeypatch.setattr("pianoscript.training.trainer.BaseTrainer.warmup_steps", 1)
    for index in range(64):
        (directory := tmp_path / sources[index >= 48].folder).mkdir(exist_ok=True)
        drum = ("kick", "snare")[index % 2]
        soundfile.write(directory / f"{drum}{index}.wav", synthesize_hit(drum, index), SAMPLE_RATE)
    dataset = read_one_shots(tmp_path)
    training, validation, test = dataset.split("kits")
    assert (training.is_held_out.any(), validation.is_held_out.any(), test.is_held_out.all()) == (False, False, True)
    results = list(
        compare_models(
            TrainingConfig(tmp_path / "out", 12, 8, device="cpu"), dataset, lambda metrics: None, with_baselines=True
        )
    )
    assert [name for name, *_ in results] == ["vit", "cnn", "rnn", "svm"] * 2
    assert min(accuracy for _, _, accuracy, _ in results) > 0.9
