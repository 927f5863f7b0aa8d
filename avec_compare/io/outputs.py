"""Overwrite protection: a file is replaced only if it is unchanged since avec-compare wrote it.

A hidden log in each output directory lists the hash and the purpose of each output.
"""

from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from avec_compare.io.files import (
    encode_text,
    hash_file,
    list_directory,
    write_atomically,
    write_text,
)
from avec_compare.support.messages import InputError, format_list

HASH_LOG_NAME = ".avec-compare-outputs"


def check_overwrite(path: Path, written_hashes: Container[str], *, force: bool) -> None:
    """Raise `InputError` unless `path` is absent, empty or has one of `written_hashes`.

    `force` allows any file, but not a directory.
    """
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a file, so it cannot be written.")
    if (
        not force
        and path.exists()
        and path.stat().st_size
        and hash_file(path) not in written_hashes
    ):
        raise InputError(
            f"{path} holds something else, or has been changed since it was written. Choose "
            "another name, or pass --force."
        )


@dataclass(frozen=True)
class OutputFile:
    """A file that a command will write. The constructor checks it, to fail before any work."""

    path: Path
    purpose: str
    """The type of output, such as `report`. It replaces only an output of the same purpose."""
    force: bool = False

    def __post_init__(self) -> None:
        self._check_overwrite()

    @contextmanager
    def write_atomically(self) -> Iterator[Path]:
        """Yield a hidden path to write to; on success, log its hash and rename it to `path`."""
        with write_atomically(self.path) as temporary_path:
            yield temporary_path
            self._check_overwrite()
            with self.path.with_name(HASH_LOG_NAME).open("a", encoding="utf-8") as hash_log:
                hash_log.write(f"{hash_file(temporary_path)} {self.purpose}\n")

    def write_text(self, text: str) -> None:
        """Write `text` to the file atomically as UTF-8."""
        with self.write_atomically() as temporary_path:
            temporary_path.write_bytes(encode_text(text))

    def _check_overwrite(self) -> None:
        """Raise `InputError` if `path` exists and is not an unchanged output of this purpose."""
        log_path = self.path.parent / HASH_LOG_NAME
        lines = log_path.read_text("utf-8", "replace").splitlines() if log_path.is_file() else []
        entries = (line.partition(" ") for line in lines)
        written_hashes = {file_hash for file_hash, _, purpose in entries if purpose == self.purpose}
        check_overwrite(self.path, written_hashes, force=self.force)


def require_directory(directory: Path) -> None:
    """Raise `InputError` if `directory` exists and is not a directory."""
    if directory.exists() and not directory.is_dir():
        raise InputError(f"{directory} is a file, not a directory.")


def claim_directory(directory: Path, purpose: str, *, force: bool) -> None:
    """Create `directory` for outputs of `purpose`, or reuse one that is marked with it.

    Any other non-empty directory raises `InputError`, unless `force` is set.
    """
    require_directory(directory)
    marker_path = directory / ".avec-compare"
    if (
        list_directory(directory)
        and not force
        and not (marker_path.exists() and marker_path.read_text() == purpose)
    ):
        entry_names = format_list(entry.name for entry in list_directory(directory))
        raise InputError(
            f"{directory} already holds {entry_names}. Choose another --out, or pass --force."
        )
    write_text(marker_path, purpose)
