"""The groove recipe: nine runs to compare, the feel model, and the three files that the package ships."""

import copy
import json
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import torch
import torch.nn.functional as F

from pianoscript.analysis.groove import feel
from pianoscript.drums.groove import predictor
from pianoscript.drums.groove.map import EMBEDDING_INDEX
from pianoscript.models.device import select_device
from pianoscript.models.drums.groove.network import WEIGHTS, StyleNetwork
from pianoscript.training.config import TrainingConfig
from pianoscript.training.datasets.assets import AssetLibrary
from pianoscript.training.drums.groove import embedding_index
from pianoscript.training.drums.groove.centroid_shift import measure_centroid_shifts
from pianoscript.training.drums.groove.corpus import Corpus, prepare_corpus
from pianoscript.training.drums.groove.dataset import (
    Split,
    read_dataset,
    split_by_clip,
    split_by_performance,
    subsample_training_set,
)
from pianoscript.training.drums.groove.feel import train_feel
from pianoscript.training.drums.groove.frozen import FrozenFeatureExtractor
from pianoscript.training.drums.groove.metrics import (
    StyleMetrics,
    compute_primary_probabilities,
    compute_style_metrics,
    fit_temperature,
    predict_with_backing,
)
from pianoscript.training.drums.groove.trainer import GrooveTrainer, ModelKind
from pianoscript.training.run_state import RunStateFile
from pianoscript.training.trainer import StepMetrics, run_training

RUNS: dict[tuple[ModelKind, str, str], float] = {
    ("cnn", "own", "all"): 1,
    ("cnn", "own", "tenth"): 0.05,
    ("frozen", "own", "all"): 0.2,
    ("frozen", "own", "tenth"): 0.05,
    ("cnn", "published", "all"): 0.2,
    ("cnn", "published", "tenth"): 0.05,
    ("frozen", "published", "all"): 0.2,
    ("frozen", "published", "tenth"): 0.05,
    ("cnn", "published", "untimed"): 0.2,
}
"""Model, split and data, with the fraction of the configured steps. The first is shipped.

`untimed` hides the clips' lengths: where performances are shared with the test set, the tempo nearly identifies one.
"""
MAP_SAMPLE_SCALE, MAX_POINTS_PER_STYLE, MAX_SHIFT_CLIPS_PER_STYLE = 4, 240, 12


def train_groove(dataset_directory: Path, config: TrainingConfig, log: Callable[[str], None]) -> list[Path]:
    """Return the files to ship. Cached features and unfinished runs in the output directory are reused."""
    performances, assets = read_dataset(dataset_directory), AssetLibrary.load(config.assets_directory)
    for run_key in RUNS:  # Refuse other options now, not after the minutes that rendering takes.
        RunStateFile(_configure_run(config, run_key), GrooveTrainer.__name__).load()
    extractor = FrozenFeatureExtractor(select_device(config.device))
    corpus = prepare_corpus(performances, assets, extractor, config, log)
    splits = {"own": split_by_performance(corpus.clips), "published": split_by_clip(corpus.labels, config.seed)}

    runs, map_models = [], dict[ModelKind, GrooveTrainer]()
    for kind, split_name, subset in RUNS:
        split = splits[split_name]
        if subset == "tenth":
            split = subsample_training_set(split, corpus.labels, config.seed)
        run_corpus = replace(corpus, lengths_s=torch.ones_like(corpus.lengths_s)) if subset == "untimed" else corpus
        run_config = _configure_run(config, (kind, split_name, subset))
        trainer = GrooveTrainer(run_config, run_corpus, kind, split, for_recordings=split_name == "own")
        run_training(trainer, partial(_log_step, log, run_config))
        test_metrics = compute_style_metrics(corpus, split.test, trainer.predict_clips(split.test)[0])
        summary = f"macro-F1 {test_metrics.macro_f1:.3f}, primary style {test_metrics.primary_accuracy:.1%} right"
        log(f"{run_config.output_directory.name}: {summary}")
        runs.append({"model": kind, "split": split_name, "data": subset, **asdict(test_metrics)})
        if (split_name, subset) == ("own", "all"):
            map_models[kind] = trainer

    log("Drawing the map")
    clips = embedding_index.sample_clips(corpus, MAP_SAMPLE_SCALE, MAX_POINTS_PER_STYLE, config.seed)
    logits, embeddings = dict[ModelKind, torch.Tensor](), dict[ModelKind, torch.Tensor]()
    for kind, trainer in map_models.items():
        logits[kind], embeddings[kind] = trainer.predict_clips(clips)
    shift_clips = embedding_index.sample_clips(corpus, MAP_SAMPLE_SCALE, MAX_SHIFT_CLIPS_PER_STYLE, config.seed)
    weights_path = config.output_directory / WEIGHTS.name
    backing_metrics = _export_cnn(corpus, map_models["cnn"], splits["own"], embeddings["cnn"], weights_path)
    map_data = {
        "styles": corpus.styles,
        "points": embedding_index.describe_points(corpus, clips, splits["own"]),
        "said": {kind: compute_primary_probabilities(corpus, logits[kind]).argmax(1).tolist() for kind in logits},
        "layouts": {kind: embedding_index.compute_layouts(embeddings[kind], config.seed) for kind in embeddings},
        "movement": measure_centroid_shifts(corpus, shift_clips, assets, extractor, map_models),
        "runs": runs,
    }
    (config.output_directory / EMBEDDING_INDEX.name).write_text(json.dumps(map_data, separators=(",", ":")) + "\n")

    log("Training the feel model")
    figures: dict[str, object] = {"runs": runs, "under_a_band": asdict(backing_metrics)}
    figures["feel"] = train_feel(performances, config.output_directory / feel.WEIGHTS_PATH.name, config.seed)
    (config.output_directory / "figures.json").write_text(json.dumps(figures) + "\n")
    return [config.output_directory / path.name for path in (WEIGHTS, feel.WEIGHTS_PATH, EMBEDDING_INDEX)]


def _configure_run(config: TrainingConfig, run_key: tuple[ModelKind, str, str]) -> TrainingConfig:
    step_count = max(1, round(config.step_count * RUNS[run_key]))
    return replace(config, output_directory=config.output_directory / "-".join(run_key), step_count=step_count)


def _log_step(log: Callable[[str], None], config: TrainingConfig, metrics: StepMetrics) -> None:
    losses = f"loss {metrics.loss:.3f}, validation {metrics.validation_loss:.3f}"
    log(f"{config.output_directory.name}, step {metrics.completed_steps} of {config.step_count}: {losses}")


def _export_cnn(corpus: Corpus, cnn: GrooveTrainer, split: Split, embeddings: torch.Tensor, path: Path) -> StyleMetrics:
    """Save the CNN to `path` with its temperature calibrated on validation. Return its test metrics with a band."""
    temperature = fit_temperature(corpus, split.validation, predict_with_backing(corpus, cnn, split.validation))
    test_logits = predict_with_backing(corpus, cnn, split.test) / temperature
    test_metrics = compute_style_metrics(corpus, split.test, test_logits)
    network = copy.deepcopy(cnn.network).requires_grad_(False)
    assert isinstance(network, StyleNetwork)
    for parameter in network.output.parameters():
        parameter.div_(temperature)
    predictor.StyleModel(network, corpus.styles, F.normalize(embeddings), test_metrics.primary_accuracy).save(path)
    return test_metrics
