"""A ridge classifier on pooled Whisper embeddings."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from avec_compare.corpus.corpus import Corpus
from avec_compare.evaluation.calibration import compute_balanced_targets
from avec_compare.evaluation.metrics import ClassMetric
from avec_compare.io.arrays import Array
from avec_compare.kinds import ClassScores, Predictions
from avec_compare.models.clips.classification import ClassifierSettings, ClipClassifier
from avec_compare.models.clips.model import VectorSettings
from avec_compare.models.linear_estimators import RidgeClassifier
from avec_compare.models.settings import CValues, Features


class WhisperSettings(ClassifierSettings):
    """The settings of `whisper`."""

    features: Features = ("whisper-base",)
    complexity: CValues = (1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3)


class WhisperRidge(ClipClassifier):
    """The model `whisper`."""

    settings_type = WhisperSettings

    @staticmethod
    def create_estimator(settings: VectorSettings) -> RidgeClassifier:
        return RidgeClassifier()

    def rank_candidates(self, predictions: Sequence[Predictions], validation: Corpus) -> Array:
        """Under the recipe `fast`, return the negative log loss, which is less noisy than UAR."""
        if self.settings.recipe != "fast":
            return super().rank_candidates(predictions, validation)
        return -np.array([compute_log_loss(candidate, validation) for candidate in predictions])


def compute_log_loss(probabilities: Predictions, validation: Corpus) -> float:
    """Return the log loss on `validation`, with the classes weighted as in the corpus's metric."""
    gold = validation.get_ordered_labels(ClassScores).indices
    prior_power = cast(ClassMetric, validation.metric).prior_exponent
    targets = compute_balanced_targets(gold, len(probabilities.targets), prior_power)
    return -float((targets * np.log(np.maximum(probabilities.values, 1e-9))).sum())
