"""The `workers` table: heartbeats, and the state that a worker's job process shares with its main process.

`seen_at` is seconds since the epoch.
"""

import time
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Engine

from pianoscript_jobs.db.schema import workers

HEARTBEAT_TIMEOUT_S = 15
ROW_TTL_S = 24 * 3600


@dataclass(frozen=True)
class Worker:
    id: str
    host: str
    seen_at: float
    models: list[str]
    weights: list[str]
    """The names of the downloadable weights files that it can load."""
    default_model: str
    device: str | None = None
    pid: int | None = None
    """Of the job process, once it has handled a message."""
    token: str | None = None
    """The lease token of the current attempt."""
    steps: int = 0
    """Incremented at each message that the job process handles, and at each progress report."""


class WorkerRepository:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def list_live_workers(self) -> list[Worker]:
        """List the workers that have a recent heartbeat, including those whose job process is starting."""
        return self._fetch_all(workers.c.seen_at > time.time() - HEARTBEAT_TIMEOUT_S)

    def list_ready_workers(self) -> list[Worker]:
        return [worker for worker in self.list_live_workers() if worker.pid is not None]

    def get_worker(self, worker_id: str) -> Worker | None:
        return next(iter(self._fetch_all(workers.c.id == worker_id)), None)

    def add_worker(self, worker: Worker) -> None:
        with self._engine.begin() as connection:
            connection.execute(workers.delete().where(workers.c.seen_at < time.time() - ROW_TTL_S))
            connection.execute(workers.insert().values(vars(worker)))

    def update_worker(self, worker_id: str, *conditions: ColumnElement[bool], **values: Any) -> None:
        with self._engine.begin() as connection:
            connection.execute(workers.update().where(workers.c.id == worker_id, *conditions).values(values))

    def increment_steps(self, worker_id: str, *, pid: int, device: str | None) -> None:
        self.update_worker(worker_id, steps=workers.c.steps + 1, pid=pid, device=device)

    def clear_job_process(self, worker_id: str, pid: int) -> None:
        """Clear `pid` and its token, unless a new job process has already replaced them."""
        self.update_worker(worker_id, workers.c.pid == pid, pid=None, token=None)

    def delete_worker(self, worker_id: str) -> None:
        with self._engine.begin() as connection:
            connection.execute(workers.delete().where(workers.c.id == worker_id))

    def _fetch_all(self, *conditions: ColumnElement[bool]) -> list[Worker]:
        with self._engine.connect() as connection:
            return [Worker(**row) for row in connection.execute(workers.select().where(*conditions)).mappings()]
