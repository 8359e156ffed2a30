"""Runs one window per CPU thread, which is faster than sharing each window between the threads."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from threading import Barrier

import torch
from torch import Tensor

MAX_THREADS = 4
START_TIMEOUT_S = 60
"""Releases the other threads if Ctrl-C interrupts the pool's start."""


class ParallelBatchRunner[Output]:
    """Applies `function` to batches of windows. Outputs keep their order but lag, so that no thread is left idle."""

    def __init__(self, function: Callable[[Tensor], Output], thread_count: int) -> None:
        self._function, self._thread_count = function, thread_count
        self._pending = deque[Future[Output]]()

    def feed(self, batches: Iterable[Tensor]) -> Iterator[Output]:
        for batch in batches:
            if self._pending or (self._thread_count > 1 and len(batch) > 1):
                self._pending.extend(self._pool.submit(self._function, window) for window in batch.split(1))
            else:
                yield self._function(batch)
            while len(self._pending) > self._thread_count + 1:
                yield self._pending.popleft().result()

    def finish(self) -> Iterator[Output]:
        while self._pending:
            yield self._pending.popleft().result()

    @cached_property
    def _pool(self) -> ThreadPoolExecutor:
        """A pool whose threads divide the cores between them, and exit when it is garbage-collected."""
        core_count, pool = torch.get_num_threads(), ThreadPoolExecutor(self._thread_count)
        barrier = Barrier(self._thread_count + 1, timeout=START_TIMEOUT_S)

        def initialize_thread() -> None:
            torch.get_num_threads()  # A thread's first call initialises it, which would undo the next line.
            torch.set_num_threads(max(1, core_count // self._thread_count))
            barrier.wait()

        for _ in range(self._thread_count):
            pool.submit(initialize_thread)
        barrier.wait()
        torch.set_num_threads(core_count)  # The last value set is also the default of every later thread.
        return pool
