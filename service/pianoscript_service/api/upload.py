"""Turns an upload into a queued job. The file is synced and the row committed before the response. Sizes are bytes."""

import asyncio
import filecmp
import time
from pathlib import Path, PureWindowsPath
from typing import Annotated

from fastapi import Depends, Request, Response
from fastapi.concurrency import run_in_threadpool

from pianoscript import Options
from pianoscript.core.text import sanitize_title
from pianoscript.pipeline import check_input_duration
from pianoscript.serialization.reader import is_json_document
from pianoscript_jobs.db.entities import Job, RecordingRequest, TranscribeRequest
from pianoscript_jobs.storage import UPLOAD_FILENAME, commit_directory, generate_id
from pianoscript_service.api.dependencies import ContextDependency, IdempotencyKeyHeader
from pianoscript_service.api.errors import DISK_FULL_MESSAGE, ApiError
from pianoscript_service.api.forms import BaseForm
from pianoscript_service.api.multipart import MAX_FORM_OVERHEAD_BYTES, UploadParser
from pianoscript_service.api.schemas import JobView, create_job_view

IDLE_TIMEOUT_S = 120


class JobUpload:
    """The dependency of every route that creates a job."""

    def __init__(
        self,
        request: Request,
        response: Response,
        context: ContextDependency,
        idempotency_key: IdempotencyKeyHeader = None,
    ) -> None:
        self._request, self._response, self._idempotency_key = request, response, idempotency_key or None
        self._store, self._reconciler = context.store, context.reconciler

    async def submit_job(self, form_type: type[BaseForm]) -> JobView:
        await run_in_threadpool(self._check_limits_before_body)
        with self._store.storage.create_temp_directory() as temp_directory:
            job = await self._receive_job(form_type, temp_directory / UPLOAD_FILENAME)
            job_view = await run_in_threadpool(self._enqueue_job, job, temp_directory)
        self._response.headers["Location"] = f"/v1/jobs/{job_view.id}"
        return job_view

    def _check_limits_before_body(self) -> None:
        content_length = int(self._request.headers.get("content-length", 0))
        self._check_size(content_length - MAX_FORM_OVERHEAD_BYTES, remaining_size=content_length)
        if not (self._idempotency_key and self._store.jobs.get_by_idempotency_key(self._idempotency_key)):
            self._store.jobs.check_queue_capacity(self._store.settings.max_queue)

    def _check_size(self, file_size: int, remaining_size: int = 0) -> None:
        settings = self._store.settings
        if file_size > settings.max_upload:
            limit = settings.max_upload.human_readable(separator=" ")
            raise ApiError(413, f"The upload is larger than the limit of {limit}.")
        if self._store.storage.get_free_bytes() - remaining_size < settings.min_free_disk:
            raise ApiError(507, DISK_FULL_MESSAGE)

    async def _receive_job(self, form_type: type[BaseForm], upload_path: Path) -> Job:
        content_type, chunks = self._request.headers.get("content-type", ""), self._request.stream()
        with upload_path.open("wb") as output_file:
            parser = UploadParser(content_type, form_type.get_field_schemas(), output_file)
            try:
                while chunk := await asyncio.wait_for(anext(chunks, b""), IDLE_TIMEOUT_S):
                    await run_in_threadpool(parser.write, chunk)
                    self._check_size(parser.file_size)
            except TimeoutError:
                raise ApiError(408, f"The upload sent nothing for {IDLE_TIMEOUT_S} seconds.") from None
        form = form_type.model_validate(parser.finalize())
        client_path = PureWindowsPath(parser.filename)  # Splits on both kinds of slash.
        title = (
            sanitize_title(form.title or client_path.stem) if form.title or not is_json_document(upload_path) else None
        )
        now = time.time()
        return Job(
            id=generate_id(),
            status="queued",
            filename=sanitize_title(client_path.name),
            size=parser.file_size,
            request=form.to_request(title),
            idempotency_key=self._idempotency_key,
            created_at=now,
            queued_at=now,
        )

    def _enqueue_job(self, job: Job, temp_directory: Path) -> JobView:
        store, job_directory = self._store, self._store.storage.get_job_directory(job.id)
        options = job.request.to_options() if isinstance(job.request, RecordingRequest) else Options()
        check_input_duration(temp_directory / UPLOAD_FILENAME, options)
        commit_directory(temp_directory, job_directory)
        try:
            stored_job = store.jobs.add_job(job, store.settings.max_queue)
            if stored_job.id != job.id and not self._is_same_upload(job, stored_job):
                raise ApiError(409, "That Idempotency-Key was used for a different file or different options.")
        finally:
            if not store.jobs.get_job(job.id):  # Queried, because a commit can succeed and still raise.
                store.storage.delete_directory(job_directory)
        self._reconciler.notify_new_job()
        return create_job_view(stored_job, store)

    def _is_same_upload(self, job: Job, stored_job: Job) -> bool:
        matching_requests = [job.request]
        if isinstance(job.request, TranscribeRequest):  # PUT /drums may have modified the stored request.
            matching_requests.append(job.request.model_copy(update={"drums": True}))
        get_path = self._store.storage.get_upload_path
        return stored_job.request in matching_requests and filecmp.cmp(
            get_path(job.id), get_path(stored_job.id), shallow=False
        )


UploadDependency = Annotated[JobUpload, Depends()]
