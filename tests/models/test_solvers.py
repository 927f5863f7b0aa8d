"""The solvers agree with scikit-learn."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.svm import SVC

from avec_compare.models import solvers
from avec_compare.models.solvers import solve_pairwise_svm, solve_ridge


def assert_head_matches(head, expected):
    np.testing.assert_allclose(head.weights, expected.coef_.T, atol=1e-5)
    np.testing.assert_allclose(head.bias, expected.intercept_, atol=1e-5)


@pytest.mark.parametrize("shape", [(40, 7), (7, 40)])
def test_ridge_matches_scikit_learn(shape, monkeypatch):
    monkeypatch.setattr(solvers, "CHUNK_ROWS", 16)
    rng = np.random.default_rng(0)
    X = rng.normal(3, size=shape)
    y = rng.normal(size=(len(X), 2))
    sample_weight = rng.uniform(1, 4, len(X))
    c_values = 0.01, 1
    for c, head in zip(c_values, solve_ridge(X, y, c_values, sample_weight), strict=True):
        assert_head_matches(head, Ridge(1 / c).fit(X, y, sample_weight))


@pytest.mark.parametrize("feature_count", [7, 60])
def test_ridge_excludes_rows_of_zero_weight(feature_count):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, feature_count))
    y = rng.normal(size=(40, 2))
    sample_weight = np.r_[np.zeros(10), rng.uniform(1, 4, 30)]
    (head,) = solve_ridge(X, y, [0.1], sample_weight, solvers.compute_row_gram(X))
    assert_head_matches(head, Ridge(10).fit(X[10:], y[10:], sample_weight[10:]))


@pytest.fixture
def blobs():
    """Features, and each row's weight as each of two classes."""
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=600)
    X = (rng.normal(size=(600, 30)) + 0.4 * labels[:, None]).astype(np.float32)
    return X, np.diag([1.0, 3.0])[labels]


def test_svm_on_weighted_rows_matches_svm_on_repeated_rows(blobs):
    X, class_weights = blobs
    rows = np.repeat(np.arange(len(X)), class_weights.sum(axis=1).astype(int))
    c_values = 1e-3, 0.1
    for c, head in zip(c_values, solve_pairwise_svm(*blobs, c_values, 0), strict=True):
        expected = SVC(C=c, kernel="linear").fit(X[rows], class_weights.argmax(axis=1)[rows])
        np.testing.assert_allclose(head.weights.T, -expected.coef_, atol=5e-3)


def test_svm_by_gradient_descent_approximates_the_exact_svm(blobs, monkeypatch):
    (exact,) = solve_pairwise_svm(*blobs, [1e-3], 0)
    monkeypatch.setattr(solvers, "MAX_GRAM_ROWS", 100)
    (approximate,) = solve_pairwise_svm(*blobs, [1e-3], 0)
    _, from_path, _ = solve_pairwise_svm(*blobs, [1e-5, 1e-3, 0.1], 0)
    np.testing.assert_array_equal(approximate.weights, from_path.weights)
    assert not np.array_equal(exact.weights, approximate.weights)
    X, _ = blobs
    assert np.mean((exact.predict(X) > 0) == (approximate.predict(X) > 0)) > 0.96
