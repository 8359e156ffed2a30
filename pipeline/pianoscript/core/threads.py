"""Limits NumPy's BLAS to one thread.

The matrices here are small, so more threads gain nothing, and their spin-waiting is ten times slower on a busy CPU.
"""

from contextlib import AbstractContextManager
from functools import cache

import numpy  # noqa: F401  ThreadpoolController finds only the libraries that are already loaded.
from threadpoolctl import ThreadpoolController

_get_controller = cache(ThreadpoolController)


def limit_blas_threads() -> AbstractContextManager[object]:
    limit: AbstractContextManager[object] = _get_controller().limit(limits=1, user_api="blas")
    return limit
