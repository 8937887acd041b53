"""The kernels' definitions in plain NumPy: slow, unchecked, and sharing no arithmetic with them.

Classes and actions are positions here, and a cost is a (K, A) or an (n, K, A) array.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _formula, _steps
from ._libraries import IMPORT_LOCK

__all__ = ["conditional_risk", "count", "decide", "posterior"]

_Array = NDArray[Any]


def count(
    X: Any, y: Any, edges: Any, *, n_classes: int | None = None, sample_weight: Any = None
) -> _Array:
    """The weight of each class of `y` in each bin of each column of `X`.

    The arguments `edges`, `n_classes` and `sample_weight` are those of `minrisk.count`.

    >>> minrisk.reference.count([[1], [5]], [0, 0], [3]).tolist()
    [[[1.0, 1.0]]]
    """
    X, y = np.asarray(X, float), np.asarray(y, int)
    weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, float)
    counts = np.zeros((n_classes or y.max() + 1, X.shape[1], len(edges) + 1))
    row, column = np.nonzero(~np.isnan(X))
    bins = np.searchsorted(np.asarray(edges, float), X[row, column], side="right")
    np.add.at(counts, (y[row], column, bins), weights[row])
    return counts


def posterior(log_likelihood: Any, priors: Any = None, *, log: bool = False) -> _Array:
    """P(y|x) from `log_likelihood` and `priors`, or with `log` its logarithm.

    >>> minrisk.reference.posterior([[0, 0]]).tolist()
    [[0.5, 0.5]]
    """
    with np.errstate(divide="ignore"):
        joint = np.asarray(log_likelihood, float) + (0 if priors is None else np.log(priors))
    joint = joint - joint.max(axis=1, keepdims=True)
    log_posterior: _Array = joint - np.logaddexp.reduce(joint, axis=1, keepdims=True)
    return log_posterior if log else np.exp(log_posterior)


def conditional_risk(proba: Any, cost: Any = None) -> _Array:
    """Σ `proba[y]` × `cost[y, a]` for each action a, where 0 × inf = 0.

    >>> minrisk.reference.conditional_risk([[0.75, 0.25]], [[0, 1], [5, 0]]).tolist()
    [[1.25, 0.75]]
    """
    proba = _two_dimensional(proba)[:, :, None]
    cost = 1 - np.eye(proba.shape[1]) if cost is None else np.asarray(cost, float)
    return np.asarray((proba * np.where(proba > 0, cost, 0)).sum(axis=1))


def decide(proba: Any, cost: Any = None) -> _Array:
    """The first action of least risk under `proba` and `cost`.

    >>> minrisk.reference.decide([[0.75, 0.25]], [[0, 1], [5, 0]]).tolist()
    [1]
    """
    if cost is None:
        return np.asarray(_two_dimensional(proba).argmax(axis=1))
    return np.asarray(conditional_risk(proba, cost).argmin(axis=1))


def _two_dimensional(proba: Any) -> _Array:
    proba = np.asarray(proba, float)
    return np.column_stack([1 - proba, proba]) if proba.ndim == 1 else np.asarray(proba)


def _run_rule(rule: Any, X: _Array) -> tuple[_Array, _Array]:
    """The probabilities, and the risks with their prices, that a `Rule` gives for served rows."""
    source = rule.source
    if hasattr(source, "units"):  # columns of scores
        proba = posterior(source.logits(X[:, source.given_places]).clip(max=1e300))
    elif source.log_priors is not None:
        formula = source.scoring.formula
        proba = posterior(_log_likelihood(formula, X[:, : formula.n_columns]) + source.log_priors)
    elif hasattr(source, "scoring"):  # a forest
        sums = _tree_sums(source.scoring.formula.terms[0], X)
        proba = sums / sums.cumsum(axis=1)[:, -1:]
    else:
        rest = np.maximum(1 - X[:, source.given_places].sum(axis=1), 0)
        proba = np.column_stack([rest if j is None else X[:, j] for j in source.places])
    if rule.calibration is not None or rule.shift is not None:
        proba = _adjust(proba, rule.calibration, rule.shift)
    risks = conditional_risk(proba, rule.costs.matrix)
    columns = X[:, [rule.inputs.place_of(key) for key in rule.charge_keys]]
    for operation in rule.operations:
        columns = np.column_stack([columns, _derive(operation, columns)])
    for charge in rule.charges:
        share = 1 if charge.true_class is None else proba[:, charge.true_class]
        amount = _amount(charge, columns)
        risks[:, charge.action] += share * np.where((share == 0) & (amount == np.inf), 0, amount)
    return proba, risks


@np.errstate(all="ignore")
def _derive(operation: _steps.Operation, columns: _Array) -> _Array:
    """The column that an operation adds, with NaN where it has no value."""
    name, operands, values, coding = operation
    given = columns[:, list(operands)].T
    if values is not None and coding is None:
        return np.full(len(columns), values[0])
    if values is not None and coding is not None:
        return np.where(np.isinf(given[0]), np.nan, values[_encode(given[0], *coding[1:])])
    if name == "read":
        return np.where(np.abs(given[0]) <= 1e300, given[0], np.nan)
    if name == "where":
        return np.select([given[0] == 1, given[0] == 0], list(given[1:]), np.nan)
    if name in ("and", "or"):
        settling = float(name == "or")
        return np.where((given == settling).any(axis=0), settling, given.max(axis=0))
    functions: dict[str, np.ufunc] = {"add": np.add, "sub": np.subtract, "mul": np.multiply}
    functions |= {"div": np.divide, "max": np.maximum, "min": np.minimum}
    functions |= {"less": np.less, "less_equal": np.less_equal}
    result, has_no_value = functions[name](*given), np.isnan(given).any(axis=0)
    if name in ("mul", "div"):
        has_no_value |= (np.abs(result) > 1e300) & np.isfinite(given).all(axis=0)
    if name == "div":
        has_no_value |= given[1] == 0
    return np.where(has_no_value, np.nan, result)


def _adjust(proba: _Array, calibration: _steps.Calibration | None, shift: _Array | None) -> _Array:
    """Calibrate, then move to other priors. A calibrated class keeps at least 1e-15."""
    match calibration:
        case _steps.Logistic(slopes, intercepts, floors):
            proba = posterior(slopes * np.log(np.maximum(proba, floors)) + intercepts)
        case _steps.Isotonic(x, y):
            proba = _two_dimensional(np.interp(proba[:, 1], x, y))
    factors = np.ones(proba.shape[1]) if shift is None else shift
    proba = proba * factors / (proba @ factors)[:, None]
    return proba if calibration is None else proba.clip(1e-15 * (factors > 0), 1 - 1e-15)


def _amount(charge: _steps.Charge, columns: _Array) -> _Array:
    total = np.zeros(len(columns))
    for coefficient, factors in charge.products:
        total += coefficient * columns[:, list(factors)].prod(axis=1)
    if charge.prices is None:
        return total
    prices = np.where(np.isnan(charge.prices), np.nanmax(charge.prices), charge.prices)
    if charge.groups is None:
        return np.asarray(total * prices[0])
    codes = _encode(columns[:, charge.groups.column], charge.groups.points, True)
    return np.asarray(total * prices[codes])


def _encode(
    column: _Array, points: _Array, is_categorical: bool, has_unseen_code: bool = False
) -> _Array:
    """The bin or the category of each value, with the further codes that `Coding` describes."""
    if not is_categorical:
        return np.where(np.isnan(column), len(points) + 1, np.searchsorted(points, column, "right"))
    codes = np.where(np.isnan(column), len(points), len(points) + has_unseen_code)
    with np.errstate(over="ignore"):
        narrow_column, narrow_points = column.astype(np.float32), points.astype(np.float32)
    for code, narrow in enumerate(narrow_points):
        # A fraction is matched in float32, unless another category is the same there.
        is_narrow = narrow != np.floor(narrow) and (narrow_points == narrow).sum() == 1
        codes[narrow_column == narrow if is_narrow else column == points[code : code + 1]] = code
    return codes


def _count_table(codes: list[_Array], y: _Array, weights: _Array, shape: tuple[int, ...]) -> _Array:
    table = np.zeros(shape)
    np.add.at(table, (*codes, y), weights)
    return table


def _class_sums(X: _Array, y: _Array, weights: _Array, n_classes: int) -> _Array:
    return np.asarray((np.eye(n_classes)[y].T * weights) @ X)


def _ranges(X: _Array, weights: _Array) -> tuple[_Array, _Array]:
    present = np.where(np.isinf(X), np.nan, X)[weights > 0]
    return np.fmin.reduce(present, initial=np.inf), np.fmax.reduce(present, initial=-np.inf)


def _moments(X: _Array, y: _Array, weights: _Array, n_classes: int) -> tuple[_Array, ...]:
    totals = _class_sums(~np.isnan(X), y, weights, n_classes)
    means = _class_sums(np.nan_to_num(X), y, weights, n_classes) / np.where(totals > 0, totals, 1)
    return totals, means, _class_sums(np.nan_to_num(X - means[y]) ** 2, y, weights, n_classes)


def _scatter(X: _Array, y: _Array, weights: _Array, n_classes: int) -> _Array:
    deviations = X - _moments(X, y, weights, n_classes)[1][y]
    return np.array([deviations.T * (weights * (y == k)) @ deviations for k in range(n_classes)])


def _log_likelihood(formula: _formula.Formula, X: _Array) -> _Array:
    """log P(x|y) for each row and class."""
    return np.asarray(sum(scores for _, scores in _evidence(formula, X)))


def _evidence(formula: _formula.Formula, X: _Array) -> Iterator[tuple[list[int], _Array]]:
    """The smallest pieces that add up to log P(x|y), each with the columns that it reads."""
    everything = list(range(formula.n_columns))
    for term in filter(None, [*formula.terms, formula.shared]):
        match term:
            case _formula.Lookup(codings, groups, _, is_joint):
                codes = [_encode(X[:, c.column], c.points, c.is_categorical) for c in codings]
                for group, table in zip(groups, term.tables(), strict=True):
                    cells = _with_margins(table) if is_joint else table
                    yield [codings[c].column for c in group], cells[tuple(codes[c] for c in group)]
            case _formula.Diagonal():
                for j, centre, scales, shifts, peaks in zip(*term, strict=True):
                    with np.errstate(over="ignore"):
                        scores = peaks - ((X[:, j, None] - centre) * scales + shifts) ** 2
                    yield [j], np.where(np.isnan(scores), 0, scores)
            case _formula.Linear(centre, slopes, offsets):
                yield everything, (X - centre) @ slopes + offsets
            case _formula.Quadratic(centre, roots, shifts, peaks):
                whitened = (X - centre) @ roots + shifts[:, None]
                yield everything, peaks - (whitened**2).sum(axis=2).T
            case _formula.Counts(log_rates):
                for j, rates in enumerate(log_rates):
                    yield [j], X[:, j, None] * np.where(X[:, j, None] > 0, rates, 0)
            case _formula.Rates():
                with IMPORT_LOCK:
                    from scipy.special import gammaln, xlogy

                for j, rates in zip(*term, strict=True):
                    x = X[:, j, None]
                    yield [j], np.where(np.isnan(x), 0, xlogy(x, rates) - rates - gammaln(x + 1))
            case _formula.Questions():
                for (columns, places), cells in zip(_answers(term, X), term.cells, strict=True):
                    yield columns, cells[places]
            case _formula.Trees():
                yield everything, _tree_scores(term, X)
            case _formula.Computed(function):
                yield everything, function(X)
            case _:
                raise TypeError(f"the reference does not know the term {type(term).__name__}")


def _answers(term: _formula.Questions, X: _Array) -> Iterator[tuple[list[int], _Array]]:
    """For each table, the column of each question and the cell of each row."""
    codes = [_encode(X[:, c.column], *c[1:]) for c in term.codings]
    read = np.array([by_code[codes[c]] for c, by_code in term.readings], int)
    for questions in term.questions:
        columns = [term.codings[term.readings[r][0]].column for r in questions[:, 0]]
        yield columns, _cells_asked(questions, read)


def _cells_asked(questions: _Array, read: _Array) -> _Array:
    readings, lows, spans = questions.T
    return np.asarray(((read[readings].T - lows) % 256 <= spans) @ 2 ** np.arange(len(questions)))


def _tree_sums(term: _formula.Trees, X: _Array) -> _Array:
    """Send the rows down each tree, and add up their leaves."""
    sums = np.tile(term.base, (len(X), 1))
    for root, first_class in zip(term.roots, term.first_classes, strict=True):
        classes = slice(first_class, first_class + term.leaves.shape[1])
        waiting = [(root, np.arange(len(X)))]
        while waiting:
            node, rows = waiting.pop()
            if node < 0:
                sums[rows, classes] += term.leaves[~node]
            elif len(rows):
                left, right = term.children[node]
                goes_right = _goes_right(term, node, X[rows, term.columns[node]])
                waiting += [(left, rows[~goes_right]), (right, rows[goes_right])]
    return sums


def _tree_scores(term: _formula.Trees, X: _Array) -> _Array:
    """The sums of the trees, through their link."""
    sums = _tree_sums(term, X)
    if term.link == "log_odds":
        return np.asarray(-np.logaddexp(0, -sums))
    with np.errstate(divide="ignore"):
        return np.log(sums) if term.link == "probabilities" else sums


def _goes_right(term: _formula.Trees, split: int, values: _Array) -> _Array:
    column, values = int(term.columns[split]), values.astype(float)
    if column in term.categories:
        lows, highs = term.categories[column][term.members_of(split)].T
        goes_right = ((lows <= values[:, None]) & (values[:, None] <= highs)).any(axis=1)
    else:
        goes_right = values > term.thresholds[split]
    low, high = term.missing_ranges.get(column, (np.nan, np.nan))
    is_missing = np.isnan(values) | ((low <= values) & (values <= high))
    return np.asarray(np.where(is_missing, term.missing_goes_right[split], goes_right))


def _newton_sums(cells: _Array, proba: _Array, y: _Array, weights: _Array) -> _Array:
    """The descent and the curvature of the log-loss in each of 64 cells, for each class."""
    parts = np.eye(proba.shape[1])[y] - proba, proba * (1 - proba)
    return np.stack([_class_sums(part, cells, weights, 64) for part in parts], axis=1)


def _integrated(term: _formula.Quadratic, X: _Array) -> _Array:
    """The term with each row's missing cells integrated out. One root may serve all classes."""
    scores = np.empty((len(X), len(term.peaks)))
    for i, k in np.ndindex(scores.shape):
        root = term.roots[k % len(term.roots)]
        free = root[np.isnan(X[i])]
        whitened = np.nan_to_num(X[i] - term.centre) @ root + term.shifts[k]
        rest = whitened - whitened @ np.linalg.pinv(free) @ free
        scores[i, k] = term.peaks[k] - rest @ rest - np.linalg.slogdet(free @ free.T / np.pi)[1] / 2
    return scores


def _with_margins(log_table: _Array) -> _Array:
    for axis in range(log_table.ndim - 1):
        margin = np.logaddexp.reduce(log_table, axis, keepdims=True)
        log_table = np.concatenate([log_table, margin], axis)
    return log_table
