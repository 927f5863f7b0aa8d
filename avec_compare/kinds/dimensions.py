"""The base class of the prediction types that hold numbers on dimensions, such as arousal."""

from abc import ABC
from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np

from avec_compare.evaluation.fusion import Fusion, fit_value_fusion
from avec_compare.evaluation.metrics import Metric, ValueMetric
from avec_compare.io.arrays import Array
from avec_compare.io.names import require_same_instances
from avec_compare.kinds.base import Predictions, ScoredColumn
from avec_compare.support.messages import InputError, format_list, log


class DimensionalPredictions(Predictions, ABC):
    """Numbers on named dimensions, for clips or along time. An unrated gold value is NaN."""

    has_dimensions = True
    metric_type = ValueMetric
    default_metric_names = ("ccc", "pcc", "rmse")

    def with_targets(self, targets: Sequence[str]) -> Self:
        if tuple(targets) == self.targets:
            return self
        column_indices = [self.targets.index(target) for target in targets]
        return self.with_values(self.values[:, column_indices], targets)

    def align_with_gold(self, gold: Self, source: object) -> tuple[Self, Self]:
        predictions = self.with_names(require_same_instances(self.names, gold.names, source))
        if unknown_dimensions := [name for name in self.targets if name not in gold.targets]:
            raise InputError(
                f"{source}: the gold labels have no {format_list(unknown_dimensions)}, only "
                f"{format_list(gold.targets)}."
            )
        gold = gold.with_targets(self.targets)
        for dimension, column in zip(gold.targets, gold.values.T, strict=True):
            rated_values = column[~np.isnan(column)]
            if not len(rated_values):
                raise InputError(f"{source}: there is no gold value of {dimension} to score.")
            if np.ptp(rated_values) == 0:
                log.warning("The gold values of %s are constant, so its CCC is 0.", dimension)
        predictions._require_gold_times(gold, source)
        return predictions.reindex_like(gold), gold

    def _require_gold_times(self, gold: Self, source: object) -> None:
        """Raise `InputError` if a time step of `gold` has no prediction. Clips have no times."""

    def iter_scored_columns(self, gold: Self) -> Iterator[ScoredColumn]:
        gold_values = gold.with_targets(self.targets).values
        return map(ScoredColumn, self.targets, gold_values.T, self.values.T, strict=True)

    def compute_errors(self, gold: Self) -> Array:
        """Return each gold instance's sum of squared errors, relative to the gold variances."""
        gold_values = gold.with_targets(self.targets).values
        variances = np.nanvar(gold_values, axis=0) + 1e-30
        squared_errors = (self.reindex_like(gold).values - gold_values) ** 2 / variances
        return np.bincount(gold.instance_indices, np.nansum(squared_errors, axis=1))

    def fit_fusion(self, member_values: Array, metric: Metric) -> Fusion:
        assert isinstance(metric, ValueMetric)
        return fit_value_fusion(member_values, self.values, match_variance=metric.match_variance)

    def apply_fusion(self, member_values: Array, fusion: Fusion) -> Self:
        return self.with_values(fusion.fuse_values(member_values))

    def _get_value_columns(self, gold: Self | None) -> tuple[list[str], Array]:
        """Return the names and the values of a table's numeric columns, any gold ones first."""
        if gold is None:
            return list(self.targets), self.values
        column_names = [f"{name}_{role}" for role in ("gold", "predicted") for name in self.targets]
        gold_values = gold.with_targets(self.targets).reindex_like(self).values
        return column_names, np.hstack([gold_values, self.values])
