"""Comparisons in float32, as thresholds that give the same answers in float64."""

from typing import Any

import numpy as np

from .._kernels.types import Floats

OVERFLOW = 2.0**128  # where the float32 after the greatest would lie


def last_at_most(thresholds: Any) -> Floats:
    """The greatest float64 that, once rounded to float32, is at most each threshold."""
    thresholds = np.asarray(thresholds, np.float64)
    with np.errstate(over="ignore"):
        nearest = thresholds.astype(np.float32)
        low = np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)
        high = np.nextafter(low, np.float32(np.inf))
        middle = np.array([low, high], np.float64).clip(-OVERFLOW, OVERFLOW).mean(axis=0)
        last = np.where(middle.astype(np.float32) == low, middle, np.nextafter(middle, -np.inf))
    return np.where(low == np.inf, np.inf, last)


def last_below(thresholds: Any) -> Floats:
    """The greatest float64 that, once rounded to float32, is below each float32 threshold."""
    with np.errstate(over="ignore"):
        return last_at_most(np.nextafter(np.asarray(thresholds, np.float32), np.float32(-np.inf)))


def first_at_least(thresholds: Any) -> Floats:
    """The least float64 that, once rounded to float32, is at least each float32 threshold."""
    return np.asarray(np.nextafter(last_below(thresholds), np.inf))
