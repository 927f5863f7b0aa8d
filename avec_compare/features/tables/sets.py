"""Feature sets that are read from tables, and so need no audio."""

import re
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from avec_compare.corpus.corpus import Corpus
from avec_compare.features.base import STEP_SECONDS, FeatureSet
from avec_compare.features.cache import load_or_compute
from avec_compare.features.tables.leakage import find_label_columns
from avec_compare.features.tables.parsing import (
    compute_column_means,
    parse_clip_table,
    parse_recordings_table,
)
from avec_compare.io.arrays import Array, Arrays
from avec_compare.io.columns import COLUMN_NAMES_BY_ROLE, split_topic_and_label_role
from avec_compare.io.files import hash_values
from avec_compare.io.limits import MAX_TABLE_BYTES, check_size
from avec_compare.io.names import list_duplicates, resolve_ids
from avec_compare.io.tables import TABLE_SUFFIXES, normalize_column_name, parse_number
from avec_compare.io.timed_tables import INDEX_COLUMN_NAMES
from avec_compare.support.messages import InputError, format_list
from avec_compare.support.parallel import run_parallel

PARSER_VERSION = 3
"""Increment this when a table gives other arrays than before."""

_PANDAS_INDEX = re.compile(r"Unnamed: \d+(\.\d+)*|level_0")
_RESERVED_COLUMNS = (
    *INDEX_COLUMN_NAMES,
    *(name for names in COLUMN_NAMES_BY_ROLE.values() for name in names),
)


class TableParser(NamedTuple):
    """A function from a table's path to its arrays, and its part of the cache key."""

    parse_table: Callable[[Path], Arrays]
    key_name: str
    """Identifies the function. Changing it invalidates its cache entries."""
    key_argument: str | float
    """The argument, besides the path, that the function is bound to."""


@dataclass(frozen=True)
class CachedTable:
    """A table file, and the cache entry of its parsed arrays."""

    path: Path
    entry_path: Path
    parser: TableParser

    def load_arrays(self, *names: str, optional_names: Sequence[str] = ()) -> Arrays:
        """Return the named arrays, or all. The file is parsed only if it has no valid entry."""
        return load_or_compute(
            self.entry_path, self._parse_file, names, optional_names=optional_names
        )

    def fill_entry(self) -> None:
        """Write the cache entry, and return nothing, so that a worker sends no arrays back."""
        self.load_arrays("width")

    def _parse_file(self) -> Arrays:
        """Return the parser's arrays, and the column count of `values` as `width`."""
        arrays = self.parser.parse_table(self.path)
        return arrays | {"width": np.array(arrays["values"].shape[1])}


class RecordingRows(NamedTuple):
    """One recording's part of a table."""

    values: Array
    """Shape (step_count, column_count)."""
    has_missing_values: bool
    """Whether parsing imputed values."""


class TableFeatureSet(FeatureSet):
    """The numeric columns of tables, which are parsed in parallel and cached by their content."""

    name = "file"
    syntax = "a CSV, ARFF or Parquet file"
    requires = "table"
    _column_names: list[str]

    @classmethod
    def parse_source(cls, feature_name: str) -> str | None:
        return feature_name if feature_name.lower().endswith(TABLE_SUFFIXES) else None

    @abstractmethod
    def _create_parser(self, corpus: Corpus) -> TableParser:
        """Return the parser of this set's tables, bound to what it needs to know of `corpus`."""

    @abstractmethod
    def _load_matrices(self, corpus: Corpus) -> list[Array]:
        """Return all numeric columns for each item, shape (1 or step_count, column_count)."""

    def _find_paths(self, corpus: Corpus) -> list[Path]:
        """Return the paths of the tables that hold the features of `corpus`."""
        path = Path(self.source).expanduser().absolute()
        check_size(path, MAX_TABLE_BYTES)
        return [path]

    def _find_label_columns(self, train: Corpus, matrices: list[Array]) -> Array:
        """Return a mask of the columns of `matrices` that encode the labels of `train`."""
        return np.zeros(matrices[0].shape[1], bool)

    def _get_fingerprint_key(self, content_digest: str) -> str:
        """Return the input's name in the run's record: not its path, which is not portable."""
        return f"table:{content_digest[:16]}"

    def compute_fingerprint(self, corpus: Corpus) -> dict[str, str]:
        content_digest = hash_values(self.cache.audio_index.hash_files(self._find_paths(corpus)))
        return {self._get_fingerprint_key(content_digest): content_digest}

    def prepare(self, corpus: Corpus) -> None:
        """Parse and cache the tables, and raise `InputError` if their columns differ."""
        tables = self._list_tables(corpus)
        calls = [(table,) for table in tables if not table.entry_path.exists()]
        run_parallel(CachedTable.fill_entry, calls, f"Reading {self.source}", self.cache.jobs)
        expected_layout: dict[str, object] = {}
        for table in tables:
            arrays = table.load_arrays("width", "header")
            layout = {
                "number": arrays["width"],
                "names or order": [normalize_column_name(name) for name in arrays["header"]],
            }
            for aspect, value in layout.items():
                if value and expected_layout.setdefault(aspect, value) != value:
                    raise InputError(
                        f"{table.path}: its columns differ in {aspect} from the other tables "
                        f"of {self.source}."
                    )

    def fit(self, train: Corpus) -> Arrays:
        """Select the feature columns, and add a warning for each excluded column.

        Returns:
            `kept`, a mask of the numeric columns; `means`, their means over `train`, which
            replace missing values; and `titles`, the names of the selected columns.
        """
        matrices = self._load_matrices(train)
        means = compute_column_means(matrices)
        arrays = self._list_tables(train)[0].load_arrays("header", optional_names=["texts"])
        header = arrays["header"].tolist()
        column_names = header or [f"{self.source}[{index}]" for index in range(len(means))]
        if len(column_names) < len(means):
            column_names = [f"{name}_{suffix}" for suffix in ("mean", "std") for name in header]
        reserved_names = _get_reserved_names(train)
        is_reserved = [
            normalize_column_name(name) in reserved_names or _is_index_or_gold(name)
            for name in header
        ]
        masks_by_reason = {
            "the name is that of a label, speaker or index": np.resize(
                np.array(is_reserved, bool), len(means)
            ),
            "the values encode the training labels": self._find_label_columns(train, matrices),
            "the training data has no values": np.isnan(means),
        }
        feature_mask = np.ones(len(means), bool)
        for reason, mask in masks_by_reason.items():
            self._warn_of_exclusion(np.array(column_names)[feature_mask & mask].tolist(), reason)
            feature_mask &= ~mask
        text_names = [
            str(n)
            for n in arrays.get("texts", ())
            if normalize_column_name(n) not in reserved_names
        ]
        self._warn_of_exclusion(text_names, "the values are not numbers")
        if not feature_mask.any():
            raise InputError(
                f"{self.source}: none of {format_list(column_names)} is usable as a feature. "
                "Columns that are empty or hold labels, speakers or indices are excluded."
            )
        return {
            "kept": feature_mask,
            "means": means.astype(np.float32),
            "titles": np.array(column_names)[feature_mask],
        }

    def transform(self, corpus: Corpus, state: Arrays) -> list[Array]:
        """Return each item's selected columns, with the training means for missing values."""
        feature_mask = state["kept"]
        self._column_names = state["titles"].tolist()
        matrices = self._load_matrices(corpus)
        for index, name in enumerate(corpus.names):
            matrix = matrices[index]
            if matrix.shape[1] != len(feature_mask):
                raise InputError(
                    f"Column count mismatch in {self.source}: it had {len(feature_mask)} numeric "
                    f"columns in training, but now has {matrix.shape[1]}."
                )
            if not feature_mask.all():
                matrix = matrix[:, feature_mask]
            if (is_missing := np.isnan(matrix)).any():
                matrix = np.where(is_missing, state["means"][feature_mask], matrix)
                warning = f"missing values in {self.source} are replaced by the training mean"
                self.cache.warnings.add_warning([name], warning)
            matrices[index] = matrix
        return matrices

    def get_column_names(self) -> list[str]:
        return self._column_names

    def _warn_of_exclusion(self, column_names: list[str], reason: str) -> None:
        """Record a warning that these columns are not used as features, because of `reason`."""
        warning = f"left out of the features in {self.source}, because {reason}"
        self.cache.warnings.add_warning(column_names, warning)

    def _list_tables(self, corpus: Corpus) -> list[CachedTable]:
        """Return each path of `_find_paths` with its parser and the path of its cache entry."""
        paths = self._find_paths(corpus)
        parser = self._create_parser(corpus)
        tables = []
        for path, file_digest in zip(paths, self.cache.audio_index.hash_files(paths), strict=True):
            cache_key = hash_values(
                PARSER_VERSION, parser.key_name, file_digest, parser.key_argument
            )
            entry_path = self.cache.directory / "tables" / f"{cache_key}.npz"
            tables.append(CachedTable(path, entry_path, parser))
        return tables

    def _match_items(self, corpus: Corpus, table_names: list[str]) -> list[int]:
        """Return each item's index in `table_names`. Raise `InputError` if one is missing."""
        index_by_name = {name: index for index, name in enumerate(table_names)}
        resolved_names = resolve_ids(corpus.names, index_by_name)
        if missing_names := [name for name in resolved_names if name not in index_by_name]:
            raise InputError(
                f"{self.source} has no row for {format_list(missing_names)}. Its rows are for "
                f"{format_list(table_names, 3)}."
            )
        return [index_by_name[name] for name in resolved_names]


class ClipTable(TableFeatureSet):
    """A table with one row for each clip."""

    def _create_parser(self, corpus: Corpus) -> TableParser:
        file_column = corpus.roles.get("file", "")
        parse_table = partial(parse_clip_table, file_column=file_column)
        return TableParser(parse_table, key_name="read_clips", key_argument=file_column)

    def _load_matrices(self, corpus: Corpus) -> list[Array]:
        tables = [table.load_arrays() for table in self._list_tables(corpus)]
        names = [name for arrays in tables for name in arrays["names"].tolist()]
        if len(tables) > 1 and (duplicates := list_duplicates(names)):
            raise InputError(f"{self.source}: more than one table has {format_list(duplicates)}.")
        rows = [row for arrays in tables for row in arrays["values"][:, None]]
        return [rows[index] for index in self._match_items(corpus, names)]

    def _find_label_columns(self, train: Corpus, matrices: list[Array]) -> Array:
        return find_label_columns(train, np.concatenate(matrices))


class RecordingTable(TableFeatureSet):
    """A table with rows along each recording, which are aligned to the steps by their times."""

    instance = "recording"

    def _create_parser(self, corpus: Corpus) -> TableParser:
        file_column = corpus.roles.get("file", "")
        parse_table = partial(parse_recordings_table, file_column=file_column)
        return TableParser(parse_table, key_name="read_recordings", key_argument=file_column)

    def _load_recordings(self, corpus: Corpus) -> list[RecordingRows]:
        """Return each item's part of the table."""
        arrays = self._list_tables(corpus)[0].load_arrays()
        matrices = np.split(arrays["values"], arrays["lengths"].cumsum()[:-1])
        indices = self._match_items(corpus, arrays["names"].tolist())
        return [RecordingRows(matrices[index], arrays["gaps"][index]) for index in indices]

    def _load_matrices(self, corpus: Corpus) -> list[Array]:
        recordings = self._load_recordings(corpus)
        label_durations = corpus.labels.end_times
        for name, recording in zip(corpus.names, recordings, strict=True):
            table_duration = len(recording.values) * STEP_SECONDS
            label_duration = label_durations.get(name, table_duration)
            if max(table_duration, label_duration) > 10 * (min(table_duration, label_duration) + 1):
                raise InputError(
                    f"{self.source}: {name} has {table_duration:g} s of features, but "
                    f"{label_duration:g} s of labels. The table's times must be in seconds."
                )
            if label_duration > 1.25 * table_duration + 2:
                raise InputError(
                    f"{self.source}: the features of {name} end at {table_duration:g} s, but its "
                    f"labels at {label_duration:g} s. Add the missing rows."
                )
            if table_duration < label_duration - 2:
                warning = f"{self.source} ends before the labels, so its last row is repeated"
                self.cache.warnings.add_warning([name], warning)
            if recording.has_missing_values:
                warning = f"missing values in {self.source} are replaced by the recording's mean"
                self.cache.warnings.add_warning([name], warning)
        return [recording.values for recording in recordings]


def _get_reserved_names(corpus: Corpus) -> set[str]:
    """Return the normalized column names that denote a role or a target, and so no feature."""
    role_columns = [name for names in corpus.roles.values() for name in names.split(", ")]
    names = (*_RESERVED_COLUMNS, *role_columns, *corpus.labels.targets)
    # Classes may be numbers, but a number as a column name is pandas' default for a feature.
    return {normalize_column_name(name) for name in names if parse_number(name) is None}


def _is_index_or_gold(column_name: str) -> bool:
    """Return whether a column is a saved pandas index, such as `level_0`, or marked as gold."""
    is_index = _PANDAS_INDEX.fullmatch(column_name) is not None
    return (
        is_index or split_topic_and_label_role(column_name, allow_weak_markers=False)[1] == "gold"
    )
