"""The application's shared state, and the FastAPI dependencies and checks that several routers use."""

import asyncio
import re
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated
from weakref import WeakValueDictionary

from fastapi import Depends, Header, Query, Request

from pianoscript import View
from pianoscript_jobs.db.entities import BaseJobResult, Job, TranscribeRequest, TranscriptionResult
from pianoscript_jobs.reconciler import Reconciler
from pianoscript_jobs.store import Store
from pianoscript_service.api.authenticator import Authenticator
from pianoscript_service.api.errors import ApiError
from pianoscript_service.api.middleware.metrics import ServiceMetrics
from pianoscript_service.api.pool import ProcessPool


@dataclass(frozen=True)
class AppContext:
    store: Store
    reconciler: Reconciler
    metrics: ServiceMetrics
    authenticator: Authenticator | None
    """None with `serve --no-key`."""
    stop_event: threading.Event
    export_pool: ProcessPool = field(default_factory=ProcessPool)
    engraving_pool: ProcessPool = field(default_factory=ProcessPool)
    """Separate, so that a score page never waits for a PDF or an MP3."""
    _locks: WeakValueDictionary[str | Path, asyncio.Lock] = field(default_factory=WeakValueDictionary)

    def get_lock(self, key: str | Path) -> asyncio.Lock:
        """Return the lock that serializes the requests that write `key`, a job id or a path."""
        return self._locks.setdefault(key, asyncio.Lock())


async def _get_context(request: Request) -> AppContext:
    context: AppContext = request.app.state.context
    return context


ContextDependency = Annotated[AppContext, Depends(_get_context)]


def require_job(job_id: str, context: ContextDependency) -> Job:
    if not (re.fullmatch("[0-9a-f]{32}", job_id) and (job := context.store.jobs.get_job(job_id))):
        raise ApiError(404, "There is no such job.")
    return job


JobDependency = Annotated[Job, Depends(require_job)]
RevisionQuery = Annotated[
    str | None, Query(description="The job's revision; if the job has been corrected since, the response is 409")
]
IdempotencyKeyHeader = Annotated[
    str | None, Header(max_length=255, description="A request that is repeated with the same key acts only once")
]
ViewDependency = Annotated[View, Depends()]
"""Query parameters that override the default view of each song, for this request only."""
WidthQuery = Annotated[int, Query(ge=500, le=4000, description="In units of which a staff is 72 high")]


def require_result(job: Job, revision: str | None = None) -> BaseJobResult:
    """Raise 409 unless `job` is done, and at `revision` if one is given."""
    if job.result is None:
        raise ApiError(409, f"The job has no files: it is {job.status}.")
    if revision not in (None, job.result.folder):
        raise ApiError(
            409, f"The job has been corrected since that revision, and is now at {job.result.folder}. Read it again."
        )
    return job.result


def require_transcription(job: Job) -> tuple[TranscribeRequest, TranscriptionResult]:
    """Raise 409 unless `job` is a finished transcription."""
    if not isinstance(job.request, TranscribeRequest):
        raise ApiError(409, f"This is a drums {job.request.kind} job, so it has no songs or corrections.")
    result = require_result(job)
    assert isinstance(result, TranscriptionResult)
    return job.request, result
