"""Inferring the columns that hold the values of dimensions such as arousal."""

from collections.abc import Mapping, Sequence

from avec_compare.corpus.rater_columns import group_raters_by_dimension, match_option_patterns
from avec_compare.corpus.schema import OPPOSITE_SIDES, TARGET_ROLES, ColumnSchema, SchemaOverrides
from avec_compare.corpus.value_labels import DIMENSIONS, UNNAMED_DIMENSION
from avec_compare.io.columns import Columns, LabelRole, split_topic_and_label_role
from avec_compare.io.tables import normalize_column_name
from avec_compare.support.messages import format_list

type IndicesByDimension = dict[str, list[int]]
"""The column of each dimension, or the columns of its raters."""


def select_value_columns(
    columns: Columns,
    overrides: SchemaOverrides,
    numeric_indices: Sequence[int],
    requested_dimensions: Sequence[str],
) -> IndicesByDimension:
    """Return the columns of each dimension.

    The dimensions are `requested_dimensions`, which must all exist; or else the expected targets
    that the table has; or else all of the table's.
    """
    dimensions = requested_dimensions or overrides.expected_targets
    selection = _select_overridden_columns(columns, overrides, requested_dimensions)
    raters: IndicesByDimension = {}
    if (patterns := overrides.options.raters) and overrides.label_role == "gold":
        if selection:
            raise columns.make_error("--raters and --column label= both name the values")
        indices = list(match_option_patterns(columns, patterns, "raters"))
        raters = group_raters_by_dimension(columns, indices, dimensions, patterns)
    if selection:
        return selection
    for dimension in dimensions:
        if dimension in raters:
            selection[dimension] = raters[dimension]
        elif (index := _find_column(columns, overrides, dimension, len(dimensions))) is not None:
            selection[dimension] = [index]
        elif requested_dimensions:
            raise columns.make_error(f"no column is called {dimension}")
    if selection:
        return selection
    dimensions = _list_dimensions(columns, overrides.label_role, numeric_indices)
    for dimension in dimensions:
        if (index := _find_column(columns, overrides, dimension, len(dimensions))) is None:
            role = TARGET_ROLES[overrides.label_role]
            raise columns.make_error(
                "found no column of values", f"--values or --column {role}=HEADER"
            )
        selection[dimension] = [index]
    return selection


def describe_value_columns(
    columns: Columns, label_role: LabelRole, selection: Mapping[str, Sequence[int]]
) -> list[ColumnSchema]:
    """Return a `ColumnSchema` for each column of `selection`: indices by dimension."""
    value_columns = []
    for dimension, indices in selection.items():
        for index in indices:
            name = columns.get_name(index)
            is_explicit = (
                label_role == "gold"
                or not columns.table.header
                or "prediction" in columns.overrides
                or split_topic_and_label_role(name)[1] == label_role
            )
            role = TARGET_ROLES[label_role]
            value_columns.append(ColumnSchema(index, name, role, "number", dimension, is_explicit))
    return value_columns


def _select_overridden_columns(
    columns: Columns, overrides: SchemaOverrides, requested_dimensions: Sequence[str]
) -> IndicesByDimension:
    """Return the columns of `--column label=` or `prediction=`, unless that names the classes."""
    override = columns.overrides.get(TARGET_ROLES[overrides.label_role])
    if not override:
        return {}
    is_gold = overrides.label_role == "gold"
    if is_gold and requested_dimensions and all(map(columns.match_pattern, requested_dimensions)):
        return {}
    names = [override] if columns.get_index(override) is not None else override.split(",")
    indices = list(map(columns.require_index, names))
    if is_gold and not all(map(columns.table.is_numeric, indices)):
        return {}
    dimensions = requested_dimensions or overrides.expected_targets
    if len(dimensions) != len(indices):
        if requested_dimensions:
            raise columns.make_error(
                f"--column needs a header for each of {format_list(dimensions)}"
            )
        dimensions = [split_topic_and_label_role(columns.get_name(index))[0] for index in indices]
        if len(indices) == 1 and dimensions[0] not in DIMENSIONS:
            dimensions = [UNNAMED_DIMENSION]
    return {dimension: [index] for dimension, index in zip(dimensions, indices, strict=True)}


def _find_column(
    columns: Columns, overrides: SchemaOverrides, dimension: str, dimension_count: int
) -> int | None:
    """Return the index of the column for `dimension`.

    A column that is marked for this role (`arousal_pred`) wins over an unmarked one (`arousal`).
    Among those, the dimension's name wins over a generic name (`y_pred`, `value`), which serves
    only a single dimension. In a corpus, the exact name always wins.
    """
    label_role, table = overrides.label_role, columns.table
    opposite_role = OPPOSITE_SIDES[label_role]
    opposite_index = columns.get_index(columns.overrides.get(TARGET_ROLES[opposite_role], ""))
    exact = [
        index
        for index in columns.unassigned_indices
        if normalize_column_name(columns.get_name(index)) == normalize_column_name(dimension)
        and index != opposite_index
    ]
    # In a corpus's table of clips, `label` holds classes and not a dimension of another name.
    is_clip_corpus = overrides.is_corpus and "time" not in columns.index_by_role
    topic, dimension_role = split_topic_and_label_role(dimension)
    accepted_topics = [topic] if topic else []
    if dimension_count == 1 and not is_clip_corpus:
        accepted_topics.append("")
    name_parts = {
        index: _split_value_name(columns.get_name(index), label_role)
        for index in filter(table.is_numeric, columns.free_indices)
    }

    def list_candidates(marked_role: LabelRole | None) -> list[list[int]]:
        return [
            [index for index, parts in name_parts.items() if parts == (accepted, marked_role)]
            for accepted in accepted_topics
        ]

    if overrides.is_corpus or dimension_role == label_role:
        candidate_groups = [exact, *list_candidates(label_role), *list_candidates(None)]
    elif dimension_role == opposite_role:  # `--values target` beside `output`
        candidate_groups = [*list_candidates(label_role), *list_candidates(None), exact]
    else:
        candidate_groups = [*list_candidates(label_role), exact, *list_candidates(None)]
    if opposite_index is not None and (
        dimension_count == 1
        or split_topic_and_label_role(columns.get_name(opposite_index))[0] == topic
    ):
        candidate_groups.append([opposite_index])
    if label_role == "gold" and not overrides.is_corpus:  # one system's output can be the reference
        candidate_groups += list_candidates("predictions")
    return columns.select_first(candidate_groups, TARGET_ROLES[label_role])


def _split_value_name(name: str, label_role: LabelRole) -> tuple[str, LabelRole | None]:
    """As `split_topic_and_label_role`, but a lone weak marker of `label_role`, such as `output`, is
    ignored.
    """
    topic, marked_role = split_topic_and_label_role(name)
    if (
        not topic
        and marked_role == label_role
        and split_topic_and_label_role(name, allow_weak_markers=False)[1] is None
    ):
        return "", None
    return topic, marked_role


def _list_dimensions(
    columns: Columns, label_role: LabelRole, numeric_indices: Sequence[int]
) -> list[str]:
    """Return the dimensions of a table, standard ones first.

    If a column is marked for `label_role`, they are the topics that are marked for either role.
    Otherwise each numeric column is a dimension.
    """
    name_parts = {}
    for index in columns.free_indices:
        topic, marked_role = split_topic_and_label_role(columns.get_name(index))
        # A predicted standard dimension without any number is listed, so that reading rejects it.
        if index in numeric_indices or (label_role == "predictions" and topic in DIMENSIONS):
            name_parts[columns.get_name(index)] = topic, marked_role
    opposite_name = columns.overrides.get(TARGET_ROLES[OPPOSITE_SIDES[label_role]], "")
    if not name_parts and columns.get_index(opposite_name) is not None:
        name_parts[opposite_name] = split_topic_and_label_role(opposite_name)
    topics = {topic for topic, _ in name_parts.values() if topic}
    role_topics = [topic for topic, marked_role in name_parts.values() if marked_role == label_role]
    is_generic_pair = role_topics == [""] and len(topics) == 1  # such as `arousal,prediction`
    if role_topics and not is_generic_pair:
        topics &= {topic for topic, marked_role in name_parts.values() if marked_role}
    dimensions_by_topic = {}
    for name, (topic, marked_role) in name_parts.items():
        if topic in topics:
            keeps_spelling = (
                not marked_role and normalize_column_name(name) == topic and topic not in DIMENSIONS
            )
            dimensions_by_topic[topic] = name if keeps_spelling else topic
    standard_dimensions = [name for name in DIMENSIONS if name in dimensions_by_topic]
    return list(dict.fromkeys([*standard_dimensions, *dimensions_by_topic.values()])) or [
        UNNAMED_DIMENSION
    ]
