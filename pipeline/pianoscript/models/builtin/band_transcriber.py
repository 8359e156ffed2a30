"""The network that `pianoscript train` builds. Tensors are (window, time, row, width).

It has a row for each key and eight for drums and pulse. Its transformer layers run on steps of four frames, as wide
matrix products that suit a CPU. Narrow layers before and after them keep the timing of single frames.
Attribute names are the keys of stored weights.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pianoscript.core.performance import PIANO_KEY_COUNT
from pianoscript.models.builtin.activations import (
    EVENT_OUTPUTS,
    INSTRUMENT_OUTPUTS,
    KEY_OUTPUTS,
    NOTE_OUTPUTS,
    WINDOW_FRAMES,
)
from pianoscript.models.builtin.features import BINS_PER_SEMITONE, PLANES, SEMITONES, BandFeatureExtractor
from pianoscript.models.device import compute_attention

STEP_FRAMES = 4
INITIAL_NOTE_LOGIT = -5
"""Notes are rare, so their outputs start near a probability of 0."""
PARTIALS = (-24, -19, -12, -7, 0, 7, 12, 19, 24, 28, 31, 34, 36, 38, 40, 43)
"""The semitone offsets in each key's input: its overtones, an organ's drawbars, and its subharmonics."""
RELATED_INTERVALS = (-24, -19, -12, -1, 1, 12, 19, 24)
"""The offsets of the rows that each row reads directly."""
EVENT_ROWS, EVENT_BANDS = 8, 25
ROWS = PIANO_KEY_COUNT + EVENT_ROWS
CHANNELS, FRAME_WIDTH, STEP_WIDTH, DEPTH = 32, 96, 192, 7


def _normalize(x: Tensor) -> Tensor:
    return F.layer_norm(x, x.shape[-1:]).to(x.dtype)


class RotaryAxisAttention(nn.Module):
    """Self-attention along the third axis, with rotary positions."""

    cos: Tensor
    sin: Tensor

    def __init__(self, positions: int, head_width: int) -> None:
        super().__init__()
        self.project, self.output = (
            nn.Linear(STEP_WIDTH, 3 * STEP_WIDTH, bias=False),
            nn.Linear(STEP_WIDTH, STEP_WIDTH, bias=False),
        )
        nn.init.zeros_(self.output.weight)
        angles = torch.arange(positions)[:, None] * 1.6 * 150 ** -torch.linspace(0, 1, head_width // 2)
        self.register_buffer("cos", torch.cat([angles.cos(), angles.cos()], 1), persistent=False)
        self.register_buffer("sin", torch.cat([-angles.sin(), angles.sin()], 1), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        head_width = self.cos.shape[1]
        projected = self.project(_normalize(x)).flatten(0, 1).unflatten(2, (3, -1, head_width))
        queries, keys, values = (heads.transpose(1, 2) for heads in projected.unbind(2))
        cos, sin = self.cos.to(values.dtype), self.sin.to(values.dtype)
        queries, keys = (torch.addcmul(y * cos, y.roll(head_width // 2, -1), sin) for y in (queries, keys))
        return torch.add(x, self.output(compute_attention(queries, keys, values).transpose(1, 2).reshape(x.shape)))


class NeighborMixer(nn.Module):
    """A feed-forward layer that also reads a few channels of the neighbouring times and the related rows."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self._time_width, self._row_width = width // 6, width // 24
        self.expand = nn.Linear(width + 2 * self._time_width + len(RELATED_INTERVALS) * self._row_width, hidden)
        self.contract = nn.Linear(hidden, width, bias=False)
        nn.init.zeros_(self.contract.weight)

    def forward(self, x: Tensor) -> Tensor:
        normalized = _normalize(x)
        time_channels = F.pad(normalized[..., : self._time_width], (0, 0, 0, 0, 1, 1))
        max_interval = max(RELATED_INTERVALS)
        below, above = F.pad(normalized[..., -2 * self._row_width :], (0, 0, max_interval, max_interval)).split(
            self._row_width, 3
        )
        rows = [(above if offset > 0 else below).narrow(2, max_interval + offset, ROWS) for offset in RELATED_INTERVALS]
        return torch.add(
            x,
            self.contract(
                F.gelu(self.expand(torch.cat([normalized, time_channels[:, :-2], time_channels[:, 2:], *rows], 3)))
            ),
        )


class TransformerLayer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.across_rows, self.across_time = (
            RotaryAxisAttention(ROWS, 32),
            RotaryAxisAttention(WINDOW_FRAMES // STEP_FRAMES, 64),
        )
        self.mixer = NeighborMixer(STEP_WIDTH, 512)

    def forward(self, x: Tensor) -> Tensor:
        x = self.across_time(self.across_rows(x).transpose(1, 2).contiguous())
        return self.mixer.forward(x.transpose(1, 2).contiguous())


class FrameEncoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2d(PLANES, 64, (7, 5), stride=(2, BINS_PER_SEMITONE), padding=(3, 1)),
            nn.GELU(),
            nn.Conv2d(64, CHANNELS, 3, padding=1),
            nn.GELU(),
        )
        self.keys, self.events = (
            nn.Linear(len(PARTIALS) * CHANNELS, FRAME_WIDTH),
            nn.Linear(EVENT_BANDS * CHANNELS, 2 * FRAME_WIDTH),
        )
        self.identity = nn.Parameter(0.05 * torch.randn(ROWS, FRAME_WIDTH))
        self.mixer, self.gather = NeighborMixer(FRAME_WIDTH, 192), nn.Linear(STEP_FRAMES * FRAME_WIDTH, STEP_WIDTH)

    def forward(self, spectrum: Tensor) -> tuple[Tensor, Tensor]:
        """Return the rows at the frame rate and at the step rate."""
        features = self.stem(spectrum.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        padded = F.pad(features, (0, 0, -min(PARTIALS), max(PARTIALS) + PIANO_KEY_COUNT - SEMITONES))
        keys = self.keys(torch.cat([padded.narrow(2, step - min(PARTIALS), PIANO_KEY_COUNT) for step in PARTIALS], 3))
        bands = features.unflatten(2, (EVENT_BANDS, -1)).mean(3).flatten(2)
        events = self.events(bands).unflatten(2, (2, FRAME_WIDTH)).repeat(1, 1, EVENT_ROWS // 2, 1)
        frames = self.mixer(torch.cat([keys, events], 2) + self.identity.to(keys.dtype))
        return frames, self.gather(frames.unflatten(1, (-1, STEP_FRAMES)).transpose(2, 3).flatten(3))


class FrameDecoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.scatter = nn.Linear(STEP_WIDTH, STEP_FRAMES * FRAME_WIDTH)
        self.mixers = nn.Sequential(NeighborMixer(FRAME_WIDTH, 192), NeighborMixer(FRAME_WIDTH, 192))
        self.keys, self.events = (
            nn.Linear(FRAME_WIDTH, sum(KEY_OUTPUTS)),
            nn.Linear(EVENT_ROWS * FRAME_WIDTH, sum(EVENT_OUTPUTS)),
        )
        self.keys.bias.data[NOTE_OUTPUTS] = INITIAL_NOTE_LOGIT
        nn.init.constant_(self.events.bias, -3)

    def forward(self, frames: Tensor, steps: Tensor) -> tuple[Tensor, Tensor]:
        upsampled = (
            self.scatter(_normalize(steps)).unflatten(3, (STEP_FRAMES, FRAME_WIDTH)).transpose(2, 3).flatten(1, 2)
        )
        x = _normalize(self.mixers(_normalize(frames) / 2 + upsampled))
        return self.keys(x[:, :, :PIANO_KEY_COUNT]), self.events(x[:, :, PIANO_KEY_COUNT:].flatten(2))


class BandTranscriber(nn.Module):
    core = range(16, WINDOW_FRAMES - 16)
    spectrum = BandFeatureExtractor

    def __init__(self) -> None:
        super().__init__()
        self.front, self.layers, self.back = (
            FrameEncoder(),
            nn.Sequential(*(TransformerLayer() for _ in range(DEPTH))),
            FrameDecoder(),
        )

    def forward(self, spectrum: Tensor) -> tuple[Tensor, Tensor]:
        """Logits shaped (window, frame, key, output) and (window, frame, output); `Activations` names them."""
        frames, steps = self.front(spectrum)
        keys, events = self.back(frames, self.layers(steps))
        return keys, events

    def predict_probabilities(self, spectrum: Tensor, is_loud: Tensor) -> tuple[Tensor, Tensor]:
        keys, events = (logits.float() for logits in self(spectrum))
        key_probabilities = keys.sigmoid()
        key_probabilities[..., INSTRUMENT_OUTPUTS] = keys[..., INSTRUMENT_OUTPUTS].softmax(3)
        return key_probabilities, events.sigmoid()
