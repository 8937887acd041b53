"""Open a saved model or policy."""

import os
from typing import TypeAlias

from .._models.boosted.model import BoostedBayes
from .._models.discriminant import LDA, QDA
from .._models.histogram_bayes import HistogramBayes
from .._models.imported import ImportedModel
from .._models.multinomial import MultinomialBayes
from .._models.naive_bayes import NaiveBayes
from .._models.tree_augmented.model import TreeAugmentedBayes
from .._storage import archive
from .policy import Policy

# Importing a class is also what makes it known to the archive.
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
)


def load(path: str | os.PathLike[str]) -> Saved:
    """The model or policy that `save` wrote to `path`. Loading runs no code from the file.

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
