"""A worker's main process, which runs no job: the heartbeat, the supervisor, the watchdog and a reconciler."""

import os
import signal
import threading
from contextlib import suppress
from typing import NoReturn

from pianoscript_jobs.background import PARENT_POLL_INTERVAL_S, run_periodically, watch_parent_process
from pianoscript_jobs.reconciler import Reconciler
from pianoscript_jobs.store import Store
from pianoscript_worker.supervisor import RESTART_INTERVAL_S, WAKE_INTERVAL_S, JobProcessSupervisor
from pianoscript_worker.watchdog import CHECK_INTERVAL_S, HEARTBEAT_INTERVAL_S, Watchdog


def run_worker(store: Store, worker_id: str, parent_pid: int | None = None) -> NoReturn:
    """Run until SIGINT or SIGTERM arrives or process `parent_pid` exits. A running job is requeued, not awaited."""
    watchdog, supervisor = Watchdog(store, worker_id), JobProcessSupervisor(store, worker_id)
    stop_event = threading.Event()
    if parent_pid:
        watch_parent_process(parent_pid, stop_event.set)
    with suppress(KeyboardInterrupt):
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        watchdog.send_heartbeat()
        run_periodically(watchdog.send_heartbeat, HEARTBEAT_INTERVAL_S, stop_event)
        run_periodically(watchdog.check_job_process, CHECK_INTERVAL_S, stop_event)
        run_periodically(supervisor.ensure_job_process, RESTART_INTERVAL_S, stop_event)
        run_periodically(supervisor.wake_job_process, WAKE_INTERVAL_S, stop_event)
        Reconciler(store).start(stop_event)
        while not stop_event.wait(PARENT_POLL_INTERVAL_S):  # On Windows, Ctrl-C cannot interrupt an untimed wait.
            pass
    stop_event.set()
    try:
        watchdog.deregister_worker()
    finally:
        os._exit(0)
