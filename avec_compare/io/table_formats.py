"""Reading a table of any format, by its suffix, as cells of text."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

from avec_compare.io.arff import read_arff
from avec_compare.io.limits import MAX_ROWS, MAX_TABLE_BYTES, check_size
from avec_compare.io.tables import WORKBOOK_SUFFIXES, Table, read_table
from avec_compare.support.messages import InputError, format_list

if TYPE_CHECKING:
    import pyarrow as pa


def read_any_table(path: Path) -> Table:
    """Read delimited text, a workbook, ARFF or Parquet. Only the last two come with a header."""
    readers = dict.fromkeys(WORKBOOK_SUFFIXES, _read_workbook)
    readers |= {".arff": read_arff, ".parquet": _read_parquet}
    return readers.get(path.suffix.lower(), read_table)(path)


def to_cell(value: object) -> str:
    """Format a typed value as the cell of a text table."""
    if isinstance(value, float):
        return "" if math.isnan(value) else str(value).removesuffix(".0")
    return "" if value is None else str(value)


def read_arrow_table(path: Path, *, limit_rows: bool) -> pa.Table:
    """Read a Parquet file, with nested columns flattened and pandas' index columns unnamed.

    With `limit_rows`, a file of over `MAX_ROWS` rows is refused before it is read.
    """
    import pyarrow as pa
    import pyarrow.parquet as pq

    check_size(path, MAX_TABLE_BYTES)
    try:
        with pq.ParquetFile(path) as file:
            if limit_rows:
                _check_row_count(path, file.metadata.num_rows)
            data = file.read().flatten()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path}: not readable as Parquet: {error}") from None
    return data.rename_columns(["" if n.startswith("__index_") else n for n in data.column_names])


def _read_parquet(path: Path) -> Table:
    """Read a Parquet file as cells of text, without its binary columns."""
    data = read_arrow_table(path, limit_rows=True)
    text_indices = [i for i, column in enumerate(data.columns) if "binary" not in str(column.type)]
    rows = zip(*(map(to_cell, data.column(i).to_pylist()) for i in text_indices), strict=True)
    header = data.select(text_indices).column_names
    return Table(path, list(map(list, rows)), list(range(1, data.num_rows + 1)), header)


def _read_workbook(path: Path) -> Table:
    """Read the only sheet of a workbook that has more than one column."""
    from python_calamine import CalamineError, CalamineWorkbook

    check_size(path, MAX_TABLE_BYTES)
    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = [book.get_sheet_by_name(n, load_merged_cells=False) for n in book.sheet_names]
    except CalamineError as error:
        raise InputError(f"{path}: not readable as a workbook: {error}") from None
    table_sheets = [sheet for sheet in sheets if sheet.width > 1]  # notes have one column
    if len(table_sheets) > 1:
        names = format_list(sheet.name for sheet in table_sheets)
        raise InputError(f"{path} has several sheets ({names}). Save the table's sheet by itself.")
    table = Table(path, [], [])
    for sheet in table_sheets:
        _check_row_count(path, sheet.height)
        for line, row in enumerate(sheet.to_python(skip_empty_area=False), 1):
            if "".join(cells := list(map(to_cell, row))).strip():
                table.rows.append(cells)
                table.line_numbers.append(line)
    return table


def _check_row_count(path: Path, row_count: int) -> None:
    """Raise `InputError` if `row_count` exceeds `MAX_ROWS`."""
    if row_count > MAX_ROWS:
        raise InputError(f"{path}: more than the limit of {MAX_ROWS:,} rows.")
