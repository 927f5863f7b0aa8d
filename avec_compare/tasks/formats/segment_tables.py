"""MuSe's predictions: a value for each timestamp of each segment, in a directory per dimension."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from avec_compare.corpus.value_labels import DIMENSIONS, UNNAMED_DIMENSION
from avec_compare.io.arrays import Array
from avec_compare.io.columns import LabelRole
from avec_compare.io.files import list_directory, write_text
from avec_compare.io.names import require_same_instances
from avec_compare.io.table_formats import read_any_table
from avec_compare.io.tables import Table, format_csv, list_table_files, normalize_column_name
from avec_compare.kinds import Contour, Contours
from avec_compare.support.messages import InputError, format_list

HEADER_BY_FORMAT = {
    "2021": ("timestamp", "segment_id", "value"),
    "2022": ("meta_col_0", "meta_col_1", "meta_col_2", "prediction"),
}
"""2021 has a file for each recording. 2022 has one table, whose first column is the recording."""
LABELED_HEADER = (*HEADER_BY_FORMAT["2022"], "label")
"""The 2023 baseline's table, which has the gold values too."""
UNTIMED_HEADER = ("meta_subj_id", "pred", "label_gs")
"""The 2023 personalisation baseline's table. Its rows are in the order of the label files."""
_TIME_TOLERANCE_MS = 0.5


@dataclass
class _RowRange:
    """Consecutive rows of one segment, at a constant step in milliseconds."""

    start: float
    step: float
    row_count: int
    segment_id: str


@dataclass(frozen=True, eq=False)
class RowKeys:
    """The timestamp and segment of each of a recording's rows."""

    times_ms: Array
    segment_ids: Sequence[str]

    def to_text(self) -> str:
        """Run-length encode the rows as `START:STEP:COUNT:SEGMENT_ID`, joined by semicolons."""
        ranges: list[_RowRange] = []
        for time, segment_id in zip(self.times_ms.tolist(), self.segment_ids, strict=True):
            last = ranges[-1] if ranges else None
            if (
                last is not None
                and last.segment_id == segment_id
                and (last.row_count == 1 or last.start + last.step * last.row_count == time)
            ):
                last.step = last.step or time - last.start
                last.row_count += 1
            else:
                ranges.append(_RowRange(start=time, step=0, row_count=1, segment_id=segment_id))
        return ";".join(
            f"{rows.start:.15g}:{rows.step:.15g}:{rows.row_count}:{rows.segment_id}"
            for rows in ranges
        )

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Decode the result of `to_text`."""
        time_ranges = []
        segment_ids: list[str] = []
        for encoded_range in text.split(";"):
            start, step, row_count, segment_id = encoded_range.split(":", 3)
            time_ranges.append(float(start) + float(step) * np.arange(int(row_count)))
            segment_ids += [segment_id] * int(row_count)
        return cls(np.concatenate(time_ranges), segment_ids)

    def require_equal(self, expected: Self, source: str) -> None:
        """Raise an `InputError` that names `source` if the rows differ from `expected`."""
        if len(self.segment_ids) != len(expected.segment_ids):
            raise InputError(
                f"{source}: expected {len(expected.segment_ids):,} rows, but found "
                f"{len(self.segment_ids):,}."
            )
        is_mismatch = np.abs(self.times_ms - expected.times_ms) > _TIME_TOLERANCE_MS
        is_mismatch |= np.array(self.segment_ids) != np.array(expected.segment_ids)
        if is_mismatch.any():
            row_index = int(is_mismatch.argmax())
            raise InputError(
                f"{source}: row {row_index + 1} must be at {expected.times_ms[row_index]:.15g} ms, "
                f"in segment {expected.segment_ids[row_index]}."
            )


class SegmentSeries(NamedTuple):
    """One dimension of one recording, in the order of the file's rows."""

    row_keys: RowKeys
    values: Array
    """Shape (row_count,)."""


def read_row_keys(path: Path) -> RowKeys | None:
    """Read the timestamps and segments of a label file, whose values may be empty.

    Return None if the file has no rows or is not in a MuSe format.
    """
    table = read_any_table(path)
    if len(table.rows) < 2 or not _detect_format(table):
        return None
    time_column, segment_column, _ = HEADER_BY_FORMAT["2021"]
    return _parse_row_keys(table.extract_body(1, table.rows[0]), time_column, segment_column)


def write_tables(
    predictions: Contours,
    row_keys_by_name: Mapping[str, RowKeys],
    directory: Path,
    format_name: str,
) -> None:
    """Write a directory for each dimension, with the predictions interpolated to the row keys.

    `format_name` is a key of `HEADER_BY_FORMAT`.
    """
    for dimension_index, dimension in enumerate(predictions.targets):
        rows_by_stem: dict[str, list[Sequence[object]]] = {}
        for name, row_keys in row_keys_by_name.items():
            contour = predictions.recordings[name].interpolate_to(row_keys.times_ms / 1000)
            values = contour.values[:, dimension_index]
            stem = name if format_name == "2021" else "predictions_test"
            name_cells = [] if format_name == "2021" else [name]
            rows = rows_by_stem.setdefault(stem, [HEADER_BY_FORMAT[format_name]])
            for time, segment_id, value in zip(
                row_keys.times_ms, row_keys.segment_ids, values, strict=True
            ):
                rows.append([*name_cells, f"{time:.15g}", segment_id, value])
        for stem, rows in rows_by_stem.items():
            write_text(directory / dimension / f"{stem}.csv", format_csv(rows))


def has_header(path: Path, header: Sequence[str]) -> bool:
    """Return whether the first table of the submission `path` has `header`, in any order."""
    paths = next(iter(_list_tables_by_dimension(path, ()).values()), None)
    return paths is not None and _matches_header(read_any_table(paths[0]), header)


def read_series(
    path: Path, dimensions: Sequence[str] = (), label_role: LabelRole = "predictions"
) -> dict[str, dict[str, SegmentSeries]]:
    """Read a submission's rows, by dimension and then by recording name.

    Args:
        path: A table, a directory of tables, or a directory of such directories.
        dimensions: The requested dimensions. A single one also names tables whose directory does
            not name their dimension.
        label_role: With `gold`, values are read from the column `label` of `LABELED_HEADER`.
    """
    series_by_dimension = {}
    for dimension, table_paths in _list_tables_by_dimension(path, dimensions).items():
        series_by_name = {}
        for table_path in table_paths:
            table = read_any_table(table_path)
            format_name = _detect_format(table)
            if not format_name:
                headers = " or ".join(map(",".join, HEADER_BY_FORMAT.values()))
                raise InputError(f"{table_path}, line 1: the header must be {headers}.")
            *name_columns, time_column, segment_column, value_column = HEADER_BY_FORMAT[format_name]
            if label_role == "gold":
                value_column = LABELED_HEADER[-1]
            table = table.extract_body(1, table.rows[0])
            if name_columns:
                table_by_name = table.group_rows(
                    table.get_cells(_get_column_index(table, name_columns[0]))
                )
            else:
                table_by_name = {table_path.stem: table}
            for name, rows in table_by_name.items():
                if name in series_by_name:
                    raise InputError(f"{table_path}: the recording {name} is in another file too.")
                series_by_name[name] = SegmentSeries(
                    _parse_row_keys(rows, time_column, segment_column),
                    rows.parse_numbers(_get_column_index(rows, value_column)),
                )
        series_by_dimension[dimension] = series_by_name
    if not series_by_dimension:
        raise InputError(f"{path}: contains no tables, nor directories of them such as valence/.")
    return series_by_dimension


def read_contours(path: Path, dimensions: Sequence[str], label_role: LabelRole) -> Contours:
    """Read a submission as contours whose times are sorted, and in milliseconds.

    If it has any of `dimensions`, only those are returned. See `read_series` for the arguments.
    """
    series_by_dimension = _select_dimensions(read_series(path, dimensions, label_role), dimensions)
    first_series_by_name = next(iter(series_by_dimension.values()))
    for dimension, series_by_name in series_by_dimension.items():
        require_same_instances(
            list(series_by_name), list(first_series_by_name), f"{path}, {dimension}"
        )
    recordings = {}
    for name, first_series in first_series_by_name.items():
        row_keys = first_series.row_keys
        order = row_keys.times_ms.argsort()
        if not np.diff(row_keys.times_ms[order]).all():
            raise InputError(f"{path}: the recording {name} has a duplicate timestamp.")
        columns = []
        for dimension, series_by_name in series_by_dimension.items():
            series_by_name[name].row_keys.require_equal(row_keys, f"{path}, {dimension} of {name}")
            columns.append(series_by_name[name].values)
        recordings[name] = Contour(row_keys.times_ms[order], np.column_stack(columns)[order])
    return Contours(recordings, tuple(series_by_dimension))


def read_untimed_contours(
    path: Path, dimensions: Sequence[str], label_role: LabelRole, reference: Contours | None
) -> Contours:
    """Read tables with `UNTIMED_HEADER`, giving each row the time of that row in `reference`.

    Without a reference the rows are 1 ms apart, so they align only with a table of this format.
    """
    subject_column, prediction_column, gold_column = UNTIMED_HEADER
    value_column = gold_column if label_role == "gold" else prediction_column
    paths_by_dimension = _select_dimensions(_list_tables_by_dimension(path, dimensions), dimensions)
    columns_by_name: dict[str, list[Array]] = {}
    for paths in paths_by_dimension.values():
        table = read_any_table(paths[0])
        if len(paths) > 1 or not _matches_header(table, UNTIMED_HEADER):
            raise InputError(
                f"{paths[0].parent}: expected one table with the header "
                f"{','.join(UNTIMED_HEADER)}, but found {format_list(paths)}. Name one file."
            )
        table = table.extract_body(1, table.rows[0])
        subjects = table.get_cells(_get_column_index(table, subject_column))
        for name, rows in table.group_rows(subjects).items():
            values = rows.parse_numbers(_get_column_index(rows, value_column))
            columns_by_name.setdefault(name, []).append(values)
    recordings = {}
    for name, columns in columns_by_name.items():
        if len(columns) != len(paths_by_dimension) or len(set(map(len, columns))) > 1:
            raise InputError(f"{path}: the dimensions differ in their row count for {name}.")
        times = np.arange(len(columns[0])) / 1000
        if reference and name in reference.recordings:
            times = reference.recordings[name].times
        if len(times) != len(columns[0]):
            reference_role = "predictions" if label_role == "gold" else "gold labels"
            raise InputError(
                f"{path}: has no timestamps, so rows are matched by position, but {name} has "
                f"{len(columns[0]):,} rows here and {len(times):,} in the {reference_role}. To "
                f"score against its column {gold_column}, pass the same file as the gold labels."
            )
        recordings[name] = Contour(times, np.column_stack(columns))
    return Contours(recordings, tuple(paths_by_dimension))


def _select_dimensions[T](by_dimension: dict[str, T], dimensions: Sequence[str]) -> dict[str, T]:
    """Return the entries whose key is in `dimensions`, or all entries if there are none."""
    selected = {key: value for key, value in by_dimension.items() if key in dimensions}
    return selected or by_dimension


def _list_tables_by_dimension(path: Path, dimensions: Sequence[str]) -> dict[str, list[Path]]:
    """Return the tables at `path` or in its subdirectories, keyed by their directory's dimension.

    Tables at `path` whose directory is no dimension get the only one of `dimensions`, or
    `UNNAMED_DIMENSION`.
    """
    paths = list_table_files(path) if path.is_dir() else [path]
    if not paths:
        paths_by_directory = {entry.name: list_table_files(entry) for entry in list_directory(path)}
        return {name: tables for name, tables in paths_by_directory.items() if tables}
    directory_name = paths[0].resolve().parent.name
    if directory_name in (*DIMENSIONS, "physio-arousal", *dimensions):
        return {directory_name: paths}
    return {dimensions[0] if len(dimensions) == 1 else UNNAMED_DIMENSION: paths}


def _detect_format(table: Table) -> str | None:
    """Return the key in `HEADER_BY_FORMAT` of the format that `table` has, or None."""
    if _matches_header(table, LABELED_HEADER):
        return "2022"
    for format_name, header in HEADER_BY_FORMAT.items():
        if _matches_header(table, header):
            return format_name
    return None


def _matches_header(table: Table, header: Sequence[str]) -> bool:
    """Return whether the table's first row has the column names `header`, in any order."""
    return bool(table.rows) and sorted(map(normalize_column_name, table.rows[0])) == sorted(
        map(normalize_column_name, header)
    )


def _get_column_index(table: Table, column_name: str) -> int:
    """Return the index of `column_name`, which must be in the header, ignoring case."""
    return list(map(normalize_column_name, table.header)).index(normalize_column_name(column_name))


def _parse_row_keys(table: Table, time_column: str, segment_column: str) -> RowKeys:
    """Return the timestamps and segment IDs in the named columns. The ID `1.0` becomes `1`."""
    cells = table.get_cells(_get_column_index(table, segment_column))
    segment_ids = [cell.removesuffix(".0") for cell in cells]
    return RowKeys(table.parse_numbers(_get_column_index(table, time_column)), segment_ids)
