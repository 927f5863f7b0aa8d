"""The gold and predicted arrays from which one score is computed."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from avec_compare.evaluation.metrics import Metric
from avec_compare.io.arrays import Array


@dataclass(frozen=True, eq=False)
class ScoringArrays:
    """The gold and predicted values of one subset and dimension, a row per clip or time step."""

    subset: str
    """Empty if the partition has no subsets."""
    dimension: str
    """Empty for classes, whose values are class indices."""
    names: Array = field(repr=False)
    """The names of the clips or recordings."""
    instance_indices: Array = field(repr=False)
    """For each row, the index of its instance in `names`."""
    gold: Array = field(repr=False)
    """The gold values or class indices, shape (row_count,)."""
    predicted: Array = field(repr=False)
    """The predicted ones, with the same shape."""

    def compute_score(self, metric: Metric) -> float:
        """Return `metric` of the predicted against the gold values."""
        return metric(self.gold, self.predicted)

    def get_unit_indices(self, groups: Mapping[str, str]) -> Array:
        """Return each row's resampling unit, numbered from 0.

        The unit is the group that `groups` gives the row's instance or, if `groups` is empty, the
        instance itself.
        """
        keys = self._get_row_groups(groups) if groups else self.instance_indices
        return np.unique(keys, return_inverse=True)[1]

    def split_by_group(self, groups: Mapping[str, str]) -> dict[str, ScoringArrays]:
        """Return the rows of each group, sorted by group. `groups` maps instances to groups."""
        row_groups = self._get_row_groups(groups)
        order = np.argsort(row_groups, kind="stable")
        group_names, start_indices = np.unique(row_groups[order], return_index=True)
        parts = map(self.select_rows, np.split(order, start_indices[1:]))
        return dict(zip(group_names.tolist(), parts, strict=True))

    def select_rows(self, rows: Array) -> ScoringArrays:
        """Return a copy with only `rows`, given as indices or as a Boolean mask."""
        return replace(
            self,
            instance_indices=self.instance_indices[rows],
            gold=self.gold[rows],
            predicted=self.predicted[rows],
        )

    def _get_row_groups(self, groups: Mapping[str, str]) -> Array:
        """Return each row's group name; an empty string if `groups` lacks its instance."""
        return np.asarray(
            np.array([groups.get(name, "") for name in self.names])[self.instance_indices]
        )
