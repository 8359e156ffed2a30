"""The Correction type: what a user enters. `entry.py` converts it to what the log stores.

Times are seconds in the recording. Keys, chords and pitches are as written in the score before the correction.
"""

import math
from dataclasses import asdict, dataclass, field, fields
from typing import Any, ClassVar, Literal, get_args, get_origin

from pianoscript.core.errors import InputError
from pianoscript.core.performance import UNISON_TOLERANCE_S, Meter
from pianoscript.notation.model import BassPlacement, Hand, Level, Paper, Staff, SymbolStyle
from pianoscript.theory.chords import Harmony
from pianoscript.theory.keys import Key, Spelling

Feel = Literal["none", "eighths", "sixteenths"]
NO_CHORD = "N.C."
MAX_TRANSPOSITION = 12
MIN_NOTE_DURATION_S = 0.01


class UnknownCorrectionError(InputError):
    """The log has no correction with the given id."""


class _StrictFields:
    __pydantic_config__: ClassVar[dict[str, Any]] = {"extra": "forbid", "allow_inf_nan": False}


@dataclass(frozen=True)
class ChordEdit(_StrictFields):
    """Replaces the chord that sounds at time `at`. With `until`, sets the chord from `at` to `until`."""

    at: float
    symbol: str
    until: float | None = None


@dataclass(frozen=True)
class NoteAt(_StrictFields):
    """Selects the written note of MIDI pitch `pitch` whose onset is nearest to time `at`, on `staff` if it is set."""

    at: float
    pitch: int
    staff: Staff | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if self.staff not in (None, *get_args(Staff)):
            raise InputError(f"staff must be one of {', '.join(get_args(Staff))}, got {self.staff!r}.")


@dataclass(frozen=True)
class NewNote(NoteAt):
    seconds: float = 0.5


@dataclass(frozen=True)
class HandEdit(NoteAt):
    hand: Hand


@dataclass(frozen=True)
class NewSong(_StrictFields):
    start: float
    end: float


@dataclass(frozen=True, kw_only=True)
class Correction(_StrictFields):
    """The fields that are set are applied and undone together. An edit of the song list excludes other fields."""

    song: int | None = None
    """Counted from 1. If None, the correction applies to the song at its times, or else to every song."""
    song_id: str | None = None
    """Instead of `song`. An id still names the same song after others are split, joined or removed."""
    song_start: float | None = None
    song_end: float | None = None
    split_at: float | None = None
    join_next: bool | None = None
    remove_song: bool | None = None
    add_song: NewSong | None = None
    title: str | None = None
    meter: str | None = None
    speed: Literal["half", "double"] | None = None
    beat_one: float | None = None
    swing: Feel | None = None
    key: str | None = None
    key_from: float | None = None
    chord: ChordEdit | None = None
    add_note: NewNote | None = None
    delete_note: NoteAt | None = None
    move_note: HandEdit | None = None
    transpose: int | None = None
    spelling: Spelling | None = None
    level: Level | None = None
    bass: BassPlacement | None = None
    chords: Level | None = None
    symbols: SymbolStyle | None = None
    paper: Paper | None = None

    def __post_init__(self) -> None:
        for name, allowed in FIELD_CHOICES.items():
            if getattr(self, name) not in (None, *allowed):
                raise InputError(f"{name} must be one of {', '.join(allowed)}, got {getattr(self, name)!r}.")
        if self.song is not None and self.song_id is not None:
            raise InputError(f"Set song ({self.song}) or song_id ({self.song_id!r}), not both.")
        if self.edits_song_list and len(self._set_fields) > 1 and self._set_fields != {"song_start", "song_end"}:
            raise InputError(
                "Moving, splitting, joining, adding or removing a song must be a correction of its own, "
                f"got {', '.join(sorted(self._set_fields))}."
            )
        if self.meter is not None:
            Meter.parse(self.meter)
        if self.key is not None:
            Key.parse(self.key)
        elif self.key_from is not None:
            raise InputError(f"key_from ({self.key_from}) needs a key.")
        if self.chord and self.chord.symbol != NO_CHORD:
            Harmony.parse(self.chord.symbol)
        if abs(self.transpose or 0) > MAX_TRANSPOSITION:
            raise InputError(
                f"transpose must be from -{MAX_TRANSPOSITION} to {MAX_TRANSPOSITION} semitones, got {self.transpose}."
            )
        if self.add_note and not MIN_NOTE_DURATION_S <= self.add_note.seconds < math.inf:
            raise InputError(f"A new note must last at least {MIN_NOTE_DURATION_S} s, got {self.add_note.seconds}.")
        if self.move_note and self.move_note.hand not in get_args(Hand):
            raise InputError(f"hand must be L or R, got {self.move_note.hand!r}.")

    @property
    def _set_fields(self) -> set[str]:
        names = {name for name, value in vars(self).items() if value is not None and value is not False}
        return names - {"song", "song_id"}

    @property
    def pitch_shift(self) -> int:
        """The semitones from `delete_note` to an `add_note` at the same time: together they change a note's pitch."""
        deleted, added = self.delete_note, self.add_note
        return (
            added.pitch - deleted.pitch if deleted and added and abs(added.at - deleted.at) <= UNISON_TOLERANCE_S else 0
        )

    @property
    def is_empty(self) -> bool:
        return not self._set_fields

    @property
    def edits_song_list(self) -> bool:
        return bool(self._set_fields & {"song_start", "song_end", "split_at", "join_next", "remove_song", "add_song"})

    @property
    def times_s(self) -> list[float]:
        edits = (self.chord, self.add_note, self.delete_note, self.move_note)
        times_s = (self.beat_one, self.key_from, self.chord.until if self.chord else None)
        return [edit.at for edit in edits if edit] + [time_s for time_s in times_s if time_s is not None]


FIELD_CHOICES: dict[str, tuple[str, ...]] = {
    definition.name: get_args(get_args(definition.type)[0])
    for definition in fields(Correction)
    if get_origin(get_args(definition.type)[0]) is Literal
}
"""The allowed values of each Literal field of Correction."""


def serialize_correction(correction: Correction) -> dict[str, Any]:
    """Return the JSON fields of `correction` that are set."""
    return asdict(correction, dict_factory=lambda pairs: {name: value for name, value in pairs if value is not None})
