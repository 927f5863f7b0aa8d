"""Aligning predictions with gold labels on one partition."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Unpack

from avec_compare.corpus.label_files import match_targets
from avec_compare.corpus.manifest import Manifest
from avec_compare.corpus.protocol import CAVEATS, Separation
from avec_compare.corpus.speaker_tables import add_speakers, read_speakers
from avec_compare.evaluation.metrics import Metric
from avec_compare.evaluation.scoring_arrays import ScoringArrays
from avec_compare.io.names import resolve_ids
from avec_compare.io.tables import parse_number
from avec_compare.kinds import Predictions
from avec_compare.runs.run import Run
from avec_compare.support.messages import InputError, format_list, log
from avec_compare.tasks import find_task, infer_task_from_labels
from avec_compare.tasks.base import Task
from avec_compare.tasks.loading import to_manifest_overrides, to_path_list
from avec_compare.workflows.file_pairs import read_files_with_gold, require_same_kind
from avec_compare.workflows.keyword_options import LabelOptions
from avec_compare.workflows.partitions import choose_partition, infer_partitions, select_shared
from avec_compare.workflows.run_gold import read_run_with_gold
from avec_compare.workflows.sources import (
    LabelSource,
    ManifestOverrides,
    Source,
    load_if_run,
    read_gold,
    read_predictions,
)


@dataclass(frozen=True)
class EvaluationSet:
    """Predictions and gold labels of the same instances, and how they are scored."""

    predictions: Predictions
    """The predictions, in the instance order of `gold`."""
    gold: Predictions
    """The gold labels."""
    partition: str
    """`train`, `devel`, `test`, `all`, or `cv=...` for the held-out folds of a cross-validation."""
    task: Task
    """The task, which determines the metrics that are reported."""
    metric: Metric
    """The primary metric."""
    subsets: Mapping[str, str]
    """Subset by instance name. Each subset is scored separately."""
    speakers: Mapping[str, str]
    """Speaker by instance name. Empty unless every instance has one."""
    metadata_columns: Mapping[str, Mapping[str, str]]
    """Metadata cell by column name and instance name."""
    notes: str = ""
    """The notes to print below the score, one on each line."""
    separation: Separation | None = None
    """How a run kept the scored speakers out of training; None for other predictions."""
    estimated_speakers: Mapping[str, str] = field(default_factory=dict)
    """Each instance's known or estimated speaker. Empty if all are known, or some have neither."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__} on {self.partition_name}: {self.predictions!r}>"

    @property
    def partition_name(self) -> str:
        """The partition's display name: `cross-validated` for folds, and otherwise its name."""
        return "cross-validated" if self.partition.startswith("cv=") else self.partition

    @property
    def resampling_units(self) -> Mapping[str, str]:
        """The group that each instance is resampled with; empty if each is resampled alone."""
        return self.speakers or self.estimated_speakers

    @property
    def unit_name(self) -> str:
        """What intervals resample: `speakers`, `estimated speakers`, `clips` or `recordings`."""
        if not self.resampling_units:
            return f"{self.gold.instance_type}s"
        return "speakers" if self.speakers else "estimated speakers"

    @property
    def caveat(self) -> str:
        """The caveat that tables show with the score, such as `estimated speakers`, or empty."""
        return self.separation if self.separation in CAVEATS else ""

    @property
    def groupings(self) -> dict[str, Mapping[str, str]]:
        """Group by instance name, for `speaker`, `subset` and each non-empty metadata column."""
        groupings = {"speaker": self.speakers, "subset": self.subsets, **self.metadata_columns}
        return {column_name: cells for column_name, cells in groupings.items() if cells}

    def format_subset_name(self, subset: str) -> str:
        """Return the display name of `subset`, or that of the partition if `subset` is empty."""
        if subset and self.partition.startswith("cv="):
            return f"{subset}, {self.partition_name}"
        return subset or self.partition_name

    def get_scoring_arrays(self) -> list[ScoringArrays]:
        """Return the gold and predicted arrays of each subset and dimension."""
        return self.predictions.to_scoring_arrays(self.gold, self.subsets)

    def get_grouping(self, column_name: str) -> Mapping[str, str]:
        """Return the entry of `groupings` for `column_name`, ignoring case."""
        groupings = {name.casefold(): cells for name, cells in self.groupings.items()}
        if column_name.casefold() not in groupings:
            raise InputError(
                f"There is no column {column_name!r} to group by. Available columns: "
                f"{format_list(groupings, 20) or 'none'}."
            )
        return groupings[column_name.casefold()]

    def split_by_group(self, groups: Mapping[str, str]) -> dict[str, EvaluationSet]:
        """Return an evaluation set for each group in `groups`, which is keyed by instance name.

        The result is sorted by group name, with numbers first and in numeric order.
        """
        names_by_group: dict[str, list[str]] = {}
        for name in self.gold.names:
            names_by_group.setdefault(groups.get(name, ""), []).append(name)
        return {
            group: replace(
                self,
                predictions=self.predictions.select(names_by_group[group]),
                gold=self.gold.select(names_by_group[group]),
            )
            for group in sorted(names_by_group, key=_get_group_sort_key)
        }


def align_with_reference(
    source: Source,
    gold: str | Path | None = None,
    *,
    groups: str | Path | None = None,
    partition: str | None = None,
    task: str | None = None,
    metric: str | None = None,
    **label_options: Unpack[LabelOptions],
) -> EvaluationSet:
    """Align the predictions in `source` with `gold`, or a run with the labels that it stores.

    A whole partition or subset that only the predictions or only the gold labels have is excluded,
    with a warning. Any other difference between their instances raises `InputError`. The keywords
    are those of `ScoringOptions`.
    """
    run = load_if_run(source)
    predicted, reference = _read_sources(
        run or source, gold, to_manifest_overrides(label_options), partition, task
    )
    scoring_task = _choose_task(predicted, reference, task)
    predicted = _resolve_instance_names(predicted, reference)
    if not (predicted.task or reference.task):
        predicted = predicted.add_partitions_from_names(scoring_task)
        reference = reference.add_partitions_from_names(scoring_task)
    partitions = {**reference.partitions, **predicted.partitions}
    if reference.corpus and reference.task and not run:
        corpus = add_speakers(reference.corpus, Path(groups)) if groups else reference.corpus
        if not predicted.partitions:
            partitions |= infer_partitions(corpus, predicted.values.names)
    reference = _reweight_gold(reference, partitions)
    subsets = dict(predicted.subsets if run else {**predicted.subsets, **reference.subsets})

    source_name = f"{run.directory or run.name} against {gold}" if run and gold else str(source)
    partition = choose_partition(
        predicted.values, reference.values, partitions, partition, source_name
    )
    predictions, labels = select_shared(
        predicted.values, reference.values, partition, partitions, subsets
    )
    predictions, labels = _drop_unlabeled(predictions, reference).align_with_gold(
        labels, source_name
    )

    speakers = {**predicted.speakers, **reference.speakers}
    if groups:
        speakers = read_speakers(labels.names, Path(groups))
    estimated_speakers = {**run.protocol.estimated_speakers, **speakers} if run else {}
    has_speakers = all(name in speakers for name in labels.names)
    has_estimates = not has_speakers and all(name in estimated_speakers for name in labels.names)
    cv = run.protocol.cv if run and partition == "devel" else None
    default_metric_name = "" if task else predicted.metric_name or reference.metric_name
    return EvaluationSet(
        predictions=predictions,
        gold=labels,
        partition=f"cv={cv}" if cv else partition,
        task=scoring_task,
        metric=scoring_task.list_metrics(metric or default_metric_name)[0],
        subsets=subsets if partition != "all" or not partitions else {},
        speakers=speakers if has_speakers else {},
        metadata_columns={**predicted.metadata_columns, **reference.metadata_columns},
        notes=_format_score_notes(run, partition, labels.names) if run else "",
        separation=run.protocol.get_separation(partition) if run else None,
        estimated_speakers=estimated_speakers if has_estimates else {},
    )


def _read_sources(
    source: Source,
    gold: str | Path | None,
    overrides: ManifestOverrides,
    partition: str | None,
    task_name: str | None,
) -> tuple[LabelSource, LabelSource]:
    """Return the unaligned predictions and gold labels. A run must already be loaded."""
    if gold is None:
        if isinstance(source, Run):
            return _get_run_with_stored_labels(source, partition or "devel", overrides)
        if not isinstance(source, Predictions):
            read_predictions(Path(source), overrides)  # an unreadable file is the better error
        raise InputError(f"{source} is not a run, so it needs gold labels to be scored against.")
    (gold_path,) = to_path_list([gold])
    if isinstance(source, Run):
        return read_run_with_gold(source, gold_path, overrides, task_name)
    if isinstance(source, Predictions):
        reference = read_gold(gold_path, overrides, source, task_name)
        require_same_kind(source, reference.values, gold_path)
        predictions = match_targets(source, reference.values, Manifest().copy_with(**overrides))
        return LabelSource(predictions), reference
    return read_files_with_gold(Path(source), gold_path, overrides, task_name)


def _get_run_with_stored_labels(
    run: Run, partition: str, overrides: ManifestOverrides
) -> tuple[LabelSource, LabelSource]:
    """Return the predictions of `run` for `partition`, and the gold labels that it stores."""
    if overrides:
        raise InputError(
            f"Options that describe labels ({format_list(overrides)}) need the gold labels as well."
        )
    labels = {"devel": run.labels, "test": run.test_labels}.get(partition)
    if labels is None:
        raise InputError(
            f"The run {run.name} stores no {partition} labels. To score {partition}, specify the "
            "gold labels."
        )
    predicted = LabelSource.from_run(run)
    predicted = replace(predicted, values=predicted.values.select(labels.names))
    return predicted, LabelSource(labels, predicted.partitions)


def _choose_task(predicted: LabelSource, reference: LabelSource, task_name: str | None) -> Task:
    """Return the task `task_name`, or else that of either source, or else one from their files."""
    task = find_task(task_name) if task_name else predicted.task or reference.task
    task = task or infer_task_from_labels(reference.values, predicted.corpus, reference.corpus)
    if task.kind is not type(predicted.values):
        raise InputError(
            f"The task {task.name} is for {task.kind.type_name}, but the predictions are "
            f"{predicted.values.type_name}."
        )
    return task


def _reweight_gold(gold: LabelSource, partitions: Mapping[str, str]) -> LabelSource:
    """Return `gold` with EWE labels whose rater weights exclude test, as in training."""
    if not (gold.corpus and gold.has_weighted_ratings):
        return gold
    names = gold.corpus.labels.names
    new_names = dict(zip(names, resolve_ids(names, gold.values.names), strict=True))
    training_names = [name for name in names if partitions.get(new_names[name]) != "test"]
    labels = gold.corpus.reweight_raters(training_names or names).labels
    return replace(gold, values=labels.with_names([*new_names.values()]).reindex_like(gold.values))


def _resolve_instance_names(predicted: LabelSource, gold: LabelSource) -> LabelSource:
    """Return `predicted` with the gold's spelling of each instance name that matches uniquely."""
    predicted_names, gold_names = predicted.instance_names, gold.instance_names
    if predicted_names <= gold_names or gold_names <= predicted_names:
        return predicted
    sorted_names = sorted(predicted_names)
    new_names = dict(zip(sorted_names, resolve_ids(sorted_names, gold_names), strict=True))
    match_counts = Counter(new_names.values())
    return predicted.rename_instances(
        {old: new for old, new in new_names.items() if match_counts[new] == 1}
    )


def _drop_unlabeled(predictions: Predictions, gold: LabelSource) -> Predictions:
    """Return `predictions` without the instances for which `gold` has a row but no label."""
    dropped_names = [name for name in predictions.names if name in gold.unlabeled_names]
    if not dropped_names:
        return predictions
    if len(dropped_names) == len(predictions.names):
        raise InputError(
            f"The gold has no label for any of the predicted {format_list(dropped_names, 3)}."
        )
    log.warning("There is no gold label for %s, which is not scored.", format_list(dropped_names))
    return predictions.select(
        name for name in predictions.names if name not in gold.unlabeled_names
    )


def _format_score_notes(run: Run, partition: str, scored_names: Sequence[str]) -> str:
    """Return the notes to print below the score of `run` on `partition`, one on each line."""
    system, protocol = run.record.system, run.protocol
    notes = []
    if partition == "devel" and system.fitted:
        notes.append(
            f"{run.name} has weights that were fitted to devel, so its score there is too high."
        )
    elif partition == "devel" and system.fusion and system.fusion.method == "learned":
        notes.append("A fusion's score is held out: its weights are cross-validated.")
    if (separation := protocol.get_separation(partition)) in CAVEATS:
        notes.append(f"{separation.capitalize()}: {CAVEATS[separation]}.")
    scored_subsets = {protocol.subsets.get(name) for name in scored_names}
    for subset, classes in protocol.subset_classes.items():
        if subset in scored_subsets:
            notes.append(
                f"On {subset}, systems choose among its classes: {format_list(classes, 30)}."
            )
    return "\n".join(notes)


def _get_group_sort_key(group: str) -> tuple[float, str]:
    """Return a key that sorts group names with a leading number by its value, before all others."""
    leading_number = parse_number(group.partition(" ")[0])
    return math.inf if leading_number is None else leading_number, group
