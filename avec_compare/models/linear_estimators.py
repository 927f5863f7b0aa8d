"""Linear classifiers and regressors that follow scikit-learn's protocol.

`fit`, `predict` and `decision_function` validate their input with scikit-learn. Training and
prediction of a run call `fit_path` and `head_.predict`, which do not, and so need not import it.
"""

from abc import abstractmethod
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from avec_compare.io.arrays import Array, Arrays
from avec_compare.models import solvers
from avec_compare.models.estimators import Balancer, HeadEstimator
from avec_compare.models.heads import Head, LinearHead, PairwiseHead


@dataclass(eq=False, kw_only=True)
class LinearEstimator(HeadEstimator):
    """A penalized linear model with a regularization path over `C`."""

    C: float = 1.0
    """The weight of the loss against the squared norm of the weights."""
    reference_count: Array | None = None
    """The number of training rows (for a regressor, of each target) that `C` is meant for.

    With another number, `C` is scaled inversely. The outputs then shrink alike in every fold and
    in the refit, so that one calibration serves all. None uses `C` as it is.
    """
    n_features_in_: int = field(init=False, repr=False)

    def precompute_gram(self, X: Array) -> Array | None:
        """Return what all calls of `fit_path` on `X` can share, or None."""
        return None

    def fit_path(
        self,
        X: Array,
        y: Array,
        c_values: Sequence[float],
        sample_weight: Array | None = None,
        gram: Array | None = None,
    ) -> list[Self]:
        """Return a fitted copy for each of `c_values`.

        Args:
            X: Features, shape (row_count, feature_count).
            y: Soft labels, or values that are NaN where unrated, shape (row_count, target_count).
            c_values: The values of `C`.
            sample_weight: Shape (row_count,). A weight of 0 excludes a row without copying `X`.
            gram: The result of `precompute_gram(X)`.
        """
        if sample_weight is None:
            sample_weight = np.ones(len(X))
        heads = self._fit_heads(X, y, c_values, sample_weight, gram)
        return [self._copy_fitted(c, head, X, y) for c, head in zip(c_values, heads, strict=True)]

    def load_head(self, arrays: Arrays) -> Head:
        return LinearHead.from_arrays(arrays)

    @abstractmethod
    def _fit_heads(
        self,
        X: Array,
        y: Array,
        c_values: Sequence[float],
        sample_weight: Array,
        gram: Array | None,
    ) -> Sequence[Head]:
        """Return a head for each of `c_values`, from the arguments of `fit_path`."""

    def _copy_fitted(self, c: float, head: Head, X: Array, y: Array) -> Self:
        """Return a copy with the fitted attributes of `head`, which was fitted on `X` and `y`."""
        estimator = copy(self)
        estimator.C = c
        estimator.head_ = head
        estimator.n_features_in_ = X.shape[1]
        return estimator

    def _fit_validated(self, X: Array, y: Array, sample_weight: Array | None) -> Self:
        """Validate `sample_weight`, set `head_` for the one value `C`, and return the estimator."""
        weights = np.ones(len(X)) if sample_weight is None else np.asarray(sample_weight, float)
        if weights.shape != (len(X),) or (weights < 0).any() or not weights.any():
            raise ValueError(
                f"sample_weight must be {len(X)} non-negative weights that are not all zero."
            )
        (self.head_,) = self._fit_heads(X, y, [self.C], weights, None)
        return self

    def _predict_validated(self, X: Array) -> Array:
        """Validate `X`, and return the outputs of `head_`, shape (row_count, target_count)."""
        from sklearn.utils.validation import check_is_fitted, validate_data

        check_is_fitted(self, "head_")
        return self.head_.predict(validate_data(self, X, reset=False))


@dataclass(eq=False, kw_only=True)
class LinearClassifier(LinearEstimator):
    """A linear classifier that can learn from soft labels."""

    balancer: Balancer | None = None
    """Weights the classes of the rows that are fitted; None leaves their frequencies."""
    class_mask: Array | None = None
    """Which classes may be predicted, shape (class_count,); None allows all."""
    classes_: Array = field(init=False, repr=False)

    def fit(self, X: Array, y: Array, sample_weight: Array | None = None) -> Self:
        """Fit on class labels `y`, shape (row_count,). For soft labels, use `fit_path`."""
        from sklearn.utils.multiclass import check_classification_targets
        from sklearn.utils.validation import validate_data

        X, y = validate_data(self, X, y, dtype=(np.float64, np.float32))
        check_classification_targets(y)
        self.classes_, class_indices = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y has only one class, but a classifier needs two.")
        return self._fit_validated(X, np.eye(len(self.classes_))[class_indices], sample_weight)

    def decision_function(self, X: Array) -> Array:
        """Return logits, shape (row_count, class_count); for two classes, their difference."""
        logits = self._predict_validated(X)
        return logits[:, 1] - logits[:, 0] if len(self.classes_) == 2 else logits

    def predict(self, X: Array) -> Array:
        class_indices = self._predict_validated(X).argmax(axis=1)
        return np.asarray(self.classes_[class_indices])

    def score(self, X: Array, y: Array, sample_weight: Array | None = None) -> float:
        """Return the accuracy on `X` and `y`, as scikit-learn's classifiers do."""
        from sklearn.metrics import accuracy_score

        return float(accuracy_score(y, self.predict(X), sample_weight=sample_weight))

    def __sklearn_tags__(self) -> object:
        from sklearn.utils import ClassifierTags, Tags, TargetTags

        return Tags("classifier", TargetTags(required=True), classifier_tags=ClassifierTags())

    @abstractmethod
    def _solve(
        self, X: Array, class_weights: Array, c_values: Sequence[float], gram: Array | None
    ) -> Sequence[Head]:
        """Return a head for each C. `class_weights` has shape (row_count, class_count)."""

    def _fit_heads(
        self,
        X: Array,
        y: Array,
        c_values: Sequence[float],
        sample_weight: Array,
        gram: Array | None,
    ) -> Sequence[Head]:
        row_mask = sample_weight > 0
        class_weights = np.zeros_like(y)
        class_weights[row_mask] = self.balancer(y[row_mask]) if self.balancer else y[row_mask]
        if self.reference_count is not None:
            c_scale = float(self.reference_count / row_mask.sum())
            c_values = [c * c_scale for c in c_values]
        return self._solve(X, class_weights * sample_weight[:, None], c_values, gram)

    def _copy_fitted(self, c: float, head: Head, X: Array, y: Array) -> Self:
        estimator = super()._copy_fitted(c, head, X, y)
        estimator.classes_ = np.arange(y.shape[1])
        return estimator


@dataclass(eq=False, kw_only=True)
class RidgeClassifier(LinearClassifier):
    """Ridge regression of the soft labels. Row weights are normalized to a mean of 1."""

    def precompute_gram(self, X: Array) -> Array | None:
        return solvers.compute_row_gram(X)

    def _solve(
        self, X: Array, class_weights: Array, c_values: Sequence[float], gram: Array | None
    ) -> Sequence[Head]:
        row_weights = class_weights.sum(axis=1)
        targets = class_weights / np.where(row_weights > 0, row_weights, 1)[:, None]
        sample_weight = row_weights / row_weights[row_weights > 0].mean()
        return solvers.solve_ridge(X, targets, c_values, sample_weight, gram)


@dataclass(eq=False, kw_only=True)
class PairwiseSvc(LinearClassifier):
    """A one-versus-one linear support vector classifier."""

    random_state: int = 0

    def load_head(self, arrays: Arrays) -> Head:
        return PairwiseHead.from_arrays(arrays)

    def _solve(
        self, X: Array, class_weights: Array, c_values: Sequence[float], gram: Array | None
    ) -> Sequence[Head]:
        class_mask = class_weights.any(axis=0) if self.class_mask is None else self.class_mask
        path = solvers.solve_pairwise_svm(X, class_weights, c_values, self.random_state)
        return [PairwiseHead(pair_functions, class_mask) for pair_functions in path]


@dataclass(eq=False, kw_only=True)
class LinearRegressor(LinearEstimator):
    """A linear regressor of several targets, each fitted on the rows where it is not NaN."""

    def fit(self, X: Array, y: Array, sample_weight: Array | None = None) -> Self:
        """Fit on finite `y`, shape (row_count,) or (row_count, target_count)."""
        from sklearn.utils.validation import validate_data

        X, y = validate_data(
            self, X, y, dtype=(np.float64, np.float32), multi_output=True, ensure_min_samples=2
        )
        return self._fit_validated(X, y.reshape(len(y), -1).astype(np.float64), sample_weight)

    def predict(self, X: Array) -> Array:
        """Return values of shape (row_count, target_count), or (row_count,) for one target."""
        values = self._predict_validated(X)
        return values[:, 0] if values.shape[1] == 1 else values

    def score(self, X: Array, y: Array, sample_weight: Array | None = None) -> float:
        """Return R² on `X` and `y`, as scikit-learn's regressors do."""
        from sklearn.metrics import r2_score

        return float(r2_score(y, self.predict(X), sample_weight=sample_weight))

    def __sklearn_tags__(self) -> object:
        from sklearn.utils import RegressorTags, Tags, TargetTags

        target_tags = TargetTags(required=True, multi_output=True)
        return Tags("regressor", target_tags, regressor_tags=RegressorTags())

    @abstractmethod
    def _solve(
        self,
        X: Array,
        y: Array,
        c_values: Sequence[float],
        sample_weight: Array,
        gram: Array | None,
    ) -> Sequence[LinearHead]:
        """Return a head for each C, from `y` without NaN."""

    def _fit_heads(
        self,
        X: Array,
        y: Array,
        c_values: Sequence[float],
        sample_weight: Array,
        gram: Array | None,
    ) -> Sequence[Head]:
        # Targets that are rated on the same rows are solved together.
        targets_by_pattern: dict[bytes, list[int]] = {}
        for target, is_rated in enumerate(np.isfinite(y).T):
            targets_by_pattern.setdefault(is_rated.tobytes(), []).append(target)
        weights = np.zeros((len(c_values), X.shape[1], y.shape[1]), np.float32)
        biases = np.zeros((len(c_values), y.shape[1]), np.float32)
        for targets in targets_by_pattern.values():
            row_weights = np.where(np.isfinite(y[:, targets[0]]), sample_weight, 0.0)
            if (row_count := np.count_nonzero(row_weights)) < 2:
                continue
            c_scale = 1.0
            if self.reference_count is not None:
                c_scale = self.reference_count[targets[0]] / row_count
            scaled_c_values = [c * c_scale for c in c_values]
            heads = self._solve(X, np.nan_to_num(y[:, targets]), scaled_c_values, row_weights, gram)
            weights[..., targets] = [head.weights for head in heads]
            biases[:, targets] = [head.bias for head in heads]
        return list(map(LinearHead, weights, biases, strict=True))


@dataclass(eq=False, kw_only=True)
class RidgeRegressor(LinearRegressor):
    """Ridge regression with the penalty `1 / C`."""

    def precompute_gram(self, X: Array) -> Array | None:
        return solvers.compute_row_gram(X)

    def _solve(
        self,
        X: Array,
        y: Array,
        c_values: Sequence[float],
        sample_weight: Array,
        gram: Array | None,
    ) -> Sequence[LinearHead]:
        return solvers.solve_ridge(X, y, c_values, sample_weight, gram)


@dataclass(eq=False, kw_only=True)
class LinearSvr(LinearRegressor):
    """A linear support vector regressor, which ignores errors of up to `solvers.SVR_EPSILON`."""

    random_state: int = 0

    def _solve(
        self,
        X: Array,
        y: Array,
        c_values: Sequence[float],
        sample_weight: Array,
        gram: Array | None,
    ) -> Sequence[LinearHead]:
        return solvers.solve_svr(X, y, c_values, sample_weight, self.random_state)
