"""Gather the parts of the page, and write it."""

from __future__ import annotations

import os
import platform
from collections.abc import Callable
from datetime import UTC, datetime
from importlib.resources import files
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._evaluation.report import describe_misfit
from ..._inputs.messages import collecting, one_warning
from ..._policy.policy import fit_of
from ..._policy.trials import Trials
from ..._rules.decider import Decider
from ..._storage.atomic import replacing
from ..._version import __version__
from . import findings, what_if
from .charts import calibration_charts
from .reasons import reason_sections
from .segments import LEAST_ROWS, Split, read_splits, segment_section
from .tables import amount, percent
from .wording import describe_rule, libraries_behind

if TYPE_CHECKING:
    from jinja2 import Template

CONFIDENCE = 0.95


def write_report(
    path: str | os.PathLike[str],
    policy: Any,
    X: Any,
    y: Any,
    *,
    by: Any = (),
    baseline: Any = None,
    clusters: Any = None,
    propensity: Any = None,
    verbose: bool = False,
) -> None:
    """Write one HTML page about a policy, for those who must approve it.

    The page has the rule in words, its cost against the baseline, its limits, its calibration, its
    segments, the frontier of each limit, what follows if a cost is halved or doubled, the commonest
    reasons, and the versions and row counts. It needs no network, and it prints well. It shows no
    single row, and names no segment of fewer than 20 rows.

    Args:
        path: The file, which is replaced atomically.
        policy: A fitted `Policy` or minrisk model.
        X, y: Rows that it was not fitted on, and their classes.
        by: A column of `X` to split the rows by, or a list of columns, each of which gets a table.
            For labels that are not in `X`, pass a dict from a title to a label for each row.
        baseline, clusters, propensity: As in `Policy.evaluate`.
        verbose: Whether to show a progress bar.

    >>> X, y = [[0.1], [0.6], [0.7], [0.9]], ["legit", "legit", "fraud", "fraud"]
    >>> policy = minrisk.Policy({"fraud": 0, "legit": None}).fit(X)
    >>> minrisk.plot.write_report("policy.html", policy, X, y, baseline="legit")
    """
    template = _load_template()
    from tqdm.auto import tqdm

    by_row = {"clusters": clusters, "propensity": propensity}
    # The draft is opened first, so that a bad path fails before the work is done.
    with replacing(path) as file, one_warning():
        unweighted = {"sample_weight": None, "repeats": None}
        trials = Trials(policy, fit_of(policy), X, y, by_row | unweighted, CONFIDENCE)
        splits = read_splits(by, X, trials)
        with tqdm(desc="write_report", unit="step", disable=not verbose) as bar:
            items = what_if.costs_to_try(trials)
            bar.total = _count_steps(trials, splits, len(items))
            parts = _evaluated(policy, trials, X, y, splits, baseline, by_row, bar.update)
            with collecting([]):  # these would be about variants that the user did not ask for
                parts["frontiers"] = [
                    what_if.frontier_section(trials, position, bar.update)
                    for position in range(len(trials.limits))
                ]
                parts["wrong_costs"] = what_if.wrong_cost_section(trials, items, bar.update)
                parts["reasons"] = reason_sections(policy, trials)
                parts["calibration_charts"] = calibration_charts(trials)
            bar.update(bar.total - bar.n)
        page = template.render(
            rule=describe_rule(policy, trials),
            baseline=findings.describe_baseline(baseline),
            has_costs_to_try=bool(items),
            has_clusters=clusters is not None,
            is_reweighed=trials.rows.has_priors,
            least_rows=LEAST_ROWS,
            versions=_versions(policy),
            written=datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
            **parts,
        )
        file.write(page.encode("utf-8", "backslashreplace"))


def _load_template() -> Template:
    try:
        import jinja2
        import matplotlib  # noqa: F401
    except ImportError as error:
        raise ImportError(
            'write_report needs Jinja2 and matplotlib: pip install "minrisk[plot]"'
        ) from error
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(amount=amount, percent=percent)
    return environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))


def _count_steps(trials: Trials, splits: list[Split], n_costs: int) -> int:
    n_shares = sum(len(what_if.shares_to_try(limit)) for limit in trials.limits)
    n_wrong_costs = len(what_if.FACTORS) * min(n_costs, what_if.MOST_COSTS)
    return max(len(splits), 1) + n_shares + n_wrong_costs + 1


def _evaluated(
    policy: Decider,
    trials: Trials,
    X: Any,
    y: Any,
    splits: list[Split],
    baseline: Any,
    by_row: dict[str, Any],
    tick: Callable[[], object],
) -> dict[str, Any]:
    """The parts that come from `evaluate`, by their names in the template."""
    reports = []
    for codes in [split.codes for split in splits] or [None]:
        reports.append(
            policy.evaluate(X, y, baseline=baseline, by=codes, confidence=CONFIDENCE, **by_row)
        )
        tick()
    report = reports[0]
    return {
        "report": report,
        "summary": findings.summary(report),
        "costs": findings.cost_table(report),
        "actions": findings.action_table(report),
        "limits": findings.limit_section(report, trials),
        "misfit": describe_misfit(report),
        "scores": findings.score_table(report),
        "segments": list(map(segment_section, splits, reports)),
        "row_counts": findings.row_counts(report, trials),
    }


def _versions(policy: Decider) -> dict[str, str]:
    import scipy

    own = {"minrisk": __version__, "Python": platform.python_version()}
    return own | {"NumPy": np.__version__, "SciPy": scipy.__version__} | libraries_behind(policy)
