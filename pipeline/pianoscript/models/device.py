"""Selects the device, precision and batch sizes for the networks, and computes attention efficiently on each device."""

import logging
import re
from dataclasses import dataclass
from math import log

import torch
import torch.nn.functional as F
from torch import Tensor

from pianoscript.core.errors import ModelError

MIN_BFLOAT16_CAPABILITY = 8
"""The major CUDA compute capability (Ampere) from which bfloat16 is native."""
SCORES_PER_CHUNK = 1_000_000
"""Attention scores computed at a time on a CPU: about what the cores' caches hold."""
MAX_SOFTMAX_SUM = 2.0**100
"""A softmax denominator between this and its reciprocal is far from float32's overflow and underflow."""

logger = logging.getLogger(__name__)


@dataclass
class DeviceConfig:
    device: torch.device
    dtype: torch.dtype
    oom_retry_count: int = 0
    """Each retry after an out-of-memory error halves every batch size."""

    def get_batch_size(self, *, cpu: int, gpu: int) -> int:
        """Return the batch size, `cpu` or `gpu`, that applies to this device, reduced by `oom_retry_count`."""
        return max(1, (gpu if self.device.type == "cuda" else cpu) >> self.oom_retry_count)

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32)


def select_device(device: str = "auto", *, full_precision: bool = False) -> DeviceConfig:
    """Resolve `device` (auto, cpu, cuda or cuda:N) to a device that works.

    If the GPU is unusable, `auto` logs the cause and selects the CPU, and any other value raises ModelError. bfloat16
    is selected only where the hardware has it, because emulating it is slower than float32.
    """
    if not re.fullmatch(r"auto|cpu|cuda(:(0|[1-9][0-9]?))?", device):
        raise ModelError(f"There is no device called {device!r}; choose auto, cpu, cuda or cuda:N.")
    selected = torch.device("cuda" if device == "auto" else device)
    if selected.type == "cuda" and (cause := _diagnose_gpu(selected)):
        if device != "auto":
            raise ModelError(f"The device {device} cannot be used: {cause}. Set the device to cpu or auto.")
        level = logging.WARNING if torch.cuda.device_count() else logging.INFO  # Having no GPU is not a fault.
        logger.log(level, "Using the CPU, because the GPU cannot be used: %s.", cause)
        selected = torch.device("cpu")
    if selected.type == "cuda":
        has_bfloat16 = torch.cuda.get_device_capability(selected)[0] >= MIN_BFLOAT16_CAPABILITY
    else:
        capabilities = torch.cpu.get_capabilities()
        has_bfloat16 = bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))
    return DeviceConfig(selected, torch.bfloat16 if has_bfloat16 and not full_precision else torch.float32)


def _diagnose_gpu(device: torch.device) -> str | None:
    """Return why `device` is unusable, or None if it ran a kernel from torch, from cuBLAS and from cuDNN.

    A GPU can be visible while its driver or its architecture is too old for any of the three.
    """
    if not torch.backends.cuda.is_built():
        return f"there is no such CUDA GPU for torch {torch.__version__}, which was built without CUDA"
    if (device.index or 0) >= (gpu_count := torch.cuda.device_count()):
        return f"this machine has no such CUDA GPU (torch detects {gpu_count})"
    try:
        ones = torch.ones(1, 1, 8, 8, device=device)
        F.conv2d(ones @ ones, ones).item()
    except Exception as error:  # torch raises several unrelated classes while it initialises CUDA.
        return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
    return None


def compute_attention(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """Compute scaled dot-product attention over tensors shaped (batch, head, position, feature)."""
    if queries.is_cpu:
        # Plain matrix products over cache-sized chunks take half the time of torch's fused kernel. Softmax's
        # subtraction of each row's maximum is omitted: it only prevents overflow, which the sums would reveal.
        heads_per_chunk = max(1, SCORES_PER_CHUNK // (queries.shape[2] * keys.shape[2]))
        scale = queries.shape[3] ** -0.5 / log(2)
        chunks = (x.contiguous().flatten(0, 1).split(heads_per_chunk) for x in (queries * scale, keys, values))
        results = []
        for q, k, v in zip(*chunks, strict=True):
            weights = (q @ k.mT).exp2_()
            results.append((weights @ v, weights.sum(2, keepdim=True)))
        weighted_values, sums = map(torch.cat, zip(*results, strict=True))
        min_sum, max_sum = sums.aminmax()
        if min_sum > 1 / MAX_SOFTMAX_SUM and max_sum < MAX_SOFTMAX_SUM:
            return (weighted_values / sums).view(queries.shape)
    return F.scaled_dot_product_attention(queries, keys, values)
