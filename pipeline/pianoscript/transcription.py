"""The result of transcribing one recording, and the input from which it is rebuilt."""

from dataclasses import dataclass

from pianoscript.analysis.model import Analysis
from pianoscript.core.performance import Performance, TimeRange
from pianoscript.corrections.log import StoredCorrection
from pianoscript.corrections.songs import SongList
from pianoscript.corrections.view import DEFAULT_VIEW, View
from pianoscript.notation.drums.hits import contains_drum_part
from pianoscript.notation.model import Paper, Score


@dataclass(frozen=True)
class TranscriptionInput:
    """Everything that `build_transcription` needs. It determines the Transcription without running inference."""

    title: str
    detected: Performance  # Before any correction.
    corrections: tuple[StoredCorrection, ...] = ()  # Oldest first.
    songs: tuple[TimeRange, ...] = ()  # Before any correction. Empty if the whole recording is one song.

    def replay_corrections(self) -> SongList:
        return SongList(TimeRange(self.detected.start_s, self.detected.end_s), self.songs, self.corrections)


@dataclass(frozen=True)
class Song:
    title: str
    performance: Performance  # With note corrections applied.
    analysis: Analysis | None  # At sounding pitch. None if no music was detected.
    score: Score | None  # None if no keyboard was detected.
    paper: Paper = "a4"
    id: str = "s1"  # Unchanged when songs are resized, split, joined, added or removed.
    correction_ids: tuple[str, ...] = ()  # Of the corrections that concern this song, oldest first.


@dataclass(frozen=True)
class Transcription:
    source: TranscriptionInput
    title: str
    performance: Performance  # Of the whole recording, including the time between songs.
    songs: tuple[Song, ...]  # At least one.
    warnings: tuple[str, ...]
    view: View = DEFAULT_VIEW  # In which `songs` are written.

    @property
    def corrections(self) -> tuple[StoredCorrection, ...]:
        return self.source.corrections

    @property
    def analysis(self) -> Analysis | None:
        """The analysis of the only song, or None if there are several."""
        return self.songs[0].analysis if len(self.songs) == 1 else None

    @property
    def score(self) -> Score | None:
        """The score of the only song, or None if there are several."""
        return self.songs[0].score if len(self.songs) == 1 else None


def has_drums(song: Song) -> bool:
    """Return whether `song` has a drum part to write. Applause also triggers hits, but has no beats to analyse."""
    return song.analysis is not None and contains_drum_part(song.performance)


def build_drum_warnings(transcription: Transcription) -> tuple[str, ...]:
    """Return a warning that names the songs of `transcription` without a drum chart, if there are any."""
    numbers = [str(number) for number, song in enumerate(transcription.songs, 1) if not has_drums(song)]
    if len(numbers) == len(transcription.songs):
        return ("No drums were heard, so there is no drum chart.",)
    songs = f"song {numbers[0]}, so it has" if len(numbers) == 1 else f"songs {', '.join(numbers)}, so they have"
    return (f"No drums were heard in {songs} no drum chart.",) if numbers else ()
