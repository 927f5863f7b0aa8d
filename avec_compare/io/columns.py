"""Matching the column names of a table to roles such as `file` and `speaker`.

An override wins, then the role's name, then its synonyms in order of precedence. Two columns of
equal precedence are an error unless their cells are identical.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Literal

from avec_compare.io.tables import Table, normalize_column_name
from avec_compare.support.messages import InputError, format_list

type LabelRole = Literal["gold", "predictions"]

_SYNONYMS_BY_PRECEDENCE = {
    "file": (
        "file_name instance_name path file_path audio wav",
        "file_id audio_id clip_id utterance_id utt_id audio_path audio_file wav_path wav_file",
        "name id",
        "clip recording utterance utt",
    ),
    "label": ("emotion class category",),
    "prediction": ("predicted pred",),
    "speaker": (
        "speaker_id speaker_name spk spk_id spkr_id subject subject_id actor actor_id "
        "participant participant_id person person_id talker",
        "group",
    ),
    "partition": ("split subset proposal", "set"),
    "start": ("start_time start_s start_sec start_seconds begin begin_time",),
    "end": ("end_time end_s end_sec end_seconds stop stop_time",),
    "time": ("timestamp frame_time time_in_seconds time_s", "seconds t"),
    "rater": ("rater_id annotator annotator_id listener listener_id worker worker_id",),
}
COLUMN_NAMES_BY_ROLE = {
    role: tuple(" ".join([role, *synonyms]).split())
    for role, synonyms in _SYNONYMS_BY_PRECEDENCE.items()
}
"""The column names of each role."""

_LABEL_ROLE_MARKERS: dict[LabelRole, str] = {
    "predictions": "pred preds predicted prediction predictions ypred predictedlabel",
    "gold": "true truth truths gold gt groundtruth ytrue truelabel",
}
_WEAK_LABEL_ROLE_MARKERS: dict[LabelRole, str] = {
    "predictions": "hat yhat hyp hypothesis estimate estimated guess output",
    "gold": "actual expected target reference ref",
}
_GENERIC_WORDS = {"label", "labels", "value", "values", "ground", "standard"}

_TIME_QUALIFIERS = (
    r"(?:t|times?|timestamp|ts|s|secs?|seconds?|ms|msecs?|millis|milliseconds?|frames?|samples?|"
    r"in|at|seg|segment|clip|utt|utterance|turn|speech|audio|event|pos|position|idx|index)*"
)
_ROLE_LOOKALIKES = {
    "start": rf"{_TIME_QUALIFIERS}(?:start|begin|beg|onset|offset|from){_TIME_QUALIFIERS}|[tx]min",
    "end": rf"{_TIME_QUALIFIERS}(?:end|stop|finish|offset|until|to){_TIME_QUALIFIERS}|[tx]max",
    "speaker": r"(?:speaker|spkr?|subject|subj|actor|participant|talker|person)s?"
    r"(?:ids?|no|nr|num|number|code|name|idx|index|label)?|clientid",
    "partition": r"(?:data|dataset)?(?:split|partition|subset)s?(?:name|set|type)?"
    r"|is(?:train|test)",
}
"""Normalized column names that suggest a role, but not its unit or meaning."""


def split_words(column_name: str) -> list[str]:
    """Split a name such as `predictedLabel_2` into lower-case words and numbers."""
    spaced_name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column_name)
    return re.findall(r"[^\W\d_]+|\d+", spaced_name.casefold())


def split_topic_and_label_role(
    column_name: str, *, allow_weak_markers: bool = True
) -> tuple[str, LabelRole | None]:
    """Split a name such as `arousal_pred` into topic and label role: `("arousal", "predictions")`.

    A generic name such as `value` or `y_true` has the topic `""`. With `allow_weak_markers`, weak
    markers such as `target` and `output` also give a role.
    """
    tokens = split_words(column_name)
    for label_role, markers in _LABEL_ROLE_MARKERS.items():
        marker_words = set(markers.split())
        if allow_weak_markers:
            marker_words.update(_WEAK_LABEL_ROLE_MARKERS[label_role].split())
        if marker_words.intersection(tokens):
            dropped_words = marker_words | _GENERIC_WORDS | {"y"}
            return "".join(token for token in tokens if token not in dropped_words), label_role
    if _GENERIC_WORDS.issuperset(tokens):
        return "", None
    return "".join(token for token in tokens if token != "label"), None


class Columns:
    """The columns of a table while roles are assigned. A column has at most one role."""

    def __init__(
        self, table: Table, overrides: Mapping[str, str] = {}, optional_roles: Collection[str] = ()
    ) -> None:
        """Start without assignments.

        Args:
            table: A table with a header.
            overrides: The column name for a role, or `""` if the role has no column.
            optional_roles: Roles whose override is dropped if the table lacks that column.
        """
        self.table = table
        self.overrides = {
            role: name
            for role, name in overrides.items()
            if role not in optional_roles or not name or self.get_index(name) is not None
        }
        self.index_by_role: dict[str, int | None] = {}

    @property
    def unassigned_indices(self) -> list[int]:
        """The indices of the named columns without a role."""
        assigned_indices = set(self.index_by_role.values())
        return [
            index
            for index, name in enumerate(self.table.header)
            if index not in assigned_indices and name and normalize_column_name(name) != "unnamed0"
        ]

    @property
    def free_indices(self) -> list[int]:
        """The `unassigned_indices` indices that no override reserves."""
        reserved_indices = set(map(self.get_index, self.overrides.values()))
        return [index for index in self.unassigned_indices if index not in reserved_indices]

    def get_name(self, index: int) -> str:
        """Return the name of a column, or `column N` in a table without a header."""
        return self.table.header[index] if self.table.header else f"column {index + 1}"

    def get_index(self, name: str) -> int | None:
        """Return the index of the column `name`. The exact spelling wins over a normalized one."""
        if not name:
            return None
        header = self.table.header
        return header.index(name) if header.count(name) == 1 else self.table.find_column(name)

    def require_index(self, name: str) -> int:
        """Return the index of the column `name`, which must exist."""
        if (index := self.get_index(name)) is None:
            raise self.make_error(f"no column is called {name}")
        return index

    def match_pattern(self, pattern: str) -> dict[int, str]:
        """Return the columns that match a name or a glob: the text under `*`, by column index."""
        if "*" not in pattern:
            index = self.get_index(pattern)
            return {} if index is None else {index: pattern}
        literals = (re.escape(part).replace("_", "[ _-]") for part in pattern.split("*"))
        regex = re.compile("(.*)".join(literals), re.IGNORECASE)
        matches = {index: regex.fullmatch(self.get_name(index)) for index in self.free_indices}
        return {index: "".join(match.groups()) for index, match in matches.items() if match}

    def find_role(self, role: str) -> int | None:
        """Assign a column to `role` and return its index, or None if the table has none."""
        if role not in self.index_by_role:
            if role in self.overrides:
                name = self.overrides[role]
                self.index_by_role[role] = self.require_index(name) if name else None
            else:
                self.index_by_role[role] = self.select_first(self._list_candidates(role), role)
        return self.index_by_role[role]

    def require_role(self, role: str) -> int:
        """Assign a column to `role` and return its index. The column must exist."""
        if (index := self.find_role(role)) is None:
            raise self.make_error(f"no column is called {role}", f"--column {role}=HEADER")
        return index

    def get_role_cells(self, role: str) -> list[str] | None:
        """Return the cells of the column for `role`, or None if the table has none."""
        index = self.find_role(role)
        return None if index is None else self.table.get_cells(index)

    def list_lookalikes(self, role: str) -> list[int]:
        """Return the free columns whose names suggest `role`, such as `start_ms` for `start`."""
        pattern = _ROLE_LOOKALIKES[role]
        return [
            index
            for index in self.free_indices
            if re.fullmatch(pattern, normalize_column_name(self.get_name(index)))
        ]

    def select_first(self, candidate_groups: Iterable[Sequence[int]], role: str) -> int | None:
        """Return the column of the first non-empty group, whose columns must be identical."""
        for first, *others in filter(None, candidate_groups):
            if any(self.table.get_cells(index) != self.table.get_cells(first) for index in others):
                raise self.make_ambiguity_error([first, *others], role)
            return first
        return None

    def make_ambiguity_error(self, indices: Iterable[int], role: str) -> InputError:
        """Return the error for several columns that could each have `role`."""
        return InputError(
            f"{self.table.path}: cannot tell which of {format_list(map(self.get_name, indices))} "
            f"is the {role}. Choose with --column {role}=HEADER."
        )

    def make_error(self, reason: str, option: str = "") -> InputError:
        """Return an error that lists the header and names the `option` that resolves it."""
        hint = f" Name it with {option}." if option else ""
        header = format_list(filter(None, self.table.header), 20)
        return InputError(f"{self.table.path}: {reason}; the header has {header}.{hint}")

    def _list_candidates(self, role: str) -> Iterable[list[int]]:
        """Yield the free columns named for `role`, one list for each level of precedence."""
        free_names = {
            index: normalize_column_name(self.table.header[index]) for index in self.free_indices
        }
        for synonyms in (role, *_SYNONYMS_BY_PRECEDENCE[role]):
            role_names = set(map(normalize_column_name, synonyms.split()))
            yield [index for index, name in free_names.items() if name in role_names]
