"""The base class of the prediction types that have one row for each clip."""

from abc import ABC
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from avec_compare.io.arrays import Array
from avec_compare.kinds.base import Predictions


@dataclass(frozen=True, eq=False, repr=False)
class ClipPredictions(Predictions, ABC):
    """Predictions with one row for each clip: class scores or values."""

    instance_type = "clip"

    names: tuple[str, ...]
    targets: tuple[str, ...]
    data: Array
    """Of shape (clip, target); for hard labels, indices into `targets`, of shape (clip,)."""

    @cached_property
    def _row_by_name(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.names)}

    def select(self, names: Iterable[str]) -> Self:
        names = tuple(names)
        rows = [self._row_by_name[name] for name in names]
        return type(self)(names, self.targets, self.data[rows])

    def with_values(self, values: Array, targets: Sequence[str] = ()) -> Self:
        return type(self)(self.names, tuple(targets) or self.targets, values)

    def with_names(self, names: Sequence[str]) -> Self:
        return type(self)(tuple(names), self.targets, self.data)
