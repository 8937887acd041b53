"""Open a saved model, policy or monitor."""

import os
from typing import Any, TypeAlias

from ._models.boosted.model import BoostedBayes
from ._models.discriminant import LDA, QDA
from ._models.histogram_bayes import HistogramBayes
from ._models.imported import ImportedModel
from ._models.multinomial import MultinomialBayes
from ._models.naive_bayes import NaiveBayes
from ._models.tree_augmented.model import TreeAugmentedBayes
from ._monitor import monitor  # noqa: F401
from ._policy.policy import Policy
from ._storage import archive

# Importing a class is also what makes it known to the archive. `Any` stands for `Monitor`: with
# that in the list, a type checker would refuse `load(path).predict(X)`.
Saved: TypeAlias = (
    BoostedBayes
    | HistogramBayes
    | ImportedModel
    | LDA
    | MultinomialBayes
    | NaiveBayes
    | Policy
    | QDA
    | TreeAugmentedBayes
    | Any
)


def load(path: str | os.PathLike[str]) -> Saved:
    """The model, policy or monitor that `save` wrote to `path`. Loading runs no code from the file.

    Raises:
        ValueError: The file is truncated, corrupted, or from a newer version of minrisk.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "model.minrisk")
    ...     minrisk.LDA.from_params([[0], [2]], [[1]]).save(path)
    ...     minrisk.load(path).predict([[1.5]]).tolist()
    [1]
    """
    saved: Saved = archive.read(path)
    return saved
