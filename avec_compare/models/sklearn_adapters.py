"""Adapters that give a scikit-learn estimator soft labels, missing values and storage as arrays.

The estimator's `fit` must accept `sample_weight`, and its attributes must be numeric arrays or JSON
values, as those of `SVC`, `SVR` and `KernelRidge` are. Trees need an adapter with another `Head`.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, Self, cast, runtime_checkable

import numpy as np

from avec_compare.io.arrays import Array, Arrays, add_key_prefix, extract_by_key_prefix
from avec_compare.models.estimators import Balancer, Estimator, HeadEstimator, copy_estimator


@runtime_checkable
class _MarginClassifier(Protocol):
    """A scikit-learn classifier that has a `decision_function`."""

    def decision_function(self, X: Array) -> Array: ...


class _FittedClassifier(Protocol):
    """What `ClassifierHead` reads of a scikit-learn classifier without margins."""

    classes_: Array

    def predict_proba(self, X: Array) -> Array: ...


def serialize_estimator(estimator: Estimator) -> Arrays:
    """Return the attributes of `estimator`: arrays under `arrays/`, the rest as JSON in `json`."""
    arrays: Arrays = {}
    json_values: dict[str, object] = {}
    for name, value in vars(estimator).items():
        if isinstance(value, np.ndarray) and value.dtype != object:
            arrays[name] = value
        else:
            json_values[name] = value.item() if isinstance(value, np.generic) else value
    return add_key_prefix("arrays", arrays) | {"json": np.array(json.dumps(json_values))}


def deserialize_estimator(template: Estimator, arrays: Arrays) -> Estimator:
    """Return a copy of `template` with the attributes that `serialize_estimator` stored."""
    estimator = copy_estimator(template, {})
    vars(estimator).update(
        json.loads(arrays["json"].item()), **extract_by_key_prefix("arrays", arrays)
    )
    return estimator


@dataclass(frozen=True, eq=False)
class ClassifierHead:
    """A scikit-learn classifier that was fitted on class indices below `class_count`."""

    estimator: Estimator
    class_count: int

    def predict(self, X: Array) -> Array:
        """Return margins or log probabilities. A class that was not fitted gets the row's least."""
        classifier = cast(_FittedClassifier, self.estimator)
        if isinstance(classifier, _MarginClassifier):
            scores = classifier.decision_function(X)
        else:
            scores = np.log(np.maximum(classifier.predict_proba(X), 1e-9))
        if scores.ndim == 1:  # two classes
            scores = np.column_stack([-scores, scores])
        logits = np.repeat(scores.min(axis=1, keepdims=True), self.class_count, axis=1)
        logits[:, classifier.classes_] = scores
        return logits

    def get_feature_weights(self) -> None:
        return None

    def to_arrays(self) -> Arrays:
        arrays = add_key_prefix("estimator", serialize_estimator(self.estimator))
        return arrays | {"class_count": np.array(self.class_count)}


@dataclass(frozen=True, eq=False)
class RegressorHead:
    """A fitted scikit-learn regressor for each target."""

    estimators: Sequence[Estimator]

    def predict(self, X: Array) -> Array:
        return np.column_stack([estimator.predict(X) for estimator in self.estimators])

    def get_feature_weights(self) -> None:
        return None

    @classmethod
    def merge_targets(cls, heads: Sequence[Self]) -> Self:
        return cls([head.estimators[target] for target, head in enumerate(heads)])

    def to_arrays(self) -> Arrays:
        arrays = {"target_count": np.array(len(self.estimators))}
        for target, estimator in enumerate(self.estimators):
            arrays |= add_key_prefix(f"estimators/{target}", serialize_estimator(estimator))
        return arrays


@dataclass(eq=False, kw_only=True)
class _Adapter(HeadEstimator):
    """Wraps an unfitted `estimator`, whose parameters the search sets."""

    estimator: Estimator

    def set_params(self, **params: object) -> Self:
        """Set parameters of the wrapped estimator, and return the adapter."""
        self.estimator.set_params(**params)
        return self


@dataclass(eq=False, kw_only=True)
class ClassifierAdapter(_Adapter):
    """Fits a classifier on soft labels, with a weighted copy of a row for each of its classes."""

    balancer: Balancer | None = None

    def fit(self, X: Array, y: Array, sample_weight: Array | None = None) -> Self:
        """Fit on the soft labels `y`, shape (row_count, class_count)."""
        class_weights = self.balancer(y) if self.balancer else y
        if sample_weight is not None:
            class_weights = class_weights * sample_weight[:, None]
        rows, classes = np.nonzero(class_weights)
        classifier = copy_estimator(self.estimator, {})
        classifier.fit(X[rows], classes, sample_weight=class_weights[rows, classes])
        self.head_ = ClassifierHead(classifier, y.shape[1])
        return self

    def predict(self, X: Array) -> Array:
        return np.asarray(self.head_.predict(X).argmax(axis=1))

    def load_head(self, arrays: Arrays) -> ClassifierHead:
        classifier = deserialize_estimator(
            self.estimator, extract_by_key_prefix("estimator", arrays)
        )
        return ClassifierHead(classifier, int(arrays["class_count"]))


@dataclass(eq=False, kw_only=True)
class RegressorAdapter(_Adapter):
    """Fits a copy of a regressor for each target, on the rows where that target is not NaN."""

    def fit(self, X: Array, y: Array, sample_weight: Array | None = None) -> Self:
        """Fit on the values `y`, shape (row_count, target_count)."""
        regressors = []
        for values in y.T:
            is_rated = np.isfinite(values)
            weights = None if sample_weight is None else sample_weight[is_rated]
            regressor = copy_estimator(self.estimator, {})
            regressors.append(regressor.fit(X[is_rated], values[is_rated], sample_weight=weights))
        self.head_ = RegressorHead(regressors)
        return self

    def predict(self, X: Array) -> Array:
        return self.head_.predict(X)

    def load_head(self, arrays: Arrays) -> RegressorHead:
        return RegressorHead(
            [
                deserialize_estimator(
                    self.estimator, extract_by_key_prefix(f"estimators/{target}", arrays)
                )
                for target in range(int(arrays["target_count"]))
            ]
        )
