"""The base classes of metrics.

A metric is a set of statistics that add up over clips or speakers, and a function of their sums.
Thousands of resamples then cost one matrix product.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from avec_compare.io.arrays import Array


@dataclass(frozen=True)
class Metric(ABC):
    """A score of predictions against gold labels, with its range and display format."""

    name: str
    """The value of `--metric`."""
    display_name: str
    """The name in tables. Variants of one metric share it."""
    bounds: tuple[float, float]
    """The lowest and the highest possible score."""
    lower_is_better: bool = False
    """Whether the metric is an error, as RMSE is."""

    @abstractmethod
    def compute_statistics(self, gold: Array, predicted: Array, unit_indices: Array) -> Array:
        """Return additive statistics of shape (unit, statistic).

        All arguments have shape (row,). `unit_indices` numbers each row's resampling unit from 0.
        """

    @abstractmethod
    def compute_from_sums(self, sums: Array) -> Array:
        """Return scores of shape (...) from summed statistics of shape (..., statistic)."""

    def __call__(self, gold: Array, predicted: Array) -> float:
        """Return the score of two arrays of shape (row,), which hold class indices or values."""
        gold, predicted = np.asarray(gold), np.asarray(predicted)
        return float(
            self.compute_from_sums(
                self.compute_statistics(gold, predicted, np.zeros(len(gold), int))[0]
            )
        )

    def to_signed_score(self, score: float) -> float:
        """Return `score`, negated if lower is better, so that selection can always maximize."""
        return -score if self.lower_is_better else score

    def compute_chance_score(self, gold: Array) -> float:
        """Return the expected score on `gold` of a prediction that ignores the audio."""
        return 0

    @property
    def json_key(self) -> str:
        """The metric's key in JSON output, such as `macro_f1`."""
        return self.display_name.lower().replace("-", "_").replace(" ", "_")

    @property
    def display_scale(self) -> int:
        """The factor by which scores are multiplied for display: 100 for percent, else 1."""
        return 1

    @property
    def column_name(self) -> str:
        """The metric's name with its unit, such as `UAR %`, for table columns and plot axes."""
        return f"{self.display_name} %" if self.display_scale == 100 else self.display_name

    def format_score(self, score: float, sign: str = "") -> str:
        """Format `score` in the metric's display unit. With `sign="+"`, always print the sign."""
        decimals = 2 if self.display_scale == 100 else 3
        return f"{self.display_scale * score:{sign}.{decimals}f}"


@dataclass(frozen=True)
class ClassMetric(Metric, ABC):
    """A classification metric, computed from each class's correct, gold and predicted counts."""

    bounds: tuple[float, float] = (0, 1)
    prior_exponent: float = 0
    """Decisions that suit this metric weight each class by its frequency to this power."""

    def compute_statistics(self, gold: Array, predicted: Array, unit_indices: Array) -> Array:
        unit_count = unit_indices.max() + 1
        class_count = max(gold.max(), predicted.max()) + 1
        counts = [
            np.bincount(unit_indices * class_count + classes, weights, unit_count * class_count)
            for classes, weights in ((gold, gold == predicted), (gold, None), (predicted, None))
        ]
        return np.column_stack(counts).reshape(unit_count, -1)

    def compute_from_sums(self, sums: Array) -> Array:
        return self.compute_from_counts(sums[..., 0::3], sums[..., 1::3], sums[..., 2::3])

    @abstractmethod
    def compute_from_counts(self, correct: Array, gold: Array, predicted: Array) -> Array:
        """Return scores of shape (...) from clip counts, each of shape (..., class)."""

    def compute_chance_score(self, gold: Array) -> float:
        """Return the expected score of predicting the classes of `gold` uniformly at random."""
        counts = np.unique(gold, return_counts=True)[1]
        predicted_counts = np.full(len(counts), counts.mean())
        return float(self.compute_from_counts(counts / len(counts), counts, predicted_counts))

    @property
    def display_scale(self) -> int:
        return 100


@dataclass(frozen=True)
class ValueMetric(Metric, ABC):
    """A regression metric, computed from the sums of 1, x, y, x², y² and xy, where x is gold."""

    bounds: tuple[float, float] = (-1, 1)
    match_variance: bool = True
    """Whether predictions should be scaled to the gold variance, and not shrunk to the mean."""

    def compute_statistics(self, gold: Array, predicted: Array, unit_indices: Array) -> Array:
        center = gold.mean(dtype=np.float64)  # avoids cancellation in the squares of large values
        x, y = gold.astype(np.float64) - center, predicted.astype(np.float64) - center
        terms = (None, x, y, x * x, y * y, x * y)
        return np.column_stack([np.bincount(unit_indices, term) for term in terms])


def divide_or_zero(numerator: Array, denominator: Array) -> Array:
    """Divide element by element, with the result 0 where `denominator` is not positive."""
    is_positive = denominator > 0
    return np.asarray(np.where(is_positive, numerator, 0) / np.where(is_positive, denominator, 1))
