"""The types of the `**options` that the scoring functions accept."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, TypedDict


class LabelOptions(TypedDict, total=False):
    """Keywords that say how to read a table of labels or predictions."""

    columns: Mapping[str, str]
    """Column name by role, such as `{"file": "file_id"}`. An empty name disables the role."""
    map: Mapping[str, str]
    """New class name by old name, such as `{"anger": "angry"}`. Equal new names merge classes."""
    classes: str | Sequence[str]
    """Classes to keep, after `map`. Clips of other classes are excluded."""
    values: str | Sequence[str]
    """Numeric columns to predict by regression, such as `["arousal", "valence"]`."""
    raters: str | Sequence[str]
    """Columns that each hold one rater's labels. Wildcards are allowed: `"rater_*"`."""
    votes: str | Sequence[str]
    """Columns that each hold one class's vote count. Wildcards are allowed: `"votes_*"`."""
    combine: Literal["mean", "ewe", "majority"] | None
    """How ratings become labels: mean or vote fractions, agreement-weighted mean, or majority."""


class ScoringOptions(LabelOptions, total=False):
    """Keywords that say which instances are scored, and how."""

    metric: str | None
    """Name of the metric. Default: that of the run, the corpus or the task."""
    partition: str | None
    """`train`, `devel`, `test` or `all`. Default: the first of test, devel and train that both the
    predictions and the gold labels have."""
    task: str | None
    """Challenge whose file format and metric apply. Default: detected from the files."""
    groups: str | Path | None
    """Table of each instance's speaker. Intervals resample these speakers."""
