"""For each work on many classes or on a tensor, the NumPy that a user would write instead."""

from functools import partial

import numpy as np
from benchmarks import tensors


def zero_one(problem):
    return problem.values.argmax(1)


def reject(problem):
    proba = problem.values
    return np.where(proba.max(1) >= 1 - tensors.REJECT, proba.argmax(1), -1)


def full(problem):
    return (problem.values @ problem.plain).argmin(1)


def segmentation(problem):
    """Without the shift by the greatest logit, which a careful user would add."""
    images, classes, *sides = problem.values.shape
    odds = np.exp(problem.values).reshape(images, classes, -1)
    return (problem.plain.T @ odds).argmin(1).reshape(images, *sides)


def multilabel(problem):
    return (problem.values > problem.plain).astype(np.intp)


PEERS = {
    tensors.zero_one: zero_one,
    tensors.reject: reject,
    tensors.full: full,
    tensors.segmentation: segmentation,
    tensors.multilabel: multilabel,
}


def agree(ours, theirs):
    """The peers work in float32, and so may differ at a near tie."""
    return ours.shape == theirs.shape and np.mean(ours != theirs) <= 1e-3


def races():
    for work, (make, *_) in tensors.WORKS.items():
        problem = tensors.build(work)
        yield work, problem.decide, {"NumPy": partial(PEERS[make], problem)}, agree
