"""Decodes onset peaks and sounding spans into notes, for every model.

Times are in seconds. A column is a piano key, counted from 0 at A0, and a pitch is a MIDI note number.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from pianoscript.core.performance import MIN_PIANO_PITCH, OVERTONE_INTERVALS, UNISON_TOLERANCE_S, Note
from pianoscript.inference.events import ActiveSpan, Peak

MIN_NOTE_DURATION_S = 0.03
ATTACK_S = 0.08
"""A span that starts within this time of an onset belongs to it."""
MAX_HELD_START_S = 1
"""A span that starts this early in a chunk may continue a note from the previous chunk."""


@dataclass(frozen=True, slots=True)
class DecodedNote:
    """A note's onset peak and offset, before a model adds its velocity and instrument."""

    peak: Peak
    offset_s: float

    @property
    def pitch(self) -> int:
        return MIN_PIANO_PITCH + self.peak.column


@dataclass(frozen=True)
class OnsetThresholds:
    """The minimum peak height of an onset. Restrikes and overtones are more often false, so they need more."""

    onset: float = 0.0
    restrike: float = 0.0
    """For a key that is already sounding."""
    overtone: float = 0.0
    """For an overtone of a sounding note with a higher peak."""


NO_THRESHOLDS = OnsetThresholds()


def _group_by_column(peaks: Iterable[Peak]) -> dict[int, list[Peak]]:
    columns = defaultdict(list)
    for peak in peaks:
        columns[peak.column].append(peak)
    return columns


def decode_notes(
    onsets: Iterable[Peak],
    sounding: dict[int, list[ActiveSpan]],
    thresholds: OnsetThresholds = NO_THRESHOLDS,
    releases: Iterable[Peak] = (),
) -> list[DecodedNote]:
    """Extend each of `onsets` to the end of its span in `sounding`, or to the key's next onset if that is earlier.

    A peak of `releases` in the second half of a note ends it, because it is timed more accurately than the slow decay
    of the sounding activation.
    """
    notes_by_column, releases_by_column = dict[int, list[DecodedNote]](), _group_by_column(releases)

    def is_overtone(peak: Peak) -> bool:
        for notes in (notes_by_column.get(peak.column - interval, []) for interval in OVERTONE_INTERVALS):
            index = bisect_right(notes, peak.time_s + UNISON_TOLERANCE_S, key=lambda note: note.peak.time_s) - 1
            if index >= 0 and notes[index].offset_s > peak.time_s and notes[index].peak.height > peak.height:
                return True
        return False

    for column, peaks in sorted(_group_by_column(onsets).items()):
        spans = sounding.get(column, [])
        span_starts_s = [span.start_s for span in spans]
        release_times_s = [release.time_s for release in releases_by_column.get(column, [])]
        notes: list[DecodedNote] = []
        for peak in peaks:
            is_restrike = bool(notes) and notes[-1].offset_s > peak.time_s + ATTACK_S
            if is_restrike and peak.height < thresholds.restrike:
                continue
            if peak.height < thresholds.overtone and is_overtone(peak):
                continue
            index = bisect_right(span_starts_s, peak.time_s + ATTACK_S) - 1
            offset_s = max(peak.time_s + MIN_NOTE_DURATION_S, spans[index].end_s if index >= 0 else 0)
            if notes and notes[-1].offset_s > peak.time_s:
                notes[-1] = DecodedNote(notes[-1].peak, peak.time_s)
            notes.append(DecodedNote(peak, offset_s))
        notes_by_column[column] = []
        for note in notes:
            index = bisect_right(release_times_s, (note.peak.time_s + note.offset_s) / 2)
            notes_by_column[column].append(
                DecodedNote(note.peak, min([note.offset_s, *release_times_s[index : index + 1]]))
            )
    return [note for notes in notes_by_column.values() for note in notes]


def find_held_notes(sounding: dict[int, list[ActiveSpan]]) -> list[Note]:
    """Return the keys that sound at the start of the chunk, whose onsets may precede it."""
    return [
        Note("keys", 0, spans[0].end_s, MIN_PIANO_PITCH + column)
        for column, spans in sounding.items()
        if spans and spans[0].start_s < MAX_HELD_START_S
    ]


def to_midi_velocity(activation: float) -> int:
    """Convert `activation`, from 0 to 1, to a MIDI velocity from 1 to 127."""
    return min(127, max(1, round(activation * 127)))


def reduce_to_monophonic(notes: Iterable[Note]) -> list[Note]:
    """Keep the most confident of simultaneous `notes`, and end each by the next onset."""
    line: list[Note] = []
    for note in sorted(notes, key=lambda note: note.onset_s):
        if line and note.onset_s - line[-1].onset_s <= UNISON_TOLERANCE_S:
            line[-1] = max(line[-1], note, key=lambda candidate: candidate.confidence)
        else:
            if line and line[-1].offset_s > note.onset_s:
                line[-1] = replace(line[-1], offset_s=note.onset_s)
            line.append(note)
    return line


def remove_bass_duplicates(keys: Iterable[Note], bass: Sequence[Note]) -> list[Note]:
    """Return the `keys` that are not in unison with a note of `bass`, which must be sorted by onset."""
    onsets_s = [note.onset_s for note in bass]

    def is_duplicate(note: Note) -> bool:
        start, stop = (
            bisect_left(onsets_s, note.onset_s - UNISON_TOLERANCE_S),
            bisect_right(onsets_s, note.onset_s + UNISON_TOLERANCE_S),
        )
        return any(bass_note.pitch == note.pitch for bass_note in bass[start:stop])

    return [note for note in keys if not is_duplicate(note)]
