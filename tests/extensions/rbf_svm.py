from avec_compare.models.clips.classification import ClipClassifier
from avec_compare.models.clips.regression import ClipRegressor


class RbfSvc(ClipClassifier):
    """A support vector classifier with a Gaussian kernel."""

    @staticmethod
    def create_estimator(settings):
        from sklearn.svm import SVC

        return SVC()

    def get_param_grid(self):
        return [{"C": c} for c in (0.01, 0.1, 1, 10)]


class RbfRidge(ClipRegressor):
    """Ridge regression with a Gaussian kernel."""

    @staticmethod
    def create_estimator(settings):
        from sklearn.kernel_ridge import KernelRidge

        return KernelRidge(kernel="rbf")

    def get_param_grid(self):
        return [{"alpha": alpha} for alpha in (100, 1, 0.1)]
