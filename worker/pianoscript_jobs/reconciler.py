"""Requeues the jobs of lost workers, wakes idle workers and deletes old files. The API and each worker run one."""

import logging
import threading
import time

from pianoscript_jobs.background import run_periodically
from pianoscript_jobs.db.job_repository import Lease
from pianoscript_jobs.store import Store

logger = logging.getLogger(__name__)
POLL_INTERVAL_S, CLEANUP_INTERVAL_S = 1.0, 60.0


class Reconciler:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._new_job_event = threading.Event()
        self._lease_ages_s: dict[Lease, float] = {}

    def start(self, stop_event: threading.Event) -> None:
        # One thread each, so that an unreachable broker delays neither of the others.
        run_periodically(self.requeue_expired_jobs, POLL_INTERVAL_S, stop_event)
        run_periodically(self._wake_idle_workers, 0, stop_event)
        run_periodically(self.run_cleanup, CLEANUP_INTERVAL_S, stop_event)

    def notify_new_job(self) -> None:
        self._new_job_event.set()

    def requeue_expired_jobs(self) -> None:
        """Requeue each job whose lease has not been renewed for `lease_s`.

        Age is counted in polls, not by a clock, so neither clock skew, a suspended machine nor a database outage
        expires a lease.
        """
        previous_ages_s, self._lease_ages_s = self._lease_ages_s, {}
        leases = self._store.jobs.get_leases()
        if leases & previous_ages_s.keys():
            self._store.check_storage()  # Reads succeed while a lock or a full disk blocks renewals.
        self._lease_ages_s = {
            lease: previous_ages_s[lease] + POLL_INTERVAL_S if lease in previous_ages_s else 0 for lease in leases
        }
        for lease, age_s in self._lease_ages_s.items():
            if age_s >= self._store.settings.lease_s and self._store.jobs.expire_lease(lease):
                logger.warning("The lease of job %s expired.", lease.job_id)
                self.notify_new_job()

    def run_cleanup(self) -> None:
        """Delete stale temporary files, and jobs that ended more than `retention_days` ago."""
        self._store.storage.delete_stale_files()
        if retention_days := self._store.settings.retention_days:
            cutoff = time.time() - retention_days * 24 * 3600
            while expired_jobs := self._store.jobs.list_finished_before(cutoff):
                for job in expired_jobs:
                    self._store.delete_job(job.id)

    def _wake_idle_workers(self) -> None:
        """Start a new job without delay. If this fails, each worker's periodic message to itself starts the job."""
        if self._new_job_event.wait(POLL_INTERVAL_S):
            self._new_job_event.clear()
            for worker in self._store.workers.list_ready_workers():
                if worker.token is None:  # A busy worker claims the next job when it finishes.
                    self._store.broker.wake_worker(worker.id)
