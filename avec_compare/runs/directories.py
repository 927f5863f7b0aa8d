"""Naming, finding and saving run directories.

The default name holds the latest run. An earlier run is renamed to a backup, and never deleted.
"""

import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from avec_compare.io.files import hash_values, list_directory, write_atomically
from avec_compare.io.outputs import require_directory
from avec_compare.runs.record import DataRecord
from avec_compare.runs.run import Run, is_run, is_run_file, load_run, read_record
from avec_compare.support.messages import InputError, format_list, log

DEFAULT_RUNS_DIRECTORY = Path("runs")
MAX_NAME_BYTES = 120
_BACKUP_NAME_PATTERN = r".*-earlier-[0-9a-f]{6}(-\d+)?"


def make_file_name(*parts: str) -> str:
    """Join `parts` with hyphens into a file name that is valid on any file system.

    A name over `MAX_NAME_BYTES` is truncated, and ends in a hash of the whole.
    """
    name = re.sub(r"[^\w.=+-]", "_", "-".join(parts)).lstrip(".")
    if len(name.encode()) <= MAX_NAME_BYTES:
        return name
    return f"{name.encode()[: MAX_NAME_BYTES - 10].decode(errors='ignore')}-{hash_values(name)[:8]}"


def find_runs(directory: Path = DEFAULT_RUNS_DIRECTORY) -> list[Path]:
    """Return the run directories in `directory`, without the backups of replaced runs."""
    return [
        path
        for path in list_directory(directory)
        if is_run(path) and not re.fullmatch(_BACKUP_NAME_PATTERN, path.name)
    ]


def _find_default_directory(directory: Path, data: DataRecord) -> Path:
    """Return `directory`, or a numbered sibling if it holds a run of another corpus or options."""
    candidate = directory
    number = 1
    while True:
        try:
            if read_record(candidate).data.is_same_corpus(data):
                return candidate
        except InputError:
            return candidate
        number += 1
        candidate = directory.with_name(f"{directory.name}-{number}")


@dataclass(frozen=True)
class RunDestination:
    """The directory in which a run is to be saved, and the rules for overwriting it."""

    directory: Path
    identity: str
    """The hash of the inputs of the run to save."""
    is_explicit: bool
    """Whether the user chose the directory. Then it must hold no other run, unless `force`."""
    force: bool

    @classmethod
    def from_options(
        cls,
        out: str | Path | None,
        default_directory: Path,
        identity: str,
        data: DataRecord,
        *,
        force: bool,
    ) -> RunDestination:
        """Return the destination `out` or, without it, `default_directory` or a numbered sibling.

        Raises:
            InputError: If the directory has content that only `force` may overwrite.
        """
        directory = Path(out) if out else _find_default_directory(default_directory, data)
        destination = cls(directory, identity, is_explicit=bool(out), force=force)
        require_directory(directory)
        file_names = [path.name for path in list_directory(directory) if not is_run_file(path)]
        is_replaceable = is_run(directory) and (not out or destination._has_same_run(directory))
        if file_names and not (force or is_replaceable):
            content = "another run" if is_run(directory) else format_list(file_names)
            raise InputError(
                f"{directory} already holds {content}. Choose another --out, or pass --force."
            )
        return destination

    def load_existing_run(self) -> Run | None:
        """Return the saved run with this identity, or None if there is none or `force` is set.

        A run that is found as a backup is saved under the default name again.
        """
        if self.force:
            return None
        if self._has_same_run(self.directory):
            log.info("%s already holds this run", self.directory)
            return load_run(self.directory)
        backup_directory = self._get_backup_directory(self.identity)
        if self.is_explicit or not self._has_same_run(backup_directory):
            return None
        log.info("%s already holds this run", backup_directory)
        self.save(load_run(backup_directory).with_record_fields(time=datetime.now(UTC)))
        return load_run(self.directory)

    def save(self, run: Run) -> Run:
        """Write `run` to the directory, and return it with its new location.

        A different run there becomes a backup. In an explicit directory, `force` replaces it.
        """
        run = run.with_record_fields(identity=self.identity)
        may_overwrite = self.is_explicit and (self.force or not is_run(self.directory))
        if self.directory.exists() and (may_overwrite or self._has_same_run(self.directory)):
            run = run.write(self.directory)
        else:
            with write_atomically(self.directory, self._move_to_backup) as temporary_directory:
                run = run.write(temporary_directory)
        return replace(run, directory=self.directory)

    def _move_to_backup(self) -> None:
        """Rename the existing directory to the first backup name that is not in use."""
        try:
            identity = read_record(self.directory).identity
        except InputError:
            identity = "0" * 6
        candidates = (self._get_backup_directory(identity, number) for number in count(1))
        backup_directory = next(path for path in candidates if not path.exists())
        self.directory.rename(backup_directory)
        log.warning(
            "%s held an earlier run, which is kept as %s.", self.directory, backup_directory
        )

    def _get_backup_directory(self, identity: str, number: int = 1) -> Path:
        """Return the sibling path `NAME-earlier-HASH`, with `-NUMBER` appended from 2 on."""
        name = f"{self.directory.name}-earlier-{identity[:6]}"
        return self.directory.with_name(name if number == 1 else f"{name}-{number}")

    def _has_same_run(self, directory: Path) -> bool:
        """Return whether `directory` holds a readable run with this destination's identity."""
        try:
            return read_record(directory).identity == self.identity
        except InputError:
            return False
