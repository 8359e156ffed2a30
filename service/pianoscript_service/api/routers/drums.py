"""Endpoints for the three kinds of drum job, and for the drum chart of a transcription."""

from fastapi import APIRouter, Response

from pianoscript.corrections.view import DEFAULT_VIEW
from pianoscript.serialization.writer import get_song_directory_name
from pianoscript_jobs.practice import render_drum_chart, render_empty_style_map
from pianoscript_service.api.dependencies import (
    ContextDependency,
    WidthQuery,
    require_transcription,
)
from pianoscript_service.api.errors import ApiError
from pianoscript_service.api.forms import ClassifyForm, ReadForm, StyleForm
from pianoscript_service.api.openapi import describe_response
from pianoscript_service.api.revisions import PublisherDependency
from pianoscript_service.api.routers.files import SANDBOX_HEADERS
from pianoscript_service.api.schemas import JobView
from pianoscript_service.api.snapshots import SnapshotDependency
from pianoscript_service.api.upload import UploadDependency

router = APIRouter(prefix="/v1", tags=["drums"])


@router.post(
    "/drums/classify", operation_id="classify_hit", status_code=202, openapi_extra=ClassifyForm.describe_request_body()
)
async def classify_hit(upload: UploadDependency) -> JobView:
    """Queues a job that classifies a recording of one drum hit. Its file is `sample.json`."""
    return await upload.submit_job(ClassifyForm)


@router.post(
    "/drums/style", operation_id="find_style", status_code=202, openapi_extra=StyleForm.describe_request_body()
)
async def classify_style(upload: UploadDependency) -> JobView:
    """Queues a job that ranks a recording's styles over time. Its files are `groove.json` and `map.html`."""
    return await upload.submit_job(StyleForm)


@router.post("/drums/read", operation_id="read_bar", status_code=202, openapi_extra=ReadForm.describe_request_body())
async def read_bar(upload: UploadDependency) -> JobView:
    """Queues a job that reads an image of one bar. Its files include `bar.json`, `bar.mid` and `bar.musicxml`."""
    return await upload.submit_job(ReadForm)


@router.get("/drums/map", operation_id="show_map", **describe_response("text/html"))
async def get_style_map(context: ContextDependency) -> Response:
    """The map of styles, with no recording on it."""
    return Response(
        await context.export_pool.run(render_empty_style_map), media_type="text/html", headers=SANDBOX_HEADERS
    )


@router.put("/jobs/{job_id}/drums", operation_id="add_drums")
async def add_drums(publisher: PublisherDependency) -> JobView:
    """Adds the files of `drums=true` to a finished transcription, without running inference again."""
    return await publisher.publish("add drums", add_drums=True)


@router.get(
    "/jobs/{job_id}/songs/{song}/drums.svg", operation_id="engrave_drum_chart", **describe_response("image/svg+xml")
)
async def engrave_drum_chart(
    song: int, snapshot: SnapshotDependency, context: ContextDependency, width: WidthQuery = 2000
) -> Response:
    """The song's whole drum chart. A bar's id, as `bar-6-at-12.826-15.243`, has the seconds at which it starts."""
    request, result = require_transcription(snapshot.job)
    name = (
        "drums.musicxml" if (song, len(result.songs)) == (1, 1) else f"{get_song_directory_name(song)}/drums.musicxml"
    )
    if name not in result.files:
        raise ApiError(
            404, f"The job has no song {song} with drums." if request.drums else "The job was created without `drums`."
        )
    paths = await snapshot.ensure_files([name], DEFAULT_VIEW)
    svg = await context.engraving_pool.run(render_drum_chart, paths[name], width)
    return Response(svg, media_type="image/svg+xml")
