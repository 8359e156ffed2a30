"""Key detection: a linear score for each bar and key, smoothed by Viterbi decoding. Positions are in beats."""

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import get_args

import numpy as np

from pianoscript.analysis.chord_features import ChordFeatures
from pianoscript.analysis.model import ChordSpan, KeyChange, Timing, build_key_changes
from pianoscript.core.arrays import Floats
from pianoscript.core.viterbi import decode_viterbi
from pianoscript.theory.chords import Family
from pianoscript.theory.keys import Key, Mode

WEIGHTS_PATH = Path(__file__).with_name("key_weights.json")
"""(mode, profile row, semitones above the tonic), fitted by `pianoscript.training.harmony`."""
FAMILIES = get_args(Family)
PROFILE_ROW_COUNT = 3 + len(FAMILIES)
KEYS = [Key.from_tonic(tonic, mode) for mode in get_args(Mode) for tonic in range(12)]
KEY_CHANGE_COST = 9.0


def compute_bar_profiles(features: ChordFeatures, chords: Sequence[ChordSpan], barlines: Sequence[int]) -> Floats:
    """Return (bar, row, pitch class). The rows are notes, chord basses, the downbeat's root, then roots by family."""
    slots = np.zeros((len(features.lowest_pitch), PROFILE_ROW_COUNT, 12))
    chroma = np.maximum(features.chordal_chroma, features.passing_chroma)
    slots[:, 0] = chroma / chroma.sum(1, keepdims=True).clip(1)
    starts = [features.get_slot(barline) for barline in barlines[:-1]]
    for chord in chords:
        span, harmony = features.get_slot_slice(chord.start, chord.end), chord.harmony
        slots[span, 1, harmony.bass] = slots[span, 3 + FAMILIES.index(harmony.quality.family), harmony.root] = 1
    profiles = np.add.reduceat(slots, starts) / np.diff(starts, append=len(slots)).clip(1)[:, None, None]
    profiles[:, 2] = slots[starts, 3:].sum(1)
    return np.asarray(profiles)


def detect_keys(features: ChordFeatures, chords: Sequence[ChordSpan], timing: Timing) -> tuple[KeyChange, ...]:
    barlines = features.get_slot_barlines(timing)
    profiles = compute_bar_profiles(features, chords, barlines)
    scores = profiles.reshape(len(profiles), -1) @ _load_key_templates().T
    path, _ = decode_viterbi(-scores, np.array([[_get_modulation_cost(a, b) for b in KEYS] for a in KEYS]))
    return build_key_changes((barline, KEYS[index]) for barline, index in zip(barlines, path, strict=False))


def _get_modulation_cost(source: Key, target: Key) -> float:
    if source.fifths == target.fifths:  # A move to the relative key keeps the signature, so it is rarely worth marking.
        return 0.0 if source == target else 3 * KEY_CHANGE_COST
    is_step_up = source.mode == target.mode and (target.tonic - source.tonic) % 12 in (1, 2)  # The commonest change.
    return KEY_CHANGE_COST / 2 if is_step_up else KEY_CHANGE_COST


@cache
def _load_key_templates() -> Floats:
    """Return the weights rotated to each tonic, as (key in KEYS, flattened profile)."""
    weights = np.array(json.loads(WEIGHTS_PATH.read_bytes()))
    return np.stack([np.roll(weights, tonic, 2) for tonic in range(12)], 1).reshape(len(KEYS), -1)
