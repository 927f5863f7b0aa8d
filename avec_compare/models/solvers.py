"""Solvers that fit linear functions for several values of C from one Gram matrix.

C weights the loss against the squared norm of the weights: a small C is a strong penalty.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from avec_compare.io.arrays import Array
from avec_compare.models.heads import LinearHead

type SklearnFactory = Callable[..., Any]
"""A scikit-learn estimator class, which is untyped."""

MAX_GRAM_ROWS = 14_000
"""The most rows whose Gram matrix is kept in memory: 1.6 GB."""
CHUNK_ROWS = 2048
SVR_EPSILON = 0.1


def compute_row_gram(X: Array) -> Array | None:
    """Return `X @ X.T` in float64, or None if `X.T @ X` is cheaper or alone fits in memory."""
    row_count, feature_count = X.shape
    if row_count > min(4 / 3 * feature_count, max(MAX_GRAM_ROWS, feature_count)):
        return None
    X = X.astype(np.float64)
    return np.asarray(X @ X.T)


def solve_ridge(
    X: Array,
    y: Array,
    c_values: Sequence[float],
    sample_weight: Array | None = None,
    row_gram: Array | None = None,
) -> list[LinearHead]:
    """Return a float32 ridge regression with an intercept for each of `c_values`.

    Args:
        X: Features, shape (row_count, feature_count).
        y: Targets, shape (row_count, target_count).
        c_values: The inverse penalties.
        sample_weight: Shape (row_count,). A weight of 0 excludes a row without copying `X`.
        row_gram: The result of `compute_row_gram(X)`, which all folds can share.
    """
    if sample_weight is None:
        sample_weight = np.ones(len(X))
    if row_gram is None:
        row_gram = compute_row_gram(X)
    if row_gram is None:
        heads = _solve_primal_ridge(X, y, c_values, sample_weight)
    else:
        heads = _solve_dual_ridge(X, y, c_values, sample_weight, row_gram)
    return [
        LinearHead(head.weights.astype(np.float32), head.bias.astype(np.float32)) for head in heads
    ]


def _solve_dual_ridge(
    X: Array, y: Array, c_values: Sequence[float], sample_weight: Array, row_gram: Array
) -> list[LinearHead]:
    """Return the ridge regression for each C from the Gram matrix of the rows."""
    indices = np.flatnonzero(sample_weight)
    targets_and_ones = np.c_[y[indices], np.ones(len(indices))]
    dual_coefficients = []
    biases = []
    for c in c_values:
        penalties = 1 / sample_weight[indices] / c
        solution = _solve_penalized(row_gram[np.ix_(indices, indices)], penalties, targets_and_ones)
        bias = solution[:, :-1].sum(axis=0) / solution[:, -1].sum()
        biases.append(bias)
        dual_coefficients.append(solution[:, :-1] - solution[:, -1:] * bias)
    weights = np.hsplit(X[indices].T @ np.hstack(dual_coefficients), len(c_values))
    return list(map(LinearHead, weights, biases, strict=True))


def _solve_primal_ridge(
    X: Array, y: Array, c_values: Sequence[float], sample_weight: Array
) -> list[LinearHead]:
    """Return the ridge regression for each C from the features' Gram matrix, summed in chunks."""
    from scipy.linalg.blas import dsyrk

    indices = np.flatnonzero(sample_weight)
    chunks = np.array_split(indices, math.ceil(len(indices) / CHUNK_ROWS))
    feature_mean = sum(sample_weight[chunk] @ X[chunk] for chunk in chunks) / sample_weight.sum()
    target_mean = sample_weight @ y / sample_weight.sum()
    gram = np.zeros((X.shape[1], X.shape[1]))
    cross_products = np.zeros((X.shape[1], y.shape[1]))
    for chunk in chunks:
        root_weights = np.sqrt(sample_weight[chunk])[:, None]
        rows = X[chunk] - feature_mean
        rows *= root_weights
        dsyrk(1, rows.T, 1, gram.T, lower=True, overwrite_c=True)  # gram += rows.T @ rows
        cross_products += rows.T @ ((y[chunk] - target_mean) * root_weights)
    path = [_solve_penalized(gram.copy(), 1 / c, cross_products) for c in c_values]
    return [LinearHead(weights, target_mean - feature_mean @ weights) for weights in path]


def _solve_penalized(gram: Array, penalties: Array | float, right_side: Array) -> Array:
    """Solve `(gram + diag(penalties)) @ x = right_side` from the upper half; overwrite `gram`."""
    from scipy.linalg import cho_factor, cho_solve

    np.fill_diagonal(gram, gram.diagonal() + penalties)
    # The transpose is in LAPACK's memory order, so it is factorized in place.
    factor = cho_factor(gram.T, lower=True, overwrite_a=True, check_finite=False)
    return np.asarray(cho_solve(factor, right_side, check_finite=False))


def solve_pairwise_svm(
    X: Array, class_weights: Array, c_values: Sequence[float], seed: int
) -> list[LinearHead]:
    """Return for each C a linear SVM for each pair of classes, positive for the first class.

    Args:
        X: Features, shape (row_count, feature_count).
        class_weights: The weight of each row as each class, shape (row_count, class_count).
        c_values: The inverse penalties, preferably ascending.
        seed: Seed of the gradient descent that solves a pair of over `MAX_GRAM_ROWS` rows.
    """
    from sklearn.linear_model import SGDClassifier
    from sklearn.svm import SVC

    class_indices = [np.flatnonzero(column) for column in class_weights.T]
    within_class_grams: dict[int, Array] = {}

    def solve_pair(first: int, second: int) -> LinearHead:
        """Return the SVM of two classes, with an output for each C."""
        rows = X[np.r_[class_indices[first], class_indices[second]]]
        pair_weights = class_weights[:, [first, second]].T
        sample_weight = pair_weights[pair_weights > 0]
        first_count = len(class_indices[first])
        is_first = np.arange(len(rows)) < first_count
        if len(rows) > MAX_GRAM_ROWS:
            create_sgd = partial(SGDClassifier, random_state=seed)
            return _solve_by_sgd(create_sgd, rows, is_first, c_values, sample_weight, max_step=0.2)
        first_rows, second_rows = np.split(rows, [first_count])
        for label, class_rows in ((first, first_rows), (second, second_rows)):
            if label not in within_class_grams:
                within_class_grams[label] = class_rows @ class_rows.T
        cross_gram = first_rows @ second_rows.T
        gram = np.empty((len(rows), len(rows)))
        np.concatenate([within_class_grams[first], cross_gram], axis=1, out=gram[:first_count])
        np.concatenate([cross_gram.T, within_class_grams[second]], axis=1, out=gram[first_count:])
        return _solve_by_libsvm(SVC, gram, rows, is_first, c_values, sample_weight)

    pairs = list(combinations(range(len(class_indices)), 2))
    weights = np.zeros((len(c_values), X.shape[1], len(pairs)), np.float32)
    biases = np.zeros((len(c_values), len(pairs)), np.float32)
    for pair_index, (first, second) in enumerate(pairs):
        if len(class_indices[first]) and len(class_indices[second]):
            path = solve_pair(first, second)
            weights[..., pair_index] = path.weights.T
            biases[:, pair_index] = path.bias
    return list(map(LinearHead, weights, biases, strict=True))


def solve_svr(
    X: Array, y: Array, c_values: Sequence[float], sample_weight: Array, seed: int
) -> list[LinearHead]:
    """Return for each C a linear SVR of each column of `y`, with the tube `SVR_EPSILON`.

    Rows whose `sample_weight` is 0 are excluded. `seed` is that of the gradient descent that
    solves over `MAX_GRAM_ROWS` rows.
    """
    from sklearn.linear_model import SGDRegressor
    from sklearn.svm import SVR

    if not (row_mask := sample_weight > 0).all():
        X, y, sample_weight = X[row_mask], y[row_mask], sample_weight[row_mask]
    if len(X) > MAX_GRAM_ROWS:
        create_sgd = partial(
            SGDRegressor, "epsilon_insensitive", epsilon=SVR_EPSILON, random_state=seed
        )
        solve = partial(_solve_by_sgd, create_sgd, max_step=0.1)
    else:
        gram = (X @ X.T).astype(np.float64)
        solve = partial(_solve_by_libsvm, partial(SVR, epsilon=SVR_EPSILON), gram)
    paths = [solve(X, column, c_values, sample_weight) for column in y.T]
    weights = np.stack([path.weights.T for path in paths], axis=-1)
    biases = np.column_stack([path.bias for path in paths])
    return list(map(LinearHead, weights, biases, strict=True))


def _solve_by_libsvm(
    create_svm: SklearnFactory,
    gram: Array,
    X: Array,
    y: Array,
    c_values: Sequence[float],
    sample_weight: Array,
) -> LinearHead:
    """Return the exact SVC or SVR of one target from `gram = X @ X.T`, an output for each C."""
    from sklearn import config_context

    dual_coefficients = np.zeros((len(c_values), len(X)), np.float32)
    biases = []
    is_at_bound = True
    solved_c = 0.0
    for coefficients, c in zip(dual_coefficients, c_values, strict=True):
        # Once no coefficient reaches its bound, a larger C has the same solution.
        if is_at_bound or c < solved_c:
            with config_context(assume_finite=True):
                svm = create_svm(C=c, kernel="precomputed").fit(gram, y, sample_weight)
            bounds = 0.999 * c * sample_weight[svm.support_]
            is_at_bound = bool((np.abs(svm.dual_coef_[0]) >= bounds).any())
            solved_c = c
        coefficients[svm.support_] = svm.dual_coef_[0]
        biases.append(svm.intercept_[0])
    return LinearHead((dual_coefficients @ X).T, np.array(biases))


def _solve_by_sgd(
    create_sgd: SklearnFactory,
    X: Array,
    y: Array,
    c_values: Sequence[float],
    sample_weight: Array,
    max_step: float,
) -> LinearHead:
    """Return an approximate SVM of one target by averaged gradient descent, an output for each C.

    `max_step` is how far one update may move an output.
    """
    from joblib import Parallel, delayed

    def fit_for_c(c: float) -> object:
        """Return the fitted scikit-learn estimator for one C."""
        sgd = create_sgd(
            alpha=1 / (c * sample_weight.sum()),
            learning_rate="constant",
            eta0=min(max_step / X.shape[1], c * sample_weight.mean()),
            average=2 * len(X),
            max_iter=8,
            tol=None,
        )
        return sgd.fit(X, y, sample_weight=sample_weight / sample_weight.mean())

    path = Parallel(-1, backend="threading")(map(delayed(fit_for_c), c_values))
    return LinearHead(
        np.column_stack([sgd.coef_.ravel() for sgd in path]),
        np.array([sgd.intercept_[0] for sgd in path]),
    )
