"""The base class of all prediction types. Gold labels have the same types as predictions."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from avec_compare.evaluation.fusion import Fusion
from avec_compare.evaluation.metrics import METRICS, Metric
from avec_compare.evaluation.scoring_arrays import ScoringArrays
from avec_compare.io.arrays import Array, Arrays
from avec_compare.support.messages import InputError, format_list

if TYPE_CHECKING:
    import pandas as pd

type TableRow = list[Any]
"""An instance's name, then strings and NumPy scalars as the table's header describes them."""


class ScoredColumn(NamedTuple):
    """The gold and predicted values of one dimension, or the class indices, of shape (row,)."""

    dimension: str
    """Empty for classes."""
    gold: Array
    predicted: Array


class Predictions(ABC):
    """Values for named instances and named targets. Each subclass is a prediction type."""

    type_name: ClassVar[str]
    """The type's name, as `run.json` stores it."""
    instance_type: ClassVar[Literal["clip", "recording"]]
    """A clip has one row of values, and a recording one for each time step."""
    has_dimensions: ClassVar[bool]
    """Whether each target is scored by itself, so that separate runs can predict them."""
    metric_type: ClassVar[type[Metric]]
    """The base class of the metrics that apply."""
    default_metric_names: ClassVar[tuple[str, ...]]
    """The names of the metrics that are shown outside a challenge, the default first."""

    names: tuple[str, ...]
    """The names of the instances."""
    targets: tuple[str, ...]
    """The classes or dimensions."""

    def __repr__(self) -> str:
        targets, names = format_list(self.targets), format_list(self.names, 2)
        return f"<{type(self).__name__} of {targets} for {names}>"

    @classmethod
    def get_metric(cls, name: str) -> Metric:
        """Return the metric called `name`, or raise `InputError` if this type has none such."""
        valid_names = [
            key for key, metric in METRICS.items() if isinstance(metric, cls.metric_type)
        ]
        normalized_name = name.lower().replace("_", "-")
        if normalized_name not in valid_names:
            raise InputError(
                f"Invalid metric {name!r}. The metrics for {cls.type_name} are "
                f"{format_list(valid_names)}."
            )
        return METRICS[normalized_name]

    @property
    @abstractmethod
    def values(self) -> Array:
        """The rows of all instances, concatenated to shape (row, target)."""

    @abstractmethod
    def with_values(self, values: Array, targets: Sequence[str] = ()) -> Self:
        """Return a copy with other `values` of shape (row, target), and optionally `targets`."""

    @abstractmethod
    def select(self, names: Iterable[str]) -> Self:
        """Return only the instances in `names`, in that order."""

    @abstractmethod
    def with_targets(self, targets: Sequence[str]) -> Self:
        """Return only the columns of `targets`, in that order."""

    @abstractmethod
    def with_names(self, names: Sequence[str]) -> Self:
        """Return a copy whose instances are called `names`, with unchanged values and order."""

    @property
    def instance_indices(self) -> Array:
        """For each row of `values`, the index of its instance in `names`."""
        return np.arange(len(self.names))

    def reindex_like(self, other: Self) -> Self:
        """Return the instances of `other`, in its order. Contours are interpolated to its times."""
        return self if self.names == other.names else self.select(other.names)

    def pad_rows(self, row_count: int) -> Self:
        """Extend each contour to `row_count` rows by repeating its last. Clips are unchanged."""
        return self

    @property
    def end_times(self) -> dict[str, float]:
        """The time in seconds of each instance's last row; 0 for clips."""
        return dict.fromkeys(self.names, 0)

    @abstractmethod
    def align_with_gold(self, gold: Self, source: object) -> tuple[Self, Self]:
        """Return these predictions and `gold`, both with the same rows and targets.

        Raises:
            InputError: If the predictions do not match `gold`. The message names `source`.
        """

    @abstractmethod
    def iter_scored_columns(self, gold: Self) -> Iterator[ScoredColumn]:
        """Yield the arrays to score, for each dimension. `gold` must have the same rows."""

    def to_scoring_arrays(self, gold: Self, subsets: Mapping[str, str] = {}) -> list[ScoringArrays]:
        """Return the labeled rows of `gold` with their predictions, by subset and dimension.

        `subsets` maps instance names to subsets. The result is sorted by subset.
        """
        names = np.array(gold.names, dtype=object)
        instance_indices = gold.instance_indices
        results = []
        for column in self.reindex_like(gold).iter_scored_columns(gold):
            labeled = ScoringArrays(
                subset="",
                dimension=column.dimension,
                names=names,
                instance_indices=instance_indices,
                gold=column.gold,
                predicted=column.predicted,
            ).select_rows(~np.isnan(column.gold))
            parts = labeled.split_by_group(subsets) if subsets else {"": labeled}
            results += [
                replace(part, subset=subset) for subset, part in parts.items() if len(part.gold)
            ]
        return sorted(results, key=lambda arrays: arrays.subset)

    def score(self, gold: Self, metric: Metric, subsets: Mapping[str, str] = {}) -> float:
        """Return `metric` against `gold`, averaged over the subsets and dimensions."""
        return float(
            np.mean(
                [arrays.compute_score(metric) for arrays in self.to_scoring_arrays(gold, subsets)]
            )
        )

    def compute_score_details(self, gold: Self) -> dict[str, object]:
        """Return the JSON fields that accompany a score, such as the confusion matrix."""
        return {}

    @abstractmethod
    def compute_errors(self, gold: Self) -> Array:
        """Return the size of the error for each instance of `gold`; 0 for a correct prediction."""

    @abstractmethod
    def fit_fusion(self, member_values: Array, metric: Metric) -> Fusion:
        """Fit a fusion of `member_values` (member, row, target) to these gold labels."""

    @abstractmethod
    def apply_fusion(self, member_values: Array, fusion: Fusion) -> Self:
        """Return these instances with the fusion of `member_values` (member, row, target)."""

    @abstractmethod
    def to_table(self, gold: Self | None = None) -> tuple[list[str], Iterator[TableRow]]:
        """Return the header and the rows that `predict` writes, with any `gold` labels added."""

    def to_frame(self) -> pd.DataFrame:
        """Return the table that `predict` writes, as a pandas DataFrame."""
        import pandas as pd

        header, rows = self.to_table()
        return pd.DataFrame(rows, columns=header)

    def to_arrays(self) -> Arrays:
        """Return the named arrays that a run's archive stores. Subclasses add their values."""
        return {
            "names": np.array(self.names, dtype=str),
            "targets": np.array(self.targets, dtype=str),
        }

    @classmethod
    @abstractmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """Restore predictions from the named arrays of a run's archive."""

    def concat_instances(self, *others: Self) -> Self:
        """Append the instances of `others`, which predict the same targets."""
        parts = [part.with_targets(self.targets).to_arrays() for part in (self, *others)]
        concatenated = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
        return self.from_arrays(concatenated | {"targets": parts[0]["targets"]})

    def concat_targets(self, *others: Self) -> Self:
        """Append the dimensions of `others`, which predict the same instances."""
        if not others:
            return self
        parts = [self, *(other.reindex_like(self) for other in others)]
        targets = [target for part in parts for target in part.targets]
        return self.with_values(np.hstack([part.values for part in parts]), targets)


def get_names_and_targets(arrays: Arrays) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the instance names and the targets from the arrays of stored predictions."""
    return tuple(arrays["names"].tolist()), tuple(arrays["targets"].tolist())
