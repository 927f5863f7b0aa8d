"""A linear SVR on bags of audio words: the static system that the CES paper cites."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import numpy as np

from avec_compare.evaluation.scaling import compute_variance_scale
from avec_compare.features.base import FeatureConfig
from avec_compare.io.arrays import Array, Arrays
from avec_compare.models.contours.estimator import (
    FitResult,
    SequenceData,
    SequenceEstimator,
    SequenceFunction,
    SequenceRegressor,
)
from avec_compare.models.contours.model import ContourModel
from avec_compare.models.contours.settings import ContourSettings
from avec_compare.models.feature_matrix import FeatureMatrix
from avec_compare.models.heads import LinearHead
from avec_compare.models.search import DevelSplitter, create_c_grid, search_hyperparameters
from avec_compare.models.settings import CValues, Features, Settings

TRAINING_STRIDE = 4
"""The inputs change so slowly that training on every fourth step loses nothing."""


class BoawSvrSettings(ContourSettings):
    """The settings of `boaw-svr`."""

    PAPER_DEFAULTS = {"normalise": "corpus", "postprocess": False, "mute_partner": False}

    features: Features = ("boaw",)
    postprocess: bool = True
    complexity: CValues = (1e-5, 1e-4, 1e-3, 1e-2)

    @property
    def feature_config(self) -> FeatureConfig:
        window = self.window or (6.0 if "boaw" in self.feature_types else None)
        return replace(super().feature_config, words=self.words or 200, window=window)


@dataclass(frozen=True, eq=False)
class StepwiseRegressor(SequenceRegressor):
    """A linear function of each step's inputs alone."""

    head: LinearHead

    def create_function(self, cache_directory: Path) -> SequenceFunction:
        return lambda inputs: list(map(self.head.predict, inputs))

    def get_feature_weights(self) -> Array:
        return self.head.weights

    def to_arrays(self) -> Arrays:
        return self.head.to_arrays()


@dataclass(frozen=True, kw_only=True)
class SvrEstimator(SequenceEstimator):
    """scikit-learn's `LinearSVR` on single steps, with C selected on devel."""

    c_values: Sequence[float]
    is_postprocessed: bool
    """Whether postprocessing undoes the shrinkage, which then does not count against a small C."""

    def fit(self, data: SequenceData) -> list[FitResult]:
        from sklearn.svm import LinearSVR

        steps = [_select_training_steps(targets[:, 0]) for targets in data.targets]
        train_rows = [inputs[rows] for inputs, rows in zip(data.inputs, steps, strict=True)]
        X = np.concatenate([*train_rows, *data.devel_inputs])
        del train_rows
        train_y = np.concatenate([y[rows, 0] for y, rows in zip(data.targets, steps, strict=True)])
        y = np.pad(train_y, (0, len(X) - len(train_y)), constant_values=np.nan)
        devel_ends = np.cumsum([len(inputs) for inputs in data.devel_inputs])

        def score(outputs: Array, row_indices: Array) -> float:
            """Return the signed devel score of the outputs for all devel steps."""
            if self.is_postprocessed and data.metric.match_variance:
                outputs = outputs * compute_variance_scale(train_y.std(), outputs.std())
            (devel_score,) = data.score_devel(np.split(outputs[:, None], devel_ends[:-1]))
            return data.metric.to_signed_score(devel_score)

        with warnings.catch_warnings(action="ignore"):
            result = search_hyperparameters(
                LinearSVR(epsilon=0.1, loss="squared_epsilon_insensitive", dual=False),
                FeatureMatrix(X, y),
                DevelSplitter(len(train_y)),
                score,
                param_grid=create_c_grid(self.c_values),
            )
        (best_index,) = result.best_indices
        svr = result.estimators[0][best_index]
        regressor = StepwiseRegressor(LinearHead(svr.coef_[:, None], svr.intercept_))
        return [FitResult(regressor, result.param_grid[best_index])]

    def load_regressor(self, arrays: Arrays) -> StepwiseRegressor:
        return StepwiseRegressor(LinearHead.from_arrays(arrays))


class BoawSvr(ContourModel):
    """The model `boaw-svr`."""

    settings_type = BoawSvrSettings

    @staticmethod
    def create_estimator(settings: Settings) -> SvrEstimator:
        settings = cast(BoawSvrSettings, settings)
        return SvrEstimator(c_values=settings.complexity, is_postprocessed=settings.postprocess)


def _select_training_steps(targets: Array) -> Array:
    """Return the rated steps of the 1-D `targets` at `TRAINING_STRIDE` from the first rated one."""
    rated_steps = np.flatnonzero(~np.isnan(targets))
    return np.asarray(rated_steps[(rated_steps - rated_steps[:1]) % TRAINING_STRIDE == 0])
