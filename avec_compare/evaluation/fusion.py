"""Fusion weights: fitting them to members' predictions, and applying them."""

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np

from avec_compare.evaluation.calibration import compute_balanced_targets, log_softmax
from avec_compare.evaluation.scaling import compute_variance_scale
from avec_compare.io.arrays import Array
from avec_compare.io.validation import StrictModel

type FusionMethod = Literal["learned", "mean", "vote"]

CLASS_L2_PENALTY = 0.01
VALUE_L2_PENALTY = 0.02
MIN_PROBABILITY = 1e-6


class Fusion(StrictModel):
    """The method, weights and offsets that combine several members' predictions into one.

    `mean` averages scores, and `vote` takes the majority class or the median value. `learned` adds
    weighted log probabilities and a bias for each class, or weighted values and an offset.
    """

    method: FusionMethod
    """`learned`, `mean` or `vote`."""
    weights: list[list[float]]
    """A row for each member and a column for each target."""
    offsets: list[float]
    """One for each target."""

    @classmethod
    def from_fixed_weights(
        cls, method: FusionMethod, weights: Sequence[float], target_count: int
    ) -> Self:
        """Return a fusion with one weight per member, normalized to sum 1, and zero offsets."""
        normalized_weights = [[weight / sum(weights)] * target_count for weight in weights]
        return cls(method=method, weights=normalized_weights, offsets=[0] * target_count)

    def fuse_probabilities(self, probabilities: Array) -> Array:
        """Combine `probabilities` of shape (member, clip, class) into shape (clip, class)."""
        weights = np.array(self.weights)[:, None]
        if self.method == "learned":
            logits = (weights * _to_log_probabilities(probabilities)).sum(axis=0) + self.offsets
            return np.asarray(np.exp(log_softmax(logits)))
        scores = (weights * probabilities).sum(axis=0)
        if self.method == "vote":
            is_best = probabilities == probabilities.max(axis=2, keepdims=True)
            votes = (weights * is_best / is_best.sum(axis=2, keepdims=True)).sum(axis=0)
            scores = 0.999 * votes + 0.001 * scores  # the mean breaks ties
        return np.asarray(scores)

    def fuse_values(self, values: Array) -> Array:
        """Combine `values` of shape (member, row, dimension) into shape (row, dimension)."""
        weights = np.array(self.weights)[:, None]
        if self.method == "vote":
            return _compute_weighted_median(values, weights)
        return np.asarray((weights * values).sum(axis=0) + self.offsets)


def fit_class_fusion(probabilities: Array, gold: Array, prior_exponent: float) -> Fusion:
    """Fit the non-negative member weights and the class biases that minimize the log loss.

    Args:
        probabilities: The members' predictions, of shape (member, clip, class).
        gold: The class index of each clip.
        prior_exponent: Each class's weight in the loss is its frequency to this power.
    """
    from scipy.optimize import minimize

    member_count, _, class_count = probabilities.shape
    log_probabilities = _to_log_probabilities(probabilities)
    targets = compute_balanced_targets(gold, class_count, prior_exponent)
    penalties = np.repeat([CLASS_L2_PENALTY, 10 * CLASS_L2_PENALTY], [member_count, class_count])

    def compute_loss_and_gradient(params: Array) -> tuple[float, Array]:
        """Evaluate the penalized log loss at `params`: the weights, then the biases."""
        weights, biases = params[:member_count], params[member_count:]
        fused = log_softmax(np.einsum("m,mnk->nk", weights, log_probabilities) + biases)
        logit_gradient = np.exp(fused) * targets.sum(axis=1, keepdims=True) - targets
        weight_gradient = np.einsum("nk,mnk->m", logit_gradient, log_probabilities)
        gradient = np.r_[weight_gradient, logit_gradient.sum(axis=0)]
        return -(targets * fused).sum() + penalties @ params**2, gradient + 2 * penalties * params

    # A class without gold labels keeps a bias of 0.
    class_counts = np.bincount(gold, minlength=class_count)
    bias_bounds = [(None, None) if count else (0, 0) for count in class_counts]
    best_params = minimize(
        compute_loss_and_gradient,
        np.r_[np.full(member_count, 1 / member_count), np.zeros(class_count)],
        jac=True,
        method="L-BFGS-B",
        bounds=[(0, None)] * member_count + bias_bounds,
    ).x.tolist()
    weights = [[weight] * class_count for weight in best_params[:member_count]]
    return Fusion(method="learned", weights=weights, offsets=best_params[member_count:])


def fit_value_fusion(values: Array, gold: Array, *, match_variance: bool) -> Fusion:
    """Fit non-negative ridge weights for each dimension, and an offset to the gold mean.

    Args:
        values: The members' predictions, of shape (member, row, dimension).
        gold: Of shape (row, dimension). NaN entries are ignored.
        match_variance: Scale the weights so that the fused values have the gold variance.
    """
    weights_by_dimension, offsets = [], []
    for dimension, gold_column in enumerate(gold.T):
        is_rated = ~np.isnan(gold_column)
        weights, offset = _fit_dimension_weights(
            values[:, is_rated, dimension].T, gold_column[is_rated], match_variance
        )
        weights_by_dimension.append(weights)
        offsets.append(offset)
    return Fusion(
        method="learned", weights=np.array(weights_by_dimension).T.tolist(), offsets=offsets
    )


def _fit_dimension_weights(values: Array, gold: Array, match_variance: bool) -> tuple[Array, float]:
    """Return the member weights and the offset that map `values` (row, member) to `gold` (row,)."""
    from scipy.optimize import nnls

    if len(gold) < 2:
        return np.full(values.shape[1], 1 / values.shape[1]), 0
    centered = values - values.mean(axis=0)
    gram = centered.T @ centered / len(gold)
    cholesky = np.linalg.cholesky(gram + np.diag(VALUE_L2_PENALTY * np.diag(gram) + 1e-12))
    weights = nnls(cholesky.T, np.linalg.solve(cholesky, centered.T @ gold / len(gold)))[0]
    if match_variance:
        weights *= compute_variance_scale(gold.std(), float(weights @ gram @ weights) ** 0.5)
    return weights, float(gold.mean() - values.mean(axis=0) @ weights)


def _compute_weighted_median(values: Array, weights: Array) -> Array:
    """Return the median over axis 0, for `weights` that sum to 1 along it.

    Where the weights split evenly, the median is halfway between two values.
    """
    order = values.argsort(axis=0)
    sorted_weights = np.take_along_axis(np.broadcast_to(weights, values.shape), order, axis=0)
    cumulative_weights = sorted_weights.cumsum(axis=0)
    median_indices = np.stack(
        [(cumulative_weights > threshold).argmax(axis=0) for threshold in (0.5 - 1e-9, 0.5 + 1e-9)]
    )
    medians = np.take_along_axis(np.sort(values, axis=0), median_indices, axis=0)
    return np.asarray(medians.mean(axis=0))


def _to_log_probabilities(probabilities: Array) -> Array:
    """Return the logarithm of `probabilities`, clipped below at `MIN_PROBABILITY`."""
    return np.asarray(np.log(np.maximum(probabilities, MIN_PROBABILITY)))
