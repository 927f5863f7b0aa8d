"""Inferring which columns hold raters or votes, and which dimension each rater column rates."""

import re
from collections.abc import Sequence
from itertools import combinations, zip_longest

from avec_compare.corpus.value_labels import DIMENSIONS
from avec_compare.io.columns import Columns, split_topic_and_label_role, split_words
from avec_compare.io.tables import normalize_column_name
from avec_compare.support.messages import InputError, format_list

_SUMMARY_WORDS = {
    *("mean", "average", "avg", "median", "std", "sd", "stdev", "variance", "total", "sum"),
    *("count", "confidence", "agreement", "majority", "consensus"),
}
_FIELD_BOUNDARY = re.compile(r"[\W_]+|(?<=\d)(?=[^\W\d_])|(?<=[a-z])(?=[A-Z][a-z])")


def is_summary_name(text: str) -> bool:
    """Whether a name marks a statistic over raters or a prediction, and so no rater."""
    is_prediction = split_topic_and_label_role(text, allow_weak_markers=False)[1] == "predictions"
    return is_prediction or not _SUMMARY_WORDS.isdisjoint(split_words(text))


def match_option_patterns(columns: Columns, patterns: Sequence[str], option: str) -> dict[int, str]:
    """Return the columns that `--raters` or `--votes` selects: the text under `*`, by index.

    A `*` does not match a summary such as `mean` or `total`.
    """
    matches: dict[int, str] = {}
    for pattern in patterns:
        pattern_matches = {
            index: text
            for index, text in columns.match_pattern(pattern).items()
            if "*" not in pattern or not is_summary_name(text)
        }
        if not pattern_matches:
            raise columns.make_error(f"no column fits --{option} {pattern}")
        matches |= pattern_matches
    if len(matches) < 2:
        raise columns.make_error(f"--{option} needs two columns or more")
    return matches


def group_raters_by_dimension(
    columns: Columns, indices: Sequence[int], dimensions: Sequence[str], patterns: Sequence[str]
) -> dict[str, list[int]]:
    """Return the rater columns of each dimension. Those of other dimensions are omitted.

    A column rates the longest dimension that its name contains as whole tokens. If no name
    contains the only dimension, all columns rate it.

    Args:
        columns: The table's columns.
        indices: The rater columns.
        dimensions: The dimensions to read.
        patterns: The value of `--raters`.
    """
    groups: dict[str, list[int]] = {}
    unmatched_indices = []
    for index in indices:
        if dimension := _find_dimension(columns, index, dimensions):
            groups.setdefault(dimension, []).append(index)
        else:
            unmatched_indices.append(index)
    other_indices = [i for i in unmatched_indices if _rates_other_dimension(columns, i, groups)]
    if not groups and not other_indices and len(dimensions) == 1:
        groups = {dimensions[0]: unmatched_indices}
    elif not groups or other_indices != unmatched_indices:
        unexplained = [index for index in unmatched_indices if index not in other_indices]
        name = columns.get_name((unexplained or unmatched_indices)[0])
        raise InputError(
            f"{columns.table.path}: cannot tell whether the column {name} rates "
            f"{' or '.join(dimensions) or 'a dimension'}. Put the dimension into each rater's "
            "column name, or select other columns with --raters and --values."
        )
    for group in groups.values():
        require_single_quantity(columns, group, patterns)
    return groups


def require_single_quantity(
    columns: Columns, indices: Sequence[int], patterns: Sequence[str]
) -> None:
    """Raise `InputError` if the names of rater columns cross raters with something else.

    `r1_act, r1_val, r2_act, r2_val` repeat in two fields, so they hold two quantities. Columns
    that `patterns` lists without a `*` are accepted as they are.
    """
    if patterns and not any("*" in pattern for pattern in patterns):
        return
    names = [columns.get_name(index) for index in indices]
    fields = zip_longest(*map(_FIELD_BOUNDARY.split, names))
    repeating_fields = [field for field in fields if 1 < len(set(field)) < len(names)]
    if len(repeating_fields) > 1:
        raise InputError(
            f"{columns.table.path}: the rater columns {format_list(names)} seem to rate several "
            "things. List the columns to combine, as in --raters A,B."
        )


def _find_token_range(tokens: Sequence[str], dimension: str) -> tuple[int, int] | None:
    """Return the start and stop of the consecutive `tokens` that spell `dimension`."""
    for start, stop in combinations(range(len(tokens) + 1), 2):
        if "".join(tokens[start:stop]) == normalize_column_name(dimension):
            return start, stop
    return None


def _find_dimension(columns: Columns, index: int, dimensions: Sequence[str]) -> str | None:
    """Return the one of `dimensions` that the name of column `index` contains, if any."""
    tokens = split_words(columns.get_name(index))
    matches = [dimension for dimension in dimensions if _find_token_range(tokens, dimension)]
    longest_match = max(matches, key=len, default=None)
    if longest_match and not all(
        _find_token_range(split_words(longest_match), match) for match in matches
    ):
        raise columns.make_error(
            f"the rater column {columns.get_name(index)} names {format_list(matches)}"
        )
    return longest_match


def _rates_other_dimension(columns: Columns, index: int, groups: dict[str, list[int]]) -> bool:
    """Whether a name has a standard dimension, or is a name of `groups` with another dimension."""
    tokens = split_words(columns.get_name(index))
    if not set(tokens).isdisjoint(DIMENSIONS):
        return True
    for dimension, group in groups.items():
        for rater_tokens in (split_words(columns.get_name(rater_index)) for rater_index in group):
            start, stop = _find_token_range(rater_tokens, dimension) or (0, 0)
            prefix, suffix = rater_tokens[:start], rater_tokens[stop:]
            suffix_start = len(tokens) - len(suffix)
            has_same_rater = tokens[:start] == prefix and tokens[suffix_start:] == suffix
            if (prefix or suffix) and suffix_start > start and has_same_rater:
                return True
    return False
