"""The entries of the correction log. Times are seconds in the recording; Facts are at sounding pitch."""

from dataclasses import dataclass

from pianoscript.core.errors import InputError
from pianoscript.core.performance import TimeRange
from pianoscript.corrections.description import describe_correction
from pianoscript.corrections.model import NO_CHORD, Correction
from pianoscript.notation.model import NoteEdit
from pianoscript.theory.chords import Harmony
from pianoscript.theory.keys import Key, Spelling

MAX_CORRECTION_COUNT = 2000
TIME_RESOLUTION_S = 0.001


@dataclass(frozen=True)
class NamedChord:
    start_s: float
    end_s: float
    symbol: str
    is_spelled: bool
    """Whether the user chose the root's spelling. A symbol that was converted from another key has none."""

    def __post_init__(self) -> None:
        if self.symbol != NO_CHORD:
            Harmony.parse(self.symbol)


@dataclass(frozen=True)
class SongKey:
    key: str
    song_id: str | None = None
    """None for every song that has no SongKey of its own in the same Facts."""

    def __post_init__(self) -> None:
        Key.parse(self.key)


@dataclass(frozen=True, kw_only=True)
class Facts:
    """The meaning of those fields of a Correction that depend on the score that the user was reading.

    They are resolved once, when the correction is entered, so that no other correction can change them.
    """

    song_range: TimeRange | None = None
    """Of the song, if the correction has times. The first and last bars can extend outside it."""
    next_song_id: str | None = None
    """For `join_next`."""
    keys: tuple[SongKey, ...] = ()
    """One written key is a different sounding key in each differently transposed song."""
    spelling: Spelling | None = None
    """Implied by an enharmonic key name, such as F sharp or C flat."""
    beat_one_s: float | None = None
    chord: NamedChord | None = None
    notes: tuple[NoteEdit, ...] = ()

    @property
    def times_s(self) -> list[float]:
        times_s = [self.beat_one_s, *(time_s for edit in self.notes for time_s in (edit.target.onset_s, edit.offset_s))]
        for span in (self.song_range, self.chord):
            times_s += [span.start_s, span.end_s] if span else []
        return [time_s for time_s in times_s if time_s is not None]

    def clamp_time(self, time_s: float) -> float:
        """Return the time in `song_range` nearest to `time_s`, which decides the song that a fact belongs to."""
        if self.song_range is None:
            return time_s
        return max(self.song_range.start_s, min(time_s, self.song_range.end_s - TIME_RESOLUTION_S))


@dataclass(frozen=True)
class StoredCorrection:
    id: str
    song_id: str | None
    """None if it applies to every song, or adds one."""
    entered: Correction
    """As the user gave it, except that a song named by id is named by its number at that time."""
    facts: Facts = Facts()

    @property
    def description(self) -> str:
        return describe_correction(self.entered)


def check_correction_count(count: int) -> None:
    if count > MAX_CORRECTION_COUNT:
        raise InputError(f"A transcription can hold at most {MAX_CORRECTION_COUNT} corrections, got {count}.")
