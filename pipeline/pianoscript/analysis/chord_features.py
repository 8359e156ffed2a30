"""Beat-synchronous features for chord recognition and key detection.

A slot is one first-level subdivision of a beat, usually an eighth note. Chroma arrays are (slot, pitch class).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from pianoscript.analysis.model import Timing
from pianoscript.core.arrays import Floats
from pianoscript.core.performance import Note, group_simultaneous_notes

NO_PITCH = 128
TOLERANCE_SLOTS = 0.3  # An onset up to this far before a slot belongs to that slot.
MIN_CHORDAL_SLOTS = 1.6  # A longer single note counts as a chord tone, not as a passing note.
MIN_FULL_WEIGHT_SLOTS = 0.6  # A shorter note has half the weight.
MAX_LEFT_HAND_BASS_PITCH = 55
BASS_DEPTH_SEMITONES = 9  # A bass onset's strength falls by 1/e at this height above the lowest pitch within two beats.


@dataclass(frozen=True)
class ChordFeatures:
    """Arrays have one row per slot. Slot `i` starts at beat `first_beat + i / slots_per_beat`."""

    first_beat: int
    slots_per_beat: int
    chordal_chroma: Floats  # From 0 to 1, of chords and long notes.
    passing_chroma: Floats  # From 0 to 1, of short single notes.
    onset_chroma: Floats  # 1 where a note starts.
    lowest_pitch: NDArray[np.int64]  # NO_PITCH in silence.
    bass_onset: Floats  # From 0 to 1, by the depth and length of a lowest note that starts in the slot.
    chord_onset: Floats  # From 0 to 1, by the number of simultaneous onsets.
    walking_bass: Floats  # 1 where the bass part is below a note that the left hand holds.

    def get_slot(self, beat: Fraction | float) -> int:
        return max(0, int((beat - self.first_beat) * self.slots_per_beat))

    def get_slot_slice(self, start: Fraction | float, end: Fraction | float) -> slice:
        return slice(self.get_slot(start), self.get_slot(end))

    def get_slot_barlines(self, timing: Timing) -> list[int]:
        """Return the barlines, in beats, that enclose all the slots."""
        return timing.get_barlines(self.first_beat, self.first_beat + len(self.lowest_pitch) // self.slots_per_beat)


def extract_chord_features(notes: Sequence[Note], timing: Timing) -> ChordFeatures:
    """`notes` must be pitched, non-empty and sorted by onset."""
    slots_per_beat = timing.meter.eighths_per_beat
    starts = timing.to_written_beats([note.onset_s for note in notes]) * slots_per_beat
    ends = timing.to_written_beats([note.offset_s for note in notes]) * slots_per_beat
    first_beat = int(np.floor((starts.min() + TOLERANCE_SLOTS) / slots_per_beat))
    starts, ends = starts - first_beat * slots_per_beat, ends - first_beat * slots_per_beat
    slot_count = slots_per_beat * int(np.ceil(max(ends.max() - TOLERANCE_SLOTS, starts.max() + 1) / slots_per_beat))
    group_sizes = [len(group) for group in group_simultaneous_notes(notes) for _ in group]

    chordal, passing, onsets = np.zeros((3, slot_count, 12))
    lowest_keys, lowest_bass, lowest_onset = np.full((3, slot_count), NO_PITCH)
    onset_counts, bass_lengths = np.zeros((2, slot_count))
    for note, start, end, group_size in zip(notes, starts.tolist(), ends.tolist(), group_sizes, strict=True):
        start_slot = max(0, int(start + TOLERANCE_SLOTS))
        end_slot = min(slot_count, max(start_slot + 1, int(end + 1 - TOLERANCE_SLOTS)))
        is_late = start - start_slot > TOLERANCE_SLOTS  # Between two slots: an anticipation or a passing note.
        if is_late and end_slot > start_slot + 1:
            start_slot, is_late = start_slot + 1, False
        is_chordal = (group_size > 1 and note.part == "keys") or end - start > MIN_CHORDAL_SLOTS
        chroma = (chordal if is_chordal else passing)[start_slot:end_slot, note.pitch % 12]
        np.maximum(chroma, 0.5 if is_late or end - start < MIN_FULL_WEIGHT_SLOTS else 1.0, out=chroma)
        onsets[start_slot, note.pitch % 12] = 1
        if not is_late:
            pitches = (lowest_bass if note.part == "bass" else lowest_keys)[start_slot:end_slot]
            np.minimum(pitches, note.pitch, out=pitches)
            onset_counts[start_slot] = max(onset_counts[start_slot], group_size)
            if note.pitch < lowest_onset[start_slot]:
                lowest_onset[start_slot], bass_lengths[start_slot] = note.pitch, end - start
    is_held = np.append(False, np.diff(lowest_keys) == 0) & (onsets[np.arange(slot_count), lowest_keys % 12] == 0)
    walking_bass = (is_held & (lowest_keys <= MAX_LEFT_HAND_BASS_PITCH) & (lowest_bass < lowest_keys)).astype(float)
    lowest = np.minimum(lowest_keys, lowest_bass)
    padded = np.pad(lowest, 2 * slots_per_beat, constant_values=NO_PITCH)
    local_minimum = np.lib.stride_tricks.sliding_window_view(padded, 4 * slots_per_beat + 1).min(1)
    depth = np.exp((local_minimum - lowest) / BASS_DEPTH_SEMITONES)
    has_bass_onset = (lowest_onset % 12 == lowest % 12) & (lowest_onset < NO_PITCH)
    bass_onset = np.where(has_bass_onset, depth * (0.6 + 0.4 * (bass_lengths / 3).clip(0, 1)), 0.0)
    chord_onset = ((onset_counts - 1) / 3).clip(0, 1)
    return ChordFeatures(
        first_beat, slots_per_beat, chordal, passing, onsets, lowest, bass_onset, chord_onset, walking_bass
    )
