"""Ridge regression on the subject's speech around each step, made for wide embeddings."""

from dataclasses import dataclass, field, replace
from typing import Self, cast

import numpy as np
from pydantic import PositiveFloat

from avec_compare.corpus.corpus import Corpus, Item
from avec_compare.features.cache import FeatureCache
from avec_compare.io.arrays import Array, Arrays, add_key_prefix, extract_by_key_prefix
from avec_compare.kinds import Contours
from avec_compare.models.base import Predictor
from avec_compare.models.contours.model import ContourModel
from avec_compare.models.contours.pipeline import ContourPipeline
from avec_compare.models.contours.predictor import ContourPredictor
from avec_compare.models.contours.ridge_estimator import FilteredRidge, FilteredRidgeEstimator
from avec_compare.models.contours.settings import ContourSettings
from avec_compare.models.heads import LinearHead
from avec_compare.models.scaling import RunningMoments, ScalerState
from avec_compare.models.settings import CValues, Features, Settings
from avec_compare.models.speaker_statistics import SpeakerStatistics

PRIOR_STEP_COUNT = 1200
"""A group's outputs are pooled with this many standard ones, so that a small group moves less."""
OUTPUT_STATISTICS_PREFIX = "outputs"


class ContourRidgeSettings(ContourSettings):
    """The settings of `ridge` for contours."""

    features: Features = ("whisper-base",)
    postprocess: bool = True
    complexity: CValues = (1e-6, 3e-6, 1e-5, 3e-5, 1e-4, 3e-4, 1e-3)
    fading: PositiveFloat = 1.3
    """Time constant of the pooling: seconds in which a step's weight falls to 1/e."""
    refit: bool = False
    """Retrain on train and devel before predicting test."""


@dataclass(frozen=True, eq=False, kw_only=True)
class RidgePredictor(ContourPredictor):
    """Standardizes the outputs of each adapted group too.

    In another language, features vary less along the learned weights, so the outputs shrink.
    """

    output_statistics: SpeakerStatistics = field(default_factory=SpeakerStatistics)
    """Each group's scaler has a column for each dimension."""

    @property
    def regressors(self) -> list[FilteredRidge]:
        return [cast(FilteredRidge, head.regressor) for head in self.heads.values()]

    def _predict_cached(self, corpus: Corpus, cache: FeatureCache) -> Contours:
        items_by_group: dict[int | None, list[Item]] = {}
        for item, key in self.pipeline.get_item_keys(corpus, cache).items():
            items_by_group.setdefault(self.output_statistics.group_by_key.get(key), []).append(item)
        parts = []
        for group, items in items_by_group.items():
            predictor = self
            if group is not None:
                predictor = self._standardize_outputs(self.output_statistics.scalers[group])
            parts.append(ContourPredictor._predict_cached(predictor, corpus.take(items), cache))
        return parts[0].concat_instances(*parts[1:]).select(corpus.names)

    def _standardize_outputs(self, scaler: ScalerState) -> Self:
        """Return a copy whose linear functions give their outputs as z-scores by `scaler`."""
        heads = dict(self.heads)
        columns = zip(self.heads, self.regressors, scaler.mean, scaler.scale, strict=True)
        for name, regressor, mean, scale in columns:
            linear = LinearHead(
                regressor.head.weights / scale, (regressor.head.bias - mean) / scale
            )
            heads[name] = replace(heads[name], regressor=replace(regressor, head=linear))
        return replace(self, heads=heads)

    def _add_groups(self, pipeline: ContourPipeline, corpus: Corpus, cache: FeatureCache) -> Self:
        predictor = super()._add_groups(pipeline, corpus, cache)
        regressors = self.regressors
        if regressors[0].temporal_filter is None:  # format 1, whose outputs are no z-scores
            return predictor

        def compute_outputs(batch: Corpus) -> list[Array]:
            """Return each recording's unfiltered outputs, shape (step_count, dimension_count)."""
            return [
                np.hstack([regressor.predict_unfiltered(inputs) for regressor in regressors])
                for inputs in predictor.pipeline.compute_inputs(batch, cache)
            ]

        retained_groups = {
            key: group
            for key, group in self.output_statistics.group_by_key.items()
            if key in pipeline.speaker_statistics.group_by_key
        }
        output_statistics = pipeline.measure_groups(
            replace(self.output_statistics, group_by_key=retained_groups),
            corpus,
            cache,
            compute_outputs,
            lambda: RunningMoments(len(regressors), PRIOR_STEP_COUNT),
        )
        return replace(predictor, output_statistics=output_statistics)

    def _collect_arrays(self) -> Arrays:
        statistics = add_key_prefix(OUTPUT_STATISTICS_PREFIX, self.output_statistics.to_arrays())
        return super()._collect_arrays() | statistics


class ContourRidge(ContourModel):
    """The model `ridge` for contours."""

    settings_type = ContourRidgeSettings
    predictor_type = RidgePredictor

    settings: ContourRidgeSettings

    @staticmethod
    def create_estimator(settings: Settings) -> FilteredRidgeEstimator:
        settings = cast(ContourRidgeSettings, settings)
        return FilteredRidgeEstimator(c_values=settings.complexity, time_constant=settings.fading)

    @classmethod
    def load_predictor(cls, settings: Settings, arrays: Arrays) -> RidgePredictor:
        predictor = cast(RidgePredictor, super().load_predictor(settings, arrays))
        statistics = SpeakerStatistics.from_arrays(
            extract_by_key_prefix(OUTPUT_STATISTICS_PREFIX, arrays)
        )
        return replace(predictor, output_statistics=statistics)

    def refit(self, predictor: Predictor, train: Corpus, devel: Corpus) -> Predictor:
        """With `--refit`, keep the delays, and select C and fit the filter anew on both parts."""
        if not self.settings.refit:
            return predictor
        return self._refit_regressors(
            cast(RidgePredictor, predictor), train.concat_instances(devel)
        )
