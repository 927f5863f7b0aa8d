"""ComParE's packages: detecting a directory's task and edition, and reading its label table."""

import re
from collections.abc import Sequence
from pathlib import Path

from avec_compare.corpus import inventory
from avec_compare.corpus.corpus import PARTITIONS
from avec_compare.corpus.discovery import get_shipped_directory
from avec_compare.corpus.manifest import Manifest
from avec_compare.corpus.reading import read_clip_table
from avec_compare.io.columns import COLUMN_NAMES_BY_ROLE, Columns
from avec_compare.io.tables import Table, has_column_name, is_missing, normalize_column_name
from avec_compare.support.messages import InputError

ATYPICAL = "ComParE2018_AtypicalAffect"
SLEEPINESS = "ComParE2019_ContinuousSleepiness"
EMOTION_SHARE = "ComParE2023_EmotionShare"
REQUESTS = "ComParE2023_Requests"
DEDICATED_NAMES = (ATYPICAL, SLEEPINESS, EMOTION_SHARE)
"""The packages that have a dedicated task."""
SLEEPINESS_SCALE = tuple(map(str, range(1, 10)))
_MIN_SLEEPINESS_LEVELS = 5
"""The distinct ratings that identify an unnamed package as Continuous Sleepiness."""
_REQUESTS_TARGETS = {"request", "complaint"}
_CONTAINER_NAMES = ("dist", "data")
"""The directories of the baseline repositories into which a package is unpacked."""
_CLIP_NAME_PATTERN = r"(?P<partition>train|devel|test)_\d+"
_LABEL_TABLE_2019 = "lab/labels.csv"
_TRAIN_TABLE_2021 = "lab/train.csv"


class CompareLayout(Manifest):
    """The layout that all editions share, which resolves to a specific package's manifest."""

    # The result is a plain `Manifest`, as it describes one package and is no longer a layout.
    def relocate(self, root: Path) -> Manifest:  # type: ignore[override]
        """Return the manifest of the package in `root`, with its task, name and edition."""
        containers = [root / name for name in _CONTAINER_NAMES if (root / name / "lab").is_dir()]
        if containers and not (root / "lab").is_dir():
            root = containers[0]
        atypical_manifest = Manifest.read(
            get_shipped_directory() / "compare2018_atypical.toml"
        ).relocate(root)
        root = atypical_manifest.root
        table_paths = _glob_first_pattern(root, [*atypical_manifest.table, _TRAIN_TABLE_2021])
        if len(table_paths) != 1:
            return atypical_manifest
        relative_path = table_paths[0].relative_to(root).as_posix()
        year = {_TRAIN_TABLE_2021: "2021", _LABEL_TABLE_2019: "2019"}.get(relative_path, "2018")
        name = infer_package_name(table_paths[0])
        if contains_task_name(name, ATYPICAL) and year != "2021":
            return atypical_manifest
        manifest = Manifest(
            name=root.parent.name if name in _CONTAINER_NAMES else name,
            root=root,
            audio="wav",
            pattern=f"{_CLIP_NAME_PATTERN}|.*" if year == "2021" else _CLIP_NAME_PATTERN,
            table=(relative_path,),
            submission=year,
        )
        table = read_clip_table(manifest, table_paths[0])
        if _REQUESTS_TARGETS.issubset(map(normalize_column_name, table.header)):
            return manifest.copy_with(task="compare-classes", name=REQUESTS)
        label_index = find_label_column(table)
        cells = () if label_index is None else table.get_distinct_cells(label_index)
        labels = {cell.casefold() for cell in cells if not is_missing(cell)}
        # A package that has been renamed is identified by its labels.
        is_renamed = not name.startswith("ComParE")
        if is_renamed and year != "2021" and labels <= set(atypical_manifest.classes):
            return atypical_manifest
        if contains_task_name(name, SLEEPINESS) or (
            is_renamed and year == "2019" and _is_sleepiness_scale(labels)
        ):
            return manifest.copy_with(task="compare-sleepiness", name=SLEEPINESS)
        if label_index is None and year == "2021":
            value_columns = list_value_columns(table)
            if len(value_columns) > 1:
                if any(has_only_shares(table, [column_name]) for column_name in value_columns):
                    manifest = manifest.copy_with(name=EMOTION_SHARE)
                return manifest.copy_with(task="compare-emotion-share")
        return manifest.copy_with(task="compare-classes")


LAYOUT = CompareLayout(
    task="compare-classes",
    name="ComParE",
    recognise=(
        "lab/*.tsv",
        _LABEL_TABLE_2019,
        _TRAIN_TABLE_2021,
        *(f"{name}/{_TRAIN_TABLE_2021}" for name in _CONTAINER_NAMES),
    ),
    submission="2021",
)


def infer_package_name(table_path: Path) -> str:
    """Return the package name that a table's path implies.

    This is the table's stem. For a table in `lab/` whose name does not start with `ComParE`, it is
    the name of the package's directory, without a version such as `_v1.1`.
    """
    directory = table_path.absolute().parent
    if directory.name != "lab" or table_path.name.startswith("ComParE"):
        return table_path.stem
    root = directory.parents[1] if directory.parent.name == "dist" else directory.parent
    return re.sub(r"_v[\d.]+$", "", root.name)


def contains_task_name(name: str, package_name: str) -> bool:
    """Return whether `name` contains the part of `package_name` after `ComParEYEAR_`.

    Case and punctuation are ignored.
    """
    return normalize_column_name(package_name.partition("_")[2]) in normalize_column_name(name)


def find_label_column(table: Table) -> int | None:
    """Return the index of the column named as a label, or of the only one besides the file."""
    if (label_index := table.find_column(*COLUMN_NAMES_BY_ROLE["label"])) is not None:
        return label_index
    other_indices = [
        index
        for index, column_name in enumerate(table.header)
        if not has_column_name([column_name], COLUMN_NAMES_BY_ROLE["file"])
    ]
    return other_indices[0] if len(other_indices) == 1 else None


def list_value_columns(table: Table) -> list[str]:
    """Return the names of the numeric columns other than the file, speaker and partition."""
    columns = Columns(table)
    for role in ("file", "speaker", "partition"):
        columns.find_role(role)  # Removes the role's column from the unassigned ones.
    return [columns.get_name(index) for index in columns.free_indices if table.is_numeric(index)]


def has_only_shares(table: Table, column_names: Sequence[str]) -> bool:
    """Return whether the training rows of the named columns contain only values from 0 to 1."""
    if (partition_index := table.find_column("partition")) is not None:
        table = table.group_rows(table.get_cells(partition_index)).get("train", table)
    for column_index in map(table.find_column, column_names):
        if column_index is not None:
            values = table.parse_numbers(column_index, allow_missing=True)
            if ((values < 0) | (values > 1)).any():
                return False
    return True


def is_masked(table: Table) -> bool:
    """Return whether the label column is constant, or without one, every column but the file."""
    label_index = find_label_column(table)
    file_index = Columns(table).require_role("file")
    if label_index is None:
        target_indices = [index for index in range(len(table.header)) if index != file_index]
    else:
        target_indices = [label_index]
    return all(len(table.get_distinct_cells(index)) == 1 for index in target_indices)


def read_label_table(manifest: Manifest) -> Table | None:
    """Read the package's label table, or return None if it has none.

    From 2021 there is a table for each partition. These are concatenated, with a column
    `partition`, and with empty cells in place of masked test labels.
    """
    path = inventory.find_table(manifest)
    if path is None:
        return None
    if not path.match(_TRAIN_TABLE_2021):
        return read_clip_table(manifest, path)
    header = read_clip_table(manifest, path).header
    rows = []
    for partition in PARTITIONS:
        partition_path = path.with_name(f"{partition}.csv")
        if not partition_path.is_file():
            continue
        table = read_clip_table(manifest, partition_path)
        if partition == "test" and is_masked(table):
            file_index = Columns(table).require_role("file")
            name_rows = ([name] for name in table.get_cells(file_index))
            table = Table.from_rows(partition_path, [table.header[file_index]], name_rows)
        indices = [
            table.find_column(column_name) if column_name else None for column_name in header
        ]
        if partition != "test" and sorted(table.header) != sorted(header):
            raise InputError(
                f"{partition_path}: the header must be that of {path.name}, {','.join(header)}."
            )
        empty_column = [""] * len(table.rows)
        columns = [empty_column if index is None else table.get_cells(index) for index in indices]
        rows += [[*row, partition] for row in zip(*columns, strict=True)]
    return Table.from_rows(path.parent, [*header, "partition"], rows)


def _glob_first_pattern(root: Path, patterns: Sequence[str]) -> list[Path]:
    """Return the sorted non-hidden paths under `root` that match the first pattern to match any."""
    for pattern in patterns:
        if paths := sorted(path for path in root.glob(pattern) if not path.name.startswith(".")):
            return paths
    return []


def _is_sleepiness_scale(labels: set[str]) -> bool:
    """Return whether `labels` are at least `_MIN_SLEEPINESS_LEVELS` integers from 1 to 9."""
    return len(labels) >= _MIN_SLEEPINESS_LEVELS and all(
        label.removesuffix(".0") in SLEEPINESS_SCALE for label in labels
    )
