"""Weights files load strictly, in both of torch's formats, and never run code."""

import json
import os
from zipfile import is_zipfile

import pytest
import torch
from safetensors.torch import save_file

from pianoscript import ModelError
from pianoscript.inference.model_selection import check_weights
from pianoscript.models.kong.checkpoint import read_checkpoint
from pianoscript.models.registry import DEMUCS, KONG

PIANO = KONG["piano"]
both_formats = pytest.mark.parametrize("is_zip", [True, False], ids=["zip", "pre-zip"])


@both_formats
def test_a_checkpoint_is_read_exactly(tmp_path, is_zip):
    matrix = torch.arange(24.0).view(4, 6)
    expected = torch.nn.BatchNorm1d(3).state_dict() | {
        "view": matrix[1:, ::2].T,
        "base": matrix,
        "empty": torch.zeros(0),
        "parameter": torch.nn.Parameter(matrix + 1),
        **{str(dtype): matrix.to(dtype) for dtype in (torch.half, torch.bfloat16, torch.double)},
    }
    torch.save({"iteration": 7, "model": expected}, tmp_path / "a.pth", _use_new_zipfile_serialization=is_zip)
    actual = read_checkpoint(tmp_path / "a.pth")
    assert actual["iteration"] == 7
    torch.testing.assert_close(actual["model"], expected, rtol=0, atol=0)


def test_a_pre_zip_checkpoint_loads_unless_its_last_byte_is_missing(tmp_path, checkpoints):
    assert not is_zipfile(checkpoints / PIANO.name)
    expected = torch.load(checkpoints / KONG["keyboards"].name, weights_only=True)
    torch.testing.assert_close(read_checkpoint(checkpoints / PIANO.name), expected, rtol=0, atol=0)
    check_weights(PIANO, checkpoints / PIANO.name)
    (tmp_path / "a.pth").write_bytes((checkpoints / PIANO.name).read_bytes()[:-1])
    with pytest.raises(ModelError, match="damaged, incomplete"):
        check_weights(PIANO, tmp_path / "a.pth")


@pytest.mark.parametrize("file", [PIANO, DEMUCS], ids=["kong", "demucs"])
def test_a_truncated_checkpoint_is_a_clear_error_and_is_not_modified(tmp_path, checkpoints, file):
    content = (checkpoints / file.name).read_bytes()[:5_000_000]
    (tmp_path / file.name).write_bytes(content)
    with pytest.raises(ModelError, match="damaged, incomplete"):
        check_weights(file, tmp_path / file.name)
    assert (tmp_path / file.name).read_bytes() == content


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda weights: weights.pop("frame_fc.bias"),
        lambda weights: weights.update(extra=torch.zeros(1)),
        lambda weights: weights.update({"frame_fc.bias": torch.zeros(3)}),
    ],
    ids=["missing", "extra", "wrong shape"],
)
def test_a_kong_checkpoint_must_match_key_for_key(tmp_path, checkpoints, corrupt):
    checkpoint = read_checkpoint(checkpoints / PIANO.name)
    corrupt(checkpoint["model"]["note_model"])
    torch.save(checkpoint, tmp_path / "corrupt.pth")
    with pytest.raises(ModelError, match="some other network"):
        check_weights(PIANO, tmp_path / "corrupt.pth")


@both_formats
def test_weights_files_cannot_run_code(tmp_path, is_zip):
    marker_path = tmp_path / "marker"

    class DirectoryCreator:
        def __reduce__(self):
            return os.mkdir, (str(marker_path),)

    torch.save({"model": DirectoryCreator()}, tmp_path / "a.pth", _use_new_zipfile_serialization=is_zip)
    metadata = {"klass": "os.makedirs", "args": json.dumps([str(marker_path)]), "kwargs": "{}"}
    save_file({"a": torch.zeros(1)}, tmp_path / "a.safetensors", metadata)
    for file, name in ((PIANO, "a.pth"), (DEMUCS, "a.safetensors")):
        with pytest.raises(ModelError):
            check_weights(file, tmp_path / name)
    assert not marker_path.exists()
