"""The audio files of a corpus: the fields in their paths, and the file of each table row."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from avec_compare.corpus.corpus import Corpus, Item
from avec_compare.corpus.key_columns import resolve_partitions
from avec_compare.corpus.manifest import Manifest
from avec_compare.corpus.rows import read_file_names
from avec_compare.io.audio import find_audio
from avec_compare.io.columns import COLUMN_NAMES_BY_ROLE, Columns
from avec_compare.io.names import list_duplicates, normalize_name, resolve_ids
from avec_compare.io.tables import Table, has_column_name
from avec_compare.support.messages import InputError, format_list, log

_FIELD_SEPARATOR = re.compile(r"[-_. ]")


def find_audio_files(manifest: Manifest) -> dict[str, Path]:
    """Return the audio that fits the manifest's pattern, by its path in the audio directory."""
    if not manifest.root.is_dir():
        raise InputError(f"{manifest.root}: no such directory.")
    directory = manifest.root / manifest.audio
    depth = len(directory.parts)
    paths = {"/".join(path.parts[depth:]): path for path in find_audio(directory)}
    if unmatched_names := [name for name in paths if parse_path_fields(manifest, name) is None]:
        message = "%s: left out, as the name is not of this corpus: %s."
        log.warning(message, directory, format_list(unmatched_names))
        for name in unmatched_names:
            del paths[name]
    return paths


def find_table(manifest: Manifest) -> Path | None:
    """Return the first of the manifest's tables that exists; None if it names none."""
    for pattern in manifest.table:
        exact_path = manifest.root / pattern
        paths = [exact_path] if exact_path.exists() else sorted(manifest.root.glob(pattern))
        if len(paths) > 1:
            raise InputError(f"Found several label files ({format_list(paths)}). Keep one.")
        if paths:
            return paths[0]
    if manifest.table:
        raise InputError(f"{manifest.root / manifest.table[0]}: no such file.")
    return None


def parse_path_fields(manifest: Manifest, name: str) -> dict[str, str] | None:
    """Parse the fields of `name` by the manifest's `folders` and `pattern`; None if unmatched."""
    directories = name.split("/")[:-1]
    if len(directories) < len(manifest.folders):
        return None
    fields: dict[str, str] = dict(zip(manifest.folders, directories, strict=False))
    if not manifest.pattern:
        return fields
    match = _match_file_name(manifest, name)
    return fields | match.groupdict("") if match else None


def describe_path_fields(manifest: Manifest, names: Iterable[str]) -> dict[str, str]:
    """Return where each field is in `names`, such as `field 1 of the file name`."""
    sources: dict[str, str] = {
        role: f"directory {position} of the path"
        for position, role in enumerate(manifest.folders, 1)
    }
    if not manifest.pattern:
        return sources
    match = next(filter(None, (_match_file_name(manifest, name) for name in names)), None)
    for role in re.compile(manifest.pattern).groupindex:
        sources[role] = _describe_group(match, role) if match and match[role] else "the file name"
    return sources


def add_path_columns(
    manifest: Manifest, table: Table, file_names: Sequence[str]
) -> tuple[Table, dict[str, str]]:
    """Append a column for each path field that neither the table nor an override gives.

    Returns:
        The table, and the source of each appended column by its name.
    """
    sources = {
        role: source
        for role, source in describe_path_fields(manifest, file_names).items()
        if role not in manifest.columns
        and not has_column_name(table.header, COLUMN_NAMES_BY_ROLE.get(role, [role]))
    }
    if not sources:
        return table, {}
    rows, padding = [], [""] * len(table.header)
    for row, name in zip(table.rows, file_names, strict=True):
        fields = parse_path_fields(manifest, name) or {}
        rows.append([*(row + padding)[: len(padding)], *(fields.get(role, "") for role in sources)])
    return replace(table, rows=rows, header=[*table.header, *sources]), sources


def build_items_from_names(
    manifest: Manifest, names: Sequence[str], audio: Mapping[str, Path]
) -> list[Item]:
    """Return items with the partition and speaker that their names give."""
    all_fields = [parse_path_fields(manifest, name) or {} for name in names]
    cells = [fields.get("partition", "") for fields in all_fields]
    partition_by_cell = resolve_partitions(cells, manifest.root)
    return [
        Item(name, audio.get(name), partition_by_cell[cell], fields.get("speaker"))
        for name, fields, cell in zip(names, all_fields, cells, strict=True)
    ]


def require_distinct_names(manifest: Manifest, names: Sequence[str]) -> None:
    """Raise `InputError` if two `names` differ only in case, Unicode form or audio suffix."""
    if duplicates := list_duplicates(names):
        raise InputError(
            f"{manifest.root / manifest.audio}: these files share a name; keep one of each: "
            f"{format_list(duplicates)}."
        )


def warn_of_unlisted_files(table_path: Path, names: Sequence[str]) -> None:
    """Warn that the audio files `names`, if any, have no row in the table."""
    if names:
        log.warning("%s does not list %s, which will not be used.", table_path, format_list(names))


def finalize_corpus(corpus: Corpus, items: Sequence[Item]) -> Corpus:
    """Return the corpus with `items` sorted by name, and with its raters weighted."""
    if corpus.manifest.combine != "mean" and not corpus.ratings:
        raise InputError(
            f"{corpus.manifest.name}: --combine {corpus.manifest.combine} needs several raters: "
            "see --raters and --votes."
        )
    require_distinct_names(corpus.manifest, [item.name for item in items])
    return corpus.take(sorted(items, key=lambda item: normalize_name(item.name))).reweight_raters()


def locate_audio(
    manifest: Manifest, table: Table, audio: Mapping[str, Path]
) -> tuple[list[str], list[Path | None]]:
    """Return the instance name and the audio file of each row. Without any audio, files are None.

    A path that exists is the file. Otherwise it may differ from one in letter case and suffix.
    Only if no row is found that way may all rows have other leading directories.
    """
    directory = manifest.root / manifest.audio
    cells = read_file_names(table, Columns(table, manifest.columns).require_role("file"))
    path_by_cell = {cell: cell.replace("\\", "/") for cell in cells}
    names_by_key: dict[str, list[str]] = {}
    for name in audio:
        names_by_key.setdefault(normalize_name(name), []).append(name)
    located: dict[str, tuple[str, Path]] = {}
    for cell, path in path_by_cell.items():
        if path in audio:
            located[cell] = path, audio[path]
        elif file := _find_existing_file(path, [directory, manifest.root, table.path.parent]):
            name = os.path.relpath(file, directory).replace(os.sep, "/")
            is_listed = name in audio and audio[name].samefile(file)
            located[cell] = (name, audio[name]) if is_listed else (path, file)
        elif names := names_by_key.get(normalize_name(path)):
            require_distinct_names(manifest, names)
            located[cell] = names[0], audio[names[0]]
    if not located:
        for cell, name in zip(path_by_cell, resolve_ids(path_by_cell.values(), audio), strict=True):
            if name in audio and not _is_in_other_directory(path_by_cell[cell], name, directory):
                require_distinct_names(manifest, names_by_key[normalize_name(name)])
                located[cell] = name, audio[name]
    if not (audio or located):
        return [path_by_cell[cell] for cell in cells], [None] * len(cells)
    if missing_cells := [cell for cell in path_by_cell if cell not in located]:
        reason = f"no audio in {directory} for {format_list(missing_cells)}."
        raise table.make_error(cells.index(missing_cells[0]), reason)
    return [located[cell][0] for cell in cells], [located[cell][1] for cell in cells]


def _match_file_name(manifest: Manifest, name: str) -> re.Match[str] | None:
    """Match the manifest's `pattern` against the base name of `name`, without its suffix."""
    return re.fullmatch(manifest.pattern, normalize_name(name).rpartition("/")[2], re.IGNORECASE)


def _describe_group(match: re.Match[str], group: str) -> str:
    """Describe a matched group by its field, if separators enclose it, or else by its position."""
    start, end = match.span(group)
    fields = _FIELD_SEPARATOR.split(match.string)
    field_index = len(_FIELD_SEPARATOR.findall(match.string[:start]))
    if match[group] == match.string:
        return "the file name"
    if fields[field_index] == match[group]:
        return f"field {field_index + 1} of the file name"
    position = f"character {end}" if end - start == 1 else f"characters {start + 1} to {end}"
    return f"{position} of the file name"


def _find_existing_file(path: str, directories: Iterable[Path]) -> Path | None:
    """Return `path` below the first of `directories` where it is a file, or None."""
    paths = (directory / path for directory in directories)
    return next(filter(os.path.isfile, paths), None)


def _is_in_other_directory(path: str, name: str, directory: Path) -> bool:
    """Whether the directories of `path` before `name` exist, and are not `directory`."""
    leading_parts = path.split("/")[: -name.count("/") - 1]
    parent = directory / "/".join([*leading_parts, ""])
    return os.path.isdir(parent) and not parent.samefile(directory)  # noqa: PTH112
