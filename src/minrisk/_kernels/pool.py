"""Threads that wait to help. They start on first need, and a forked child starts its own.

Threads, locks and the queue are all bound at import, so they stay of one kind if gevent patches
the standard library later. `threading.Thread` would not do: it waits for its thread to start,
which never happens while Python 3.11 shuts down.
"""

import os
from _thread import allocate_lock, start_new_thread
from collections.abc import Callable
from queue import SimpleQueue
from typing import NoReturn


class _Pool:
    def __init__(self) -> None:
        self._jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._n_threads = 0
        self._lock = allocate_lock()

    def submit(self, job: Callable[[], None], count: int) -> None:
        with self._lock:
            try:
                while self._n_threads < count:
                    start_new_thread(self._serve, ())
                    self._n_threads += 1
            except RuntimeError:  # no thread can start, as at interpreter shutdown
                count = self._n_threads
        for _ in range(count):
            self._jobs.put(job)

    def _serve(self) -> NoReturn:
        while True:
            self._jobs.get()()


def submit(job: Callable[[], None], count: int) -> None:
    """Have up to `count` threads call `job`, which must not raise. They may come late."""
    _pool.submit(job, count)


def _reset() -> None:
    global _pool
    _pool = _Pool()


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset)
