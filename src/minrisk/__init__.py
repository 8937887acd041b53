"""Bayes decisions: the action of least expected cost, and the risk that remains."""

from importlib import import_module as _import_module
from types import ModuleType as _ModuleType

from . import _old_modules, reference  # noqa: F401
from ._costs.cost import Cost
from ._costs.expressions import col
from ._decision.bands import thresholds
from ._decision.counting import count
from ._decision.decisions import conditional_risk, decide
from ._decision.posteriors import estimate_priors, posterior, shift_priors
from ._decision.risks import bayes_risk, excess_risk, expected_risk, risk
from ._inputs.messages import DataWarning
from ._kernels.runtime import runtime_info
from ._kernels.threads import get_num_threads, num_threads, set_num_threads
from ._limits.allocation import allocate
from ._limits.limit import Limit
from ._limits.shadow_prices import shadow_prices
from ._models.base.rule_risk import Estimate
from ._models.boosted.model import BoostedBayes
from ._models.discriminant import LDA, QDA
from ._models.histogram_bayes import HistogramBayes
from ._models.known import KnownBayes
from ._models.loading import load
from ._models.multinomial import MultinomialBayes
from ._models.naive_bayes import NaiveBayes
from ._models.risk_scorer import make_scorer
from ._models.tree_augmented.model import TreeAugmentedBayes
from ._models.wrapper import MinRiskClassifier
from ._policy.policy import Policy
from ._reports.boundaries import decision_boundaries
from ._reports.evaluate import evaluate
from ._reports.explanations import explain, value_of_information
from ._reports.minimax import least_favourable_priors
from ._reports.net_benefit import net_benefit
from ._reports.report import Report
from ._reports.robustness import robustness
from ._reports.rule_table import rule_table
from ._reports.uncertainty import uncertainty
from ._rules.predictor import Predictor
from ._version import __version__

__all__ = [
    "LDA",
    "QDA",
    "BoostedBayes",
    "Cost",
    "DataWarning",
    "Estimate",
    "HistogramBayes",
    "KnownBayes",
    "Limit",
    "MinRiskClassifier",
    "MultinomialBayes",
    "NaiveBayes",
    "Policy",
    "Predictor",
    "Report",
    "TreeAugmentedBayes",
    "__version__",
    "allocate",
    "bayes_risk",
    "col",
    "conditional_risk",
    "count",
    "decide",
    "decision_boundaries",
    "estimate_priors",
    "evaluate",
    "excess_risk",
    "expected_risk",
    "explain",
    "get_num_threads",
    "least_favourable_priors",
    "load",
    "make_scorer",
    "net_benefit",
    "num_threads",
    "posterior",
    "reference",
    "risk",
    "robustness",
    "rule_table",
    "runtime_info",
    "set_num_threads",
    "shadow_prices",
    "shift_priors",
    "thresholds",
    "uncertainty",
    "value_of_information",
]


def __getattr__(name: str) -> _ModuleType:
    if name in ("dask", "export", "plot"):  # the optional extras load on first use
        return _import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
