"""Trains the drum chart's feel model on hits with simulated detection errors, and calibrates its thresholds."""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from sklearn.neural_network import MLPClassifier

from pianoscript.analysis.groove.clips import EARLY_TOLERANCE, LANE_BY_KEY, LANES, build_hit_grid
from pianoscript.analysis.groove.feel import FEELS, MIN_CLIP_COUNT, STYLE_TO_FEEL, FeelModel, extract_feel_features
from pianoscript.analysis.groove.styles import PRIMARY_STYLES, get_primary_index
from pianoscript.core.arrays import Floats
from pianoscript.training.drums.groove.dataset import GrooveClip, GroovePerformance, Indices, extract_clips

type LabelledClips = tuple[int, list[GrooveClip]]
"""The primary style and the clips of one performance."""

HIDDEN_WIDTH, EPOCH_COUNT, FOLD_COUNT = 96, 9, 5
SAMPLES_PER_ROOT_CLIP = 20
"""A performance gives this many samples times sqrt(clip count), because its clips are correlated."""
CYMBAL_LANES = (3, 4, 5)
"""The lanes that hit detection confuses."""
CONFIDENCE_THRESHOLDS, MIN_PRECISION, MIN_CORRECT_COUNT = (0.8, 0.85, 0.9, 0.95), 0.95, 5
"""Feels are printed from the lowest confidence that had this precision, and only those that were right this often.

The steps are coarse because a threshold set just above the last mistake would overfit.
"""


@dataclass(frozen=True)
class FeelPredictions:
    """One entry for each held-out performance."""

    feel_indices: Indices
    """Indices into FEELS."""
    is_correct: NDArray[np.bool_]
    confidence: Floats

    @classmethod
    def from_results(cls, results: Sequence[tuple[int, Floats]]) -> Self:
        """`results` has each performance's primary style, and its mean probability of every primary style."""
        labels = np.array([label for label, _ in results], int)
        feels = np.array([mean for _, mean in results]).reshape(-1, len(PRIMARY_STYLES)) @ STYLE_TO_FEEL
        return cls(feels.argmax(1), STYLE_TO_FEEL[labels, feels.argmax(1)], feels.max(1))

    def calibrate_thresholds(self) -> Floats:
        for threshold in CONFIDENCE_THRESHOLDS:
            is_printed = self.confidence >= threshold
            if self.is_correct[is_printed].sum() >= MIN_PRECISION * is_printed.sum():
                correct_counts = np.bincount(self.feel_indices[is_printed & self.is_correct], minlength=len(FEELS))
                return np.where(correct_counts >= MIN_CORRECT_COUNT, threshold, np.inf)
        return np.full(len(FEELS), np.inf)

    def count_outcomes(self, confident: Floats) -> dict[str, int]:
        is_printed, is_correct = self.confidence >= confident[self.feel_indices], self.is_correct
        masks = {"right": is_correct, "printed": is_printed, "printed_right": is_printed & is_correct}
        return {"performances": len(is_correct)} | {name: int(mask.sum()) for name, mask in masks.items()}


def simulate_detected_inputs(rng: Generator, clips: Sequence[GrooveClip]) -> Floats:
    """Return the model's inputs for `clips` with soft hits dropped, cymbals confused and false hits added."""
    min_velocity, miss_probabilities = rng.uniform(0, 65), rng.uniform(0, 0.2, len(LANES))
    false_hit_rate, lane_mapping = rng.uniform(0, 3), np.arange(len(LANES))
    if rng.random() < 0.3:
        lane_mapping[rng.choice(CYMBAL_LANES)] = rng.choice(CYMBAL_LANES)
    grids = []
    for clip in clips:
        onsets_s, keys, velocities = clip.get_hits(EARLY_TOLERANCE * clip.length_s).T
        lanes = lane_mapping[[LANE_BY_KEY[key] for key in keys]]
        is_confused = np.isin(lanes, CYMBAL_LANES) & (rng.random(len(lanes)) < 0.08)
        lanes = np.where(is_confused, rng.choice(CYMBAL_LANES, len(lanes)), lanes)
        # The beat tracker follows the drummer, who may sit ahead of the dataset's click or behind it.
        positions = (onsets_s + rng.normal(0, 0.012) + rng.normal(0, 0.006, len(keys))) / clip.length_s
        is_detected = velocities + rng.normal(0, 8, len(keys)) > min_velocity
        is_detected &= (rng.random(len(keys)) > miss_probabilities[lanes]) & (positions < 1 - EARLY_TOLERANCE)
        false_hit_count = rng.poisson(false_hit_rate)
        positions = np.append(positions[is_detected], rng.integers(16, size=false_hit_count) / 16)
        lanes = np.append(lanes[is_detected], rng.integers(len(LANES), size=false_hit_count))
        grids.append(build_hit_grid(positions, lanes))
    lengths_s = np.array([clip.length_s for clip in clips]) * np.exp(rng.normal(0, 0.08))
    return extract_feel_features(np.array(grids), lengths_s)


def _sample_inputs(rng: Generator, clips: Sequence[GrooveClip]) -> Floats:
    batch_count = round(SAMPLES_PER_ROOT_CLIP * len(clips) ** 0.5 / 4)
    batches = ([clips[index] for index in rng.integers(len(clips), size=4)] for _ in range(batch_count))
    return np.concatenate([simulate_detected_inputs(rng, batch) for batch in batches])


def _sample_unmetered_inputs(rng: Generator, count: int) -> Floats:
    """Return inputs of random hits, as after a beat tracking failure. The model would otherwise call them jazz."""
    sizes, mixes = np.exp(rng.uniform(1.8, 4.6, count)).astype(int), rng.dirichlet(np.ones(len(LANES)), count)
    grids = [
        build_hit_grid(rng.random(n), rng.choice(len(LANES), n, p=mix)) for n, mix in zip(sizes, mixes, strict=True)
    ]
    return extract_feel_features(np.array(grids), np.exp(rng.uniform(0.7, 2.3, count)))


def _fit_model(examples: Sequence[tuple[int, Floats]], seed: int) -> FeelModel:
    """`examples` has each performance's primary style and inputs."""
    labels = np.array([label for label, rows in examples for _ in rows])
    unmetered_inputs = _sample_unmetered_inputs(np.random.default_rng(seed), len(labels) // 8)
    inputs = np.concatenate([*(rows for _, rows in examples), unmetered_inputs], dtype=np.float32)
    labels = np.append(labels, [len(PRIMARY_STYLES)] * len(unmetered_inputs))
    random_state = np.random.RandomState(seed)  # Given a bare seed, every epoch would be shuffled alike.
    network = MLPClassifier((HIDDEN_WIDTH,), alpha=0.03, learning_rate_init=2e-3, random_state=random_state)
    epoch_weights = []
    with warnings.catch_warnings(action="ignore"):  # sklearn warns when the batch is larger than the dataset.
        for _ in range(EPOCH_COUNT):
            network.partial_fit(inputs, labels, classes=range(len(PRIMARY_STYLES) + 1))
            epoch_weights.append([values.copy() for values in (*network.coefs_, *network.intercepts_)])
    # Average the later epochs: the final weights alone are biased towards the last batches.
    hidden, output, hidden_bias, output_bias = (
        np.mean(snapshots, 0) for snapshots in zip(*epoch_weights[EPOCH_COUNT // 3 :], strict=True)
    )
    return FeelModel(hidden, hidden_bias, output, output_bias, np.full(len(FEELS), np.inf))


def train_feel(performances: Sequence[GroovePerformance], path: Path, seed: int) -> dict[str, object]:
    """Train on the training split and save to `path`. Calibrate on that split's folds and on validation."""
    rng, splits = np.random.default_rng(seed), defaultdict[str, list[LabelledClips]](list)
    for performance in performances:
        if not performance.is_fill and performance.meter == "4/4" and (clips := extract_clips([performance])):
            splits[performance.split].append((get_primary_index(performance.style), clips))
    train = sorted(splits["train"], key=lambda labelled_clips: labelled_clips[1][0].performance.style)
    examples = [(label, _sample_inputs(rng, clips)) for label, clips in train]

    def predict_performances(model: FeelModel, held_out: Sequence[LabelledClips]) -> list[tuple[int, Floats]]:
        return [
            (label, model.predict_probabilities(simulate_detected_inputs(rng, clips)).mean(0))
            for label, clips in held_out
            if len(clips) >= MIN_CLIP_COUNT
        ]

    model = _fit_model(examples, seed)
    results = predict_performances(model, splits["validation"])
    for fold in range(FOLD_COUNT):
        fold_model = _fit_model([example for index, example in enumerate(examples) if index % FOLD_COUNT != fold], seed)
        results += predict_performances(fold_model, train[fold::FOLD_COUNT])
    calibration = FeelPredictions.from_results(results)
    model = replace(model, confident=calibration.calibrate_thresholds())
    np.savez_compressed(path, **{name: values.astype(np.float16) for name, values in asdict(model).items()})
    test = FeelPredictions.from_results(predict_performances(model, splits["test"]))
    return {
        "confident": {feel: round(c, 3) for feel, c in zip(FEELS, model.confident.tolist(), strict=True) if c < 1},
        "calibration": calibration.count_outcomes(model.confident),
        "test": test.count_outcomes(model.confident),
    }
