"""scikit-learn's estimator protocol, without importing scikit-learn, which takes about a second."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, fields
from typing import Protocol, Self, runtime_checkable

from avec_compare.io.arrays import Array, Arrays
from avec_compare.models.heads import Head

type Params = Mapping[str, object]
"""Hyperparameter values by name, such as `{"C": 0.01}`."""
type Balancer = Callable[[Array], Array]
"""From soft labels to each row's weight as each class, both of shape (row_count, class_count)."""


class Estimator(Protocol):
    """What a hyperparameter search needs of any scikit-learn estimator."""

    def set_params(self, **params: object) -> Self:
        """Set hyperparameters in place, and return the estimator."""

    def fit(self, X: Array, y: Array, sample_weight: Array | None = None) -> Self:
        """Fit in place on `X`, shape (row_count, feature_count), and return the estimator."""

    def predict(self, X: Array) -> Array:
        """Return the class or the values of each row of `X`."""


@runtime_checkable
class PathEstimator(Estimator, Protocol):
    """An estimator that fits several values of its parameter `C` faster than one at a time."""

    def precompute_gram(self, X: Array) -> Array | None:
        """Return what all calls of `fit_path` on `X` can share, or None."""

    def fit_path(
        self,
        X: Array,
        y: Array,
        c_values: Sequence[float],
        sample_weight: Array | None = None,
        gram: Array | None = None,
    ) -> list[Self]:
        """Return a fitted copy for each of `c_values`. Rows of weight 0 are excluded."""


@dataclass(eq=False, kw_only=True)
class HeadEstimator(ABC):
    """An estimator whose parameters are dataclass fields, and whose fitted state is a `Head`."""

    head_: Head = field(init=False, repr=False)

    def get_params(self, deep: bool = True) -> dict[str, object]:
        """Return the constructor's arguments by name."""
        return {param.name: vars(self)[param.name] for param in fields(self) if param.init}

    def set_params(self, **params: object) -> Self:
        """Set constructor arguments in place, and return the estimator."""
        if unknown_names := params.keys() - self.get_params().keys():
            raise ValueError(f"{type(self).__name__} has no parameter {min(unknown_names)!r}.")
        vars(self).update(params)
        return self

    @abstractmethod
    def fit(self, X: Array, y: Array, sample_weight: Array | None = None) -> Self:
        """Set `head_` from `X`, shape (row_count, feature_count), and return the estimator."""

    @abstractmethod
    def predict(self, X: Array) -> Array:
        """Return the class or the values of each row of `X`."""

    @abstractmethod
    def load_head(self, arrays: Arrays) -> Head:
        """Return the `head_` whose `to_arrays` gave `arrays`, which may have further keys."""


def copy_estimator[E: Estimator](estimator: E, params: Params) -> E:
    """Return an independent copy of the unfitted `estimator`, with `params` set."""
    return deepcopy(estimator).set_params(**params)
