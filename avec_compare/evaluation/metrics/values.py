"""Regression metrics. A correlation with a constant is 0."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from avec_compare.evaluation.metrics.base import ValueMetric, divide_or_zero
from avec_compare.io.arrays import Array


class _Moments(NamedTuple):
    """The first and second moments of gold and predicted values."""

    covariance: Array
    gold_variance: Array
    predicted_variance: Array
    mean_difference: Array


@dataclass(frozen=True)
class Pcc(ValueMetric):
    """Pearson's correlation: cov / √(var x · var y).

    >>> round(Pcc("pcc", "PCC")([1, 2, 3], [2, 4, 6]), 6)
    1.0
    """

    ddof: tuple[int, int] = (0, 0)
    """The delta degrees of freedom of the covariance, and those of the variances."""

    def compute_from_sums(self, sums: Array) -> Array:
        moments = self._compute_moments(sums)
        return divide_or_zero(
            moments.covariance, np.sqrt(moments.gold_variance * moments.predicted_variance)
        )

    def _compute_moments(self, sums: Array) -> _Moments:
        """Return the moments that follow from summed statistics of shape (..., 6)."""
        n, x, y, xx, yy, xy = np.moveaxis(sums, -1, 0)
        # The rounding error in a constant's sum of squared deviations is set to zero.
        scatter_x, scatter_y = (
            np.where(squares - total**2 / n > 1e-11 * squares, squares - total**2 / n, 0)
            for total, squares in ((x, xx), (y, yy))
        )
        scatter_xy = np.where(scatter_x * scatter_y > 0, xy - x * y / n, 0)
        covariance_ddof, variance_ddof = self.ddof
        return _Moments(
            covariance=divide_or_zero(scatter_xy, n - covariance_ddof),
            gold_variance=divide_or_zero(scatter_x, n - variance_ddof),
            predicted_variance=divide_or_zero(scatter_y, n - variance_ddof),
            mean_difference=(x - y) / n,
        )


class Ccc(Pcc):
    """Lin's concordance correlation coefficient: 2 cov / (var x + var y + (mean x - mean y)²).

    >>> round(Ccc("ccc", "CCC")([1, 2, 3], [2, 3, 4]), 6)
    0.571429
    """

    def compute_from_sums(self, sums: Array) -> Array:
        moments = self._compute_moments(sums)
        variance_sum = moments.gold_variance + moments.predicted_variance
        return divide_or_zero(2 * moments.covariance, variance_sum + moments.mean_difference**2)


class Spearman(Pcc):
    """Pearson's correlation of the ranks; ties share their mean rank.

    Resamples keep the ranks of the whole set.

    >>> round(Spearman("spearman", "Spearman")([1, 2, 3], [1, 10, 1000]), 6)
    1.0
    """

    def compute_statistics(self, gold: Array, predicted: Array, unit_indices: Array) -> Array:
        return super().compute_statistics(
            _compute_ranks(gold), _compute_ranks(predicted), unit_indices
        )


class Rmse(ValueMetric):
    """The root of the mean squared error, in the units of the labels.

    >>> Rmse("rmse", "RMSE")([1, 3], [3, 5])
    2.0
    """

    def compute_statistics(self, gold: Array, predicted: Array, unit_indices: Array) -> Array:
        errors = gold.astype(np.float64) - predicted
        return np.column_stack([np.bincount(unit_indices), np.bincount(unit_indices, errors**2)])

    def compute_from_sums(self, sums: Array) -> Array:
        return np.asarray(np.sqrt(np.maximum(sums[..., 1], 0) / sums[..., 0]))

    def compute_chance_score(self, gold: Array) -> float:
        return float(gold.std())


def _compute_ranks(values: Array) -> Array:
    """Return each value's rank from 1; ties share their mean rank.

    Equal to `scipy.stats.rankdata`, whose import would triple the time of `score`.
    """
    _, unique_indices, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((counts.cumsum() - (counts - 1) / 2)[unique_indices])
