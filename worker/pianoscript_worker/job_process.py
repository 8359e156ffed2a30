"""The job process: a Celery worker that consumes one worker's queue. Its arguments are WORKER_ID and PARENT_PID.

It recovers from nothing itself. After any failure of the database, the disk or the broker it exits, and the worker's
main process requeues its job and replaces it.
"""

import logging
import os
import sys

from pianoscript_jobs.background import log_failure, start_logging, watch_parent_process
from pianoscript_jobs.broker import TASK_NAME, create_celery_app, create_worker_queue
from pianoscript_jobs.config.settings import load_settings
from pianoscript_jobs.store import Store
from pianoscript_worker.tasks.runner import JobRunner

logger = logging.getLogger("pianoscript_worker.job_process")  # `__name__` is "__main__".


def run_job_process(worker_id: str, parent_pid: int) -> None:
    store = Store(load_settings())

    def exit_after_parent() -> None:
        try:
            store.remove_worker(worker_id, crashed=True)
        finally:
            os._exit(1)

    watch_parent_process(parent_pid, exit_after_parent)
    runner, app = JobRunner(store, worker_id), create_celery_app(store.settings)

    def run_jobs() -> None:
        try:
            runner.run_queued_jobs()
        except Exception as error:
            log_failure(logger, "The job process is exiting", error)
            os._exit(1)

    app.task(name=TASK_NAME)(run_jobs)
    app.conf.task_queues = [create_worker_queue(worker_id)]
    app.WorkController(without_gossip=True, without_mingle=True, without_heartbeat=True).start()


if __name__ == "__main__":
    start_logging()
    try:
        run_job_process(sys.argv[1], int(sys.argv[2]))
    except Exception as startup_error:
        log_failure(logger, "The job process cannot start", startup_error)
    os._exit(1)  # Finalizing torch takes seconds, during which the worker would count as ready.
