"""Costs that differ by row and are built in the call, small batches, pixels and served rows.

Each work is a function from a copy of the library and the data to the call that is timed.
"""

import warnings
from functools import cached_property, partial

import numpy as np

import minrisk

from .data import SMALL, Data

PIXEL_EDGES = np.arange(8, 256, 8)
FEE, REVIEW = 10, 4
LOSS_RATES = np.array([0.02, 0.05, 0.1, 0.2])


class Payments:
    def __init__(self):
        rng, rows = np.random.default_rng(0), 10_000 if SMALL else 1_000_000
        self.p, self.amount = rng.beta(1, 3, rows), rng.lognormal(3, 1, rows)

    def first(self, rows):
        return self.p[:rows], self.amount[:rows]

    @cached_property
    def pixels(self):
        """Colours, and whether each is skin. Every cell of 32 bins a channel is in use."""
        rng, rows = np.random.default_rng(1), 300_000 if SMALL else 2_000_000
        X = rng.integers(0, 256, (rows, 3), np.uint8)
        redness = X @ np.array([0.03, -0.015, -0.015]) - 1.5
        return X, (rng.logistic(size=rows) < redness).astype(np.uint8)

    @cached_property
    def loans(self):
        """The chance of default, the amount, the product's number and the age, as a matrix."""
        rng, rows = np.random.default_rng(2), len(self.p)
        columns = [self.p, 100 * self.amount, rng.integers(0, 4, rows), rng.integers(16, 80, rows)]
        return np.array(columns).T

    @cached_property
    def codes(self):
        data = Data()
        return data.codes, data.y


def triage(amount):
    return {
        "fraud": {"approve": amount, "review": REVIEW, "block": 0},
        "legit": {"approve": 0, "review": REVIEW, "block": FEE},
    }


def by_amount(lib, data, rows=None):
    p, amount = data.first(rows)
    return lambda: lib.decide(p, lib.Cost.binary(false_positive=FEE, false_negative=amount))


def on_one_thread(lib, data):
    call = by_amount(lib, data)

    def limited():
        with lib.num_threads(1):
            return call()

    return limited


def by_dict(lib, data, rows):
    p, amount = data.first(rows)
    return lambda: lib.decide(p, triage(amount), positive="fraud")


def by_policy(lib, data, rows):
    X = np.column_stack(data.first(rows))
    policy = lib.Policy({"fraud": 0, "legit": None}, triage(lib.col(1))).fit(X)
    return partial(policy.predict, X)


def by_terms(lib, data, rows=None):
    """A fee with a floor and a cap, a loss rate for each product, and a least age."""
    X, amount = data.loans[:rows], lib.col(1)
    loss = amount * lib.col(2).map(dict(enumerate(LOSS_RATES)))
    fee, barred = (0.02 * amount).clip(25, 500), lib.where(lib.col(3) < 18, np.inf, 0)
    cost = {
        "bad": {"approve": loss + barred, "decline": 0},
        "good": {"approve": barred - fee, "decline": 0},
    }
    return partial(lib.Policy({"bad": 0, "good": None}, cost).fit(X[:1000]).predict, X)


def fit_pixels(lib, data):
    X, y = data.pixels
    return lambda: lib.HistogramBayes(bins=PIXEL_EDGES).fit(X, y)


def predict_pixels(lib, data):
    return partial(fit_pixels(lib, data)().predict, data.pixels[0])


def fit_codes(lib, data):
    X, y = data.codes
    return lambda: lib.NaiveBayes(kinds="categorical").fit(X, y)


def served_row(lib, data, channel):
    p, amount = data.first(2000)
    channels = np.where(p > 0.3, "web", "shop").tolist()
    X = [list(row) for row in zip(amount.tolist(), channels, strict=True)]
    predictor = lib.NaiveBayes().fit(X, (p * amount > 5).astype(int)).compile()
    return partial(predictor.predict, [25.0, channel])


WORKS = {
    "an amount a row, one thread": on_one_thread,
    "an amount a row, all cores": by_amount,
    "an amount a row, 100 rows": partial(by_amount, rows=100),
    "an amount a row, 10,000 rows": partial(by_amount, rows=10_000),
    "a dict with amounts, 100 rows": partial(by_dict, rows=100),
    "Policy.predict, 1 row": partial(by_policy, rows=1),
    "Policy.predict, 100 rows": partial(by_policy, rows=100),
    "a clip, a map and a condition": by_terms,
    "a clip, a map and a condition, 100 rows": partial(by_terms, rows=100),
    "pixels, fit": fit_pixels,
    "pixels, predict": predict_pixels,
    "categorical fit, uint8": fit_codes,
    "compiled row, unseen category": partial(served_row, channel="phone"),
}


class AmountsAndPixels:
    param_names = ("work",)
    params = (list(WORKS),)

    def setup(self, work):
        warnings.simplefilter("ignore", minrisk.DataWarning)
        self.call = WORKS[work](minrisk, Payments())

    def time_call(self, work):
        self.call()


class FirstDecision:
    def timeraw_import_and_decide(self):
        return "import minrisk; minrisk.decide([0.1, 0.9], [[0, 1], [5, 0]])", "import numpy"
