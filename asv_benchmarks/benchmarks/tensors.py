"""Many classes, logits and labels side by side: the shapes that a network gives."""

from typing import NamedTuple

import numpy as np

import minrisk

from .data import SMALL

REJECT = 0.7


class Problem(NamedTuple):
    """`plain` is the cost as a peer would hold it: a matrix, or a threshold for each label."""

    values: np.ndarray
    cost: minrisk.Cost | None = None
    plain: np.ndarray | None = None
    options: dict | None = None

    def decide(self):
        return minrisk.decide(self.values, self.cost, **(self.options or {}))


def probabilities(rows, classes):
    scores = 4 * np.random.default_rng(0).standard_normal((rows, classes), np.float32)
    odds = np.exp(scores)
    return odds / odds.sum(axis=1, keepdims=True)


def cost_matrix(classes):
    matrix = np.random.default_rng(1).uniform(0.5, 2, (classes, classes)).astype(np.float32)
    np.fill_diagonal(matrix, 0)
    return matrix


def zero_one(rows, classes):
    return Problem(probabilities(rows, classes))


def reject(rows, classes):
    cost = minrisk.Cost.zero_one().with_action(-1, REJECT)
    return Problem(probabilities(rows, classes), cost)


def full(rows, classes):
    matrix = cost_matrix(classes)
    return Problem(probabilities(rows, classes), minrisk.Cost(matrix), matrix)


def segmentation(side, classes):
    logits = 3 * np.random.default_rng(0).standard_normal((2, classes, side, side), np.float32)
    matrix = cost_matrix(classes)
    return Problem(logits, minrisk.Cost(matrix), matrix, {"axis": 1, "logits": True})


def multilabel(rows, labels):
    rng = np.random.default_rng(0)
    misses = rng.uniform(1, 20, labels)
    cost = minrisk.Cost.binary(false_positive=1, false_negative=misses)
    thresholds = (1 / (1 + misses)).astype(np.float32)
    return Problem(rng.random((rows, labels), np.float32), cost, thresholds, {"multilabel": True})


WORKS = {
    "0-1 cost, 4,096 × 1,000": (zero_one, 4096, 1000),
    "0-1 cost, 256 × 50,000": (zero_one, 256, 50_000),
    "a reject action, 4,096 × 1,000": (reject, 4096, 1000),
    "a reject action, 1 × 50,000": (reject, 1, 50_000),
    "a full cost, 4,096 × 1,000": (full, 4096, 1000),
    "a full cost, 1 × 1,000": (full, 1, 1000),
    "logits, (2, 19, 512, 512)": (segmentation, 512, 19),
    "multi-label, 20,000 × 100": (multilabel, 20_000, 100),
}


def build(work):
    make, size, classes = WORKS[work]
    return make(min(size, 32) if SMALL else size, classes)


class Tensors:
    params = (tuple(WORKS),)
    param_names = ("work",)

    def setup(self, work):
        self.problem = build(work)
        self.problem.decide()

    def time_decide(self, work):
        self.problem.decide()
