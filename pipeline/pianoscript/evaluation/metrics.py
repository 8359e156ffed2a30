"""Note-level transcription metrics. Pitches are MIDI numbers and times are in seconds.

Notes match by pitch and by an onset within 50 ms. Keyboards and bass are counted together, and a unison once.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from pianoscript.core.performance import OVERTONE_INTERVALS, UNISON_TOLERANCE_S, Note
from pianoscript.inference.metrics import match_notes, merge_unisons

ATTACK_S = 0.04
"""A suspected overtone is tested this long after its onset, so that its fundamental has begun."""


@dataclass(frozen=True)
class NoteComparison:
    """`hits` and `misses` are reference notes. The other fields are the false positives, by kind."""

    hits: list[Note]
    misses: list[Note]
    repeats: list[Note]
    """On a key that was already sounding."""
    harmonics: list[Note]
    """On an overtone of a key that was sounding."""
    others: list[Note]


@dataclass(frozen=True)
class MatchCounts:
    """Counts that can be summed over recordings. All but the last two need reference notes."""

    reference_count: int = 0
    estimated_count: int = 0
    match_count: int = 0
    keyboard_count: int = 0
    keyboard_match_count: int = 0
    organ_count: int = 0
    organ_match_count: int = 0
    repeat_count: int = 0
    harmonic_count: int = 0
    keys_note_count: int = 0
    restruck_count: int = 0

    def __add__(self, other: Self) -> Self:
        return type(self)(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def compute_metrics(self) -> dict[str, float | None]:
        """Return each metric by its display name, or None where its denominator is 0."""
        ratios = {
            "Precision": (self.match_count, self.estimated_count),
            "Recall": (self.match_count, self.reference_count),
            "F1": (2 * self.match_count, self.reference_count + self.estimated_count),
            "Keyboard recall": (self.keyboard_match_count, self.keyboard_count),
            "Organ recall": (self.organ_match_count, self.organ_count),
            "Excess repeats per 100": (100 * self.repeat_count, self.reference_count),
            "Excess harmonics per 100": (100 * self.harmonic_count, self.reference_count),
            "Share of re-struck notes": (self.restruck_count, self.keys_note_count),
        }
        return {name: count / total if total else None for name, (count, total) in ratios.items()}


def compare_notes(reference_notes: Iterable[Note], estimated_notes: Iterable[Note]) -> NoteComparison:
    """Match `estimated_notes` to `reference_notes`, and classify the errors."""
    reference, estimated = merge_unisons(reference_notes), merge_unisons(estimated_notes)
    pairs, intervals_by_pitch = dict(match_notes(reference, estimated)), defaultdict(list)
    for note in reference:
        intervals_by_pitch[note.pitch].append((note.onset_s, note.offset_s))
    spans = {pitch: np.array(times).T for pitch, times in intervals_by_pitch.items()}

    def is_sounding(pitch: int, time_s: float) -> bool:
        return pitch in spans and bool(((spans[pitch][0] <= time_s) & (time_s < spans[pitch][1])).any())

    result, matched_indices = NoteComparison([], [], [], [], []), set(pairs.values())
    for index, note in enumerate(reference):
        (result.hits if index in pairs else result.misses).append(note)
    for note in (note for index, note in enumerate(estimated) if index not in matched_indices):
        if is_sounding(note.pitch, note.onset_s):
            result.repeats.append(note)
        elif any(is_sounding(note.pitch - step, note.onset_s + ATTACK_S) for step in OVERTONE_INTERVALS):
            result.harmonics.append(note)
        else:
            result.others.append(note)
    return result


def count_matches(reference_notes: Sequence[Note] | None, estimated_notes: Sequence[Note]) -> MatchCounts:
    """Count the matches and errors of one recording. `reference_notes` is None if they are unknown."""
    keys = merge_unisons(note for note in estimated_notes if note.part == "keys")
    restruck_count = sum(a.pitch == b.pitch and b.onset_s - a.offset_s <= UNISON_TOLERANCE_S for a, b in pairwise(keys))
    if reference_notes is None:
        return MatchCounts(keys_note_count=len(keys), restruck_count=restruck_count)
    overall = compare_notes(reference_notes, estimated_notes)
    keyboard = compare_notes((note for note in reference_notes if note.part == "keys"), estimated_notes)
    return MatchCounts(
        reference_count=len(overall.hits) + len(overall.misses),
        estimated_count=len(merge_unisons(estimated_notes)),
        match_count=len(overall.hits),
        keyboard_count=len(keyboard.hits) + len(keyboard.misses),
        keyboard_match_count=len(keyboard.hits),
        organ_count=sum(note.instrument == "organ" for note in keyboard.hits + keyboard.misses),
        organ_match_count=sum(note.instrument == "organ" for note in keyboard.hits),
        repeat_count=len(overall.repeats),
        harmonic_count=len(overall.harmonics),
        keys_note_count=len(keys),
        restruck_count=restruck_count,
    )
