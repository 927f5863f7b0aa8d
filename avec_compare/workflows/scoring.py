"""Scoring predictions, with confidence intervals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Unpack, cast

import numpy as np

from avec_compare import __version__
from avec_compare.evaluation.metrics import Metric
from avec_compare.evaluation.scoring_arrays import ScoringArrays
from avec_compare.evaluation.uncertainty import DEFAULT_RESAMPLE_COUNT, Estimate, estimate_score
from avec_compare.io.arrays import Array
from avec_compare.io.files import hash_values
from avec_compare.io.names import normalize_name
from avec_compare.io.outputs import OutputFile
from avec_compare.io.tables import format_csv
from avec_compare.runs.run import Run
from avec_compare.workflows.alignment import EvaluationSet, align_with_reference
from avec_compare.workflows.keyword_options import ScoringOptions
from avec_compare.workflows.sources import Source


@dataclass(frozen=True)
class Measurement:
    """The metric of one subset and dimension, with its interval."""

    arrays: ScoringArrays
    """The gold and predicted arrays of the subset and dimension."""
    estimate: Estimate
    """The value of the metric, and its 95 % interval."""


@dataclass(frozen=True)
class Score:
    """The result of `score`."""

    evaluation_set: EvaluationSet
    """The aligned predictions and gold labels."""
    figures: list[Measurement]
    """A measurement for each subset and dimension."""
    resamples: int
    """The number of bootstrap resamples behind each interval."""
    seed: int
    """The random seed of the resampling."""
    pooled: list[Measurement] = field(default_factory=list)
    """Measurements over all subsets together, if the task reports them. `value` excludes them."""
    by: dict[str, dict[str, Score]] = field(default_factory=dict)
    """Score by column name and group, for the columns in the `by` argument."""

    def __repr__(self) -> str:
        values = ", ".join(
            f"{self.format_measurement_name(measurement)} "
            f"{self.metric.format_score(measurement.estimate.value)}"
            for measurement in self.figures
        )
        return f"<Score in {self.metric.column_name}: {values}>"

    @classmethod
    def from_evaluation_set(
        cls, evaluation_set: EvaluationSet, resamples: int = DEFAULT_RESAMPLE_COUNT, seed: int = 0
    ) -> Score:
        """Compute the metric and its interval for each subset and dimension of `evaluation_set`."""

        def measure_arrays(arrays: ScoringArrays) -> Measurement:
            metric, units = evaluation_set.metric, evaluation_set.resampling_units
            return Measurement(arrays, estimate_score(metric, arrays, units, resamples, seed))

        partition = evaluation_set.partition
        subset_arrays = evaluation_set.get_scoring_arrays()
        pooled_arrays = []
        subset_count = len({arrays.subset for arrays in subset_arrays})
        if subset_count > 1 and evaluation_set.task.reports_pooled_score(partition):
            pooled_arrays = [
                replace(arrays, subset=partition.title())
                for arrays in evaluation_set.predictions.to_scoring_arrays(evaluation_set.gold)
            ]
        return cls(
            evaluation_set,
            figures=list(map(measure_arrays, subset_arrays)),
            resamples=resamples,
            seed=seed,
            pooled=list(map(measure_arrays, pooled_arrays)),
        )

    @property
    def metric(self) -> Metric:
        """The primary metric, which `value` and the intervals refer to."""
        return self.evaluation_set.metric

    @property
    def metrics(self) -> list[Metric]:
        """The primary metric, followed by the others that the task reports."""
        return self.evaluation_set.task.list_metrics(self.metric.name)

    @property
    def value(self) -> float:
        """The metric's mean over subsets and dimensions. A UAR is a fraction."""
        return float(np.mean([measurement.estimate.value for measurement in self.figures]))

    @property
    def unit(self) -> str:
        """What the intervals resample, such as `speakers` or `clips`."""
        return self.evaluation_set.unit_name

    @property
    def signature(self) -> str:
        """Everything but the predictions that the score depends on, as `key:value` fields."""
        return compute_signature(self.evaluation_set, self.resamples, self.seed)

    @property
    def details(self) -> Mapping[str, object]:
        """The JSON fields that are specific to the prediction type, such as `confusion`."""
        return self.evaluation_set.predictions.compute_score_details(self.evaluation_set.gold)

    @property
    def confusion(self) -> Array:
        """For classes: counts of shape (gold class, predicted class), in the gold's class order."""
        return np.array(self.details["confusion"])

    @property
    def recalls(self) -> dict[str, float]:
        """For classes: the recall of each class that occurs in the gold labels."""
        return dict(cast("Mapping[str, float]", self.details["recalls"]))

    def format_measurement_name(self, measurement: Measurement) -> str:
        """Return the display name of `measurement`, such as `test` or `Test_DE valence`."""
        arrays = measurement.arrays
        return f"{self.evaluation_set.format_subset_name(arrays.subset)} {arrays.dimension}".strip()

    def as_dict(self) -> dict[str, object]:
        """Return the object that `score --json` prints."""
        has_dimensions = self.evaluation_set.gold.has_dimensions
        result = self._get_dimension_fields() if has_dimensions else self._get_class_fields()
        if self.by:
            result["by"] = {
                column: {group: group_score.as_dict() for group, group_score in scores.items()}
                for column, scores in self.by.items()
            }
        return {
            **result,
            **self.details,
            "metric": self.metric.name,
            "partition": self.evaluation_set.partition,
            "instances": len(self.evaluation_set.gold.names),
            "unit": self.unit,
            "caveat": self.evaluation_set.caveat or None,
            "signature": self.signature,
        }

    def to_item_table(self) -> tuple[list[str], list[list[object]]]:
        """Return the header and rows of `--items`: each instance's gold, prediction and groups."""
        header, rows = self.evaluation_set.predictions.to_table(self.evaluation_set.gold)
        groupings = {
            name: cells
            for name, cells in self.evaluation_set.groupings.items()
            if name not in header
        }
        return [*header, *groupings], [
            [*row, *(cells.get(str(row[0]), "") for cells in groupings.values())] for row in rows
        ]

    def _compute_metrics(self, measurement: Measurement) -> dict[str, float]:
        """Return the value of each reported metric for `measurement`, by JSON key."""
        return {
            metric.json_key: measurement.arrays.compute_score(metric) for metric in self.metrics
        }

    def _get_dimension_fields(self) -> dict[str, object]:
        """Return the metrics and intervals as `{key: {subset: {dimension: value}}}`."""
        fields: dict[str, dict[str, dict[str, object]]] = {}
        for measurement in [*self.figures, *self.pooled]:
            arrays = measurement.arrays
            values = {
                **self._compute_metrics(measurement),
                "interval": measurement.estimate.interval,
            }
            for key, value in values.items():
                by_dimension = fields.setdefault(key, {}).setdefault(arrays.subset or "all", {})
                by_dimension[arrays.dimension] = value
        return {**fields}

    def _get_class_fields(self) -> dict[str, object]:
        """Return each metric's mean over subsets, `interval`, and `subsets` if there are any."""
        measurements = [*self.figures, *self.pooled]
        subset_values = list(map(self._compute_metrics, measurements))
        fields: dict[str, object] = {
            metric.json_key: float(np.mean([values[metric.json_key] for values in subset_values]))
            for metric in self.metrics
        }
        fields["interval"] = measurements[0].estimate.interval if len(measurements) == 1 else None
        if measurements[0].arrays.subset:
            fields["subsets"] = {
                measurement.arrays.subset: {**values, "interval": measurement.estimate.interval}
                for measurement, values in zip(measurements, subset_values, strict=True)
            }
        return fields


def score(
    predictions: Source,
    gold: str | Path | None = None,
    *,
    by: str | Sequence[str] = (),
    items: str | Path | None = None,
    resamples: int = DEFAULT_RESAMPLE_COUNT,
    seed: int = 0,
    force: bool = False,
    **options: Unpack[ScoringOptions],
) -> Score:
    """Score a run, a submission or another tool's files.

    The 95 % interval resamples speakers if they are known, and otherwise recordings or clips.

    Args:
        predictions: A run, the result of `predict`, or the path of a run, a submission, its
            archive or another tool's files.
        gold: A table of labels, a directory of contours or a corpus. Without it, a run is scored
            on devel.
        by: Metadata columns, or `speaker`, whose groups are also scored separately.
        items: Path of a CSV file to write, with a row for each instance.
        resamples: Number of bootstrap resamples for the interval; 0 for no interval.
        seed: Random seed of the resampling.
        force: Overwrite `items` even if avec-compare did not write it, or it was edited.
        options: Keywords that select the metric and partition, and say how to read the labels.
    """
    output = OutputFile(Path(items), "items", force) if items else None
    evaluation_set = align_with_reference(predictions, gold, **options)
    group_scores = {}
    for column_name in [by] if isinstance(by, str) else by:
        group_sets = evaluation_set.split_by_group(evaluation_set.get_grouping(column_name))
        group_scores[column_name] = {
            group: Score.from_evaluation_set(group_set, resamples, seed)
            for group, group_set in group_sets.items()
        }
    result = replace(Score.from_evaluation_set(evaluation_set, resamples, seed), by=group_scores)
    if output:
        header, rows = result.to_item_table()
        output.write_text(format_csv([header, *rows]))
    return result


def score_stored_partitions(run: Run) -> list[Score]:
    """Score `run` against the labels that it stores, without intervals: devel, and any `--test`."""
    partitions = ["devel", "test"] if run.test_labels else ["devel"]
    return [score(run, partition=partition, resamples=0) for partition in partitions]


def compute_signature(evaluation_set: EvaluationSet, resamples: int, seed: int) -> str:
    """Return `key:value` fields, joined by `|`, of all that a score depends on but predictions."""
    keyed_names = sorted((normalize_name(name), name) for name in evaluation_set.gold.names)
    gold = evaluation_set.gold.select(name for _, name in keyed_names)
    # Adding 0.0 turns -0.0 into 0.0, which has another hash.
    gold_columns = sorted(
        (name, values.round(6) + 0.0) for name, values, _ in gold.iter_scored_columns(gold)
    )
    units = evaluation_set.resampling_units
    unit_suffix = f"-{hash_values([units[name] for name in gold.names])[:8]}" if units else ""
    fields = {
        "metric": evaluation_set.metric.name,
        "partition": evaluation_set.partition,
        "n": len(keyed_names),
        "gold": hash_values([key for key, _ in keyed_names], sorted(gold.targets), gold_columns)[
            :8
        ],
        "unit": evaluation_set.unit_name + unit_suffix,
        "resamples": resamples,
        "seed": seed,
        "version": __version__,
    }
    return "|".join(f"{key}:{value}" for key, value in fields.items())
