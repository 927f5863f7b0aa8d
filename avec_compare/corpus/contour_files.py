"""Reading contours from one table, a file for each recording, or a directory for each dimension."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from avec_compare.corpus.label_normalization import unify_spellings
from avec_compare.corpus.rows import ParsedLabels
from avec_compare.corpus.schema import SchemaOverrides, TableSchema
from avec_compare.corpus.schema_inference import infer_schema
from avec_compare.corpus.value_labels import DIMENSIONS, average_ratings
from avec_compare.io.arrays import Array
from avec_compare.io.files import list_directory
from avec_compare.io.names import normalize_name, require_same_instances
from avec_compare.io.table_formats import read_any_table
from avec_compare.io.tables import Table, find_tables_by_stem, normalize_column_name
from avec_compare.io.timed_tables import (
    extract_timed_body,
    list_recordings,
    read_time_series,
    require_single_recording,
    split_by_recording,
)
from avec_compare.kinds import Contour, Contours
from avec_compare.support.messages import InputError, format_list

type ContourFiles = dict[str | None, dict[str, Path]]
"""Files by dimension and recording. Under None, each file names its dimensions itself."""

_TIME_TOLERANCE = 1e-4


@dataclass(frozen=True)
class RecordingRatings:
    """The ratings of one recording on one time grid."""

    times: Array
    values: dict[tuple[str, str], Array]
    """The value at each time, or NaN, by dimension and rater."""


def find_contour_files(path: Path, dimensions: Sequence[str] = ()) -> ContourFiles:
    """Return the contour files at `path`. A directory may be named after one of `dimensions`."""
    directory = path if path.is_dir() else path.parent
    if files := find_tables_by_stem(path) if path.is_dir() else {path.stem: path}:
        dimension_by_name = {name.lower(): name for name in (*DIMENSIONS, *dimensions)}
        return {dimension_by_name.get(directory.resolve().name.lower()): files}
    subdirectories = {
        entry.name.lower(): find_tables_by_stem(entry) for entry in list_directory(path)
    }
    names = [name for name in (*DIMENSIONS, *subdirectories) if subdirectories.get(name)]
    if not names:
        raise InputError(f"{path}: holds no tables, nor directories of them such as valence/.")
    return {name: subdirectories[name] for name in names}


def read_contours(
    files: ContourFiles, overrides: SchemaOverrides, source: object
) -> tuple[ParsedLabels, tuple[TableSchema, ...]]:
    """Return the gold or predicted contours, and the distinct schemas of their files.

    Args:
        files: The files to read.
        overrides: How to infer their schemas.
        source: What error messages call the files as a whole.
    """
    recordings: dict[str, RecordingRatings] = {}
    schemas: list[TableSchema] = []
    for index, (dimension, paths) in enumerate(files.items()):
        directory_overrides = replace(overrides, kind=Contours, directory_dimension=dimension)
        added_recordings, added_schemas = _read_directory(paths, directory_overrides)
        schemas += added_schemas
        if index == 0:
            recordings = added_recordings
            continue
        context = f"{source}, {dimension} against {next(iter(files))}"
        names = require_same_instances(list(added_recordings), list(recordings), context)
        for name, added in zip(names, added_recordings.values(), strict=True):
            context = f"{source}: the dimensions of {name}"
            recordings[name] = _join_dimensions(recordings[name], added, context)
    if not recordings:
        raise InputError(f"{source}: holds no labels.")
    return _average_raters(recordings, overrides, source), tuple(dict.fromkeys(schemas))


def _read_directory(
    paths: Mapping[str, Path], overrides: SchemaOverrides
) -> tuple[dict[str, RecordingRatings], list[TableSchema]]:
    """Return the rated recordings in `paths`, which are keyed by stem, and the files' schemas."""
    recordings: dict[str, RecordingRatings] = {}
    schemas = []
    time_unit = overrides.options.time_unit if overrides.is_corpus else 1
    for stem, path in paths.items():
        table = extract_timed_body(read_any_table(path), overrides.options.columns)
        schema = infer_schema(table, overrides)
        if not schema.target_columns:
            continue
        schemas.append(schema)
        for name, rows in _split_recordings(table, schema, stem).items():
            if name in recordings:
                raise InputError(f"{path}: {name} is in another file too.")
            recording = _trim_unrated_rows(_read_ratings(rows, schema), rows, schema)
            if len(recording.times):
                recordings[name] = replace(recording, times=recording.times * time_unit)
    return recordings, schemas


def _split_recordings(table: Table, schema: TableSchema, stem: str) -> dict[str, Table]:
    """Return the rows of each recording. Only a column called `file` can override the `stem`."""
    file_columns = schema.get_columns("file")
    if not file_columns:
        return {stem: table}
    names = list_recordings(table, file_columns[0].index)
    if schema.is_corpus:
        require_single_recording(table.path, names)
    if len(names) > 1:
        return split_by_recording(table, file_columns[0].index)
    if normalize_name(names[0]).rpartition("/")[2] in (normalize_name(stem), "unknown"):
        return {stem: table}
    if not schema.is_corpus and normalize_column_name(file_columns[0].name) == "file":
        return {names[0]: table}
    raise table.make_error(0, f"the rows are named {names[0]}, unlike the file.")


def _read_ratings(table: Table, schema: TableSchema) -> RecordingRatings:
    """Return the ratings of one recording on the union of its raters' times."""
    tables_by_rater = {"": table}
    if (rater_index := schema.get_index("rater")) is not None:
        cells = table.get_cells(rater_index)
        name_by_cell = unify_spellings(cells)
        tables_by_rater = table.group_rows(name_by_cell[cell] for cell in cells)
    time_index, columns = schema.get_columns("time")[0].index, schema.target_columns
    series_by_rater = {
        rater: read_time_series(
            rows, time_index, [column.index for column in columns], allow_missing=True
        )
        for rater, rows in tables_by_rater.items()
    }
    times = np.unique(np.concatenate([series[0] for series in series_by_rater.values()]))
    values = {}
    for rater, (rater_times, rater_values) in series_by_rater.items():
        padded_values = np.full((len(times), len(columns)), np.nan)
        padded_values[np.searchsorted(times, rater_times)] = rater_values
        for column, column_values in zip(columns, padded_values.T, strict=True):
            values[column.dimension, rater + normalize_column_name(column.name)] = column_values
    return RecordingRatings(times, values)


def _trim_unrated_rows(
    recording: RecordingRatings, table: Table, schema: TableSchema
) -> RecordingRatings:
    """Keep the times from the first rating to the last, all of which must be rated."""
    columns_by_dimension = schema.columns_by_dimension
    is_rated = np.ones(len(recording.times), bool)
    for dimension, columns in columns_by_dimension.items():
        if not (schema.is_corpus or dimension in DIMENSIONS or len(columns_by_dimension) == 1):
            continue  # it may be an auxiliary number, such as a confidence
        ratings = [values for key, values in recording.values.items() if key[0] == dimension]
        is_rated &= ~np.isnan(ratings).all(axis=0)
        if schema.label_role == "predictions" and not is_rated.all():
            table.parse_numbers(columns[0].index)  # raises an error that names the line
    rows = np.flatnonzero(is_rated)
    rows_before_gaps = rows[:-1][np.diff(rows) > 1]
    if len(rows_before_gaps):
        gap_time = recording.times[rows_before_gaps[0] + 1]
        raise InputError(f"{table.path}: a value is missing at {gap_time:g}.")
    return _select_rows(recording, rows)


def _select_rows(recording: RecordingRatings, rows: Array | slice) -> RecordingRatings:
    """Return `recording` at the time steps that `rows` indexes."""
    values = {key: values[rows] for key, values in recording.values.items()}
    return RecordingRatings(recording.times[rows], values)


def _join_dimensions(
    first: RecordingRatings, second: RecordingRatings, context: str
) -> RecordingRatings:
    """Return the dimensions of both, for the range of times that both cover."""
    start_time = max(first.times[0], second.times[0]) - _TIME_TOLERANCE
    first_start = int(np.searchsorted(first.times, start_time))
    second_start = int(np.searchsorted(second.times, start_time))
    row_count = min(len(first.times) - first_start, len(second.times) - second_start)
    first = _select_rows(first, slice(first_start, first_start + row_count))
    second = _select_rows(second, slice(second_start, second_start + row_count))
    if not row_count or np.abs(first.times - second.times).max() > _TIME_TOLERANCE:
        raise InputError(f"{context} have rows at different times.")
    return RecordingRatings(first.times, first.values | second.values)


def _average_raters(
    recordings: Mapping[str, RecordingRatings], overrides: SchemaOverrides, source: object
) -> ParsedLabels:
    """Return the contours averaged over raters. Each recording must have every dimension."""
    keys = [key for recording in recordings.values() for key in recording.values]
    dimensions = tuple(dict.fromkeys(dimension for dimension, _ in keys))
    index_by_rater = {rater: i for i, rater in enumerate(dict.fromkeys(rater for _, rater in keys))}
    rating_arrays, templates, row_offset = [], {}, 0
    for name, recording in recordings.items():
        if missing_dimensions := set(dimensions) - {dimension for dimension, _ in recording.values}:
            raise InputError(f"{source}: {name} has no {format_list(sorted(missing_dimensions))}.")
        for (dimension, rater), values in recording.values.items():
            rows = np.flatnonzero(~np.isnan(values))
            cell_indices = (row_offset + rows) * len(dimensions) + dimensions.index(dimension)
            rater_indices = np.full(len(rows), index_by_rater[rater])
            rating_arrays.append((cell_indices, rater_indices, values[rows]))
        row_count = len(recording.times)
        templates[name] = Contour(recording.times, np.empty((row_count, len(dimensions))))
        row_offset += row_count
    template = Contours(templates, dimensions)
    labels, ratings = average_ratings(template, rating_arrays, overrides.options)
    return ParsedLabels(labels, ratings=ratings)
