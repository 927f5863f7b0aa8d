"""An audformat database as one table of clips."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from avec_compare.corpus.corpus import Partition
from avec_compare.corpus.manifest import Manifest
from avec_compare.corpus.rows import PARTITION_WORDS
from avec_compare.io.columns import COLUMN_NAMES_BY_ROLE, Columns, split_words
from avec_compare.io.table_formats import to_cell
from avec_compare.io.tables import Table, has_column_name
from avec_compare.support.messages import InputError, format_list, log

DATABASE_FILE_NAME = "db.yaml"

_OPTIONAL_ROLES = ("file", "start", "end", "partition")
_GOLD_STANDARD = "gold_standard"
_GOLD_RATER_TYPES = ("vote", "ground truth")

type Key = tuple[str, str, str]
"""A file, start and end. Both times are empty for a whole file."""
type Cells = dict[Key, str]


@dataclass(frozen=True)
class _Column:
    """One column of one table of a database."""

    table_id: str
    name: str
    """Its ID, until `_assign_names` gives it its name in the joined table."""
    cells: Cells
    scheme_id: str = ""
    rater_id: str = ""
    is_gold: bool = False
    """Whether it holds the aggregate of several raters, or the ground truth."""
    is_machine: bool = False


def read_database(manifest: Manifest, path: Path) -> tuple[Manifest, Table]:
    """Return a row for each file or segment with a label or in the test split, with all columns.

    Raters' columns are named `SCHEME:RATER`. If a target has no gold standard, the returned
    manifest has these as its `raters`.
    """
    database = _load_database(path)
    keys_by_table = {table_id: _get_keys(table) for table_id, table in database.tables.items()}
    columns = _assign_names([*_read_columns(database, keys_by_table, manifest)], manifest)

    base_names = [*dict.fromkeys(column.name.partition(":")[0] for column in columns)]
    roles = Columns(
        Table.from_rows(path, base_names, [base_names]), manifest.columns, _OPTIONAL_ROLES
    )
    targets = [
        base_names[i]
        for i in [*map(roles.require_index, manifest.values)] or [roles.require_role("label")]
    ]
    if roles.find_role("speaker") is None and "speaker" not in manifest.columns:
        _require_no_speaker_scheme(columns, path)
    column_names = {column.name for column in columns}
    rated_targets = [target for target in targets if manifest.raters or target not in column_names]
    if rated_targets:
        overrides = {role: name for role, name in manifest.columns.items() if role != "label"}
        raters = manifest.raters or [f"{target}:*" for target in rated_targets]
        manifest = manifest.copy_with(raters=raters, columns=overrides)
    label_columns = [
        column
        for column in columns
        if column.name in targets or column.name.partition(":")[0] in rated_targets
    ]

    required_names = {column.name for column in label_columns} | {"partition"}
    role_indices = [roles.find_role("speaker"), roles.find_role("partition")]
    required_names |= {base_names[index] for index in role_indices if index is not None}
    if manifest.columns.get("partition", "partition") == "partition":
        target_columns = [c for c in columns if c.name.partition(":")[0] in targets]
        columns += _read_splits(database, keys_by_table, [label_columns, target_columns])
    cells_by_name = _join_columns(columns, required_names, path)

    partitions = cells_by_name.get("partition", {})
    keys = {
        key: None
        for column in label_columns
        for key, cell in column.cells.items()
        if cell or _get_cell(partitions, key) == "test"
    }
    rows = ([*key, *(_get_cell(cells, key) for cells in cells_by_name.values())] for key in keys)
    table = Table.from_rows(path, ["file", "start", "end", *cells_by_name], rows)
    splits = Columns(table, manifest.columns).get_role_cells("partition") or []
    if any(splits) and not all(splits):
        files = format_list(key[0] for key, split in zip(keys, splits, strict=True) if not split)
        log.warning("%s: left out, as they are in no split: %s.", path, files)
        table = table.take([row for row, split in enumerate(splits) if split])
    return manifest, table.extract_body(0)


def _load_database(path: Path) -> Any:
    """Load the `audformat.Database` whose header file is `path`, with all its tables."""
    import audformat

    try:
        return audformat.Database.load(str(path.parent), load_data=True, verbose=False)
    except Exception as error:  # it passes on whatever YAML, pandas and Arrow raise
        raise InputError(f"{path}: not readable as an audformat database: {error}") from None


def _format_cell(value: Any) -> str:
    """Format a pandas value as a table cell; a missing value gives `""`."""
    import pandas as pd

    return "" if pd.isna(value) is True else to_cell(value)


def _get_keys(table: Any) -> list[Key]:
    """Return the file, start and end of each row of an audformat table."""
    import audformat

    return [
        (file, _format_cell(start.total_seconds() or None), _format_cell(end.total_seconds()))
        for file, start, end in audformat.utils.to_segmented_index(table.index)
    ]


def _get_cell(cells: Cells, key: Key) -> str:
    """Return a segment's cell, or else that of its whole file."""
    return cells.get(key) or cells.get((key[0], "", ""), "")


def _read_columns(
    database: Any, keys_by_table: dict[str, list[Key]], manifest: Manifest
) -> Iterator[_Column]:
    """Yield each table's columns, and one for each attribute of a scheme's labels, such as sex.

    A simple label map such as `{0: angry}` is applied, as `audformat.Database.get` does, except to
    speakers, who must stay distinct, and to the numbers that are learnt as `values`.
    """
    for table_id, table in database.tables.items():
        for column_id, column in table.columns.items():
            scheme_id, rater_id = column.scheme_id or "", column.rater_id or ""
            values = map(_format_cell, table.df[column_id])
            cells = dict(zip(keys_by_table[table_id], values, strict=True))
            label_map = _get_label_map(database, scheme_id)
            attributes = {k: v for k, v in label_map.items() if isinstance(v, dict)}
            if not rater_id or column_id == scheme_id:
                for name in dict.fromkeys(name for entry in attributes.values() for name in entry):
                    mapped = {k: attributes.get(c, {}).get(name) for k, c in cells.items()}
                    mapped_cells = {key: _format_cell(value) for key, value in mapped.items()}
                    yield _Column(table_id, str(name), mapped_cells)
            unmapped = [
                *COLUMN_NAMES_BY_ROLE["speaker"],
                manifest.columns.get("speaker", "speaker"),
            ]
            ids = filter(None, [column_id, scheme_id])
            if not attributes and not has_column_name([*ids], [*unmapped, *manifest.values]):
                cells = {k: _format_cell(label_map.get(c)) or c for k, c in cells.items()}
            rater_type = database.raters[rater_id].type if rater_id else ""
            is_gold = rater_type in _GOLD_RATER_TYPES or (
                rater_id == _GOLD_STANDARD or table_id.endswith(_GOLD_STANDARD)
            )
            yield _Column(
                table_id,
                column_id,
                cells,
                scheme_id,
                rater_id,
                is_gold=is_gold,
                is_machine=rater_type == "machine",
            )


def _get_label_map(database: Any, scheme_id: str) -> dict[str, Any]:
    """Return what a scheme maps each label to: a value, or a dictionary of attributes."""
    labels = database.schemes[scheme_id].labels if scheme_id else None
    if isinstance(labels, str):
        labels = database.misc_tables[labels].df.to_dict("index")
    if not isinstance(labels, dict):
        return {}
    return {_format_cell(label): value for label, value in labels.items()}


def _assign_names(columns: Sequence[_Column], manifest: Manifest) -> list[_Column]:
    """Return `columns` with the names by which they are joined across tables."""
    requested = {*manifest.columns.values(), *manifest.values}
    role_names = [
        *COLUMN_NAMES_BY_ROLE["label"],
        *COLUMN_NAMES_BY_ROLE["speaker"],
        *filter(None, requested),
    ]
    column_ids = {column.name for column in columns}
    columns_by_scheme = defaultdict(list)
    for column in columns:
        columns_by_scheme[column.scheme_id].append(column)
    named_columns = list(columns_by_scheme.pop("", []))
    for scheme_id, scheme_columns in columns_by_scheme.items():
        # A scheme such as `float` can serve unrelated columns, so only a role's scheme renames.
        has_role = has_column_name([scheme_id], role_names)
        names = _get_scheme_names(scheme_columns, has_role and scheme_id not in column_ids)
        for column, name in zip(scheme_columns, names, strict=True):
            is_requested = column.name in requested and column.name != scheme_id
            named_columns.append(column if is_requested else replace(column, name=name))
    return named_columns


def _get_scheme_names(columns: Sequence[_Column], may_rename: bool) -> list[str]:
    """Return the names of one scheme's columns.

    The scheme's ID goes to its gold standard, or else to its only rater, or with `may_rename` to
    its only column. Several raters get `SCHEME:RATER`. A machine is no rater beside other labels.
    """
    scheme_id = columns[0].scheme_id
    if all(column.is_machine for column in columns):
        columns = [replace(column, is_machine=False) for column in columns]
    rater_ids = {c.rater_id for c in columns if c.rater_id and not (c.is_gold or c.is_machine)}
    aggregates = [c for c in columns if c.is_gold or not c.rater_id]
    aggregate_ids = {column.name for column in aggregates}
    gold_ids = {column.name for column in aggregates if column.is_gold}
    has_aggregate = any(column.is_gold or column.name == scheme_id for column in aggregates)
    names = []
    for column in columns:
        if column.is_machine:
            names.append(f"{scheme_id}.{column.rater_id}")
        elif column.rater_id in rater_ids and not column.is_gold:
            is_one_of_several = has_aggregate or len(rater_ids) > 1
            names.append(f"{scheme_id}:{column.rater_id}" if is_one_of_several else scheme_id)
        elif column.is_gold and len(gold_ids) == 1 and scheme_id not in aggregate_ids:
            names.append(scheme_id if column.rater_id or may_rename else column.name)
        elif may_rename and len(aggregate_ids) == 1 and not rater_ids:
            names.append(scheme_id)
        else:
            names.append(column.name)
    return names


def _require_no_speaker_scheme(columns: Iterable[_Column], path: Path) -> None:
    """Refuse to go on without speakers if several columns have the speaker scheme."""
    names = sorted(
        {c.name for c in columns if has_column_name([c.scheme_id], COLUMN_NAMES_BY_ROLE["speaker"])}
    )
    if names:
        raise InputError(
            f"{path}: cannot tell which of {format_list(names)} is the speaker. Choose with "
            "--column speaker=HEADER."
        )


def _read_splits(
    database: Any, keys_by_table: dict[str, list[Key]], candidates: Iterable[Sequence[_Column]]
) -> list[_Column]:
    """Return a partition column for each table of the first `candidates` that have a split.

    Failing that, the tables that belong to no other scheme give the splits, such as `files.train`.
    """
    generic_table_ids = [
        table_id
        for table_id, table in database.tables.items()
        if not table.columns or {*split_words(table_id)} <= {"files", "segments", *PARTITION_WORDS}
    ]
    for table_ids in (*([c.table_id for c in group] for group in candidates), generic_table_ids):
        splits = [
            _Column(table_id, "partition", dict.fromkeys(keys_by_table[table_id], partition))
            for table_id in dict.fromkeys(table_ids)
            if (partition := _get_partition(database, table_id))
        ]
        if splits:
            return splits
    return []


def _get_partition(database: Any, table_id: str) -> Partition | None:
    """Return the partition that a table's split type, its split ID or else its own ID names."""
    names = [part for part in reversed(table_id.split(".")) if part not in database.schemes]
    if split_id := database[table_id].split_id:
        names = [str(database.splits[split_id].type), split_id, *names]
    tokens = (word for name in names for word in split_words(name))
    return next((PARTITION_WORDS[word] for word in tokens if word in PARTITION_WORDS), None)


def _join_columns(
    columns: Iterable[_Column], required_names: Collection[str], path: Path
) -> dict[str, Cells]:
    """Merge the columns of each name. Conflicting ones are dropped, or refused if required."""
    cells_by_name: dict[str, Cells] = {}
    conflicting_names = set()
    for column in columns:
        cells = cells_by_name.setdefault(column.name, {})
        for key, cell in column.cells.items():
            if cell and cells.get(key) not in (None, "", cell):
                if column.name in required_names:
                    raise InputError(
                        f"{path}: the table {column.table_id} and another differ in the "
                        f"{column.name} of {key[0]}."
                    )
                conflicting_names.add(column.name)
            cells[key] = cell or cells.get(key, "")
    if conflicting_names:
        names = format_list(sorted(conflicting_names))
        log.warning("%s: left out, as its tables disagree on them: %s.", path, names)
    return {name: cells for name, cells in cells_by_name.items() if name not in conflicting_names}
