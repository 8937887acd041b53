"""What a user would write instead of each work in benchmarks/amounts.py."""

from functools import partial

import numba_loops as loops
import numpy as np
from benchmarks.amounts import FEE, LOSS_RATES, REVIEW, WORKS, Payments, predict_pixels, served_row
from benchmarks.data import N_BINS
from everyday_peers import agree

import minrisk

ACTIONS = np.array(["approve", "review", "block"])


def one_line(data, rows):
    p, amount = data.first(rows)
    return {"NumPy": lambda: (p * amount > (1 - p) * FEE).astype(np.intp)}


def three_risks(data, rows):
    p, amount = data.first(rows)

    def by_numpy():
        risks = np.empty((len(p), 3))
        risks[:, 0], risks[:, 1], risks[:, 2] = p * amount, REVIEW, (1 - p) * FEE
        return ACTIONS[risks.argmin(1)]

    return {"NumPy": by_numpy}


def real_terms(data, rows=None):
    p, amount, product, age = data.loans[:rows].T
    actions = np.array(["approve", "decline"])

    def by_numpy():
        loss = amount * LOSS_RATES[product.astype(np.intp)]
        fee, barred = (0.02 * amount).clip(25, 500), np.where(age < 18, np.inf, 0)
        risks = np.zeros((len(p), 2))
        risks[:, 0] = p * (loss + barred) + (1 - p) * (barred - fee)
        return actions[risks.argmin(1)]

    def reduced_by_hand():
        loss = amount * LOSS_RATES[product.astype(np.intp)]
        risk = p * loss - (1 - p) * (0.02 * amount).clip(25, 500)
        return actions[((risk > 0) | (age < 18)).astype(np.intp)]

    return {"NumPy": by_numpy, "NumPy, reduced to one comparison": reduced_by_hand}


def colour_cells(X):
    bins = X >> 3
    return (bins[:, 0].astype(np.intp) * 32 + bins[:, 1]) * 32 + bins[:, 2]


def count_pixels(data):
    X, y = data.pixels
    return {"bincount": lambda: np.bincount(colour_cells(X) * 2 + y, minlength=2 * 32**3)}


def look_up_pixels(data):
    X, model = data.pixels[0], predict_pixels(minrisk, data).func.__self__
    corners = 8 * np.indices((32, 32, 32)).reshape(3, -1).T
    table = model.predict(corners)
    return {"look-up table": lambda: table[colour_cells(X)]}


def same_pixel_counts(model, counts):
    return np.array_equal(model.counts_.reshape(2, -1).T.ravel(), counts)


def both_decide(unseen, known):
    return {unseen, known} <= {0, 1}


PEERS = {
    "an amount a row, one thread": lambda d: {
        "serial Numba loop": partial(loops.by_amount_serial, d.p, d.amount, float(FEE))
    },
    "an amount a row, all cores": lambda d: {
        "Numba loop": partial(loops.by_amount, d.p, d.amount, float(FEE))
    },
    "an amount a row, 100 rows": partial(one_line, rows=100),
    "an amount a row, 10,000 rows": partial(one_line, rows=10_000),
    "a dict with amounts, 100 rows": partial(three_risks, rows=100),
    "Policy.predict, 1 row": partial(three_risks, rows=1),
    "Policy.predict, 100 rows": partial(three_risks, rows=100),
    "a clip, a map and a condition": real_terms,
    "a clip, a map and a condition, 100 rows": partial(real_terms, rows=100),
    "pixels, fit": count_pixels,
    "pixels, predict": look_up_pixels,
    "categorical fit, uint8": lambda d: {
        "Numba loop": partial(loops.count_codes, *d.codes, 8, N_BINS)
    },
    "compiled row, unseen category": lambda d: {"a known category": served_row(minrisk, d, "web")},
}
CHECKS = {"pixels, fit": same_pixel_counts, "compiled row, unseen category": both_decide}


def races():
    """The name, our call, the peer's, and the test of their answers."""
    data = Payments()
    for work, build in WORKS.items():
        yield work, build(minrisk, data), PEERS[work](data), CHECKS.get(work, agree)
