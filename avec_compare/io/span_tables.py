"""Tables of time spans: the segments of a timeline, and a subject's turns."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from avec_compare.io.arrays import Array
from avec_compare.io.audio import AUDIO_SUFFIXES
from avec_compare.io.columns import COLUMN_NAMES_BY_ROLE
from avec_compare.io.names import resolve_ids
from avec_compare.io.table_formats import read_any_table
from avec_compare.io.tables import (
    Table,
    has_numeric_cell,
    normalize_column_name,
    parse_seconds,
    strip_cell,
)
from avec_compare.support.messages import InputError, format_list, log

type Spans = tuple[tuple[float, float], ...]

_TIME_NAMES = {
    "start": "start|begin|onset|from|tmin|xmin",
    "end": "end|stop|finish|offset|to|until|tmax|xmax",
    "duration": "duration|dur|length",
}
_UNITS = "s|secs?|seconds|(?P<ms>ms|msecs?|millis|milliseconds)"
_TIME_HEADERS = {
    role: re.compile(rf"(?:time|t)?(?:{names})(?:time)?(?:in)?(?:{_UNITS})?")
    for role, names in _TIME_NAMES.items()
}
"""Patterns of normalized column names, such as `begintimes` for `Begin Time (s)`."""
_OTHER_UNITS = re.compile(r".*(ms|msecs?|frames?|samples?|min|mins|minutes|hours)")
_INDEX_HEADERS = ("", "index", "unnamed0", "frame", "frameindex", "segmentid")
_VAGUE_FILE_HEADERS = ("name", "id", "clip", "clipid", "utterance", "utteranceid", "utt", "uttid")
"""In a table of spans, these may as well name the span."""
_AUDACITY_FREQUENCY_MARKER = "\\"


def read_turns(path: Path) -> Spans:
    """Return the start and end of each of the subject's turns, in seconds and in order."""
    table = _read_body(path)
    if not table.rows:
        log.warning("%s lists no turns, so the subject is taken never to speak.", path)
        return ()
    return tuple(sorted(_parse_spans(table)))


def read_spans(path: Path, recording_names: Collection[str]) -> dict[str, Spans]:
    """Return the spans of each recording that the table has rows for, in seconds and in order.

    A table without a column of file names describes the only recording in `recording_names`.
    Rows for other recordings get a notice.
    """
    table = _read_body(path)
    if not table.rows:
        return dict.fromkeys(recording_names, ())
    spans = _parse_spans(table)
    for row_index, (start, end) in enumerate(spans):
        if start == end:
            raise table.make_error(
                row_index, f"the span at {start:g} s is empty. Give it a later end."
            )
    file_column = _find_file_column(table, recording_names)
    if file_column is None:
        if len(recording_names) > 1:
            raise InputError(f"{path}: for several recordings, it needs a column file.")
        return dict.fromkeys(recording_names, tuple(sorted(spans)))
    file_names = table.get_cells(file_column)
    if "" in file_names:
        raise table.make_error(file_names.index(""), "the span has no file name.")
    recording_by_file_name = _match_recordings(file_names, recording_names)
    spans_by_recording: dict[str, list[tuple[float, float]]] = {}
    unmatched_names = []
    for file_name, span in zip(file_names, spans, strict=True):
        if file_name in recording_by_file_name:
            spans_by_recording.setdefault(recording_by_file_name[file_name], []).append(span)
        else:
            unmatched_names.append(file_name)
    if unmatched_names:
        log.warning(
            "%s: %d of %d spans are not predicted, as their audio was not given: %s.",
            *(path, len(unmatched_names), len(spans), format_list(dict.fromkeys(unmatched_names))),
        )
    return {name: tuple(sorted(spans)) for name, spans in spans_by_recording.items()}


def _read_body(path: Path) -> Table:
    """Return the rows of spans, which may be none, under their header if there is one."""
    table = read_any_table(path)
    table = table.take(
        [index for index, row in enumerate(table.rows) if row[0] != _AUDACITY_FREQUENCY_MARKER]
    )
    if len(table.rows) <= (0 if table.header else 1) and not any(map(has_numeric_cell, table.rows)):
        return table.take([])
    if table.header:
        return table.extract_body(0)
    for row_index, row in enumerate(table.rows):
        number_count = sum(parse_seconds(cell) is not None for cell in row)
        if number_count >= 2:  # a span, even if its label is `start`
            break
        names_start = any(
            _TIME_HEADERS["start"].fullmatch(normalize_column_name(cell)) for cell in row
        )
        if names_start and number_count == 0 and len(row) > 1:
            return table.extract_body(row_index + 1, row)
    return table.extract_numeric_body(())


def _parse_spans(table: Table) -> list[tuple[float, float]]:
    """Return each row's start and end in seconds."""
    starts, ends, durations = (_read_time_column(table, role) for role in _TIME_NAMES)
    if starts is not None and ends is None:
        if durations is None:
            raise table.make_error(
                0, f"no column is called end; the header has {format_list(table.header)}."
            )
        ends = (starts + durations).round(9)
    if starts is None or ends is None:
        starts, ends = map(table.parse_times, _find_unnamed_time_columns(table))
    invalid_rows = np.flatnonzero((starts < 0) | (ends < starts))
    if len(invalid_rows):
        row = invalid_rows[0]
        raise table.make_error(row, f"a span cannot run from {starts[row]:g} to {ends[row]:g} s.")
    return list(zip(starts.tolist(), ends.tolist(), strict=True))


def _read_time_column(table: Table, role: str) -> Array | None:
    """Return the seconds in the column whose header has `role`, or None if there is none."""
    names = [normalize_column_name(name) for name in table.header]
    candidates = []
    for column, name in enumerate(names):
        match = _TIME_HEADERS[role].fullmatch(name)
        if match and (name == role or (role not in names and table.is_numeric(column))):
            candidates.append(table.parse_times(column) / (1000 if match["ms"] else 1))
    if any(not np.allclose(other, candidates[0]) for other in candidates[1:]):
        raise InputError(
            f"{table.path}: several of the columns {format_list(table.header)} could be the "
            f"{role}. "
            f"Call only one of them {role}."
        )
    return candidates[0] if candidates else None


def _find_unnamed_time_columns(table: Table) -> Sequence[int]:
    """Return the columns of the start and the end, where no header names both."""
    columns = table.find_numeric_columns(_INDEX_HEADERS)
    candidates = [columns[:2]] if len(columns) >= 2 else []
    if len(columns) > 2 and _has_only_integers(table, columns[0]):  # perhaps a row index
        if any(_has_only_integers(table, column) for column in columns[1:3]):
            pairs = columns[:2], columns[1:3]
            candidates = [pair for pair in pairs if _are_disjoint_spans(table, *pair)]
        else:
            candidates = [columns[1:3]]
    if len(candidates) == 1:
        names = [
            normalize_column_name(table.header[column]) for column in candidates[0] if table.header
        ]
        is_named_otherwise = any(
            _TIME_HEADERS["duration"].fullmatch(name) or _OTHER_UNITS.fullmatch(name)
            for name in names
        )
        if not is_named_otherwise and not (table.header and columns[-1] != candidates[0][-1]):
            return candidates[0]
    raise table.make_error(
        0, "cannot tell which numbers are the times in seconds. Add the header start;end."
    )


def _has_only_integers(table: Table, column: int) -> bool:
    """Return whether every cell of a column is an unsigned integer."""
    return all(cell.isdecimal() for cell in table.get_cells(column))


def _are_disjoint_spans(table: Table, start_column: int, end_column: int) -> bool:
    """Return whether two columns read as spans of positive length that do not overlap."""
    if any(parse_seconds(cell) is None for cell in table.get_cells(end_column)):
        return False
    starts, ends = table.parse_times(start_column), table.parse_times(end_column)
    order = np.argsort(starts)
    return bool((ends > starts).all() and (starts[order][1:] >= ends[order][:-1]).all())


def _find_file_column(table: Table, recording_names: Collection[str]) -> int | None:
    """Return the column of file names, by its header or else by the names in it."""
    file_headers = [
        name
        for name in COLUMN_NAMES_BY_ROLE["file"]
        if normalize_column_name(name) not in _VAGUE_FILE_HEADERS
    ]
    if (file_column := table.find_column(*file_headers)) is not None:
        return file_column
    for column in range(len(table.header or table.rows[0])):
        cells = table.get_distinct_cells(column)
        if any(cell.casefold().endswith(AUDIO_SUFFIXES) for cell in cells):
            return column
        if table.header:
            is_candidate = normalize_column_name(table.header[column]) in _VAGUE_FILE_HEADERS
        else:
            is_candidate = column == 0 and parse_seconds(strip_cell(table.rows[0][0])) is None
        if is_candidate and _match_recordings(cells, recording_names):
            return column
    return None


def _match_recordings(file_names: Sequence[str], recordings: Collection[str]) -> dict[str, str]:
    """Return the recording for each of `file_names` that has one. Spellings may be mixed."""
    names = list(dict.fromkeys(file_names))
    base_names = [name for name in names if not re.search(r"[/\\]", name)]
    paths = [name for name in names if re.search(r"[/\\]", name)]
    # `resolve_ids` refuses two names for one recording, which a path and its base name may be.
    matches = [*resolve_ids(base_names, recordings), *resolve_ids(paths, recordings)]
    pairs = zip([*base_names, *paths], matches, strict=True)
    return {name: match for name, match in pairs if match in recordings}
