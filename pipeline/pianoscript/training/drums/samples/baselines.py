"""Baselines for the one-shot vision transformer. All take the same (clip, frame, band) spectrogram."""

import torch
from sklearn.svm import SVC
from torch import Tensor, nn

from pianoscript.models.drums.samples.features import BANDS
from pianoscript.models.drums.samples.network import CLASS_NAMES, compute_log_power
from pianoscript.training.drums.samples.dataset import OneShotDataset, augment_spectrograms

SVM_POOLING_FRAMES = (2, 2, 4, 8, 16, 24, 40)
"""The lengths of the runs of frames that are averaged into the SVM's features: shortest at the attack."""
SVM_AUGMENTED_COPIES = 2


class ConvolutionalBaseline(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        for in_channels, out_channels, stride in ((1, 16, 4), (16, 32, 2), (32, 64, 2), (64, 96, 2)):
            self.layers.extend([nn.Conv2d(in_channels, out_channels, stride + 1, stride, stride // 2), nn.GELU()])
        self.layers.extend([nn.Flatten(), nn.Linear(96 * 3 * 4, 128), nn.GELU()])
        self.head = nn.Linear(128, len(CLASS_NAMES))

    def forward(self, spectrogram: Tensor) -> Tensor:
        images = spectrogram[:, None].contiguous(memory_format=torch.channels_last)
        return torch.as_tensor(self.head(self.layers(images)))


class RecurrentBaseline(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.frames = nn.Sequential(nn.Linear(4 * BANDS, 128), nn.GELU())
        self.memory = nn.GRU(128, 96, batch_first=True, bidirectional=True)
        self.head = nn.Linear(2 * 96, len(CLASS_NAMES))

    def forward(self, spectrogram: Tensor) -> Tensor:
        _, final_state = self.memory(self.frames(spectrogram.reshape(len(spectrogram), -1, 4 * BANDS)))
        return torch.as_tensor(self.head(final_state.transpose(0, 1).flatten(1)))


def measure_svm_accuracy(training: OneShotDataset, test: OneShotDataset) -> float:
    def pool_frames(power: Tensor) -> Tensor:
        return torch.cat([part.mean(1) for part in compute_log_power(power).split(list(SVM_POOLING_FRAMES), 1)], 1)

    generator = torch.Generator().manual_seed(0)
    copies = [training.power, *(augment_spectrograms(training.power, generator) for _ in range(SVM_AUGMENTED_COPIES))]
    svm = SVC(C=10).fit(torch.cat([pool_frames(power) for power in copies]), training.drums.repeat(len(copies)))
    return float(svm.score(pool_frames(test.power), test.drums))
