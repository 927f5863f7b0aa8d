"""Predictions of numbers for each clip, such as its arousal and valence."""

from collections.abc import Iterator
from typing import Self

from avec_compare.io.arrays import Array, Arrays
from avec_compare.kinds.base import TableRow, get_names_and_targets
from avec_compare.kinds.clips import ClipPredictions
from avec_compare.kinds.dimensions import DimensionalPredictions


class ClipValues(ClipPredictions, DimensionalPredictions):
    """A number for each clip and dimension."""

    type_name = "values"

    @property
    def values(self) -> Array:
        return self.data

    def to_table(self, gold: Self | None = None) -> tuple[list[str], Iterator[TableRow]]:
        column_names, values = self._get_value_columns(gold)
        rows = ([name, *row] for name, row in zip(self.names, values, strict=True))
        return ["file", *column_names], rows

    def to_arrays(self) -> Arrays:
        return super().to_arrays() | {"values": self.data}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(*get_names_and_targets(arrays), arrays["values"])
