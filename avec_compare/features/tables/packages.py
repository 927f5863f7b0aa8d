"""Feature sets from the tables in a challenge package, selected as `package:NAME`."""

from functools import partial
from pathlib import Path

from avec_compare.corpus.corpus import PARTITIONS, Corpus
from avec_compare.features.tables.parsing import parse_single_recording_table
from avec_compare.features.tables.sets import (
    ClipTable,
    RecordingRows,
    RecordingTable,
    TableFeatureSet,
    TableParser,
)
from avec_compare.io.files import list_directory
from avec_compare.io.names import resolve_ids
from avec_compare.io.tables import TABLE_SUFFIXES, find_tables_by_stem
from avec_compare.support.messages import InputError, format_list

_PREFIX = "package:"


class PackageTables(TableFeatureSet):
    """Tables that `source` names relative to the root of the corpus."""

    name = "package"
    syntax = f"{_PREFIX}NAME"

    @classmethod
    def parse_source(cls, feature_name: str) -> str | None:
        if not feature_name.startswith(_PREFIX):
            return None
        return feature_name.removeprefix(_PREFIX) or None

    def _get_fingerprint_key(self, content_digest: str) -> str:
        return _PREFIX + self.source


class ClipPackage(PackageTables, ClipTable):
    """A package's `*.SOURCE.PARTITION.*` tables, or its file or directory called `source`."""

    def _find_paths(self, corpus: Corpus) -> list[Path]:
        root = corpus.manifest.root
        source_path = root / self.source
        if source_path.is_file():
            return [source_path]
        paths_by_set = _find_partition_tables(root)
        if paths := paths_by_set.get(self.source.casefold()):
            return paths
        set_names = [
            name
            for name, paths in paths_by_set.items()
            if any(path.parent == source_path for path in paths)
        ]
        if len(set_names) > 1:
            choices = format_list(f"--features {_PREFIX}{name}" for name in set_names)
            raise InputError(f"{source_path} holds several feature sets. Choose one: {choices}.")
        if set_names:
            return paths_by_set[set_names[0]]
        if paths := list(find_tables_by_stem(source_path).values()):
            return paths
        raise InputError(
            f"--features {_PREFIX}{self.source}: {root} has no tables of that name. "
            f"Its feature sets: {format_list(paths_by_set) or 'none'}."
        )


class RecordingPackage(PackageTables, RecordingTable):
    """A package's directory `source`, with one table for each recording."""

    def _create_parser(self, corpus: Corpus) -> TableParser:
        time_unit = corpus.manifest.time_unit
        parse_table = partial(parse_single_recording_table, time_unit=time_unit)
        return TableParser(parse_table, key_name="read_recording", key_argument=time_unit)

    def _find_paths(self, corpus: Corpus) -> list[Path]:
        root = corpus.manifest.root
        directory = root / self.source
        if not directory.is_dir():
            choices = format_list(entry.name for entry in list_directory(root) if entry.is_dir())
            raise InputError(f"{directory}: no such directory. The package has {choices}.")
        path_by_name = find_tables_by_stem(directory)
        names = resolve_ids(corpus.names, path_by_name)
        if missing_names := [name for name in names if name not in path_by_name]:
            raise InputError(f"{directory}: there is no table for {format_list(missing_names)}.")
        return [path_by_name[name] for name in names]

    def _load_recordings(self, corpus: Corpus) -> list[RecordingRows]:
        tables = (table.load_arrays() for table in self._list_tables(corpus))
        return [RecordingRows(arrays["values"], arrays["gaps"][0]) for arrays in tables]


def _find_partition_tables(root: Path) -> dict[str, list[Path]]:
    """Return the files `*/*.SET.PARTITION.*` in `root`, one per partition, by case-folded SET."""
    partitions_by_set: dict[str, dict[str, Path]] = {}
    for path in sorted(root.glob("*/[!.]*.*.*")):
        set_name, _, partition = path.stem.partition(".")[2].rpartition(".")
        if partition.lower() in PARTITIONS and path.suffix.lower() in TABLE_SUFFIXES:
            path_by_partition = partitions_by_set.setdefault(set_name.casefold(), {})
            path_by_partition.setdefault(partition.lower(), path)
    return {name: list(paths.values()) for name, paths in partitions_by_set.items()}
