"""Reading delimited text in any common dialect, and writing CSV that is safe in spreadsheets."""

import csv
import io
import math
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import SupportsIndex

import numpy as np

from avec_compare.io.arrays import Array
from avec_compare.io.files import list_directory
from avec_compare.io.limits import MAX_ROWS, MAX_TABLE_BYTES, check_size
from avec_compare.io.names import list_duplicates
from avec_compare.support.messages import InputError, format_list

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".arff", ".parquet", *WORKBOOK_SUFFIXES)

MISSING_VALUES = frozenset(
    ("", "?", "-", "--", ".", "\N{EN DASH}", "\N{EM DASH}", "n/a", "#n/a", "n.a.", "<na>", "#null!")
) | {"na", "nan", "nat", "none", "null", "missing", "unlabelled", "unlabeled"}
"""The spellings of a missing value, in lower case."""

_FORMATTED_NUMBER = re.compile(r"[-+(]?\d{1,3}([.,\s]?\d{3})*([.,]\d+)?\s?[-)%]?")
"""A number in a spreadsheet's display format. Its column counts as numeric, so parsing fails."""

_GROUPED_INTEGER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", re.ASCII)
"""A number such as `1,520`, whose mark may be a decimal mark or a thousands separator."""

_SIGNED_NUMBER = re.compile(r"[-+](\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)

_SUMMARY_ROW_NAMES = ("total", "totals", "grandtotal", "sum", "mean", "average")
_DURATION = re.compile(
    r"(?=\d)(?:(\d+) days?,? ?)?(?:(?:(\d+):)?(\d+):([0-5]?\d(?:[.,]\d*)?))?", re.ASCII
)


@dataclass(frozen=True)
class Table:
    """The cells of a file's non-empty rows, with each row's line number and an optional header."""

    path: Path
    rows: list[list[str]]
    line_numbers: list[int]
    header: list[str] = field(default_factory=list)

    @classmethod
    def from_rows(cls, path: Path, header: Sequence[str], rows: Iterable[Iterable[str]]) -> Table:
        """Build a table without line numbers. `path` is named in its error messages."""
        return cls(path, [list(row) for row in rows], [], list(header))

    def make_error(self, row: SupportsIndex, reason: str) -> InputError:
        """Return an error that gives the path, the line of the row at index `row`, and `reason`."""
        line = f", line {self.line_numbers[row]}" if self.line_numbers else ""
        return InputError(f"{self.path}{line}: {reason}")

    def find_column(self, *column_names: str) -> int | None:
        """Return the index of the first of `column_names` in the header, or None.

        Names are compared in normalized form. A match that occurs twice raises `InputError`.
        """
        header = [normalize_column_name(cell) for cell in self.header]
        for column_name in map(normalize_column_name, column_names):
            if header.count(column_name) > 1:
                raise InputError(f"{self.path}: two columns are called {column_name!r}.")
            if column_name in header:
                return header.index(column_name)
        return None

    def get_cells(self, column: int) -> list[str]:
        """Return a column's cells without outer spaces and single quotes; `""` for short rows."""
        return [strip_cell(row[column]) if column < len(row) else "" for row in self.rows]

    def get_distinct_cells(self, column: int) -> list[str]:
        """Return the sorted distinct values of a column, stripped of spaces and single quotes."""
        cells = {row[column] if column < len(row) else "" for row in self.rows}
        return sorted(set(map(strip_cell, cells)))

    def parse_numbers(self, column: int, *, allow_missing: bool = False) -> Array:
        """Parse a column of finite numbers. With `allow_missing`, a missing value is NaN, not an
        error.
        """
        return self._parse_column(column, parse_number, allow_missing)

    def parse_times(self, column: int, *, allow_missing: bool = False) -> Array:
        """Parse a column of numbers or durations such as `00:01:02.5` as seconds.

        With `allow_missing`, a missing value is NaN, not an error.
        """
        return self._parse_column(column, parse_seconds, allow_missing)

    def _parse_column(
        self, column: int, parse: Callable[[str], float | None], allow_missing: bool
    ) -> Array:
        """Return a column as floats, using `parse` if `float` rejects any cell."""
        try:
            values = np.fromiter(map(float, map(itemgetter(column), self.rows)), float)
        except ValueError, IndexError:
            cells = self.get_cells(column)
            has_point = any("." in cell for cell in cells if not is_missing(cell))
            values = np.array([*map(parse, cells)], float)
            for row, cell in enumerate(cells):
                if has_point and "," in cell and ":" not in cell:
                    reason = f"{cell!r} has a comma, but its column has decimal points."
                    raise self.make_error(row, reason) from None
                if math.isnan(values[row]) and not is_missing(cell):
                    reason = f"column {column + 1} needs a number, not {cell!r}."
                    raise self.make_error(row, reason) from None
        invalid_rows = np.flatnonzero(np.isinf(values) if allow_missing else ~np.isfinite(values))
        if len(invalid_rows):
            cell = self.get_cells(column)[invalid_rows[0]]
            reason = f"column {column + 1} needs a finite number, not {cell!r}."
            raise self.make_error(invalid_rows[0], reason)
        return values

    def require_one_decimal_mark(self, columns: Sequence[int]) -> None:
        """Refuse a column of values such as `1,520` if `columns` have both points and commas.

        Such a column is as likely to hold integers with a thousands separator.
        """
        if not any("," in "".join(row) for row in self.rows):
            return
        marked_cells: dict[str, dict[int, list[str]]] = {".": {}, ",": {}}
        for column in columns:
            cells = [cell for cell in self.get_distinct_cells(column) if not is_missing(cell)]
            for mark, cells_by_column in marked_cells.items():
                if matches := [cell for cell in cells if mark in cell]:
                    cells_by_column[column] = matches
        if not all(marked_cells.values()):
            return
        for cells_by_column in marked_cells.values():
            for column, cells in cells_by_column.items():
                if all(map(_GROUPED_INTEGER.fullmatch, cells)):
                    raise self.make_error(
                        self.get_cells(column).index(cells[0]),
                        f"{cells[0]!r} in column {column + 1} is ambiguous, since the table has "
                        "both points and commas in numbers. Save it without thousands separators.",
                    )

    def is_numeric(self, column: int) -> bool:
        """Return whether any of a column's first three values is a number or a duration."""
        cells = (row[column] for row in self.rows if column < len(row))
        values = (cell for cell in cells if not is_missing(strip_cell(cell)))
        return any(
            parse_seconds(cell) is not None or _FORMATTED_NUMBER.fullmatch(cell)
            for cell in islice(values, 3)
        )

    def group_rows(self, keys: Iterable[str]) -> dict[str, Table]:
        """Group the rows into one table for each distinct key. `keys` has one entry per row."""
        rows_by_key: dict[str, list[int]] = {}
        for row, key in enumerate(keys):
            rows_by_key.setdefault(key, []).append(row)
        return {key: self.take(rows) for key, rows in rows_by_key.items()}

    def take(self, rows: Sequence[int]) -> Table:
        """Return a table of the rows at the indices `rows`."""
        lines = self.line_numbers and [self.line_numbers[row] for row in rows]
        return replace(self, rows=[self.rows[row] for row in rows], line_numbers=lines)

    def find_first_row(self, predicate: Callable[[list[str]], bool]) -> int | None:
        """Return the index of the first row that satisfies `predicate` among the first 30."""
        return next((index for index, row in enumerate(self.rows[:30]) if predicate(row)), None)

    def extract_body(self, start: int, header: Sequence[str] = ()) -> Table:
        """Return the rows from index `start` on, under `header` or else the current header.

        Raises:
            InputError: There are no rows, the last is a total, or one is longer than the header.
        """
        table = replace(
            self,
            rows=self.rows[start:],
            line_numbers=self.line_numbers[start:],
            header=[strip_cell(cell) for cell in header or self.header],
        )
        if not table.rows:
            raise InputError(f"{self.path}: there are no rows of data.")
        *earlier_names, last_name = (row[0] for row in table.rows[-1000:])
        if (
            earlier_names
            and normalize_column_name(last_name) in _SUMMARY_ROW_NAMES
            and last_name not in earlier_names
        ):
            raise table.make_error(
                -1, f"the row {strip_cell(last_name)} sums up the others. Remove it."
            )
        if column_count := len(table.header):
            for index, row in enumerate(table.rows):
                if len(row) > column_count and "".join(row[column_count:]).strip():
                    names = format_list(table.header)
                    reason = f"{len(row)} cells, but the header has {column_count} ({names})."
                    raise table.make_error(index, reason)
        return table

    def extract_numeric_body(self, column_names: Sequence[str]) -> Table:
        """Return the data rows of a numeric table with their header, dropping title rows.

        The header is the row with one of `column_names`, or else a full row above the numbers.
        """
        if self.header:
            return self.extract_body(0)
        header_index = self.find_first_row(
            lambda row: len(row) > 1 and has_column_name(row, column_names)
        )
        if header_index is not None:
            return self.extract_body(header_index + 1, self.rows[header_index])
        start = self.find_first_row(lambda row: len(row) > 1 and has_numeric_cell(row))
        if start is None:
            raise InputError(f"{self.path}: found no rows of numbers.")
        previous_row = self.rows[start - 1] if start else []
        is_header = len(previous_row) == len(self.rows[start]) and all(
            map(strip_cell, previous_row[1:])
        )
        return self.extract_body(start, previous_row if is_header else ())

    def find_numeric_columns(self, skipped_names: Collection[str]) -> list[int]:
        """Return the indices of the numeric columns, except normalized `skipped_names`."""
        column_count = len(self.header) or max(map(len, self.rows))
        indices = set(filter(self.is_numeric, range(column_count)))
        indices -= {
            index
            for index, name in enumerate(self.header)
            if normalize_column_name(name) in skipped_names
        }
        if not indices:
            raise self.make_error(0, "found no numbers.")
        return sorted(indices)


def list_table_files(directory: Path) -> list[Path]:
    """Return the table files in `directory`, except a README and workbook lock files."""
    paths = [path for path in list_directory(directory) if path.suffix.lower() in TABLE_SUFFIXES]
    return [
        path
        for path in paths
        if path.stem.casefold() != "readme" and not path.name.startswith("~$")
    ]


def find_tables_by_stem(directory: Path) -> dict[str, Path]:
    """Return the table files in `directory` by their stems, which must be distinct."""
    paths = list_table_files(directory)
    if duplicates := list_duplicates([path.stem for path in paths]):
        raise InputError(f"{directory}: more than one table is called {format_list(duplicates)}.")
    return {path.stem: path for path in paths}


def read_text(path: Path) -> str:
    """Read a text file in UTF-8, UTF-16 or Windows-1252, with or without a byte-order mark."""
    import ftfy

    check_size(path, MAX_TABLE_BYTES)
    try:
        text = ftfy.guess_bytes(path.read_bytes())[0].removeprefix("\N{BYTE ORDER MARK}")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: the text is damaged: {error.reason}.") from None
    if "\0" in text:
        raise InputError(f"{path}: not a text file. Save it as CSV in UTF-8.")
    if max(text.count("\n"), text.count("\r")) > MAX_ROWS:
        raise InputError(f"{path}: more than the limit of {MAX_ROWS:,} rows.")
    return text


def read_table(path: Path) -> Table:
    """Read text delimited by tabs, commas or semicolons. A header stays among the rows."""
    lines = io.StringIO(read_text(path), newline=None).readlines()
    reader = csv.reader(lines, delimiter=_detect_delimiter(lines, path), skipinitialspace=True)
    table = Table(path, [], [])
    try:
        for row in reader:
            if row and (row[0].strip() or "".join(row).strip()):
                table.rows.append(row)
                table.line_numbers.append(reader.line_num)
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}.") from None
    return table


def _detect_delimiter(lines: Iterable[str], path: Path) -> str:
    """Return the tab, semicolon or comma that separates the cells of the first `lines`."""
    sample = "".join(line[:2000] for line in islice(filter(str.strip, lines), 12))
    candidates = [delimiter for delimiter in "\t;," if delimiter in sample]
    if len(candidates) < 2:
        return "".join(candidates) or ","
    import clevercsv

    if (dialect := clevercsv.Detector().detect(sample, delimiters=candidates)) is None:
        raise InputError(f"{path}: cannot tell whether tabs, commas or semicolons separate it.")
    return dialect.delimiter or ","


def strip_cell(cell: str) -> str:
    """Strip outer spaces, and the single quotes that the challenges put around names."""
    return cell.strip().strip("'").strip()


def is_missing(cell: str) -> bool:
    """Return whether `cell` denotes a missing value, such as `NA` or `?`."""
    return cell.casefold() in MISSING_VALUES


@lru_cache(2**14)
def normalize_column_name(cell: str) -> str:
    """Reduce a column name to lower-case letters and digits: `File Name` gives `filename`."""
    return "".join(filter(str.isalnum, cell.casefold()))


def has_column_name(row: Sequence[str], column_names: Iterable[str]) -> bool:
    """Return whether any cell of `row` equals one of `column_names` after normalization."""
    return not set(map(normalize_column_name, row)).isdisjoint(
        map(normalize_column_name, column_names)
    )


def has_numeric_cell(row: Sequence[str]) -> bool:
    """Return whether any cell of `row` is a number or a duration."""
    return any(parse_seconds(cell) is not None for cell in row)


def parse_number(cell: str) -> float | None:
    """Parse a number with a decimal point or comma; return None if `cell` is not one."""
    if "_" in cell:
        return None
    try:
        return float(strip_cell(cell).replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None


def parse_seconds(cell: str) -> float | None:
    """Parse a number or a duration (`1:02.5`, `0 days 00:01:02.5`) as seconds, or return None."""
    if not (match := _DURATION.fullmatch(strip_cell(cell))):
        return parse_number(cell)
    days, hours, minutes, remaining_seconds = (
        float(part.replace(",", ".")) for part in match.groups("0")
    )
    return round(((days * 24 + hours) * 60 + minutes) * 60 + remaining_seconds, 9)


def escape_formula(cell: str) -> str:
    """Prefix `'` to text that a spreadsheet would evaluate as a formula; `strip_cell` removes it.

    A signed number, such as the class `-1`, is not a formula and is returned unchanged.
    """
    if cell.startswith(("=", "+", "-", "@", "\t", "\r")) and not _SIGNED_NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell


def format_csv(rows: Iterable[Iterable[object]]) -> str:
    """Return `rows` as CSV text, with floats to six decimals and formula-like text escaped."""

    def format_cell(value: object) -> object:
        if isinstance(value, str):
            return escape_formula(value)
        return f"{value:.6f}" if isinstance(value, float | np.floating) else value

    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(map(format_cell, row) for row in rows)
    return buffer.getvalue()
