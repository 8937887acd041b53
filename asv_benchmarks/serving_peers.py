"""A fitted policy's rule, as a user would write it out."""

from functools import partial
from math import exp, log

import numpy as np
from benchmarks.serving import Serving


def races():
    """The name, our call, the peer's, and the test of their answers."""
    served = Serving()
    served.setup()
    policy, X, row, actions = served.policy, served.X, served.row, served.policy.actions_
    proba = policy.predict_proba([[0.5, 0], [1 / (1 + exp(-1)), 0]])
    intercept, further = np.log(proba[:, 0] / proba[:, 1]).tolist()
    slope, (review_price, block_price) = further - intercept, policy.prices_

    def in_python(row):
        score, amount = row
        p = 1 / (1 + exp(-slope * log(score / (1 - score)) - intercept))
        approve, review, block = p * amount, 4 + review_price, (10 + block_price) * (1 - p)
        if approve <= review and approve <= block:
            return "approve"
        return "review" if review <= block else "block"

    def in_numpy():
        score, amount = X.T
        p = 1 / (1 + np.exp(-slope * np.log(score / (1 - score)) - intercept))
        risks = [p * amount, np.full(len(p), 4 + review_price), (10 + block_price) * (1 - p)]
        return actions[np.column_stack(risks).argmin(1)]

    def fits(decisions, _):
        return all((decisions == action).sum() == n for action, n in served.capacity.items())

    compiled, plain = partial(served.predictor.predict, row), partial(in_python, row)
    yield "compiled policy, one row", compiled, {"plain Python": plain}, np.array_equal
    yield "Policy.predict", partial(policy.predict, X), {"NumPy": in_numpy}, np.array_equal
    yield "allocate", served.allocate, {"numpy.sort": partial(np.sort, served.p)}, fits
