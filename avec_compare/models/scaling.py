"""Column means and standard deviations, and standardizing by them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from avec_compare.io.arrays import Array, Arrays

MAX_Z_SCORE = 20
"""The magnitude to which standardized features are clipped."""


class RunningMoments:
    """The mean and variance of each column, over rows that arrive in chunks.

    The sums are of offsets from the first row, so a large mean costs no precision.
    """

    def __init__(self, column_count: int, prior_count: int = 0) -> None:
        """Start as if `prior_count` rows with mean 0 and variance 1 had been added."""
        self.column_count = column_count
        self.count: float = prior_count
        self._origin = np.zeros(column_count)
        self._sums = np.zeros(column_count)
        self._square_sums = np.full(column_count, float(prior_count))

    def add_rows(self, rows: Array, sample_weight: Array | None = None) -> None:
        """Add `rows`, shape (row_count, column_count), each weighted 1 or by `sample_weight`."""
        offsets = self._get_offsets(rows)
        weights = np.ones(len(rows)) if sample_weight is None else sample_weight
        self.count += weights.sum()
        self._sums += weights @ offsets
        self._square_sums += weights @ np.square(offsets, out=offsets)

    def add_rows_cumulatively(self, rows: Array) -> tuple[Array, Array]:
        """Add `rows`, and return the mean and the variance after each row, shaped like `rows`."""
        offsets = self._get_offsets(rows)
        counts = self.count + np.arange(1, len(rows) + 1)[:, None]
        sums = self._sums + offsets.cumsum(axis=0)
        square_sums = self._square_sums + (offsets**2).cumsum(axis=0)
        self.count += len(rows)
        self._sums = sums[-1]
        self._square_sums = square_sums[-1]
        return self._compute_moments(counts, sums, square_sums)

    def get_mean_and_variance(self) -> tuple[Array, Array]:
        """Return the mean and the population variance so far, each of shape (column_count,)."""
        return self._compute_moments(self.count, self._sums, self._square_sums)

    def _get_offsets(self, rows: Array) -> Array:
        """Return `rows` minus the origin in float64. The first row ever added is the origin."""
        if not self.count and len(rows):
            self._origin[:] = rows[0]
        return rows - self._origin

    def _compute_moments(
        self, count: Array | float, sums: Array, square_sums: Array
    ) -> tuple[Array, Array]:
        """Return the mean and the variance from sums of offsets and of squared offsets."""
        mean_offset = sums / count
        return self._origin + mean_offset, np.maximum(square_sums / count - mean_offset**2, 0)


@dataclass(frozen=True, eq=False)
class ScalerState:
    """The mean and the standard deviation (`scale`) of each column."""

    mean: Array
    scale: Array

    @classmethod
    def fit(cls, chunks: Sequence[Array], sample_weights: Sequence[Array] | None = None) -> Self:
        """Return the float32 statistics of the rows of all `chunks`. A constant's scale is 1.

        Args:
            chunks: Matrices of shape (row_count, column_count).
            sample_weights: For each chunk, its rows' weights.
        """
        moments = RunningMoments(chunks[0].shape[1])
        for index, chunk in enumerate(chunks):
            moments.add_rows(chunk, None if sample_weights is None else sample_weights[index])
        mean, variance = moments.get_mean_and_variance()
        std = np.sqrt(variance)
        scale = np.where(std > 1e-6 * np.abs(mean) + 1e-30, std, 1)
        return cls(mean.astype(np.float32), scale.astype(np.float32))

    def transform(
        self, rows: Array, *, max_z_score: float = MAX_Z_SCORE, out: Array | None = None
    ) -> Array:
        """Return the float32 z-scores of `rows`, clipped to `max_z_score`. `out` may be `rows`."""
        z_scores = np.subtract(rows, self.mean, out=out, dtype=np.float32)
        z_scores /= self.scale
        return np.asarray(z_scores.clip(-max_z_score, max_z_score, out=z_scores))

    def to_arrays(self, key: str) -> Arrays:
        """Return the mean and the scale as the two rows of one array under `key`."""
        return {key: np.array([self.mean, self.scale])}

    @classmethod
    def from_arrays(cls, arrays: Arrays, key: str) -> Self:
        """Return the state that `to_arrays` stored under `key`."""
        mean, scale = arrays[key]
        return cls(mean, scale)
