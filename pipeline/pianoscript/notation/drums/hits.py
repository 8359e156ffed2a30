"""Select the notes of a performance that are hits on a drum kit, and weight them.

Times are seconds in the recording. A drum note's pitch is its General MIDI key.
"""

from collections import defaultdict
from dataclasses import dataclass

from pianoscript.core.performance import Note, Performance, has_note_cluster
from pianoscript.theory.drum_kit import Drum

MIDI_KEYS: dict[Drum, tuple[int, ...]] = {
    "kick": (36, 35),
    "snare": (38, 40),
    "snare_rim": (37,),
    "clap": (39,),
    "tom_hi": (48, 50),
    "tom_mid": (45, 47),
    "floor_tom_1": (41, 43, 58),
    "hi_hat_closed": (42, 22),
    "hi_hat_open_full": (46, 26),
    "hi_hat_pedal": (44,),
    "ride": (51, 59),
    "ride_bell": (53,),
    "crash": (49, 52, 55, 57),
    "cowbell": (56,),
}
"""General MIDI's keys, and 22, 26 and 58, which electronic kits send for the hi-hat's edge and the floor tom's rim."""
DRUM_BY_MIDI_KEY = {key: drum for drum, keys in MIDI_KEYS.items() for key in keys}
MIN_CLUSTER_HITS, CLUSTER_WINDOW_S = 8, 10
"""A piano's thump or a cough causes isolated false hits, but not this many confident ones within one window."""
FULL_WEIGHT_VELOCITY_RATIO = 0.6
"""A hit has full weight from this fraction of its drum's 90th-percentile velocity. Softer hits are ghost notes."""


@dataclass(frozen=True, slots=True)
class DetectedHit:
    time_s: float
    drum: Drum
    weight: float
    """From 0 to 1: the confidence, reduced for a ghost note."""


def contains_drum_part(performance: Performance) -> bool:
    """Return whether `performance` has a cluster of confident hits or, if it was read from MIDI, any hit."""
    cluster_hits = 1 if performance.model == "midi" else MIN_CLUSTER_HITS
    return has_note_cluster(_select_kit_notes(performance), cluster_hits, CLUSTER_WINDOW_S)


def extract_hits(performance: Performance) -> list[DetectedHit]:
    """Return the weighted hits of `performance` in time order."""
    notes, velocities = _select_kit_notes(performance), defaultdict[Drum, list[int]](list)
    for note in notes:
        velocities[DRUM_BY_MIDI_KEY[note.pitch]].append(note.velocity)
    full_velocities = {
        drum: FULL_WEIGHT_VELOCITY_RATIO * sorted(values)[len(values) * 9 // 10] for drum, values in velocities.items()
    }
    return [
        DetectedHit(note.onset_s, drum, note.confidence * min(1.0, note.velocity / full_velocities[drum]) ** 2)
        for note in notes
        for drum in [DRUM_BY_MIDI_KEY[note.pitch]]
    ]


def _select_kit_notes(performance: Performance) -> list[Note]:
    """Exclude pitched notes and hand percussion, such as a tambourine."""
    return [note for note in performance.notes if note.part == "drums" and note.pitch in DRUM_BY_MIDI_KEY]
