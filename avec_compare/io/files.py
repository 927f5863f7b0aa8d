"""Atomic writes, directory listings and content hashes."""

import errno
import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from numpy import generic
from numpy.typing import NDArray

PARTIAL_SUFFIX = ".partial"
_TARGET_EXISTS_ERRNOS = (errno.ENOTEMPTY, errno.EEXIST)


@contextmanager
def write_atomically(target: Path, on_conflict: Callable[[], None] | None = None) -> Iterator[Path]:
    """Yield a hidden path for a file or directory, and rename it to `target` on success.

    A non-empty directory at `target` cannot be replaced, so `on_conflict` is called to move it
    away.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = target.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        yield temporary_path
        while True:
            try:
                temporary_path.replace(target)
                break
            except OSError as error:
                if not (
                    on_conflict and (error.errno in _TARGET_EXISTS_ERRNOS or list_directory(target))
                ):
                    raise
            try:
                on_conflict()
            except OSError as error:  # another process may have moved or recreated `target`
                if error.errno not in (errno.ENOENT, *_TARGET_EXISTS_ERRNOS):
                    raise
    except OSError as error:
        if error.filename is None or PARTIAL_SUFFIX in str(error.filename):
            error.filename = os.fspath(target)
        raise
    finally:
        if temporary_path.is_dir():
            shutil.rmtree(temporary_path)
        temporary_path.unlink(missing_ok=True)


def encode_text(text: str) -> bytes:
    """Encode `text` as UTF-8. A file name that is not valid UTF-8 keeps its original bytes."""
    return text.encode("utf-8", "surrogateescape")


def write_text(path: Path, text: str) -> None:
    """Write `text` to `path` atomically as UTF-8, creating parent directories."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(encode_text(text))


def list_directory(directory: Path) -> list[Path]:
    """Return the sorted entries of `directory` that are not hidden; none if it does not exist."""
    entries = directory.iterdir() if directory.is_dir() else ()
    return sorted(entry for entry in entries if not entry.name.startswith("."))


def hash_file(path: Path) -> str:
    """Return the hexadecimal SHA-256 of a file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_values(*parts: object) -> str:
    """Return the hexadecimal SHA-256 of `parts`: JSON values, which may contain arrays."""

    def hash_array(array: NDArray[generic]) -> str:
        return hashlib.sha256(array.tobytes()).hexdigest()

    serialized = json.dumps(parts, sort_keys=True, default=hash_array)
    return hashlib.sha256(serialized.encode()).hexdigest()
