"""Loads a Kong checkpoint strictly. This is the only module that imports piano_transcription_inference.

Only that library's convolution-and-GRU stack is used. Its `PianoTranscription` overwrites small checkpoints and
ignores wrong keys, and its `Note_pedal` spends seconds computing filters that the checkpoint already holds.
"""

import warnings
from pathlib import Path
from typing import Any
from zipfile import is_zipfile

import torch
from torch import nn

from pianoscript.core.errors import ModelError
from pianoscript.core.performance import PIANO_KEY_COUNT
from pianoscript.models.legacy_checkpoint import read_legacy_checkpoint
from pianoscript.models.registry import KONG

FFT_SIZE, MEL_BANDS = 2048, 229
NOTE_STACKS = ("frame_model", "reg_onset_model", "reg_offset_model", "velocity_model")
PEDAL_STACKS = ("reg_pedal_onset_model", "reg_pedal_offset_model", "reg_pedal_frame_model")
INPUT_NORM_EPSILON = 0.01
"""The library passes its momentum where BatchNorm takes epsilon, and the weights were trained that way."""


def _build_subnetwork(stack_names: tuple[str, ...], output_count: int) -> nn.ModuleDict:
    """Build the modules that the note and pedal networks have in common, under their published names."""
    from piano_transcription_inference.models import AcousticModelCRnn8Dropout

    bin_count = FFT_SIZE // 2 + 1
    stft = nn.ModuleDict({name: nn.Conv1d(1, bin_count, FFT_SIZE, bias=False) for name in ("conv_real", "conv_imag")})
    return nn.ModuleDict(
        {
            "spectrogram_extractor": nn.ModuleDict({"stft": stft}),
            "logmel_extractor": nn.ParameterDict({"melW": torch.empty(bin_count, MEL_BANDS)}),
            "bn0": nn.BatchNorm1d(MEL_BANDS, INPUT_NORM_EPSILON),
            **{name: AcousticModelCRnn8Dropout(output_count, midfeat=1792, momentum=0.01) for name in stack_names},
        }
    )


def read_checkpoint(path: Path) -> Any:
    """Return the object saved at `path` in either of torch's formats, without running code from the file."""
    try:
        with warnings.catch_warnings(action="ignore"):
            if is_zipfile(path):
                return torch.load(path, map_location="cpu", weights_only=True)
            return read_legacy_checkpoint(path)
    except Exception as error:  # A damaged pickle can raise any exception.
        raise ModelError(f"{path.name} is damaged, incomplete or not a checkpoint of weights.") from error


def load_checkpoint(path: Path) -> tuple[nn.ModuleDict, nn.ModuleDict]:
    """Return the note network and the pedal network at `path`. Raise ModelError unless every key and shape matches."""
    KONG["piano"].check_packages()
    checkpoint = read_checkpoint(path)
    with torch.device("meta"):
        notes, pedal = _build_subnetwork(NOTE_STACKS, PIANO_KEY_COUNT), _build_subnetwork(PEDAL_STACKS, 1)
        for name, input_count in (("reg_onset", 2), ("frame", 3)):
            notes[f"{name}_gru"] = nn.GRU(input_count * PIANO_KEY_COUNT, 256, batch_first=True, bidirectional=True)
            notes[f"{name}_fc"] = nn.Linear(512, PIANO_KEY_COUNT)
    try:
        notes.load_state_dict(checkpoint["model"]["note_model"], strict=True, assign=True)
        pedal.load_state_dict(checkpoint["model"]["pedal_model"], strict=True, assign=True)
    except (RuntimeError, LookupError, TypeError) as error:
        raise ModelError(f"{path.name} holds the weights of some other network.") from error
    return notes.float().eval().requires_grad_(False), pedal.float().eval().requires_grad_(False)
