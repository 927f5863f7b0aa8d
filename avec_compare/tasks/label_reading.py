"""Reading predictions and gold labels without a package, in a challenge's format or any other."""

import re
from dataclasses import replace
from pathlib import Path

from avec_compare.corpus import label_files
from avec_compare.corpus.label_files import LabelFile
from avec_compare.corpus.manifest import Manifest
from avec_compare.io.columns import LabelRole
from avec_compare.io.files import list_directory
from avec_compare.io.tables import list_table_files, normalize_column_name
from avec_compare.kinds import Predictions
from avec_compare.tasks import TASKS, find_task
from avec_compare.tasks.base import TableHeader, Task, make_empty_values

_MAX_HEADER_BYTES = 2000


def read_labels_with_task(
    path: Path, label_role: LabelRole, options: Manifest, counterpart: Predictions | None = None
) -> LabelFile:
    """Read predictions or gold labels with their task's reader, and name it in their manifest.

    The task is `options.task`, unless that is empty or general and the file format shows a
    challenge. Without any task, the general reader is used. See `Task.read_label_file` for the
    arguments.
    """
    task = detect_task_from_table(
        path, counterpart or (make_empty_values() if options.values else None)
    )
    if options.task:
        requested_task = find_task(options.task)
        if task is None or not requested_task.is_general:
            task = requested_task
    if task is None:
        return label_files.read_labels(path, label_role, options, counterpart)
    label_file = task.read_label_file(path, label_role, options, counterpart)
    manifest = label_file.corpus.manifest.copy_with(task=task.name)
    return replace(label_file, corpus=replace(label_file.corpus, manifest=manifest))


def detect_task_from_table(path: Path, counterpart: Predictions | None = None) -> Task | None:
    """Return the challenge whose file format a table has, or None if there is none.

    Args:
        path: A table, or a directory whose first table, at most one level down, is examined.
        counterpart: The gold labels for these predictions or the reverse, if already read.
    """
    table_path = _find_first_table(path)
    if table_path is None or not table_path.is_file():
        return None
    header = _read_header(table_path)
    return next((task for task in TASKS.values() if task.matches_table(header, counterpart)), None)


def _find_first_table(path: Path) -> Path | None:
    """Return `path` if it is a file, or else the first table in it or in a subdirectory."""
    if path.is_file():
        return path
    for directory in (path, *list_directory(path)):
        if table_paths := list_table_files(directory):
            return table_paths[0]
    return None


def _read_header(path: Path) -> TableHeader:
    """Read the normalized cells of a table's first line, whatever its encoding and delimiter."""
    with path.open("rb") as file:
        line = file.readline(_MAX_HEADER_BYTES).replace(b"\0", b"").decode("ascii", "ignore")
    cells = re.split("[,;\t]", line.partition("\r")[0])
    return TableHeader(path, frozenset(map(normalize_column_name, cells)))
