"""Starts a worker's job process, replaces it when it exits, and sends it periodic messages. Times are in seconds."""

import logging
import os
import subprocess
import sys

from pianoscript_jobs.background import start_detached_process
from pianoscript_jobs.store import Store

logger = logging.getLogger(__name__)
RESTART_INTERVAL_S, WAKE_INTERVAL_S = 1.0, 2.0
STARTUP_TIMEOUT_S = 300
"""Until the job process handles its first message. Importing torch from a slow disk can take minutes."""


class JobProcessSupervisor:
    def __init__(self, store: Store, worker_id: str) -> None:
        self._store, self._worker_id = store, worker_id
        self._process: subprocess.Popen[bytes] | None = None
        self._startup_s = 0.0

    def ensure_job_process(self) -> None:
        """Start a job process if there is none, once the database, the disk and the broker are writable."""
        worker = self._store.workers.get_worker(self._worker_id)
        if worker is None or worker.pid is not None:
            return  # If that process has exited, the watchdog requeues its job and clears `pid` first.
        if self._process and self._process.poll() is None:
            self._startup_s += RESTART_INTERVAL_S
            if self._startup_s > STARTUP_TIMEOUT_S:
                self._process.kill()
            return
        self._store.check_storage()
        self._store.broker.check_writable()
        if self._process:
            logger.warning("The job process exited with status %d, and is being replaced.", self._process.returncode)
        command = [sys.executable, "-P", "-m", "pianoscript_worker.job_process", self._worker_id, str(os.getpid())]
        self._process, self._startup_s = start_detached_process(command), 0.0

    def wake_job_process(self) -> None:
        """Send a message unless a job is running. It replaces any lost one, and tests the path that jobs take."""
        is_running = self._process and self._process.poll() is None
        if is_running and (worker := self._store.workers.get_worker(self._worker_id)) and worker.token is None:
            self._store.broker.wake_worker(self._worker_id)
