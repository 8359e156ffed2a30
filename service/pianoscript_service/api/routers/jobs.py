"""Endpoints that create, list, follow, cancel, retry and delete jobs."""

import asyncio
from collections.abc import AsyncIterable
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import EventSourceResponse

from pianoscript import InputError
from pianoscript.core.text import sanitize_text
from pianoscript_jobs.db.entities import ACTIVE_STATUSES, JobKind, JobStatus, TranscriptionResult
from pianoscript_service.api.dependencies import AppContext, ContextDependency, JobDependency, require_job
from pianoscript_service.api.errors import ApiError
from pianoscript_service.api.forms import TranscribeForm
from pianoscript_service.api.schemas import JobPage, JobView, create_job_view
from pianoscript_service.api.snapshots import open_snapshot
from pianoscript_service.api.upload import UploadDependency

router = APIRouter(prefix="/v1/jobs", tags=["jobs"])
MIN_POLL_INTERVAL_S, MAX_POLL_INTERVAL_S, POLL_BACKOFF_FACTOR = 0.02, 0.2, 1.2
"""An event stream polls quickly at first, because classify and read jobs are short."""


@router.post("", operation_id="create_job", status_code=202, openapi_extra=TranscribeForm.describe_request_body())
async def create_job(upload: UploadDependency) -> JobView:
    """Uploads a recording. Once the response is 202, the job is on disk and will not be lost."""
    return await upload.submit_job(TranscribeForm)


@router.get("", operation_id="list_jobs")
def list_jobs(
    context: ContextDependency,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
    cursor: Annotated[
        str | None, Query(pattern=r"^[0-9]{1,12}\.[0-9]{1,9}_[0-9a-f]{32}$", description="A page's next_cursor")
    ] = None,
    status: JobStatus | None = None,
    search: Annotated[str, Query(max_length=200, description="Words in the title or the file's name")] = "",
    kind: Annotated[list[JobKind] | None, Query(description="Only jobs of these kinds")] = None,
) -> JobPage:
    """Newest first."""
    created_at, _, last_id = (cursor or "").partition("_")
    before = (float(created_at), last_id) if cursor else None
    jobs = context.store.jobs.list_jobs(limit + 1, before, status, sanitize_text(search), kind or ())
    next_cursor = f"{jobs[limit - 1].created_at}_{jobs[limit - 1].id}" if len(jobs) > limit else None
    return JobPage(jobs=[create_job_view(job, context.store) for job in jobs[:limit]], next_cursor=next_cursor)


@router.get("/{job_id}", operation_id="read_job")
async def get_job(job: JobDependency, context: ContextDependency) -> JobView:
    if isinstance(job.result, TranscriptionResult) and not job.result.has_ids:
        with suppress(InputError, OSError):  # The job stays readable if its transcription.json is not.
            async with open_snapshot(job.id, context) as snapshot:
                job = await snapshot.ensure_ids()
    return await run_in_threadpool(create_job_view, job, context.store)


def _read_job_view(job_id: str, context: AppContext) -> JobView:
    return create_job_view(require_job(job_id, context), context.store)


@router.get("/{job_id}/events", operation_id="follow_job", response_class=EventSourceResponse)
async def stream_job_events(job: JobDependency, context: ContextDependency) -> AsyncIterable[JobView]:
    """Sends the job now and whenever it changes, until it ends or is deleted."""
    previous_view, interval_s = None, MIN_POLL_INTERVAL_S
    while (previous_view is None or previous_view.status in ACTIVE_STATUSES) and not context.stop_event.is_set():
        try:
            job_view = await run_in_threadpool(_read_job_view, job.id, context)
        except ApiError:
            return
        if job_view == previous_view:
            await asyncio.sleep(interval_s)
            interval_s = min(MAX_POLL_INTERVAL_S, POLL_BACKOFF_FACTOR * interval_s)
        else:
            previous_view = job_view
            yield job_view


@router.post("/{job_id}/cancel", operation_id="cancel_job")
def cancel_job(job: JobDependency, context: ContextDependency) -> JobView:
    context.store.jobs.cancel_job(job.id)
    if (job_view := _read_job_view(job.id, context)).status in ("done", "failed"):
        raise ApiError(409, "The job has already ended.")
    return job_view


@router.post("/{job_id}/retry", operation_id="retry_job", status_code=202)
def retry_job(job: JobDependency, context: ContextDependency) -> JobView:
    """Queues a failed or cancelled job again."""
    context.store.jobs.check_queue_capacity(context.store.settings.max_queue)
    if not context.store.jobs.retry_job(job.id):
        raise ApiError(409, "Only a failed or cancelled job can be retried.")
    context.reconciler.notify_new_job()
    return _read_job_view(job.id, context)


@router.delete("/{job_id}", operation_id="delete_job", status_code=204)
def delete_job(job: JobDependency, context: ContextDependency) -> None:
    """Stops the job if it is running, and permanently deletes its recording and results."""
    context.store.delete_job(job.id)
