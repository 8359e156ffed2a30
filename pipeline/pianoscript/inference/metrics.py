"""Note F1, for the self-test and for evaluation.

Two notes match if they have the same MIDI pitch and their onsets are within UNISON_TOLERANCE_S. Parts and offsets are
ignored, and a unison counts once.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from pianoscript.core.performance import UNISON_TOLERANCE_S, Note

PITCH_STRIDE_S = 1e5
"""Longer than any recording, so that each pitch has its own range of one time axis and matching stays linear."""


def merge_unisons(notes: Iterable[Note]) -> list[Note]:
    """Merge each unison in `notes` into one note. The result is sorted by pitch, then by onset."""
    merged: list[Note] = []
    for note in sorted(notes, key=lambda note: (note.pitch, note.onset_s)):
        if merged and merged[-1].pitch == note.pitch and note.onset_s - merged[-1].onset_s <= UNISON_TOLERANCE_S:
            merged[-1] = replace(merged[-1], offset_s=max(merged[-1].offset_s, note.offset_s))
        else:
            merged.append(note)
    return merged


def match_notes(reference_notes: Sequence[Note], estimated_notes: Sequence[Note]) -> list[tuple[int, int]]:
    """Return a maximum matching as (index in `reference_notes`, index in `estimated_notes`) pairs."""
    from mir_eval.util import match_events  # Deferred: the import takes a second.

    if not reference_notes or not estimated_notes:
        return []
    reference_times, estimated_times = (
        np.array([note.pitch * PITCH_STRIDE_S + note.onset_s for note in notes])
        for notes in (reference_notes, estimated_notes)
    )
    return list(match_events(reference_times, estimated_times, UNISON_TOLERANCE_S + 1e-6))


def compute_note_f1(reference_notes: Iterable[Note], estimated_notes: Iterable[Note]) -> float:
    """Return the F1 of `estimated_notes` against `reference_notes`, or 0 if both are empty."""
    reference, estimate = merge_unisons(reference_notes), merge_unisons(estimated_notes)
    return 2 * len(match_notes(reference, estimate)) / max(1, len(reference) + len(estimate))
