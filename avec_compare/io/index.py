"""The cache directory, and its index of file properties that avoids reading files again."""

import json
import os
import sqlite3
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import platformdirs

from avec_compare.io.files import hash_file

CACHE_VARIABLE = "AVEC_COMPARE_CACHE"

_INDEX_NAME = "avec-compare-index.sqlite"
"""No other program uses this name, so a damaged file can be replaced."""
_LEGACY_INDEX_NAME = "index.sqlite"
_TABLE_DEFINITION = "known (key TEXT PRIMARY KEY, value)"


def get_cache_directory() -> Path:
    """Return the absolute cache directory: `$AVEC_COMPARE_CACHE` or the platform's default."""
    directory = os.environ.get(CACHE_VARIABLE) or platformdirs.user_cache_dir("avec-compare")
    return Path(directory).expanduser().resolve()


def get_stat_key(path: Path) -> str | None:
    """Return a key that changes whenever the file does: its path, size, inode and timestamps.

    Returns None for a missing file, and for one that was just written: it could change again
    within one tick of the file system's clock, which is 2 s where timestamps have no fraction.
    """
    try:
        status = path.stat()
    except OSError:
        return None
    times = status.st_mtime_ns, status.st_ctime_ns
    for time_ns in times:
        min_age_ns = 10**8 if time_ns % 10**9 else 3 * 10**9
        if abs(time.time_ns() - time_ns) < min_age_ns:
            return None
    return ascii((str(path.absolute()), status.st_size, status.st_ino, *times))


def find_index_files(cache_directory: Path) -> list[Path]:
    """Return the index files that avec-compare wrote, with their journals. Links are skipped."""
    names = [_INDEX_NAME]
    if _has_index_schema(cache_directory / _LEGACY_INDEX_NAME):
        names.append(_LEGACY_INDEX_NAME)
    paths = [cache_directory / f"{name}{suffix}" for name in names for suffix in ("", "-journal")]
    return [path for path in paths if path.is_file(follow_symlinks=False)]


def _has_index_schema(path: Path) -> bool:
    """Return whether `path` is a database that holds the index's table and no other."""
    if not path.is_file(follow_symlinks=False):
        return False
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as database:
            schema = database.execute("SELECT sql FROM sqlite_master WHERE sql NOT NULL").fetchall()
    except sqlite3.DatabaseError:
        return False
    return schema == [(f"CREATE TABLE {_TABLE_DEFINITION}",)]


class FileIndex:
    """A key-value store of JSON values in SQLite, which concurrent processes can share.

    It is only a cache: a locked or read-only database is ignored, and a corrupt one is deleted.
    """

    def __init__(self, cache_directory: Path | None = None) -> None:
        self.path = (cache_directory or get_cache_directory()) / _INDEX_NAME

    def get(self, keys: Iterable[str | None]) -> dict[str, Any]:
        """Return the stored values by key. Keys without an entry are omitted."""
        query = "SELECT key, known.value FROM known WHERE key IN (SELECT value FROM json_each(?))"
        rows = self._execute(query, [(json.dumps([*keys]),)]) if self.path.exists() else []
        try:
            return {key: json.loads(value) for key, value in rows}
        except ValueError, TypeError:
            return {}

    def put(self, values: Mapping[str, object]) -> None:
        """Store JSON-serializable `values` by key, replacing existing entries."""
        rows = [(key, json.dumps(value)) for key, value in values.items()]
        if rows:
            self._execute("INSERT OR REPLACE INTO known VALUES (?, ?)", rows)

    def hash_files(self, paths: Sequence[Path]) -> list[str]:
        """Return each file's SHA-256. Only new and changed files are read."""
        keys = [get_stat_key(path) for path in paths]
        cached_hashes = self.get(keys)
        hashes = [
            cached_hashes.get(key or "") or hash_file(path)
            for path, key in zip(paths, keys, strict=True)
        ]
        pairs = zip(keys, hashes, strict=True)
        self.put({key: file_hash for key, file_hash in pairs if key and key not in cached_hashes})
        return hashes

    def _execute(
        self, statement: str, parameter_rows: Sequence[tuple[str, ...]]
    ) -> list[tuple[str, str]]:
        """Run `statement` for each of `parameter_rows`; return all rows, or none on failure."""
        with suppress(OSError):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            try:
                with closing(sqlite3.connect(self.path, timeout=20)) as database, database:
                    database.execute(f"CREATE TABLE IF NOT EXISTS {_TABLE_DEFINITION}")
                    return [
                        row
                        for parameters in parameter_rows
                        for row in database.execute(statement, parameters)
                    ]
            except sqlite3.OperationalError:
                pass
            except sqlite3.DatabaseError:
                self.path.unlink()
        return []
