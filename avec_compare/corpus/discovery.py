"""Finding the corpus that a command should read, and the manifest that describes it."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from importlib import resources
from pathlib import Path

from avec_compare.corpus.databases import DATABASE_FILE_NAME
from avec_compare.corpus.directory_roles import is_class_like, is_partition_like
from avec_compare.corpus.manifest import Manifest
from avec_compare.corpus.metadata_tables import METADATA_STEM
from avec_compare.io.audio import AUDIO_SUFFIXES
from avec_compare.io.columns import COLUMN_NAMES_BY_ROLE
from avec_compare.io.files import list_directory
from avec_compare.io.table_formats import read_any_table
from avec_compare.io.tables import TABLE_SUFFIXES, has_column_name, list_table_files
from avec_compare.support.messages import InputError, format_list

DATA_VARIABLE = "AVEC_COMPARE_DATA"
_LABELS_STEM = "labels"
_LABEL_TABLE_SUFFIXES = [suffix for suffix in TABLE_SUFFIXES if suffix not in (".txt", ".arff")]


class NoDataError(InputError):
    """No corpus for the task was found."""


def get_shipped_directory() -> Path:
    """Return the directory of the installed manifests and templates."""
    return Path(str(resources.files("avec_compare.data_manifests")))


@cache
def load_shipped_manifests() -> list[Manifest]:
    """Return the installed manifests. A later edition precedes the one that it extends."""
    return [
        Manifest.read(path) for path in sorted(get_shipped_directory().glob("*.toml"), reverse=True)
    ]


def find_manifest(
    data: Path | None,
    layouts: Sequence[Manifest],
    is_suitable: Callable[[Manifest], bool],
    default_name: str,
) -> Manifest:
    """Return the manifest of the corpus at `data`, or of the default corpus.

    Args:
        data: A directory, a manifest file or a label table. Without it, `$AVEC_COMPARE_DATA`,
            `./data_manifests/` and the working directory are tried in turn.
        layouts: The known layouts to match against a directory.
        is_suitable: Whether the command can use a corpus.
        default_name: The package's directory name, for the message if no corpus is found.
    """
    if data is None and os.environ.get(DATA_VARIABLE):
        data = Path(os.environ[DATA_VARIABLE])
    if data is None:
        return _search_working_directory(layouts, is_suitable, default_name)
    manifests = _find_manifests_at(data.expanduser(), layouts)
    if manifest := _require_at_most_one(filter(is_suitable, manifests)):
        return manifest
    if manifests:
        raise NoDataError(f"{data} is a corpus for the task {manifests[0].task}, not for this one.")
    raise InputError(
        f"{data} is not laid out like a corpus that avec-compare knows. "
        + _suggest_data(data.expanduser(), layouts)
    )


def recognize_corpus(directory: Path, layouts: Sequence[Manifest]) -> Manifest | None:
    """Return the manifest of the corpus in `directory`, or None if it is not a corpus."""
    return _match_layout(directory, layouts) or _infer_layout(directory, layouts)


def get_table_corpus_name(table_path: Path) -> str:
    """Return the table's directory name, followed by its stem unless that is a generic one."""
    directory_name = table_path.resolve().parent.name
    if table_path.name == DATABASE_FILE_NAME or table_path.stem.casefold() in (
        _LABELS_STEM,
        METADATA_STEM,
    ):
        return directory_name
    return f"{directory_name}-{table_path.stem}"


def _match_layout(directory: Path, layouts: Sequence[Manifest]) -> Manifest | None:
    """Return a known layout, or the directory's label table if the layout has no label files."""
    layout = next(
        (m.relocate(directory) for m in layouts if _has_paths(directory, m.recognise)), None
    )
    names = [*(_LABELS_STEM + suffix for suffix in _LABEL_TABLE_SUFFIXES), DATABASE_FILE_NAME]
    tables = [directory / name for name in names if (directory / name).is_file()]
    if tables and not (layout and (layout.labels or _has_paths(directory, layout.table))):
        return _build_table_manifest(tables[0])
    return layout


def _has_paths(directory: Path, patterns: Iterable[str]) -> bool:
    """Return whether a glob pattern matches in `directory`, and none that starts with `!` does."""
    matched = [p for p in patterns if next(directory.glob(p.removeprefix("!")), None)]
    return bool(matched) and not any(pattern.startswith("!") for pattern in matched)


def _build_table_manifest(table: Path) -> Manifest:
    """Return the manifest of the corpus whose label table is `table`."""
    return Manifest(name=get_table_corpus_name(table), table=(table.name,)).relocate(table.parent)


def _infer_layout(directory: Path, layouts: Sequence[Manifest]) -> Manifest | None:
    """Return the manifest of a corpus with metadata tables, a directory for each class, or both."""
    metadata_paths = _find_metadata_tables(directory)
    is_top_level = any(path.parent == directory for path in metadata_paths)
    if not is_top_level and _find_child_corpora(directory, layouts):
        return None
    manifest = Manifest(
        name=directory.resolve().name,
        table=tuple(path.relative_to(directory).as_posix() for path in metadata_paths),
    ).relocate(directory)
    if any(_has_role_column(path, "label") for path in metadata_paths):
        return manifest
    roles = _get_directory_roles(directory)
    if roles and not _has_label_tables(directory):
        return manifest.copy_with(folders=roles)
    return manifest if metadata_paths else None


def _list_directories(directory: Path) -> list[Path]:
    """Return the readable, non-hidden subdirectories of `directory`."""
    return [
        entry for entry in list_directory(directory) if entry.is_dir() and os.access(entry, os.R_OK)
    ]


def _list_levels(directory: Path) -> Iterator[list[Path]]:
    """Yield `directory`, its subdirectories, and theirs."""
    yield [directory]
    yield (children := _list_directories(directory))
    yield [grandchild for child in children for grandchild in _list_directories(child)]


def _has_audio(directory: Path) -> bool:
    """Return whether `directory` directly contains an audio file."""
    return any(path.suffix.lower() in AUDIO_SUFFIXES for path in directory.iterdir())


def _has_role_column(table_path: Path, role: str) -> bool:
    """Return whether the header or one of the first 30 rows has a column name of `role`."""
    table = read_any_table(table_path)
    return any(
        has_column_name(row, COLUMN_NAMES_BY_ROLE[role]) for row in (table.header, *table.rows[:30])
    )


def _find_metadata_tables(directory: Path) -> list[Path]:
    """Return the `metadata.*` tables with a file column, at the highest level that has any."""
    for directories in _list_levels(directory):
        paths = []
        for entry in directories:
            candidates = (entry / (METADATA_STEM + suffix) for suffix in _LABEL_TABLE_SUFFIXES)
            paths += [p for p in candidates if p.is_file() and _has_role_column(p, "file")][:1]
        if paths:
            return paths
    return []


def _has_label_tables(directory: Path) -> bool:
    """Return whether a file in or below `directory` has labels that may contradict directories."""
    directories = [entry for level in _list_levels(directory) for entry in level]
    if any(next(entry.glob(f"{METADATA_STEM}.json*"), None) for entry in directories):
        return True
    paths = list_table_files(directory)
    for entry in directories[1:]:
        # Subdirectories may have a transcript or a table of features for each clip.
        paths += [path for path in list_table_files(entry) if path.suffix.lower() != ".txt"][:3]
    return any(_has_role_column(path, "label") for path in paths)


def _get_directory_roles(directory: Path) -> list[str]:
    """Return `Manifest.folders` for a directory for each class, perhaps below each partition's."""
    roles, class_directories = ["label"], _list_directories(directory)
    audio_directories = [d for d in class_directories if _has_nested_audio(d)]
    if any(is_partition_like(entry.name) for entry in audio_directories):
        roles = ["partition", "label"]
        class_directories = [c for entry in audio_directories for c in _list_directories(entry)]
    class_names = {entry.name for entry in class_directories if _has_audio(entry)}
    if len(class_names) < 2 or _has_audio(directory) or not all(map(is_class_like, class_names)):
        return []
    return roles


def _has_nested_audio(directory: Path) -> bool:
    """Return whether there is audio in `directory` or up to two levels below it."""
    return any(_has_audio(entry) for level in _list_levels(directory) for entry in level)


def _find_child_corpora(directory: Path, layouts: Sequence[Manifest]) -> list[Path]:
    """Return the subdirectories that have a known layout or a label table."""
    return [child for child in _list_directories(directory) if _match_layout(child, layouts)]


def _suggest_data(directory: Path, layouts: Sequence[Manifest]) -> str:
    """Return a hint for a `directory` that is no corpus: a corpus next to it, or what to add."""
    parent = directory.resolve().parent
    with contextlib.suppress(InputError, OSError):  # a defect elsewhere must not hide this error
        corpora = _find_child_corpora(directory, layouts)
        if not corpora and _match_layout(parent, layouts):
            corpora = [parent]
        if not corpora:
            children = (c for c in _list_directories(directory) if not is_partition_like(c.name))
            corpora = [child for child in children if recognize_corpus(child, layouts)]
        if corpora:
            return f"Did you mean {format_list(corpora)}? Pass that directory instead."
    tables = format_list(list_table_files(directory), 3)
    return (
        "Put a labels.csv with the columns file and label into it, or its audio into one directory "
        "for each class (not for each speaker or partition), or give a manifest or a table of "
        f"labels{f', such as {tables}' if tables else ''}."
    )


def _require_at_most_one(candidates: Iterable[Manifest]) -> Manifest | None:
    """Return the only one of `candidates`, or None. Several raise `InputError`."""
    manifests = list(candidates)
    if len(manifests) > 1:
        roots = format_list(manifest.root for manifest in manifests)
        raise InputError(f"Found several corpora ({roots}). Choose one with --data.")
    return manifests[0] if manifests else None


def _find_manifests_at(data: Path, layouts: Sequence[Manifest]) -> list[Manifest]:
    """Return the manifest of the file or directory `data`, or those of the packages in it."""
    if not data.exists():
        raise InputError(f"{data}: no such file or directory.")
    if not data.is_dir():
        is_table = data.suffix.lower() in TABLE_SUFFIXES or data.name == DATABASE_FILE_NAME
        return [_build_table_manifest(data) if is_table else Manifest.read(data)]
    manifest = recognize_corpus(data, layouts)
    return [manifest] if manifest else _find_packages_in(data, layouts)


def _find_packages_in(directory: Path, layouts: Sequence[Manifest]) -> list[Manifest]:
    """Return the manifests of the challenge packages in `directory` with their default names."""
    prefixes = tuple(
        name for m in layouts if m.submission for name in (m.name, m.root.name) if name
    )
    candidates = [entry for entry in list_directory(directory) if entry.name.startswith(prefixes)]
    return [manifest for entry in candidates if (manifest := recognize_corpus(entry, layouts))]


def _search_working_directory(
    layouts: Sequence[Manifest], is_suitable: Callable[[Manifest], bool], default_name: str
) -> Manifest:
    """Return the one suitable corpus of `./data_manifests/`, or else of the working directory."""
    local_manifests = [
        Manifest.read(path) for path in sorted(Path("data_manifests").glob("*.toml"))
    ]
    existing_manifests = [manifest for manifest in local_manifests if manifest.root.is_dir()]
    if manifest := _require_at_most_one(filter(is_suitable, existing_manifests)):
        return manifest
    if manifest := _require_at_most_one(filter(is_suitable, _find_packages_in(Path(), layouts))):
        return manifest
    raise NoDataError(
        f"Found no data. Pass --data DIR, set {DATA_VARIABLE}, point a manifest in "
        f"./data_manifests/ at the package, or put {default_name} in the working directory. "
        "To try the tool without a package, run: avec-compare demo"
    )
