"""Reading a file of features in any format, with its numeric columns as one float32 matrix."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from avec_compare.io.arff import stream_arff
from avec_compare.io.arrays import Array
from avec_compare.io.columns import COLUMN_NAMES_BY_ROLE
from avec_compare.io.limits import MAX_TABLE_BYTES, check_size
from avec_compare.io.table_formats import read_any_table, read_arrow_table, to_cell
from avec_compare.io.tables import Table, is_missing, normalize_column_name, strip_cell
from avec_compare.support.messages import InputError

UNNAMED_COLUMNS = ("", "unnamed0")
"""The normalized names of a pandas index that was saved without a name."""

_KEY_COLUMNS = {
    normalize_column_name(name)
    for role in ("file", "start", "end", "time")
    for name in COLUMN_NAMES_BY_ROLE[role]
}


class FeatureTable(NamedTuple):
    """A table, split into its features and its other columns."""

    text_table: Table
    """The key columns, such as names and times, and the non-numeric columns."""
    feature_names: list[str]
    """Empty for a file without a header."""
    values: Array
    """Shape (row_count, feature_count), with NaN for missing values."""


def read_feature_table(path: Path, file_column: str) -> FeatureTable:
    """Read Parquet, ARFF or a table of cells. `file_column` and other keys are never features."""
    check_size(path, MAX_TABLE_BYTES)
    key_columns = {*_KEY_COLUMNS, *UNNAMED_COLUMNS, normalize_column_name(file_column)}
    read = {".parquet": _read_parquet, ".arff": _read_arff}.get(path.suffix.lower(), _read_cells)
    with np.errstate(over="ignore"):
        table = read(path, key_columns)
    if not table.values.size:
        raise InputError(f"{path}: the table has no numeric feature column, or no rows.")
    if np.isinf(table.values).any():
        raise InputError(f"{path}: a value is infinite or exceeds the float32 maximum of 3e38.")
    return table


def _read_cells(path: Path, key_columns: set[str]) -> FeatureTable:
    """Read delimited text or a workbook. `key_columns` are normalized names of non-features."""
    table = _split_header(read_any_table(path), key_columns)
    column_count = len(table.header) or max(map(len, table.rows))
    names = table.header
    if not names:  # the first text column has the instance names; a row index may precede it
        file_index = _find_first_text_column(table, column_count)
        names = ["" if i < file_index else f"column {i + 1}" for i in range(column_count)]
        names[file_index] = "file"
    feature_indices = [
        index
        for index, name in enumerate(names)
        if normalize_column_name(name) not in key_columns
        and (table.is_numeric(index) or all(map(is_missing, table.get_cells(index))))
    ]
    table.require_one_decimal_mark(feature_indices)
    text_indices = sorted(set(range(column_count)) - set(feature_indices))
    text_rows = [list(row) for row in zip(*map(table.get_cells, text_indices), strict=True)]
    features = [
        table.parse_numbers(index, allow_missing=True).astype(np.float32)
        for index in feature_indices
    ]
    return FeatureTable(
        text_table=Table(
            path, text_rows, table.line_numbers, [names[index] for index in text_indices]
        ),
        feature_names=[names[index] for index in feature_indices] if table.header else [],
        values=np.array(features).T,
    )


def _split_header(table: Table, key_columns: set[str]) -> Table:
    """Return `table` with its header separated, which may be pandas' default of 0, 1, 2, ..."""
    first_row = [] if table.header or not table.rows else [*map(strip_cell, table.rows[0])]
    names = first_row[1:] if first_row[:1] == [""] else first_row
    if len(names) < 2 or names != [*map(str, range(len(names)))]:
        return table.extract_numeric_body(sorted(key_columns - {""}))
    table = table.extract_body(1, first_row)
    first_row[_find_first_text_column(table, len(first_row))] = "file"
    return table.extract_body(0, first_row)


def _find_first_text_column(table: Table, column_count: int) -> int:
    """Return the index of the first non-numeric column, or 0 if all are numeric."""
    return next((index for index in range(column_count) if not table.is_numeric(index)), 0)


def _read_arff(path: Path, key_columns: set[str]) -> FeatureTable:
    """Read an ARFF file row by row: a challenge's files would take gigabytes as text cells."""
    attributes, rows = stream_arff(path)
    names = [attribute.name for attribute in attributes]
    feature_indices = [
        index
        for index, attribute in enumerate(attributes)
        if attribute.type_spec.lower() in ("numeric", "real", "integer")
        and normalize_column_name(attribute.name) not in key_columns
    ]
    text_indices = sorted(set(range(len(names))) - set(feature_indices))
    text_table = Table(path, [], [], [names[index] for index in text_indices])
    vectors = []
    for line_number, row in rows:
        text_table.rows.append([row[index] for index in text_indices])
        text_table.line_numbers.append(line_number)
        cells = [row[index].replace("?", "nan") for index in feature_indices]
        try:
            vectors.append(np.array(cells, np.float32))
        except ValueError as error:
            raise InputError(f"{path}, line {line_number}: {error}.") from None
    return FeatureTable(text_table, [names[index] for index in feature_indices], np.array(vectors))


def _read_parquet(path: Path, key_columns: set[str]) -> FeatureTable:
    """Read a Parquet file. A column of lists, such as embeddings, gives a feature per element."""
    import pyarrow as pa

    def is_numeric(data_type: pa.DataType) -> bool:
        predicates = pa.types.is_floating, pa.types.is_integer, pa.types.is_null
        return any(predicate(data_type) for predicate in predicates)

    text_columns = []
    feature_names = []
    features = []
    data = read_arrow_table(path, limit_rows=False)
    try:
        for name, column in zip(data.column_names, data.columns, strict=True):
            if is_numeric(column.type) and normalize_column_name(name) not in key_columns:
                features.append(column.to_numpy().astype(np.float32))
                feature_names.append(name)
            elif column.type.num_fields == 1 and is_numeric(column.type.value_type):
                features.append(np.stack(column.to_numpy()).astype(np.float32))
                feature_names += [f"{name}[{index}]" for index in range(features[-1].shape[1])]
            else:
                text_columns.append((name, [*map(to_cell, column.to_pylist())]))
    except (pa.ArrowException, ValueError) as error:
        raise InputError(f"{path}: not readable as a Parquet table of features: {error}") from None
    text_columns.sort(key=lambda column: column[0] != "")  # pandas stores its unnamed index last
    text_rows = zip(*(cells for _, cells in text_columns), strict=True)
    return FeatureTable(
        text_table=Table.from_rows(path, [name for name, _ in text_columns], text_rows),
        feature_names=feature_names,
        values=np.column_stack(features) if features else np.empty(0),
    )
