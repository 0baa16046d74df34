"""Holds BLAS to one thread."""

import threading
from contextlib import AbstractContextManager, ContextDecorator
from functools import cache

import scipy.linalg  # noqa: F401  (numba calls its BLAS, which must be loaded before it can be limited)
from threadpoolctl import ThreadpoolController


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


class _OneBlasThread(AbstractContextManager[None], ContextDecorator):
    """The products here are small, and sums split over threads would round differently by machine.
    Its threads also spin while they wait, which is very slow where a core is busy.

    The limit is the whole process's, so it is lifted only when the last of its users leaves.
    """

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit = _thread_pools().limit(limits=1, user_api="blas")
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()


one_blas_thread = _OneBlasThread()
