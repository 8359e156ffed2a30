"""The Groove MIDI Dataset as two-bar clips, one starting on every bar, and its splits. Times are in seconds."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pretty_midi
from numpy.typing import NDArray

from pianoscript.core.arrays import Floats
from pianoscript.core.errors import InputError
from pianoscript.training.synthesis.composition.band import GROOVE_DRUMS

type Indices = NDArray[np.int64]

HELD_OUT_FRACTION = 0.1
"""The published split's fraction for each of validation and test."""


@dataclass(frozen=True)
class GroovePerformance:
    style: str
    split: str
    meter: str
    is_fill: bool
    has_audio: bool
    """Whether the dataset has its recording. The published clips were cut from those."""
    bpm: int
    bar_s: float
    bar_count: int
    hits: Floats
    """Columns: onset in seconds, General MIDI key of one of the seven drums, velocity. In order of onset."""


@dataclass(frozen=True)
class GrooveClip:
    performance: GroovePerformance
    first_bar: int

    @property
    def length_s(self) -> float:
        return 2 * self.performance.bar_s

    def get_hits(self, pre_roll_s: float) -> Floats:
        """Return the hits from `pre_roll_s` before the clip to its end, with onsets relative to its first barline."""
        hits = self.performance.hits - [self.first_bar * self.performance.bar_s, 0, 0]
        return np.asarray(hits[(hits[:, 0] >= -pre_roll_s) & (hits[:, 0] < self.length_s)])


@dataclass(frozen=True)
class Split:
    train: Indices
    validation: Indices
    test: Indices


def read_dataset(directory: Path) -> list[GroovePerformance]:
    if not (directory / "info.csv").is_file():
        raise InputError(f"{directory} is not the Groove MIDI Dataset: it has no info.csv.")
    with (directory / "info.csv").open(encoding="utf-8") as index_file:
        return [_read_performance(directory, row) for row in csv.DictReader(index_file)]


def _read_performance(directory: Path, row: dict[str, str]) -> GroovePerformance:
    tracks = pretty_midi.PrettyMIDI(str(directory / row["midi_filename"])).instruments
    notes = (note for track in tracks for note in track.notes)
    hits = [(note.start, GROOVE_DRUMS.get(note.pitch, note.pitch), note.velocity) for note in notes]
    # Counted in quarters whatever the meter, so two bars of 6/8 are one: the product pairs them likewise.
    bar_s = int(row["time_signature"].partition("-")[0]) * 60 / float(row["bpm"])
    return GroovePerformance(
        row["style"],
        row["split"],
        row["time_signature"].replace("-", "/"),
        row["beat_type"] == "fill",
        bool(row["audio_filename"]),
        int(row["bpm"]),
        bar_s,
        round(float(row["duration"]) / bar_s),
        np.array(sorted(hits)).reshape(-1, 3),
    )


def extract_clips(performances: Sequence[GroovePerformance]) -> list[GrooveClip]:
    clips = (GrooveClip(performance, bar) for performance in performances for bar in range(performance.bar_count - 1))
    return [clip for clip in clips if len(clip.get_hits(0))]


def split_by_clip(labels: Indices, seed: int) -> Split:
    """Split each class's clips 80/10/10, as published. Most bars of a test clip then occur in training clips too."""
    rng, parts = np.random.default_rng(seed), []
    for label in np.unique(labels):
        members = rng.permutation(np.flatnonzero(labels == label))
        test_count = max(1, round(HELD_OUT_FRACTION * len(members)))
        parts.append((members[2 * test_count :], members[test_count : 2 * test_count], members[:test_count]))
    return Split(*(np.concatenate(part) for part in zip(*parts, strict=True)))


def split_by_performance(clips: Sequence[GrooveClip]) -> Split:
    """Return the dataset's split, with its only gospel beat moved from validation to training."""
    names = np.array([clip.performance.split for clip in clips])
    is_gospel = np.array([clip.performance.style == "gospel" for clip in clips])
    names = np.where(is_gospel & (names == "validation"), "train", names)
    return Split(*(np.flatnonzero(names == name) for name in ("train", "validation", "test")))


def subsample_training_set(split: Split, labels: Indices, seed: int) -> Split:
    """Keep a tenth of each class's training clips, and at least one. The held-out clips are unchanged."""
    rng = np.random.default_rng(seed)
    classes = [rng.permutation(split.train[labels[split.train] == label]) for label in np.unique(labels[split.train])]
    subsets = [members[: max(1, round(len(members) / 10))] for members in classes]
    return Split(np.concatenate(subsets), split.validation, split.test)
