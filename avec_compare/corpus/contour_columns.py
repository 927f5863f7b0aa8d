"""Inferring whether a table holds contours, and which columns hold their dimensions."""

from collections.abc import Sequence

import numpy as np

from avec_compare.corpus.manifest import Manifest
from avec_compare.corpus.rater_columns import group_raters_by_dimension, is_summary_name
from avec_compare.corpus.schema import SchemaOverrides
from avec_compare.corpus.value_columns import IndicesByDimension, select_value_columns
from avec_compare.corpus.value_labels import DIMENSIONS
from avec_compare.io.columns import (
    COLUMN_NAMES_BY_ROLE,
    Columns,
    split_topic_and_label_role,
    split_words,
)
from avec_compare.io.tables import (
    Table,
    has_column_name,
    normalize_column_name,
    parse_number,
    parse_seconds,
    strip_cell,
)
from avec_compare.io.timed_tables import TimedTable, is_row_counter
from avec_compare.support.messages import format_list

_INDEX_WORDS = {"frame", "frames", "index", "idx", "row", "segment", "time", "timestamp", "ms"}


def has_time_column(table: Table, options: Manifest) -> bool:
    """Whether the rows of a raw table, with any titles above its header, can be time steps."""
    header, rows = _sample_rows(table, options)
    if not header:
        return bool(rows) and sum(parse_seconds(cell) is not None for cell in rows[-1]) > 1
    time_name = options.columns.get("time", "time")
    return bool(time_name) and has_column_name(header, [*COLUMN_NAMES_BY_ROLE["time"], time_name])


def is_contour_table(table: Table, options: Manifest) -> bool:
    """Whether the rows of a raw table are time steps, and not clips that have a time."""
    if not has_time_column(table, options):
        return False
    header, rows = _sample_rows(table, options)
    if not header:
        has_fractions = any((parse_number(cell) or 0) % 1 for row in rows for cell in row)
        is_numbered_clip_and_class = len(rows[-1]) == 2 and not has_fractions
        last_cells = [cell for cell in rows[-1] if cell][-2:]
        return not is_numbered_clip_and_class and None not in map(parse_seconds, last_cells)
    columns = Columns(
        Table.from_rows(table.path, [*map(strip_cell, header)], rows),
        options.columns,
        COLUMN_NAMES_BY_ROLE,
    )
    names = None if has_column_name(header, ["id"]) else columns.get_role_cells("file")
    if names is not None and len(set(names)) == len(names) > 1:
        return False
    class_names = (*COLUMN_NAMES_BY_ROLE["label"], *COLUMN_NAMES_BY_ROLE["prediction"])
    class_indices = [
        index for index in columns.free_indices if has_column_name([header[index]], class_names)
    ]
    return all(map(columns.table.is_numeric, class_indices))


def select_contour_columns(timed: TimedTable, overrides: SchemaOverrides) -> IndicesByDimension:
    """Assign the rater and speaker roles, and return the columns of each dimension.

    A gold table without values, such as that of a test recording, has no dimensions.
    """
    columns, options, dimension = timed.columns, overrides.options, overrides.directory_dimension
    if not timed.value_columns:
        if overrides.label_role == "predictions":
            raise timed.table.make_error(0, "there is no value beside the time.")
        return {}
    requested_dimensions = [dimension] if dimension else options.values or options.dimensions
    if not timed.table.header:
        if overrides.is_corpus and dimension:
            return {dimension: _drop_index_columns(timed, timed.value_columns)}
        return _select_by_position(timed, requested_dimensions or DIMENSIONS[:3])
    columns.find_role("rater")
    columns.find_role("speaker")
    indices = list_contour_value_indices(timed)
    topics = {split_topic_and_label_role(columns.get_name(index))[0] for index in indices}
    has_named_column = bool(options.raters or topics & {"", normalize_column_name(dimension or "")})
    if dimension and indices and not has_named_column:
        rater_indices = [i for i in indices if not is_summary_name(columns.get_name(i))] or indices
        if overrides.is_corpus or len(indices) == 1:
            return group_raters_by_dimension(columns, rater_indices, [dimension], ())
    selection = select_value_columns(columns, overrides, indices, requested_dimensions)
    if requested_dimensions or overrides.expected_targets:
        return selection
    return {name.lower(): indices for name, indices in selection.items()}


def list_contour_value_indices(timed: TimedTable) -> list[int]:
    """Return the numeric columns that have no role and are no index."""
    free_indices = timed.columns.free_indices
    return _drop_index_columns(timed, [i for i in timed.value_columns if i in free_indices])


def _sample_rows(table: Table, options: Manifest) -> tuple[list[str], list[list[str]]]:
    """Return the header of a raw table, which may be empty, and its last 50 rows."""
    key_names = [*COLUMN_NAMES_BY_ROLE["time"], *COLUMN_NAMES_BY_ROLE["file"]]
    key_names += [options.columns.get(role, role) for role in ("time", "file")]
    header_index = table.find_first_row(
        lambda row: len(row) > 1 and has_column_name(row, key_names)
    )
    header, rows = table.header, table.rows
    if not header and header_index is not None:
        header, rows = rows[header_index], rows[header_index + 1 :]
    return header, [[*map(strip_cell, row)] for row in rows[-50:]]


def _select_by_position(timed: TimedTable, dimensions: Sequence[str]) -> IndicesByDimension:
    """Assign unnamed value columns to `dimensions` in order. Their counts must be equal."""
    if len(timed.value_columns) != len(dimensions):
        raise timed.table.make_error(
            0,
            f"expected columns for {format_list(dimensions)}, but found {len(timed.value_columns)} "
            "unnamed. Name the dimensions in a header, or put one dimension's files in a "
            "directory of its name.",
        )
    return {name: [index] for name, index in zip(dimensions, timed.value_columns, strict=True)}


def _drop_index_columns(timed: TimedTable, indices: Sequence[int]) -> list[int]:
    """Return `indices` without those that number the rows or repeat the time, unless all do."""
    return [index for index in indices if not _is_index_column(timed, index)] or list(indices)


def _is_index_column(timed: TimedTable, index: int) -> bool:
    """Return whether a numeric column numbers the rows, judging by its name or its values."""
    name, table = timed.columns.get_name(index), timed.table
    if split_topic_and_label_role(name)[0] in ("", *DIMENSIONS):
        return False
    if not _INDEX_WORDS.isdisjoint(split_words(name)):
        return True
    if len(table.rows) < 5 or not all(cell.isdecimal() for cell in table.get_cells(index)):
        return False
    values, times = table.parse_numbers(index), table.parse_times(timed.time_column)
    if is_row_counter(values):
        return True
    return bool(np.ptp(values) and np.ptp(times) and np.corrcoef(values, times)[0, 1] > 1 - 1e-6)
