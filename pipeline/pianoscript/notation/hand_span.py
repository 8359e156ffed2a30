"""Fits a chord to one hand, by moving notes by octaves and dropping doublings. Spans are in semitones."""

from collections.abc import Collection

from pianoscript.notation.model import Staff

FINGER_COUNT = 5
MAX_SPANS: dict[Staff, int] = {"R": 14, "L": 16, "B": 16}  # A ninth, and a tenth for the left hand.


def is_playable(pitches: Collection[int], staff: Staff) -> bool:
    return len(pitches) <= FINGER_COUNT and max(pitches) - min(pitches) <= MAX_SPANS[staff]


def fold_into_range(pitch: int, low: int, high: int) -> int:
    """Move `pitch` by the fewest octaves into `low` to `high` inclusive, which must cover every pitch class."""
    if pitch < low:
        return low + (pitch - low) % 12
    return high - (high - pitch) % 12 if pitch > high else pitch


def fit_to_hand(velocities: dict[int, float], staff: Staff) -> dict[int, int]:
    """Map each playable pitch to its original pitch in `velocities`. The softest notes are dropped first."""
    if is_playable(velocities, staff):
        return {pitch: pitch for pitch in velocities}
    pitches, max_span = sorted(velocities, reverse=staff == "R"), MAX_SPANS[staff]
    anchor = pitches[0]  # The outer voice, melody or bass, is always kept.
    if staff != "R":  # Raising a deep bass sounds clearer than lowering the chord above it.
        while pitches[-1] - anchor > max_span and anchor + 12 <= pitches[1]:
            anchor += 12
    low, high = (anchor - max_span, anchor) if staff == "R" else (anchor, anchor + max_span)
    originals = {anchor: pitches[0]}
    for pitch in pitches[1:]:
        if low <= pitch <= high or all((pitch - other) % 12 for other in originals):
            originals.setdefault(fold_into_range(pitch, low, high), pitch)
    while len(originals) > FINGER_COUNT:
        inner = [pitch for pitch in originals if pitch != anchor]
        doubled = [pitch for pitch in inner if sum((pitch - other) % 12 == 0 for other in originals) > 1]
        del originals[min(doubled or inner, key=lambda pitch: velocities[originals[pitch]])]
    return originals
