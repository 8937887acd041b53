"""The public names. Type checkers read this file, and lazy_loader loads each name from it."""

import minrisk.dask as _dask_extra
import minrisk.export as _export_extra
import minrisk.plot as _plot_extra

from . import reference as reference
from ._costs.cost import Cost as Cost
from ._costs.expressions import col as col
from ._costs.expressions import where as where
from ._decision.bands import thresholds as thresholds
from ._decision.counting import count as count
from ._decision.decisions import conditional_risk as conditional_risk
from ._decision.decisions import decide as decide
from ._decision.posteriors import estimate_priors as estimate_priors
from ._decision.posteriors import posterior as posterior
from ._decision.posteriors import shift_priors as shift_priors
from ._decision.risks import bayes_risk as bayes_risk
from ._decision.risks import excess_risk as excess_risk
from ._decision.risks import expected_risk as expected_risk
from ._decision.risks import risk as risk
from ._evaluation.evaluate import evaluate as evaluate
from ._evaluation.report import Report as Report
from ._inputs.messages import DataWarning as DataWarning
from ._kernels.runtime import runtime_info as runtime_info
from ._kernels.threads import get_num_threads as get_num_threads
from ._kernels.threads import num_threads as num_threads
from ._kernels.threads import set_num_threads as set_num_threads
from ._limits.allocation import allocate as allocate
from ._limits.limit import ClassLimit as ClassLimit
from ._limits.limit import Limit as Limit
from ._limits.limit import Parity as Parity
from ._limits.shadow_prices import shadow_prices as shadow_prices
from ._loading import load as load
from ._measuring.plan import plan_measurements as plan_measurements
from ._measuring.sequential import sequential_test as sequential_test
from ._models.base.rule_risk import Estimate as Estimate
from ._models.boosted.model import BoostedBayes as BoostedBayes
from ._models.discriminant import LDA as LDA
from ._models.discriminant import QDA as QDA
from ._models.histogram_bayes import HistogramBayes as HistogramBayes
from ._models.imported import ImportedModel as ImportedModel
from ._models.imported import import_model as import_model
from ._models.known import KnownBayes as KnownBayes
from ._models.multinomial import MultinomialBayes as MultinomialBayes
from ._models.naive_bayes import NaiveBayes as NaiveBayes
from ._models.risk_scorer import make_scorer as make_scorer
from ._models.tree_augmented.model import TreeAugmentedBayes as TreeAugmentedBayes
from ._models.wrapper import MinRiskClassifier as MinRiskClassifier
from ._monitor.monitor import Monitor as Monitor
from ._policy.headroom import headroom as headroom
from ._policy.policy import Policy as Policy
from ._reports.boundaries import decision_boundaries as decision_boundaries
from ._reports.explanations import explain as explain
from ._reports.explanations import value_of_information as value_of_information
from ._reports.minimax import least_favourable_priors as least_favourable_priors
from ._reports.net_benefit import net_benefit as net_benefit
from ._reports.reasons import reasons as reasons
from ._reports.robustness import robustness as robustness
from ._reports.rule_table import rule_table as rule_table
from ._reports.uncertainty import uncertainty as uncertainty
from ._rules.predictor import Predictor as Predictor
from ._version import __version__ as __version__

# lazy_loader sees only `from` imports, so `from minrisk import *` loads no optional extra.
dask = _dask_extra
export = _export_extra
plot = _plot_extra
