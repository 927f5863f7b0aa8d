"""Predictions of a class for each clip."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np

from avec_compare.evaluation.fusion import Fusion, fit_class_fusion
from avec_compare.evaluation.metrics import ClassMetric, Metric
from avec_compare.io.arrays import Array, Arrays
from avec_compare.io.names import require_same_instances
from avec_compare.kinds.base import ScoredColumn, TableRow, get_names_and_targets
from avec_compare.kinds.clips import ClipPredictions
from avec_compare.support.messages import format_list, log


class ClassScores(ClipPredictions):
    """A score for each clip and class, or hard labels, which count as one-hot scores."""

    type_name = "classes"
    has_dimensions = False
    metric_type = ClassMetric
    default_metric_names = ("uar", "accuracy", "macro-f1")

    @classmethod
    def from_labels(cls, labels: Mapping[str, str], classes: Sequence[str]) -> Self:
        """Build hard labels from a mapping of clip names to members of `classes`."""
        index_by_class = {name: index for index, name in enumerate(classes)}
        indices = np.fromiter(map(index_by_class.__getitem__, labels.values()), int, len(labels))
        return cls(tuple(labels), tuple(classes), indices)

    @property
    def _has_hard_labels(self) -> bool:
        return self.data.ndim == 1

    @property
    def scores(self) -> Array:
        """The scores, of shape (clip, class)."""
        return np.eye(len(self.targets))[self.data] if self._has_hard_labels else self.data

    @property
    def values(self) -> Array:
        return self.scores

    @cached_property
    def indices(self) -> Array:
        """The index in `targets` of each clip's best class. Ties are broken alphabetically."""
        if self._has_hard_labels:
            return self.data
        order = np.argsort(self.targets)
        return np.asarray(order[self.data[:, order].argmax(axis=1)])

    @property
    def labels(self) -> dict[str, str]:
        """The highest-scoring class, by clip name."""
        classes = map(self.targets.__getitem__, self.indices.tolist())
        return dict(zip(self.names, classes, strict=True))

    @property
    def class_counts(self) -> Array:
        """The number of clips of each class, in the order of `targets`."""
        return np.bincount(self.indices, minlength=len(self.targets))

    def with_targets(self, targets: Sequence[str]) -> Self:
        """Return the scores of the classes in `targets`, in that order. A new class scores 0."""
        if tuple(targets) == self.targets:
            return self
        is_same_class = np.array([[old == new for new in targets] for old in self.targets])
        if self._has_hard_labels and is_same_class.any(axis=1)[self.data].all():
            return type(self)(self.names, tuple(targets), is_same_class.argmax(axis=1)[self.data])
        return self.with_values(self.scores @ is_same_class, targets)

    def align_with_gold(self, gold: Self, source: object) -> tuple[Self, Self]:
        predictions = self.with_names(
            require_same_instances(self.names, gold.names, source)
        ).reindex_like(gold)
        classes = list(dict.fromkeys([*self.targets, *compress(gold.targets, gold.class_counts)]))
        gold = gold.with_targets(classes)
        if absent_classes := list(compress(classes, gold.class_counts == 0)):
            log.warning(
                "No gold label is %s: UAR is the mean over the other classes.",
                format_list(absent_classes),
            )
        return predictions.with_targets(classes), gold

    def iter_scored_columns(self, gold: Self) -> Iterator[ScoredColumn]:
        """Yield the gold and predicted class indices, with the classes sorted alphabetically."""
        classes = sorted({*self.targets, *gold.targets})
        gold_indices, predicted_indices = (
            np.array([classes.index(name) for name in scores.targets])[scores.indices]
            for scores in (gold, self)
        )
        yield ScoredColumn("", gold_indices, predicted_indices)

    def compute_confusion_matrix(self, gold: Self) -> Array:
        """Return clip counts of shape (gold class, predicted class), in the order of `targets`."""
        class_count = len(self.targets)
        cells = (
            gold.with_targets(self.targets).indices * class_count + self.reindex_like(gold).indices
        )
        return np.bincount(cells, minlength=class_count**2).reshape(class_count, class_count)

    def compute_score_details(self, gold: Self) -> dict[str, object]:
        confusion = self.compute_confusion_matrix(gold)
        rows = zip(self.targets, confusion.diagonal(), confusion.sum(axis=1), strict=True)
        return {
            "recalls": {name: float(correct / total) for name, correct, total in rows if total},
            "classes": self.targets,
            "confusion": confusion.tolist(),
        }

    def compute_errors(self, gold: Self) -> Array:
        """Return for each clip of `gold` the predicted class's score if it is wrong, else 0."""
        predictions = self.reindex_like(gold)
        is_wrong = predictions.indices != gold.with_targets(self.targets).indices
        confidence = 1 if self._has_hard_labels else predictions.data.max(axis=1)
        return np.where(is_wrong, confidence, 0)

    def fit_fusion(self, member_values: Array, metric: Metric) -> Fusion:
        assert isinstance(metric, ClassMetric)
        return fit_class_fusion(member_values, self.indices, metric.prior_exponent)

    def apply_fusion(self, member_values: Array, fusion: Fusion) -> Self:
        return self.with_values(fusion.fuse_probabilities(member_values))

    def to_table(self, gold: Self | None = None) -> tuple[list[str], Iterator[TableRow]]:
        if gold is None:
            columns: dict[str, Iterable[str]] = {"file": self.names, "class": self.labels.values()}
        else:
            columns = {
                "file": self.names,
                "label": gold.reindex_like(self).labels.values(),
                "prediction": self.labels.values(),
            }
        rows = zip(*columns.values(), strict=True)
        if self._has_hard_labels:
            return list(columns), map(list, rows)
        scored_rows = ([*row, *scores] for row, scores in zip(rows, self.data, strict=True))
        return [*columns, *self.targets], scored_rows

    def to_arrays(self) -> Arrays:
        return super().to_arrays() | {"scores": self.scores}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(*get_names_and_targets(arrays), arrays["scores"])
