"""The part in which contour models differ: a regressor from one sequence to another."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from avec_compare.evaluation.metrics import ValueMetric
from avec_compare.io.arrays import Array, Arrays

type SequenceFunction = Callable[[list[Array]], list[Array]]
"""From each recording's inputs (step_count, input_count) to its outputs (step_count, targets)."""


@dataclass(frozen=True, eq=False, kw_only=True)
class SequenceData:
    """The training and devel recordings as arrays, one matrix for each."""

    dimensions: Sequence[str]
    inputs: list[Array]
    """Each of shape (step_count, input_count)."""
    targets: list[Array]
    """Standardized, without the delay and NaN where unrated; shape (step_count, dimensions)."""
    groups: list[str]
    """Each training recording's speaker, or else its index."""
    devel_inputs: list[Array]
    score_devel: Callable[[list[Array]], list[float]]
    """Returns each dimension's `metric` on devel, from the outputs for `devel_inputs`."""
    metric: ValueMetric
    checkpoint_path: Path


class SequenceRegressor(ABC):
    """The fitted state of a `SequenceEstimator`."""

    @abstractmethod
    def create_function(self, cache_directory: Path) -> SequenceFunction:
        """Return the prediction function. `cache_directory` may hold its converted network."""

    def get_feature_weights(self) -> Array | None:
        """Return the weights, shape (input_count, 1), or None if it is not linear."""
        return None

    @abstractmethod
    def to_arrays(self) -> Arrays:
        """Return the arrays from which `SequenceEstimator.load_regressor` restores it."""


class FitResult(NamedTuple):
    """The best regressor for one dimension, and notes on its selection for `run.json`."""

    regressor: SequenceRegressor
    notes: Mapping[str, object]


@dataclass(frozen=True, kw_only=True)
class SequenceEstimator(ABC):
    """An immutable procedure that fits `SequenceRegressor`s."""

    is_multi_target: bool = False
    """Whether it fits all of the corpus's dimensions together."""
    looks_ahead: bool = True
    """Whether an output also depends on later inputs."""
    causal_receptive_field: int = 0
    """The steps that an output depends on if it can predict live audio, or else 0."""

    def build_inputs(self, features: Array, turn_mask: Array | None) -> Array:
        """Return a recording's inputs from its features and its turn mask (step_count, 1)."""
        return features if turn_mask is None else np.hstack([features, turn_mask])

    @abstractmethod
    def fit(self, data: SequenceData) -> list[FitResult]:
        """Return a result for each of `data.dimensions`. Each regressor outputs all of them."""

    @abstractmethod
    def load_regressor(self, arrays: Arrays) -> SequenceRegressor:
        """Return the regressor whose `to_arrays` gave `arrays`."""
