"""ComParE's submissions: an ARFF file with scores, or a CSV file of names and classes."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from avec_compare.corpus.label_files import read_labels
from avec_compare.corpus.manifest import Manifest
from avec_compare.io import arff
from avec_compare.io.files import write_text
from avec_compare.io.limits import MAX_TABLE_BYTES, check_size
from avec_compare.io.names import require_same_instances, resolve_ids
from avec_compare.io.table_formats import read_any_table
from avec_compare.io.tables import Table, format_csv, has_column_name, list_table_files
from avec_compare.kinds import ClassScores
from avec_compare.support.messages import InputError, format_list, log

CSV_HEADER_2018 = "file_name,prediction"
CSV_HEADER_2021 = "filename,prediction"
_MAX_HEADER_ROWS = 30
"""The number of leading rows that are searched for a column name."""


def write_csv(predictions: ClassScores, path: Path, header: str) -> None:
    """Write each clip's name and predicted class under the comma-separated `header`."""
    write_text(path, format_csv([header.split(","), *predictions.labels.items()]))


def write_arff(predictions: ClassScores, path: Path, relation: str) -> None:
    """Write each clip's name, predicted class and class scores as the ARFF relation `relation`."""
    if "wav" in relation:
        log.warning(
            "The organisers' script reads any line with 'wav' as a prediction, so the ARFF "
            "relation name has 'Wav' instead."
        )
    attributes = [
        arff.Attribute("instance_name", "string"),
        arff.Attribute("prediction", arff.format_nominal_type(predictions.targets)),
        *(arff.Attribute(f"score_{name}", "numeric") for name in predictions.targets),
    ]
    lines = [arff.format_header(relation.replace("wav", "Wav"), attributes)]
    for (name, label), scores in zip(predictions.labels.items(), predictions.scores, strict=True):
        cells = [
            arff.quote_text(name),
            arff.format_token(label),
            *(f"{score:.6f}" for score in scores),
        ]
        lines.append(",".join(cells) + "\n")
    write_text(path, "".join(lines))


def read_validated_tables(path: Path, classes: Sequence[str]) -> dict[Path, ClassScores]:
    """Return the predictions of the file `path`, or of each table in the directory `path`.

    Raise `InputError` if a file deviates from its format, or the files' predictions differ.
    `classes` are the valid classes, or empty if unknown.
    """
    table_paths = list_table_files(path) if path.is_dir() else [path]
    if not table_paths:
        raise InputError(f"{path}: contains no ARFF or CSV file.")
    scores_by_path: dict[Path, ClassScores] = {}
    for table_path in table_paths:
        corpus = read_labels(table_path, "predictions", Manifest(classes=tuple(classes))).corpus
        if corpus.kind.has_dimensions:
            raise InputError(f"{table_path}: expected classes, but found {corpus.kind.type_name}.")
        scores = corpus.get_ordered_labels(ClassScores)
        scores_by_path[table_path] = scores
        lines = _read_lines(table_path)
        if table_path.suffix.lower() == ".arff":
            _check_arff(table_path, lines)
        else:
            _check_csv(table_path, lines, classes or scores.targets)
        if scores.labels != scores_by_path[table_paths[0]].labels:
            raise InputError(f"{table_paths[0]} and {table_path} contain different predictions.")
    return scores_by_path


def check_names(
    path: Path,
    names: Sequence[str],
    expected_names: Sequence[str],
    get_required_spelling: Callable[[str], str | None] = str,
) -> None:
    """Raise `InputError` if any of a submission's `names` is missing, unexpected or misspelled.

    Args:
        path: The submission's file, for error messages.
        names: The clip names as written in the file.
        expected_names: The names of the test clips, in any order.
        get_required_spelling: Maps an expected name to the spelling that the file must have, or
            to None if any is valid. By default the expected name itself is required.
    """
    for name, expected_name in zip(
        names, require_same_instances(names, expected_names, path), strict=True
    ):
        required_spelling = get_required_spelling(expected_name)
        if required_spelling not in (None, name):
            raise InputError(f"{path}: {name} must be spelt {required_spelling}.")


def check_row_order(path: Path, names: Sequence[str], expected_names: Sequence[str]) -> None:
    """Raise `InputError` unless `names` are in the order of `expected_names`, in any spelling."""
    resolved_names = resolve_ids(names, expected_names)
    for name, resolved, expected in zip(names, resolved_names, expected_names, strict=True):
        if resolved != expected:
            raise InputError(
                f"{path}: rows are matched by position, but found {name} in the row of {expected}."
            )


def read_single_csv(path: Path, header: str) -> Table:
    """Read a submission that must be one CSV file whose first line is exactly `header`."""
    paths = list_table_files(path) if path.is_dir() else [path]
    if len(paths) != 1:
        raise InputError(f"{path}: must contain one CSV file, not {format_list(paths) or 'none'}.")
    _check_header(paths[0], _read_lines(paths[0]), [header])
    table = read_any_table(paths[0])
    return table.extract_body(1, table.rows[0])


def has_column(path: Path, column_name: str) -> bool:
    """Return whether a table, or a directory's first table, has `column_name` in a leading row."""
    paths = list_table_files(path) if path.is_dir() else [path]
    if not paths:
        return False
    table = read_any_table(paths[0])
    leading_rows = (table.header, *table.rows[:_MAX_HEADER_ROWS])
    return any(has_column_name(row, [column_name]) for row in leading_rows)


def _read_lines(path: Path) -> list[str]:
    """Read a file's lines as UTF-8, keeping any byte order mark. An empty file has one line."""
    check_size(path, MAX_TABLE_BYTES)
    return path.read_bytes().decode("utf-8", "replace").splitlines() or [""]


def _check_header(path: Path, lines: Sequence[str], headers: Sequence[str]) -> None:
    """Raise `InputError` unless the first of `lines` is exactly one of `headers`."""
    if lines[0] not in headers:
        raise InputError(
            f"{path}, line 1: the header must be {' or '.join(headers)}, not {lines[0][:80]!r}."
        )


def _check_arff(path: Path, lines: Sequence[str]) -> None:
    """Raise `InputError` for anything in an ARFF file that the organisers' script would misread."""
    table = read_any_table(path)
    attributes = arff.read_attributes(path)
    if len(attributes) < 2 or not attributes[1].nominal_values:
        raise InputError(f"{path}: the second attribute must be the prediction, with its classes.")
    data_line_numbers = set(table.line_numbers)
    for line_number, line in enumerate(lines, 1):
        if line_number not in data_line_numbers and "wav" in line:
            raise InputError(
                f"{path}, line {line_number}: the organisers' script reads any line with 'wav' as "
                "a prediction."
            )
    for row_index, (line_number, cells) in enumerate(
        zip(table.line_numbers, table.rows, strict=True)
    ):
        label = cells[1]
        label_pattern = rf",{re.escape(arff.format_token(label))}(,|$)"
        if label not in attributes[1].nominal_values or not re.search(
            label_pattern, lines[line_number - 1]
        ):
            raise table.make_error(
                row_index,
                "the class must be spelt as in the header, with no spaces or quotes around it.",
            )
    for column_index, attribute in enumerate(attributes[2:], 2):
        if attribute.type_spec.lower() in ("numeric", "real"):
            table.parse_numbers(column_index)  # Raises for a cell that is not a finite number.


def _check_csv(path: Path, lines: Sequence[str], classes: Sequence[str]) -> None:
    """Raise `InputError` unless the header is ComParE's and each row ends in one of `classes`."""
    _check_header(path, lines, [CSV_HEADER_2018, CSV_HEADER_2021])
    endings = tuple("," + format_csv([[name]]).rstrip("\n") for name in classes)
    for line_number, line in enumerate(lines[1:], 2):
        if line and not line.endswith(endings):
            raise InputError(
                f"{path}, line {line_number}: the class must be exactly one of "
                f"{format_list(classes)}."
            )
