"""Aligning the classes or dimensions of predictions with those of the gold labels."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np

from avec_compare.corpus.class_labels import merge_classes
from avec_compare.corpus.corpus import Corpus
from avec_compare.corpus.label_normalization import are_similar
from avec_compare.corpus.manifest import Manifest
from avec_compare.corpus.rows import ParsedLabels
from avec_compare.corpus.schema import ColumnSchema, TableSchema
from avec_compare.corpus.value_labels import DIMENSIONS, UNNAMED_DIMENSION
from avec_compare.io.columns import split_topic_and_label_role, split_words
from avec_compare.io.names import resolve_ids
from avec_compare.io.tables import normalize_column_name
from avec_compare.kinds import ClassScores, Predictions
from avec_compare.support.messages import InputError, format_list, log

_METADATA_WORDS = {
    *DIMENSIONS,
    *("age", "confidence", "duration", "fold", "gender", "intensity", "session", "sex", "votes"),
}
"""Words in the name of a numeric column that holds no predicted classes."""


@dataclass(frozen=True)
class LabelFile:
    """Predictions or gold labels from files. A row without a label is an item without one."""

    path: Path
    corpus: Corpus
    parsed: ParsedLabels
    schemas: tuple[TableSchema, ...] = ()

    @property
    def unmarked_columns(self) -> list[ColumnSchema]:
        """The columns that are read as predictions although nothing marks them as such."""
        columns = (column for schema in self.schemas for column in schema.target_columns)
        return [column for column in columns if not column.is_explicit]

    @property
    def unused_numeric_names(self) -> list[str]:
        names = (name for schema in self.schemas for name in schema.unused_numeric_names)
        return list(dict.fromkeys(names))


def match_targets(
    predictions: LabelFile | Predictions, gold: Predictions, options: Manifest
) -> Predictions:
    """Return `predictions` with the gold's names for their classes or dimensions.

    A run's classes are renamed by `options.map`, as a file's were when it was read.

    Raises:
        InputError: The predictions cannot be scored against `gold`, or may be a copy of it.
    """
    if isinstance(predictions, LabelFile):
        label_file, renames = predictions, {}
    else:
        labels, renames = ParsedLabels(predictions, has_declared_classes=True), options.map
        label_file = LabelFile(Path("The run"), Corpus(options, (), predictions), labels)
    if (kind_name := label_file.parsed.labels.type_name) != gold.type_name:
        raise InputError(
            f"{label_file.path} holds {kind_name}, but the gold labels are {gold.type_name}."
        )
    if gold.has_dimensions:
        return _align_dimensions(label_file, gold, options)
    options = options.model_copy(update={"map": renames, "codes": {}})
    return _align_classes(label_file, cast(ClassScores, gold), options)


def _align_classes(label_file: LabelFile, gold: ClassScores, options: Manifest) -> ClassScores:
    """Return the predicted classes in the gold's spelling; raise if the two sets conflict."""
    predictions, source = cast(ClassScores, label_file.parsed.labels), label_file.path
    if set(predictions.targets) == set(gold.targets):  # a run may have been trained with this map
        options = options.model_copy(update={"map": {}})
    predictions = merge_classes(predictions, options, gold.targets)
    _reject_copied_classes(label_file, predictions, gold)
    gold_classes = [
        name for name, count in zip(gold.targets, gold.class_counts, strict=True) if count
    ]
    missing_classes = [name for name in gold_classes if name not in predictions.targets]
    unknown_classes = [name for name in predictions.targets if name not in gold.targets]
    reason = ""
    if label_file.parsed.has_declared_classes:
        if missing_classes:
            reason = f"the gold label {format_list(missing_classes)} cannot be predicted."
    elif unknown_classes:
        reason = _explain_renamed_class(predictions, gold, unknown_classes, missing_classes)
        if not reason:
            message = "%s: no gold label is %s, so that counts as wrong."
            log.warning(message, source, format_list(unknown_classes))
    if reason:
        raise InputError(
            f"{source}: {reason} The predictions have {format_list(predictions.targets, 20)}; the "
            "gold "
            f"labels {format_list(gold.targets, 20)}. Rename classes with --map OLD=NEW, or say "
            "which to score with --classes A,B."
        )
    return predictions


def _pair_labels(predictions: ClassScores, gold: ClassScores) -> Counter[tuple[str, str]]:
    """Count the pairs of gold and predicted class, over the clips that both have."""
    gold_labels = gold.labels
    pairs = zip(
        resolve_ids(predictions.names, gold_labels), predictions.labels.values(), strict=True
    )
    return Counter((gold_labels[name], label) for name, label in pairs if name in gold_labels)


def _reject_copied_classes(
    label_file: LabelFile, predictions: ClassScores, gold: ClassScores
) -> None:
    """Reject an unmarked column that equals the gold and has unread numbers beside it."""
    has_probabilities = any(schema.get_columns("probability") for schema in label_file.schemas)
    candidates = [
        name
        for name in label_file.unused_numeric_names
        if _METADATA_WORDS.isdisjoint(split_words(name)) and normalize_column_name(name) != "id"
    ]
    if has_probabilities or not (candidates and label_file.unmarked_columns):
        return
    pairs = _pair_labels(predictions, gold)
    if pairs and all(gold_label == label for gold_label, label in pairs):
        name = label_file.unmarked_columns[0].name
        raise _make_copy_error(label_file, [name], candidates)


def _explain_renamed_class(
    predictions: ClassScores,
    gold: ClassScores,
    unknown_classes: list[str],
    missing_classes: list[str],
) -> str:
    """Return why one of `unknown_classes` seems to be a gold class by another name, or `""`."""
    clip_by_label = {label: name for name, label in predictions.labels.items()}
    for label in filter(clip_by_label.__contains__, unknown_classes):
        if similar_classes := [name for name in gold.targets if are_similar(label, name)]:
            clip, similar_class = clip_by_label[label], similar_classes[0]
            return f"{clip} has the unknown label {label!r}, which looks like {similar_class!r}."
    pair_counts = _pair_labels(predictions, gold)
    for name in missing_classes:
        counts = {label: pair_counts[name, label] for label in predictions.targets}
        top_label = max(unknown_classes, key=counts.__getitem__)
        if sum(counts.values()) > 1 and counts[top_label] == max(counts.values()):
            return f"{name} is never predicted, and its clips are mostly called {top_label}."
    return ""


def _align_dimensions(label_file: LabelFile, gold: Predictions, options: Manifest) -> Predictions:
    """Return the predicted dimensions under the gold's names; raise if they conflict."""
    predictions, source = label_file.parsed.labels, label_file.path
    targets = predictions.targets
    gold_by_key = {
        key: name
        for name in gold.targets
        for key in (split_topic_and_label_role(name)[0], normalize_column_name(name))
    }
    if len(targets) == len(gold.targets) == 1 and UNNAMED_DIMENSION in (*targets, *gold.targets):
        gold_by_key[normalize_column_name(targets[0])] = gold.targets[0]
    gold_names = {name: gold_by_key.get(normalize_column_name(name), name) for name in targets}
    unmarked_dimensions = {column.dimension for column in label_file.unmarked_columns}
    unmarked = [name for name in targets if name in unmarked_dimensions]
    shared = [name for name in targets if gold_names[name] in gold.targets]
    copied = [
        name
        for name in shared
        if name in unmarked and _equals_gold(predictions, name, gold, gold_names[name])
    ]

    # A file may carry auxiliary numbers: a confidence, or the speaker's age from the gold table.
    auxiliary = []
    for name in unmarked:
        is_variant = not set(split_words(name)).isdisjoint(set(targets) - {name})  # `arousal_svr`
        is_metadata = name in copied and (copied != shared or is_variant)
        if name not in (*DIMENSIONS, *options.values) and (name not in shared or is_metadata):
            auxiliary.append(name)
    if len(auxiliary) == len(targets):
        auxiliary = []
    scored = [name for name in targets if name not in auxiliary]
    unscored = [*label_file.unused_numeric_names, *auxiliary]
    if unscored and (copied := [name for name in copied if name in scored]):
        raise _make_copy_error(label_file, copied, unscored)
    scored_topics = {"", *map(normalize_column_name, scored)}
    if unscored := [
        name for name in unscored if split_topic_and_label_role(name)[0] not in scored_topics
    ]:
        log.warning(
            "%s: not scored: %s. --values names the dimensions.", source, format_list(unscored)
        )

    predictions = predictions.with_targets(scored)
    missing_cells = np.argwhere(np.isnan(predictions.values))
    if len(missing_cells):
        row, column = missing_cells[0]
        instance_name = predictions.names[predictions.instance_indices[row]]
        raise InputError(f"{source}: {instance_name} has no {scored[column]}.")
    return predictions.with_values(predictions.values, [gold_names[name] for name in scored])


def _equals_gold(
    predictions: Predictions, dimension: str, gold: Predictions, gold_dimension: str
) -> bool:
    """Whether a predicted dimension equals a gold one, over the instances that both have."""
    names, gold_names = resolve_ids(predictions.names, gold.names), set(gold.names)
    gold = gold.select(dict.fromkeys(name for name in names if name in gold_names))
    gold = gold.with_targets([gold_dimension])
    if len(set(names)) < len(names) or not gold.names:
        return False
    values = predictions.with_targets([dimension]).with_names(names).reindex_like(gold).values
    is_rated = ~np.isnan(gold.values)
    return bool(is_rated.any() and np.allclose(values[is_rated], gold.values[is_rated], 0, 1e-6))


def _make_copy_error(label_file: LabelFile, copied: list[str], candidates: list[str]) -> InputError:
    """Return the error for `copied` columns that equal the gold beside unread `candidates`."""
    return InputError(
        f"{label_file.path}: {format_list(copied)} equals the gold, so the predictions may be in "
        f"{format_list(candidates)}. Choose with --column prediction=HEADER."
    )
