"""AVEC's submissions: a table of times and values for each recording."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from avec_compare.corpus.label_files import find_contour_files
from avec_compare.io.arrays import Array
from avec_compare.io.limits import MAX_TABLE_BYTES, check_size
from avec_compare.io.names import list_duplicates, require_same_instances
from avec_compare.kinds import Contour, Contours
from avec_compare.support.messages import InputError, format_list, log
from avec_compare.tasks.base import SubmissionRequirements

_NUMBER_PATTERN = r"[-+]?[\d.]+(?:[eE][-+]?\d+)?"
_TIME_TOLERANCE_SECONDS = 1e-3


@dataclass(frozen=True)
class SubmissionGrid:
    """The rows and dimensions that the organisers require of every file."""

    step: float
    """The seconds between rows. The first row is at 0."""
    default_row_count: int
    """The minimum number of rows for a recording whose duration is unknown."""
    dimensions: tuple[str, ...]


class _ParsedTable(NamedTuple):
    """What validation needs of one recording's file."""

    dimensions: list[str]
    times: Array
    has_header: bool


def write_dimension_directories(
    predictions: Contours, directory: Path, dimensions: Sequence[str]
) -> None:
    """Write `DIMENSION/NAME.csv` without a header, and warn of `dimensions` not predicted."""
    _warn_of_missing_dimensions(predictions, dimensions, "omitted from the submission")
    for dimension in predictions.targets:
        _write_recordings(predictions.with_targets([dimension]), directory / dimension, "")


def write_dimension_columns(
    predictions: Contours, directory: Path, dimensions: Sequence[str], *, with_header: bool
) -> None:
    """Write `NAME.csv` with a column for each of `dimensions`, of zeros if it is not predicted."""
    _warn_of_missing_dimensions(predictions, dimensions, "written as zeros")
    # Shape (target_count, dimension_count): moves each target to its column.
    selection_matrix = np.array(
        [[target == dimension for dimension in dimensions] for target in predictions.targets]
    )
    contours = predictions.with_values(predictions.values @ selection_matrix, dimensions)
    _write_recordings(contours, directory, _format_header(dimensions) + "\n" if with_header else "")


def validate_tables(
    path: Path,
    expected: SubmissionRequirements,
    infer_test_names: Callable[[Sequence[str]], list[str]],
    grid: SubmissionGrid | None,
) -> str:
    """Return a one-line summary of a contour submission, or raise `InputError` if it is invalid.

    The 2019 scorer needs a header in every file, and the 2018 scorer accepts none.

    Args:
        path: A directory of tables, or of a directory for each dimension.
        expected: The recordings and format, if known.
        infer_test_names: Gives the expected recordings from the submitted ones if unknown.
        grid: The required timestamps and dimensions. Without it, times need only be sorted.
    """
    paths_by_dimension = find_contour_files(path)
    durations = expected.durations or {}
    first_names = list(next(iter(paths_by_dimension.values())))
    expected_names = list(durations or infer_test_names(first_names))
    grid_dimensions = list(grid.dimensions) if grid else []
    submitted_dimensions: list[str] = []
    for dimension, path_by_name in paths_by_dimension.items():
        if dimension and grid and dimension not in grid.dimensions:
            raise InputError(
                f"{path / dimension}: the dimensions are {format_list(grid.dimensions)}."
            )
        expected_dimensions = [dimension] if dimension else grid_dimensions
        names = require_same_instances(list(path_by_name), expected_names, path / (dimension or ""))
        for table_path, name in zip(path_by_name.values(), names, strict=True):
            expected_file_name = f"{name.rpartition('/')[2]}.csv"
            if table_path.name != expected_file_name:
                raise InputError(f"{table_path}: the file must be called {expected_file_name}.")
            table = _parse_table(table_path, expected_dimensions)
            header = _format_header(expected_dimensions)
            if grid and expected.format == "2019" and not table.has_header:
                raise InputError(
                    f"{table_path}, line 1: the 2019 scorer needs the header {header}."
                )
            if dimension and table.has_header and expected.format in ("2017", "2018"):
                raise InputError(f"{table_path}, line 1: the 2018 scorer takes no header.")
            if dimension and list(map(str.lower, table.dimensions)) != [dimension.lower()]:
                raise InputError(f"{table_path}, line 1: the header must be {header}.")
            _check_times(table_path, table.times, durations.get(name, 0), grid)
            submitted_dimensions += table.dimensions
    missing_dimensions = set(grid_dimensions) - set(submitted_dimensions)
    if missing_dimensions and not durations:
        log.warning("%s has no predictions for %s.", path, format_list(sorted(missing_dimensions)))
    return (
        f"{len(expected_names)} recordings with {format_list(dict.fromkeys(submitted_dimensions))}"
    )


def _warn_of_missing_dimensions(
    predictions: Contours, dimensions: Sequence[str], consequence: str
) -> None:
    """Log a warning that names the `dimensions` not in `predictions`, and the `consequence`."""
    if missing_dimensions := [name for name in dimensions if name not in predictions.targets]:
        log.warning("No run predicts %s: %s.", format_list(missing_dimensions), consequence)


def _write_recordings(contours: Contours, directory: Path, header: str) -> None:
    """Write `NAME.csv` for each recording, starting with the text `header`."""
    stems = [name.rpartition("/")[2] for name in contours.names]
    if duplicates := list_duplicates(stems):
        raise InputError(f"Several recordings would have the file name {format_list(duplicates)}.")
    directory.mkdir(parents=True, exist_ok=True)
    for stem, contour in zip(stems, contours.recordings.values(), strict=True):
        text = header + _format_rows(stem, contour)
        (directory / f"{stem}.csv").write_text(text, "utf-8", newline="\n")


def _format_header(dimensions: Sequence[str]) -> str:
    """Return the header `name;timestamp;DIMENSION...`, without a line break."""
    return ";".join(["name", "timestamp", *dimensions])


def _format_rows(name: str, contour: Contour) -> str:
    """Return a line `'NAME';TIME;VALUE...` for each row of `contour`, with six decimals."""
    row_template = f"'{name}'".replace("%", "%%") + ";%.6f" * (1 + contour.values.shape[1]) + "\n"
    cells = np.column_stack([contour.times, contour.values]).ravel().tolist()
    # One formatting operation for the whole file is faster than one for each row.
    return str((row_template * len(contour.times)) % tuple(cells))


def _parse_table(path: Path, expected_dimensions: list[str]) -> _ParsedTable:
    """Parse one recording's file, and raise `InputError` for any row not in AVEC's format.

    The dimensions are the header's, or else `expected_dimensions`, or else numbered columns.
    """
    check_size(path, MAX_TABLE_BYTES)
    lines = path.read_bytes().decode("utf-8", "replace").rstrip("\r\n").splitlines() or [""]
    has_header = lines[0].startswith("name;timestamp;") and len(lines) > 1
    if has_header:
        dimensions = lines[0].split(";")[2:]
    elif expected_dimensions:
        dimensions = expected_dimensions
    else:
        column_count = max(lines[0].count(";") + 1, 3)
        dimensions = [f"column {number}" for number in range(3, column_count + 1)]
    first_line_number = 2 if has_header else 1
    quoted_prefix = f"'{path.stem}';"
    unquoted_prefix = f"{path.stem};"
    numbers_pattern = _compile_numbers_pattern(1 + len(dimensions))
    number_rows = []
    for line_number, line in enumerate(lines[first_line_number - 1 :], first_line_number):
        prefix = quoted_prefix if line.startswith("'") else unquoted_prefix
        numbers = line[len(prefix) :]
        if not (line.startswith(prefix) and numbers_pattern.fullmatch(numbers)):
            example = f"'{path.stem}';0.100000" + ";0.012345" * len(dimensions)
            raise InputError(
                f"{path}, line {line_number}: expected a row like {example}, not {line[:80]!r}."
            )
        number_rows.append(numbers)
    try:
        values = np.loadtxt(number_rows, delimiter=";", ndmin=2)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    is_invalid = ~np.isfinite(values).all(axis=1)
    if is_invalid.any():
        line_number = first_line_number + int(is_invalid.argmax())
        raise InputError(f"{path}, line {line_number}: the values must be finite.")
    return _ParsedTable(dimensions, times=values[:, 0], has_header=has_header)


@cache
def _compile_numbers_pattern(count: int) -> re.Pattern[str]:
    """Return a pattern for `count` numbers separated by semicolons."""
    return re.compile(";".join([_NUMBER_PATTERN] * count))


def _check_times(path: Path, times: Array, duration: float, grid: SubmissionGrid | None) -> None:
    """Raise `InputError` unless `times` are on `grid` and cover `duration` seconds (0 if unknown).

    Without a grid, they need only be sorted.
    """
    expected_times = np.arange(len(times)) * grid.step if grid else np.sort(times)
    is_misplaced = np.abs(times - expected_times) > _TIME_TOLERANCE_SECONDS
    if is_misplaced.any():
        row_index = int(is_misplaced.argmax())
        raise InputError(
            f"{path}: row {row_index + 1} is at {times[row_index]:g} s, but must be at "
            f"{expected_times[row_index]:g} s."
        )
    if grid is None:
        return
    min_row_count = int(duration / grid.step) or grid.default_row_count
    if len(times) < min_row_count:
        subject = "the recording" if duration else "a recording of unknown duration"
        raise InputError(f"{path}: has {len(times):,} rows, but {subject} needs {min_row_count:,}.")
