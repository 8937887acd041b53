"""The parallel loops that a user would write instead, and two that only move memory."""

import numpy as np
from numba import get_num_threads, njit, prange


@njit(parallel=True)
def softmax(scores):
    out = np.empty(scores.shape)
    for i in prange(len(scores)):
        _normalise(scores[i], out[i])
    return out


@njit(inline="always")
def _normalise(scores, out):
    best, total = -np.inf, 0.0
    for k in range(len(scores)):
        best = max(best, scores[k])
    for k in range(len(scores)):
        out[k] = np.exp(scores[k] - best)
        total += out[k]
    for k in range(len(scores)):
        out[k] /= total


@njit(parallel=True, fastmath={"contract", "reassoc"})
def decide(proba, cost):
    out = np.empty(len(proba), np.intp)
    for i in prange(len(proba)):
        least, choice = np.inf, 0
        for a in range(cost.shape[1]):
            risk = 0.0
            for k in range(cost.shape[0]):
                risk += proba[i, k] * cost[k, a]
            if risk < least:
                least, choice = risk, a
        out[i] = choice
    return out


@njit(parallel=True, fastmath={"contract", "reassoc"})
def gaussian_proba(X, means, half_precisions, peaks):
    out = np.empty((len(X), len(means)))
    for i in prange(len(X)):
        for k in range(len(means)):
            score = peaks[k]
            for j in range(X.shape[1]):
                score -= (X[i, j] - means[k, j]) ** 2 * half_precisions[k, j]
            out[i, k] = score
        _normalise(out[i], out[i])
    return out


decide_few = njit(fastmath={"contract", "reassoc"})(decide.py_func)  # threads would only slow it


@njit(parallel=True)
def above(p, cut):
    out = np.empty(len(p), np.intp)
    for i in prange(len(p)):
        out[i] = p[i] > cut
    return out


@njit(parallel=True)
def by_amount(p, amount, false_alarm):
    out = np.empty(len(p), np.intp)
    for i in prange(len(p)):
        out[i] = p[i] * amount[i] > (1 - p[i]) * false_alarm
    return out


by_amount_serial = njit(by_amount.py_func)


@njit(parallel=True)
def decide_by_row(proba, costs):
    out = np.empty(len(proba), np.intp)
    for i in prange(len(proba)):
        least, choice = np.inf, 0
        for a in range(costs.shape[2]):
            risk = 0.0
            for k in range(costs.shape[1]):
                risk += proba[i, k] * costs[i, k, a]
            if risk < least:
                least, choice = risk, a
        out[i] = choice
    return out


@njit(parallel=True)
def risk(y, decisions, cost):
    total = 0.0
    for i in prange(len(y)):
        total += cost[y[i], decisions[i]]
    return total / len(y)


@njit(parallel=True)
def bayes_risk(p, miss, false_alarm):
    total = 0.0
    for i in prange(len(p)):
        total += min(miss * p[i], false_alarm * (1 - p[i]))
    return total / len(p)


@njit(parallel=True)
def excess_risk(p, decisions, miss, false_alarm):
    total = 0.0
    for i in prange(len(p)):
        wait, act = miss * p[i], false_alarm * (1 - p[i])
        total += (act if decisions[i] else wait) - min(wait, act)
    return total / len(p)


@njit(parallel=True)
def shift(proba, factors):
    out = np.empty(proba.shape)
    for i in prange(len(proba)):
        total = 0.0
        for k in range(len(factors)):
            total += proba[i, k] * factors[k]
        for k in range(len(factors)):
            out[i, k] = proba[i, k] * factors[k] / total
    return out


@njit(parallel=True)
def count_codes(codes, y, n_classes, n_codes):
    n_parts, (n, d) = get_num_threads(), codes.shape
    counts = np.zeros((n_parts, n_classes, d, n_codes), np.int64)
    for part in prange(n_parts):
        for i in range(part * n // n_parts, (part + 1) * n // n_parts):
            for j in range(d):
                counts[part, y[i], j, codes[i, j]] += 1
    return counts.sum(axis=0)


@njit(parallel=True)
def count_bins(X, y, n_classes, edges):
    n_parts, (n, d) = get_num_threads(), X.shape
    counts = np.zeros((n_parts, n_classes, d, len(edges) + 1), np.int64)
    for part in prange(n_parts):
        for i in range(part * n // n_parts, (part + 1) * n // n_parts):
            for j in range(d):
                counts[part, y[i], j, np.searchsorted(edges, X[i, j], "right")] += 1
    return counts.sum(axis=0)


@njit(parallel=True)
def odds_proba(codes, table, prior):
    out = np.empty((len(codes), 2))
    for i in prange(len(codes)):
        odds = prior
        for j in range(codes.shape[1]):
            odds += table[j, codes[i, j]]
        out[i, 1] = 1 / (1 + np.exp(-odds))
        out[i, 0] = 1 - out[i, 1]
    return out


@njit(parallel=True)
def read(words):
    total = np.uint64(0)
    for i in prange(len(words)):
        total += words[i]
    return total


@njit(parallel=True)
def write(words):
    for i in prange(len(words)):
        words[i] = 1
