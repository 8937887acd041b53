"""Split what a model says of a row among its columns."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np

from .._formula import Questions, Trees
from .._inputs.table import Table
from .._kernels.prediction import PROBA
from .._kernels.shapley import TreeShap
from .._kernels.types import Array, Floats
from .._models.base.abilities import Additive
from .._models.base.model import Model
from .._models.base.view import view_of
from .._models.imported import ImportedModel
from .._rules.decider import Decider, describe, posterior_rule_of, source_estimator
from .._rules.formula_source import FormulaSource
from .._rules.imported_source import ImportedSource
from .._rules.inputs import Inputs
from .._rules.rule import Rule
from .._rules.run import refused_rows
from ..reference import _evidence
from .credit import credits


class Evidence(ABC):
    """A model's sum for each class, as `start` plus a part from each column.

    Attributes:
        rule: One with the probabilities of what the user passed.
        source: That rule's source.
        start: The sums before any column is known.
        link: How the sums become scores, as in `Trees`.
    """

    start: Floats
    link = "scores"

    def __init__(self, rule: Rule, source: FormulaSource) -> None:
        self.rule, self.source = rule, source

    def read(self, X: Any) -> Table:
        """The model's columns of `X`."""
        inputs = self.rule.inputs
        return self.source.read_table(inputs.for_source(inputs.read(X)))

    def numbers(self, table: Table) -> tuple[Floats, Array]:
        """The rows as the formula reads them, and whether each row of the table is among them.

        One that the source refuses is an error, unless a policy has a fallback for it.
        """
        is_kept = np.ones(table.n_rows, bool)
        if self.rule.fallback is not None:
            on_table = replace(self.rule, inputs=Inputs())
            is_kept = ~refused_rows(on_table, table, self.source.rows_of(table), PROBA)
        return self.source.numbers(table if is_kept.all() else table.take(is_kept)), is_kept

    @abstractmethod
    def parts(self, rows: Floats) -> Floats:
        """(rows, columns, classes), for rows that `numbers` gave."""

    def log_proba(self, sums: Floats) -> Floats:
        """The source's log-posterior for rows with these sums."""
        if self.link == "log_odds":
            sums = -np.logaddexp(0, -sums)
        elif self.link == "probabilities":
            sums = np.log(np.maximum(sums, np.finfo(float).tiny))
        scores = sums if self.source.log_priors is None else sums + self.source.log_priors
        return np.asarray(scores - np.logaddexp.reduce(scores, axis=-1, keepdims=True))


class AdditiveEvidence(Evidence):
    """Of a formula that is a sum of pieces, each of which reads a few columns."""

    def __init__(self, rule: Rule, source: FormulaSource) -> None:
        super().__init__(rule, source)
        self.start = np.zeros(len(source.classes))

    def parts(self, rows: Floats) -> Floats:
        formula = self.source.scoring.formula
        parts = np.zeros((rows.shape[1], len(rows), len(self.start)))
        for term in formula.terms:
            if isinstance(term, Questions):
                for j, scores in credits(term, rows):
                    parts[j] += scores
                continue
            for columns, scores in _evidence(formula._replace(terms=(term,)), rows):
                for j in columns:  # the columns of a pair get half each
                    parts[j] += scores / len(columns)
        return np.ascontiguousarray(parts.swapaxes(0, 1))


class TreeEvidence(Evidence):
    """Of imported trees, by TreeSHAP. A forest's sums are taken as shares of its votes."""

    def __init__(self, rule: Rule, source: FormulaSource, term: Trees) -> None:
        super().__init__(rule, source)
        if term.link == "probabilities":
            term = term._replace(leaves=term.leaves / len(term.roots))
        self._shap = TreeShap(term, source.scoring.formula.n_columns)
        self.start, self.link = self._shap.mean, term.link

    def parts(self, rows: Floats) -> Floats:
        return self._shap.values(rows)


def evidence_of(decider: Any) -> Evidence:
    """The evidence of a model, wrapper or policy, or a TypeError that says why it has none."""
    model = source_estimator(decider)
    if isinstance(model, ImportedModel):
        return _imported_evidence(posterior_rule_of(decider))
    if model is None or isinstance(model, Model):
        try:
            view = view_of(decider, Additive)
        except TypeError as error:
            raise TypeError(f"{error}. Imported trees can be explained too") from None
        return AdditiveEvidence(view.posterior_rule, view.source)
    found = f"a rule that calls a {describe(model)}" if isinstance(decider, Decider) else None
    raise TypeError(
        "model must be a BoostedBayes, NaiveBayes or TreeAugmentedBayes, trees from "
        f"minrisk.import_model, or a Policy on one of these, not {found or describe(model)}"
    )


def _imported_evidence(rule: Rule) -> TreeEvidence:
    if not isinstance(source := rule.source, ImportedSource):
        raise TypeError(
            "the probabilities come through another policy, which hides the trees behind them. "
            "Pass that policy, or make its model the source"
        )
    (term,) = source.scoring.formula.terms
    if not isinstance(term, Trees):
        raise TypeError(
            "an imported logistic regression does not know the means of its columns, from which "
            "their parts would be measured. Multiply its coefficients by (X - the training means)"
        )
    if term.leaf_weights is None:
        raise TypeError(
            "the library did not record how many training rows reached each leaf of these trees, "
            "which an explanation needs. Train them with one tree for each class"
        )
    return TreeEvidence(rule, source, term)
