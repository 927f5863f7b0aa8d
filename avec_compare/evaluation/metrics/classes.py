"""Classification metrics."""

import numpy as np

from avec_compare.evaluation.metrics.base import ClassMetric, divide_or_zero
from avec_compare.io.arrays import Array


class Uar(ClassMetric):
    """Unweighted average recall: the mean recall of the classes that the gold labels have.

    >>> Uar("uar", "UAR")([0, 0, 1], [0, 1, 1])
    0.75
    """

    def compute_from_counts(self, correct: Array, gold: Array, predicted: Array) -> Array:
        return np.asarray(divide_or_zero(correct, gold).sum(axis=-1) / (gold > 0).sum(axis=-1))


class Accuracy(ClassMetric):
    """The fraction of clips whose predicted class is the gold class.

    >>> Accuracy("accuracy", "Accuracy")([0, 0, 0, 1], [0, 0, 0, 0])
    0.75
    """

    def compute_from_counts(self, correct: Array, gold: Array, predicted: Array) -> Array:
        return np.asarray(correct.sum(axis=-1) / gold.sum(axis=-1))


class MacroF1(ClassMetric):
    """The mean F1 score over all classes that are gold or predicted, as in scikit-learn.

    >>> MacroF1("macro-f1", "Macro-F1")([0, 0, 0, 1], [0, 1, 1, 1])
    0.5
    """

    def compute_from_counts(self, correct: Array, gold: Array, predicted: Array) -> Array:
        totals = gold + predicted
        return np.asarray(
            divide_or_zero(2 * correct, totals).sum(axis=-1) / (totals > 0).sum(axis=-1)
        )
