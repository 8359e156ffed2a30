"""Queries and state transitions of the `jobs` table.

Each transition is one conditional UPDATE, and returns whether it applied. Times are seconds since the epoch.
"""

import time
from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Engine, Select, case, func, or_, select, tuple_
from sqlalchemy.exc import IntegrityError

from pianoscript.core.progress import Stage
from pianoscript_jobs.db.entities import ACTIVE_STATUSES, BaseJobResult, Job, JobKind, JobRequest, JobStatus
from pianoscript_jobs.db.schema import jobs

MAX_CRASHES = 3
CRASH_MESSAGE = (
    f"The worker stopped {MAX_CRASHES} times while processing this recording. It may need more memory or disk space."
)
_QUEUED_VALUES = {"status": "queued", "token": None, "stage": None, "progress": 0.0, "started_at": None}
_QUEUED_COUNT_QUERY = select(func.count()).where(jobs.c.status == "queued")


class QueueFullError(Exception):
    def __init__(self, max_queue: int) -> None:
        super().__init__(f"The queue is at its limit of {max_queue} jobs; try again later.")


class Lease(NamedTuple):
    """A snapshot of a running job's lease. Two snapshots are equal if it was not renewed between them."""

    job_id: str
    token: str
    renewals: int


class ModelChoice(NamedTuple):
    """The fields of a transcription request that determine which weights it needs."""

    model: str
    separate: bool


class JobRepository:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def get_job(self, job_id: str) -> Job | None:
        return self._fetch_first(jobs.select().where(jobs.c.id == job_id))

    def get_by_idempotency_key(self, idempotency_key: str) -> Job | None:
        return self._fetch_first(jobs.select().where(jobs.c.idempotency_key == idempotency_key))

    def list_jobs(
        self,
        limit: int,
        before: tuple[float, str] | None = None,
        status: JobStatus | None = None,
        search: str = "",
        kinds: Collection[JobKind] = (),
    ) -> list[Job]:
        """List jobs newest first, from the (created_at, id) cursor `before`.

        Each word of `search` must occur in the title or the file name, ignoring case.
        """
        query = jobs.select().order_by(jobs.c.created_at.desc(), jobs.c.id.desc()).limit(limit)
        if before:
            query = query.where(tuple_(jobs.c.created_at, jobs.c.id) < before)
        if status:
            query = query.where(jobs.c.status == status)
        if kinds:
            query = query.where(jobs.c.request["kind"].as_string().in_(kinds))
        title = func.coalesce(jobs.c.result["title"].as_string(), jobs.c.request["title"].as_string(), "")
        for word in search.split():
            query = query.where(or_(*(text.icontains(word, autoescape=True) for text in (title, jobs.c.filename))))
        return self._fetch_all(query)

    def list_finished_before(self, timestamp: float, limit: int = 100) -> list[Job]:
        return self._fetch_all(jobs.select().where(jobs.c.finished_at < timestamp).limit(limit))

    def get_leases(self) -> set[Lease]:
        query = select(jobs.c.id, jobs.c.token, jobs.c.renewals).where(jobs.c.status == "running")
        with self._engine.connect() as connection:
            return {Lease(*row) for row in connection.execute(query)}

    def count_by_status(self) -> dict[JobStatus, int]:
        query = select(jobs.c.status, func.count()).group_by(jobs.c.status)
        with self._engine.connect() as connection:
            return {row[0]: row[1] for row in connection.execute(query)}

    def count_queued(self, up_to: Job | None = None) -> int:
        """Count the queued jobs. With the queued job `up_to`, the count is its position in the queue, from 1."""
        query = _QUEUED_COUNT_QUERY
        if up_to:
            query = query.where(tuple_(jobs.c.queued_at, jobs.c.id) <= (up_to.queued_at, up_to.id))
        with self._engine.connect() as connection:
            return connection.scalar(query) or 0

    def check_queue_capacity(self, max_queue: int) -> None:
        if self.count_queued() >= max_queue:
            raise QueueFullError(max_queue)

    def add_job(self, job: Job, max_queue: int) -> Job:
        """Insert and return `job`, or return the existing job that has its idempotency key."""
        try:
            with self._engine.begin() as connection:
                connection.execute(jobs.insert().values(job.model_dump(mode="json")))
                if (connection.scalar(_QUEUED_COUNT_QUERY) or 0) > max_queue:
                    raise QueueFullError(max_queue)
        except IntegrityError:
            if job.idempotency_key and (existing_job := self.get_by_idempotency_key(job.idempotency_key)):
                return existing_job
            raise
        return job

    def cancel_job(self, job_id: str) -> bool:
        return self._update(jobs.c.id == job_id, jobs.c.status.in_(ACTIVE_STATUSES), **_make_final_values("cancelled"))

    def retry_job(self, job_id: str) -> bool:
        values = _QUEUED_VALUES | {"queued_at": time.time(), "finished_at": None, "crashes": 0, "error": None}
        return self._update(jobs.c.id == job_id, jobs.c.status.in_(("failed", "cancelled")), **values)

    def delete_job(self, job_id: str) -> None:
        with self._engine.begin() as connection:
            connection.execute(jobs.delete().where(jobs.c.id == job_id))

    def get_next_job(self, excluded_models: Collection[ModelChoice] = ()) -> Job | None:
        """Return the oldest queued job that requests none of `excluded_models`."""
        query = jobs.select().where(jobs.c.status == "queued").order_by(jobs.c.queued_at, jobs.c.id).limit(1)
        model = func.coalesce(jobs.c.request["model"].as_string(), "")  # Drum jobs have no such field.
        separate = jobs.c.request["separate"].as_boolean()
        for choice in excluded_models:
            query = query.where(or_(model != choice.model, separate != choice.separate))
        return self._fetch_first(query)

    def claim_next_job(self, token: str, excluded_models: Collection[ModelChoice] = ()) -> Job | None:
        """Lease the job that `get_next_job` returns under `token`, which every later update of it needs."""
        while job := self.get_next_job(excluded_models):
            if self._update(
                jobs.c.id == job.id, jobs.c.status == "queued", status="running", token=token, started_at=time.time()
            ):
                return job
        return None

    def renew_lease(self, token: str) -> bool:
        return self._update(_is_leased_by(token), renewals=jobs.c.renewals + 1)

    def report_progress(self, token: str, stage: Stage, progress: float) -> bool:
        return self._update(_is_leased_by(token), stage=stage, progress=progress)

    def publish_result(self, token: str, result: BaseJobResult) -> bool:
        values = _make_final_values("done") | {"progress": 1.0, "result": result.model_dump(mode="json")}
        return self._update(_is_leased_by(token), **values)

    def replace_result(self, job_id: str, old_revision: str, result: BaseJobResult, request: JobRequest) -> bool:
        """Replace a finished job's result and request, if `old_revision` is still the published one."""
        return self._update(
            jobs.c.id == job_id,
            jobs.c.result["folder"].as_string() == old_revision,
            result=result.model_dump(mode="json"),
            request=request.model_dump(mode="json"),
        )

    def fail_job(self, token: str, message: str) -> bool:
        return self._update(_is_leased_by(token), **_make_final_values("failed"), error=message)

    def release_lease(self, token: str, *, crashed: bool) -> bool:
        """Requeue the job at its original position, or fail it once it has crashed `MAX_CRASHES` times."""
        return self._requeue(_is_leased_by(token), crashed=crashed)

    def expire_lease(self, lease: Lease) -> bool:
        """Release `lease` as a crash, unless it was renewed after that snapshot."""
        return self._requeue(_is_leased_by(lease.token) & (jobs.c.renewals == lease.renewals), crashed=True)

    def _requeue(self, condition: ColumnElement[bool], *, crashed: bool) -> bool:
        crash_count = jobs.c.crashes + int(crashed)
        failed_values = {"status": "failed", "error": CRASH_MESSAGE, "finished_at": time.time()}
        values = _QUEUED_VALUES | {
            name: case((crash_count >= MAX_CRASHES, value), else_=_QUEUED_VALUES.get(name))
            for name, value in failed_values.items()
        }
        return self._update(condition, **values, crashes=crash_count)

    def _update(self, *conditions: ColumnElement[bool], **values: Any) -> bool:
        with self._engine.begin() as connection:
            return connection.execute(jobs.update().where(*conditions).values(values)).rowcount == 1

    def _fetch_all(self, query: Select[*tuple[Any, ...]]) -> list[Job]:
        with self._engine.connect() as connection:
            return [Job.model_validate(row) for row in connection.execute(query).mappings()]

    def _fetch_first(self, query: Select[*tuple[Any, ...]]) -> Job | None:
        return next(iter(self._fetch_all(query)), None)


def _is_leased_by(token: str) -> ColumnElement[bool]:
    return (jobs.c.status == "running") & (jobs.c.token == token)


def _make_final_values(status: JobStatus) -> dict[str, Any]:
    return {"status": status, "token": None, "stage": None, "finished_at": time.time()}
