"""`calibration="check"`: refuse a source that is clearly off, and change nothing."""

from collections.abc import Callable, Mapping
from typing import Any

from .._decision.headers import misleading_name
from .._inputs.messages import show
from .._kernels.types import Array, Floats
from .._models.agreement import Labelled, Margin, backwards_class, far_from_shares, is_worthwhile
from .._models.imported import ImportedModel, reweighting_of
from .._models.reweighting import find_reweighting

TRUSTING = "calibration=None trusts the source as it is"


def weights_left_in(source: Any, has_priors: bool) -> str | None:
    """In words, the class weights of a source's training, unless priors have undone them."""
    if isinstance(source, ImportedModel):
        is_moved = source.priors is not None or (has_priors and source.train_priors is not None)
        return None if is_moved else reweighting_of(source)
    setting = find_reweighting(source)
    return None if setting is None else str(setting)


def check_settings(source: Any, has_priors: bool) -> None:
    """Without labels, only a source's own names and parameters can show that it is off."""
    if isinstance(source, Mapping) and all(isinstance(label, str) for label in source):
        names = [key if isinstance(key, str) else "" for key in source.values()]
        if (finding := misleading_name(names, list(source))) is not None:
            raise ValueError(
                f"source seems to give a class another's column, since {finding}. Give each class "
                f"the column of its own probability. {TRUSTING}"
            )
    if setting := weights_left_in(source, has_priors):
        raise ValueError(
            f"the source was trained with {setting}, which distorts its probabilities. Pass y to "
            f'fit, with calibration="logistic" to repair them. {TRUSTING}'
        )


def check_against_labels(
    margin: Margin,
    proba: Floats,
    rows: Labelled,
    classes: Array,
    costs: Callable[[], tuple[float, float]],
) -> None:
    """`costs` gives the policy's mean cost on the rows, as it is and after calibration."""
    if (k := backwards_class(proba, rows)) is not None:
        finding = (
            f"ranks backwards: the class {show(classes[k])} is rarer where it is called likely"
        )
        remedies = (
            "If source gives a class another's probability, correct it, or repair it with "
            'calibration="logistic". If y is wrong, correct that'
        )
    elif (distance := far_from_shares(proba, rows, classes, margin)) is not None:
        finding = distance
        remedies = (
            "If the source is off, as after training with class or sample weights, pass "
            'calibration="logistic", or the class shares behind it in train_priors. If these rows '
            "are not a fair sample, pass the true class shares in priors"
        )
    else:
        return
    before, after = costs()
    if is_worthwhile(before, after):
        raise ValueError(
            f"the source {finding}. Calibrating would cut the cost on these rows from {before:.4g} "
            f"to {after:.4g}. {remedies}. {TRUSTING}"
        )
