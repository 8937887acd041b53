"""Spread a kernel's rows over threads.

Rows are cut into stripes, which threads claim one at a time and work through in blocks. Python
runs between blocks, so Ctrl-C gets through. Efforts are rough counts of processor cycles.

The caller claims from the front and its helpers from the back, so that in a second pass each finds
its rows still in its own cache.
"""

from _thread import LockType, allocate_lock
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from numbers import Integral
from typing import TypeVar

from . import pool
from .baseline import TILE_ROWS
from .cpus import default_thread_count

Fault = TypeVar("Fault")
Totals = TypeVar("Totals")
Item = TypeVar("Item")
Result = TypeVar("Result")

STRIPE_EFFORT = 400_000  # less than this does not repay waking a thread
BLOCK_EFFORT = 30_000_000
MOST_STRIPES = 64
TOTALS_BUDGET = 2**21  # numbers in all the stripes' running totals together

_limit: int | None = None
_local_limit: ContextVar[int | None] = ContextVar("minrisk_threads", default=None)


def get_num_threads() -> int:
    """The most threads that one call may use.

    >>> minrisk.get_num_threads() >= 1
    True
    """
    return _local_limit.get() or _limit or default_thread_count()


def set_num_threads(n: int) -> None:
    """Let each call in this process use at most `n` threads. Results do not depend on `n`.

    >>> minrisk.set_num_threads(2)
    """
    global _limit
    _limit = _checked(n)


@contextmanager
def num_threads(n: int) -> Iterator[None]:
    """Use at most `n` threads inside a `with` block, in this thread or task only.

    A task that starts in the block inherits the limit, and so does a thread if Python has no GIL.

    >>> with minrisk.num_threads(1):
    ...     minrisk.get_num_threads()
    1
    """
    token = _local_limit.set(_checked(n))
    try:
        yield
    finally:
        _local_limit.reset(token)


def _checked(n: object) -> int:
    if isinstance(n, bool) or not isinstance(n, Integral):
        raise TypeError(f"n must be a whole number of threads, not {n!r}")
    if int(n) < 1:
        raise ValueError(f"n must be at least 1 thread, not {n}")
    return int(n)


def map_rows(
    task: Callable[[int, int], Fault | None], n_rows: int, row_effort: float
) -> Fault | None:
    """Call `task(start, stop)` over all rows, and return the fault of the earliest ones."""
    effort = n_rows * row_effort
    if effort < 2 * STRIPE_EFFORT:
        return task(0, n_rows)
    n_stripes = min(int(effort / STRIPE_EFFORT), 4 * get_num_threads())
    return _run(lambda _, start, stop: task(start, stop), n_rows, row_effort, n_stripes)


def reduce_rows(
    task: Callable[[int, int, Totals], Fault | None],
    new_totals: Callable[[], Totals],
    totals_size: int,
    n_rows: int,
    row_effort: float,
) -> tuple[list[Totals], Fault | None]:
    """Call `task(start, stop, totals)` over all rows, with new totals for each stripe.

    The stripes depend only on the size of the work, so totals that are merged in order have the
    same bits for any number of threads.
    """
    effort = n_rows * row_effort
    if effort < 2 * STRIPE_EFFORT:
        only = new_totals()
        return [only], task(0, n_rows, only)
    worthwhile = effort / (4 * STRIPE_EFFORT + 200 * totals_size)
    n_stripes = 2 if effort > 10 * totals_size else 1
    while 2 * n_stripes <= min(worthwhile, MOST_STRIPES, TOTALS_BUDGET / max(totals_size, 1)):
        n_stripes *= 2
    totals = [new_totals() for _ in range(n_stripes)]
    fault = _run(
        lambda stripe, start, stop: task(start, stop, totals[stripe]), n_rows, row_effort, n_stripes
    )
    return totals, fault


def map_items(
    function: Callable[[Item], Result], items: Sequence[Item], item_effort: float
) -> list[Result]:
    """`map`, on threads, for a function that spends its time without the GIL."""
    if item_effort < STRIPE_EFFORT or len(items) < 2:
        return [function(item) for item in items]
    results: dict[int, Result] = {}
    context = copy_context()  # so that a helper's warnings go where the caller's do

    def task(stripe: int, start: int, stop: int) -> Exception | None:
        try:
            results[start] = context.copy().run(function, items[start])
        except Exception as error:  # returned, so that the earliest is the one raised
            return error
        return None

    error = _run_stripes(task, len(items), 1, 1)
    if error is not None:
        raise error
    return [results[i] for i in range(len(items))]


def _whole_tiles(n_rows: float) -> int:
    return (int(n_rows) // TILE_ROWS + 1) * TILE_ROWS


def _run(
    task: Callable[[int, int, int], Fault | None], n_rows: int, row_effort: float, n_stripes: int
) -> Fault | None:
    stripe_rows = _whole_tiles(n_rows / n_stripes)
    return _run_stripes(task, n_rows, stripe_rows, _whole_tiles(BLOCK_EFFORT / row_effort))


def _run_stripes(
    task: Callable[[int, int, int], Fault | None], n_rows: int, stripe_rows: int, block_rows: int
) -> Fault | None:
    n_stripes = -(-n_rows // stripe_rows)
    unclaimed = deque(range(n_stripes))
    faults: dict[int, Fault] = {}
    errors: list[BaseException] = []
    give_up_after = [n_stripes]  # stripes past the least of these are no longer needed
    at_work: list[LockType] = []  # held by each helper that came in time
    held = [task]  # emptied at the end, so that a late helper keeps no array alive

    def work(take: Callable[[], int]) -> None:
        while (stripe := _claim(take)) is not None:
            stop = min((stripe + 1) * stripe_rows, n_rows)
            for start in range(stripe * stripe_rows, stop, block_rows):
                if stripe > min(give_up_after):
                    break
                fault = held[0](stripe, start, min(start + block_rows, stop))
                if fault is not None:
                    faults[stripe] = fault
                    give_up_after.append(stripe)
                    break

    def assist() -> None:
        lock = allocate_lock()
        with lock:
            at_work.append(lock)
            try:
                work(unclaimed.pop)
            except BaseException as error:
                errors.append(error)
                give_up_after.append(-1)

    def wait() -> None:
        for lock in at_work:
            with lock:
                pass

    try:
        pool.submit(assist, min(get_num_threads(), n_stripes) - 1)
        work(unclaimed.popleft)
        wait()
    finally:  # after an error or Ctrl-C too, no helper may go on writing
        give_up_after.append(-1)
        wait()
        held.clear()
    if errors:
        raise errors[0]
    return faults[min(faults)] if faults else None


def _claim(take: Callable[[], int]) -> int | None:
    try:
        return take()
    except IndexError:
        return None
