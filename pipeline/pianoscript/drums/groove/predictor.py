"""Loads, saves and runs the style CNN. Times are in seconds from the start of the recording."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import batched
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor

from pianoscript.analysis.groove.clips import HitClip
from pianoscript.analysis.groove.styles import sum_by_primary_style
from pianoscript.analysis.model import BeatGrid
from pianoscript.core.arrays import Floats
from pianoscript.core.constants import SAMPLE_RATE
from pianoscript.io.audio import Audio
from pianoscript.models.drums.groove.features import compute_column_edges, compute_mel_power, resample_columns
from pianoscript.models.drums.groove.network import WEIGHTS, StyleNetwork

NEIGHBOUR_COUNT, BATCH_SIZE = 7, 64


@dataclass(frozen=True)
class StyleModel:
    network: StyleNetwork
    styles: list[str]
    """The `primary/secondary` labels, in the order of the network's outputs."""
    reference_embeddings: Tensor
    """The embeddings of the map's points, at unit length."""
    accuracy: float
    """Of the primary style, on held-out performances mixed with a band."""

    def save(self, path: Path) -> None:
        tensors = {name: weight.half().cpu().contiguous() for name, weight in self.network.state_dict().items()}
        metadata = {"styles": self.styles, "accuracy": self.accuracy}
        save_file(tensors | {"landmarks": self.reference_embeddings.half()}, path, {"facts": json.dumps(metadata)})

    @torch.inference_mode()
    def predict_styles(self, audio: Audio, clips: Sequence[tuple[HitClip, BeatGrid]]) -> tuple[Floats, list[list[int]]]:
        """Return the (clip, primary style) probabilities, and each clip's nearest reference embeddings, by index."""
        # Tuning correction would resample the audio, and the beat times refer to the original.
        frames = compute_mel_power(replace(audio, tuning_cents=0).iterate_blocks(SAMPLE_RATE))
        probabilities, neighbours = [], []
        for batch in batched(clips, BATCH_SIZE, strict=False):
            edges_s = (grid.to_seconds(compute_column_edges(clip.first_beat, clip.last_beat)) for clip, grid in batch)
            power = torch.stack([resample_columns(frames, edges - audio.start_s) for edges in edges_s])
            logits, embeddings = self.network(power, torch.tensor([clip.end_s - clip.start_s for clip, _ in batch]))
            probabilities.append(logits.softmax(1))
            neighbours += (F.normalize(embeddings) @ self.reference_embeddings.T).topk(NEIGHBOUR_COUNT).indices.tolist()
        return sum_by_primary_style(torch.cat(probabilities).double().numpy(), self.styles), neighbours


@cache
def load_style_model(path: Path = WEIGHTS) -> StyleModel:
    with safe_open(path, "pt") as file:
        metadata, names = json.loads(file.metadata()["facts"]), file.keys()
        tensors = {name: file.get_tensor(name).float() for name in names}
    reference_embeddings, network = tensors.pop("landmarks"), StyleNetwork(len(metadata["styles"]))
    network.load_state_dict(tensors)
    return StyleModel(network.eval(), metadata["styles"], reference_embeddings, metadata["accuracy"])
