"""Values for clips by ridge regression, and by linear support vector regression."""

from avec_compare.models.clips.model import MAX_SVM_CV_CLIPS, VectorSettings
from avec_compare.models.clips.regression import ClipRegressor, RegressorSettings
from avec_compare.models.linear_estimators import LinearSvr, RidgeRegressor
from avec_compare.models.settings import CValues, Features


class ClipRidge(ClipRegressor):
    """The model `ridge` for values."""

    @staticmethod
    def create_estimator(settings: VectorSettings) -> RidgeRegressor:
        return RidgeRegressor()


class ClipSvrSettings(RegressorSettings):
    """The settings of `svr`."""

    features: Features = ("compare",)
    complexity: CValues = (1e-5, 3e-5, 1e-4, 3e-4, 1e-3)


class ClipSvr(ClipRegressor):
    """The model `svr`, which ignores errors of up to a tenth of the labels' standard deviation."""

    settings_type = ClipSvrSettings
    max_cv_clips = MAX_SVM_CV_CLIPS

    @staticmethod
    def create_estimator(settings: VectorSettings) -> LinearSvr:
        return LinearSvr(random_state=settings.seed)
