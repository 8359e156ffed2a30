"""Runs the stages in order.

`load_input` reads a file and runs inference, the only slow stage. `build_transcription` runs analysis and notation
with the corrections applied, and needs no torch.
"""

import contextlib
import math
from collections import Counter
from dataclasses import replace
from pathlib import Path

from pianoscript.analysis.song_segmentation import has_long_pause, segment_performance
from pianoscript.core.errors import InputError
from pianoscript.core.options import Options
from pianoscript.core.performance import Performance, sort_notes
from pianoscript.core.progress import Progress, ProgressCallback, ignore_progress
from pianoscript.core.text import sanitize_title
from pianoscript.corrections.constraints import build_song
from pianoscript.corrections.entry import create_correction_id, create_entry
from pianoscript.corrections.model import Correction, UnknownCorrectionError
from pianoscript.corrections.view import DEFAULT_VIEW, View
from pianoscript.inference.model_selection import Models
from pianoscript.io.audio import open_audio
from pianoscript.io.decoder import AudioDecoder, UnreadableError
from pianoscript.io.midi_file import is_midi, read_midi
from pianoscript.io.validation import guard_input_file
from pianoscript.serialization.reader import is_json_document, read_transcription_input
from pianoscript.serialization.recovery import save_input_on_error
from pianoscript.transcription import Song, Transcription, TranscriptionInput

NO_KEYBOARD_WARNING = "No keyboard was heard, so there is no score."


def transcribe(
    path: str | Path,
    options: Options | None = None,
    *,
    models: Models | None = None,
    on_progress: ProgressCallback = ignore_progress,
) -> Transcription:
    """Transcribe audio, video, MIDI or a transcription.json. Calls that share `models` load each network once."""
    source = load_input(Path(path), options or Options(), models or Models(), on_progress)
    with save_input_on_error(source, Path(path), is_document=is_json_document(Path(path))):
        return build_transcription(source, on_progress)


def load_input(
    path: Path, options: Options, models: Models, on_progress: ProgressCallback, cache_directory: Path | None = None
) -> TranscriptionInput:
    """Read `path`, and run inference if it is a recording. Finished chunks are saved in `cache_directory`."""
    on_progress(Progress("reading", 0))
    title = sanitize_title(options.title or path.stem)
    with guard_input_file(path):
        if is_json_document(path):
            source = read_transcription_input(path)
            if options.start_s or options.end_s:
                raise InputError("A time range (start, end) needs the recording itself, not its transcription.json.")
            if not (source.songs or source.corrections) and has_long_pause(source.detected):  # From the first release.
                source = _segment_input(source.title, source.detected)
            return append_corrections(source, Correction(title=options.title or None))
        if is_midi(path):
            return _segment_input(title, read_midi(path, options.start_s, options.end_s))
        audio = open_audio(path, options.start_s, options.end_s, on_progress)
    detected = models.run_inference(
        audio, options.model, separate=options.separate, on_progress=on_progress, cache_directory=cache_directory
    )
    return _segment_input(title, detected)


def _segment_input(title: str, detected: Performance) -> TranscriptionInput:
    detected, songs = segment_performance(detected)
    return TranscriptionInput(title, detected, songs=songs)


def check_input_duration(path: Path, options: Options) -> None:
    """Raise InputError if the header's duration exceeds the limit. `transcribe` reports any other fault in `path`."""
    with contextlib.suppress(UnreadableError):
        AudioDecoder(path, options.start_s, options.end_s or math.inf).check_duration()


def build_transcription(
    source: TranscriptionInput, on_progress: ProgressCallback = ignore_progress, view: View = DEFAULT_VIEW
) -> Transcription:
    detected, song_list = source.detected, source.replay_corrections()
    states, title = song_list.songs, source.title if song_list.title is None else song_list.title
    is_single_song = len(states) == 1  # The song and the recording then share one title.
    title = sanitize_title((states[0].title if is_single_song else None) or title)
    songs, notes = list[Song](), Counter(detected.notes)
    for index, state in enumerate(states):
        on_progress(Progress("analysing", index / len(states)))
        song_title = title if is_single_song else sanitize_title(state.title or f"{title}, song {index + 1}")
        excerpt, constraints = detected.crop(state.time_range), song_list.get_constraints(state)
        performance, analysis, score, style = build_song(excerpt, constraints, view)
        correction_ids = song_list.get_correction_ids(state)
        songs.append(Song(song_title, performance, analysis, score, style.paper, state.id, correction_ids))
        if constraints.notes:
            notes.subtract(excerpt.notes)
            notes.update(performance.notes)
    on_progress(Progress("analysing", 1))
    performance = replace(detected, notes=sort_notes(list(notes.elements()))) if source.corrections else detected
    warnings = detected.warnings if any(song.score for song in songs) else (*detected.warnings, NO_KEYBOARD_WARNING)
    return Transcription(source, title, performance, tuple(songs), warnings, view)


def correct(transcription: Transcription, *corrections: Correction) -> Transcription:
    """Return a new transcription with `corrections`, which are read in its view, appended to its log."""
    view = transcription.view
    return build_transcription(append_corrections(transcription.source, *corrections, view=view), view=view)


def undo(transcription: Transcription, steps: int = 1) -> Transcription:
    """Return a new transcription without the last `steps` corrections."""
    return build_transcription(drop_last_corrections(transcription.source, steps), view=transcription.view)


def remove_correction(transcription: Transcription, correction_id: str) -> Transcription:
    """Return a new transcription without that one correction."""
    return build_transcription(delete_correction(transcription.source, correction_id), view=transcription.view)


def apply_view(transcription: Transcription, view: View) -> Transcription:
    """Return `transcription` written in `view`. Its corrections, and so each song's default view, are unchanged."""
    return build_transcription(transcription.source, view=view)


def append_corrections(
    source: TranscriptionInput, *corrections: Correction, view: View = DEFAULT_VIEW, correction_id: str | None = None
) -> TranscriptionInput:
    """Validate and store the non-empty `corrections`, whose keys, chords and pitches are as written in `view`.

    `correction_id` replaces the generated id of a single correction.
    """
    song_list = source.replay_corrections()
    for correction in corrections:
        if correction.is_empty:
            continue
        if any(entry.id == correction_id for entry in song_list.entries):
            raise InputError(f"The log already has a correction with the id {correction_id!r}.")
        new_id = correction_id or create_correction_id(correction, song_list.entries)
        song_list.apply_entry(create_entry(correction, new_id, source.detected, song_list, view))
    return replace(source, corrections=tuple(song_list.entries))


def delete_correction(source: TranscriptionInput, correction_id: str) -> TranscriptionInput:
    remaining = tuple(entry for entry in source.corrections if entry.id != correction_id)
    if len(remaining) == len(source.corrections):
        raise UnknownCorrectionError(f"There is no correction with the id {correction_id!r}; it may have been removed.")
    return replace(source, corrections=remaining)


def drop_last_corrections(source: TranscriptionInput, steps: int) -> TranscriptionInput:
    count = len(source.corrections)
    if not 0 <= steps <= count:
        raise InputError(f"The steps to undo must be between 0 and {count} (the number of corrections), got {steps}.")
    return replace(source, corrections=source.corrections[: count - steps])
