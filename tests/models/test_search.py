"""The hyperparameter search, with scikit-learn's splitters and estimators."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, cross_val_predict

from avec_compare.models import solvers
from avec_compare.models.feature_matrix import FeatureMatrix
from avec_compare.models.linear_estimators import RidgeRegressor
from avec_compare.models.search import DevelSplitter, create_c_grid, search_hyperparameters

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 50))
Y = np.column_stack([X[:, 0] + X[:, 1], RNG.normal(size=60)])
DATA = FeatureMatrix(X, Y, groups=np.array([f"s{row % 6}" for row in range(60)]))
C_VALUES = 1e-4, 1.0


def compute_negative_errors(outputs, row_indices):
    return -((outputs - Y[row_indices]) ** 2).mean(axis=0)


def search_ridge(cv):
    param_grid = create_c_grid(C_VALUES)
    return search_hyperparameters(
        RidgeRegressor(), DATA, cv, compute_negative_errors, param_grid=param_grid
    )


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
@pytest.mark.parametrize("cv", [GroupKFold(3), KFold(4, shuffle=True, random_state=0)])
def test_out_of_fold_outputs_match_cross_val_predict(cv):
    result = search_ridge(cv)
    for c, outputs in zip(C_VALUES, result.outputs, strict=True):
        expected = cross_val_predict(Ridge(1 / c), X, Y, groups=DATA.groups, cv=cv)
        np.testing.assert_allclose(outputs, expected, atol=1e-5)
    assert result.best_indices == [1, 0]


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_estimator_without_fit_path_gives_the_same_scores_on_overlapping_splits():
    cv = ShuffleSplit(4, test_size=0.4, random_state=0)
    estimator = Ridge()
    param_grid = [{"alpha": 1 / c} for c in C_VALUES]
    result = search_hyperparameters(
        estimator, DATA, cv, compute_negative_errors, param_grid=param_grid
    )
    np.testing.assert_allclose(result.scores, search_ridge(cv).scores, atol=1e-5)
    assert vars(estimator) == vars(Ridge())


@pytest.mark.parametrize(("fold_count", "expected_rows"), [(0, 45), (3, 60)])
def test_one_gram_matrix_of_the_training_rows_serves_all_fits(
    monkeypatch, fold_count, expected_rows
):
    compute_row_gram = solvers.compute_row_gram
    row_counts = []

    def record_call(rows):
        row_counts.append(len(rows))
        return compute_row_gram(rows)

    monkeypatch.setattr(solvers, "compute_row_gram", record_call)
    result = search_ridge(DevelSplitter(45, fold_count))
    assert row_counts == [expected_rows]
    assert len(result.estimators) == 1 + fold_count
