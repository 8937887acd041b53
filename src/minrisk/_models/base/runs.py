"""A rule along one column, as the runs of values that get the same action."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._kernels.types import Array, Floats

NO_ACTION = -1  # for a value that cannot occur, which joins the run before it
DENSE_PROBES = 2**18
PART_NUMBERS = 2**20
_SIGN = np.int64(-(2**63))


class Runs(NamedTuple):
    """The actions along a column. Each after the first starts at its cut."""

    cuts: Floats
    actions: Array


def find_runs(
    probes: Floats, actions: Array, choose: Callable[[Floats], Array], is_discrete: bool
) -> Runs:
    """Halve each gap between probes whose `actions` differ, down to neighbouring values."""
    probes, actions = probes[actions != NO_ACTION], actions[actions != NO_ACTION]
    changes = np.flatnonzero(actions[1:] != actions[:-1])
    lows, highs = probes[changes], probes[changes + 1]
    before, after = actions[changes], actions[changes + 1]
    cuts, taken = [probes[:0]], [actions[:0]]
    while len(lows):
        middles = lows + (highs - lows) // 2 if is_discrete else _float_between(lows, highs)
        is_open = (lows < middles) & (middles < highs)
        cuts.append(highs[~is_open])
        taken.append(after[~is_open])
        lows, middles, highs, before, after = (
            part[is_open] for part in (lows, middles, highs, before, after)
        )
        found = choose(middles) if len(middles) else before
        found = np.where(found == NO_ACTION, before, found)
        differs = np.append(before != found, found != after)
        lows, highs, before, after = (
            np.append(*halves)[differs]
            for halves in [(lows, middles), (middles, highs), (before, found), (found, after)]
        )
    order = np.argsort(starts := np.concatenate(cuts))
    return Runs(starts[order], np.append(actions[:1], np.concatenate(taken)[order]))


def in_parts(choose: Callable[[Floats], Array], values: Floats, width: int) -> Array:
    """`choose(values)` in bounded memory, where it needs `width` numbers for each."""
    n_parts = len(values) * width // PART_NUMBERS + 1
    return np.concatenate([choose(part) for part in np.array_split(values, n_parts)])


def _float_between(lows: Floats, highs: Floats) -> Floats:
    """Halfway by rank among the floats, so that 64 steps reach any of them."""
    low, high = _flip_negative(lows.view(np.int64)), _flip_negative(highs.view(np.int64))
    return _flip_negative((low >> 1) + (high >> 1) + (low & high & 1)).view(np.float64)


def _flip_negative(bits: Array) -> Array:
    return np.where(bits < 0, _SIGN - bits, bits)


def filled_in(probes: Floats, is_discrete: bool) -> Floats:
    """The probes, with more added that cut each gap into equal parts."""
    n_parts = DENSE_PROBES // len(probes) + 1
    steps = np.diff(probes)[:, None] * (np.arange(n_parts) / n_parts)
    return np.union1d(probes, probes[:-1, None] + (np.floor(steps) if is_discrete else steps))
