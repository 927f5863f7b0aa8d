"""Naming, copying and archiving the directories of trials."""

import shutil
import zipfile
from collections.abc import Sequence
from pathlib import Path

from avec_compare.io.files import hash_file, list_directory, write_atomically
from avec_compare.io.outputs import check_overwrite, require_directory
from avec_compare.runs.directories import make_file_name
from avec_compare.support.messages import InputError


def find_unused_directory(parent: Path, name: str) -> Path:
    """Return the first of `name`, `name-2`, `name-3`, ... that does not exist in `parent`."""
    name = make_file_name(name)
    directory = parent / name
    suffix = 1
    while directory.exists():
        suffix += 1
        directory = parent / f"{name}-{suffix}"
    return directory


def check_copy_directory(
    directory: Path,
    trial_directories: Sequence[Path],
    duplicate_directories: Sequence[Path],
    *,
    force: bool,
) -> None:
    """Raise `InputError` if copying a trial into `directory` could overwrite other data.

    Args:
        directory: The destination of the copy.
        trial_directories: Those of all logged trials. `directory` may not be inside one.
        duplicate_directories: Those of trials with the same predictions, whose files `directory`
            may contain.
        force: Allow any other files in `directory`.
    """
    require_directory(directory)
    if any(directory.resolve().is_relative_to(trial.resolve()) for trial in trial_directories):
        raise InputError(f"{directory} contains an earlier trial, which is never overwritten.")
    if not (existing_paths := _list_files_recursively(directory)):
        return
    replaceable_digests = {
        hash_file(path)
        for duplicate in duplicate_directories
        for path in _list_files_recursively(duplicate)
    }
    for path in existing_paths:
        check_overwrite(path, replaceable_digests, force=force)


def copy_trial(source: Path, destination: Path, trial_directories: Sequence[Path]) -> None:
    """Copy the directory `source` to `destination`.

    Files in `destination` that are identical copies from `trial_directories` are deleted first.
    """
    if not destination.exists():
        with write_atomically(destination) as temporary_path:
            shutil.copytree(source, temporary_path)
        return
    for path in _list_files_recursively(destination):
        relative_path = path.relative_to(destination)
        if any(_is_copy(path, trial / relative_path) for trial in trial_directories):
            path.unlink()
    for path in _list_files_recursively(source):
        with write_atomically(destination / path.relative_to(source)) as temporary_path:
            shutil.copyfile(path, temporary_path)


def write_archive(directory: Path, archive_path: Path) -> Path:
    """Write the files of `directory` to a ZIP archive, and return its path.

    If `archive_path` exists, the archive is named after `directory` instead.
    """
    if archive_path.exists():
        archive_path = directory.with_name(f"{directory.name}.zip")
    with (
        write_atomically(archive_path) as temporary_path,
        zipfile.ZipFile(temporary_path, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        for path in _list_files_recursively(directory):
            archive.write(path, path.relative_to(directory))
    return archive_path


def _is_copy(path: Path, original: Path) -> bool:
    """Return whether `original` is a different file with the same content as `path`."""
    return (
        original.is_file()
        and not original.samefile(path)
        and hash_file(original) == hash_file(path)
    )


def _list_files_recursively(directory: Path) -> list[Path]:
    """Return the files in `directory` and its subdirectories, except hidden ones."""
    paths = []
    for entry in list_directory(directory):
        paths += _list_files_recursively(entry) if entry.is_dir() else [entry]
    return paths
