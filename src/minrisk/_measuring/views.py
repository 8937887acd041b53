"""The models and policies whose measurements can be planned."""

from typing import Any

from .._models.base.view import ModelView, view_of
from .._rules.decider import rule_of


def plannable_view(model: Any, purpose: str, *abilities: type) -> ModelView:
    """The view of a model or policy that decides by its model's own posterior and a cost alone.

    `purpose` names the call in errors.
    """
    view = view_of(model, *abilities)
    if view.is_calibrated:
        raise ValueError(
            f"{purpose} works out what each measurement may show, which calibrated probabilities "
            "do not tell. Pass the model itself, or a policy with calibration=None"
        )
    if rule_of(model, purpose).prices:
        raise ValueError(
            f"{purpose} cannot keep the policy's limits, whose prices were set for rows that are "
            "measured in full. Pass a policy without limits, with any price added to its cost"
        )
    return view
