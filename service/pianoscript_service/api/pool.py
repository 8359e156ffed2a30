"""A process pool for short CPU-bound work that must neither block the event loop nor wait in the job queue."""

import asyncio
import multiprocessing
import os
import signal
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial

from pianoscript_jobs.background import watch_parent_process
from pianoscript_service.api.errors import ApiError

PROCESS_COUNT = 3


class ProcessPool:
    def __init__(self) -> None:
        self._executor = _create_executor()

    def submit(self, function: Callable[[], None]) -> None:
        """Start `function` without waiting for it."""
        self._executor.submit(function)

    async def run[T, *Args](self, function: Callable[[*Args], T], *args: *Args) -> T:
        executor = self._executor
        try:
            return await asyncio.get_running_loop().run_in_executor(executor, function, *args)
        except BrokenProcessPool as error:
            if self._executor is executor:
                self._executor = _create_executor()
            raise ApiError(503, "A background process exited; try again.") from error

    def close(self) -> None:
        self._executor.kill_workers()


def _create_executor() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(PROCESS_COUNT, multiprocessing.get_context("spawn"), _initialize_process, (os.getpid(),))


def _initialize_process(parent_pid: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    watch_parent_process(parent_pid, partial(os._exit, 0))
