"""Claims queued jobs and runs them one at a time, in the job process, which reuses its models across jobs."""

import os
from contextlib import suppress
from functools import partial
from itertools import product
from typing import get_args

from pianoscript import ModelError, Models
from pianoscript.core.options import ModelName
from pianoscript.models.registry import get_required_files
from pianoscript_jobs.config.paths import get_checkpoints_directory
from pianoscript_jobs.db.job_repository import ModelChoice
from pianoscript_jobs.storage import generate_id
from pianoscript_jobs.store import Store
from pianoscript_worker.tasks.attempt import run_attempt

REQUIRED_WEIGHTS = {
    ModelChoice(model, separate): {
        file.name for file in get_required_files("builtin" if model == "auto" else model, separate=separate)
    }
    for model, separate in product(("auto", *get_args(ModelName)), (False, True))
}


class JobRunner:
    def __init__(self, store: Store, worker_id: str) -> None:
        settings = store.settings
        self._store, self._worker_id = store, worker_id
        self._startup_leases = store.jobs.get_leases()
        self._models = Models(
            get_checkpoints_directory(), device=settings.device, full_precision=settings.full_precision
        )
        self._device = None
        with suppress(ModelError):  # MIDI jobs still run, and each audio job reports the error.
            self._device = self._models.device

    def run_queued_jobs(self) -> None:
        """Mark the worker as ready, then run jobs, oldest first, until none is left that it should claim."""
        jobs, workers = self._store.jobs, self._store.workers
        increment_steps = partial(workers.increment_steps, self._worker_id, pid=os.getpid(), device=self._device)
        increment_steps()
        if self._startup_leases & jobs.get_leases():
            # A lease not renewed since startup may be that of the process that this one replaced, whose job should
            # resume first. By a later message, the lease will have been renewed or expired.
            return
        while jobs.get_next_job(excluded_models := self._list_excluded_models()):
            self._store.check_disk()
            token = generate_id()
            workers.update_worker(self._worker_id, token=token)
            if job := jobs.claim_next_job(token, excluded_models):
                run_attempt(job, token, self._store, self._models, increment_steps)
            # Not in a `finally`: after an exception the process exits, and the watchdog requeues the job by this token.
            workers.update_worker(self._worker_id, token=None)

    def _list_excluded_models(self) -> list[ModelChoice]:
        """List the models whose weights this worker lacks and another live worker has.

        A job whose weights no worker has is claimed, so that it fails with the command that downloads them.
        """
        weights_by_worker = {worker.id: set(worker.weights) for worker in self._store.workers.list_live_workers()}
        local_weights = weights_by_worker.get(self._worker_id, set())
        return [
            choice
            for choice, names in REQUIRED_WEIGHTS.items()
            if not names <= local_weights and any(names <= weights for weights in weights_by_worker.values())
        ]
