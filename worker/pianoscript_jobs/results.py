"""Writes a transcription's files as a new revision of its job. Times are seconds in the recording."""

import hashlib
from collections.abc import Collection
from importlib.metadata import version
from pathlib import Path

from pianoscript import Song, Transcription, View
from pianoscript.core.progress import ProgressCallback, ignore_progress
from pianoscript.corrections.view import DEFAULT_VIEW
from pianoscript.export.files import DOCUMENT_FILE_NAME, get_font_warnings, list_file_names, write_files
from pianoscript.export.practice.archive import get_archive_name, write_archive
from pianoscript.pipeline import build_transcription
from pianoscript.serialization.reader import read_transcription_input
from pianoscript.serialization.writer import serialize_entry
from pianoscript.transcription import build_drum_warnings, has_drums
from pianoscript_jobs.db.entities import SongSummary, TranscribeRequest, TranscriptionResult, TranscriptionSummary
from pianoscript_jobs.storage import JobStorage

RELEASE = version("pianoscript")


def save_transcription(
    job_id: str,
    request: TranscribeRequest,
    transcription: Transcription,
    storage: JobStorage,
    on_progress: ProgressCallback = ignore_progress,
    *,
    defer_exports: bool = False,
) -> TranscriptionResult:
    """Write a revision directory, which is unpublished until the returned result is stored in the job's row.

    With `defer_exports`, every file is listed but only transcription.json is written; see `write_deferred_exports`.
    """
    # Corrections are applied to transcription.json, so it is always written.
    names = list_file_names(transcription, {"json", *request.formats}, drums=request.drums)
    with storage.create_revision(job_id) as directory:
        write_files(
            transcription, directory, [DOCUMENT_FILE_NAME] if defer_exports else names, on_progress, drums=request.drums
        )
        write_archive(transcription, directory / get_archive_name())
    performance, songs = transcription.performance, [_summarize_song(song) for song in transcription.songs]
    first_song = next((song for song in songs if song.key), songs[0])
    return TranscriptionResult(
        folder=directory.name,
        title=transcription.title,
        files=names,
        warnings=[
            *transcription.warnings,
            *(build_drum_warnings(transcription) if request.drums else ()),
            *get_font_warnings(transcription, names),
        ],
        corrections=[serialize_entry(entry) for entry in transcription.corrections],
        summary=TranscriptionSummary(
            model=performance.model,
            key=first_song.key,
            tempo=first_song.tempo,
            meter=first_song.meter,
            start=performance.start_s,
            end=performance.end_s,
        ),
        songs=songs,
    )


def _summarize_song(song: Song) -> SongSummary:
    score = song.score
    return SongSummary(
        title=song.title,
        start=song.performance.start_s,
        end=song.performance.end_s,
        key=str(score.bars[0].key) if score else None,
        tempo=score.tempo_bpm if score else None,
        meter=str(score.meter) if score else None,
        drums=has_drums(song),
        id=song.id,
        correction_ids=list(song.correction_ids),
    )


def get_export_directory_name(view: View) -> str:
    """Name the subdirectory of a revision that caches its files in `view`.

    The name depends on the release, so that one response never mixes the files of two.
    """
    cache_key = repr((RELEASE, get_archive_name(), view))
    return f"exports-{hashlib.sha256(cache_key.encode()).hexdigest()[:12]}"


def write_deferred_exports(
    revision_directory: Path, names: Collection[str], view: View, drums: bool, storage: JobStorage
) -> None:
    transcription = load_transcription(revision_directory, view)
    with storage.create_files(revision_directory, get_export_directory_name(view)) as directory:
        write_files(transcription, directory, names, drums=drums)


def load_transcription(revision_directory: Path, view: View) -> Transcription:
    return build_transcription(read_transcription_input(revision_directory / DOCUMENT_FILE_NAME), view=view)


def add_missing_ids(result: TranscriptionResult, revision_directory: Path) -> TranscriptionResult:
    """Return `result` with the ids that the library gives the songs and corrections of a format 1 document."""
    transcription = load_transcription(revision_directory, DEFAULT_VIEW)
    songs = [
        summary.model_copy(update={"id": song.id, "correction_ids": list(song.correction_ids)})
        for summary, song in zip(result.songs, transcription.songs, strict=True)
    ]
    corrections = [serialize_entry(entry) for entry in transcription.corrections]
    return result.model_copy(update={"songs": songs, "corrections": corrections})


def preload_serializers() -> None:
    """Build the schemas that a correction needs before the first request does."""
    import pianoscript.serialization.schema  # noqa: F401

    get_archive_name()
