"""The database, the job files and the broker together, as every process of the service opens them."""

import tempfile
import time

from pianoscript_jobs.broker import Broker
from pianoscript_jobs.config.settings import Settings
from pianoscript_jobs.db.database import check_database, open_database
from pianoscript_jobs.db.job_repository import JobRepository
from pianoscript_jobs.db.worker_repository import WorkerRepository
from pianoscript_jobs.errors import DiskFullError, UnavailableError, is_disk_full
from pianoscript_jobs.storage import JobStorage

DELETE_TIMEOUT_S, DELETE_RETRY_INTERVAL_S = 15.0, 0.25
"""The timeout exceeds the watchdog's `CANCEL_TIMEOUT_S`, after which a cancelled job has no file open."""
DISK_PROBE_BYTES = 1 << 20
"""Enough for the files of a short song."""


class FilesInUseError(Exception):
    """A job's directory cannot be deleted, as on Windows while a worker or a download has one of its files open."""


class Store:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.engine = open_database(settings)
        self.jobs, self.workers = JobRepository(self.engine), WorkerRepository(self.engine)
        self.storage, self.broker = JobStorage(settings.data), Broker(settings)

    def check_disk(self) -> None:
        """Raise UnavailableError unless a file can be written. Free space would not show a quota or a bad mount."""
        try:
            with tempfile.TemporaryFile(dir=self.settings.data) as probe_file:
                probe_file.write(bytes(DISK_PROBE_BYTES))
        except OSError as error:
            error_type = DiskFullError if is_disk_full(error) else UnavailableError
            raise error_type(f"The data directory cannot be written: {error.strerror}.") from error

    def check_storage(self) -> None:
        """Raise UnavailableError unless both the data directory and the database can be written."""
        self.check_disk()
        check_database(self.engine)

    def remove_worker(self, worker_id: str, *, crashed: bool) -> None:
        """Requeue the job of a worker that is exiting or has exited, and delete the worker's row."""
        if (worker := self.workers.get_worker(worker_id)) and worker.token:
            self.jobs.release_lease(worker.token, crashed=crashed)
        self.workers.delete_worker(worker_id)

    def delete_job(self, job_id: str) -> None:
        """Cancel the job, delete its files, and delete its row last, so that an interrupted call can be repeated."""
        self.jobs.cancel_job(job_id)
        deadline = time.monotonic() + DELETE_TIMEOUT_S
        while True:
            try:
                self.storage.delete_directory(self.storage.get_job_directory(job_id))
                break
            except PermissionError as error:
                if time.monotonic() >= deadline:
                    raise FilesInUseError(f"The job's files cannot be deleted: {error.strerror}.") from error
                time.sleep(DELETE_RETRY_INTERVAL_S)
        self.jobs.delete_job(job_id)
