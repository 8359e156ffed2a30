"""The OMR network's training data, training and export."""

from random import Random

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from pianoscript.drums.omr.decoding import decode_bar
from pianoscript.drums.omr.reader import predict_logits
from pianoscript.drums.omr.staff import HEIGHT
from pianoscript.theory.drum_bar import Stroke
from pianoscript.training.config import TrainingConfig
from pianoscript.training.drums.omr.examples import build_batch, engrave_batches
from pianoscript.training.drums.omr.musicxml import merge_voices
from pianoscript.training.drums.omr.network import OmrNetwork
from pianoscript.training.drums.omr.trainer import OmrTrainer, export_onnx
from pianoscript.training.trainer import run_training


def train_reader(output_directory, **config_fields):
    config = TrainingConfig(output_directory, step_count=3, batch_size=2, **config_fields)
    return run_training(OmrTrainer(config), lambda metrics: None)


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    return train_reader(tmp_path_factory.mktemp("reading"))


def test_two_voices_merge_so_that_each_stroke_lasts_until_the_next():
    hands = (Stroke("quarter", ("ride",)), Stroke("eighth", ("snare",)), Stroke("eighth"), Stroke("half"))
    feet = (Stroke("eighth"), Stroke("dotted_quarter", ("kick",)), Stroke("half"))
    assert list(merge_voices([hands, feet]).values()) == [
        Stroke("eighth", ("ride",)),
        Stroke("eighth", ("kick",)),
        Stroke("quarter", ("snare",)),
        Stroke("half"),
    ]


def test_the_targets_decode_to_the_bars_that_were_engraved():
    (bars,) = engrave_batches(Random(1), 1, 8)
    logits = torch.logit(build_batch(Random(1), bars).targets, 1e-6).numpy()
    assert [decode_bar(columns) for columns in logits] == [bar.bar for bar in bars]


def test_a_stopped_run_resumes_exactly(weights, tmp_path):
    assert train_reader(tmp_path, time_limit_minutes=0).read_bytes() != weights.read_bytes()
    assert train_reader(tmp_path).read_bytes() == weights.read_bytes()


def test_the_onnx_file_matches_the_torch_network_at_any_width(weights):
    network, strip = OmrNetwork().eval(), torch.rand(1, 1, HEIGHT, 332)
    network.load_state_dict(load_file(weights))
    logits = predict_logits(strip[0, 0].numpy(), export_onnx(weights))
    np.testing.assert_allclose(logits, network(strip)[0].detach(), atol=1e-3)
