"""The statistics that adapt a model to a speaker, language or microphone, from unlabeled audio."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from avec_compare.io.arrays import Array, Arrays
from avec_compare.models.scaling import RunningMoments, ScalerState

MIN_GROUP_ROWS = 10
"""A group with fewer rows has unreliable statistics, and keeps those of the training data."""


@dataclass(frozen=True, eq=False)
class SpeakerStatistics:
    """A scaler for each group of items, applied after standardizing by the training data."""

    group_by_key: Mapping[str, int] = field(default_factory=dict)
    """For each item's key (its audio hash, or else its name), its index in `scalers`."""
    scalers: Sequence[ScalerState] = ()

    @property
    def adapted_keys(self) -> set[str]:
        """The keys of the items whose group's scaler is not the identity."""
        is_adapted = [scaler.mean.any() or (scaler.scale != 1).any() for scaler in self.scalers]
        return {key for key, group in self.group_by_key.items() if is_adapted[group]}

    def add_group(self, keys: Iterable[str], moments: RunningMoments) -> Self:
        """Return a copy with one more group, of the items `keys`, whose rows have `moments`."""
        mean: Array = np.zeros(moments.column_count)
        scale: Array = np.ones(moments.column_count)
        if moments.count >= MIN_GROUP_ROWS:
            mean, variance = moments.get_mean_and_variance()
            scale = np.sqrt(variance + 1 / moments.count)  # never 0
        return type(self)(
            {**self.group_by_key, **dict.fromkeys(keys, len(self.scalers))},
            [*self.scalers, ScalerState(mean.astype(np.float32), scale.astype(np.float32))],
        )

    def to_arrays(self) -> Arrays:
        """Return the arrays `keys`, `groups` and `statistics`, or none if there is no group."""
        if not self.scalers:
            return {}
        return {
            "keys": np.array(list(self.group_by_key), dtype=str),
            "groups": np.array(list(self.group_by_key.values()), dtype=int),
            "statistics": np.array([[scaler.mean, scaler.scale] for scaler in self.scalers]),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """Return the statistics that `to_arrays` stored."""
        if not arrays:
            return cls()
        return cls(
            dict(zip(arrays["keys"].tolist(), arrays["groups"].tolist(), strict=True)),
            [ScalerState(mean, scale) for mean, scale in arrays["statistics"]],
        )
