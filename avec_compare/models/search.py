"""The hyperparameter search of all models that have one.

Unlike `GridSearchCV`, it shares one Gram matrix among all folds and values of C, and scores the
pooled out-of-fold outputs, on which a calibration can be fitted.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, cast

import numpy as np

from avec_compare.evaluation.folds import assign_folds
from avec_compare.io.arrays import Array
from avec_compare.models.estimators import (
    Estimator,
    HeadEstimator,
    Params,
    PathEstimator,
    copy_estimator,
)
from avec_compare.models.feature_matrix import FeatureMatrix

type Split = tuple[Array, Array]
"""The row indices to train on, and those to validate on."""


class Splitter(Protocol):
    """A scikit-learn cross-validation splitter, such as `GroupKFold`."""

    def split(self, X: Array, y: Array, groups: Array | None) -> Iterable[Split]:
        """Yield the training and validation indices of each split."""


@dataclass(frozen=True)
class DevelSplitter:
    """Validates on devel, the rows from `train_count` on, and then on folds of the training groups.

    The model of each training fold learns from all other rows, including devel.
    """

    train_count: int
    fold_count: int = 0

    def split(self, X: Array, y: Array, groups: Array | None) -> Iterator[Split]:
        """Yield the split of train against devel, and then one for each of `fold_count` folds."""
        indices = np.arange(len(X))
        yield indices[: self.train_count], indices[self.train_count :]
        if self.fold_count and groups is not None:
            folds = assign_folds(groups[: self.train_count].tolist(), self.fold_count)
            for fold in np.unique(folds):
                fold_indices = np.flatnonzero(folds == fold)
                yield np.delete(indices, fold_indices), fold_indices


@dataclass(frozen=True, eq=False)
class SearchResult[E, S]:
    """The outcome of `search_hyperparameters`. A candidate is an element of `param_grid`."""

    param_grid: Sequence[Params]
    estimators: list[list[E]]
    """The fitted estimators, by split and candidate."""
    outputs: list[Array]
    """Each candidate's out-of-fold outputs, in the order of the rows."""
    scores: list[S]
    """What `scorer` returned for each candidate."""
    preferences: Array
    """From `selection_rule`: shape (candidate_count,) or (candidate_count, target_count)."""

    @property
    def best_indices(self) -> list[int]:
        """The first most preferred candidate: one index, or one for each target."""
        return [int(index) for index in np.atleast_1d(self.preferences.argmax(axis=0))]


def create_c_grid(c_values: Iterable[float]) -> list[Params]:
    """Return a parameter grid of the distinct `c_values`, in ascending order."""
    return [{"C": c} for c in sorted(set(c_values))]


def search_hyperparameters[E: Estimator, S](
    estimator: E,
    data: FeatureMatrix,
    cv: Splitter,
    scorer: Callable[[Array, Array], S],
    selection_rule: Callable[[list[S]], Array] = np.array,
    *,
    param_grid: Sequence[Params],
) -> SearchResult[E, S]:
    """Cross-validate `estimator` with each element of `param_grid`, and rank those candidates.

    Args:
        estimator: An unfitted estimator, which is left unchanged. Its `fit_path` is used if it has
            one and the grid sets only `C`.
        data: The rows to split.
        cv: Any scikit-learn splitter.
        scorer: Evaluates a candidate from its out-of-fold outputs and their ascending row indices.
            The outputs are those of `head_.predict` for a `HeadEstimator`, or else of `predict`.
        selection_rule: Turns the candidates' scores into preferences, of which the greatest wins.
        param_grid: The candidates' hyperparameters.
    """
    splits = list(cv.split(data.X, data.y, data.groups))
    estimators = fit_candidates(estimator, data, param_grid, [train for train, _ in splits])
    outputs_by_split = []
    for (_, validation_indices), candidates in zip(splits, estimators, strict=True):
        X = _take_rows(data.X, validation_indices)
        outputs_by_split.append([_compute_outputs(candidate, X) for candidate in candidates])
    row_indices = np.concatenate([validation_indices for _, validation_indices in splits])
    order = np.argsort(row_indices, kind="stable")
    outputs = [np.concatenate(parts)[order] for parts in zip(*outputs_by_split, strict=True)]
    scores = [scorer(candidate_outputs, row_indices[order]) for candidate_outputs in outputs]
    return SearchResult(param_grid, estimators, outputs, scores, selection_rule(scores))


def fit_candidates[E: Estimator](
    estimator: E, data: FeatureMatrix, param_grid: Sequence[Params], train_sets: Sequence[Array]
) -> list[list[E]]:
    """Return fitted copies of `estimator`, by `train_sets` (row indices) and by `param_grid`."""
    is_c_path = all(params.keys() == {"C"} for params in param_grid)
    if is_c_path and isinstance(estimator, PathEstimator):
        c_values = [cast(float, params["C"]) for params in param_grid]
        return cast(list[list[E]], _fit_paths(estimator, data, c_values, train_sets))
    estimators = []
    for indices in train_sets:
        X = _take_rows(data.X, indices)
        fit_params = {}
        if data.sample_weight is not None:
            fit_params["sample_weight"] = data.sample_weight[indices]
        candidates = [copy_estimator(estimator, params) for params in param_grid]
        y = data.y[indices]
        estimators.append([candidate.fit(X, y, **fit_params) for candidate in candidates])
    return estimators


def _fit_paths[E: PathEstimator](
    estimator: E, data: FeatureMatrix, c_values: Sequence[float], train_sets: Sequence[Array]
) -> list[list[E]]:
    """Return the path of each training set, whose rows are selected by weight and not copied."""
    row_count = max(indices.max() for indices in train_sets) + 1  # later rows are only validated
    X = data.X[:row_count]
    gram = estimator.precompute_gram(X)
    paths = []
    for indices in train_sets:
        sample_weight = np.bincount(indices, minlength=row_count).astype(np.float64)
        if data.sample_weight is not None:
            sample_weight *= data.sample_weight[:row_count]
        paths.append(estimator.fit_path(X, data.y[:row_count], c_values, sample_weight, gram))
    return paths


def _compute_outputs(estimator: Estimator, X: Array) -> Array:
    """Return the outputs of the fitted estimator's head, or its predictions if it has no head."""
    if isinstance(estimator, HeadEstimator):
        return estimator.head_.predict(X)
    return estimator.predict(X)


def _take_rows(X: Array, indices: Array) -> Array:
    """Return `X[indices]`, as a view if the indices are consecutive."""
    if len(indices) and (np.diff(indices) == 1).all():
        return X[indices[0] : indices[-1] + 1]
    return np.asarray(X[indices])
