"""Calibration of class scores to probabilities under equal priors, which UAR assumes."""

from bisect import bisect_left

import numpy as np

from avec_compare.io.arrays import Array


def log_softmax(logits: Array) -> Array:
    """Return log probabilities along the last axis.

    Equal to `scipy.special.log_softmax`, whose import would slow `predict` by a third.
    """
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))


def compute_balanced_targets(gold: Array, class_count: int, prior_exponent: float = 0) -> Array:
    """Return weighted soft labels for a log loss, of shape (clip, class) and with sum 1.

    The labels of a class of n clips are smoothed to (n + 1) / (n + 2), as in Platt scaling, so that
    a few correctly classified clips do not yield probabilities of 1.

    Args:
        gold: The class index of each clip.
        class_count: The number of classes.
        prior_exponent: Each class's total weight is its clip count to this power; 0 balances the
            classes.
    """
    class_counts = np.bincount(gold, minlength=class_count)
    class_sizes = class_counts[gold][:, None]
    smoothing = (class_counts > 0) / np.count_nonzero(class_counts) / (class_sizes + 2)
    soft_labels = np.eye(class_count)[gold] * (class_sizes + 1) / (class_sizes + 2) + smoothing
    targets = soft_labels / class_sizes ** (1 - prior_exponent)
    return np.asarray(targets / targets.sum())


def fit_inverse_temperature(logits: Array, gold: Array) -> float:
    """Return the positive factor on `logits` that minimizes the class-balanced log loss.

    Args:
        logits: Class scores, of shape (clip, class).
        gold: The class index of each clip.
    """
    targets = compute_balanced_targets(gold, logits.shape[1])
    factors = np.geomspace(0.01, 100, 161) / (float(logits.std(axis=1).mean()) or 1)

    def compute_loss(index: int) -> float:
        """Return the log loss with `factors[index]`."""
        return float(-(targets * log_softmax(factors[index] * logits)).sum())

    # The loss is convex, so its minimum is where it first stops decreasing.
    best_index = bisect_left(
        range(len(factors) - 1),
        True,
        key=lambda index: compute_loss(index + 1) >= compute_loss(index),
    )
    return float(factors[best_index])
