"""Publishes a new revision of a finished transcription: at most once for each idempotency key, and never over a
revision that the client has not seen, if it names one.

The work runs in the API's process pool, so it never waits behind a queued job.
"""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from fastapi import Depends, Response
from fastapi.concurrency import run_in_threadpool

from pianoscript.export.files import DOCUMENT_FILE_NAME
from pianoscript.pipeline import build_transcription
from pianoscript.serialization.reader import read_transcription_input
from pianoscript.transcription import TranscriptionInput
from pianoscript_jobs.db.entities import IdempotencyRecord, Job, TranscribeRequest, TranscriptionResult
from pianoscript_jobs.results import save_transcription
from pianoscript_jobs.storage import JobStorage
from pianoscript_service.api.dependencies import (
    ContextDependency,
    IdempotencyKeyHeader,
    RevisionQuery,
    require_result,
    require_transcription,
)
from pianoscript_service.api.errors import ApiError
from pianoscript_service.api.schemas import JobView, create_job_view
from pianoscript_service.api.snapshots import Snapshot, open_snapshot

MAX_IDEMPOTENCY_RECORDS = 1000
"""For each job. It bounds the row, and exceeds the changes that people can make between a request and its retry."""

type InputEdit = Callable[[TranscriptionInput], TranscriptionInput]


class RevisionPublisher:
    """The dependency of every route that changes a finished transcription."""

    def __init__(
        self,
        job_id: str,
        response: Response,
        context: ContextDependency,
        revision: RevisionQuery = None,
        idempotency_key: IdempotencyKeyHeader = None,
    ) -> None:
        self._job_id, self._response, self._context = job_id, response, context
        self._revision, self._key_hash = revision, _hash_text(idempotency_key) if idempotency_key else ""

    async def publish(
        self,
        operation: str,
        edit: InputEdit | None = None,
        *,
        correction_id: str | None = None,
        add_drums: bool = False,
    ) -> JobView:
        """Apply `edit`, which must be picklable, to the stored transcription, and publish the result.

        `operation` identifies what the request asks for. It is stored, so that a repeat is recognized.
        `correction_id` is that of the correction that `edit` adds, for the Location header.
        """
        record = IdempotencyRecord(
            key_hash=self._key_hash, request_hash=_hash_text(operation), correction_id=correction_id
        )
        job = None
        async with self._context.get_lock(self._job_id):
            while job is None:  # The lock does not cover other API processes.
                async with open_snapshot(self._job_id, self._context) as snapshot:
                    job = await self._try_publish(snapshot, record, edit, add_drums=add_drums)
        if correction_id := (self._find_record(job) or record).correction_id:
            self._response.headers["Location"] = f"/v1/jobs/{job.id}/corrections/{correction_id}"
        return create_job_view(job, self._context.store)

    def _find_record(self, job: Job) -> IdempotencyRecord | None:
        _, result = require_transcription(job)
        return next((record for record in result.idempotency_records if record.key_hash == self._key_hash), None)

    async def _try_publish(
        self, snapshot: Snapshot, record: IdempotencyRecord, edit: InputEdit | None, *, add_drums: bool
    ) -> Job | None:
        """Return the updated job, or None if another process superseded `snapshot` first."""
        job, store, storage = snapshot.job, self._context.store, self._context.store.storage
        request, old_result = require_transcription(job)
        # The key is checked first, because a request that succeeded has made its own revision stale.
        if stored_record := self._find_record(job):
            if stored_record.request_hash != record.request_hash:
                raise ApiError(409, "That Idempotency-Key was used for a different change to this job; send a new one.")
            return job
        require_result(job, self._revision)
        if add_drums:
            if request.drums:
                return job
            request = request.model_copy(update={"drums": True})
        result = await self._context.export_pool.run(
            _write_revision, job.id, request, snapshot.directory, storage, edit
        )
        records = [*old_result.idempotency_records, record] if self._key_hash else old_result.idempotency_records
        result.idempotency_records = records[-MAX_IDEMPOTENCY_RECORDS:]
        if not await run_in_threadpool(store.jobs.replace_result, job.id, old_result.folder, result, request):
            await run_in_threadpool(storage.delete_directory, storage.get_revision_directory(job.id, result.folder))
            return None
        await run_in_threadpool(storage.mark_superseded, snapshot.directory)
        return job.model_copy(update={"request": request, "result": result})


PublisherDependency = Annotated[RevisionPublisher, Depends()]


def _hash_text(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=12).hexdigest()


def _write_revision(
    job_id: str, request: TranscribeRequest, old_directory: Path, storage: JobStorage, edit: InputEdit | None
) -> TranscriptionResult:
    source = read_transcription_input(old_directory / DOCUMENT_FILE_NAME)
    transcription = build_transcription(edit(source) if edit else source)
    return save_transcription(job_id, request, transcription, storage, defer_exports=True)
