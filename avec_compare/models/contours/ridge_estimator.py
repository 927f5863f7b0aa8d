"""A ridge regression that gives each step a value, and a filter that makes a contour of those."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from avec_compare.evaluation.folds import assign_folds
from avec_compare.evaluation.metrics import ValueMetric
from avec_compare.evaluation.scaling import MIN_STD, compute_variance_scale
from avec_compare.io.arrays import Array, Arrays
from avec_compare.models.contours.estimator import (
    FitResult,
    SequenceData,
    SequenceEstimator,
    SequenceFunction,
    SequenceRegressor,
)
from avec_compare.models.contours.smoothing import compute_filter_terms, pool_speech
from avec_compare.models.feature_matrix import FeatureMatrix
from avec_compare.models.heads import LinearHead
from avec_compare.models.linear_estimators import RidgeRegressor
from avec_compare.models.scaling import ScalerState
from avec_compare.models.search import Split, create_c_grid, fit_candidates, search_hyperparameters

TRAINING_STRIDE = 5
"""Pooled inputs change so slowly that training on every fifth step loses nothing."""
FOLD_COUNT = 5
CANDIDATE_PAUSE_LEVELS = sorted(np.linspace(-2, 2, 17), key=abs)
"""The values to which a contour may decay in pauses, as z-scores of the regression's outputs."""


@dataclass(frozen=True, eq=False)
class TemporalFilter:
    """A weighted sum of the terms of `compute_filter_terms`."""

    weights: Array
    """Non-negative, shape (term_count, 1)."""
    pause_level: Array
    """The scalar to which the regression's outputs decay outside the turns."""
    offset: Array


@dataclass(frozen=True, eq=False, kw_only=True)
class FilteredRidge(SequenceRegressor):
    """A linear function of each step's features, and a filter of its outputs over time."""

    head: LinearHead
    temporal_filter: TemporalFilter | None
    """None in runs of format 1."""
    time_constant: float

    def predict(self, inputs: Array) -> Array:
        """Return one recording's outputs, shape (step_count, 1)."""
        if self.temporal_filter is None:
            return self.predict_unfiltered(inputs)
        head = LinearHead(self.head.weights, self.head.bias - self.temporal_filter.pause_level)
        terms = _compute_output_terms(head, inputs, self.time_constant)
        return np.asarray(terms @ self.temporal_filter.weights + self.temporal_filter.offset)

    def predict_unfiltered(self, inputs: Array) -> Array:
        """Return the regression of the pooled speech, which is a z-score for held-out speakers."""
        values = np.hstack([inputs[:, :-1] @ self.head.weights, inputs[:, -1:]])
        return np.asarray(pool_speech(values, self.time_constant) + self.head.bias)

    def create_function(self, cache_directory: Path) -> SequenceFunction:
        return lambda inputs: list(map(self.predict, inputs))

    def get_feature_weights(self) -> Array:
        return self.head.weights

    def to_arrays(self) -> Arrays:
        arrays = self.head.to_arrays()
        if self.temporal_filter:
            arrays["filter"] = self.temporal_filter.weights
            arrays["rest"] = self.temporal_filter.pause_level
            arrays["offset"] = self.temporal_filter.offset
        return arrays


class _AveragedRidge(NamedTuple):
    """The mean of several ridge solutions, with and without each fold."""

    fold_heads: list[LinearHead]
    """For each fold, the regression that was fitted without it."""
    head: LinearHead
    """Fitted on all rows."""
    c_values: list[float]
    """Those whose solutions are averaged."""


@dataclass(frozen=True, kw_only=True)
class FilteredRidgeEstimator(SequenceEstimator):
    """Selects C and fits the filter on predictions for held-out speakers, and not on devel."""

    c_values: Sequence[float]
    time_constant: float
    """Of the pooling, in seconds."""

    def build_inputs(self, features: Array, turn_mask: Array | None) -> Array:
        """Return the features, set to 0 outside the turns, followed by the turn mask."""
        if turn_mask is None:
            turn_mask = np.ones_like(features[:, :1])
        return np.hstack([features * turn_mask, turn_mask])

    def fit(self, data: SequenceData) -> list[FitResult]:
        targets = [_average_blocks(recording_targets) for recording_targets in data.targets]
        rated_rows = [np.flatnonzero(~np.isnan(block_means[:, 0])) for block_means in targets]
        row_counts = [len(rows) for rows in rated_rows]
        boundaries = np.cumsum(row_counts)[:-1]
        X = np.empty((sum(row_counts), data.inputs[0].shape[1] - 1), np.float32)
        for out, inputs, rows in zip(np.split(X, boundaries), data.inputs, rated_rows, strict=True):
            out[:] = pool_speech(inputs, self.time_constant, TRAINING_STRIDE)[rows]
        y = np.concatenate([means[rows] for means, rows in zip(targets, rated_rows, strict=True)])
        folds = _assign_row_folds(np.repeat(data.groups, row_counts).tolist())
        ridge = self._fit_averaged_ridge(FeatureMatrix(X, y, groups=folds), data.metric)

        output_terms = []
        mask_terms = []
        recordings = zip(data.inputs, rated_rows, np.split(folds, boundaries), strict=True)
        for inputs, rows, row_folds in recordings:
            terms_by_fold = {
                fold: _average_blocks(
                    _compute_output_terms(ridge.fold_heads[fold], inputs, self.time_constant)
                )
                for fold in set(row_folds)
            }
            output_terms += [
                terms_by_fold[fold][row] for fold, row in zip(row_folds, rows, strict=True)
            ]
            turn_mask = inputs[:, -1:]
            terms = compute_filter_terms(turn_mask, turn_mask, self.time_constant)
            mask_terms.append(_average_blocks(terms)[rows])
        regressor = FilteredRidge(
            head=ridge.head,
            temporal_filter=_fit_filter(
                np.array(output_terms), np.vstack(mask_terms), y[:, 0], data.metric
            ),
            time_constant=self.time_constant,
        )
        return [FitResult(regressor, {"C": ridge.c_values})]

    def load_regressor(self, arrays: Arrays) -> FilteredRidge:
        temporal_filter = None
        if "filter" in arrays:
            temporal_filter = TemporalFilter(arrays["filter"], arrays["rest"], arrays["offset"])
        return FilteredRidge(
            head=LinearHead.from_arrays(arrays),
            temporal_filter=temporal_filter,
            time_constant=self.time_constant,
        )

    def _fit_averaged_ridge(self, data: FeatureMatrix, metric: ValueMetric) -> _AveragedRidge:
        """Return the mean of the selected ridge solutions, scaled to held-out z-scores.

        `data.groups` has each row's fold. `data.X` is standardized in place, because pooling
        narrows the features unevenly; the returned heads apply to the original features.
        """
        scaler = ScalerState.fit(np.array_split(data.X, len(data.X) // 4096 + 1))
        scaler.transform(data.X, out=data.X)
        y = data.y[:, 0]
        fold_masks = [data.groups == fold for fold in np.unique(cast(Array, data.groups))]

        def score_folds(outputs: Array, row_indices: Array) -> Array:
            """Return each fold's signed score of the out-of-fold outputs, rescaled together."""
            values = outputs[:, 0].astype(np.float64)
            values = (values - values.mean()) * _fit_output_scale(values, y, metric) + y.mean()
            return np.nan_to_num(
                [metric.to_signed_score(metric(y[mask], values[mask])) for mask in fold_masks]
            )

        estimator = _InterceptFreeRidge()
        param_grid = create_c_grid(self.c_values)
        result = search_hyperparameters(
            estimator,
            data,
            _FoldSplitter(),
            score_folds,
            select_within_standard_error,
            param_grid=param_grid,
        )
        all_rows = np.arange(len(data.X))
        paths = result.estimators + fit_candidates(estimator, data, param_grid, [all_rows])
        path_weights = np.array(
            [np.hstack([cast(LinearHead, ridge.head_).weights for ridge in path]) for path in paths]
        )
        outputs = np.hstack(result.outputs, dtype=np.float64)
        mixing_weights = result.preferences / ScalerState.fit([outputs]).scale
        output_scaler = ScalerState.fit([outputs @ mixing_weights[:, None]])
        weights = path_weights @ mixing_weights / output_scaler.scale
        biases = -output_scaler.mean / output_scaler.scale - weights @ (scaler.mean / scaler.scale)
        *fold_heads, head = map(
            LinearHead,
            (weights / scaler.scale)[..., None].astype(np.float32),
            biases[:, None].astype(np.float32),
            strict=True,
        )
        c_values = np.compress(result.preferences, sorted(set(self.c_values))).tolist()
        return _AveragedRidge(fold_heads, head, c_values)


class _InterceptFreeRidge(RidgeRegressor):
    """Drops the intercept, which differs by fold and would dominate a strongly shrunk output."""

    def _solve(
        self,
        X: Array,
        y: Array,
        c_values: Sequence[float],
        sample_weight: Array,
        gram: Array | None,
    ) -> Sequence[LinearHead]:
        heads = super()._solve(X, y, c_values, sample_weight, gram)
        return [LinearHead(head.weights, np.zeros_like(head.bias)) for head in heads]


class _FoldSplitter:
    """Leaves one group out. With only one group, it trains and validates on all rows."""

    def split(self, X: Array, y: Array, groups: Array | None) -> Iterator[Split]:
        """Yield the training and validation indices for each group, in ascending order."""
        for fold in np.unique(cast(Array, groups)):
            is_held_out = groups == fold
            train_mask = is_held_out if is_held_out.all() else ~is_held_out
            yield np.flatnonzero(train_mask), np.flatnonzero(is_held_out)


def select_within_standard_error(fold_scores: list[Array]) -> Array:
    """Return a mask of the best candidate, and of all earlier ones within its standard error.

    `fold_scores` has each candidate's signed scores by fold, from the strongest penalty on.
    Speakers of one language favor a weaker penalty than transfers to another.
    """
    means = np.mean(fold_scores, axis=1)
    best_index = int(means.argmax())
    best_scores = fold_scores[best_index]
    standard_error = best_scores.std() / np.sqrt(max(len(best_scores) - 1, 1))
    is_close = means >= means[best_index] - standard_error
    return np.asarray(is_close & (np.arange(len(means)) <= best_index))


def _compute_output_terms(head: LinearHead, inputs: Array, time_constant: float) -> Array:
    """Return the filter terms of the outputs of `head` in the turns, shape (steps, term_count)."""
    turn_mask = inputs[:, -1:]
    outputs = inputs[:, :-1] @ head.weights + head.bias * turn_mask
    return compute_filter_terms(outputs, turn_mask, time_constant)


def _average_blocks(rows: Array) -> Array:
    """Return the mean of each block of `TRAINING_STRIDE` rows, ignoring NaN."""
    starts = np.arange(0, len(rows), TRAINING_STRIDE)
    sums = np.add.reduceat(np.nan_to_num(rows), starts)
    counts = np.add.reduceat(1 - np.isnan(rows), starts)
    return np.asarray(sums / np.where(counts, counts, np.nan))


def _assign_row_folds(row_groups: Sequence[str]) -> Array:
    """Return each row's fold: by its group, or by its time if there is only one group."""
    if len(set(row_groups)) > 1:
        return assign_folds(row_groups, FOLD_COUNT)
    row_count = len(row_groups)
    return np.arange(row_count) * min(FOLD_COUNT, row_count) // row_count


def _fit_output_scale(outputs: Array, targets: Array, metric: ValueMetric) -> float:
    """Return the factor that matches the variance of `targets`, or else the least squares slope."""
    if outputs.std() < MIN_STD:
        return 0
    if metric.match_variance:
        return compute_variance_scale(float(targets.std()), float(outputs.std()))
    return float(np.cov(outputs, targets, ddof=0)[0, 1] / outputs.var())


def _fit_filter(
    output_terms: Array, mask_terms: Array, targets: Array, metric: ValueMetric
) -> TemporalFilter:
    """Return the filter of least squared error, scaled for `metric`. No terms can cancel.

    Args:
        output_terms: The filter terms of held-out outputs, shape (row_count, term_count).
        mask_terms: The filter terms of a constant output of 1, of the same shape.
        targets: Shape (row_count,).
        metric: Decides between variance matching and least squares.
    """
    from scipy.optimize import nnls

    solutions = []
    for pause_level in CANDIDATE_PAUSE_LEVELS:
        terms = output_terms - pause_level * mask_terms
        solutions.append(nnls(terms - terms.mean(axis=0), targets - targets.mean()))
    best_index = int(np.argmin([residual_norm for _, residual_norm in solutions]))
    weights, _ = solutions[best_index]
    pause_level = CANDIDATE_PAUSE_LEVELS[best_index]
    terms = output_terms - pause_level * mask_terms
    weights *= _fit_output_scale(terms @ weights, targets, metric)
    offset = (targets - terms @ weights).mean()
    return TemporalFilter(weights[:, None], np.array(pause_level), np.array(offset))
