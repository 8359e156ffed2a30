"""The features of every groove clip, rendered once and cached in the output directory."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from pianoscript.training.config import TrainingConfig
from pianoscript.training.datasets.assets import AssetLibrary
from pianoscript.training.drums.groove.dataset import GrooveClip, GroovePerformance, Indices, extract_clips
from pianoscript.training.drums.groove.frozen import FrozenFeatureExtractor
from pianoscript.training.drums.groove.rendering import render_backing, render_features
from pianoscript.training.run_state import fingerprint_assets

RENDERING_COUNT = 4
CLIPS_PER_BACKING = 50
HELD_OUT_BACKING_FRACTION = 0.15


@dataclass(frozen=True)
class Corpus:
    clips: list[GrooveClip]
    styles: list[str]
    """The `primary/secondary` names, indexed by label."""
    labels: Indices
    lengths_s: Tensor
    mel: Tensor
    """(rendering, clip, band, column). Models are measured on the first rendering."""
    frozen: Tensor
    """(rendering, clip, feature, column), of the first rendering alone."""
    backing: Tensor
    """(clip, stem, band, column), for training."""
    held_out_backing: Tensor


def prepare_corpus(
    performances: Sequence[GroovePerformance],
    assets: AssetLibrary,
    extractor: FrozenFeatureExtractor,
    config: TrainingConfig,
    log: Callable[[str], None],
) -> Corpus:
    clips = extract_clips([performance for performance in performances if performance.has_audio])
    styles, labels = np.unique([clip.performance.style for clip in clips], return_inverse=True)
    lengths_s = [clip.length_s for clip in clips]
    kit_count = len(assets.sounds.get("drums", []))
    directory, seed = config.output_directory / "cache", config.seed
    cache_key = zlib.crc32(repr((seed, fingerprint_assets(config), labels.tolist(), lengths_s)).encode())

    def load_or_compute(name: str, compute: Callable[[], dict[str, Tensor]]) -> dict[str, Tensor]:
        path = directory / f"{name}-{cache_key:08x}.safetensors"
        if not path.exists():
            log(f"Rendering {name}, for {len(clips)} clips and {kit_count} kits")
            directory.mkdir(parents=True, exist_ok=True)
            save_file({key: tensor.contiguous() for key, tensor in compute().items()}, path.with_suffix(".part"))
            path.with_suffix(".part").replace(path)
        return load_file(path)

    renderings = []
    for index in range(RENDERING_COUNT):
        render = partial(render_features, clips, assets, (seed, index), None if index else extractor)
        renderings.append(load_or_compute(f"rendering-{index}", render))
    backing_count = max(2, len(clips) // CLIPS_PER_BACKING)
    backing = load_or_compute("backing", partial(render_backing, assets, backing_count, seed))["mel"]
    held_out_count = max(1, round(HELD_OUT_BACKING_FRACTION * backing_count))
    return Corpus(
        clips,
        styles.tolist(),
        labels,
        torch.tensor(lengths_s),
        torch.stack([rendering["mel"] for rendering in renderings]),
        renderings[0]["frozen"][None],
        backing[held_out_count:],
        backing[:held_out_count],
    )
