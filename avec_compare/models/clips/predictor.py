"""The predictor of every model that reads one feature vector for each clip."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from avec_compare.corpus.corpus import Corpus
from avec_compare.features.cache import FeatureCache
from avec_compare.io.arrays import Array, Arrays, add_key_prefix
from avec_compare.kinds import Predictions
from avec_compare.models.base import FeatureWeights, PipelinePredictor
from avec_compare.models.clips.calibration import Calibration
from avec_compare.models.clips.pipeline import ClipPipeline
from avec_compare.models.estimators import Params
from avec_compare.models.heads import Head

UNADAPTED_PREFIX = "unadapted"


@dataclass(frozen=True, eq=False)
class Selection:
    """The outcome of the hyperparameter search, which a refit reuses."""

    best_params: Sequence[Params]
    """One element for a classifier, and one for each target for a regressor."""
    clip_counts: Array
    """The training clips that they were selected for: a scalar, or a count for each target."""

    def to_arrays(self) -> Arrays:
        """Return `clips`, and any values of C as `complexity`. Prediction reads neither."""
        arrays = {"clips": self.clip_counts}
        if "C" in self.best_params[0]:
            c_values = np.array([params["C"] for params in self.best_params])
            arrays["complexity"] = c_values.reshape(self.clip_counts.shape)
        return arrays


@dataclass(frozen=True, eq=False, kw_only=True)
class VectorPredictor(PipelinePredictor[ClipPipeline]):
    """A pipeline, a head and a calibration, applied in that order."""

    head: Head
    calibration: Calibration
    selection: Selection | None = None
    """None after loading, because only a refit needs it."""
    unadapted: Self | None = None
    """Predicts the clips that are in no adapted group, which an adapted head would misread."""

    def get_feature_weights(self, cache: FeatureCache) -> FeatureWeights:
        if (weights := self.head.get_feature_weights()) is None:
            return {}
        targets, weights = self.calibration.convert_weights(weights)
        return self._name_weights(targets, weights, cache)

    def _predict_cached(self, corpus: Corpus, cache: FeatureCache) -> Predictions:
        is_adapted = self.pipeline.get_adapted_mask(corpus, cache)
        if self.unadapted and not is_adapted.any():
            return self.unadapted._predict_cached(corpus, cache)
        outputs = self.head.predict(self.pipeline.transform(corpus, cache))
        predictions = self.calibration.to_predictions(outputs, corpus.names)
        if not self.unadapted or is_adapted.all():
            return predictions
        unadapted_values = self.unadapted._predict_cached(corpus, cache).values
        return predictions.with_values(
            np.where(is_adapted[:, None], predictions.values, unadapted_values)
        )

    def _collect_arrays(self) -> Arrays:
        arrays = self.pipeline.to_arrays() | self.head.to_arrays() | self.calibration.to_arrays()
        if self.selection:
            arrays |= self.selection.to_arrays()
        if self.unadapted:
            arrays |= add_key_prefix(UNADAPTED_PREFIX, self.unadapted.to_arrays())
        return arrays
