"""What a long-lived process relies on: no leaks, no writes to inputs, threads, and Ctrl-C."""

import ctypes
import gc
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse

import minrisk

MODELS = {
    "histograms": lambda **settings: minrisk.NaiveBayes(bins=[1, 2, 3], **settings),
    "gaussians": lambda **settings: minrisk.NaiveBayes(kinds="gaussian", **settings),
    "joint": lambda **settings: minrisk.HistogramBayes(bins=[1, 2, 3], **settings),
    "lda": minrisk.LDA,
    "qda": minrisk.QDA,
    "multinomial": minrisk.MultinomialBayes,
}
COMPILED = [name for name in MODELS if name != "multinomial"]
BINNED = ["histograms", "joint"]  # which take an infinity
IMMORTALS = [None, True, False, 0, 1]  # from Python 3.12; an older extension can move their counts


def make_inputs(n_rows=101):
    rng = np.random.default_rng(0)
    y = np.arange(n_rows) % 3
    X = rng.random((n_rows, 4)) * 2 + y[:, None]
    bad = X.copy()
    bad[-1, -1] = np.inf
    return SimpleNamespace(
        X=X,
        bad=bad,
        y=y,
        names=np.array(["low", "mid", "top"], object)[y],
        words=np.array(["ash", "elm", "oak"])[rng.integers(3, size=(n_rows, 2))],
        counts=sparse.csr_array(np.floor(X)),
        weights=rng.random(n_rows) + 1,
        scores=-X[:, :3].copy(),
        proba=rng.dirichlet([1, 1, 1], n_rows),
        priors=np.array([0.2, 0.3, 0.5]),
        cost=np.array([[0, 1, 4], [2, 0, 1], [9, 3, 0.0]]),
        row_costs=rng.random((n_rows, 3, 3)),
        edges=np.array([1.0, 2, 3]),
    )


def arrays_in(inputs):
    arrays = [value for value in vars(inputs).values() if isinstance(value, np.ndarray)]
    return [*arrays, inputs.counts.data, inputs.counts.indices, inputs.counts.indptr]


def refused(function, *arguments):
    try:
        function(*arguments)
    except ValueError:
        return
    pytest.fail("the bad input was accepted")


def use_model(name):
    def use(d):
        model = MODELS[name](cost=d.cost, priors=d.priors).fit(d.X, d.names, d.weights)
        model.predict(d.X)
        model.predict_proba(d.X)
        if name not in BINNED:
            refused(model.predict, d.bad)
            refused(model.fit, d.bad, d.y)
        if name in COMPILED:
            model.compile().predict(d.X[0])

    return use


CALLS = {
    "count": lambda d: minrisk.count(d.X, d.y, d.edges, sample_weight=d.weights),
    "count refused": lambda d: refused(minrisk.count, d.X, -d.y, d.edges),
    "posterior": lambda d: minrisk.posterior(d.scores, d.priors),
    "log posterior": lambda d: minrisk.posterior(d.scores, d.priors, log=True),
    "posterior refused": lambda d: refused(minrisk.posterior, d.bad),
    "conditional risk": lambda d: minrisk.conditional_risk(d.proba, d.cost),
    "decide": lambda d: minrisk.decide(d.proba, d.row_costs),
    "decide refused": lambda d: refused(minrisk.decide, d.scores, d.cost),
    "risk": lambda d: minrisk.risk(d.y, d.y[::-1], d.cost, sample_weight=d.weights),
    "excess risk": lambda d: minrisk.excess_risk(d.proba, d.y, d.cost, sample_weight=d.weights),
    "shift priors": lambda d: minrisk.shift_priors(d.proba, d.priors, d.priors[::-1]),
    "text": lambda d: minrisk.NaiveBayes().fit(d.words, d.names).predict(d.words.astype(object)),
    "category refused": lambda d: refused(minrisk.NaiveBayes(kinds="categorical").fit, d.bad, d.y),
    "sparse": lambda d: minrisk.MultinomialBayes().fit(d.counts, d.y).predict(d.counts),
    **{name: use_model(name) for name in MODELS},
}
each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


def malloc_bytes():
    """What the C heap holds, which tracemalloc cannot see; 0 where the system does not tell."""
    process = ctypes.CDLL(None) if sys.platform == "linux" else None
    if under_asan := getattr(process, "__sanitizer_get_current_allocated_bytes", None):
        under_asan.restype = ctypes.c_size_t
        return under_asan()
    if not hasattr(process, "mallinfo2"):
        return 0
    process.mallinfo2.restype = MallocInfo
    sizes = process.mallinfo2().sizes
    return sizes[4] + sizes[7]  # glibc's hblkhd and uordblks


class MallocInfo(ctypes.Structure):
    _fields_ = (("sizes", ctypes.c_size_t * 10),)


def leaks(call, watched=(), repeats=30):
    """The measures that move in every round of calls. Caches fill and level off; leaks do not."""

    def measure():
        # Without the GIL, the keys of a dict in a cycle are freed only by the next collection.
        # After a single one, each call that makes a cycle would seem to leak.
        while gc.collect():
            pass
        return np.array(
            [sys.getallocatedblocks(), malloc_bytes() // 8, *map(sys.getrefcount, watched)]
        )

    names = ["objects", "heap", *(f"references to {type(item).__name__}" for item in watched)]
    suspect = np.ones(len(names), bool)
    with only_new_garbage():
        for _ in range(12):
            before = measure()
            for _ in range(repeats):
                call()
            suspect &= abs(measure() - before) >= repeats * 0.9
            if not suspect.any():
                break
    return [name for name, leaking in zip(names, suspect, strict=True) if leaking]


@contextmanager
def only_new_garbage():
    """Spare each collection the walk over all that the test run has imported."""
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


def test_leaked_references_and_objects_would_be_seen():
    kept, item = [], np.zeros(1)
    assert "references to ndarray" in leaks(lambda: kept.append(item), [item])
    assert "objects" in leaks(lambda: kept.append(object()))


def test_a_cycle_is_no_leak():
    def make_cycle():
        cycle = {}
        cycle["itself"] = cycle

    assert leaks(make_cycle) == []


@pytest.mark.skipif(not malloc_bytes(), reason="this system does not report the size of its heap")
def test_leaked_c_memory_would_be_seen():
    assert leaks(lambda: ctypes.CDLL(None).malloc(16)) == ["heap"]


@each_call
def test_calls_leak_nothing(call):
    inputs = make_inputs()
    watched = [*arrays_in(inputs), inputs.names[0], *IMMORTALS]
    assert leaks(lambda: call(inputs), watched) == []


def test_the_pool_keeps_no_references_to_inputs():
    inputs = make_inputs(60_000)

    def call():
        minrisk.count(inputs.X, inputs.y, inputs.edges)
        minrisk.posterior(inputs.X)
        refused(minrisk.posterior, inputs.bad)

    # The heap is left out, since it grows whenever the pool starts another thread.
    with minrisk.num_threads(3):
        assert "references to ndarray" not in leaks(call, arrays_in(inputs))


@pytest.mark.parametrize("name", COMPILED)
def test_a_predictor_leaks_nothing(name):
    d = make_inputs()
    predictor = MODELS[name](cost=d.cost).fit(d.X, d.names).compile()
    row, cells, out = d.X[0], d.X[0].tolist(), np.empty(3)

    def call():
        for form in (row, cells, tuple(cells), row.astype(object), row.astype(np.float16)):
            predictor.predict(form)
            predictor.predict_proba(form)
            predictor.predict_proba(form, out=out)
        if name not in BINNED:
            refused(predictor.predict, d.bad[-1])
        refused(predictor.predict_proba, cells[1:])

    assert leaks(call, [predictor, row, cells, cells[0], out, predictor.predict(row)]) == []


def test_a_predictor_too_wide_for_the_stack_leaks_nothing():
    X = np.random.default_rng(0).random((20, 1500))
    predictor = MODELS["gaussians"]().fit(X, np.arange(20) % 2).compile()
    assert leaks(lambda: predictor.predict(X[0]), [X, predictor]) == []


def test_a_predictor_that_warns_leaks_nothing():
    d = make_inputs()
    predictor, row = minrisk.NaiveBayes().fit(d.words, d.y).compile(), ["ash", "yew"]
    with pytest.warns(minrisk.DataWarning):
        predictor.predict(row)
    with warnings.catch_warnings(action="ignore"):
        assert leaks(lambda: predictor.predict(row), [predictor, row, *row]) == []


@each_call
def test_inputs_are_unchanged(call):
    inputs = make_inputs()
    call(inputs)
    for after, before in zip(arrays_in(inputs), arrays_in(make_inputs()), strict=True):
        np.testing.assert_array_equal(after, before, strict=True)
        assert after.flags.writeable


@each_call
def test_inputs_may_be_read_only(call):
    inputs = make_inputs()
    for array in arrays_in(inputs):
        array.flags.writeable = False
    call(inputs)


@pytest.mark.parametrize("name", MODELS)
def test_a_model_does_not_follow_later_changes_to_its_data(name):
    d, fresh = make_inputs(), make_inputs()
    model = MODELS[name](cost=d.cost, priors=d.priors).fit(d.X, d.y, d.weights)
    twin = MODELS[name](cost=fresh.cost, priors=fresh.priors).fit(fresh.X, fresh.y, fresh.weights)
    for array in (d.X, d.y, d.weights):
        array[...] = 0
    np.testing.assert_array_equal(model.predict_risk(fresh.X), twin.predict_risk(fresh.X))


def at_once(function, items):
    barrier = threading.Barrier(len(items))

    def work(item):
        barrier.wait()
        with minrisk.num_threads(3):
            return function(item)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(len(items)) as pool:
            return list(pool.map(work, items))
    finally:
        sys.setswitchinterval(interval)


@pytest.mark.parametrize("name", MODELS)
def test_many_threads_predict_from_one_model(name):
    d = make_inputs(50_000)
    # The shared model has never predicted, so the threads also race to fill its caches.
    shared, private = (MODELS[name](cost=d.cost).fit(d.X, d.y) for _ in range(2))

    def answers(model, thread):
        X = d.X[thread * 100 :]
        return model.predict_proba(X), model.predict(X), model.predict_risk(X, cost=d.cost + thread)

    for thread, found in enumerate(at_once(lambda thread: answers(shared, thread), range(8))):
        for actual, expected in zip(found, answers(private, thread), strict=True):
            np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("name", COMPILED)
def test_many_threads_share_one_predictor(name):
    d = make_inputs(4000)
    predictor = MODELS[name](cost=d.cost).fit(d.X, d.y).compile()
    function, context = predictor.c_function, predictor.c_context  # ctypes releases the GIL

    def answers(rows):
        return [
            (function(context, row.ctypes.data, 4), *predictor.predict_proba(row)) for row in rows
        ]

    parts = np.split(d.X, 8)
    assert at_once(answers, parts) == [answers(rows) for rows in parts]


# The call would take hours, and it waits for its helpers before it raises. So the script ends only
# if the signal stops both the caller and them.
INTERRUPT = """
import signal, sys, threading, time
from traceback import extract_stack
import numpy as np
import minrisk

def interrupt_the_kernels():
    caller = threading.main_thread().ident
    while "work" not in [frame.name for frame in extract_stack(sys._current_frames()[caller])]:
        time.sleep(0.001)
    signal.raise_signal(signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
minrisk.set_num_threads(int(sys.argv[1]))
X, y = np.broadcast_to(0.5, (10**13, 2)), np.broadcast_to(1, 10**13)
threading.Thread(target=interrupt_the_kernels, daemon=True).start()
try:
    minrisk.count(X, y, [0], n_classes=2)
except KeyboardInterrupt:
    print("interrupted, then counted", minrisk.count(X[:10**6], y[:10**6], [0]).sum())
"""


@pytest.mark.parametrize("n_threads", [1, 4])
def test_ctrl_c_stops_a_long_call_and_the_next_one_works(n_threads):
    command = [sys.executable, "-c", INTERRUPT, str(n_threads)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.stdout.strip() == "interrupted, then counted 2000000.0", result.stderr
    assert result.returncode == 0
