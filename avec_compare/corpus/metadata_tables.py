"""Corpora with a `metadata.csv` in each directory of audio, as Hugging Face's AudioFolder has."""

from pathlib import Path, PurePosixPath

from avec_compare.corpus.directory_roles import get_partition_word
from avec_compare.corpus.manifest import Manifest
from avec_compare.corpus.reading import read_clip_table
from avec_compare.io.columns import COLUMN_NAMES_BY_ROLE, Columns
from avec_compare.io.tables import Table, has_column_name, normalize_column_name

METADATA_STEM = "metadata"


def has_nested_metadata(manifest: Manifest) -> bool:
    """Return whether the manifest's tables are `metadata.*` files of distinct subdirectories."""
    paths = [PurePosixPath(table) for table in manifest.table]
    directories = {path.parent for path in paths} - {PurePosixPath()}
    is_metadata = all(path.stem.casefold() == METADATA_STEM for path in paths)
    if not (is_metadata and len(directories) == len(paths) > 1):
        return False
    return all((manifest.root / path).is_file() for path in paths)


def join_metadata_tables(manifest: Manifest) -> Table:
    """Concatenate the manifest's tables by column name, with paths relative to its root.

    If no table has a partition column, and all lie in partition directories, one is added, so
    that test clips need no labels.
    """
    titles: dict[str, str] = {}
    rows: list[dict[str, str]] = []
    partitions: list[str] = []
    file_column_name = manifest.columns.get("file") or "file"
    for relative_path in map(Path, manifest.table):
        table = read_clip_table(manifest, manifest.root / relative_path)
        file_index = Columns(table, manifest.columns).require_role("file")
        columns = {"": [_prefix_path(relative_path.parent, c) for c in table.get_cells(file_index)]}
        for index, column_name in enumerate(table.header):
            if (
                index != file_index
                and normalize_column_name(column_name)
                and table.find_column(column_name) == index
            ):
                titles.setdefault(normalize_column_name(column_name), column_name)
                columns[normalize_column_name(column_name)] = table.get_cells(index)
        rows += [
            dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
        ]
        partitions += [get_partition_word(str(relative_path.parent))] * len(table.rows)
    header = [file_column_name, *titles.values()]
    cells = [[row.get(key, "") for key in ("", *titles)] for row in rows]
    is_explicit = "partition" in manifest.columns or has_column_name(
        header, COLUMN_NAMES_BY_ROLE["partition"]
    )
    if not is_explicit and all(partitions) and len(set(partitions)) > 1:
        header.append("partition")
        cells = [[*row, partition] for row, partition in zip(cells, partitions, strict=True)]
    return Table.from_rows(manifest.root / "*" / Path(manifest.table[0]).name, header, cells)


def _prefix_path(directory: Path, raw_path: str) -> str:
    """Return `raw_path` below `directory`, unless it is empty, absolute or already there."""
    path = Path(raw_path.replace("\\", "/"))
    if not raw_path or path.is_relative_to(directory):
        return raw_path
    return (directory / path).as_posix()
