"""The real architectures with seeded random weights, saved in the published file formats."""

import json
import sys
from fractions import Fraction
from pathlib import Path

import soundfile
import soxr
import torch
from demucs.htdemucs import HTDemucs
from piano_transcription_inference.models import Note_pedal
from safetensors.torch import save_file

from pianoscript.inference.self_test import EXAMPLE_AUDIO
from pianoscript.models.kong.checkpoint import read_checkpoint
from pianoscript.models.registry import DEMUCS, KONG


def write_checkpoints(directory):
    directory.mkdir(parents=True, exist_ok=True)
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(0)
        write_demucs(directory / DEMUCS.name)
        checkpoint = _make_kong_checkpoint()
    torch.save(checkpoint, directory / KONG["keyboards"].name)
    # The original checkpoint is older than torch's zip format.
    torch.save(checkpoint, directory / KONG["piano"].name, _use_new_zipfile_serialization=False)
    return directory


def load_reference_kong(path):
    network = Note_pedal(100, 88).eval()
    network.load_state_dict(read_checkpoint(path)["model"], strict=True)
    return network


@torch.no_grad()
def write_demucs(path, segment_fifths_s=39):
    settings = {"sources": ["drums", "bass", "other", "vocals"], "bottom_channels": 512, "dconv_mode": 3}
    network = HTDemucs(**settings, segment=Fraction(segment_fifths_s, 5))
    for name, parameter in network.named_parameters():
        if name.endswith(".scale"):  # These start near zero, which would hide the transformer from any comparison.
            parameter.uniform_(0.2, 0.6)
    metadata = {
        "klass": "demucs.htdemucs.HTDemucs",
        "args": "[]",
        "kwargs": json.dumps(
            settings | {"segment": {"_type": "fraction", "numerator": segment_fifths_s, "denominator": 5}}
        ),
    }
    save_file({name: weight.half() for name, weight in network.state_dict().items()}, path, metadata)


def _make_kong_checkpoint():
    """Calibrate the BatchNorm statistics on real audio, and bias the onset logits so that onsets are sparse."""
    network = Note_pedal(100, 88).eval()
    samples, sample_rate = soundfile.read(EXAMPLE_AUDIO, frames=4 * 44100, dtype="float32")
    audio = torch.from_numpy(soxr.resample(samples.mean(1), sample_rate, 16000))[None]
    for layer in network.modules():
        if isinstance(layer, torch.nn.modules.batchnorm._BatchNorm):
            layer.train().momentum = 1.0
            layer.weight.uniform_(0.7, 1.3)
            layer.bias.normal_(0, 0.2)
    logits, output = [], network.note_model.reg_onset_fc
    output.register_forward_hook(lambda layer, inputs, result: logits.append(result[0]))
    network(audio)
    gain = 2 / logits[0].std(0)
    output.weight *= gain[:, None]
    output.bias.copy_(-logits[0].mean(0) * gain - 6)
    state_dicts = {"note_model": network.note_model.state_dict(), "pedal_model": network.pedal_model.state_dict()}
    return {"model": state_dicts}


if __name__ == "__main__":
    write_checkpoints(Path(sys.argv[1]))
