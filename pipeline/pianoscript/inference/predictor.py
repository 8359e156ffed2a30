"""The interface that every transcription network implements. Audio is mono at 16 kHz."""

from typing import Protocol

from torch import Tensor

from pianoscript.inference.predictions import Predictions


class InferenceStream(Protocol):
    """Inference over one continuous signal, which is fed in blocks of any size."""

    def feed(self, samples: Tensor) -> None: ...

    def finish(self) -> Predictions: ...


class Predictor(Protocol):
    """A loaded network, which can create any number of streams."""

    def create_stream(self) -> InferenceStream: ...
