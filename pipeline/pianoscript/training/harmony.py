"""Fits the chord and key weights: python -m pianoscript.training.harmony POP909 [--rounds N]

It starts from the packaged chord weights and rewrites both packaged files. Labels have one row for each half-beat
slot. Pitch classes count semitones from C, and a chord's tones are a bit mask of semitones above its root.
"""

import argparse
import json
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import mir_eval
import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from pianoscript.analysis import chord_recognition, key_detection
from pianoscript.analysis.chord_features import ChordFeatures, extract_chord_features
from pianoscript.analysis.model import BeatGrid, Swing, Timing
from pianoscript.core.performance import Meter, Note, sort_notes
from pianoscript.training.config import TrainingConfig
from pianoscript.training.pulse.dataset import read_pop909_songs
from pianoscript.training.synthesis.composition.song import compose_song
from pianoscript.training.trainer import BaseTrainer, run_training

type Labels = NDArray[np.int64]

UNKNOWN = -1
MINOR_THIRD_BIT, FIFTH_BIT, QUALITY_BITS = 1 << 3, 1 << 7, 0b1101_0101_0000
"""The quality bits are the major third, the altered fifths and the sevenths."""
MIN_ACCURACY_GAIN = 2e-4
"""A smaller gain does not justify changing a weight."""
KEY_EXCERPT_BARS, KEY_STEP_COUNT, KEY_LEARNING_RATE, KEY_L2_PENALTY = 16, 1200, 0.02, 5e-4


@dataclass(frozen=True)
class ChordExample:
    chord_features: ChordFeatures
    timing: Timing
    labels: Labels
    """For each slot: root, bass, the chord's tones as bits above the root, and the index in KEYS."""
    has_exact_labels: bool
    """POP909's labels are automatic and have few extensions, so only their roots and thirds are scored."""


def _encode_tones(intervals: Iterable[int]) -> int:
    return sum(1 << interval for interval in intervals)


def generate_examples(count: int) -> Iterator[ChordExample]:
    """Yield `count` generated songs. Every third has a band and simulated transcription errors."""
    for seed in range(count):
        song, rng = compose_song(seed, band=seed % 3 == 0), np.random.default_rng(seed)
        swing = Swing(song.feel.swung_pair_beats, 0.64) if song.feel.swung_pair_beats else None
        timing = Timing(song.grid, song.feel.meter, (0,), swing)
        notes = [note for note in song.notes if note.part != "drums"]
        if seed % 3 == 0:  # Simulate transcription errors: pedalled offsets, missed notes and false overtones.
            pedal_releases_s = np.append(song.grid.to_seconds([chord.end for chord in song.chords]), np.inf)
            if seed % 2:
                ends_s = pedal_releases_s[np.searchsorted(pedal_releases_s, [note.offset_s - 0.1 for note in notes])]
                notes = [
                    replace(note, offset_s=min(end_s, note.onset_s + 4)) if note.part == "keys" else note
                    for note, end_s in zip(notes, ends_s, strict=True)
                ]
            notes += [replace(note, pitch=note.pitch + 19) for note in notes if rng.random() < 0.02]
            notes = [note for note in notes if rng.random() > 0.08]
        chord_features = extract_chord_features(sort_notes(notes), timing)
        labels = np.full((len(chord_features.lowest_pitch), 4), UNKNOWN)
        for chord in song.chords:
            tones, key = _encode_tones(chord.intervals), chord.tonic + (12 if song.minor else 0)
            labels[chord_features.get_slot_slice(chord.start, chord.end)] = chord.root, chord.bass, tones, key
        yield ChordExample(chord_features, timing, labels, has_exact_labels=True)


def load_pop909(directory: Path) -> Iterator[ChordExample]:
    """Yield POP909's training songs: the piano track, and in every third song all tracks."""
    for index, (song, tracks, beats_s, downbeats_s) in enumerate(read_pop909_songs(directory)):
        tracks = [track for track in tracks if track.name == "PIANO" or index % 3 == 0]
        notes = sort_notes([Note("keys", note.start, note.end, note.pitch) for track in tracks for note in track.notes])
        timing = Timing(BeatGrid(tuple(beats_s)), Meter(4, 4), tuple(beats_s.searchsorted(downbeats_s).tolist()))
        chord_features = extract_chord_features(notes, timing)
        labels = np.full((len(chord_features.lowest_pitch), 4), UNKNOWN)
        times_s = timing.grid.to_seconds(chord_features.first_beat + (np.arange(len(labels)) + 0.5) / 2)
        for name in ("chord_midi.txt", "key_audio.txt"):
            for start, end, label in map(str.split, (song / name).read_text().splitlines()):
                root, tones, bass = mir_eval.chord.encode(label)
                is_inside = (times_s >= float(start)) & (times_s < float(end)) & (root >= 0)
                if name.startswith("key"):
                    labels[is_inside, 3] = root + 12 * tones[3]
                else:
                    labels[is_inside, :3] = root, (root + bass) % 12, tones @ (1 << np.arange(12))
        yield ChordExample(chord_features, timing, labels, has_exact_labels=False)


def compute_chord_accuracy(example: ChordExample, weights: chord_recognition.ChordWeights) -> float:
    """Return the mean, over the labelled slots of `example`, of three increasingly strict matches of the chord."""
    chord_features, estimated = example.chord_features, np.full((len(example.labels), 3), UNKNOWN)
    for span in chord_recognition.recognize_chords(chord_features, example.timing, weights):
        chord, slots = span.harmony, chord_features.get_slot_slice(span.start, span.end)
        estimated[slots] = chord.root, chord.bass, _encode_tones(chord.quality.tones)
    is_labelled = example.labels[:, 0] != UNKNOWN
    reference, estimated = example.labels[is_labelled], estimated[is_labelled]
    is_root_correct, wrong_tones = reference[:, 0] == estimated[:, 0], reference[:, 2] ^ estimated[:, 2]
    is_third_correct = is_root_correct & (wrong_tones & MINOR_THIRD_BIT == 0)
    if not example.has_exact_labels:
        return float(np.mean([is_root_correct, is_root_correct, is_third_correct]))
    is_bass_correct = is_third_correct & (reference[:, 1] == estimated[:, 1])
    is_quality_correct = is_third_correct & (wrong_tones & QUALITY_BITS == 0)
    return float(np.mean([is_bass_correct, is_quality_correct, is_root_correct & (wrong_tones & ~FIFTH_BIT == 0)]))


def fit_chords(examples: list[ChordExample], weights: dict[str, float], rounds: int) -> dict[str, float]:
    """Maximise the chord accuracy by `rounds` passes of coordinate search. The decoder has no gradient."""

    def compute_mean_accuracy(trial: chord_recognition.ChordWeights) -> float:
        return float(np.mean([compute_chord_accuracy(example, trial) for example in examples]))

    best_accuracy = compute_mean_accuracy(weights)
    for step_size in np.geomspace(0.25, 0.08, rounds):
        for name in weights:
            for sign in (1, -1):
                trial = weights | {name: round(weights[name] + sign * step_size * (0.3 + abs(weights[name])), 3)}
                if (score := compute_mean_accuracy(trial)) > best_accuracy + MIN_ACCURACY_GAIN:
                    weights, best_accuracy = trial, score
                    break
        print(f"chord accuracy {best_accuracy:.3f}", flush=True)
    return weights


class KeyTrainer(BaseTrainer[nn.ParameterList]):
    """Full-batch logistic regression over the 24 keys, with one profile for each mode shared by its transpositions."""

    warmup_steps = 1
    max_gradient_norm = None

    def __init__(self, config: TrainingConfig, profiles: Tensor, key_indices: Tensor) -> None:
        self._profiles, self._key_indices = profiles, key_indices
        network = nn.ParameterList([torch.zeros(2, key_detection.PROFILE_ROW_COUNT, 12, dtype=torch.float64)])
        super().__init__(config, network, [torch.optim.Adam(network.parameters(), KEY_LEARNING_RATE)])

    def train_step(self, step: int) -> Tensor:
        return self.minimize_loss(self._compute_loss())

    @torch.no_grad()
    def compute_validation_loss(self) -> float:
        """Return the training loss: no examples are held out."""
        return float(self._compute_loss())

    def _compute_loss(self) -> Tensor:
        table: Tensor = self.network[0]
        templates = torch.stack([table.roll(tonic, 2) for tonic in range(12)], 1).reshape(len(key_detection.KEYS), -1)
        return F.cross_entropy(self._profiles @ templates.T, self._key_indices) + KEY_L2_PENALTY * table.square().sum()


def fit_keys(examples: list[ChordExample], weights: chord_recognition.ChordWeights) -> list[object]:
    """Return the key profiles, (mode, row, pitch class), fitted on excerpts in one key, each transposed to C."""
    excerpts, key_indices = [], []
    for example in examples:
        chord_features, timing = example.chord_features, example.timing
        barlines = chord_features.get_slot_barlines(timing)
        chords = chord_recognition.recognize_chords(chord_features, timing, weights)
        profiles = key_detection.compute_bar_profiles(chord_features, chords, barlines)
        bar_keys = example.labels[[chord_features.get_slot(barline) for barline in barlines[:-1]], 3]
        for first_bar in range(0, min(len(profiles) - KEY_EXCERPT_BARS // 2, 3 * KEY_EXCERPT_BARS), KEY_EXCERPT_BARS):
            bars = slice(first_bar, first_bar + KEY_EXCERPT_BARS)
            if len(excerpt_keys := set(bar_keys[bars].tolist()) - {UNKNOWN}) == 1:
                mode, tonic = divmod(excerpt_keys.pop(), 12)
                excerpts.append(np.roll(profiles[bars].sum(0), -tonic, 1))
                key_indices.append(12 * mode)
    with tempfile.TemporaryDirectory() as temp_directory:
        config = TrainingConfig(Path(temp_directory), KEY_STEP_COUNT, len(excerpts))
        trainer = KeyTrainer(config, torch.tensor(np.array(excerpts)).flatten(1), torch.tensor(key_indices))
        run_training(trainer, lambda metrics: None)
    return list(trainer.network[0].detach().numpy().round(2).tolist())


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("pop909", type=Path)
    parser.add_argument("--rounds", type=int, default=4)
    args = parser.parse_args()
    generated_examples, pop909_examples = list(generate_examples(1500)), list(load_pop909(args.pop909))
    initial_weights = dict(chord_recognition.load_chord_weights())
    weights = fit_chords(generated_examples[:90] + pop909_examples[::20], initial_weights, args.rounds)
    chord_recognition.WEIGHTS_PATH.write_text(json.dumps(weights, indent=1) + "\n")
    key_detection.WEIGHTS_PATH.write_text(json.dumps(fit_keys(generated_examples + pop909_examples, weights)) + "\n")


if __name__ == "__main__":
    main()
