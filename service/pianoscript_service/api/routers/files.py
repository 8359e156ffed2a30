"""Endpoints that download a job's result files and its audio."""

import io
import zipfile
from pathlib import Path
from urllib.parse import quote

from fastapi import APIRouter, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse

from pianoscript.io.audio import open_audio
from pianoscript.io.playback import write_mp3
from pianoscript_jobs.db.entities import RecordingRequest
from pianoscript_service.api.dependencies import ContextDependency, JobDependency, ViewDependency, require_result
from pianoscript_service.api.errors import ApiError
from pianoscript_service.api.openapi import describe_response
from pianoscript_service.api.schemas import has_audio
from pianoscript_service.api.snapshots import SnapshotDependency

router = APIRouter(prefix="/v1/jobs/{job_id}", tags=["files"])
MEDIA_TYPES = {
    ".json": "application/json",
    ".mid": "audio/midi",
    ".musicxml": "application/vnd.recordare.musicxml+xml",
    ".cho": "text/plain; charset=utf-8",
    ".txt": "text/plain; charset=utf-8",
    ".pdf": "application/pdf",
    ".svg": "image/svg+xml",
    ".png": "image/png",
    ".html": "text/html; charset=utf-8",
}
SANDBOX_HEADERS = {
    "Content-Security-Policy": "sandbox allow-scripts; default-src 'none'; script-src 'unsafe-inline'; "
    "style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'"
}
"""A generated page may run its inline script, but in an opaque origin: it has no cookie and can request nothing."""


@router.get("/files/{name:path}", operation_id="download_file", **describe_response(*MEDIA_TYPES.values()))
async def download_file(name: str, snapshot: SnapshotDependency, view: ViewDependency) -> Response:
    if name not in require_result(snapshot.job).files:
        raise ApiError(404, "The job has no such file.")
    path = (await snapshot.ensure_files([name], view))[name]
    return FileResponse(
        path,
        headers=SANDBOX_HEADERS if path.suffix in (".html", ".svg") else None,
        media_type=MEDIA_TYPES[path.suffix],
        filename=name.replace("/", "-"),
        stat_result=path.stat(),
        content_disposition_type="inline" if path.suffix == ".html" else "attachment",
    )


@router.get("/files.zip", operation_id="download_zip", **describe_response("application/zip"))
async def download_zip(snapshot: SnapshotDependency, view: ViewDependency) -> Response:
    """Every file of one revision."""
    job = snapshot.job
    content = await run_in_threadpool(_create_zip, await snapshot.ensure_files(require_result(job).files, view))
    disposition = f"attachment; filename=pianoscript.zip; filename*=utf-8''{quote(job.title, safe='')}.zip"
    return Response(content, media_type="application/zip", headers={"Content-Disposition": disposition})


@router.get("/audio", operation_id="play_audio", **describe_response("audio/mpeg"))
async def get_audio(job: JobDependency, context: ContextDependency) -> Response:
    """The job's time range as MP3, with range requests. It is encoded on the first request, and then cached."""
    storage = context.store.storage
    mp3_path = storage.get_job_directory(job.id) / "audio.mp3"
    async with context.get_lock(mp3_path):
        if not mp3_path.exists():
            if not (isinstance(job.request, RecordingRequest) and has_audio(job, context.store)):
                raise ApiError(404, "The upload is not a recording, so it has no audio.")
            with storage.create_temp_directory() as temp_directory:
                temp_path = temp_directory / mp3_path.name
                await context.export_pool.run(_encode_mp3, storage.get_upload_path(job.id), job.request, temp_path)
                temp_path.replace(mp3_path)
    return FileResponse(mp3_path, media_type="audio/mpeg", stat_result=mp3_path.stat())


def _create_zip(paths: dict[str, Path]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, path in paths.items():
            archive.write(path, name)
    return buffer.getvalue()


def _encode_mp3(upload_path: Path, request: RecordingRequest, output_path: Path) -> None:
    write_mp3(open_audio(upload_path, request.start, request.end), output_path)
