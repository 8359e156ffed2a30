"""Kong's network rearranged for speed: convolutions that process each frame once, then GRUs over overlapping windows.

Audio is mono at 16 kHz, and a frame is FRAME_SAMPLES samples (10 ms).
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval, fuse_linear_bn_eval

from pianoscript.models.device import DeviceConfig
from pianoscript.models.kong.checkpoint import FFT_SIZE, NOTE_STACKS, PEDAL_STACKS, load_checkpoint

FRAME_SAMPLES = 160
CONVOLUTION_CONTEXT_FRAMES = 8
"""The context that eight 3x3 convolutions need on each side."""
STFT_CONTEXT_FRAMES = -(-FFT_SIZE // 2 // FRAME_SAMPLES)
CONTEXT_FRAMES = CONVOLUTION_CONTEXT_FRAMES + STFT_CONTEXT_FRAMES


@dataclass(frozen=True)
class KongActivations:
    """Probabilities shaped (..., frame, key). The pedal's have a single column."""

    onset: Tensor
    release: Tensor
    sounding: Tensor
    velocity: Tensor
    pedal_lift: Tensor
    pedal_down: Tensor


class _ConvolutionStack:
    """One of the network's parallel stacks, with each BatchNorm fused into the layer before it."""

    def __init__(self, stack: Any, device_config: DeviceConfig) -> None:
        def fuse_layers(convolution: nn.Conv2d, norm: nn.BatchNorm2d) -> nn.Module:
            fused = fuse_conv_bn_eval(convolution, norm).to(device_config.device, device_config.dtype)
            return fused.to(memory_format=torch.channels_last)

        blocks = (stack.conv_block1, stack.conv_block2, stack.conv_block3, stack.conv_block4)
        self._blocks = [(fuse_layers(block.conv1, block.bn1), fuse_layers(block.conv2, block.bn2)) for block in blocks]
        dense = fuse_linear_bn_eval(stack.fc5, stack.bn5).to(device_config.device, device_config.dtype)
        # Reordered from (channel, band) to (band, channel), the memory order of a channels-last tensor.
        self._weight = dense.weight.unflatten(1, (stack.conv_block4.conv2.out_channels, -1)).mT.flatten(1)
        self._bias = dense.bias
        self.head = _RecurrentHead(stack.gru, stack.fc, device_config.device)

    def extract_features(self, mel: Tensor) -> Tensor:
        x = mel[:, None]
        for first, second in self._blocks:
            x = second(first(x).relu_()).relu_()
            x = x[..., :-1:2].lerp(x[..., 1::2], 0.5)  # Average pooling, several times faster than torch's.
        x = x.permute(0, 2, 3, 1)[:, CONVOLUTION_CONTEXT_FRAMES:-CONVOLUTION_CONTEXT_FRAMES].flatten(2)
        return F.linear(x, self._weight, self._bias).relu_()


class _RecurrentHead:
    """A GRU and its output layer, always in float32 because rounding error accumulates in the recurrent state."""

    def __init__(self, gru: nn.Module, output: nn.Module, device: torch.device) -> None:
        self._gru, self._output = gru.to(device), output.to(device)

    def __call__(self, *inputs: Tensor) -> Tensor:
        return torch.sigmoid(self._output(self._gru(torch.cat(inputs, 2).float())[0]))


class KongNetwork:
    def __init__(self, path: Path, device_config: DeviceConfig) -> None:
        notes, pedal = load_checkpoint(path)
        self.device_config, device = device_config, device_config.device
        self._window = torch.hann_window(FFT_SIZE, device=device)
        self._subnetworks = [
            (
                subnetwork.get_parameter("logmel_extractor.melW").to(device),
                subnetwork["bn0"].to(device),
                [_ConvolutionStack(subnetwork[name], device_config) for name in stack_names],
            )
            # The pedal-onset stack is omitted: the pedal-down output times a press more accurately.
            for subnetwork, stack_names in ((notes, NOTE_STACKS), (pedal, PEDAL_STACKS[1:]))
        ]
        self._onset_head = _RecurrentHead(notes["reg_onset_gru"], notes["reg_onset_fc"], device)
        self._sounding_head = _RecurrentHead(notes["frame_gru"], notes["frame_fc"], device)

    def extract_features(self, audio: Tensor) -> Tensor:
        """Map `audio` (window, sample) to (window, frame, stack, feature), without CONTEXT_FRAMES at each end."""
        audio = audio.to(self.device_config.device)
        spectrum = audio.stft(FFT_SIZE, FRAME_SAMPLES, window=self._window, return_complex=True)
        power = spectrum.mT[:, STFT_CONTEXT_FRAMES : -STFT_CONTEXT_FRAMES - 1].abs().square()
        features = []
        for filters, norm, stacks in self._subnetworks:
            decibels = 10 * (power @ filters).clamp_min(1e-10).log10()
            mel = norm(decibels.mT).mT.contiguous().to(self.device_config.dtype)
            features += [stack.extract_features(mel) for stack in stacks]
        return torch.stack(features, 2)

    def predict_activations(self, features: Tensor) -> KongActivations:
        """Run the GRUs over `features`, shaped (window, frame, stack, feature)."""
        heads = [stack.head for _, _, stacks in self._subnetworks for stack in stacks]
        sounding, onset, release, velocity, pedal_lift, pedal_down = (
            head(stack_features) for head, stack_features in zip(heads, features.unbind(2), strict=True)
        )
        onset = self._onset_head(onset, onset.sqrt() * velocity)
        sounding = self._sounding_head(sounding, onset, release)
        return KongActivations(onset, release, sounding, velocity, pedal_lift, pedal_down)
