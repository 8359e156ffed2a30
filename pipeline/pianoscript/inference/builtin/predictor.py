"""Runs the built-in network over a stream of 16 kHz mono samples, in overlapping windows of WINDOW_FRAMES."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Protocol

import torch
import torch.nn.functional as F
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from pianoscript.core.errors import ModelError
from pianoscript.core.performance import PIANO_KEY_COUNT
from pianoscript.inference.builtin.postprocessing import BandPostprocessor, BassLinePostprocessor
from pianoscript.inference.parallel import MAX_THREADS, ParallelBatchRunner
from pianoscript.inference.predictions import Predictions
from pianoscript.inference.predictor import InferenceStream
from pianoscript.io.audio import TARGET_RMS
from pianoscript.models.builtin.activations import EVENT_OUTPUTS, KEY_OUTPUTS, WINDOW_FRAMES, Activations
from pianoscript.models.builtin.band_transcriber import INITIAL_NOTE_LOGIT, BandTranscriber
from pianoscript.models.builtin.features import FRAME_SAMPLES
from pianoscript.models.builtin.full_rate import FullRateNetwork
from pianoscript.models.device import DeviceConfig
from pianoscript.models.drums.hits import network as hits
from pianoscript.models.windows import SlidingWindows

BUILTIN_WEIGHTS_PATH = Path(__file__).parents[2] / "models/builtin/weights.safetensors"
MIN_MIX_RMS = TARGET_RMS * 1e-3
LOUD_FRAME_RMS = TARGET_RMS * 0.1
MIN_BASS_STEM_RMS = TARGET_RMS * 0.05
"""Below this, a bass stem holds only what leaked from the other instruments."""
HIT_NETWORK_WEIGHT = 0.4
"""The two networks make different errors, so their weighted mean detects drums better than either."""


class Postprocessor(Protocol):
    def feed(self, activations: Activations) -> None: ...

    def finish(self) -> Predictions: ...


def load_network(path: Path) -> FullRateNetwork | BandTranscriber:
    """Load `path` into the architecture that its keys name. Raise ModelError if they match neither."""
    try:
        weights = load_file(path)
        parts = {name.partition(".")[0] for name in weights}
        network = BandTranscriber() if "front" in parts else FullRateNetwork(shortcuts="shortcuts" in parts)
        if isinstance(network, BandTranscriber):
            weights |= _pad_key_outputs(weights)
        network.load_state_dict(weights)
    except (SafetensorError, OSError, RuntimeError, KeyError) as error:
        raise ModelError(f"{path} does not hold weights of the built-in network.") from error
    return network


def _pad_key_outputs(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Return the key output layer of `weights`, with inactive melody and guitar outputs if it was trained without."""
    weight, bias = weights["back.keys.weight"], weights["back.keys.bias"]
    missing_count = max(0, sum(KEY_OUTPUTS) - len(bias))
    return {
        "back.keys.weight": F.pad(weight, (0, 0, 0, missing_count)),
        "back.keys.bias": F.pad(bias, (0, missing_count), value=INITIAL_NOTE_LOGIT),
    }


class BuiltinPredictor:
    def __init__(self, compute: DeviceConfig, weights: Path = BUILTIN_WEIGHTS_PATH) -> None:
        self.compute = compute
        self._network = load_network(weights).eval().to(compute.device, compute.dtype)
        self._spectrum = self._network.spectrum(compute.device)
        self._hits, self._hit_spectrum = hits.HitNetwork(), hits.HitSpectrum(compute.device)
        self._hits.load_state_dict(load_file(hits.WEIGHTS))
        self._hits.eval().to(compute.device, compute.dtype)
        self.core = self._network.core
        """The frames of a window that are used. Earlier, a held chord cannot be told from one just struck."""

    def create_stream(self) -> InferenceStream:
        """Return a stream that predicts keys, bass, drums and pulse from a mix."""
        predict = partial(self.compute_activations, min_rms=MIN_MIX_RMS)
        return BuiltinStream(self, BandPostprocessor(core=self.core), predict)

    def create_bass_stream(self) -> InferenceStream:
        """Return the bass-line extractor, for a separated bass stem."""
        return BuiltinStream(
            self, BassLinePostprocessor(), partial(self.compute_activations, min_rms=MIN_BASS_STEM_RMS, drums=False)
        )

    @torch.inference_mode()
    def compute_activations(self, windows: Tensor, min_rms: float, *, drums: bool = True) -> Activations:
        """Return the activations of the cores of `windows`, concatenated. They are 0 for a window under `min_rms`."""
        windows, dtype = windows.to(self.compute.device), self.compute.dtype
        levels = windows.square().mean(1, keepdim=True).sqrt()
        is_audible = levels[:, 0] > min_rms
        keys = windows.new_zeros(len(windows), WINDOW_FRAMES, PIANO_KEY_COUNT, sum(KEY_OUTPUTS))
        events = windows.new_zeros(len(windows), WINDOW_FRAMES, sum(EVENT_OUTPUTS))
        if is_audible.any():
            audible_windows = windows[is_audible]
            normalized, is_loud = (
                audible_windows / levels[is_audible],
                audible_windows.unflatten(1, (WINDOW_FRAMES, -1)).std(2) > LOUD_FRAME_RMS,
            )
            keys[is_audible], event_probabilities = self._network.predict_probabilities(
                self._spectrum(normalized).to(dtype), is_loud
            )
            if drums:
                hit_probabilities = self._hits(self._hit_spectrum(normalized).to(dtype)).float().sigmoid()
                event_probabilities[..., : hit_probabilities.shape[2]].lerp_(hit_probabilities, HIT_NETWORK_WEIGHT)
            events[is_audible] = event_probabilities
        core = slice(self.core.start, self.core.stop)
        return Activations.from_outputs(keys[:, core].flatten(0, 1), events[:, core].flatten(0, 1))


class BuiltinStream:
    def __init__(
        self, predictor: BuiltinPredictor, postprocessor: Postprocessor, predict: Callable[[Tensor], Activations]
    ) -> None:
        compute, core = predictor.compute, predictor.core
        thread_count = compute.get_batch_size(cpu=min(MAX_THREADS, torch.get_num_threads()), gpu=1)
        length, left_padding, hop = (frames * FRAME_SAMPLES for frames in (WINDOW_FRAMES, core.start, len(core)))
        batch_size = compute.get_batch_size(cpu=1, gpu=40) * thread_count
        self._windows = SlidingWindows(
            length, hop, left_padding=left_padding, right_padding=length - hop - left_padding, batch_size=batch_size
        )
        self._postprocessor, self._network = postprocessor, ParallelBatchRunner(predict, thread_count)

    def feed(self, samples: Tensor) -> None:
        self._postprocess(self._network.feed(self._windows.feed(samples)))

    def finish(self) -> Predictions:
        self._postprocess(self._network.feed(self._windows.finish()))
        self._postprocess(self._network.finish())
        return self._postprocessor.finish()

    @torch.inference_mode()
    def _postprocess(self, batches: Iterable[Activations]) -> None:
        for activations in batches:
            self._postprocessor.feed(activations)
