"""How code outside the models asks what one can do."""

from typing import Any

from ..._kernels.types import Floats
from ..._libraries import load_public_names
from ..._rules.decider import describe
from .model import MODELS, Model, S

REFUSAL = "model must be a {able}, not {found}"


class Normalised(Model[S]):
    """A model whose formula is a true density or probability, with no unknown factor in a row."""

    def predict_joint_log_proba(self, X: Any) -> Floats:
        """log P(x|y) + log P(y) for each row of `X` and each class.

        >>> model = minrisk.HistogramBayes.from_counts([[1, 3], [5, 1]], bins=[100])
        >>> np.exp(model.predict_joint_log_proba([[500]])).round(2).tolist()
        [[0.3, 0.1]]
        """
        return self._require_fit().log_joint(X)


class Additive(Model[S]):
    """A model whose formula is a sum of pieces that each read a column or two."""


class Measurable(Model[S]):
    """A model that can say what measuring a missing cell could give, by its `outcomes`."""


def check_able(
    model: Any, *abilities: type, any_will_do: bool = False, refusal: str = REFUSAL
) -> None:
    """Raise a TypeError, worded as `refusal`, that lists the models which have the abilities."""

    def is_able(cls: type) -> bool:
        return (any if any_will_do else all)(issubclass(cls, ability) for ability in abilities)

    if not is_able(type(model)):
        load_public_names()  # MODELS holds only those that are loaded
        *others, last = sorted(cls.__name__ for cls in MODELS if is_able(cls))
        able = f"{', '.join(others)} or {last}" if others else last
        raise TypeError(refusal.format(able=able, found=describe(model)))
