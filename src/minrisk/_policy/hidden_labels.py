"""What a fit may conclude when some rows had no chance of getting a label."""

import numpy as np

from .._inputs.messages import warn
from .._kernels.types import Array, Floats
from .._limits.caps import Cap, Kind
from .._limits.counting import Population, caps_of, shares_of
from .._limits.limit import AnyLimit, can_bind, class_of
from .fitted import FittedPolicy

EXPLORE = "Give those rows a chance of a label, as policy.explore does"
LEEWAY = 0.1  # of a limit: how far the rows that nobody can check may be able to break it
MOST_UNCOVERED = 0.01  # of the rows


def refuse_hidden(is_hidden: Array, purpose: str, remedy: str) -> None:
    """Refuse rows of propensity 0, where every row must be represented by some label."""
    if is_hidden.any():
        raise ValueError(
            f"{_counted(is_hidden)}, so no label stands for them, which {purpose} needs. "
            f"{EXPLORE}, or {remedy}"
        )


def check_curve_covers(scores: Floats, is_seen: Array, is_hidden: Array) -> None:
    """Refuse an isotonic curve that would be level over many rows beyond the labelled ones."""
    is_beyond = is_hidden & ((scores < scores[is_seen].min()) | (scores > scores[is_seen].max()))
    if is_beyond.mean() > MOST_UNCOVERED:
        raise ValueError(
            f"{_counted(is_hidden)}, and {is_beyond.sum():,} of them have scores beyond those of "
            f"all labelled rows, where an isotonic curve knows nothing. {EXPLORE}, or pass "
            'calibration="logistic"'
        )


def check_limits_are_known(
    fitted: FittedPolicy, rows: Population, choices: Array, is_hidden: Array
) -> None:
    """Refuse a limit on a class that the rows of propensity 0 could break by over `LEEWAY`."""
    for limit in fitted.limits:
        if class_of(limit) is None or not can_bind(limit):
            continue
        caps = caps_of(limit, fitted.costs, rows)[0]
        is_taken = caps[0].takes(choices)
        worst = _shares_if(fitted, limit, rows, choices, is_hidden, is_taken)
        if caps[0].kind is Kind.PARITY:
            least = _shares_if(fitted, limit, rows, choices, is_hidden, ~is_taken)
            now = np.array(shares_of(caps, choices))
            widening = np.fmax.reduce(worst - now) + np.fmax.reduce(now - least)
            worst = np.full(len(caps), caps[0].fraction + widening)
        _check_worst(caps, worst, is_hidden)


def warn_of_hidden(is_hidden: Array) -> None:
    if is_hidden.any():
        warn(f"{_counted(is_hidden)}, so no label can check the probabilities there. {EXPLORE}")


def _shares_if(
    fitted: FittedPolicy,
    limit: AnyLimit,
    rows: Population,
    choices: Array,
    is_hidden: Array,
    is_member: Array,
) -> Floats:
    """The limit's shares if, of the hidden rows, just those in `is_member` are of its class."""
    assert rows.memberships is not None
    supposed = np.where(is_hidden[:, None], is_member[:, None], rows.memberships)
    caps = caps_of(limit, fitted.costs, rows._replace(memberships=supposed))[0]
    return np.array(shares_of(caps, choices))


def _check_worst(caps: list[Cap], worst: Floats, is_hidden: Array) -> None:
    for cap, reached in zip(caps, worst, strict=True):
        if reached > (1 + LEEWAY) * cap.fraction:
            name = cap.name if cap.kind is Kind.PARITY else cap.title
            raise ValueError(
                f"{_counted(is_hidden)}, so their classes are unknown, and {name} may really be "
                f"at {min(reached, 1):.3g}. {EXPLORE}. To trust the probabilities instead, fit "
                "without this limit, and then call reprice(X, limits=...) without y"
            )


def _counted(is_hidden: Array) -> str:
    return f"propensity is 0 in {is_hidden.sum():,} of {len(is_hidden):,} rows"
