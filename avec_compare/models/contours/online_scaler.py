"""Standardizing a recording's features by its past."""

import numpy as np

from avec_compare.io.arrays import Array
from avec_compare.models.scaling import RunningMoments, ScalerState

PRIOR_STEP_COUNT = 100
"""The training data's statistics count as this many steps of a recording's past."""


class OnlineScaler:
    """Standardizes each row by all rows up to it, however they are split into chunks."""

    def __init__(self, training_scaler: ScalerState) -> None:
        self._training_scaler = training_scaler
        self._moments = RunningMoments(len(training_scaler.mean), PRIOR_STEP_COUNT)

    def transform_next(self, rows: Array) -> Array:
        """Return the z-scores of the recording's next `rows`, and add them to its past."""
        rows = self._training_scaler.transform(rows)
        means, variances = self._moments.add_rows_cumulatively(rows)
        return ScalerState(means, np.sqrt(variances)).transform(rows)
