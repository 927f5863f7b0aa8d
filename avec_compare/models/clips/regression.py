"""The base of all regressors of one vector for each clip."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from avec_compare.corpus.corpus import Corpus
from avec_compare.io.arrays import Array
from avec_compare.kinds import Predictions
from avec_compare.models.base import compute_signed_score, resolve_dimensions
from avec_compare.models.clips.calibration import Calibration, ValueCalibration, get_label_values
from avec_compare.models.clips.model import (
    SelectedPredictor,
    VariantSearch,
    VectorModel,
    VectorSettings,
)
from avec_compare.models.estimators import HeadEstimator
from avec_compare.models.linear_estimators import LinearRegressor
from avec_compare.models.settings import CValues, DimensionSettings, Features
from avec_compare.models.sklearn_adapters import RegressorAdapter
from avec_compare.support.messages import InputError


class RegressorSettings(VectorSettings, DimensionSettings):
    """The settings of every `ClipRegressor`."""

    features: Features = ("whisper-base",)
    complexity: CValues = (3e-6, 1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 1e-1)


class ClipRegressor(VectorModel):
    """Selects the hyperparameters and the output scale of each dimension independently."""

    settings_type = RegressorSettings
    calibration_type = ValueCalibration

    settings: RegressorSettings

    def resolve_defaults(self, corpus: Corpus) -> Self:
        resolve_dimensions(corpus, self.settings.dim)
        return self

    def rank_candidates(self, predictions: Sequence[Predictions], validation: Corpus) -> Array:
        """Return the signed scores, shape (candidate_count, target_count)."""
        return np.array(
            [
                [
                    compute_signed_score(validation, candidate.with_targets([target]))
                    for target in candidate.targets
                ]
                for candidate in predictions
            ]
        )

    @classmethod
    def _create_head_estimator(cls, settings: VectorSettings) -> HeadEstimator:
        estimator = cls.create_estimator(settings)
        if isinstance(estimator, HeadEstimator):
            return estimator
        return RegressorAdapter(estimator=estimator)

    def _configure_estimator(self, calibration: Calibration, clip_counts: Array) -> HeadEstimator:
        estimator = self._create_head_estimator(self.settings)
        if isinstance(estimator, LinearRegressor):
            estimator.reference_count = clip_counts
        return estimator

    def _check_labels(self, train: Corpus, devel: Corpus) -> None:
        dimensions = resolve_dimensions(train, self.settings.dim)
        train_counts = self._count_clips(get_label_values(train, dimensions))
        if (is_too_rare := train_counts < 2).any():
            dimension = dimensions[is_too_rare.argmax()]
            raise InputError(f"Training needs two clips with a value of {dimension}.")
        devel_counts = self._count_clips(get_label_values(devel, dimensions))
        if not devel_counts.all():
            dimension = dimensions[devel_counts.argmin()]
            raise InputError(f"No devel clip has a value of {dimension}, so C cannot be selected.")

    def _create_calibration(self, train: Corpus) -> ValueCalibration:
        return ValueCalibration.from_corpus(train, resolve_dimensions(train, self.settings.dim))

    def _count_clips(self, y: Array) -> Array:
        return np.asarray(np.isfinite(y).sum(axis=0))

    def _select_best(self, searches: Sequence[VariantSearch]) -> SelectedPredictor:
        (search,) = searches
        result = search.result
        evaluations = [result.scores[index] for index in result.best_indices]
        output_scales = [
            evaluation.calibration.output_scale[target]
            for target, evaluation in enumerate(evaluations)
        ]
        columns = [
            evaluation.predictions.values[:, target]
            for target, evaluation in enumerate(evaluations)
        ]
        calibration = replace(evaluations[0].calibration, output_scale=np.array(output_scales))
        index_by_target = dict(zip(calibration.targets, result.best_indices, strict=True))
        notes = {
            name: {
                target: result.param_grid[index][name] for target, index in index_by_target.items()
            }
            for name in result.param_grid[0]
        }
        return SelectedPredictor(
            search.create_predictor(calibration, notes),
            evaluations[0].predictions.with_values(np.column_stack(columns)),
        )
