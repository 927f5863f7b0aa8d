"""Locating the header of a table that has one row for each instance."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from avec_compare.io.columns import COLUMN_NAMES_BY_ROLE
from avec_compare.io.table_formats import read_any_table
from avec_compare.io.tables import Table, has_column_name, parse_number, strip_cell
from avec_compare.support.messages import InputError


def read_keyed_table(
    path: Path, value_names: Sequence[str], override_names: Iterable[str] = ()
) -> Table:
    """Read a file and return `extract_keyed_body` of its table."""
    return extract_keyed_body(read_any_table(path), value_names, override_names)


def extract_keyed_body(
    table: Table, value_names: Sequence[str], override_names: Iterable[str] = ()
) -> Table:
    """Return the data rows of a raw table with their header.

    The header is the first row with a name of the file column, one of `value_names` or one of
    `override_names`. A table of two columns without a header gets `file` and `value_names[0]`.
    """
    if table.header:
        return table.extract_body(0)
    if not table.rows:
        raise InputError(f"{table.path}: the file is empty.")
    overrides = list(filter(None, override_names))
    header_index = _find_header_row(
        table, [*COLUMN_NAMES_BY_ROLE["file"], *overrides], [*value_names, *overrides]
    )
    if header_index is not None:
        return table.extract_body(header_index + 1, table.rows[header_index])
    start = table.find_first_row(_has_several_cells) or 0
    cells = _list_nonempty_cells(table.rows[start])
    has_counter = (
        len(cells) == 3 and parse_number(cells[0]) in (0, 1) and parse_number(cells[1]) is None
    )
    if (len(cells) == 2 or has_counter) and not _starts_with_unknown_header(table.rows[start:]):
        file_index = [*map(strip_cell, table.rows[start])].index(cells[0]) + int(has_counter)
        return table.extract_body(start, [*[""] * file_index, "file", value_names[0]])
    raise table.make_error(
        start,
        f"cannot tell the columns apart. Add the header file,{value_names[0]}, or name them with "
        "--column file=HEADER.",
    )


def _find_header_row(
    table: Table, file_names: Sequence[str], value_names: Sequence[str]
) -> int | None:
    """Return the index of the first row with both kinds of name, or else with either."""

    def has_both(row: list[str]) -> bool:
        return (
            has_either(row)
            and has_column_name(row, file_names)
            and has_column_name(row, value_names)
        )

    def has_either(row: list[str]) -> bool:
        return _has_several_cells(row) and has_column_name(row, [*file_names, *value_names])

    def has_file_name(row: list[str]) -> bool:
        return has_column_name(row, file_names)

    row_indices = map(table.find_first_row, (has_both, has_either, has_file_name))
    return next((index for index in row_indices if index is not None), None)


def _list_nonempty_cells(row: Iterable[str]) -> list[str]:
    """Return the stripped cells of `row` that are not empty."""
    return [cell for cell in map(strip_cell, row) if cell]


def _has_several_cells(row: Iterable[str]) -> bool:
    """Return whether `row` has more than one non-empty cell."""
    return len(_list_nonempty_cells(row)) > 1


def _starts_with_unknown_header(rows: Sequence[list[str]]) -> bool:
    """Whether only the first row lacks digits and file suffixes, and its label never recurs."""

    def has_digit_or_suffix(row: list[str]) -> bool:
        return any(character.isdigit() or character == "." for character in "".join(row))

    if len(rows) < 3 or has_digit_or_suffix(rows[0]):
        return False
    labels = [cell.casefold() for row in rows for cell in _list_nonempty_cells(row)[-1:]]
    return all(map(has_digit_or_suffix, rows[1:1000])) and labels[0] not in labels[1:]
