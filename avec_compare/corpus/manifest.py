"""Manifests: TOML files that give the location and format of a corpus's audio and labels."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import PositiveFloat, field_validator

from avec_compare.io.columns import COLUMN_NAMES_BY_ROLE
from avec_compare.io.validation import StrictModel, read_toml

READING_KEYS = ("columns", "map", "keep", "values", "raters", "votes", "combine")
"""The keys that control how a label table is read. Each is also a command-line option."""


class Manifest(StrictModel):
    """A corpus's layout, with paths relative to `root`. See `data_manifests/README.md`."""

    task: str = ""
    """The challenge or the kind of prediction."""
    name: str = ""
    """The corpus's name."""
    root: Path = Path()
    """The directory that the other paths are relative to."""
    recognise: tuple[str, ...] = ()
    """Glob patterns, any of which identifies a directory as this corpus."""
    audio: str = "."
    """The directory of the audio."""
    pattern: str = ""
    """A regular expression that reads the label, speaker or partition from a file name."""
    table: tuple[str, ...] = ()
    """Candidates for the table of labels; the first that exists is read."""
    folders: tuple[Literal["label", "speaker", "partition"], ...] = ()
    """The role of each directory level above an audio file."""
    columns: dict[str, str] = {}
    """The column name for each role."""
    folds: str = ""
    """The column that names the corpus's conventional folds."""
    submission: str | None = None
    """The default submission format of a challenge's package."""
    metric: str = ""
    """The metric that settings are chosen by."""

    classes: tuple[str, ...] = ()
    """The declared classes."""
    codes: dict[str, str] = {}
    """The class that each code in the files stands for."""
    map: dict[str, str] = {}
    """The new name of each class that is renamed or merged."""
    keep: tuple[str, ...] = ()
    """The classes whose clips are kept, after `map`."""

    values: tuple[str, ...] = ()
    """The numeric columns to predict."""

    raters: tuple[str, ...] = ()
    """Patterns of the columns with one rater each."""
    votes: tuple[str, ...] = ()
    """Patterns of the columns that count a class's votes."""
    combine: Literal["mean", "ewe", "majority"] = "mean"
    """How several raters' labels are combined."""

    labels: str = ""
    """The path of a recording's contour table, with `{name}` and perhaps `{dimension}`."""
    dimensions: tuple[str, ...] = ()
    """The dimensions of the contours."""
    turns: str = ""
    """The directory with a table of the subject's turns for each recording."""
    time_unit: PositiveFloat = 1
    """The seconds that one unit of time in the tables stands for."""
    min_rows: int = 0
    """The row count that test contours are padded to."""

    @field_validator(
        "table", "recognise", "folders", "keep", "values", "raters", "votes", mode="before"
    )
    @classmethod
    def _wrap_single_string(cls, value: object) -> object:
        """Accept one string in place of a list of one."""
        return [value] if isinstance(value, str) else value

    @field_validator("columns")
    @classmethod
    def _validate_roles(cls, columns: dict[str, str]) -> dict[str, str]:
        """Require each key of `columns` to be a known role."""
        if not set(columns) <= set(COLUMN_NAMES_BY_ROLE):
            raise ValueError(f"should name only the roles {', '.join(COLUMN_NAMES_BY_ROLE)}")
        return columns

    @field_validator("values", "dimensions", "keep")
    @classmethod
    def _validate_distinct_names(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        """Strip `names`, and require them to be non-empty and distinct, ignoring case."""
        names = tuple(name.strip() for name in names)
        if not all(names) or len({name.casefold() for name in names}) < len(names):
            raise ValueError("should be distinct, non-empty names")
        return names

    @field_validator("pattern")
    @classmethod
    def _validate_pattern(cls, pattern: str) -> str:
        """Require a regular expression whose named groups are roles of a path."""
        try:
            groups = set(re.compile(pattern).groupindex)
        except re.error as error:
            raise ValueError(f"should be a regular expression ({error})") from None
        if not groups <= {"label", "speaker", "partition"}:
            raise ValueError("should name only the groups label, speaker and partition")
        return pattern

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read a manifest file. `name` defaults to its stem, and `root` is relative to it."""
        manifest = cls.from_values({"name": path.stem} | read_toml(path), path)
        return manifest.relocate(path.parent / manifest.root.expanduser())

    def copy_with(self, **keys: object) -> Self:
        """Return a validated copy in which `keys` replace the fields of the same names."""
        return self.from_values(self.model_dump() | keys, self.name or "The options")

    def apply_options(self, keys: Mapping[str, Any]) -> Self:
        """Return a validated copy with the user's options `keys` applied.

        `columns` are merged with the manifest's, and `map` is applied after the manifest's. Other
        keys replace their fields.
        """
        option_map = keys.get("map", {})
        combined_map = {old: option_map.get(new, new) for old, new in self.map.items()} | option_map
        columns = self.columns | keys.get("columns", {})
        return self.copy_with(**{**keys, "map": combined_map, "columns": columns})

    def relocate(self, root: Path) -> Self:
        """Return a copy whose `root` is the absolute path of `root`."""
        return self.model_copy(update={"root": root.resolve()})
