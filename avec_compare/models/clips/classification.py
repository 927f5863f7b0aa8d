"""The base of all classifiers of one vector for each clip."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self, cast

import numpy as np

from avec_compare.corpus.corpus import Corpus
from avec_compare.io.arrays import Array
from avec_compare.kinds import Predictions
from avec_compare.models.base import compute_signed_score
from avec_compare.models.clips.balancing import BalanceSettings, ClassBalancer, parse_class_ratio
from avec_compare.models.clips.calibration import Calibration, ClassCalibration
from avec_compare.models.clips.labels import check_class_counts
from avec_compare.models.clips.model import (
    SelectedPredictor,
    VariantSearch,
    VectorModel,
    VectorSettings,
)
from avec_compare.models.linear_estimators import LinearClassifier
from avec_compare.models.settings import AugmentationSettings, ClipFeatureSettings
from avec_compare.models.sklearn_adapters import ClassifierAdapter


class ClassifierSettings(
    VectorSettings, AugmentationSettings, BalanceSettings, ClipFeatureSettings
):
    """The settings of every `ClipClassifier`."""


class ClipClassifier(VectorModel):
    """Balances the classes, learns from soft labels, and predicts calibrated probabilities."""

    settings_type = ClassifierSettings
    calibration_type = ClassCalibration

    settings: ClassifierSettings

    def resolve_defaults(self, corpus: Corpus) -> Self:
        parse_class_ratio(self.settings.balance, corpus.labels.targets)
        return self

    def rank_candidates(self, predictions: Sequence[Predictions], validation: Corpus) -> Array:
        """Return the signed scores, which the recipe `fast` smooths along the parameter grid."""
        scores = np.array(
            [compute_signed_score(validation, candidate) for candidate in predictions]
        )
        return smooth_scores(scores) if self.settings.recipe == "fast" else scores

    @classmethod
    def _create_head_estimator(
        cls, settings: VectorSettings
    ) -> LinearClassifier | ClassifierAdapter:
        estimator = cls.create_estimator(settings)
        if isinstance(estimator, LinearClassifier | ClassifierAdapter):
            return estimator
        return ClassifierAdapter(estimator=estimator)

    def _configure_estimator(
        self, calibration: Calibration, clip_counts: Array
    ) -> LinearClassifier | ClassifierAdapter:
        calibration = cast(ClassCalibration, calibration)
        estimator = self._create_head_estimator(self.settings)
        estimator.balancer = self._create_balancer(calibration)
        if isinstance(estimator, LinearClassifier):
            estimator.class_mask = calibration.class_mask
            # The published refit keeps C, and the logits' scale matters only with priors.
            if self.settings.recipe == "fast" or calibration.log_priors.any():
                estimator.reference_count = clip_counts
        return estimator

    def _check_labels(self, train: Corpus, devel: Corpus) -> None:
        check_class_counts(train)

    def _create_calibration(self, train: Corpus) -> ClassCalibration:
        return ClassCalibration.from_corpus(train, self.settings.balance)

    def _count_clips(self, y: Array) -> Array:
        return np.array(len(y))

    def _compute_scaler_weights(self, y: Array, calibration: Calibration) -> Array:
        return np.asarray(self._create_balancer(calibration)(y).sum(axis=1))

    def _create_balancer(self, calibration: Calibration) -> ClassBalancer:
        """Return the balancer of `--balance`, which oversamples under the recipe `paper`."""
        class_ratio = parse_class_ratio(self.settings.balance, calibration.targets)
        seed = self.settings.seed if self.settings.recipe == "paper" else None
        return ClassBalancer(class_ratio, oversampling_seed=seed)

    def _select_best(self, searches: Sequence[VariantSearch]) -> SelectedPredictor:
        tried = [
            {
                **search.variant,
                **params,
                search.validation.metric.display_name: search.validation.score_predictions(
                    evaluation.predictions
                ),
            }
            for search in searches
            for params, evaluation in zip(
                search.result.param_grid, search.result.scores, strict=True
            )
        ]
        best = max(searches, key=lambda search: search.result.preferences.max())
        (best_index,) = best.result.best_indices
        params = best.result.param_grid[best_index]
        if "C" in params:
            best = replace(best, settings=best.settings.copy_with(complexity=(params["C"],)))
        calibration, predictions = best.result.scores[best_index]
        notes = {**best.variant, **params, "tried": tried}
        return SelectedPredictor(best.create_predictor(calibration, notes), predictions)


def smooth_scores(scores: Array) -> Array:
    """Return each score averaged with its two neighbors, so that a noisy peak does not win."""
    return np.convolve(np.pad(scores, 1, "edge"), [0.25, 0.5, 0.25], "valid")
