"""The network of the shipped weights: a row for each key and eight for drums and pulse, at every 32 ms frame.

Tensors are (window, frame, row, width). Attribute names are the keys of stored weights.
"""

import math
from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pianoscript.core.constants import SAMPLE_RATE
from pianoscript.core.performance import MIN_PIANO_PITCH, PIANO_KEY_COUNT
from pianoscript.models.builtin.activations import WINDOW_FRAMES
from pianoscript.models.builtin.features import FRAME_SAMPLES, compute_power
from pianoscript.models.builtin.shortcut import PRUNING_THRESHOLDS, Shortcut
from pianoscript.models.device import compute_attention

FFT_SIZES = (4096, 2048, 768)
BINS_PER_KEY, BINS = 3, 300
PARTIALS = (1 / 3, 1 / 2, 2 / 3, 1, 3 / 2, 2, 3, 4, 5, 6, 7, 8)
"""The multiples of a key's frequency that are in its row's input."""
EVENT_ROWS, EVENT_BANDS = 8, 50
KEY_OUTPUTS, EVENT_OUTPUTS = 10, 10
ROWS = PIANO_KEY_COUNT + EVENT_ROWS
WIDTH, HEAD_WIDTH, DEPTH, CHANNELS = 128, 32, 6, 16
PRUNED_LOGIT = -20.0
"""The logit of every output of a pruned key."""
ONSET_TRIANGLE_AREA = 1.7
"""The network was trained to mark an onset with a triangle of this area, in frames."""
CACHED_POSITIONS = 3072
"""Positions taken through a layer at a time on a CPU, so that its intermediate values stay in the cache."""


class FullRateFeatureExtractor(nn.Module):
    """Log magnitudes on a pitch axis, at three time resolutions and two columns to a frame. Always float32."""

    def __init__(self, device: torch.device) -> None:
        super().__init__()
        pitches = MIN_PIANO_PITCH + (torch.arange(BINS, dtype=torch.float64) - 1) / BINS_PER_KEY
        centres_hz = 440 * 2 ** ((pitches - 69) / 12)
        self._filter_banks = []
        for size in FFT_SIZES:
            widths_hz = (centres_hz * (2 ** (1 / (12 * BINS_PER_KEY)) - 1)).clamp_min(SAMPLE_RATE / size)
            distances_hz = (torch.arange(size // 2 + 1)[:, None] * SAMPLE_RATE / size - centres_hz).abs()
            triangles = (1 - distances_hz / widths_hz).clamp_min(0)
            filters = triangles / (triangles.sum(0).clamp_min(1) * size).sqrt()
            self._filter_banks.append((torch.hann_window(size, device=device), filters.float().to(device)))

    def forward(self, audio: Tensor) -> Tensor:
        """(window, sample) at an RMS of 1 to (window, resolution, column, bin)."""
        planes = []
        for window, filters in self._filter_banks:
            spectrum = audio.stft(
                len(window), FRAME_SAMPLES // 2, window=window, pad_mode="constant", return_complex=True
            )
            planes.append(compute_power(spectrum.mT[:, :-1]).sqrt_() @ filters)
        return (torch.stack(planes, 1) + 0.01).log() / 2 + 0.5


def _normalize(x: Tensor) -> Tensor:
    """As F.rms_norm, which on a CPU takes several times as long in bfloat16."""
    return torch.mul(x, WIDTH**0.5 / torch.linalg.vector_norm(x, dim=-1, keepdim=True).clamp_min(1e-6))


def _split_sequences(x: Tensor) -> list[slice]:
    """Independent sequences, (sequence, position, width), in groups that suit the device."""
    size = len(x) if x.is_cuda else max(1, CACHED_POSITIONS // x.shape[1])
    return [slice(first, first + size) for first in range(0, len(x), size)]


class RotaryAttention(nn.Module):
    cos: Tensor
    sin: Tensor

    def __init__(self, positions: int, max_period: int) -> None:
        super().__init__()
        self.project = nn.Linear(WIDTH, 3 * WIDTH, bias=False)
        self.output = nn.Linear(WIDTH, WIDTH, bias=False)
        angles = torch.arange(positions)[:, None] * 1.5 * max_period ** -torch.linspace(0, 1, HEAD_WIDTH // 2)
        self.register_buffer("cos", torch.cat([angles.cos(), angles.cos()], 1), persistent=False)
        self.register_buffer("sin", torch.cat([-angles.sin(), angles.sin()], 1), persistent=False)

    def forward(self, x: Tensor, row_indices: Tensor | slice = slice(None), all_rows: Tensor | None = None) -> Tensor:
        """Adds attention along the positions of (sequence, position, width).

        `x` may be only the `row_indices` of `all_rows`, whose other rows are already normalised.
        """
        normalized, (for_queries, for_others) = _normalize(x), self.project.weight.split([WIDTH, 2 * WIDTH])
        if all_rows is not None:
            all_rows[:, row_indices] = normalized
        queries = F.linear(normalized, for_queries).unflatten(2, (-1, HEAD_WIDTH)).transpose(1, 2)
        others = F.linear(normalized if all_rows is None else all_rows, for_others)
        keys, values = others.unflatten(2, (2, -1, HEAD_WIDTH)).permute(2, 0, 3, 1, 4)
        mixed = compute_attention(self._rotate(queries, row_indices), self._rotate(keys, slice(None)), values)
        return torch.add(x, self.output(mixed.transpose(1, 2).flatten(2)))

    def _rotate(self, heads: Tensor, row_indices: Tensor | slice) -> Tensor:
        heads = heads.contiguous()
        cos, sin = (table[row_indices][: heads.shape[2]].to(heads.dtype) for table in (self.cos, self.sin))
        return (heads * cos).addcmul_(heads.roll(HEAD_WIDTH // 2, -1), sin)


class FullRateLayer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.across_rows = RotaryAttention(ROWS, 100)
        self.across_time = RotaryAttention(WINDOW_FRAMES, 400)
        self.neighbours = nn.Parameter(torch.zeros(2, WIDTH))
        self.expand = nn.Linear(WIDTH, 3 * WIDTH)
        self.contract = nn.Linear(3 * WIDTH, WIDTH, bias=False)

    def forward(self, x: Tensor, row_indices: Tensor | slice = slice(None), all_rows: Tensor | None = None) -> Tensor:
        """(window, frame, row, width) in and out. `x` may be only the `row_indices` of one window's `all_rows`."""
        windows, frames, rows, _ = x.shape
        x = x.flatten(0, 1)
        x = torch.cat(
            [
                self.across_rows(x[group], row_indices, None if all_rows is None else all_rows[group])
                for group in _split_sequences(x)
            ]
        )
        x = x.view(windows, frames, rows, WIDTH).transpose(1, 2).flatten(0, 1)
        x = torch.cat(
            [self._apply_feed_forward(self.across_time(x[group].contiguous())) for group in _split_sequences(x)]
        )
        return x.view(windows, rows, frames, WIDTH).transpose(1, 2).contiguous()

    def _apply_feed_forward(self, x: Tensor) -> Tensor:
        padded = F.pad(_normalize(x), (0, 0, 1, 1))
        before, after = self.neighbours.to(x.dtype)
        blended = padded[:, 1:-1].addcmul(padded[:, :-2], before).addcmul(padded[:, 2:], after)
        return torch.add(x, self.contract(F.gelu(self.expand(blended))))


class FullRateNetwork(nn.Module):
    core = range(24, WINDOW_FRAMES - 8)
    spectrum = FullRateFeatureExtractor

    def __init__(self, *, shortcuts: bool) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2d(len(FFT_SIZES), CHANNELS, (7, 3), stride=(2, 1), padding=(3, 1)),
            nn.GELU(),
            nn.Conv2d(CHANNELS, CHANNELS, 3, padding=1),
            nn.GELU(),
        )
        self.key_input = nn.Linear(len(PARTIALS) * BINS_PER_KEY * CHANNELS, WIDTH)
        self.event_input = nn.Linear(EVENT_BANDS * CHANNELS, WIDTH)
        self.row_identity = nn.Parameter(torch.zeros(ROWS, WIDTH))
        self.layers = nn.Sequential(*(FullRateLayer() for _ in range(DEPTH)))
        self.shortcuts = nn.ModuleDict(
            {str(layer): Shortcut(WIDTH, DEPTH - layer) for layer in PRUNING_THRESHOLDS if shortcuts}
        )
        self.key_output = nn.Linear(WIDTH, KEY_OUTPUTS)
        self.event_output = nn.Linear(EVENT_ROWS * WIDTH, EVENT_OUTPUTS)

    def forward(self, spectrum: Tensor) -> tuple[Tensor, Tensor]:
        """Logits shaped (window, frame, key, output) and (window, frame, output).

        One window takes the shortcuts. A batch, as a GPU is given, would gain nothing by them.
        """
        x, kept_rows = self.embed_rows(spectrum), torch.arange(ROWS, device=spectrum.device)
        x, kept_rows = (
            self._forward_pruned(x, kept_rows)
            if self.shortcuts and x.is_cpu and len(x) == 1
            else (self.layers(x), kept_rows)
        )
        keys = x.new_full((*x.shape[:2], PIANO_KEY_COUNT, KEY_OUTPUTS), PRUNED_LOGIT)
        keys[:, :, kept_rows[:-EVENT_ROWS]], events = self.compute_logits(x)
        return keys, events

    def compute_logits(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Return the key and event logits for the last layer's rows."""
        keys, events = _normalize(x).tensor_split([-EVENT_ROWS], 2)
        return self.key_output(keys), self.event_output(events.flatten(2))

    def _forward_pruned(self, x: Tensor, kept_rows: Tensor) -> tuple[Tensor, Tensor]:
        """Return the last layer's unpruned rows and their indices."""
        rows_by_layer = {layer_index: x.new_empty(x.shape[1:]) for layer_index in range(min(PRUNING_THRESHOLDS), DEPTH)}
        for layer_index, layer in enumerate(self.layers):
            if layer_index in PRUNING_THRESHOLDS:
                shortcut = cast(Shortcut, self.shortcuts[str(layer_index)])
                keys, events = _normalize(x[0]).tensor_split([-EVENT_ROWS], 1)
                is_kept = F.pad(
                    shortcut.select_keys(keys, PRUNING_THRESHOLDS[layer_index]), (0, EVENT_ROWS), value=True
                )
                estimates = shortcut.estimate_rows(
                    keys.index_select(1, (~is_kept).nonzero()[:, 0]), kept_rows[~is_kept], events
                )
                for later_index, estimate in enumerate(estimates, layer_index):
                    rows_by_layer[later_index].index_copy_(1, kept_rows[~is_kept], estimate)
                x, kept_rows = x.index_select(2, is_kept.nonzero()[:, 0]), kept_rows[is_kept]
            x = layer(x) if len(kept_rows) == ROWS else layer(x, kept_rows, rows_by_layer[layer_index])
        return x, kept_rows

    def predict_probabilities(self, spectrum: Tensor, is_loud: Tensor) -> tuple[Tensor, Tensor]:
        """Return key and event probabilities. Speech has no output: it is any frame `is_loud` without music."""
        logits, event_logits = (x.float() for x in self(spectrum))
        key_onset, key_sounding, bass_onset, bass_sounding, sung, velocity = logits[..., :6].sigmoid().unbind(3)
        keys = torch.stack(
            [key_onset / ONSET_TRIANGLE_AREA, key_sounding, bass_onset / ONSET_TRIANGLE_AREA, bass_sounding, velocity],
            3,
        )
        events, singing = event_logits.sigmoid(), sung.amax(2)
        played = F.max_pool1d(torch.maximum(key_sounding + key_onset, bass_sounding).amax(2), 31, 1, 15)
        speech = is_loud * (1 - torch.maximum(singing, played)).clamp_min(0)
        voices = torch.stack([singing, speech, torch.zeros_like(speech)], 2)
        return (
            F.pad(torch.cat([keys, logits[..., 6:].softmax(3)], 3), (0, 4)),
            torch.cat([events[..., :7] / ONSET_TRIANGLE_AREA, events[..., 7:], voices], 2),
        )

    def extract_features(self, spectrum: Tensor) -> Tensor:
        """(window, frame, bin, channel), for any number of frames."""
        features: Tensor = self.stem(spectrum.contiguous(memory_format=torch.channels_last))
        return features.permute(0, 2, 3, 1)

    def embed_events(self, features: Tensor) -> Tensor:
        """Project `features` to the input of the rows for drums and pulse, shaped (window, frame, width)."""
        bands = features.reshape(*features.shape[:2], EVENT_BANDS, -1, CHANNELS).mean(3).flatten(2)
        projected: Tensor = self.event_input(bands)
        return projected

    def embed_rows(self, spectrum: Tensor) -> Tensor:
        """Return the first layer's input."""
        features = self.extract_features(spectrum)
        shifts = [round(12 * BINS_PER_KEY * math.log2(partial)) for partial in PARTIALS]
        key_bins, below = PIANO_KEY_COUNT * BINS_PER_KEY, -min(shifts)
        padded = F.pad(features, (0, 0, below, max(shifts) + key_bins - BINS))
        views = [
            padded.narrow(2, below + shift, key_bins).flatten(2).unflatten(2, (PIANO_KEY_COUNT, -1)) for shift in shifts
        ]
        views = [view.flatten(0, 1) for view in views]
        keys = torch.cat(
            [self.key_input(torch.cat([view[group] for view in views], 2)) for group in _split_sequences(views[0])]
        )
        keys = keys.unflatten(0, features.shape[:2])
        bands = self.embed_events(features)
        return torch.cat([keys, bands[:, :, None].expand(-1, -1, EVENT_ROWS, -1)], 2) + self.row_identity
