"""The OMR network: convolutions that keep the vertical position, which identifies the drum, and the column order."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pianoscript.drums.omr.decoding import CHANNELS, DURATION, STRIDE, STROKE
from pianoscript.drums.omr.staff import HEIGHT

FINE_CHANNELS, COARSE_CHANNELS, COLUMN_CHANNELS = 48, 64, 128
TOP_LINE_ROW, BOTTOM_LINE_ROW = 8, 12
"""In the coarse feature map."""
DILATIONS = (1, 2, 4, 8, 16, 32, 3, 1)
"""The receptive field is about 35 staff spaces each way, enough for a whole beam or triplet bracket."""


def _build_conv_block(
    in_channels: int, out_channels: int, kernel: tuple[int, int], row_stride: int = 1, dilation: int = 1
) -> nn.Sequential:
    padding = (kernel[0] // 2, kernel[1] // 2 * dilation)
    convolution = nn.Conv2d(in_channels, out_channels, kernel, (row_stride, 1), padding, (1, dilation), bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(out_channels), nn.ReLU(inplace=True))


class _Residual(nn.Sequential):
    def forward(self, features: Tensor) -> Tensor:
        return torch.add(features, super().forward(features))  # type: ignore[no-untyped-call]


class OmrNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        # After the first layer there is one row to each line or space, so a notehead looks alike in all of them.
        self.signs = nn.Sequential(
            _build_conv_block(STRIDE**2, FINE_CHANNELS, (3, 3)),
            _Residual(_build_conv_block(FINE_CHANNELS, FINE_CHANNELS, (3, 3))),
            _build_conv_block(FINE_CHANNELS, COARSE_CHANNELS, (3, 3), row_stride=2),
            _Residual(_build_conv_block(COARSE_CHANNELS, COARSE_CHANNELS, (3, 3))),
            _Residual(_build_conv_block(COARSE_CHANNELS, COARSE_CHANNELS, (3, 3), dilation=2)),
        )
        self.columns = nn.Sequential(
            _build_conv_block(COARSE_CHANNELS * (HEIGHT // STRIDE // 2 + 2), COLUMN_CHANNELS, (1, 1)),
            *(
                _Residual(
                    _build_conv_block(COLUMN_CHANNELS, COLUMN_CHANNELS, (1, 3), dilation=dilation),
                    _build_conv_block(COLUMN_CHANNELS, COLUMN_CHANNELS, (1, 1))[:2],
                )
                for dilation in DILATIONS
            ),
        )
        self.answers = nn.Conv2d(COLUMN_CHANNELS, CHANNELS, 1)
        for block in list(self.columns)[1:]:
            nn.init.constant_(list(block.parameters())[-2], 0.2)
        nn.init.constant_(self.answers.get_parameter("bias"), -2.5)

    def forward(self, strip: Tensor) -> Tensor:
        """Map `strip`, shaped (bar, 1, HEIGHT, a multiple of STRIDE), to logits shaped (bar, CHANNELS, column)."""
        signs = self.signs(F.pixel_unshuffle(strip, STRIDE).contiguous(memory_format=torch.channels_last))
        # A beam, a 3 or an o means the same at any height above the staff, so its maximum is added as a row.
        above, below = signs[:, :, :TOP_LINE_ROW].amax(2, True), signs[:, :, BOTTOM_LINE_ROW:].amax(2, True)
        stacked = torch.cat([signs, above, below], 2).permute(0, 3, 2, 1).flatten(2).unsqueeze(1).permute(0, 3, 1, 2)
        return torch.squeeze(self.answers(self.columns(stacked)), 2)


def compute_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Sum the loss over each bar's columns. Strokes in sparse bars weigh more, because long notes are rare."""
    logits, weights = logits.float(), targets[:, STROKE] + 0.25 * targets[:, DURATION].sum(1)
    symbols = slice(DURATION.start)
    symbol_losses = F.binary_cross_entropy_with_logits(logits[:, symbols], targets[:, symbols], reduction="none")
    duration_losses = F.cross_entropy(logits[:, DURATION], targets[:, DURATION], reduction="none")
    bar_losses = (symbol_losses[:, STROKE] + weights * (symbol_losses[:, STROKE + 1 :].sum(1) + duration_losses)).sum(1)
    return (bar_losses / (targets[:, STROKE].sum(1) + 2).sqrt()).mean() / 4
