"""The organisers' linear SVMs, on functionals and on bags of audio words."""

from dataclasses import replace
from typing import Annotated

from pydantic import Field, PositiveInt

from avec_compare.features.base import FeatureConfig
from avec_compare.features.union import parse_feature_name
from avec_compare.models.clips.classification import ClassifierSettings, ClipClassifier
from avec_compare.models.clips.model import MAX_SVM_CV_CLIPS, VectorSettings
from avec_compare.models.linear_estimators import PairwiseSvc
from avec_compare.models.settings import Repeatable


class CompareSvm(ClipClassifier):
    """The model `compare-svm`."""

    max_cv_clips = MAX_SVM_CV_CLIPS

    @staticmethod
    def create_estimator(settings: VectorSettings) -> PairwiseSvc:
        return PairwiseSvc(random_state=settings.seed)


class BoawSettings(ClassifierSettings):
    """The settings of `boaw-svm`."""

    PAPER_DEFAULTS = {"words": (125, 250, 500, 1000, 2000)}

    words: Annotated[Repeatable[PositiveInt], Field(min_length=1)] = (1000,)
    """Candidate codebook size; repeat for several."""

    @property
    def feature_set_names(self) -> tuple[str, ...]:
        """`features`, where an openSMILE set stands for the bags of its LLDs."""
        return tuple(
            f"boaw:{name}"
            if name.lower() == "mfcc"
            or parse_feature_name(name, self.INSTANCE_TYPE).type_name == "smile"
            else name
            for name in self.features
        )

    @property
    def feature_config(self) -> FeatureConfig:
        return replace(super().feature_config, words=self.words[0])

    @property
    def feature_variants(self) -> list[dict[str, object]]:
        if "boaw" not in self.feature_types:
            return super().feature_variants
        return [{"words": (word_count,)} for word_count in sorted(self.words)]


class BoawSvm(ClipClassifier):
    """The model `boaw-svm`, which also selects the codebook size."""

    settings_type = BoawSettings

    @staticmethod
    def create_estimator(settings: VectorSettings) -> PairwiseSvc:
        return PairwiseSvc(random_state=settings.seed)
