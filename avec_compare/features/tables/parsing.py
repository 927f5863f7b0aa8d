"""Parsing a table of features into arrays, independently of any corpus.

The arrays, whose names are stored in the cache, are:

- `values`: the numeric columns, with NaN for missing values
- `header`: their names; empty for a table without a header
- `names`: the name of each clip or recording
- `texts`: the names of the non-numeric columns that have no role
- `lengths` and `gaps`: each recording's step count, and whether it had missing values
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from avec_compare.features.base import STEP_SECONDS, compute_step_statistics
from avec_compare.features.tables.formats import UNNAMED_COLUMNS, read_feature_table
from avec_compare.io.arrays import Array, Arrays
from avec_compare.io.columns import Columns
from avec_compare.io.limits import MAX_HOURS
from avec_compare.io.names import add_span_suffix, list_duplicates
from avec_compare.io.tables import normalize_column_name
from avec_compare.io.timed_tables import read_timed_table
from avec_compare.support.messages import InputError, format_list


def parse_clip_table(path: Path, file_column: str) -> Arrays:
    """Return `values`, `header`, `names` and `texts` of a table with one row for each clip.

    `file_column` is the corpus's column of file names, which the table may use too.
    """
    columns, arrays = _read_columns(path, file_column)
    names = _read_instance_names(columns)
    start_index, end_index = columns.find_role("start"), columns.find_role("end")
    if start_index is not None and end_index is not None:
        starts = np.nan_to_num(columns.table.parse_times(start_index, allow_missing=True)).tolist()
        ends = np.nan_to_num(columns.table.parse_times(end_index, allow_missing=True)).tolist()
        names = [
            add_span_suffix(name, start, end or None)
            for name, start, end in zip(names, starts, ends, strict=True)
        ]
    if duplicates := list_duplicates(names):
        raise InputError(f"{path}: more than one row for {format_list(duplicates)}.")
    return arrays | {"names": np.array(names), "texts": _get_unused_column_names(columns)}


def parse_recordings_table(path: Path, file_column: str) -> Arrays:
    """Return all arrays of a table of several recordings, with a name and a time in each row.

    `file_column` is the corpus's column of file names, which the table may use too.
    """
    columns, arrays = _read_columns(path, file_column)
    names, recording_indices = np.unique(_read_instance_names(columns), return_inverse=True)
    time_index = columns.find_role("time")
    if time_index is None:
        time_index = columns.find_role("start")
    if time_index is None:
        raise columns.make_error("features of recordings need a column called time")
    columns.find_role("end")  # so that it is not reported as unused
    times = columns.table.parse_times(time_index)
    order = np.lexsort((times, recording_indices))
    is_same_recording = np.diff(recording_indices[order]) == 0
    duplicate_rows = order[1:][is_same_recording & (np.diff(times[order]) == 0)]
    if len(duplicate_rows):
        row = duplicate_rows[0]
        raise InputError(
            f"{path}: {names[recording_indices[row]]} has two rows at {times[row]:g} s."
        )
    rows_by_recording = np.split(order, np.flatnonzero(~is_same_recording) + 1)
    arrays |= _resample_to_steps(
        path,
        [times[rows] for rows in rows_by_recording],
        [arrays["values"][rows] for rows in rows_by_recording],
    )
    return arrays | {"names": names, "texts": _get_unused_column_names(columns)}


def parse_single_recording_table(path: Path, time_unit: float) -> Arrays:
    """Return `values`, `header`, `lengths` and `gaps` of a table of one recording.

    `time_unit` is the number of seconds in one unit of its time column.
    """
    timed_table = read_timed_table(path)
    table, value_indices = timed_table.table, timed_table.value_columns
    table.require_one_decimal_mark(value_indices)
    times, values = timed_table.read_series(value_indices, allow_missing=True)
    header = [table.header[index] for index in value_indices] if table.header else []
    arrays = _resample_to_steps(path, [times * time_unit], [values])
    return {"header": np.array(header, str)} | arrays


def compute_column_means(matrices: Sequence[Array]) -> Array:
    """Return each column's mean over the rows of all `matrices`, ignoring NaN; NaN if all are."""
    sums = sum(np.nansum(matrix, axis=0, dtype=float) for matrix in matrices)
    counts = sum((~np.isnan(matrix)).sum(axis=0) for matrix in matrices)
    with np.errstate(invalid="ignore"):
        return np.asarray(sums / counts)


def _resample_to_steps(
    path: Path, times_by_recording: Sequence[Array], values_by_recording: Sequence[Array]
) -> Arrays:
    """Return `values` with one row for each step of each recording, `lengths` and `gaps`.

    If the rows are denser than the steps, a step has their means and then their deviations. A
    missing value is replaced by the mean of its column in the recording.
    """
    if max(times[-1] for times in times_by_recording) > MAX_HOURS * 3600:
        raise InputError(f"{path}: its times exceed {MAX_HOURS} hours. They must be in seconds.")
    intervals = np.concatenate([np.diff(times) for times in times_by_recording])
    is_dense = len(intervals) > 0 and np.median(intervals) < 0.75 * STEP_SECONDS
    matrices = []
    for times, values in zip(times_by_recording, values_by_recording, strict=True):
        step_indices = np.maximum(times / STEP_SECONDS + 1e-3, 0).astype(int)
        imputed = np.where(np.isnan(values), compute_column_means([values]), values)
        statistics = compute_step_statistics(step_indices, imputed)
        matrices.append(statistics if is_dense else statistics[:, : values.shape[1]])
    return {
        "values": np.concatenate(matrices),
        "lengths": np.array([len(matrix) for matrix in matrices]),
        "gaps": np.array([np.isnan(values).any() for values in values_by_recording]),
    }


def _read_columns(path: Path, file_column: str) -> tuple[Columns, Arrays]:
    """Return the table's key and text columns, and its numeric ones as `header` and `values`."""
    table = read_feature_table(path, file_column)
    has_file_column = file_column and file_column in table.text_table.header
    columns = Columns(table.text_table, {"file": file_column} if has_file_column else {})
    return columns, {"header": np.array(table.feature_names, str), "values": table.values}


def _read_instance_names(columns: Columns) -> list[str]:
    """Return the cells of the file column, or of an unnamed first column such as pandas writes."""
    table = columns.table
    if (index := columns.find_role("file")) is None:
        if not table.header or normalize_column_name(table.header[0]) not in UNNAMED_COLUMNS:
            raise columns.make_error("the column of names must be called file")
        index = 0
    return table.get_cells(index)


def _get_unused_column_names(columns: Columns) -> Array:
    """Return the names of the columns that have been given no role."""
    return np.array([columns.get_name(index) for index in columns.free_indices], str)
