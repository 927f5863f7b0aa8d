"""Reading predictions and gold labels of any kind from tables, without audio."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from avec_compare.corpus.class_labels import read_classes
from avec_compare.corpus.contour_columns import has_time_column, is_contour_table
from avec_compare.corpus.contour_files import find_contour_files, read_contours
from avec_compare.corpus.corpus import Corpus, Item
from avec_compare.corpus.label_alignment import LabelFile, match_targets
from avec_compare.corpus.manifest import Manifest
from avec_compare.corpus.rows import InstanceRows, ParsedLabels
from avec_compare.corpus.schema import TARGET_ROLES, SchemaOverrides
from avec_compare.corpus.schema_inference import infer_schema, list_clip_kinds
from avec_compare.corpus.value_labels import DIMENSIONS, read_values
from avec_compare.io.columns import COLUMN_NAMES_BY_ROLE, LabelRole
from avec_compare.io.keyed_tables import extract_keyed_body
from avec_compare.io.table_formats import read_any_table
from avec_compare.io.tables import Table, list_table_files
from avec_compare.kinds import Contours, Predictions, PredictionType
from avec_compare.support.messages import InputError, format_list, log

__all__ = ["LabelFile", "find_contour_files", "match_targets", "read_labels"]


def read_labels(
    path: Path, label_role: LabelRole, options: Manifest, counterpart: Predictions | None = None
) -> LabelFile:
    """Read a table or a directory of tables, in the order of the rows.

    Args:
        path: The table or directory.
        label_role: Whether to read the gold labels or the predictions of a table that has both.
        options: The manifest keys that describe the tables, such as `columns` and `map`.
        counterpart: The labels of the opposite role, if already read. They give the type and
            spelling.
    """
    if not path.exists():
        raise InputError(f"{path}: no such file or directory.")
    overrides = SchemaOverrides(options=options, label_role=label_role)
    if counterpart:
        overrides = replace(overrides, kind=type(counterpart), expected_targets=counterpart.targets)
    paths = list_table_files(path) if path.is_dir() else [path]
    table = read_any_table(paths[0]) if paths else None
    if counterpart and counterpart.instance_type == "recording":
        if table and not has_time_column(table, options):
            raise InputError(f"{path}: the labels and the predictions are for different tasks.")
        return _read_contour_files(path, overrides)
    if table is None or (counterpart is None and is_contour_table(table, options)):
        return _read_contour_files(path, overrides)
    if len(paths) > 1 and label_role == "gold":
        raise InputError(f"{path} holds several tables ({format_list(paths)}). Name one.")
    label_file = _read_clip_file(table, overrides)
    for other_path in paths[1:]:
        other_file = _read_clip_file(read_any_table(other_path), overrides)
        if _tabulate_predictions(other_file) != _tabulate_predictions(label_file):
            raise InputError(
                f"{paths[0]} and {other_path} hold different predictions. Name one of them."
            )
    return label_file


def list_table_kinds(
    table: Table, label_role: LabelRole, options: Manifest
) -> list[PredictionType]:
    """Return the prediction types that a raw table can be read as, the default first."""
    if is_contour_table(table, options):
        return [Contours]
    body = extract_clip_body(table, options, label_role)
    kinds = list_clip_kinds(body, SchemaOverrides(options=options, label_role=label_role))
    return [*kinds, Contours] if has_time_column(table, options) else kinds


def extract_clip_body(table: Table, options: Manifest, label_role: LabelRole = "gold") -> Table:
    """Return the data rows of a raw table of clips. Without a header, column 2 is the target."""
    value_names = [
        TARGET_ROLES[label_role],
        *COLUMN_NAMES_BY_ROLE["label"],
        *COLUMN_NAMES_BY_ROLE["prediction"],
        *DIMENSIONS,
    ]
    return extract_keyed_body(table, [*value_names, *options.values], options.columns.values())


def read_clip_labels(
    rows: InstanceRows, options: Manifest, expected_targets: Sequence[str] = ()
) -> ParsedLabels:
    """Read the classes or values of `rows`, from the columns that its schema gives."""
    for notice in rows.schema.notices:
        log.warning("%s: %s", rows.table.path, notice)
    if rows.schema.kind.has_dimensions:
        return read_values(rows, options)
    return read_classes(rows, options, expected_targets)


def _read_contour_files(path: Path, overrides: SchemaOverrides) -> LabelFile:
    """Read the contours in a table, or in a directory of tables."""
    files = find_contour_files(path, overrides.options.values or overrides.expected_targets)
    if overrides.kind and overrides.kind.instance_type != "recording":
        raise InputError(f"{path}: the labels and the predictions are for different tasks.")
    labels, schemas = read_contours(files, overrides, path)
    corpus = Corpus(
        overrides.options,
        tuple(map(Item, labels.labels.names)),
        labels.labels,
        roles={role: name for s in schemas for role, name in s.describe_roles().items()},
        ratings=labels.ratings,
        schemas=tuple(schema.to_json() for schema in schemas),
    )
    return LabelFile(path, corpus, labels, schemas)


def _read_clip_file(table: Table, overrides: SchemaOverrides) -> LabelFile:
    """Infer the schema of a raw table of clips, and read its classes or values."""
    options = overrides.options
    table = extract_clip_body(table, options, overrides.label_role)
    rows = InstanceRows(table, infer_schema(table, overrides))
    if rows.has_rater_rows and overrides.label_role == "predictions":
        raise InputError(f"{table.path}: predictions need one row for each clip.")
    labels = read_clip_labels(rows, options, overrides.expected_targets)
    return LabelFile(table.path, rows.build_corpus(options, labels), labels, (rows.schema,))


def _tabulate_predictions(label_file: LabelFile) -> dict[str, object]:
    """Return each instance's class or values, to compare two files."""
    labels = label_file.corpus.labels
    return {row[0]: row[1:] if labels.has_dimensions else row[1] for row in labels.to_table()[1]}
