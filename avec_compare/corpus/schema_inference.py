"""Inferring the `TableSchema` of a table. Inference reads no file and logs nothing."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from avec_compare.corpus.class_columns import (
    find_class_column,
    find_probability_columns,
    has_fractions,
    infer_class_columns,
    sums_to_one,
)
from avec_compare.corpus.contour_columns import list_contour_value_indices, select_contour_columns
from avec_compare.corpus.key_columns import (
    assign_key_roles,
    describe_key_columns,
    reject_role_lookalikes,
)
from avec_compare.corpus.schema import ColumnSchema, ColumnType, SchemaOverrides, TableSchema
from avec_compare.corpus.value_columns import describe_value_columns, select_value_columns
from avec_compare.corpus.value_labels import DIMENSIONS
from avec_compare.io.columns import COLUMN_NAMES_BY_ROLE, Columns, split_topic_and_label_role
from avec_compare.io.tables import Table, normalize_column_name
from avec_compare.io.timed_tables import INDEX_COLUMN_NAMES, find_timed_columns
from avec_compare.kinds import ClassScores, ClipValues, Contours, PredictionType
from avec_compare.support.messages import format_list


def infer_schema(table: Table, overrides: SchemaOverrides) -> TableSchema:
    """Return the role, type and dimension of each column of a table below its header.

    Raises:
        InputError: A required column is missing, two columns fit one role, or a column looks like
            a role and has none. The message names the option that resolves it.
    """
    if overrides.kind and overrides.kind.instance_type == "recording":
        timed = find_timed_columns(table, overrides.options.columns)
        selection = select_contour_columns(timed, overrides)
        targets = describe_value_columns(timed.columns, overrides.label_role, selection)
        numeric_indices = list_contour_value_indices(timed)
        return _build_schema(timed.columns, overrides, overrides.kind, targets, numeric_indices)

    columns = _assign_clip_keys(table, overrides)
    numeric_indices = _list_numeric_indices(columns)
    kind, *alternative_kinds = (
        [overrides.kind] if overrides.kind else _list_kinds(columns, overrides)
    )
    notices = _list_dropped_overrides(columns, overrides)
    if kind.has_dimensions:
        dimensions = overrides.options.values
        if overrides.is_corpus and not dimensions:
            raise columns.make_error(
                "the columns of the values are not named", "--values COLUMN,..."
            )
        selection = select_value_columns(columns, overrides, numeric_indices, dimensions)
        targets = describe_value_columns(columns, overrides.label_role, selection)
    else:
        targets = infer_class_columns(columns, overrides)
        if alternative_kinds and (dimension_indices := _list_dimension_indices(columns)):
            names = ",".join(map(columns.get_name, dimension_indices))
            notices.append(f"taking its classes. For its numbers, pass --values {names}.")
    reject_role_lookalikes(columns, overrides, [column.index for column in targets])
    schema = _build_schema(columns, overrides, kind, targets, numeric_indices)
    return replace(schema, notices=tuple(notices))


def infer_recording_list_schema(table: Table, overrides: SchemaOverrides) -> TableSchema:
    """Return the schema of a table that lists recordings, whose labels are in other files."""
    columns = _assign_clip_keys(table, overrides)
    reject_role_lookalikes(columns, overrides, ())
    return _build_schema(columns, overrides, Contours, (), _list_numeric_indices(columns))


def list_clip_kinds(table: Table, overrides: SchemaOverrides) -> list[PredictionType]:
    """Return the kinds that a table of clips can be read as, the default first."""
    return _list_kinds(_assign_clip_keys(table, overrides), overrides)


def _assign_clip_keys(table: Table, overrides: SchemaOverrides) -> Columns:
    """Return the columns of a table of clips, with key roles such as `file` assigned."""
    # In scoring, one set of overrides serves both files, so each may lack the other's columns.
    required_roles = {"label", "speaker"} if overrides.label_role == "gold" else {"prediction"}
    optional_roles = set() if overrides.is_corpus else set(COLUMN_NAMES_BY_ROLE) - required_roles
    columns = Columns(table, overrides.options.columns, optional_roles)
    assign_key_roles(columns, overrides)
    return columns


def _list_dropped_overrides(columns: Columns, overrides: SchemaOverrides) -> list[str]:
    """Return a notice if a gold table lacks the column of an override other than `prediction`."""
    missing_names = [
        name
        for role, name in overrides.options.columns.items()
        if role not in columns.overrides and role != "prediction"
    ]
    if overrides.label_role == "gold" and missing_names:
        return [
            f"there is no column {format_list(missing_names)}, so the default columns are read."
        ]
    return []


def _list_numeric_indices(columns: Columns) -> list[int]:
    """Return the free numeric columns, except those that only number the rows."""
    indices = filter(columns.table.is_numeric, columns.free_indices)
    return [
        index
        for index in indices
        if normalize_column_name(columns.get_name(index)) not in INDEX_COLUMN_NAMES
    ]


def _list_dimension_indices(columns: Columns) -> list[int]:
    """Return the free numeric columns that are named for a dimension, such as arousal."""
    indices = _list_numeric_indices(columns)
    return [
        index
        for index in indices
        if split_topic_and_label_role(columns.get_name(index))[0] in DIMENSIONS
    ]


def _list_kinds(columns: Columns, overrides: SchemaOverrides) -> list[PredictionType]:
    """Return the prediction types that the free columns can be read as, the default first."""
    options, label_role, table = overrides.options, overrides.label_role, columns.table
    if options.values:
        return [ClipValues]
    if options.keep or options.votes or options.raters:
        return [ClassScores]
    numeric_indices = _list_numeric_indices(columns)
    dimension_indices = _list_dimension_indices(columns)
    probabilities = find_probability_columns(columns, ()) if label_role == "predictions" else {}
    if sums_to_one(table, probabilities):
        return [ClassScores, ClipValues] if dimension_indices else [ClassScores]

    class_index = find_class_column(columns, label_role, probabilities)
    if class_index is None:
        if dimension_indices or label_role in (
            split_topic_and_label_role(columns.get_name(i))[1] for i in numeric_indices
        ):
            return [ClipValues]
        # Numbers beside gold classes are a classifier's outputs, unless --values says otherwise.
        if not numeric_indices or find_class_column(columns, "gold") is not None:
            return [ClassScores]
        if len(probabilities) == len(numeric_indices):
            return [ClassScores, ClipValues]
        if len(numeric_indices) == 1:
            return [ClipValues]
        return [ClipValues, ClassScores]  # the columns may be scores that are named after classes

    if dimension_indices:
        has_marked_dimension = any(
            split_topic_and_label_role(columns.get_name(i))[1] == label_role
            for i in dimension_indices
        )
        has_marked_class = (
            split_topic_and_label_role(columns.get_name(class_index))[1] == label_role
        )
        if has_fractions(table, class_index) or (has_marked_dimension and not has_marked_class):
            return [ClipValues]
        return [ClassScores, ClipValues]
    if table.is_numeric(class_index) and not probabilities:
        return [ClassScores, ClipValues]
    return [ClassScores]


def _build_schema(
    columns: Columns,
    overrides: SchemaOverrides,
    kind: PredictionType,
    targets: Sequence[ColumnSchema],
    numeric_indices: Collection[int],
) -> TableSchema:
    """Return the schema of the key columns, `targets`, and all other columns as metadata."""
    column_schemas = [*describe_key_columns(columns), *targets]
    target_indices = {column.index for column in targets}
    for index in columns.unassigned_indices:
        if index not in target_indices:
            column_type: ColumnType = "number" if index in numeric_indices else "text"
            column_schemas.append(
                ColumnSchema(index, columns.get_name(index), "metadata", column_type)
            )
    return TableSchema(
        kind_name=kind.type_name,
        label_role=overrides.label_role,
        is_corpus=overrides.is_corpus,
        columns=tuple(
            replace(column, source=overrides.derived_columns.get(column.name, ""))
            for column in column_schemas
        ),
    )
