"""Heads: the fitted state of estimators, which predicts and is stored without pickle."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Protocol, Self

import numpy as np

from avec_compare.io.arrays import Array, Arrays


class Head(Protocol):
    """A fitted function from features to class logits or standardized values."""

    def predict(self, X: Array) -> Array:
        """Return the outputs for the rows of `X`, shape (row_count, target_count)."""

    def get_feature_weights(self) -> Array | None:
        """Return the slopes, shape (feature_count, target_count), or None if it is not linear."""

    def to_arrays(self) -> Arrays:
        """Return the arrays from which the estimator's `load_head` restores it."""


class RegressionHead(Head, Protocol):
    """A head whose targets are independent, so that each can have its own hyperparameters."""

    @classmethod
    def merge_targets(cls, heads: Sequence[Self]) -> Self:
        """Return a head that predicts target `t` as `heads[t]` does."""


@dataclass(frozen=True, eq=False)
class LinearHead:
    """The function `X @ weights + bias`."""

    weights: Array
    """Shape (feature_count, output_count)."""
    bias: Array
    """Shape (output_count,)."""

    def predict(self, X: Array) -> Array:
        return np.asarray(X @ self.weights + self.bias)

    def get_feature_weights(self) -> Array:
        return self.weights

    @classmethod
    def merge_targets(cls, heads: Sequence[Self]) -> Self:
        return cls(
            np.column_stack([head.weights[:, target] for target, head in enumerate(heads)]),
            np.array([head.bias[target] for target, head in enumerate(heads)]),
        )

    def to_arrays(self) -> Arrays:
        return {"weights": self.weights, "bias": self.bias}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """Return the head that `to_arrays` stored."""
        return cls(arrays["weights"], arrays["bias"])


@dataclass(frozen=True, eq=False)
class PairwiseHead:
    """A one-versus-one classifier. A class's logit is its smallest margin over another class."""

    pair_functions: LinearHead
    """An output for each pair of classes in `combinations` order, positive for the first."""
    class_mask: Array
    """Which classes take part, shape (class_count,). The logit of the others is 0."""

    def predict(self, X: Array) -> Array:
        return self._compute_min_margins(self.pair_functions.predict(X))

    def get_feature_weights(self) -> Array:
        """Return for each class the midrange of its weights against the other classes."""
        weights = self.pair_functions.weights
        min_weights = self._compute_min_margins(weights)
        max_weights = -self._compute_min_margins(-weights)
        return np.asarray((min_weights + max_weights) / 2)

    def to_arrays(self) -> Arrays:
        return self.pair_functions.to_arrays() | {"seen": self.class_mask}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """Return the head that `to_arrays` stored."""
        return cls(LinearHead.from_arrays(arrays), arrays["seen"])

    def _compute_min_margins(self, pair_margins: Array) -> Array:
        """Reduce margins of shape (row_count, pair_count) to shape (row_count, class_count)."""
        class_count = len(self.class_mask)
        margins = np.full((len(pair_margins), class_count), np.inf)
        for pair_index, (first, second) in enumerate(combinations(range(class_count), 2)):
            if self.class_mask[first] and self.class_mask[second]:
                margins[:, first] = np.minimum(margins[:, first], pair_margins[:, pair_index])
                margins[:, second] = np.minimum(margins[:, second], -pair_margins[:, pair_index])
        return np.asarray(np.where(self.class_mask, margins, 0))
