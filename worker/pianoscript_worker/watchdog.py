"""Monitors the job process from the worker's main process, which no job can hang or crash.

Timeouts are in seconds. Those of a job exclude the time that its process spends waiting for a CPU on a loaded machine.
"""

import logging
import os
import socket
import time
from contextlib import suppress
from typing import get_args

import psutil

from pianoscript import ModelError, Models
from pianoscript.core.options import ModelName
from pianoscript.models.registry import get_required_files
from pianoscript_jobs.config.paths import get_checkpoints_directory
from pianoscript_jobs.db.worker_repository import Worker
from pianoscript_jobs.store import Store

logger = logging.getLogger(__name__)
CHECK_INTERVAL_S, HEARTBEAT_INTERVAL_S = 0.25, 3.0
CANCEL_TIMEOUT_S = 10.0
"""How long the job process has to notice that it lost its lease, before it is killed."""
IDLE_TIMEOUT_S = 15.0
"""How long an idle job process may handle none of the supervisor's periodic messages, before it is killed."""


class Watchdog:
    def __init__(self, store: Store, worker_id: str) -> None:
        self._store, self._worker_id = store, worker_id
        self._previous_state: tuple[str | None, int, bool] | None = None
        self._previous_cpu_time_s = self._stalled_s = 0.0

    def send_heartbeat(self) -> None:
        """Update `seen_at`, and the available models, which may be downloaded while the worker runs."""
        models, workers = Models(get_checkpoints_directory()), self._store.workers
        names = [name for name in get_args(ModelName) if not models.get_missing_files(name)]
        weights, default = _list_loadable_weights(models), models.get_default_model()
        if workers.get_worker(self._worker_id):
            values = {"models": names, "weights": weights, "default_model": default}
            workers.update_worker(self._worker_id, seen_at=time.time(), **values)
        else:
            workers.add_worker(Worker(self._worker_id, socket.gethostname(), time.time(), names, weights, default))
            logger.info("The worker has these models: %s. Its default is %s.", ", ".join(names), default)

    def check_job_process(self) -> None:
        """Renew the job's lease. Requeue the job if its process has exited, and kill the process if it has stalled."""
        jobs, stall_timeout_s = self._store.jobs, self._store.settings.stall_s
        worker = self._store.workers.get_worker(self._worker_id)
        if not (worker and worker.pid):
            return
        cpu_time_s = _get_cpu_time(worker.pid)
        if cpu_time_s is None:
            if worker.token and jobs.release_lease(worker.token, crashed=True):
                logger.warning("The job process exited while running a job.")
            self._store.workers.clear_job_process(self._worker_id, worker.pid)
        elif worker.token:
            has_lease = jobs.renew_lease(worker.token)
            self._update_stalled_time((worker.token, worker.steps, has_lease), cpu_time_s)
            if self._stalled_s > (stall_timeout_s if has_lease else CANCEL_TIMEOUT_S):
                message = f"The job made no progress for {stall_timeout_s:g} seconds and was stopped."
                jobs.fail_job(worker.token, message)
                logger.warning("The job process stalled, and is being replaced.")
                _kill_process(worker.pid)
        else:
            self._update_stalled_time((None, worker.steps, False), cpu_time_s=0)  # Polling the broker is not progress.
            if self._stalled_s > IDLE_TIMEOUT_S:
                logger.warning("The job process handles no messages, and is being replaced.")
                _kill_process(worker.pid)

    def deregister_worker(self) -> None:
        """Kill the job process, requeue its job without counting a crash, and delete the worker's row."""
        for child in psutil.Process().children(recursive=True):
            _kill_process(child.pid)
        self._store.remove_worker(self._worker_id, crashed=False)

    def _update_stalled_time(self, state: tuple[str | None, int, bool], cpu_time_s: float) -> None:
        """Accumulate time while `state` is unchanged: CPU time if the process is computing, else elapsed time."""
        cpu_used_s = cpu_time_s - self._previous_cpu_time_s
        if state != self._previous_state:
            self._stalled_s = 0.0
        elif cpu_used_s > 0:
            self._stalled_s += min(cpu_used_s, CHECK_INTERVAL_S)
        else:
            self._stalled_s += CHECK_INTERVAL_S
        self._previous_state, self._previous_cpu_time_s = state, cpu_time_s


def _list_loadable_weights(models: Models) -> list[str]:
    """List the names of the weights files that are on disk and whose packages are installed."""
    names = set()
    for model in get_args(ModelName):
        for file in set(get_required_files(model)) - set(models.get_missing_files(model)):
            with suppress(ModelError):
                file.check_packages()
                names.add(file.name)
    return sorted(names)


def _get_cpu_time(pid: int) -> float | None:
    """Return the CPU seconds used by descendant process `pid`, or None if it has exited."""
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        # Not necessarily a child: on Windows, a virtual environment's launcher is in between.
        if any(parent.pid == os.getpid() for parent in process.parents()) and process.status() != psutil.STATUS_ZOMBIE:
            cpu_times = process.cpu_times()
            return float(cpu_times.user + cpu_times.system)
    return None


def _kill_process(pid: int) -> None:
    with suppress(psutil.Error):
        psutil.Process(pid).kill()
