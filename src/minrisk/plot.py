"""Plots of models and of probabilities. They need the extra: pip install "minrisk[plot]"."""

from ._plot.cost_curve import cost_curve
from ._plot.decision_curve import decision_curve
from ._plot.frontier import frontier
from ._plot.monitor import monitor
from ._plot.posterior import posterior
from ._plot.regions import regions
from ._plot.reliability import reliability
from ._plot.report.page import write_report
from ._plot.roc import roc

__all__ = [
    "cost_curve",
    "decision_curve",
    "frontier",
    "monitor",
    "posterior",
    "regions",
    "reliability",
    "roc",
    "write_report",
]

for _name in __all__:  # a pickle names a function by its module
    globals()[_name].__module__ = __name__
