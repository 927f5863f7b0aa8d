"""Inferring the columns that hold classes: gold labels, votes, predictions and probabilities."""

import re
from collections.abc import Collection

import numpy as np

from avec_compare.corpus.label_normalization import normalize_label, rename_labels
from avec_compare.corpus.rater_columns import match_option_patterns, require_single_quantity
from avec_compare.corpus.schema import OPPOSITE_SIDES, TARGET_ROLES, ColumnSchema, SchemaOverrides
from avec_compare.corpus.value_labels import DIMENSIONS
from avec_compare.io.columns import (
    COLUMN_NAMES_BY_ROLE,
    Columns,
    LabelRole,
    split_topic_and_label_role,
)
from avec_compare.io.tables import (
    Table,
    has_column_name,
    is_missing,
    normalize_column_name,
    parse_number,
)
from avec_compare.support.messages import InputError, format_list

_VALUE_NAMES = ("", "value", "values")
_SCORE_WORD = r"(?:scores?|probs?|probas?|probability|p|logits?)"
_SCORE_COLUMN_NAME = re.compile(
    rf"{_SCORE_WORD}[ _:.-](.+)|{_SCORE_WORD} ?\((.+)\)|{_SCORE_WORD}(\d+)|(.+)[ _]{_SCORE_WORD}",
    re.IGNORECASE,
)
_SCORE_VECTOR_NAME = re.compile(
    r"(?:\w+_)?(?:scores|probs|probas|probabilities|logits|posteriors|outputs)", re.IGNORECASE
)


def infer_class_columns(columns: Columns, overrides: SchemaOverrides) -> list[ColumnSchema]:
    """Return the columns from which the classes of `overrides.label_role` are read."""
    if overrides.label_role == "predictions":
        return _infer_prediction_columns(columns, overrides)
    options = overrides.options
    if options.votes:
        classes = match_option_patterns(columns, options.votes, "votes")
        return [
            ColumnSchema(i, columns.get_name(i), "votes", "number", classes[i]) for i in classes
        ]
    if options.raters:
        indices = list(match_option_patterns(columns, options.raters, "raters"))
        require_single_quantity(columns, indices, options.raters)
    elif (index := find_class_column(columns, "gold")) is not None:
        indices = [index]
    else:
        option = "--column label=HEADER, or numbers to learn with --values"
        raise columns.make_error("no column is called label", option)
    return [ColumnSchema(index, columns.get_name(index), "label", "text") for index in indices]


def find_class_column(
    columns: Columns, label_role: LabelRole, excluded: Collection[int] = ()
) -> int | None:
    """Return the index of the class column of `label_role`, ignoring the `excluded` indices.

    Without a column that is named for `label_role`, one with a neutral name or one of the opposite
    role is used, provided that no second column could hold these classes. A column that is marked
    as gold, such as `y_true`, is never a prediction.
    """
    role = TARGET_ROLES[label_role]
    if role in columns.overrides:
        return columns.require_index(columns.overrides[role]) if columns.overrides[role] else None
    names = {
        index: columns.get_name(index) for index in columns.free_indices if index not in excluded
    }
    class_topics = {
        "",
        "y",
        *COLUMN_NAMES_BY_ROLE["label"],
        split_topic_and_label_role(columns.overrides.get("label", ""))[0],
    }

    def select_named(*accepted_names: str) -> list[int]:
        return [
            index for index, name in names.items() if normalize_column_name(name) in accepted_names
        ]

    def select_marked(marked_role: LabelRole | None, *, weak: bool = False) -> list[int]:
        accepted = {(topic, marked_role) for topic in class_topics}
        return [
            index
            for index, name in names.items()
            if split_topic_and_label_role(name, allow_weak_markers=weak) in accepted
            and normalize_column_name(name) not in _VALUE_NAMES
        ]

    neutral = [
        select_named("label"),
        select_named(*COLUMN_NAMES_BY_ROLE["label"]),
        select_marked(None),
    ]
    predicted = [select_named("prediction"), select_marked("predictions")]
    gold, all_gold = select_marked("gold"), select_marked("gold", weak=True)
    if label_role == "gold":
        primary, fallback = [neutral[0] + gold, *neutral[1:], all_gold], predicted
        system_outputs, non_candidates = [], []
    else:
        weakly_predicted = select_marked("predictions", weak=True)
        system_outputs = [*weakly_predicted, *_select_system_columns(columns.table, names)]
        weakly_gold = [index for index in all_gold if index not in gold]
        primary, fallback = predicted, [*neutral, system_outputs, weakly_gold]
        non_candidates = all_gold
    if any(primary):
        return columns.select_first(primary, role)

    opposite_index = _get_override_index(columns, OPPOSITE_SIDES[label_role])
    index = columns.select_first(fallback, role)
    if index is None and (index := opposite_index) is None:
        return None
    competitors = [
        other
        for other in names
        if other != index
        and (other not in non_candidates or index in non_candidates)
        and (other in system_outputs or _shares_classes(columns.table, index, other))
    ]
    if competitors:
        raise columns.make_ambiguity_error([index, *competitors], role)
    return index


def find_probability_columns(columns: Columns, classes: Collection[str]) -> dict[int, str]:
    """Return the class of each column of probabilities or scores, by column index.

    Such columns sum to 1, are named like `score_sad`, or are named after `classes`.
    """
    class_keys = set(map(normalize_label, classes))
    numeric, predicted = {}, {}
    for index in filter(columns.table.is_numeric, columns.free_indices):
        name = columns.get_name(index)
        topic, label_role = split_topic_and_label_role(name)
        if topic and label_role == "predictions" and topic not in DIMENSIONS:
            predicted[index] = topic
        is_class_column = label_role or has_column_name([name], COLUMN_NAMES_BY_ROLE["label"])
        if not is_class_column or normalize_column_name(name) in {*class_keys, "true"}:
            numeric[index] = name
    matches = {index: _SCORE_COLUMN_NAME.fullmatch(name) for index, name in numeric.items()}
    affixed = {index: "".join(match.groups("")) for index, match in matches.items() if match}
    class_named = {
        index: name for index, name in numeric.items() if normalize_label(name) in class_keys
    }
    for candidates in (affixed, numeric, class_named, predicted):
        if sums_to_one(columns.table, candidates):
            return candidates
    candidate_sets = [affixed, class_named]
    if class_keys.isdisjoint(map(normalize_label, affixed.values())):
        candidate_sets.reverse()
    return next((candidates for candidates in candidate_sets if len(candidates) > 1), {})


def sums_to_one(table: Table, indices: Collection[int]) -> bool:
    """Whether two or more columns sum to 1 in each of the first 100 rows, up to rounding."""
    if len(indices) < 2:
        return False
    sample = table.take(range(min(len(table.rows), 100)))
    values = np.array([[*map(parse_number, sample.get_cells(index))] for index in indices], float)
    return bool(np.allclose(values.sum(axis=0), 1, atol=0.005 * len(indices) + 0.01))


def has_fractions(table: Table, index: int) -> bool:
    """Whether a numeric column has a value that is not an integer."""
    if not table.is_numeric(index):
        return False
    return any((parse_number(cell) or 0) % 1 for cell in table.get_distinct_cells(index))


def _infer_prediction_columns(columns: Columns, overrides: SchemaOverrides) -> list[ColumnSchema]:
    """Return the column of predicted classes, the columns of their probabilities, or both."""
    options = overrides.options
    probabilities = find_probability_columns(columns, overrides.expected_targets)
    index = find_class_column(columns, "predictions", probabilities)
    cells = [] if index is None else columns.table.get_distinct_cells(index)
    known_classes = {*overrides.expected_targets, *cells, *options.keep, *options.map}
    probability_columns = [
        ColumnSchema(other, columns.get_name(other), "probability", "number", class_name)
        for other, class_name in find_probability_columns(columns, known_classes).items()
        if other != index
    ]
    if index is None:
        if not probability_columns:
            raise columns.make_error("no column is called prediction", "--column prediction=HEADER")
        return probability_columns

    name = columns.get_name(index)
    is_explicit = (
        "prediction" in columns.overrides or split_topic_and_label_role(name)[1] == "predictions"
    )
    is_gold = split_topic_and_label_role(name)[1] == "gold" or index == _get_override_index(
        columns, "gold"
    )
    if probability_columns and is_gold and not is_explicit:
        return probability_columns
    class_column = ColumnSchema(index, name, "prediction", "text", is_explicit=is_explicit)
    cell_keys, probability_keys = (
        set(map(normalize_label, rename_labels(classes, options.codes, options.map).values()))
        for classes in (cells, [column.dimension for column in probability_columns])
    )
    if cell_keys & probability_keys:
        return [class_column, *probability_columns]
    output_names = [column.name for column in probability_columns]
    output_names += filter(
        _SCORE_VECTOR_NAME.fullmatch, map(columns.get_name, columns.free_indices)
    )
    if output_names and not is_explicit:
        raise InputError(
            f"{columns.table.path}: {name} may be the gold label, and its classes are not those "
            f"of the scores in {format_list(output_names)}. If it is the prediction, pass "
            f"--column prediction={name}. Otherwise give each class a column of scores, and pass "
            f"--column label={name} and --map OLD=NEW."
        )
    return [class_column]


def _get_override_index(columns: Columns, label_role: LabelRole) -> int | None:
    """Return the index of the target column that `--column` gives for `label_role`, if any."""
    return columns.get_index(columns.overrides.get(TARGET_ROLES[label_role], ""))


def _select_system_columns(table: Table, names: dict[int, str]) -> list[int]:
    """Return columns such as `svm_pred`, but not `predicted_probability` or `arousal_pred`."""
    topics = [split_topic_and_label_role(name)[0] for name in names.values()]
    indices = []
    for (index, name), topic in zip(names.items(), topics, strict=True):
        if (
            split_topic_and_label_role(name, allow_weak_markers=False)[1] != "predictions"
            or topic in DIMENSIONS
        ):
            continue
        has_gold_values = topics.count(topic) > 1 and table.is_numeric(index)
        if not (has_gold_values or has_fractions(table, index)):
            indices.append(index)
    return indices


def _shares_classes(table: Table, index: int, other_index: int) -> bool:
    """Whether column `other_index` differs from column `index` but has some of its classes.

    Of numeric cells, which match by chance, at least half must be such classes.
    """
    sample = table.take(range(0, len(table.rows), len(table.rows) // 10_000 + 1))
    keys, other_keys = ([*map(normalize_label, sample.get_cells(i))] for i in (index, other_index))
    classes, other_labels = set(keys), [key for key in other_keys if not is_missing(key)]
    shared_count = sum(label in classes for label in other_labels)
    if keys == other_keys or not shared_count:
        return False
    return shared_count >= len(other_labels) / 2 or not other_labels[0][0].isdigit()
