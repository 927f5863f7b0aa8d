"""The output of MSP-Podcast's 2025 baseline: a file name, and all its logits in one cell."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from avec_compare.io.names import list_duplicates
from avec_compare.io.table_formats import read_any_table
from avec_compare.io.tables import Table, list_table_files, normalize_column_name, parse_number
from avec_compare.kinds import ClassScores
from avec_compare.support.messages import InputError, format_list

HEADER = ["filename", "prediction"]


def is_logit_table(path: Path, class_count: int) -> bool:
    """Return whether `path` has `HEADER`, and `class_count` numbers in its first prediction."""
    table = _read_single_table(path)
    if (
        table is None
        or len(table.rows) < 2
        or [*map(normalize_column_name, table.rows[0])] != HEADER
    ):
        return False
    return _parse_logits(table.rows[1][-1], class_count) is not None


def read_logits(path: Path, classes: Sequence[str]) -> ClassScores:
    """Return the softmax of each row's logits, which are in the order of `classes`."""
    from scipy.special import softmax

    table = _read_single_table(path)
    if table is None:
        raise InputError(f"{path}: expected exactly one table of logits.")
    table = table.extract_body(1, table.rows[0])
    names = table.get_cells(0)
    if duplicates := list_duplicates(names):
        raise InputError(f"{table.path}: more than one row for {format_list(duplicates)}.")
    logit_rows = []
    for row_index, cell in enumerate(table.get_cells(1)):
        logits = _parse_logits(cell, len(classes))
        if logits is None or not np.isfinite(logits).all():
            raise table.make_error(
                row_index, f"expected {len(classes)} finite logits, not {cell!r}."
            )
        logit_rows.append(logits)
    return ClassScores(tuple(names), tuple(classes), softmax(logit_rows, axis=1))


def _read_single_table(path: Path) -> Table | None:
    """Read the file `path`, or the only table in the directory `path`."""
    paths = list_table_files(path) if path.is_dir() else [path]
    return read_any_table(paths[0]) if len(paths) == 1 and paths[0].is_file() else None


def _parse_logits(cell: str, class_count: int) -> list[float] | None:
    """Return the comma-separated numbers in `cell`, or None unless there are `class_count`."""
    values = [parse_number(field) for field in cell.split(",")]
    if len(values) != class_count or None in values:
        return None
    return [value for value in values if value is not None]
