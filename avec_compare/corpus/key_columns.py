"""Inferring the columns that identify a row: file, span, speaker, partition and rater."""

from collections.abc import Collection, Iterable

from avec_compare.corpus.corpus import Partition
from avec_compare.corpus.schema import ColumnSchema, ColumnType, SchemaOverrides
from avec_compare.io.columns import Columns
from avec_compare.io.tables import normalize_column_name
from avec_compare.support.messages import InputError

PARTITION_WORDS: dict[str, Partition] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("devel", "dev", "development", "val", "valid", "validation"), "devel"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation"), "test"),
}
"""The partition that each word names. `resolve_partitions` refines `eval`."""

_EVALUATION_WORDS = ("eval", "evaluation")
_TIME_ROLES = ("start", "end", "duration", "time")


def resolve_partitions(cells: Iterable[str], source: object) -> dict[str, Partition | None]:
    """Return the partition of each distinct cell, or None for a cell that names none.

    `eval` is the test partition, or the devel partition if another word names the test partition.
    """
    partitions = {cell: PARTITION_WORDS.get(cell.casefold()) for cell in set(cells)}
    evaluation_cells = sorted(cell for cell in partitions if cell.casefold() in _EVALUATION_WORDS)
    other_partitions = {partitions[cell] for cell in partitions if cell not in evaluation_cells}
    if evaluation_cells and "test" in other_partitions:
        if "devel" in other_partitions:
            raise InputError(
                f"{source}: there are devel and test partitions besides {evaluation_cells[0]!r}. "
                "Rename that to devel or test."
            )
        partitions.update(dict.fromkeys(evaluation_cells, "devel"))
    return partitions


def assign_key_roles(columns: Columns, overrides: SchemaOverrides) -> None:
    """Assign the key roles of a table of clips in `columns`."""
    columns.require_role("file")
    start_index, end_index = columns.find_role("start"), columns.find_role("end")
    if start_index is not None and end_index is None and "end" not in columns.overrides:
        columns.index_by_role["duration"] = columns.table.find_column("duration", "dur", "length")
    columns.find_role("speaker")
    partition_index = columns.find_role("partition")
    # A file that is only scored may have other cells, such as folds, under that name.
    if not (overrides.is_corpus or partition_index is None):
        cells = columns.table.get_distinct_cells(partition_index)
        if not all(cell.casefold() in PARTITION_WORDS for cell in cells):
            columns.index_by_role["partition"] = None
    rater_index = columns.find_role("rater")
    if rater_index is not None and columns.get_name(rater_index) in overrides.options.raters:
        columns.index_by_role["rater"] = None


def reject_role_lookalikes(
    columns: Columns, overrides: SchemaOverrides, target_indices: Collection[int]
) -> None:
    """Raise `InputError` if a column looks like a key role that no column has.

    Ignoring such a column would silently change the clips, the speakers or the split.
    """
    roles = ["start", "end"]
    if overrides.label_role == "gold":
        roles.append("speaker")
    if overrides.is_corpus:
        roles.append("partition")
    for role in roles:
        if role in columns.overrides or _has_definite_column(columns, role):
            continue
        for index in _list_suspects(columns, role):
            if index not in target_indices:
                name = columns.get_name(index)
                unit_hint = " Times are in seconds, or in a manifest's time_unit."
                raise InputError(
                    f"{columns.table.path}: the column {name} looks like the {role}, but has no "
                    f"role. Pass --column {role}={name} to use it, or --column {role}= to ignore "
                    f"it.{unit_hint if role in _TIME_ROLES else ''}"
                )


def describe_key_columns(columns: Columns) -> list[ColumnSchema]:
    """Return the schema of each column that has been assigned a role."""
    key_columns = []
    for role, index in columns.index_by_role.items():
        if index is not None:
            column_type: ColumnType = "time" if role in _TIME_ROLES else "text"
            key_columns.append(ColumnSchema(index, columns.get_name(index), role, column_type))
    return key_columns


def _has_definite_column(columns: Columns, role: str) -> bool:
    """Whether `role` has a column, other than one with the last-resort name `group`."""
    if role == "end" and columns.index_by_role.get("duration") is not None:
        return True
    index = columns.find_role(role)
    return index is not None and normalize_column_name(columns.get_name(index)) != "group"


def _list_suspects(columns: Columns, role: str) -> list[int]:
    """Return the free columns whose name or cells suggest `role`."""
    table, indices = columns.table, columns.list_lookalikes(role)
    if role in _TIME_ROLES:
        indices = list(filter(table.is_numeric, indices))
    if role == "end" and columns.find_role("start") is not None:
        indices += [
            i
            for i in columns.free_indices
            if normalize_column_name(columns.get_name(i)).startswith("duration")
        ]
    if role == "partition":
        for index in columns.free_indices:
            cells = filter(None, table.get_distinct_cells(index))
            partitions = {PARTITION_WORDS.get(cell.casefold()) for cell in cells}
            if len(partitions) > 1 and None not in partitions:
                indices.append(index)
    return indices
