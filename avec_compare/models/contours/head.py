"""The fitted state of one dimension of a contour model."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from avec_compare.evaluation import postprocessing
from avec_compare.io.arrays import Array, Arrays, add_key_prefix, extract_by_key_prefix
from avec_compare.models.contours.delay import delay_outputs
from avec_compare.models.contours.estimator import (
    SequenceEstimator,
    SequenceFunction,
    SequenceRegressor,
)
from avec_compare.models.contours.time_grid import create_step_contour
from avec_compare.models.scaling import ScalerState


@dataclass(frozen=True, eq=False, kw_only=True)
class TargetTransform:
    """Converts between a dimension's labels and the standardized, undelayed targets."""

    scaler: ScalerState
    """A scalar mean and scale."""
    lag: int
    """The delay, in steps."""
    lookahead: int
    """The steps of later audio that a causal output needs."""
    onset: Array | None = None
    """The values of the first `lag` steps, which only runs of format 1 store."""

    def transform(self, labels: Array) -> Array:
        """Return the targets for `labels` at each step: `lag` steps fewer, and standardized."""
        return np.asarray((labels[self.lag :] - self.scaler.mean) / self.scaler.scale)

    def inverse_transform(self, outputs: Array) -> Array:
        """Return the 1-D `outputs` in the labels' units, and delayed by `lag` steps."""
        values = outputs.astype(np.float64) * self.scaler.scale + self.scaler.mean
        if self.onset is not None:
            return np.concatenate([self.onset, values])
        return delay_outputs(values, self.lag, self.lookahead)


@dataclass(frozen=True, eq=False, kw_only=True)
class ContourHead:
    """Everything that turns a recording's inputs into the contour of one dimension."""

    regressor: SequenceRegressor
    output_index: int
    """The dimension's column in the regressor's outputs."""
    target_transform: TargetTransform
    postprocessing: Array | None = None
    """The parameters of `apply_postprocessing`."""

    def create_function(self, cache_directory: Path) -> SequenceFunction:
        """Return a function from each recording's inputs to this dimension's 1-D outputs."""
        predict = self.regressor.create_function(cache_directory)
        return lambda inputs: [outputs[:, self.output_index] for outputs in predict(inputs)]

    def interpolate_labels(self, outputs: Array, times: Array) -> Array:
        """Return the postprocessed contour of the 1-D `outputs` at `times`, shape (times, 1)."""
        values = self.target_transform.inverse_transform(outputs)
        if self.postprocessing is not None:
            values = postprocessing.apply_postprocessing(values, self.postprocessing)
        return create_step_contour(values).interpolate_to(times).values

    def to_arrays(self) -> Arrays:
        """Return the state under the keys that a run stores below the dimension's name."""
        transform = self.target_transform
        arrays = add_key_prefix("parameters", self.regressor.to_arrays())
        arrays |= transform.scaler.to_arrays("scaling")
        arrays |= {"column": np.array(self.output_index), "lag": np.array(transform.lag)}
        if transform.onset is not None:
            arrays["onset"] = transform.onset
        if self.postprocessing is not None:
            arrays["postprocessing"] = self.postprocessing
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays, estimator: SequenceEstimator, lookahead: int) -> Self:
        """Return the head that `to_arrays` stored, with its regressor loaded by `estimator`."""
        return cls(
            regressor=estimator.load_regressor(extract_by_key_prefix("parameters", arrays)),
            output_index=int(arrays["column"]),
            target_transform=TargetTransform(
                scaler=ScalerState.from_arrays(arrays, "scaling"),
                lag=int(arrays["lag"]),
                lookahead=lookahead,
                onset=arrays.get("onset"),
            ),
            postprocessing=arrays.get("postprocessing"),
        )
