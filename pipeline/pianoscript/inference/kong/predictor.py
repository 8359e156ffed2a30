"""Runs Kong's network over a mono 16 kHz stream. A frame is 10 ms."""

from collections.abc import Iterable
from pathlib import Path

import torch
from torch import Tensor

from pianoscript.inference.kong.postprocessing import KongPostprocessor
from pianoscript.inference.predictions import Predictions
from pianoscript.inference.predictor import InferenceStream, Predictor
from pianoscript.models.device import DeviceConfig
from pianoscript.models.kong.network import CONTEXT_FRAMES, FRAME_SAMPLES, KongActivations, KongNetwork
from pianoscript.models.windows import SlidingWindows

GRU_WINDOW_FRAMES = 1000
"""The ten seconds that the network was trained on."""
GRU_MARGIN_FRAMES = 125
"""Context on each side of the frames whose outputs are used."""
CONVOLUTION_WINDOW_FRAMES = 250


class KongPredictor(Predictor):
    def __init__(self, path: Path, device_config: DeviceConfig) -> None:
        self._network = KongNetwork(path, device_config)

    def create_stream(self) -> InferenceStream:
        return KongStream(self._network, KongPostprocessor())


class KongStream:
    def __init__(self, network: KongNetwork, postprocessor: KongPostprocessor) -> None:
        self._network, self._postprocessor, config = network, postprocessor, network.device_config
        hop, context = CONVOLUTION_WINDOW_FRAMES * FRAME_SAMPLES, CONTEXT_FRAMES * FRAME_SAMPLES
        # The audio is padded, not the features, so that the GRUs see silence before a chord at time zero.
        padding = context + GRU_MARGIN_FRAMES * FRAME_SAMPLES
        self._audio_windows = SlidingWindows(
            hop + 2 * context,
            hop,
            left_padding=padding,
            right_padding=padding,
            batch_size=config.get_batch_size(cpu=1, gpu=16),
        )
        self._feature_windows = SlidingWindows(
            GRU_WINDOW_FRAMES,
            GRU_WINDOW_FRAMES - 2 * GRU_MARGIN_FRAMES,
            batch_size=config.get_batch_size(cpu=16, gpu=32),
        )

    def feed(self, samples: Tensor) -> None:
        self._run_convolutions(self._audio_windows.feed(samples))

    def finish(self) -> Predictions:
        self._run_convolutions(self._audio_windows.finish())
        self._run_grus(self._feature_windows.finish())
        return self._postprocessor.finish()

    @torch.inference_mode()
    def _run_convolutions(self, batches: Iterable[Tensor]) -> None:
        for batch in batches:
            self._run_grus(self._feature_windows.feed(self._network.extract_features(batch).flatten(0, 1)))

    @torch.inference_mode()
    def _run_grus(self, batches: Iterable[Tensor]) -> None:
        for batch in batches:
            outputs = vars(self._network.predict_activations(batch)).values()
            cores = (output[:, GRU_MARGIN_FRAMES:-GRU_MARGIN_FRAMES].flatten(0, 1) for output in outputs)
            self._postprocessor.feed(KongActivations(*cores))
