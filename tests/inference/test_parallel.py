"""Windows that run in parallel give their outputs in order, and their threads are cleaned up."""

import gc
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from pianoscript.inference.parallel import ParallelBatchRunner
from tests.support.servers import wait_until


@settings(max_examples=25)
@given(st.lists(st.integers(1, 4), max_size=6), st.integers(1, 4))
def test_each_window_is_output_once_and_in_order_with_a_bounded_backlog(batch_sizes, thread_count):
    def delay_every_third(windows):
        if windows[0].item() % 3 == 0:
            time.sleep(0.002)
        return windows.tolist()

    runner, outputs, fed_count = ParallelBatchRunner(delay_every_third, thread_count), [], 0
    for batch in torch.arange(sum(batch_sizes)).split(batch_sizes):
        outputs += [window for output in runner.feed([batch]) for window in output]
        fed_count += len(batch)
        assert fed_count - len(outputs) <= thread_count + 1
    assert outputs + [window for output in runner.finish() for window in output] == list(range(fed_count))


def test_threads_divide_the_cores_and_exit_when_the_runner_is_abandoned():
    def raise_thread_count(windows):
        raise MemoryError(torch.get_num_threads())

    core_count, initial_threads = torch.get_num_threads(), set(threading.enumerate())
    runner = ParallelBatchRunner(raise_thread_count, 2)
    with pytest.raises(MemoryError, match=f"^{max(1, core_count // 2)}$"):
        list(runner.feed([torch.zeros(4)]))
    del runner
    wait_until(lambda: gc.collect() >= 0 and set(threading.enumerate()) <= initial_threads)
    with ThreadPoolExecutor() as pool:
        assert pool.submit(torch.get_num_threads).result() == torch.get_num_threads() == core_count
