"""Device selection, and the CPU implementation of attention."""

import logging

import pytest
import torch
import torch.nn.functional as F

from pianoscript import ModelError
from pianoscript.models.device import compute_attention, select_device


@pytest.fixture
def unsupported_gpu(monkeypatch):
    """One visible GPU, on which creating a tensor raises what torch raises for an unsupported architecture."""

    def raise_cuda_error(*args, **kwargs):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nFor debugging...")

    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", raise_cuda_error)


def test_auto_logs_why_a_visible_gpu_is_unusable_and_selects_the_cpu(unsupported_gpu, caplog):
    assert select_device("auto").device.type == "cpu"
    assert [record.levelno for record in caplog.records] == [logging.WARNING]
    assert caplog.messages[0].endswith("no kernel image is available for execution on the device.")


def test_auto_does_not_warn_without_a_gpu(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    caplog.set_level(logging.INFO)
    assert select_device("auto").device.type == "cpu"
    assert [record.levelno for record in caplog.records] == [logging.INFO]


@pytest.mark.parametrize(
    ("device", "cause"), [("cuda", "no kernel image"), ("cuda:1", "no such CUDA GPU"), ("tpu", "no device called")]
)
def test_an_unusable_explicit_device_is_an_error_that_gives_the_cause(unsupported_gpu, device, cause):
    with pytest.raises(ModelError, match=cause):
        select_device(device)


def test_the_cpu_build_of_torch_is_named_as_the_cause(monkeypatch):
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: False)
    with pytest.raises(ModelError, match="built without CUDA"):
        select_device("cuda")


def test_a_cpu_without_bfloat16_stays_in_float32(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx2": True})
    assert select_device("cpu").dtype == torch.float32


@pytest.mark.parametrize(
    ("gain", "shift"), [(1, 0), (3, 0), (30, 0), (1, -4)], ids=["small", "large", "overflow", "underflow"]
)
def test_attention_matches_torch_for_any_range_of_scores(gain, shift):
    queries, keys, values = torch.randn(3, 2, 9, 300, 32, generator=torch.Generator().manual_seed(0))
    queries, keys = gain * queries - shift, gain * keys + 2 * shift
    expected = F.scaled_dot_product_attention(queries, keys, values)
    assert torch.allclose(compute_attention(queries, keys, values), expected, atol=1e-3)
