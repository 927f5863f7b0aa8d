import numpy as np

from avec_compare.evaluation.metrics import ValueMetric


class Mae(ValueMetric):
    """The mean absolute error."""

    def compute_statistics(self, gold, predicted, units):
        return np.column_stack([np.bincount(units), np.bincount(units, np.abs(gold - predicted))])

    def compute_from_sums(self, sums):
        return sums[..., 1] / sums[..., 0]
