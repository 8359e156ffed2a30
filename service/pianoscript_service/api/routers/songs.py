"""Endpoints that serve a song to the practice page. Songs and pages count from 1; times are the recording's seconds."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from fastapi import APIRouter, Response
from fastapi.concurrency import run_in_threadpool

from pianoscript.export.practice import archive
from pianoscript.export.practice import model as practice_model
from pianoscript_jobs.practice import render_score_page
from pianoscript_service.api.dependencies import ViewDependency, WidthQuery
from pianoscript_service.api.errors import ApiError
from pianoscript_service.api.openapi import describe_response
from pianoscript_service.api.snapshots import SnapshotDependency

router = APIRouter(prefix="/v1/jobs/{job_id}/songs/{song}", tags=["songs"])


@contextmanager
def _convert_missing_member() -> Iterator[None]:
    try:
        yield
    except archive.NotInArchiveError:
        raise ApiError(404, "The job has no such song or page.") from None


@router.get("", operation_id="read_song", response_model=practice_model.PracticeSong)
async def get_song(song: int, snapshot: SnapshotDependency, view: ViewDependency) -> Response:
    """Bars, beats, chords, voicings and the chart. Songs and pages count from 1."""
    with _convert_missing_member():
        content = await run_in_threadpool(archive.read_song_json, await snapshot.ensure_archive(view), song)
    return Response(content, media_type="application/json")


@router.get("/pages/{page}/notes", operation_id="read_notes", response_model=practice_model.PracticeNotes)
async def get_page_notes(song: int, page: int, snapshot: SnapshotDependency, view: ViewDependency) -> Response:
    """The written notes that are held at some time in the page, in order of onset."""
    with _convert_missing_member():
        content = await run_in_threadpool(archive.read_notes_json, await snapshot.ensure_archive(view), song, page)
    return Response(content, media_type="application/json")


@router.get("/pages/{page}/score.svg", operation_id="engrave_page", **describe_response("image/svg+xml"))
async def engrave_page(
    song: int, page: int, snapshot: SnapshotDependency, view: ViewDependency, width: WidthQuery = 2000
) -> Response:
    """The page as SVG. Note heads and chord symbols have their ids, and each bar its number in `data-n`."""
    archive_path = await snapshot.ensure_archive(replace(view, symbols=None))  # The engraver applies `symbols`.
    with _convert_missing_member():
        svg = await snapshot.context.engraving_pool.run(
            render_score_page, archive_path, song, page, width, view.symbols
        )
    return Response(svg, media_type="image/svg+xml")
