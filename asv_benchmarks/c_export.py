"""Time the exported C beside `Predictor.c_function`, both called from a C loop. Needs `cc`."""

import ctypes
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

import minrisk

ROWS = 10_000
# In a file of its own, so that the compiler cannot inline either function.
LOOPS = """
#include <stdint.h>
int minrisk_decide(const double *row);
typedef intptr_t function(const void *, const double *, intptr_t);

void run_export(const double *X, int n, int d, int *out) {
    for (int i = 0; i < n; i++) out[i] = minrisk_decide(X + (intptr_t)i * d);
}

void run_predictor(const double *X, int n, int d, int *out, function *f, const void *context) {
    for (int i = 0; i < n; i++) out[i] = (int)f(context, X + (intptr_t)i * d, d);
}
"""


def seconds_a_row(model, X):
    """The least CPU time of the export at -O2 and of the predictor, which take turns."""
    X, predictor = np.ascontiguousarray(X[:ROWS], float), model.compile()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "rule.c").write_text(minrisk.export.to_c(model))
        Path(folder, "loops.c").write_text(LOOPS)
        command = ["cc", "-O2", "-shared", "-fPIC", "rule.c", "loops.c", "-o", "rule.so", "-lm"]
        subprocess.run(command, cwd=folder, check=True)
        library = ctypes.CDLL(str(Path(folder, "rule.so")))
    choices, context = np.empty((2, len(X)), np.intc), ctypes.c_void_p(predictor.c_context)
    calls = [
        (library.run_export, choices[0].ctypes),
        (library.run_predictor, choices[1].ctypes, predictor.c_function, context),
    ]
    least = np.full(2, np.inf)
    for _ in range(7):
        for side, (loop, *arguments) in enumerate(calls):
            start = time.thread_time()
            loop(X.ctypes, *X.shape, *arguments)
            least[side] = min(least[side], time.thread_time() - start)
    if np.mean(choices[0] != choices[1]) > 1e-3:
        raise SystemExit("the exported C and c_function disagree")
    return least / len(X)
