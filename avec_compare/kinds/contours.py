"""Predictions of contours: values at each time step of each recording."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from avec_compare.io.arrays import Array, Arrays
from avec_compare.kinds.base import TableRow, get_names_and_targets
from avec_compare.kinds.dimensions import DimensionalPredictions
from avec_compare.support.messages import InputError, format_list


@dataclass(frozen=True, eq=False)
class Contour:
    """The values of one recording over time."""

    times: Array
    """In seconds, of shape (time,)."""
    values: Array
    """Of shape (time, dimension)."""

    @property
    def step(self) -> float:
        """The mean seconds between rows, ignoring gaps; 0 for a single row."""
        steps = np.diff(self.times)
        return float(steps[steps <= 1.5 * np.median(steps)].mean()) if len(steps) else 0

    def interpolate_to(self, times: Array) -> Contour:
        """Interpolate linearly to `times`. Beyond the ends, the first or last value repeats."""
        if np.array_equal(times, self.times):
            return self
        columns = [np.interp(times, self.times, column) for column in self.values.T]
        return Contour(times, np.column_stack(columns))


@dataclass(frozen=True, eq=False, repr=False)
class Contours(DimensionalPredictions):
    """A contour for each recording."""

    type_name = "contours"
    instance_type = "recording"

    recordings: Mapping[str, Contour]
    """The contours, by recording name."""
    targets: tuple[str, ...]

    @cached_property
    def names(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(self.recordings)

    @property
    def values(self) -> Array:
        values = [contour.values for contour in self.recordings.values()]
        return np.concatenate(values or [np.empty((0, len(self.targets)))])

    @property
    def lengths(self) -> Array:
        """The number of rows of each recording."""
        return np.array([len(contour.times) for contour in self.recordings.values()], np.int64)

    @property
    def instance_indices(self) -> Array:
        return np.repeat(np.arange(len(self.recordings)), self.lengths)

    @property
    def end_times(self) -> dict[str, float]:
        return {name: float(contour.times[-1]) for name, contour in self.recordings.items()}

    def select(self, names: Iterable[str]) -> Self:
        return type(self)({name: self.recordings[name] for name in names}, self.targets)

    def with_values(self, values: Array, targets: Sequence[str] = ()) -> Self:
        chunks = _split_by_lengths(values, self.lengths)
        recordings = {
            name: Contour(contour.times, chunk)
            for (name, contour), chunk in zip(self.recordings.items(), chunks, strict=True)
        }
        return type(self)(recordings, tuple(targets) or self.targets)

    def with_names(self, names: Sequence[str]) -> Self:
        return type(self)(dict(zip(names, self.recordings.values(), strict=True)), self.targets)

    def reindex_like(self, other: Self) -> Self:
        recordings = {
            name: self.recordings[name].interpolate_to(contour.times)
            for name, contour in other.recordings.items()
        }
        return type(self)(recordings, self.targets)

    def pad_rows(self, row_count: int) -> Self:
        recordings = {
            name: _pad_contour(contour, row_count) for name, contour in self.recordings.items()
        }
        return type(self)(recordings, self.targets)

    def _require_gold_times(self, gold: Self, source: object) -> None:
        # Rows before and after the gold's are allowed: the organizers' scripts drop them.
        reasons = {
            name: reason
            for name, gold_contour in gold.recordings.items()
            if (reason := _find_time_mismatch(self.recordings[name], gold_contour))
        }
        if reasons:
            first_name, *other_names = reasons
            message = f"{source}: {first_name} {reasons[first_name]}."
            if other_names:
                message += f" Other recordings with mismatched times: {format_list(other_names)}."
            raise InputError(message)

    def to_table(self, gold: Self | None = None) -> tuple[list[str], Iterator[TableRow]]:
        column_names, values = self._get_value_columns(gold)
        keys = ((name, time) for name, contour in self.recordings.items() for time in contour.times)
        rows = ([*key, *row] for key, row in zip(keys, values, strict=True))
        return ["file", "time", *column_names], rows

    def to_arrays(self) -> Arrays:
        times = [contour.times for contour in self.recordings.values()]
        return super().to_arrays() | {
            "lengths": self.lengths,
            "times": np.concatenate(times or [np.empty(0)]),
            "values": self.values,
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        names, targets = get_names_and_targets(arrays)
        times = _split_by_lengths(arrays["times"], arrays["lengths"])
        values = _split_by_lengths(arrays["values"], arrays["lengths"])
        return cls(
            dict(zip(names, map(Contour, times, values, strict=True), strict=False)), targets
        )


def _split_by_lengths(rows: Array, lengths: Array) -> list[Array]:
    """Split `rows` along axis 0 into consecutive chunks, one for each of `lengths`."""
    return np.split(rows, lengths.cumsum())[:-1]


def _pad_contour(contour: Contour, row_count: int) -> Contour:
    """Repeat the last row until there are `row_count`. A single row has no step and stays."""
    if not contour.step:
        return contour
    missing_count = row_count - len(contour.times)
    added_times = contour.step * np.arange(1, missing_count + 1) + contour.times[-1]
    return contour.interpolate_to(np.r_[contour.times, added_times.round(6)])


def _find_time_mismatch(contour: Contour, gold: Contour) -> str | None:
    """Return why `contour` cannot be scored against `gold`, or None if it can.

    It needs the step of `gold` to within 2 %, and a row within 0.55 steps of each gold row.
    """
    step, gold_step = contour.step, gold.step
    if step and gold_step and abs(step - gold_step) > 0.02 * gold_step:
        return f"has a row every {step:.4g} s, but the gold labels every {gold_step:.4g} s"
    tolerance = 0.55 * (step or gold_step or 0.01)
    row_indices = np.searchsorted(contour.times, gold.times - tolerance)
    if row_indices[-1] == len(contour.times):
        return (
            f"is too short: it ends at {contour.times[-1]:g} s, the gold labels at "
            f"{gold.times[-1]:g} s"
        )
    missing_times = gold.times[contour.times[row_indices] - gold.times > tolerance]
    return f"has no row at {missing_times[0]:g} s" if len(missing_times) else None
