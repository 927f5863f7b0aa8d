"""The schema of a table of labels or predictions: each column's role, type and dimension.

`schema_inference.infer_schema` decides it once. The readers select columns only through it.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Literal

from pydantic import JsonValue

from avec_compare.corpus.manifest import Manifest
from avec_compare.io.columns import LabelRole
from avec_compare.kinds import PREDICTION_TYPES, PredictionType

type ColumnType = Literal["text", "number", "time"]

TARGET_ROLES: dict[LabelRole, str] = {"gold": "label", "predictions": "prediction"}
"""The role of the columns that hold the classes or values, by label role."""

OPPOSITE_SIDES: dict[LabelRole, LabelRole] = {"gold": "predictions", "predictions": "gold"}


@dataclass(frozen=True, kw_only=True)
class SchemaOverrides:
    """Everything besides the table that inference may use."""

    options: Manifest = field(default_factory=Manifest)
    """The user's `columns`, `values`, `raters`, `votes`, `keep` and `map`."""
    label_role: LabelRole = "gold"
    """Whether to read the gold labels or the predictions of a table that has both."""
    kind: PredictionType | None = None
    """The kind of labels. None infers classes or values of clips from the columns."""
    expected_targets: tuple[str, ...] = ()
    """The classes or dimensions of the opposite label role, if already read."""
    is_corpus: bool = False
    """Whether the table describes a corpus, and not a file that is only scored."""
    directory_dimension: str | None = None
    """The dimension that the directory of a contour file is named after."""
    derived_columns: Mapping[str, str] = field(default_factory=dict)
    """The source of each column that was derived from file paths, by column name."""


@dataclass(frozen=True)
class ColumnSchema:
    """The position, role and type of one column of a table."""

    index: int
    name: str
    role: str
    """A key of `COLUMN_NAMES_BY_ROLE`, or `duration`, `votes`, `probability` or `metadata`."""
    type: ColumnType
    dimension: str = ""
    """The dimension of a column of values, or the class of votes or probabilities."""
    is_explicit: bool = True
    """False for a prediction that neither an override nor its name marks as one."""
    source: str = ""
    """Where a derived column comes from, such as `field 1 of the file name`."""


@dataclass(frozen=True, kw_only=True)
class TableSchema:
    """How to read a table's gold labels or predictions. It does not depend on the table's path."""

    kind_name: str
    label_role: LabelRole
    is_corpus: bool
    columns: tuple[ColumnSchema, ...]
    notices: tuple[str, ...] = ()
    """What the reader should tell the user about this schema."""

    def __str__(self) -> str:
        lines = [f"{self.label_role}: {self.kind_name}"]
        for column in self.columns:
            dimension = f" of {column.dimension}" if column.dimension else ""
            name = column.source or column.name
            lines.append(f"  {name}: {column.role}{dimension} ({column.type})")
        return "\n".join(lines)

    @property
    def kind(self) -> PredictionType:
        return PREDICTION_TYPES[self.kind_name]

    @property
    def target_columns(self) -> list[ColumnSchema]:
        """The columns of the classes or values: one for each dimension and rater."""
        return self.get_columns(TARGET_ROLES[self.label_role])

    @property
    def columns_by_dimension(self) -> dict[str, list[ColumnSchema]]:
        groups: dict[str, list[ColumnSchema]] = {}
        for column in self.target_columns:
            groups.setdefault(column.dimension, []).append(column)
        return groups

    @property
    def unused_numeric_names(self) -> tuple[str, ...]:
        """The names of the numeric columns that are not read as labels or keys."""
        metadata = self.get_columns("metadata")
        return tuple(column.name for column in metadata if column.type == "number")

    def get_columns(self, role: str) -> list[ColumnSchema]:
        """Return the columns that have `role`."""
        return [column for column in self.columns if column.role == role]

    def get_index(self, role: str) -> int | None:
        """Return the index of the first column with `role`, or None."""
        return next((column.index for column in self.get_columns(role)), None)

    def describe_roles(self) -> dict[str, str]:
        """Return the comma-separated column names or sources of each role, for `Corpus.roles`."""
        names_by_role: dict[str, list[str]] = {}
        has_raters = not self.kind.has_dimensions and len(self.target_columns) > 1
        for column in self.columns:
            role = column.role
            if role == TARGET_ROLES[self.label_role] and column.dimension:
                role = f"{column.dimension} values"
            elif role == "label" and has_raters:
                role = "raters"
            elif role == "probability":
                role = "probabilities"
            names_by_role.setdefault(role, []).append(column.source or column.name)
        names_by_role.pop("metadata", None)
        return {role: ", ".join(names) for role, names in names_by_role.items()}

    def to_json(self) -> dict[str, JsonValue]:
        """Return the kind, label role and columns as JSON values, for the run's record."""
        columns: list[JsonValue] = [asdict(column) for column in self.columns]
        return {"kind": self.kind_name, "side": self.label_role, "columns": columns}
