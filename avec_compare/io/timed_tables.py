"""Tables with one row for each time step: contours and frame features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from avec_compare.io.arrays import Array
from avec_compare.io.columns import COLUMN_NAMES_BY_ROLE, Columns
from avec_compare.io.names import normalize_name
from avec_compare.io.table_formats import read_any_table
from avec_compare.io.tables import Table, parse_seconds, strip_cell
from avec_compare.support.messages import InputError, format_list

INDEX_COLUMN_NAMES = ("", "index", "unnamed0", "frame", "frameindex", "segmentid")
"""The normalized names of numeric columns that only number the rows."""


@dataclass(frozen=True)
class TimedTable:
    """A table with the indices of its time column and of its other numeric columns."""

    table: Table
    columns: Columns
    time_column: int
    value_columns: list[int]

    def read_series(
        self, indices: Sequence[int], *, allow_missing: bool = False
    ) -> tuple[Array, Array]:
        """Return `read_time_series` of this table."""
        return read_time_series(self.table, self.time_column, indices, allow_missing=allow_missing)


def read_time_series(
    table: Table, time_index: int, value_indices: Sequence[int], *, allow_missing: bool = False
) -> tuple[Array, Array]:
    """Return the sorted times, shape (rows,), and their values, shape (rows, len(value_indices)).

    With `allow_missing`, a missing value is NaN and not an error.
    """
    times = table.parse_times(time_index)
    order = np.argsort(times, kind="stable")
    repeated_rows = order[1:][np.diff(times[order]) == 0]
    if len(repeated_rows):
        raise table.make_error(
            repeated_rows[0], f"the time {times[repeated_rows[0]]:g} is repeated."
        )
    values = np.column_stack(
        [table.parse_numbers(index, allow_missing=allow_missing) for index in value_indices]
    )
    return times[order], values[order]


def read_timed_table(path: Path) -> TimedTable:
    """Read a table of one recording that has at least one column of values."""
    timed = find_timed_columns(extract_timed_body(read_any_table(path)))
    require_single_recording(path, list_recordings(timed.table, timed.columns.find_role("file")))
    if not timed.value_columns:
        raise timed.table.make_error(0, "there is no value beside the time.")
    return timed


def extract_timed_body(table: Table, overrides: Mapping[str, str] = {}) -> Table:
    """Return the data rows of a raw table of time steps, with its header if it has one."""
    return table.extract_numeric_body(
        [*COLUMN_NAMES_BY_ROLE["time"], *filter(None, overrides.values())]
    )


def find_timed_columns(table: Table, overrides: Mapping[str, str] = {}) -> TimedTable:
    """Find the file, time and value columns by the header, or without one by their position."""
    columns = Columns(table, overrides, ("file", "time", "speaker"))
    numeric_indices = table.find_numeric_columns(INDEX_COLUMN_NAMES)
    if not table.header:
        file_index = _find_unnamed_file_column(table, numeric_indices)
        if file_index is not None:
            numeric_indices = [index for index in numeric_indices if index > file_index]
        columns.index_by_role = {"file": file_index, "time": numeric_indices[0]}
    time_index, file_index = columns.require_role("time"), columns.find_role("file")
    if file_index is not None and len(table.get_distinct_cells(file_index)) == len(table.rows) > 1:
        columns.index_by_role["file"] = None  # the column identifies rows, not recordings
    value_indices = [index for index in numeric_indices if index not in (time_index, file_index)]
    return TimedTable(table, columns, time_index, value_indices)


def list_recordings(table: Table, file_index: int | None) -> list[str]:
    """Return one spelling of each name in column `file_index`."""
    names = [] if file_index is None else table.get_distinct_cells(file_index)
    return list({normalize_name(name): name for name in names}.values())


def split_by_recording(table: Table, file_index: int) -> dict[str, Table]:
    """Return the rows of each name in column `file_index`, however each row spells it."""
    name_by_key = {normalize_name(name): name for name in list_recordings(table, file_index)}
    name_by_cell = {
        cell: name_by_key[normalize_name(cell)] for cell in table.get_distinct_cells(file_index)
    }
    return table.group_rows(name_by_cell[cell] for cell in table.get_cells(file_index))


def require_single_recording(path: Path, names: Sequence[str]) -> None:
    """Raise `InputError` if the table at `path` has more than one recording in `names`."""
    if len(names) > 1:
        raise InputError(
            f"{path}: one file holds one recording, but this has {format_list(names)}."
        )


def is_row_counter(values: Array) -> bool:
    """Whether `values` are consecutive integers from 0 or 1, in any order."""
    return values.min() in (0, 1) and bool((np.diff(np.sort(values)) == 1).all())


def _find_unnamed_file_column(table: Table, numeric_indices: Sequence[int]) -> int | None:
    """Return the index of a text in the first two columns that a time and a value follow."""
    for index, cell in enumerate(table.rows[0][:2]):
        if strip_cell(cell) and parse_seconds(cell) is None:
            return index if numeric_indices[-1] > index + 1 else None
    return None
