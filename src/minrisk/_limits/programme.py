"""Limits as a linear or an integer programme over each row's action."""

import numpy as np

from .._kernels.types import Floats
from .._libraries import IMPORT_LOCK
from .caps import Cap, Kind, spans_of


def solve_programme(risks: Floats, limits: list[Cap], is_whole: bool) -> Floats | None:
    """How much of each row gets each action at the least risk, or None if the limits conflict.

    With `is_whole`, no row is split.
    """
    with IMPORT_LOCK:
        from scipy import sparse
        from scipy.optimize import Bounds, LinearConstraint, milp

    (n_rows, n_actions), spans = risks.shape, spans_of(limits)
    # After the rows' variables comes one for each limit, where a parity's band starts.
    usage = sparse.lil_array((len(limits), risks.size + len(spans)))
    lows, highs = np.full(len(limits), -np.inf), np.array([limit.cap for limit in limits], float)
    for band, span in enumerate(spans, risks.size):
        for j, limit in enumerate(limits[span], span.start):
            is_member = True if limit.groups is None else limit.groups == limit.group
            rows = np.flatnonzero(limit.weights * is_member)
            for action in limit.actions:
                usage[j, rows * n_actions + action] = limit.weights[rows]
            if limit.kind is Kind.PARITY:
                usage[j, band] = -limit.total
                lows[j] = -limit.leeway * limit.total
                highs[j] = (limit.fraction + limit.leeway) * limit.total
    one_each = sparse.csr_array(
        (np.ones(risks.size), np.arange(risks.size), np.arange(n_rows + 1) * n_actions),
        shape=(n_rows, usage.shape[1]),
    )
    is_allowed, no_bands = np.isfinite(risks).ravel(), np.zeros(len(spans), int)
    found = milp(
        np.append(np.where(is_allowed, risks.ravel(), 0), no_bands),
        integrality=np.append(np.full(risks.size, int(is_whole)), no_bands),
        bounds=Bounds(0, np.append(is_allowed, no_bands + 1.0)),
        constraints=[
            LinearConstraint(one_each, 1, 1),
            LinearConstraint(usage.tocsr(), lows, highs),
        ],
        options={"mip_rel_gap": 1e-3},
    )
    return None if found.x is None else found.x[: risks.size].reshape(risks.shape)
