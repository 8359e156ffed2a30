"""Daemon threads, child processes and logging, for every process of the service. Intervals are in seconds."""

import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import psutil
from sqlalchemy.exc import OperationalError

from pianoscript import PianoScriptError
from pianoscript_jobs.errors import is_storage_failure

logger = logging.getLogger(__name__)
PARENT_POLL_INTERVAL_S = 0.25


def start_logging() -> None:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    # Each resource tracker process would otherwise warn about the semaphores that it removes after a shutdown.
    os.environ.setdefault("PYTHONWARNINGS", "ignore:semaphore_tracker,ignore:resource_tracker")
    for package in ("pianoscript_jobs", "pianoscript_worker", "pianoscript_service"):
        logging.getLogger(package).setLevel(logging.INFO)


def log_failure(module_logger: logging.Logger, message: str, error: Exception) -> None:
    """Log `message` and `error`, with a traceback only if the error is unexpected."""
    is_expected = isinstance(error, PianoScriptError) or is_storage_failure(error)
    reason = error.orig if isinstance(error, OperationalError) else error
    module_logger.warning("%s: %s", message, reason, exc_info=None if is_expected else error)


def start_detached_process(command: list[str]) -> subprocess.Popen[bytes]:
    """Start `command` in a new process group, so that Ctrl-C reaches only this process."""
    if sys.platform == "win32":
        return subprocess.Popen(command, stdin=subprocess.DEVNULL, creationflags=subprocess.CREATE_NEW_PROCESS_GROUP)
    return subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)


def run_periodically(task: Callable[[], object], interval_s: float, stop_event: threading.Event) -> None:
    """Call `task` every `interval_s` in a daemon thread until `stop_event`. Log the first of consecutive exceptions."""

    def run_loop() -> None:
        is_failing = False
        while not stop_event.is_set():
            try:
                task()
                is_failing = False
            except Exception as error:
                if not is_failing and not stop_event.is_set():
                    log_failure(logger, f"The background task {task.__qualname__} failed, and will be retried", error)
                is_failing = True
            stop_event.wait(interval_s)

    threading.Thread(target=run_loop, daemon=True).start()


def watch_parent_process(parent_pid: int, on_exit: Callable[[], object]) -> None:
    """Call `on_exit` in a daemon thread when process `parent_pid` exits, so that a kill leaves no orphan.

    `os.getppid` cannot detect this on Windows: it never changes, and in a virtual environment it names the launcher.
    """

    def wait_for_exit() -> None:
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(parent_pid)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(PARENT_POLL_INTERVAL_S)
        on_exit()

    threading.Thread(target=wait_for_exit, daemon=True).start()
