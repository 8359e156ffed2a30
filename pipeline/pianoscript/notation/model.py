"""The data types of a score. Positions and lengths are in the beats of the Analysis; pitches are as written."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, Self

from pianoscript.analysis.model import Swing
from pianoscript.core.errors import InputError
from pianoscript.core.performance import Meter, Note, Part
from pianoscript.theory.keys import Key, Spelling
from pianoscript.theory.symbols import ChordSymbol

Hand = Literal["R", "L"]
HANDS: tuple[Hand, Hand] = ("R", "L")
Staff = Literal["R", "L", "B"]  # B is the bass guitar's staff.
Clef = Literal["treble", "bass", "bass guitar"]
Level = Literal["full", "simple"]
BassPlacement = Literal["left", "staff", "none"]
SymbolStyle = Literal["letters", "numbers"]
Paper = Literal["a4", "letter"]
EditStage = Literal["input", "full", "simple"]
MAX_MIDI_PITCH = 127


@dataclass(frozen=True)
class Style:
    transpose: int = 0
    spelling: Spelling = "auto"
    level: Level = "full"
    bass: BassPlacement = "left"
    chords: Level = "full"
    symbols: SymbolStyle = "letters"
    paper: Paper = "a4"
    capo: int = 0  # Already subtracted from `transpose`.


@dataclass(frozen=True, slots=True)
class NoteId:
    """Identifies a note by its onset and sounding pitch before any edit, so that it is the same in every view."""

    origin: Part | Literal["added", "arranged_right", "arranged_left"]
    onset_s: float
    pitch: int
    correction_id: str | None = None  # Of an added note.

    @classmethod
    def from_note(cls, note: Note) -> Self:
        return cls(note.part, note.onset_s, note.pitch)


@dataclass(frozen=True, slots=True)
class NoteEdit:
    """One fact about the note `target`: exactly one of the last four fields is set. Pitches are as sounded."""

    target: NoteId
    stage: EditStage
    """The level at which it was entered, or `input` if it precedes the analysis and so can change other notes."""
    is_deleted: bool = False
    hand: Hand | None = None
    pitch: int | None = None
    offset_s: float | None = None
    """If set, the edit adds the note."""

    def __post_init__(self) -> None:
        for pitch in (self.target.pitch, self.pitch or 0):
            if not 0 <= pitch <= MAX_MIDI_PITCH:
                raise InputError(f"A note's sounding pitch must be from 0 to {MAX_MIDI_PITCH}, got {pitch}.")
        if self.offset_s is not None and not self.offset_s > self.target.onset_s:
            raise InputError(f"An added note must end after {self.target.onset_s} s, got {self.offset_s} s.")

    def create_note(self) -> Note:
        assert self.offset_s is not None
        return Note("keys", self.target.onset_s, self.offset_s, self.target.pitch)


@dataclass(frozen=True, slots=True)
class SourceNote:
    """A detected, added or arranged note. `note` has its corrected, sounding pitch."""

    id: NoteId
    note: Note

    @classmethod
    def from_note(cls, note: Note) -> Self:
        return cls(NoteId.from_note(note), note)


@dataclass(frozen=True, slots=True)
class WrittenNote:
    """One attack of one pitch, with all its ties."""

    staff: Staff
    voice_index: int
    start: Fraction
    end: Fraction  # Equal to `start` for a grace note.
    pitch: int
    velocity: int
    sources: tuple[SourceNote, ...]  # Its unisons and omitted doublings, the most representative first. Never empty.

    @property
    def is_grace(self) -> bool:
        return self.start == self.end

    @property
    def onset_s(self) -> float:
        return self.sources[0].note.onset_s


@dataclass(frozen=True, slots=True)
class Attack:
    """The notes quantized to one position, and their grace notes."""

    beat: Fraction
    notes: tuple[Note, ...]
    graces: tuple[Note, ...] = ()


@dataclass(frozen=True, slots=True)
class VoiceChord:
    """The pitches of one voice from `start` to `end`, before they are split into note values."""

    start: Fraction
    end: Fraction
    velocities: Mapping[int, int]  # By pitch.
    tied_pitches: frozenset[int] = frozenset()  # Tied from the previous chord.
    graces: tuple[int, ...] = ()


Line = tuple[VoiceChord, ...]


@dataclass(frozen=True, slots=True)
class Notehead:
    pitch: int
    fifths: int
    tied_from: bool = False
    tied_to: bool = False
    shows_accidental: bool = False


@dataclass(frozen=True, slots=True)
class NoteValue:
    """One printed duration: a chord, a single note, or a rest if `heads` is empty."""

    start: Fraction
    length: Fraction
    triplet: bool
    heads: tuple[Notehead, ...]
    graces: tuple[Notehead, ...] = ()


@dataclass(frozen=True)
class StaffBar:
    clef: Clef
    main: tuple[NoteValue, ...]
    second: tuple[NoteValue, ...]  # The held voice. It is empty in most bars, and its rests are not printed.


@dataclass(frozen=True)
class Bar:
    start: int
    end: int
    meter: Meter
    key: Key
    staves: Mapping[Staff, StaffBar]

    @property
    def is_pickup(self) -> bool:
        return self.end - self.start < self.meter.beats


@dataclass(frozen=True, slots=True)
class BeatRange:
    start: Fraction
    end: Fraction


@dataclass(frozen=True, slots=True)
class TempoDirection:
    beat: int
    text: str


@dataclass(frozen=True, slots=True)
class Placement:
    hand: Hand
    beat: Fraction


@dataclass(frozen=True)
class Voicing:
    """Each hand's pitches in ascending order. `left` never includes the bass part."""

    left: tuple[Notehead, ...]
    right: tuple[Notehead, ...]
    bass: Notehead | None


@dataclass(frozen=True)
class WrittenChord:
    start: Fraction
    end: Fraction
    symbol: ChordSymbol
    voicing: Voicing
    is_corrected: bool


@dataclass(frozen=True)
class Score:
    style: Style
    meter: Meter
    tempo_bpm: int
    swing: Swing | None
    bars: tuple[Bar, ...]
    lines: Mapping[Staff, tuple[Line, Line]]  # The main and second voices of `bars`, not split into note values.
    notes: tuple[WrittenNote, ...]  # The contents of `lines`, in no particular order.
    chords: tuple[WrittenChord, ...]  # One per chord of the Analysis.
    pedal: tuple[BeatRange, ...]
    octave_lines: tuple[BeatRange, ...]  # Where the right hand is printed an octave lower, under 8va.
    directions: tuple[TempoDirection, ...]
    placements: Mapping[Note, Placement]  # For every pitched note, including those merged or not printed.

    def get_bar_number(self, index: int) -> int:
        return index if self.bars[0].is_pickup else index + 1

    def get_display_symbol(self, chord: WrittenChord) -> ChordSymbol:
        return chord.symbol.simplify() if self.style.chords == "simple" else chord.symbol
