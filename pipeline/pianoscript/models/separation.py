"""Separates a stereo stream into stems with Demucs. This is the only module that imports demucs.

Audio is at SEPARATION_SAMPLE_RATE and normalised to TARGET_RMS. It is processed in overlapping segments.
"""

import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from pianoscript.core.errors import ModelError
from pianoscript.io.audio import TARGET_RMS
from pianoscript.models.device import DeviceConfig, compute_attention
from pianoscript.models.registry import DEMUCS
from pianoscript.models.stems import SEPARATION_SAMPLE_RATE, Stems
from pianoscript.models.windows import SlidingWindows

SOURCES = ["drums", "bass", "other", "vocals"]
STEM_SOURCES = {"keys": ("other", "bass"), "bass": ("bass",)}
OVERLAP_FRACTION = 0.1
"""Demucs's default is 0.25; its authors suggest 0.1 for speed."""


def load_demucs(path: Path) -> Any:
    """Return the HTDemucs network at `path`, or raise ModelError.

    demucs imports whichever classes the file's metadata names, so a file that names any other is rejected first.
    """
    DEMUCS.check_packages()
    from demucs.hf import load_safetensors_model

    try:
        with safe_open(path, framework="pt") as file:
            metadata = file.metadata() or {}
    except (SafetensorError, OSError) as error:
        raise ModelError(f"{path.name} is damaged, incomplete or not a safetensors file.") from error
    mismatch_error = ModelError(f"{path.name} holds the weights of some other network.")
    if metadata.get("klass") != "demucs.htdemucs.HTDemucs" or "structure" in metadata:
        raise mismatch_error
    try:
        with warnings.catch_warnings(action="ignore"):
            model: Any = load_safetensors_model(path)
    except (RuntimeError, LookupError, TypeError, ValueError) as error:
        raise mismatch_error from error
    if (list(model.sources), model.samplerate, model.audio_channels) != (SOURCES, SEPARATION_SAMPLE_RATE, 2):
        raise mismatch_error
    # _merge_output_sources requires that everything after each decoder's last convolution is linear.
    if not (model.cac and all(isinstance(layers[-1].norm2, nn.Identity) for layers in (model.decoder, model.tdecoder))):
        raise mismatch_error
    return model.eval().requires_grad_(False)


class _ChunkedAttention(nn.Module):
    """Replaces nn.MultiheadAttention, whose CPU kernels take half of Demucs's time."""

    batch_first = False  # Only to keep nn.TransformerEncoderLayer off its fused path.

    def __init__(self, original: nn.MultiheadAttention) -> None:
        super().__init__()
        self.original = original

    def forward(self, *inputs: Tensor, **unused: object) -> tuple[Tensor, None]:
        original = self.original
        weights, biases = original.in_proj_weight.chunk(3), original.in_proj_bias.chunk(3)
        queries, keys, values = (
            F.linear(x, weight, bias).unflatten(2, (original.num_heads, -1)).transpose(1, 2)
            for x, weight, bias in zip(inputs, weights, biases, strict=True)
        )
        return original.out_proj(compute_attention(queries, keys, values).transpose(1, 2).flatten(2)), None


class _Float32Layer(nn.Module):
    """Runs `layer` outside autocast. Rounding error in the waveform branch doubles with each layer."""

    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        self.layer, self.empty = layer, layer.empty

    def forward(self, x: Tensor, *args: object) -> Any:
        with torch.autocast(x.device.type, enabled=False):
            return self.layer(x.float(), *args)


def _merge_output_sources(model: Any) -> None:
    """Change the last layers of `model` to output the two mono stems instead of four stereo sources.

    Each stem becomes the mean of its sources' channels, because Demucs adds the input's mean back to every output.
    """
    mixing_matrix = torch.tensor(
        [[1 / (2 * len(names)) if source in names else 0 for source in SOURCES] for names in STEM_SOURCES.values()]
    )
    for layer in (model.decoder[-1].conv_tr, model.tdecoder[-1].conv_tr):
        for name, axis in (("weight", 1), ("bias", 0)):
            by_source = getattr(layer, name).movedim(axis, 0).unflatten(0, (len(SOURCES), 2, -1)).sum(1)
            merged = torch.tensordot(mixing_matrix, by_source, 1).flatten(0, 1).movedim(0, axis)
            setattr(layer, name, nn.Parameter(merged.contiguous(), requires_grad=False))
    model.sources = list(STEM_SOURCES)


class DemucsSeparator:
    """A `Separator` that cross-fades the outputs of consecutive segments."""

    def __init__(self, path: Path, device_config: DeviceConfig) -> None:
        self._device_config, self._model = device_config, load_demucs(path)
        from demucs.transformer import LayerScale

        _merge_output_sources(self._model)
        self._model.to(device_config.device)
        # A float32 scale would promote every later tensor of the spectral branch to float32.
        for branch in (self._model.encoder, self._model.decoder):
            for scale in (layer for layer in branch.modules() if isinstance(layer, LayerScale)):
                scale.to(device_config.dtype)
        for layer in list(self._model.modules()):
            for name, child in layer.named_children():
                if isinstance(child, nn.MultiheadAttention):
                    setattr(layer, name, _ChunkedAttention(child))
        for branch in (self._model.tencoder, self._model.tdecoder):
            for index, layer in enumerate(branch):
                branch[index] = _Float32Layer(layer)
        self._segment_samples = int(self._model.segment * SEPARATION_SAMPLE_RATE)
        self._hop_samples = int((1 - OVERLAP_FRACTION) * self._segment_samples)

    def __call__(self, blocks: Iterable[Tensor]) -> Iterator[Stems]:
        overlap = self._segment_samples - self._hop_samples
        fade_in = torch.arange(1, overlap + 1)[:, None] / (overlap + 1)
        batch_size = self._device_config.get_batch_size(cpu=1, gpu=8)
        windows, tail = SlidingWindows(self._segment_samples, self._hop_samples, batch_size=batch_size), None
        for batch in windows.split_stream(blocks):
            for segment in self.separate(batch):
                head = segment[:overlap] if tail is None else tail.lerp(segment[:overlap], fade_in)
                yield Stems(*torch.cat([head, segment[overlap : self._hop_samples]]).unbind(1))
                tail = segment[self._hop_samples :]
        if tail is not None:
            yield Stems(*tail.unbind(1))

    @torch.inference_mode()
    def separate(self, stereo: Tensor) -> Tensor:
        """Map `stereo` (segment, sample, channel) to mono stems shaped (segment, sample, stem)."""
        # Demucs expects an RMS of 1 over the whole recording, not over each segment.
        scaled = (stereo.mT / TARGET_RMS).contiguous().to(self._device_config.device)
        with self._device_config.autocast():
            sources = self._model(scaled)
        gains = torch.tensor([TARGET_RMS * len(names) for names in STEM_SOURCES.values()])
        return torch.mul(sources[:, :, 0].mT.cpu(), gains)
