"""Recording a batch beside `predict`. A ratio of 0.33 or more meets the target of three times."""

from functools import partial
from itertools import product

import numpy as np
from benchmarks.data import SMALL
from benchmarks.monitoring import POLICIES, RECORDS, call_of

SIZES = (100, 10_000) if SMALL else (100, 100_000, 1_000_000)


def races():
    """The name, our call, the peer's, and the test of their answers."""
    for kind, n_rows, call in product(POLICIES, SIZES, RECORDS):
        record, predict = call_of(kind, n_rows, call), call_of(kind, n_rows, "predict")
        check = partial(has_same_shares, record.func.__self__)
        yield f"{call}: {kind}, {n_rows:,} rows", record, {"predict": predict}, check


def has_same_shares(monitor, _, decisions):
    table = monitor.report().to_dict()
    actions, counts = np.unique(decisions, return_counts=True)
    return np.allclose([table[f"P({action})"][0] for action in actions], counts / len(decisions))
