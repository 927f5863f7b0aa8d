"""Writing the cache's entries, and telling them from other files in the cache directory."""

import os
import re
import shutil
import tempfile
import uuid
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from avec_compare.io.arrays import ARCHIVE_ERRORS, Array
from avec_compare.io.files import PARTIAL_SUFFIX, write_atomically

_ARCHIVE_COMMENT = b"avec-compare cache entry"

_ARRAY_NAMES_BY_SUBDIRECTORY = {
    "features": r"rows|pooled|func|lld|lld_de|\d+",
    "rows": r"rows",
    "tables": r"values|width|header|names|texts|lengths|gaps",
    "networks": r"onnx",
    "checkpoints": r"curve|now/\d+|best/\d+/\d+",
}
"""The cache's subdirectories, and the arrays of entries from before `_ARCHIVE_COMMENT`."""

_ENTRY_NAME = re.compile(r"[0-9a-f]{64}\.npz")
_SHARD_NAME = re.compile(r"[0-9a-f]{2}")
_STAGING_NAME = re.compile(r"\.[0-9a-f]{32}" + re.escape(PARTIAL_SUFFIX))


def write_cache_entry(path: Path, arrays: Mapping[str, Array]) -> bool:
    """Write an entry atomically, and return whether that was possible.

    `path` is `SUBDIRECTORY/SHA256.npz` in the cache, and `read_arrays` reads it. The cache only
    saves time, so the caller goes on without an entry that cannot be written.
    """
    try:
        with write_atomically(path) as staging_path, staging_path.open("w+b") as file:
            np.savez(file, allow_pickle=False, **arrays)
            with zipfile.ZipFile(file, "a") as archive:
                archive.comment = _ARCHIVE_COMMENT
    except OSError:
        return False
    return True


@dataclass(frozen=True)
class TemporaryCache:
    """A temporary directory for entries that the cache cannot take. The first write creates it."""

    name: str = field(default_factory=lambda: f"avec-compare-{uuid.uuid4().hex}")

    @property
    def directory(self) -> Path:
        return Path(tempfile.gettempdir(), self.name)

    def write_entry(self, entry_name: str, arrays: Mapping[str, Array]) -> None:
        """Store `arrays` as `entry_name`. A failure to write is ignored."""
        with suppress(OSError):
            self.directory.mkdir(mode=0o700, exist_ok=True)
            write_cache_entry(self.directory / entry_name, arrays)

    def has_entry(self, entry_name: str) -> bool:
        """Return whether `entry_name` has been stored."""
        with suppress(OSError):
            return (self.directory / entry_name).exists()
        return False

    def remove(self) -> None:
        """Delete the directory with all its entries, if it exists."""
        with suppress(OSError):
            shutil.rmtree(self.directory)


def find_cache_entries(cache_directory: Path) -> Iterator[Path]:
    """Yield the entries that avec-compare wrote, and those it began. Links are not followed."""
    for subdirectory in _scan_directory(cache_directory):
        array_names = _ARRAY_NAMES_BY_SUBDIRECTORY.get(subdirectory.name)
        if array_names is None or not subdirectory.is_dir(follow_symlinks=False):
            continue
        for file in _list_candidates(subdirectory):
            if _STAGING_NAME.fullmatch(file.name) or _is_cache_entry(file, array_names):
                yield Path(file)


def _list_candidates(subdirectory: os.DirEntry[str]) -> list[os.DirEntry[str]]:
    """Return the regular files at the depth of the entries. `features` is sharded by hash."""
    children = _scan_directory(Path(subdirectory))
    if subdirectory.name == "features":
        children = [
            child
            for shard in children
            if _SHARD_NAME.fullmatch(shard.name) and shard.is_dir(follow_symlinks=False)
            for child in _scan_directory(Path(shard))
        ]
    return [child for child in children if child.is_file(follow_symlinks=False)]


def _is_cache_entry(file: os.DirEntry[str], array_names: str) -> bool:
    """Check the content too, as other programs also name their archives by a hash."""
    if not _ENTRY_NAME.fullmatch(file.name):
        return False
    try:
        with zipfile.ZipFile(file) as archive:
            comment, members = archive.comment, archive.namelist()
    except ARCHIVE_ERRORS:
        return False
    if comment == _ARCHIVE_COMMENT:
        return True
    return bool(members) and all(re.fullmatch(rf"({array_names})\.npy", name) for name in members)


def _scan_directory(directory: Path) -> list[os.DirEntry[str]]:
    """Return the children of `directory`, or none if it is missing or unreadable."""
    try:
        return list(os.scandir(directory))
    except OSError:
        return []
