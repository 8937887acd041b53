"""Clocks and gauges."""

import ctypes
import re
import subprocess
import sys
import time
import timeit
from pathlib import Path

import numpy as np
from benchmarks.data import SMALL

SETTLE = 0 if SMALL else 0.15  # the thread pools of BLAS, Numba and onnxruntime spin after a call
BUDGET = 0 if SMALL else 0.6  # seconds for the repeats of one call
FIRST_DECISION = "import minrisk; minrisk.decide([0.1, 0.9], [[0, 1], [5, 0]])"


def hurry():
    """Spend a tenth of the time on each measurement from now on."""
    global BUDGET, SETTLE
    BUDGET, SETTLE = BUDGET / 10, SETTLE / 3


def best_time(call, first=None):
    """The least time of several runs. A slow call gets fewer; `first` is one already made."""
    time.sleep(SETTLE)
    first = first or timeit.timeit(call, number=1)
    if SMALL or first > 10:
        return first
    number = 1 if first > 0.002 else int(0.002 / timeit.timeit(call, number=1)) + 1
    repeat = int(min(max(BUDGET / (first * number), 2), 40))
    return min(first, min(timeit.repeat(call, number=number, repeat=repeat)) / number)


def timed(call):
    start = time.perf_counter()
    result = call()
    return result, time.perf_counter() - start


def memory_time(inputs, result):
    """The time for all cores to read the inputs once and fill a new array like the result."""
    import numba_loops
    from scipy import sparse

    arrays = [a for x in inputs for a in ((x.data, x.indices) if sparse.issparse(x) else (x,))]
    raw = [np.asarray(array).ravel("K").view(np.uint8) for array in arrays]
    words = [array[: len(array) // 8 * 8].view(np.uint64) for array in raw]
    size = getattr(result, "nbytes", 0) // 8

    def move():
        for array in words:
            numba_loops.read(array)
        numba_loops.write(np.empty(size, np.uint64))

    move()
    return best_time(move)


def extra_megabytes(call):
    """The peak of resident memory during a call, less its result. Linux with glibc only."""

    def status(field):
        return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    ctypes.CDLL(None).malloc_trim(0)  # so that memory freed earlier is not reused unseen
    Path("/proc/self/clear_refs").write_text("5")
    before, result = status("VmRSS"), call()
    return max(status("VmHWM") - before - getattr(result, "nbytes", 0), 0) / 1e6


def start_time(statement, folder=None):
    """The time of a statement in a new process that has NumPy. `folder` goes first on its path."""
    code = f"import numpy, timeit; print(timeit.timeit({statement!r}, 'gc.enable()', number=1))"
    if folder is not None:
        code = f"import sys; sys.path.insert(0, {folder!r}); {code}"
    command = [sys.executable, "-c", code]
    return min(float(subprocess.check_output(command)) for _ in range(1 if SMALL else 7))
