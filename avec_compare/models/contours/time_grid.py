"""Converting between the times of labels and the steps of `STEP_SECONDS` seconds that models work
on.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from statistics import median_low
from typing import Self

import numpy as np

from avec_compare.features.base import STEP_SECONDS
from avec_compare.io.arrays import Array, Arrays
from avec_compare.kinds import Contour


def create_step_contour(values: Array) -> Contour:
    """Return a contour of one dimension that has `values` at the times 0, `STEP_SECONDS` and so
    on.
    """
    return Contour((np.arange(len(values)) * STEP_SECONDS).round(6), values[:, None])


def resample_to_steps(labels: Contour, step_count: int) -> Array:
    """Return `labels` at `step_count` steps, NaN outside their time range; (steps, dimensions)."""
    times = np.arange(step_count) * STEP_SECONDS
    margin = STEP_SECONDS / 2 + 1e-6
    is_labeled = (times > labels.times[0] - margin) & (times < labels.times[-1] + margin)
    return np.where(is_labeled[:, None], labels.interpolate_to(times).values, np.nan)


@dataclass(frozen=True)
class LabelGrid:
    """The times of the training labels, at which predictions are made: `start + k * interval`."""

    interval: float
    start: float

    @classmethod
    def from_contours(cls, contours: Iterable[Contour]) -> Self:
        """Return the grid of these labels.

        `interval` is the simplest fraction that the times allow, such as 1/30, despite rounding.
        """
        contours = sorted(contours, key=lambda contour: -len(contour.times))
        interval = STEP_SECONDS
        rounding_error = 1e-6
        if intervals := [contour.step for contour in contours if contour.step]:
            longest = next(
                contour
                for contour in contours
                if abs(contour.step / median_low(intervals) - 1) < 0.02
            )
            gaps = np.diff(longest.times)
            gaps = gaps[gaps < 1.5 * longest.step]
            rounding_error = max(float(np.ptp(gaps)), 1e-6)
            fractions = (
                float(Fraction(longest.step).limit_denominator(10**digits))
                for digits in range(1, 10)
            )
            interval = next(
                fraction
                for fraction in fractions
                if fraction and abs(fraction - longest.step) <= rounding_error / len(gaps)
            )
        start = median_low(
            (contour.times[0] + rounding_error) % interval - rounding_error for contour in contours
        )
        return cls(interval, float(start) if start > rounding_error else 0.0)

    def get_times(self, step_count: int) -> Array:
        """Return the grid's times, in seconds, that cover a recording of `step_count` steps."""
        end = step_count * STEP_SECONDS + max(STEP_SECONDS, self.interval / 2)
        time_count = max(np.ceil((end - self.start) / self.interval - 1e-6), 1)
        return (self.start + np.arange(time_count) * self.interval).round(6)

    def to_arrays(self) -> Arrays:
        """Return the grid under the keys that a run stores."""
        return {"label_step": np.array(self.interval), "label_start": np.array(self.start)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """Return the grid that `to_arrays` stored."""
        return cls(float(arrays["label_step"]), float(arrays["label_start"]))
