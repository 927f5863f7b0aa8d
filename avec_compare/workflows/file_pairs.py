"""Reading a file of predictions together with its gold labels."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from avec_compare.corpus.inventory import find_table
from avec_compare.corpus.label_files import (
    LabelFile,
    extract_clip_body,
    list_table_kinds,
    match_targets,
)
from avec_compare.corpus.manifest import Manifest
from avec_compare.corpus.reading import read_clip_table
from avec_compare.corpus.schema import SchemaOverrides
from avec_compare.corpus.schema_inference import infer_schema
from avec_compare.corpus.value_labels import DIMENSIONS
from avec_compare.io.table_formats import read_any_table
from avec_compare.io.tables import TABLE_SUFFIXES, Table, has_column_name, list_table_files
from avec_compare.kinds import Predictions
from avec_compare.support.messages import InputError, format_list, log
from avec_compare.tasks import infer_task_from_labels
from avec_compare.tasks.base import Task, make_empty_values
from avec_compare.tasks.label_reading import detect_task_from_table
from avec_compare.workflows.sources import (
    LabelSource,
    ManifestOverrides,
    extract_if_archive,
    find_gold_manifest,
    read_gold,
    read_predictions,
)


def read_files_with_gold(
    predictions_path: Path, gold_path: Path, overrides: ManifestOverrides, task_name: str | None
) -> tuple[LabelSource, LabelSource]:
    """Return the predictions at `predictions_path` and the gold labels at `gold_path`.

    If the columns of the predictions allow one kind only, the gold is read as that kind. If they
    allow several, as numbers that can be classes or values do, the gold decides.

    Args:
        predictions_path: A table, a directory of tables or a ZIP archive.
        gold_path: A table, a directory or a manifest.
        overrides: The manifest keys that describe both the predictions and the gold labels.
        task_name: The task whose file format applies, if the user specified one.
    """
    options = Manifest(name=gold_path.name).copy_with(**overrides)
    prediction_overrides = {**overrides, "task": task_name or ""}
    with extract_if_archive(predictions_path) as path:
        if table := _read_table_of_ambiguous_kind(path, options):
            dimensions = _list_shared_dimensions(table, gold_path, options)
            template = make_empty_values(*dimensions) if dimensions else None
            gold = read_gold(gold_path, overrides, template, task_name)
            label_file = read_predictions(path, prediction_overrides, gold.values)
        else:
            label_file = read_predictions(path, prediction_overrides)
            corpus = label_file.corpus
            task_name = task_name or get_specific_task_name(
                infer_task_from_labels(corpus.labels, corpus)
            )
            gold = read_gold(gold_path, overrides, corpus.labels, task_name)
            if corpus.manifest.task and corpus.kind.instance_type == "recording":
                # A challenge's table without timestamps takes those of the gold labels.
                label_file = read_predictions(path, prediction_overrides, gold.values)
    require_same_kind(label_file.corpus.labels, gold.values, gold_path)
    if gold_path.samefile(predictions_path) and not overrides:
        _reject_unmarked_predictions(gold.values, label_file.corpus.labels, gold_path)
    _log_class_columns(label_file, gold)
    # The dimensions of a corpus or a challenge are scored even if they equal the gold labels.
    if gold.values.has_dimensions and (gold.task or task_name) and not options.values:
        options = options.copy_with(values=gold.values.targets)
    predictions = match_targets(label_file, gold.values, options)
    return replace(LabelSource.from_corpus(label_file.corpus), values=predictions), gold


def get_specific_task_name(task: Task) -> str | None:
    """Return the name of `task` if it is a challenge, or None if it is a general task."""
    return None if task.is_general else task.name


def require_same_kind(predictions: Predictions, gold: Predictions, gold_path: Path) -> None:
    """Raise `InputError` unless both are classes, both values or both contours."""
    if predictions.type_name != gold.type_name:
        raise InputError(
            f"{gold_path}: the gold labels and the predictions are for different tasks, "
            f"{gold.type_name} and {predictions.type_name}."
        )


def _read_table_of_ambiguous_kind(path: Path, options: Manifest) -> Table | None:
    """Return the first table at `path` if it is in no challenge's format and fits several kinds."""
    paths = [path] if path.is_file() else list_table_files(path)
    if not paths or detect_task_from_table(path):
        return None
    table = read_any_table(paths[0])
    return table if len(list_table_kinds(table, "predictions", options)) > 1 else None


def _list_shared_dimensions(table: Table, gold_path: Path, options: Manifest) -> list[str]:
    """Return the numeric columns of `table` that the gold table has too, unless it has classes.

    Such columns are dimensions. If there are none, they can be the scores of classes.
    """
    table = extract_clip_body(table, options, "predictions")
    schema = infer_schema(table, SchemaOverrides(options=options, label_role="predictions"))
    if schema.get_index("prediction") is not None and not schema.kind.has_dimensions:
        return []
    columns = [*schema.target_columns, *schema.get_columns("probability")]
    names = [column.name for column in columns]
    manifest = find_gold_manifest(gold_path)
    if manifest and manifest.values:
        return []
    table_path = find_table(manifest) if manifest else gold_path
    if table_path is None:  # the labels are in the paths of the audio
        return []
    if table_path.suffix.lower() not in TABLE_SUFFIXES:
        return names if schema.kind.has_dimensions else []
    header = read_clip_table(options, table_path).header
    return [name for name in names if has_column_name(header, [name])]


def _reject_unmarked_predictions(gold: Predictions, predictions: Predictions, path: Path) -> None:
    """Raise `InputError` if a table of both gold and predictions has an ambiguous column.

    A column whose name is no standard dimension may be a dimension, or the prediction of one.
    """
    if not gold.has_dimensions or len(gold.targets) < 2:
        return
    unknown_targets = [name for name in gold.targets if name not in DIMENSIONS]
    if unknown_targets and np.array_equal(gold.values, predictions.values):
        raise InputError(
            f"{path}: cannot tell whether {format_list(unknown_targets)} is a dimension or a "
            "prediction. Name the dimensions with --values, and their predictions with "
            "--column prediction=HEADER."
        )


def _log_class_columns(label_file: LabelFile, gold: LabelSource) -> None:
    """Log the names of the columns from which the predicted and the gold classes were read."""
    if name := label_file.corpus.roles.get("prediction"):
        log.info("The predictions are read from %s.", name)
    if gold.corpus and (name := gold.corpus.roles.get("label")):
        log.info("The gold labels are read from %s.", name)
