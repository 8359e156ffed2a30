"""Chord recognition: the minimum-cost segmentation of a piece into spans that each match one chord template.

Time is in the slots of ChordFeatures; the returned spans are in beats. Roots and basses are pitch classes.
"""

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from fractions import Fraction
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pianoscript.analysis.chord_features import NO_PITCH, ChordFeatures
from pianoscript.analysis.model import ChordSpan, Timing
from pianoscript.core.arrays import Floats
from pianoscript.theory.chords import QUALITIES, Harmony

type ChordWeights = Mapping[str, float]
WEIGHTS_PATH = Path(__file__).with_name("chord_weights.json")  # Fitted by `pianoscript.training.harmony`.
MAX_SPAN_SLOTS = 12  # A longer chord is recognized as several spans, which are then merged.
BLOCK_SLOTS = 1024
NO_BASS = 12  # In place of a pitch class.
ONSET_THRESHOLD = 0.5  # An onset strength above it counts as a new chord.
TEMPLATES = [(root, quality) for quality in QUALITIES.values() for root in range(12)]
DEGREE_ROLES = {
    "1": "root", "2": "third", "b3": "third", "3": "third", "4": "third", "5": "fifth", "b5": "altered",
    "#5": "altered", "6": "seventh", "bb7": "seventh", "b7": "seventh", "7": "seventh",
}  # fmt: skip


@cache
def load_chord_weights() -> ChordWeights:
    return dict(json.loads(WEIGHTS_PATH.read_bytes()))


def recognize_chords(
    features: ChordFeatures, timing: Timing, weights: ChordWeights | None = None
) -> tuple[ChordSpan, ...]:
    weights = weights or load_chord_weights()
    slot_count, bass_pitches = len(features.lowest_pitch), _find_bass_pitches(features)
    blocks = [_score_spans(features, bass_pitches, start, weights) for start in range(0, slot_count, BLOCK_SLOTS)]
    costs, template_indices = (np.concatenate(column) for column in zip(*blocks, strict=True))
    costs += _compute_change_costs(features, timing, weights)[:, None]

    totals, lengths = np.zeros(slot_count + MAX_SPAN_SLOTS), np.zeros(slot_count, int)
    for slot in reversed(range(slot_count)):
        candidates = costs[slot] + totals[slot + 1 : slot + 1 + MAX_SPAN_SLOTS]
        lengths[slot] = candidates[: slot_count - slot].argmin() + 1
        totals[slot] = candidates[lengths[slot] - 1]

    spans, slot = [], 0
    while slot < slot_count:
        end_slot = slot + int(lengths[slot])
        sounding = np.flatnonzero(features.lowest_pitch[slot:end_slot] < NO_PITCH)
        if len(sounding):
            root, quality = TEMPLATES[template_indices[slot, end_slot - slot - 1]]
            bass = int((bass_pitches[slot] if sounding[0] == 0 else features.lowest_pitch[slot + sounding[0]]) % 12)
            start, end = (features.first_beat + Fraction(edge, features.slots_per_beat) for edge in (slot, end_slot))
            spans.append(ChordSpan(start, end, Harmony(root, quality, bass)))
        slot = end_slot
    return merge_chord_spans(_align_anticipations(spans, features))


def _compute_change_costs(features: ChordFeatures, timing: Timing, weights: ChordWeights) -> Floats:
    """Return the cost of a chord change per slot. It is lower on strong beats, bass onsets and chord onsets."""
    beats, subdivisions = np.divmod(np.arange(len(features.lowest_pitch)), features.slots_per_beat)
    barlines = np.array(features.get_slot_barlines(timing)) - features.first_beat
    beat_in_bar = beats - barlines[np.searchsorted(barlines, beats, "right") - 1]
    beat_costs = np.select(
        [beat_in_bar == 0, beat_in_bar == (timing.meter.beats + 1) // 2],
        [weights["downbeat_cost"], weights["mid_bar_cost"]],
        weights["weak_beat_cost"],
    )
    bass_change = np.append(True, np.diff(features.lowest_pitch) % 12 != 0)
    bass_bonus = weights["bass_onset_bonus"] + bass_change * weights["bass_change_bonus"]
    bass_bonus += bass_change * features.chord_onset * weights["bass_and_chord_bonus"]
    return np.asarray(
        np.where(subdivisions == 0, beat_costs, weights["offbeat_cost"])
        - features.bass_onset * bass_bonus
        - features.chord_onset * weights["chord_onset_bonus"]
        + features.walking_bass * weights["walking_bass_cost"]
    )


def _find_bass_pitches(features: ChordFeatures) -> NDArray[np.int64]:
    """Return the bass of a chord starting in each slot. An anticipated chord takes the bass of the next slot."""
    lowest, onsets, slots_per_beat = features.lowest_pitch, features.chord_onset, features.slots_per_beat
    precedes_beat = np.arange(len(lowest)) % slots_per_beat == slots_per_beat - 1
    is_anticipation = precedes_beat & (onsets > ONSET_THRESHOLD) & (np.append(onsets[1:], 1) < ONSET_THRESHOLD)
    next_lowest = np.append(lowest[1:], NO_PITCH)
    return np.asarray(np.where(is_anticipation & (next_lowest < NO_PITCH), next_lowest, lowest))


def _score_spans(
    features: ChordFeatures, bass_pitches: NDArray[np.int64], start: int, weights: ChordWeights
) -> tuple[Floats, NDArray[np.int16]]:
    """Return the best template's cost and index, as (slot, span length - 1), for the block at slot `start`."""
    extra_costs, missing_costs, bass_costs, prior_costs = _build_cost_tables(tuple(weights.items()))
    slot_count = min(BLOCK_SLOTS, len(features.lowest_pitch) - start)

    def get_block(values: Floats | NDArray[np.int64], fill_value: int = 0) -> Floats:
        block = values[start : start + slot_count + MAX_SPAN_SLOTS]
        padding = [(0, MAX_SPAN_SLOTS)] + [(0, 0)] * (block.ndim - 1)
        return np.asarray(np.pad(block, padding, constant_values=fill_value), np.float32)

    chordal, passing, onsets = map(get_block, (features.chordal_chroma, features.passing_chroma, features.onset_chroma))
    lowest, sustain_weight = get_block(features.lowest_pitch, NO_PITCH), weights["sustain_weight"]
    # A sustained note, as under the pedal, weighs less than an onset.
    chroma = np.maximum(chordal * (sustain_weight + (1 - sustain_weight) * onsets), passing * weights["passing_weight"])
    bass = np.where(lowest[:slot_count] < NO_PITCH, bass_pitches[start : start + slot_count] % 12, NO_BASS)
    bass_weight = (1.3 - 0.6 * (lowest[:slot_count] - 45) / 15).clip(0.4, 1.3)  # Falls linearly above A2.
    chroma_sum, presence = np.zeros((2, slot_count, 12), np.float32)
    costs, indices = np.zeros((slot_count, MAX_SPAN_SLOTS)), np.zeros((slot_count, MAX_SPAN_SLOTS), np.int16)
    for offset in range(MAX_SPAN_SLOTS):
        rows = slice(offset, offset + slot_count)
        chroma_sum += chroma[rows]
        bass = np.where((bass == NO_BASS) & (lowest[rows] < NO_PITCH), lowest[rows] % 12, bass).astype(int)
        salience = np.maximum(chordal[rows], passing[rows] * weights["arpeggio_weight"])
        presence = np.maximum(presence, weights["presence_decay"] ** offset * salience)
        span_costs = (1 - presence.clip(0, 1)) @ missing_costs + prior_costs + bass_weight[:, None] * bass_costs[bass]
        template_costs = chroma_sum @ extra_costs + (offset + 1) ** weights["length_exponent"] * span_costs
        indices[:, offset] = best = template_costs.argmin(1)
        costs[:, offset] = np.where(bass == NO_BASS, 0, template_costs[np.arange(slot_count), best])
    return costs, indices


@lru_cache(maxsize=1)
def _build_cost_tables(weight_items: tuple[tuple[str, float], ...]) -> tuple[NDArray[np.float32], ...]:
    """Return the (pitch class, template) costs of an extra note, a missing note and the bass, then the prior costs."""
    weights = dict(weight_items)
    extra_costs, missing_costs, bass_costs = np.zeros((3, NO_BASS + 1, len(TEMPLATES)), np.float32)
    for index, (root, quality) in enumerate(TEMPLATES):
        for interval in range(12):
            pitch_class, degree = (root + interval) % 12, quality.tones.get(interval)
            role = "non_chord_tone" if degree is None else DEGREE_ROLES.get(degree, "extension")
            bass_costs[pitch_class, index] = 0 if role == "root" else weights[f"{role}_in_bass_cost"]
            if degree is None:
                is_colour_tone = interval in (2, 9) or (interval == 5 and 3 in quality.tones)  # 9, 13, a minor's 11.
                extra_costs[pitch_class, index] = weights["colour_tone_cost"] if is_colour_tone else 1
            else:
                missing_costs[pitch_class, index] = weights[f"missing_{role}_cost"]
    prior_costs = np.array([weights[f"C{quality.suffix}"] for _, quality in TEMPLATES], np.float32)
    return extra_costs[:12], missing_costs[:12], bass_costs, prior_costs


def _align_anticipations(spans: list[ChordSpan], features: ChordFeatures) -> list[ChordSpan]:
    """Move the start of each anticipated chord to the beat that it anticipates."""
    for index, span in enumerate(spans):
        beat = Fraction(math.ceil(span.start))
        if span.start % 1 >= 0.5 and span.end > beat:
            slot = features.get_slot(beat)
            if features.chord_onset[slot] * features.bass_onset[slot] < ONSET_THRESHOLD:
                if index and spans[index - 1].end == span.start:
                    spans[index - 1] = replace(spans[index - 1], end=beat)
                spans[index] = replace(span, start=beat)
    return spans


def merge_chord_spans(spans: Iterable[ChordSpan]) -> tuple[ChordSpan, ...]:
    """Merge each span into the adjacent previous one if it is the same chord, or that chord with fewer tones."""
    merged: list[ChordSpan] = []
    for span in spans:
        if merged and merged[-1].end == span.start and _is_continuation(merged[-1].harmony, span.harmony):
            merged[-1] = replace(merged[-1], end=span.end)
        else:
            merged.append(span)
    return tuple(merged)


def _is_continuation(first: Harmony, second: Harmony) -> bool:
    is_same = (first.root, first.bass, first.quality.family) == (second.root, second.bass, second.quality.family)
    return is_same and second.quality.tones.keys() <= first.quality.tones.keys()
