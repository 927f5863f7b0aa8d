"""Reading the key columns of a table into items: names, spans, speakers and partitions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from avec_compare.corpus.corpus import Corpus, Item, Partition
from avec_compare.corpus.key_columns import (
    PARTITION_WORDS,
    assign_key_roles,
    describe_key_columns,
    resolve_partitions,
)
from avec_compare.corpus.label_normalization import is_spreadsheet_error, unify_spellings
from avec_compare.corpus.manifest import Manifest
from avec_compare.corpus.ratings import Ratings
from avec_compare.corpus.schema import ColumnSchema, SchemaOverrides, TableSchema
from avec_compare.io.arrays import Array
from avec_compare.io.columns import Columns
from avec_compare.io.names import add_span_suffix, normalize_name
from avec_compare.io.tables import Table, is_missing
from avec_compare.kinds import ClassScores, Predictions
from avec_compare.support.messages import InputError

__all__ = ["PARTITION_WORDS", "InstanceRows", "KeyRows", "ParsedLabels", "read_file_names"]


@dataclass(frozen=True)
class ParsedLabels:
    """The gold or predicted classes or values that were read from a table."""

    labels: Predictions
    soft_labels: ClassScores | None = None
    ratings: tuple[Ratings, ...] = ()
    has_declared_classes: bool = False
    """Whether ARFF, probabilities or options declare the classes, or else just the cells."""
    excluded_names: frozenset[str] = frozenset()
    """The clips that are of no kept class, or that are excluded for their tied votes."""
    tied_names: frozenset[str] = frozenset()
    """The clips whose label is only one of several classes with the most votes."""
    unused_map_keys: frozenset[str] = frozenset()
    """The keys of the manifest's `map` that no label has."""


class InstanceRows:
    """The rows of a table grouped by instance. An instance has one row, or one for each rater.

    Attributes:
        names: The name of each instance, in the order of their first rows.
        first_rows: The index of each instance's first row.
        instance_indices: The index of each row's instance.
        rater_indices: The index of each row's rater; 0 if each instance has one row.
    """

    def __init__(
        self,
        table: Table,
        schema: TableSchema,
        *,
        file_names: Sequence[str] = (),
        audio_paths: Sequence[Path | None] = (),
        time_unit: float = 1,
    ) -> None:
        """Group the rows.

        Args:
            table: A table below its header.
            schema: The table's schema.
            file_names: The file of each row, if it differs from the cells of the file column.
            audio_paths: The audio of each row, if it is known.
            time_unit: Seconds per unit of the start and end columns.
        """
        self.table, self.schema, self._audio_paths = table, schema, audio_paths
        row_names = file_names or read_file_names(table, schema.get_columns("file")[0].index)
        self._spans = self._read_spans(time_unit)
        if self._spans:
            row_names = [
                add_span_suffix(n, *span) for n, span in zip(row_names, self._spans, strict=True)
            ]
        first_row_by_key: dict[str, int] = {}
        first_rows = [
            first_row_by_key.setdefault(normalize_name(name), row)
            for row, name in enumerate(row_names)
        ]
        self.first_rows, self.instance_indices = np.unique(first_rows, return_inverse=True)
        self.names = [row_names[row] for row in first_row_by_key.values()]
        self.rater_indices = np.zeros(len(row_names), int)
        if self.has_rater_rows:
            self.rater_indices = self._read_rater_indices(row_names)

    @property
    def has_rater_rows(self) -> bool:
        """Whether an instance has more than one row."""
        return len(self.names) < len(self.instance_indices)

    def get_instance_name(self, row: int) -> str:
        """Return the name of the instance that the table row at index `row` belongs to."""
        return self.names[int(self.instance_indices[row])]

    def read_speakers(self) -> list[str | None]:
        """Return the speaker of each instance."""
        cells = self._read_role("speaker")
        name_by_cell = unify_spellings(cells)
        if all(map(is_missing, name_by_cell)):
            return [None] * len(self.names)
        if error_cell := next(filter(is_spreadsheet_error, name_by_cell), None):
            row = self.first_rows[cells.index(error_cell)]
            raise self.table.make_error(row, f"the speaker is the spreadsheet error {error_cell}.")
        # Among names or initials, `NA` and `Nan` can be people. Among numbers they cannot.
        speakers = {cell: name for cell, name in name_by_cell.items() if not is_missing(cell)}
        if not all(any(map(str.isdigit, name)) for name in speakers):
            speakers |= {cell: name for cell, name in name_by_cell.items() if cell.isalpha()}
        return list(map(speakers.get, cells))

    def build_corpus(self, manifest: Manifest, labels: ParsedLabels) -> Corpus:
        """Return a corpus with an item for each instance."""
        partitions, speakers = self._read_partitions(), self.read_speakers()
        requires_speakers = self.schema.is_corpus and any(speakers)
        metadata = {}
        for column in (*self.schema.get_columns("metadata"), *self.schema.get_columns("rater")):
            if cells := self._read_instance_cells(column):
                metadata[column.name] = cells
        items = []
        for index, row in enumerate(self.first_rows.tolist()):
            if requires_speakers and not speakers[index] and partitions[index] != "test":
                raise self.table.make_error(row, "the speaker is missing.")
            start, end = self._spans[row] if self._spans else (0, None)
            item = Item(
                name=self.names[index],
                audio=self._audio_paths[row] if self._audio_paths else None,
                partition=partitions[index],
                speaker=speakers[index],
                start=start,
                end=end,
                columns={name: cells[index] for name, cells in metadata.items()},
            )
            items.append(item)
        return Corpus(
            manifest,
            tuple(items),
            labels.labels,
            soft_labels=labels.soft_labels,
            roles=self.schema.describe_roles(),
            ratings=labels.ratings,
            unscored_names=labels.tied_names,
            schemas=(self.schema.to_json(),),
        )

    def _read_spans(self, time_unit: float) -> list[tuple[float, float | None]]:
        """Return the start and end of each row in seconds; empty if the table has no times."""
        times = {
            column.role: self.table.parse_times(column.index, allow_missing=True) * time_unit
            for column in self.schema.columns
            if column.role in ("start", "end", "duration")
        }
        if not times:
            return []
        missing_times = np.full(len(self.table.rows), np.nan)
        starts = np.nan_to_num(times.get("start", missing_times))
        ends = times.get("end", starts + times.get("duration", missing_times))
        invalid_rows = np.flatnonzero((starts < 0) | (ends <= starts))
        if len(invalid_rows):
            row = invalid_rows[0]
            reason = f"a clip cannot run from {starts[row]:g} to {ends[row]:g} s."
            raise self.table.make_error(row, reason)
        spans = zip(starts.tolist(), ends.tolist(), strict=True)
        return [(start, None if math.isnan(end) else end) for start, end in spans]

    def _read_rater_indices(self, row_names: Sequence[str]) -> Array:
        """Return the index of each row's rater. A rater may rate an instance only once."""
        rater_column = self.schema.get_index("rater")
        cells = (
            [""] * len(row_names) if rater_column is None else self.table.get_cells(rater_column)
        )
        name_by_cell = unify_spellings(cells)
        rater_indices = np.unique([name_by_cell[cell] for cell in cells], return_inverse=True)[1]
        first_row_by_key: dict[tuple[int, int], int] = {}
        keys = zip(self.instance_indices.tolist(), rater_indices.tolist(), strict=True)
        for row, key in enumerate(keys):
            if (first_row := first_row_by_key.setdefault(key, row)) != row:
                origin = (
                    f" from line {self.table.line_numbers[first_row]}"
                    if self.table.line_numbers
                    else ""
                )
                hint = f", by the rater {cells[row]}."
                if rater_column is None:
                    hint = (
                        ". If its rows are raters or cuts, name the columns with --column "
                        "rater=HEADER, or start=HEADER and end=HEADER."
                    )
                raise self.table.make_error(row, f"{row_names[row]} is repeated{origin}{hint}")
        return rater_indices

    def _read_instance_cells(self, column: ColumnSchema) -> list[str]:
        """Return each instance's cell in `column`; empty if the rows of an instance differ."""
        row_cells = self.table.get_cells(column.index)
        if not self.has_rater_rows:
            return row_cells
        cells = [row_cells[row] for row in self.first_rows]
        return cells if [cells[index] for index in self.instance_indices] == row_cells else []

    def _read_role(self, role: str) -> list[str]:
        """Return each instance's cell for `role`; empty if no column has that role."""
        columns = self.schema.get_columns(role)
        cells = self._read_instance_cells(columns[0]) if columns else []
        if columns and not cells:
            raise InputError(f"{self.table.path}: the rows of one clip differ in their {role}.")
        return cells

    def _read_partitions(self) -> list[Partition | None]:
        """Return each instance's partition, or None where the table gives none."""
        cells = self._read_role("partition")
        if not any(cells):
            return [None] * len(self.names)
        partition_by_cell = resolve_partitions(cells, self.table.path)
        partitions = [partition_by_cell[cell] for cell in cells]
        if None in partitions and not self.schema.get_columns("partition")[0].source:
            index = partitions.index(None)
            raise self.table.make_error(
                self.first_rows[index],
                f"the partition must be train, devel or test, not {cells[index]!r}. If the column "
                "holds something else, such as folds, pass --column partition= without a header.",
            )
        return partitions


class KeyRows(InstanceRows):
    """The rows of a table that has only key columns, such as that of `--groups`."""

    def __init__(self, columns: Columns, *, strict: bool = True) -> None:
        """With `strict`, speakers and partitions are validated as those of a corpus."""
        self.columns = columns
        assign_key_roles(columns, SchemaOverrides(is_corpus=strict))
        key_columns = tuple(describe_key_columns(columns))
        schema = TableSchema(
            kind_name=ClassScores.type_name,
            label_role="gold",
            is_corpus=strict,
            columns=key_columns,
        )
        super().__init__(columns.table, schema)


def read_file_names(table: Table, file_index: int) -> list[str]:
    """Return the cells of the file column, none of which may be empty."""
    names = table.get_cells(file_index)
    if "" in names:
        raise table.make_error(names.index(""), "the name is missing.")
    return names
