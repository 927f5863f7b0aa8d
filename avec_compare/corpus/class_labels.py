"""Reading classes from a table: one for each clip, probabilities, or the votes of raters."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from avec_compare.corpus.class_cells import ParsedClasses, parse_class_cells
from avec_compare.corpus.label_normalization import (
    are_similar,
    normalize_label,
    rename_labels,
    unify_spellings,
)
from avec_compare.corpus.manifest import Manifest
from avec_compare.corpus.ratings import Votes
from avec_compare.corpus.rows import InstanceRows, ParsedLabels
from avec_compare.corpus.schema import ColumnSchema
from avec_compare.io.arff import read_attributes
from avec_compare.io.arrays import Array
from avec_compare.kinds import ClassScores
from avec_compare.support.messages import InputError, format_list, log


def read_classes(
    rows: InstanceRows, options: Manifest, expected_classes: Sequence[str] = ()
) -> ParsedLabels:
    """Read the class columns of `rows.schema`, spelled as `expected_classes` where they match."""
    if rows.schema.label_role == "predictions":
        return _read_predictions(rows, options, expected_classes)
    if options.combine == "ewe":
        raise InputError("--combine ewe weighs ratings. For classes it is mean or majority.")
    if vote_columns := rows.schema.get_columns("votes"):
        votes = _read_vote_counts(rows, vote_columns, options, expected_classes)
        return _combine_votes(rows, votes, options)
    columns = rows.schema.target_columns
    cells = [cell for column in columns for cell in rows.table.get_cells(column.index)]
    parsed = parse_class_cells(rows, cells, options, expected_classes)
    if len(columns) > 1 or rows.has_rater_rows:
        labels = _combine_votes(rows, _count_votes(rows, parsed), options)
    else:
        labels = _keep_classes(rows, _build_hard_labels(rows, parsed), options)
    label_keys = set(map(normalize_label, rename_labels(set(cells), options.codes).values()))
    unused_map_keys = frozenset(
        key for key in options.map if normalize_label(key) not in label_keys
    )
    return replace(labels, unused_map_keys=unused_map_keys)


def merge_classes(
    scores: ClassScores, options: Manifest, expected_classes: Sequence[str] = ()
) -> ClassScores:
    """Rename classes by `options.codes` and `options.map`, and sum the scores of merged ones."""
    name_by_class = rename_labels(scores.targets, options.codes, options.map)
    spelling_by_name = unify_spellings(name_by_class.values(), [*options.keep, *expected_classes])
    new_names = [spelling_by_name[name_by_class[name]] for name in scores.targets]
    classes = tuple(dict.fromkeys(new_names))
    new_indices = np.array([classes.index(name) for name in new_names], int)
    if scores.data.ndim == 1:
        return ClassScores(scores.names, classes, new_indices[scores.data])
    return ClassScores(scores.names, classes, scores.data @ np.eye(len(classes))[new_indices])


def _read_predictions(
    rows: InstanceRows, options: Manifest, expected_classes: Sequence[str]
) -> ParsedLabels:
    """Read predicted classes, with their probabilities unless those contradict them."""
    table, schema = rows.table, rows.schema
    column = next(iter(schema.target_columns), None)
    probability_columns = schema.get_columns("probability")
    declared_classes = [probability.dimension for probability in probability_columns]
    if column and table.path.suffix.lower() == ".arff":
        declared_classes = (
            read_attributes(table.path)[column.index].nominal_values or declared_classes
        )
    options = options.model_copy(update={"classes": [c for c in declared_classes if c != "?"]})
    cells = table.get_cells(column.index) if column else []
    parsed = parse_class_cells(rows, cells, options, expected_classes)
    if "" in parsed.labels and schema.get_index("partition") is None:
        row = parsed.labels.index("")
        hint = f" If {cells[row]} is a class, name all with --classes."
        reason = f"{rows.get_instance_name(row)} has no label."
        raise table.make_error(row, reason + hint if cells[row].isalpha() else reason)
    hard_labels = _build_hard_labels(rows, parsed)
    if not probability_columns or "" in parsed.labels:
        return ParsedLabels(
            hard_labels, has_declared_classes=bool(declared_classes or options.keep)
        )

    raw_scores = _read_scores(rows, probability_columns)
    raw_scores = raw_scores.with_values(_to_probabilities(raw_scores.scores))
    scores = merge_classes(raw_scores, options, parsed.classes)
    if column is None or (options.map and _are_most_probable(cells, raw_scores)):
        return ParsedLabels(scores, has_declared_classes=True)
    if _are_most_probable(parsed.labels, scores):
        # Of classes whose rounded scores are equal, the one in the class column wins.
        tie_breaker = 1e-9 * hard_labels.with_targets(scores.targets).scores
        return ParsedLabels(
            scores.with_values(scores.scores + tie_breaker), has_declared_classes=True
        )
    reason = f"{table.path}: {column.name} is not always the most probable class"
    if not column.is_explicit:
        raise InputError(
            f"{reason}. Say what it is, with --column prediction={column.name} or "
            f"--column label={column.name}."
        )
    log.warning("%s, and is scored in place of the probabilities.", reason)
    return ParsedLabels(hard_labels, has_declared_classes=True)


def _are_most_probable(labels: Sequence[str], scores: ClassScores) -> bool:
    """Whether each of `labels` is a class with the highest score in its row of `scores`."""
    index_by_key = {normalize_label(name): index for index, name in enumerate(scores.targets)}
    index_by_label = {label: index_by_key.get(normalize_label(label), -1) for label in set(labels)}
    if -1 in index_by_label.values():
        return False
    label_scores = scores.scores[np.arange(len(labels)), [index_by_label[x] for x in labels]]
    return bool((label_scores == scores.scores.max(axis=1)).all())


def _to_probabilities(scores: Array) -> Array:
    """Scale each row to sum to 1. If any score is negative, all are logits."""
    if scores.min() < 0:
        scores = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(scores / np.maximum(scores.sum(axis=1, keepdims=True), 1e-300))


def _build_hard_labels(rows: InstanceRows, parsed: ParsedClasses) -> ClassScores:
    """Return one-hot scores for the instances whose cell has a class."""
    pairs = zip(rows.names, parsed.labels, strict=False)
    return ClassScores.from_labels({name: label for name, label in pairs if label}, parsed.classes)


def _read_scores(
    rows: InstanceRows, columns: Sequence[ColumnSchema], *, allow_missing: bool = False
) -> ClassScores:
    """Read one numeric column for each class. With `allow_missing`, a missing value is 0."""
    if rows.has_rater_rows:
        raise InputError(f"{rows.table.path}: counts and probabilities need one row for each clip.")
    values = np.column_stack(
        [rows.table.parse_numbers(column.index, allow_missing=allow_missing) for column in columns]
    )
    classes = tuple(column.dimension for column in columns)
    return ClassScores(tuple(rows.names), classes, np.nan_to_num(values))


def _read_vote_counts(
    rows: InstanceRows,
    columns: Sequence[ColumnSchema],
    options: Manifest,
    expected_classes: Sequence[str],
) -> ClassScores:
    """Read one column of vote counts for each class, with classes merged and sorted by name."""
    votes = _read_scores(rows, columns, allow_missing=True)
    negative_rows = np.flatnonzero((votes.scores < 0).any(axis=1))
    if len(negative_rows):
        raise rows.table.make_error(negative_rows[0], "a count of votes cannot be negative.")
    votes = merge_classes(votes, options, expected_classes)
    return votes.with_targets(sorted(votes.targets, key=str.casefold))


def _count_votes(rows: InstanceRows, parsed: ParsedClasses) -> ClassScores:
    """Return each clip's vote count for each class, from cells that hold one vote each."""
    index_by_label = {label: index for index, label in enumerate([*parsed.classes, ""])}
    class_indices = np.array([index_by_label[label] for label in parsed.labels])
    counts = np.zeros((len(rows.names), len(index_by_label)))
    np.add.at(counts, (np.resize(rows.instance_indices, len(class_indices)), class_indices), 1)
    return ClassScores(tuple(rows.names), tuple(parsed.classes), counts[:, :-1])


def _combine_votes(rows: InstanceRows, votes: ClassScores, options: Manifest) -> ParsedLabels:
    """Return the majority class of each clip that has votes.

    A tie is no gold label. A tied clip stays only in a corpus whose vote shares are learned from,
    and only if all its tied classes are kept. It is then listed in `tied_names`.
    """
    votes = votes.select(compress(votes.names, votes.scores.sum(axis=1).tolist()))
    if not votes.names:
        return ParsedLabels(ClassScores(votes.names, votes.targets, np.empty(0, int)))
    is_top_class = np.isclose(votes.scores, votes.scores.max(axis=1, keepdims=True), 1e-9, 0)
    tied_rows = np.flatnonzero(is_top_class.sum(axis=1) > 1).tolist()
    class_indices = is_top_class.argmax(axis=1)
    for row in tied_rows:
        class_indices[row] = _break_tie(votes.targets, votes.scores[row], is_top_class[row])

    keeps_ties = rows.schema.is_corpus and options.combine != "majority"
    kept_classes = set(unify_spellings(options.keep, votes.targets).values()) or set(votes.targets)
    is_dropped_class = np.array([name not in kept_classes for name in votes.targets])
    excluded_ties = {
        votes.names[row]
        for row in tied_rows
        if not keeps_ties or is_top_class[row, is_dropped_class].any()
    }
    if len(excluded_ties) == len(votes.names):
        raise InputError(f"{rows.table.path}: all votes are tied, so no clip has a gold label.")
    majority = ClassScores(votes.names, votes.targets, class_indices)
    majority = majority.select(name for name in votes.names if name not in excluded_ties)
    labels = _keep_classes(rows, majority, options)
    tied_names = frozenset(votes.names[row] for row in tied_rows) - excluded_ties
    for names, consequence in (
        (excluded_ties, "have no gold label, and are left out"),
        (tied_names, "are trained on, but not scored"),
    ):
        if names:
            message = "%s: %d clips with tied votes %s: %s."
            log.warning(
                message, rows.table.path, len(names), consequence, format_list(sorted(names), 3)
            )

    votes = votes.with_targets(labels.labels.targets)
    soft_labels = None
    if options.combine != "majority" and labels.labels.names:
        soft_labels = votes.select(labels.labels.names)
        soft_labels = soft_labels.with_values(_to_probabilities(soft_labels.scores))
    # The raters' agreement includes the tied clips, without which it would be too high.
    agreement_votes = votes.select(n for n in votes.names if n not in labels.excluded_names)
    return replace(
        labels,
        soft_labels=soft_labels,
        ratings=(Votes.from_counts(agreement_votes),),
        excluded_names=labels.excluded_names | excluded_ties,
        tied_names=tied_names,
    )


def _break_tie(classes: Sequence[str], counts: Array, is_top_class: Array) -> int:
    """Return the index of one of the top classes, for models that need a single class.

    It is chosen by a hash of the clip's own votes, so neither the alphabet nor the order of rows
    and columns nor another clip's label decides.
    """
    votes = sorted(
        (name, count) for name, count in zip(classes, counts.tolist(), strict=True) if count
    )
    top_indices: list[int] = np.flatnonzero(is_top_class).tolist()
    return min(
        top_indices,
        key=lambda index: hashlib.sha256(repr((classes[index], votes)).encode()).digest(),
    )


def _keep_classes(rows: InstanceRows, labels: ClassScores, options: Manifest) -> ParsedLabels:
    """Return only the clips of the classes in `options.keep`, or all if that is empty."""
    if not options.keep:
        return ParsedLabels(labels, has_declared_classes=bool(options.classes))
    path, counts = rows.table.path, Counter(labels.labels.values())
    kept_classes = list(dict.fromkeys(unify_spellings(options.keep, labels.targets).values()))
    dropped_classes = sorted(set(counts).difference(kept_classes))
    for name in kept_classes:
        if counts[name]:
            continue
        if len(dropped_classes) == len(counts) or any(
            are_similar(name, c) for c in dropped_classes
        ):
            raise InputError(
                f"{path}: --classes: no clip has the label {name!r}. The labels are "
                f"{format_list(sorted(counts), 20)}; --map OLD=NEW renames them."
            )
        if rows.schema.is_corpus:
            log.warning("%s: no clip has the label %r.", path, name)
    if dropped_classes:
        dropped_counts = format_list(f"{counts[name]:,} {name}" for name in dropped_classes)
        log.warning("%s: leaving out %s.", path, dropped_counts)
    excluded_names = frozenset(n for n, label in labels.labels.items() if label not in kept_classes)
    labels = labels.select(name for name in labels.names if name not in excluded_names)
    return ParsedLabels(
        labels.with_targets(kept_classes), has_declared_classes=True, excluded_names=excluded_names
    )
