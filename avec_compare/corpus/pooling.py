"""Pooling several corpora into one: some to train on, and others to test on."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, product
from pathlib import Path
from typing import Literal, cast

import numpy as np

from avec_compare.corpus.class_labels import merge_classes
from avec_compare.corpus.corpus import Corpus, Item
from avec_compare.corpus.label_normalization import are_similar
from avec_compare.corpus.manifest import Manifest
from avec_compare.io.names import normalize_name
from avec_compare.io.tables import normalize_column_name
from avec_compare.kinds import ClassScores, Predictions
from avec_compare.support.messages import InputError, format_list, log

type SpeakerIds = Literal["separate", "shared"]

MIN_SCALE_OVERLAP = 0.25
"""The fraction of their joint range that two pooled corpora's ratings must have in common."""


def pool_corpora(
    corpora: Sequence[Corpus], tests: Sequence[Corpus] = (), speaker_ids: SpeakerIds | None = None
) -> Corpus:
    """Return one corpus whose instance and speaker names are prefixed with `CORPUS/`.

    Args:
        corpora: The corpora to train on.
        tests: Corpora that each become a subset of the test partition, without their clips of
            classes that `corpora` lack.
        speaker_ids: Whether equal speaker IDs in different corpora are the same person.
    """
    all_corpora = [*corpora, *tests]
    if len(all_corpora) == 1:
        return all_corpora[0]
    names = _make_unique_names(all_corpora)
    corpus_by_name = dict(zip(names, all_corpora, strict=True))
    first = all_corpora[0]
    for name, corpus in corpus_by_name.items():
        if corpus.kind is not first.kind:
            kinds = f"{names[0]} has {first.kind.type_name}, but {name} has {corpus.kind.type_name}"
            raise InputError(f"{kinds}, so they cannot be used together.")
    unify_targets = _unify_dimensions if first.kind.has_dimensions else _unify_classes
    parts = dict(zip(names, unify_targets(corpus_by_name, len(corpora)), strict=True))
    if speaker_ids is None:
        _require_unambiguous_speakers(corpus_by_name)
    training_names = names[: len(corpora)]
    items = [
        _add_source(
            item,
            name,
            names[0] if speaker_ids == "shared" else name,
            has_tests=bool(tests),
            is_test=name not in training_names,
        )
        for name, part in parts.items()
        for item in part.items
    ]
    soft_labels = None
    if any(part.soft_labels for part in parts.values()):
        scores_by_source = {name: part.soft_labels or part.labels for name, part in parts.items()}
        soft_labels = cast(ClassScores, _concatenate_labels(scores_by_source))
    pooled = Corpus(
        manifest=first.manifest.copy_with(name="+".join(training_names), submission=None),
        items=(),
        labels=_concatenate_labels({name: part.labels for name, part in parts.items()}),
        soft_labels=soft_labels,
        roles=_merge_roles(parts.values()),
        ratings=tuple(
            replace(ratings, template=_prefix_names(ratings.template, name))
            for name in training_names
            for ratings in parts[name].ratings
        ),
        sources=tuple(part.manifest.copy_with(name=name) for name, part in parts.items()),
        excluded_names=frozenset(
            f"{source}/{name}" for source, part in parts.items() for name in part.excluded_names
        ),
        unscored_names=frozenset(
            f"{source}/{name}" for source, part in parts.items() for name in part.unscored_names
        ),
        schemas=tuple(schema for part in parts.values() for schema in part.schemas),
    )
    return pooled.take(
        sorted(items, key=lambda item: (names.index(item.source), normalize_name(item.name)))
    )


def _concatenate_labels(labels_by_source: Mapping[str, Predictions]) -> Predictions:
    """Concatenate the labels of several corpora, prefixing each name with `SOURCE/`."""
    first, *others = (_prefix_names(labels, source) for source, labels in labels_by_source.items())
    return first.concat_instances(*others)


def _merge_roles(corpora: Iterable[Corpus]) -> dict[str, str]:
    """Return for each role its distinct sources in `corpora`, joined by "or"."""
    sources_by_role: dict[str, list[str]] = {}
    for corpus in corpora:
        for role, source in corpus.roles.items():
            sources_by_role.setdefault(role, []).append(source)
    return {role: " or ".join(dict.fromkeys(sources)) for role, sources in sources_by_role.items()}


def _require_unambiguous_speakers(corpora: dict[str, Corpus]) -> None:
    """Refuse two tables in one directory with a speaker ID in common: one person, or two?"""
    for (first_name, first), (second_name, second) in combinations(corpora.items(), 2):
        shared = {item.speaker for item in first.items} & {item.speaker for item in second.items}
        if first.manifest.root == second.manifest.root and shared - {None}:
            raise InputError(
                f"{first_name} and {second_name} both have the speakers "
                f"{format_list(sorted(filter(None, shared)))}. Pass --speaker-ids shared if these "
                "are the same people, or --speaker-ids separate if each table has its own IDs."
            )


def _make_unique_names(corpora: Sequence[Corpus]) -> list[str]:
    """Return each corpus's name. Equal names get a suffix: the table, directory or position."""
    for first, second in combinations(corpora, 2):
        if first.manifest.root == second.manifest.root and first.names == second.names:
            raise InputError(f"{first.manifest.root} is given twice. Give each corpus once.")
    manifests = [corpus.manifest for corpus in corpora]
    names = [manifest.name.replace("/", "-") or "corpus" for manifest in manifests]
    table_stems = [Path(m.table[0]).stem if m.table else "" for m in manifests]
    directories = [m.root.name if m.root.name != m.name else m.root.parent.name for m in manifests]
    positions = [str(position) for position in range(1, len(names) + 1)]
    for suffixes in (table_stems, directories, positions):
        pairs = list(zip(names, suffixes, strict=True))
        distinct_pairs = {(name.casefold(), suffix) for name, suffix in pairs}
        suffix_counts = Counter(key for key, _ in distinct_pairs)
        names = [
            f"{name}-{suffix}" if suffix and suffix_counts[name.casefold()] > 1 else name
            for name, suffix in pairs
        ]
    return names


def _add_source(
    item: Item, source: str, speaker_prefix: str, *, has_tests: bool, is_test: bool
) -> Item:
    """Return an item of the corpus `source` as the pooled corpus holds it."""
    partition = "test" if is_test else item.partition or ("train" if has_tests else None)
    columns = {
        name: cell for name, cell in item.columns.items() if normalize_column_name(name) != "corpus"
    }
    return replace(
        item,
        name=f"{source}/{item.name}",
        source=source,
        speaker=item.speaker and f"{speaker_prefix}/{item.speaker}",
        partition=partition,
        subset=source if has_tests and partition == "test" else "",
        domain=source,
        columns=columns | {"corpus": source},
    )


def _prefix_names(labels: Predictions, source: str) -> Predictions:
    """Return `labels` with each instance name prefixed with `SOURCE/`."""
    return labels.with_names([f"{source}/{name}" for name in labels.names])


def _unify_classes(corpora: dict[str, Corpus], training_count: int) -> list[Corpus]:
    """Return each corpus with the classes of the first `training_count` ones, in one spelling."""
    source_by_class: dict[str, str] = {}
    parts = []
    for index, (name, corpus) in enumerate(corpora.items()):
        known_classes = list(source_by_class)
        labels = merge_classes(cast(ClassScores, corpus.labels), Manifest(), known_classes)
        soft_labels = corpus.soft_labels and merge_classes(
            corpus.soft_labels, Manifest(), known_classes
        )
        part = replace(corpus, labels=labels, soft_labels=soft_labels)
        class_counts = zip(labels.targets, labels.class_counts, strict=True)
        present_classes = [label for label, count in class_counts if count]
        if index >= training_count:
            part = _drop_untrained_classes(name, part, present_classes, known_classes)
        else:
            if not corpus.manifest.keep:
                _reject_similar_classes(name, present_classes, source_by_class)
            for label in labels.targets:
                source_by_class.setdefault(label, name)
        parts.append(part)
    classes = list(source_by_class)
    if len(set(source_by_class.values())) > 1:
        classes.sort(key=str.casefold)
    return [
        replace(
            part,
            labels=part.labels.with_targets(classes),
            soft_labels=part.soft_labels and part.soft_labels.with_targets(classes),
        )
        for part in parts
    ]


def _reject_similar_classes(
    corpus_name: str, classes: Sequence[str], source_by_class: Mapping[str, str]
) -> None:
    """Raise `InputError` if a new one of `classes` looks like an earlier corpus's class."""
    new_classes = [label for label in classes if label not in source_by_class]
    absent_classes = [label for label in source_by_class if label not in classes]
    for new, old in product(new_classes, absent_classes):
        if are_similar(new, old, strict=True):
            raise InputError(
                f"{corpus_name} has {new}, and {source_by_class[old]} has {old}. Make them one "
                f"class with --map {new}={old}, or declare the classes with --classes."
            )


def _drop_untrained_classes(
    corpus_name: str, corpus: Corpus, classes: Sequence[str], training_classes: Sequence[str]
) -> Corpus:
    """Return a test corpus without its clips of those `classes` that training lacks."""
    untrained = [label for label in classes if label not in training_classes]
    if not untrained:
        return corpus
    details = (
        f"{corpus_name} has {format_list(classes, 30)}; "
        f"training has {format_list(training_classes, 30)}"
    )
    if len(untrained) == len(classes):
        raise InputError(f"No class is shared: {details}. Rename some with --map OLD=NEW.")
    log.warning("Not testing on %s: %s. --map OLD=NEW renames.", format_list(untrained), details)
    class_by_name = cast(ClassScores, corpus.labels).labels
    dropped_names = {name for name, label in class_by_name.items() if label in untrained}
    corpus = replace(corpus, excluded_names=corpus.excluded_names | dropped_names)
    return corpus.take(item for item in corpus.items if item.name not in dropped_names)


def _unify_dimensions(corpora: dict[str, Corpus], training_count: int) -> list[Corpus]:
    """Return each corpus with the dimensions of the first.

    The first `training_count` corpora must have exactly those. The others may lack some.
    """
    dimensions = next(iter(corpora.values())).labels.targets
    keys = [normalize_column_name(dimension) for dimension in dimensions]
    parts = []
    for index, (name, corpus) in enumerate(corpora.items()):
        labels = corpus.labels
        values_by_key = dict(
            zip(map(normalize_column_name, labels.targets), labels.values.T, strict=True)
        )
        shared_count = sum(key in values_by_key for key in keys)
        has_same_dimensions = shared_count == len(keys) == len(values_by_key)
        if not shared_count or (index < training_count and not has_same_dimensions):
            raise InputError(
                f"{name} has {format_list(labels.targets)}, but training has "
                f"{format_list(dimensions)}. "
                "Choose dimensions that they share with --values."
            )
        missing_values = np.full(len(labels.values), np.nan)
        values = np.column_stack([values_by_key.get(key, missing_values) for key in keys])
        parts.append(replace(corpus, labels=labels.with_values(values, dimensions)))
    _check_rating_scales(dict(zip(corpora, parts, strict=True)), training_count)
    return parts


def _check_rating_scales(corpora: dict[str, Corpus], training_count: int) -> None:
    """Refuse training corpora whose ratings have different scales; warn of such a test corpus."""
    (first_name, first), *others = corpora.items()
    for index, (name, corpus) in enumerate(others, 1):
        columns = zip(
            first.labels.targets, first.labels.values.T, corpus.labels.values.T, strict=True
        )
        for dimension, *pair in columns:
            if any(np.isnan(values).all() for values in pair):
                continue
            lows, highs = [np.nanmin(v) for v in pair], [np.nanmax(v) for v in pair]
            if min(highs) - max(lows) >= MIN_SCALE_OVERLAP * (max(highs) - min(lows)):
                continue
            message = (
                f"{dimension} runs from {lows[0]:g} to {highs[0]:g} in {first_name}, but from "
                f"{lows[1]:g} to {highs[1]:g} in {name}."
            )
            if index < training_count:
                raise InputError(f"{message} Convert the ratings to one scale before pooling.")
            log.warning("%s CCC and RMSE count that as error; --metric pcc does not.", message)
