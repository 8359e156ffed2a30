"""A ZIP file of the practice page's data, from which one page can be read at a time. Songs and pages count from 1.

It is a cache of transcription.json. Its name has a hash of the schemas, so a release never reads an incompatible one.
"""

import hashlib
import zipfile
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter

from pianoscript.export.practice import model
from pianoscript.export.practice.excerpts import Excerpt, extract_excerpt, split_into_pages
from pianoscript.export.practice.notes import build_practice_notes
from pianoscript.export.practice.song import build_practice_song
from pianoscript.transcription import Song, Transcription

EXCERPT_ADAPTER = TypeAdapter(Excerpt)


class NotInArchiveError(LookupError):
    """The archive has no such song or page."""


@cache
def get_archive_name() -> str:
    schemas = repr(
        [EXCERPT_ADAPTER.json_schema(), model.PracticeSong.model_json_schema(), model.PracticeNotes.model_json_schema()]
    )
    return f"practice-{hashlib.sha256(schemas.encode()).hexdigest()[:12]}.zip"


def write_archive(transcription: Transcription, path: Path) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for number, song in enumerate(transcription.songs, 1):
            for name, content in _serialize_members(song):
                archive.writestr(f"{number}/{name}", content)


def _serialize_members(song: Song) -> Iterator[tuple[str, str | bytes]]:
    score, analysis = song.score, song.analysis
    if score is None or analysis is None:
        return
    practice_song = build_practice_song(score, analysis.timing, song.performance, song.title)
    yield "song", practice_song.model_dump_json()
    page_starts_s = [page.start for page in practice_song.pages[1:]]
    notes = [list[model.PracticeNote]() for _ in practice_song.pages]
    for note in build_practice_notes(score, analysis.timing):
        first_page = bisect_right(page_starts_s, min(note.start, note.written))
        for index in range(first_page, bisect_left(page_starts_s, note.end) + 1):
            notes[index].append(note)
    for number, page in enumerate(split_into_pages(score), 1):
        yield f"{number}/notes", model.PracticeNotes(notes=notes[number - 1]).model_dump_json()
        yield f"{number}/excerpt", EXCERPT_ADAPTER.dump_json(extract_excerpt(score, page))


def read_song_json(path: Path, song: int) -> bytes:
    return _read_member(path, f"{song}/song")


def read_notes_json(path: Path, song: int, page: int) -> bytes:
    """Return the JSON of every note that is held at any time during `page`."""
    return _read_member(path, f"{song}/{page}/notes")


def read_excerpt(path: Path, song: int, page: int) -> Excerpt:
    return EXCERPT_ADAPTER.validate_json(_read_member(path, f"{song}/{page}/excerpt"))


def _read_member(path: Path, member: str) -> bytes:
    with zipfile.ZipFile(path) as archive:
        try:
            return archive.read(member)
        except KeyError:
            raise NotInArchiveError(member) from None
