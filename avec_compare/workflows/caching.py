"""Measuring and clearing the cache."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from avec_compare.io.cache_entries import find_cache_entries
from avec_compare.io.index import find_index_files, get_cache_directory


class Cache(NamedTuple):
    """The result of `cache`."""

    directory: Path
    """The cache directory."""
    file_count: int
    """The number of files that avec-compare wrote there."""
    byte_count: int
    """The total size of those files."""


def cache(*, clear: bool = False) -> Cache:
    """Return the cache directory, and the count and size of the files that avec-compare wrote.

    Args:
        clear: Delete those files after measuring them. No run depends on them. All other files
            in the directory are kept, and links in it are not followed.
    """
    cache_directory = get_cache_directory()
    sizes: dict[Path, int] = {}
    for path in [*find_cache_entries(cache_directory), *find_index_files(cache_directory)]:
        with suppress(FileNotFoundError):  # another command may share the cache
            sizes[path] = path.stat().st_size
    if clear:
        for path in sizes:
            path.unlink(missing_ok=True)
        _remove_empty_parents(list(sizes), cache_directory)
    return Cache(cache_directory, len(sizes), sum(sizes.values()))


def _remove_empty_parents(deleted_paths: list[Path], cache_directory: Path) -> None:
    """Remove the subdirectories of `cache_directory` that held nothing but `deleted_paths`."""
    parents = {path.parent for path in deleted_paths} - {cache_directory}
    parents |= {parent.parent for parent in parents} - {cache_directory}
    for directory in sorted(parents, reverse=True):
        with suppress(OSError):
            directory.rmdir()
