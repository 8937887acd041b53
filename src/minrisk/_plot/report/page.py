"""Gather the parts of the page, and write it."""

from __future__ import annotations

import os
import platform
from collections.abc import Callable, Sized
from datetime import UTC, datetime
from importlib.resources import files
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..._evaluation.report import Report, describe_misfit
from ..._inputs.frames import take_rows
from ..._inputs.messages import collecting, one_warning
from ..._kernels.types import Array
from ..._libraries import IMPORT_LOCK
from ..._policy.policy import fit_of
from ..._policy.trials import Trials
from ..._policy.wrong_costs import CostItem
from ..._rules.decider import Decider
from ..._storage.atomic import replacing
from ..._version import __version__
from . import findings, what_if
from .charts import calibration_charts
from .reasons import reason_sections
from .segments import LEAST_ROWS, read_splits, segment_section
from .tables import amount, percent
from .wording import describe_rule, libraries_behind

if TYPE_CHECKING:
    from jinja2 import Template

CONFIDENCE = 0.95


class PageRows(NamedTuple):
    """The arguments that have an entry for each row, or that name a column."""

    X: Any
    y: Any
    clusters: Any
    propensity: Any

    def take(self, rows: Array) -> PageRows:
        def part_of(given: Any) -> Any:
            has_rows = isinstance(given, Sized) and not isinstance(given, str)
            return take_rows(given, rows) if has_rows else given

        return PageRows(*map(part_of, self))

    def trials_of(self, policy: Decider, baseline: Any = None) -> Trials:
        by_row = {"clusters": self.clusters, "propensity": self.propensity}
        by_row |= {"sample_weight": None, "repeats": None}
        return Trials(policy, fit_of(policy), self.X, self.y, by_row, CONFIDENCE, baseline)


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

    rows = PageRows(X, y, clusters, propensity)
    # The draft is opened first, so that a bad path fails before the work is done.
    with replacing(path) as file, one_warning():
        trials = rows.trials_of(policy, baseline)
        splits, items = read_splits(by, X, trials), what_if.costs_to_try(trials)
        n_steps = what_if.count_variants(trials, len(items)) + 3  # the report, segments and reasons
        with tqdm(total=n_steps, desc="write_report", unit="step", disable=not verbose) as bar:
            report = trials.report()
            parts = _findings(report, trials)
            bar.update()
            parts["segments"] = [segment_section(split, trials, report) for split in splits]
            bar.update()
            with collecting([]):  # these would be about variants that the user did not ask for
                parts |= _varied(policy, trials, rows, items, bar.update)
                parts["reasons"] = reason_sections(policy, trials)
                parts["calibration_charts"] = calibration_charts(trials)
            bar.update(n_steps - bar.n)
        page = template.render(
            rule=describe_rule(policy, trials),
            baseline=findings.describe_baseline(baseline),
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


def _findings(report: Report, trials: Trials) -> dict[str, Any]:
    """The parts that come from `evaluate`, by their names in the template."""
    return {
        "report": report,
        "summary": findings.summary(report),
        "costs": findings.cost_table(report),
        "actions": findings.action_table(report),
        "limits": findings.limit_section(report, trials),
        "misfit": describe_misfit(report),
        "scores": findings.score_table(report),
        "row_counts": findings.row_counts(report, trials),
    }


def _varied(
    policy: Decider,
    trials: Trials,
    rows: PageRows,
    items: list[CostItem],
    tick: Callable[[], object],
) -> dict[str, Any]:
    """The parts that try other limits and other costs, by their names in the template."""
    sample = what_if.sample_for(trials, what_if.count_variants(trials, len(items)))
    if sample is not None:
        trials = rows.take(sample).trials_of(policy)
    return {
        "n_sampled": None if sample is None else len(sample),
        "frontiers": [what_if.frontier_section(trials, i, tick) for i in range(len(trials.limits))],
        "wrong_costs": what_if.wrong_cost_section(trials, items, tick),
        "has_costs_to_try": bool(items),
    }


def _versions(policy: Decider) -> dict[str, str]:
    with IMPORT_LOCK:
        import scipy

    own = {"minrisk": __version__, "Python": platform.python_version()}
    return own | {"NumPy": np.__version__, "SciPy": scipy.__version__} | libraries_behind(policy)
