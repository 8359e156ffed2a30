"""The events detected in a recording: notes, pedalling, beat candidates and voice activity.

Times are seconds from the start of the file. Pitches and velocities are MIDI numbers, with middle C at 60.
"""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import astuple, dataclass, field, replace
from fractions import Fraction
from typing import Literal, Self

from pianoscript.core.errors import InputError

Part = Literal["keys", "bass", "drums", "melody", "guitar"]
Instrument = Literal["piano", "ep", "organ", "pad"]
VoiceKind = Literal["singing", "speech", "crowd"]
SUSTAINING_INSTRUMENTS = ("organ", "pad")

MIN_PIANO_PITCH, PIANO_KEY_COUNT = 21, 88
CONFIDENCE_THRESHOLD = 0.5  # A detection at or above it is accepted without supporting evidence.
SUSTAIN_PEDAL_CONTROLLER = 64
UNISON_TOLERANCE_S = 0.05  # Two onsets of one pitch within it are perceived as one note.
OVERTONE_INTERVALS = (12, 19, 24, 28)  # Semitones from a fundamental to its strongest overtones.
MAX_ROLL_GAP_S, MAX_ROLL_DURATION_S = 0.04, 0.1  # Between consecutive onsets of a chord, and from first to last.
KEYBOARD_NOTE_COUNT, KEYBOARD_WINDOW_S = 3, 5  # False positives in speech or singing are sparser than this.


@dataclass(frozen=True, slots=True)
class Note:
    part: Part
    onset_s: float
    offset_s: float
    """The end of the sound, which the sustain pedal may put after the key release."""
    pitch: int
    """For drums, the General MIDI percussion key."""
    velocity: int = 80
    instrument: Instrument | None = None
    confidence: float = 1.0


@dataclass(frozen=True, slots=True)
class Pedal:
    down_s: float
    up_s: float


@dataclass(frozen=True, slots=True)
class PulsePeak:
    """A beat candidate, with the probabilities that it is a beat and that it is a downbeat."""

    time_s: float
    beat: float
    downbeat: float


@dataclass(frozen=True, slots=True)
class TimeRange:
    start_s: float
    end_s: float

    def contains(self, time_s: float) -> bool:
        return self.start_s <= time_s < self.end_s


@dataclass(frozen=True, slots=True)
class VoiceSegment:
    kind: VoiceKind
    start_s: float
    end_s: float


@dataclass(frozen=True)
class Meter:
    count: int
    unit: int

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (match := re.fullmatch(r"([1-9]|1[0-9]|2[0-4])/([248])", text.strip())):
            raise InputError(f"{text!r} is not a meter; write it as 4/4, 3/4 or 6/8.")
        return cls(int(match[1]), int(match[2]))

    @property
    def compound(self) -> bool:
        """Whether the beat is a dotted note, as in 6/8."""
        return self.unit >= 8 and self.count % 3 == 0

    @property
    def beats(self) -> int:
        return self.count // 3 if self.compound else self.count

    @property
    def eighths_per_beat(self) -> int:
        """The number of first-level subdivisions of a beat, whatever their note value."""
        return 3 if self.compound else 2

    @property
    def beat_quarters(self) -> Fraction:
        return Fraction(12 if self.compound else 4, self.unit)

    def __str__(self) -> str:
        return f"{self.count}/{self.unit}"


@dataclass(frozen=True, kw_only=True)
class Performance:
    model: str
    """The name of the model that predicted the notes, or `midi` for a MIDI file."""
    start_s: float
    end_s: float
    notes: tuple[Note, ...]
    """Sorted by onset."""
    pedals: tuple[Pedal, ...] = ()
    pulse: tuple[PulsePeak, ...] = ()
    voices: tuple[VoiceSegment, ...] = field(default=(), compare=False)
    """Used only for song segmentation, and not serialized."""
    tonal_ranges: tuple[TimeRange, ...] = field(default=(), compare=False)
    """Where steady tones sound, whether or not notes were detected. Likewise not serialized."""
    stated_meter: Meter | None = None
    """Set for a MIDI file that follows its tempo map. `pulse` then holds the exact beats of that map."""
    warnings: tuple[str, ...] = ()

    def crop(self, time_range: TimeRange) -> Self:
        """Select the events that start in `time_range`. Notes are not truncated, so they equal the originals."""
        if time_range == TimeRange(self.start_s, self.end_s):
            return self
        start, end = (bisect_left(self.notes, time_s, key=lambda note: note.onset_s) for time_s in astuple(time_range))
        return replace(
            self,
            start_s=time_range.start_s,
            end_s=time_range.end_s,
            notes=self.notes[start:end],
            pedals=tuple(pedal for pedal in self.pedals if time_range.contains(pedal.down_s)),
            pulse=tuple(peak for peak in self.pulse if time_range.contains(peak.time_s)),
        )

    @property
    def pitched_notes(self) -> list[Note]:
        return [note for note in self.notes if note.part != "drums"]

    @property
    def has_keyboard(self) -> bool:
        notes = [note for note in self.notes if note.part == "keys"]
        return has_note_cluster(notes, KEYBOARD_NOTE_COUNT, KEYBOARD_WINDOW_S) or (self.model == "midi" and bool(notes))


def has_note_cluster(notes: Sequence[Note], note_count: int, window_s: float) -> bool:
    """Return whether `note_count` confident notes start within `window_s`. `notes` must be sorted by onset."""
    onsets_s = [note.onset_s for note in notes if note.confidence >= CONFIDENCE_THRESHOLD]
    return any(last - first < window_s for first, last in zip(onsets_s, onsets_s[note_count - 1 :], strict=False))


def sort_notes(notes: list[Note]) -> tuple[Note, ...]:
    return tuple(sorted(notes, key=lambda note: (note.onset_s, note.part, note.pitch)))


def group_simultaneous_notes(notes: Sequence[Note]) -> list[list[Note]]:
    """Group `notes`, sorted by onset, into chords. A rolled chord is one group; a fast run is not."""
    chords: list[list[Note]] = []
    for note in notes:
        if (
            chords
            and note.onset_s - chords[-1][-1].onset_s <= MAX_ROLL_GAP_S
            and note.onset_s - chords[-1][0].onset_s <= MAX_ROLL_DURATION_S
        ):
            chords[-1].append(note)
        else:
            chords.append([note])
    return chords
