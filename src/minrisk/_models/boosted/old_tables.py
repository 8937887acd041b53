"""What tables stored in format 2 lack for averaging out an unknown value."""

import numpy as np

from ..._kernels.types import Array, Floats
from ..columns.categorical import Categorical
from ..columns.family import Axis
from .readings import UNKNOWN
from .unknown import FEWEST_SAMPLED, MOST_SAMPLED, MOST_SCORED, Readings, WeightedCodes

SWEEPS = 3


def with_unknown_bytes(readings: Readings, axes: list[Axis]) -> Readings:
    """A missing category keeps its byte, since the file does not say whether training had any."""
    found = []
    for column, by_code in readings:
        if isinstance(axes[column], Categorical):
            by_code = np.append(by_code, np.uint8(UNKNOWN))
        elif by_code[0] == 0:  # with holes in training, the bins start at 1
            by_code = np.append(by_code[:-1], np.uint8(UNKNOWN))
        found.append((column, by_code))
    return found


def sample_from_shares(readings: Readings, questions: Array, yes_shares: Floats) -> WeightedCodes:
    """Rows of independent columns, which answer each question yes as often as in training.

    The share of each code is found by iterative proportional fitting, from equal shares.
    """
    shares = {column: np.full(len(by_code), 1 / len(by_code)) for column, by_code in readings}
    distinct, firsts = np.unique(questions.reshape(-1, 3), axis=0, return_index=True)
    asked = list(
        zip(distinct.tolist(), yes_shares.ravel()[firsts].clip(1e-6, 1 - 1e-6), strict=True)
    )
    for (r, low, span), yes_share in SWEEPS * asked:
        column, by_code = readings[r]
        is_yes, own = by_code - np.uint8(low) <= span, shares[column]
        yes, no = own[is_yes].sum(), own[~is_yes].sum()
        if yes > 0 and no > 0:
            own *= np.where(is_yes, yes_share / yes, (1 - yes_share) / no)
    size = max(min(MOST_SAMPLED, MOST_SCORED // max(len(shares), 1)), FEWEST_SAMPLED)
    marks, rng = (np.arange(size) + 0.5) / size, np.random.default_rng(0)
    codes = {
        j: rng.permutation(np.cumsum(own)[:-1].searchsorted(marks)) for j, own in shares.items()
    }
    return WeightedCodes(codes, np.full(size, 1 / size))
