"""Assigning groups of items to partitions and to the folds of a cross-validation."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from avec_compare.corpus.corpus import Corpus, Item, Partition
from avec_compare.corpus.groups import split_by_source
from avec_compare.corpus.label_normalization import unify_spellings
from avec_compare.evaluation.folds import assign_folds
from avec_compare.io.names import normalize_name
from avec_compare.io.tables import is_missing, normalize_column_name
from avec_compare.support.messages import InputError, format_list

_PARTITION_BY_FOLD: tuple[Partition, ...] = ("train", "train", "train", "devel", "test")
MIN_GROUPS_FOR_TEST = len(_PARTITION_BY_FOLD)


def find_unsplit_items(corpus: Corpus) -> list[Item]:
    """Return the items to split: all but the test items of each corpus that states no devel."""
    split_sources = {item.source for item in corpus.items if item.partition == "devel"}
    return [
        item
        for item in corpus.items
        if item.source not in split_sources and item.partition != "test"
    ]


def assign_partitions(corpus: Corpus) -> Corpus:
    """Return the corpus with train and devel partitions, made from groups where it states none.

    A corpus without partitions is split 3:1:1 into train, devel and test. One without devel gives
    a quarter of train to it. Each pooled corpus is split by itself, except for shared groups.
    """
    unsplit_items = find_unsplit_items(corpus)
    unsplit_names = {item.name for item in unsplit_items}
    partitioned_sources = {item.source for item in corpus.items if item.partition}
    partition_by_group: dict[str, Partition | None] = {
        item.group: item.partition
        for item in corpus.items
        if item.name not in unsplit_names and item.partition != "test"
    }
    for items in split_by_source(unsplit_items):
        partition_by_group |= _split_groups(
            corpus.take(item for item in items if item.group not in partition_by_group),
            with_test=items[0].source not in partitioned_sources,
        )
    if unsplit_names:
        corpus = corpus.take(
            replace(item, partition=partition_by_group[item.group])
            if item.name in unsplit_names
            else item
            for item in corpus.items
        )
    partitions = {item.partition for item in corpus.items}
    if "train" not in partitions:
        raise InputError(f"{corpus.manifest.root}: the corpus has no training partition.")
    if "devel" not in partitions:
        raise InputError(
            "Splitting into train and devel needs at least two speakers or files that share no "
            "audio."
        )
    return corpus


def assign_cv_folds(corpus: Corpus, cv: str) -> Corpus:
    """Return the corpus with a `fold` for each item outside the test partition.

    Args:
        corpus: A corpus whose items have groups.
        cv: `loso`, a number of folds, or a column that names the folds, such as `corpus`.
    """
    items = [item for item in corpus.items if item.partition != "test"]
    column_name = get_fold_column(corpus, cv)
    fold_names = (
        _read_fold_column(items, column_name) if column_name else _make_folds(corpus, items, cv)
    )
    fold_by_name = {item.name: fold for item, fold in zip(items, fold_names, strict=True)}
    return corpus.take(replace(item, fold=fold_by_name.get(item.name, "")) for item in corpus.items)


def get_fold_column(corpus: Corpus, cv: str) -> str | None:
    """Return the column that names the folds for `cv`, or None if folds are made from groups."""
    items = [item for item in corpus.items if item.partition != "test"]
    default_column = corpus.manifest.folds
    if default_column and len({item.source for item in items}) == 1:
        fold_count = len({item.columns.get(default_column) for item in items})
        if cv == str(fold_count):
            return default_column
    speaker_names = {"loso", "speaker", normalize_column_name(corpus.roles.get("speaker", "loso"))}
    return None if cv.isdecimal() or normalize_column_name(cv) in speaker_names else cv


def list_fold_names(corpus: Corpus) -> list[str]:
    """Return the names of the folds, with numbers in numeric order."""
    names = {item.fold for item in corpus.items if item.fold}
    return sorted(names, key=lambda name: (len(name), name))


def iterate_folds(corpus: Corpus) -> Iterator[tuple[str, Corpus]]:
    """Yield each fold's name, and a corpus with that fold as test and the others split anew."""
    items = [item for item in corpus.items if item.fold]
    for fold in list_fold_names(corpus):
        fold_corpus = corpus.take(
            replace(item, partition="test" if item.fold == fold else "train") for item in items
        )
        yield fold, assign_partitions(fold_corpus)


def sort_by_content(corpus: Corpus) -> Corpus:
    """Return the corpus in an order that depends on audio and labels, not on names or rows."""
    audio_counts = Counter(item.audio_hash for item in corpus.items)
    labelled_names = set(corpus.labels.names)
    labels = corpus.labels.with_targets(sorted(corpus.labels.targets))

    def get_sort_key(item: Item) -> tuple[str, str, bytes, str, str]:
        is_duplicate = (
            audio_counts[item.audio_hash] > 1 and item.audio and item.name in labelled_names
        )
        label = labels.select([item.name]).values.tobytes() if is_duplicate else b""
        group = item.group if item.audio and item.speaker else ""
        return item.audio_hash, group, label, normalize_name(item.local_name), item.group

    return corpus.take(sorted(corpus.items, key=get_sort_key))


def _make_folds(corpus: Corpus, items: Sequence[Item], cv: str) -> list[str]:
    """Return each item's fold for `cv`, which is a number of folds or one fold for each speaker."""
    if (
        not cv.isdecimal()
        and corpus.kind.instance_type == "clip"
        and not any(i.speaker for i in items)
    ):
        raise InputError(
            f"--cv {cv} needs known speakers. Add a speaker column, pass --groups FILE, or give a "
            "number of folds, such as --cv 5."
        )
    groups = [item.group for item in items]
    group_count = len(set(groups))
    fold_count = int(cv) if cv.isdecimal() else group_count
    if cv.isdecimal() and fold_count < 2:
        raise InputError(f"--cv takes loso, a column or a number of folds from 2, not {cv!r}.")
    if group_count < max(fold_count, 3):
        raise InputError(
            f"--cv {cv} needs {max(fold_count, 3)} speakers, and there are {group_count}."
        )
    return [str(fold + 1) for fold in assign_folds(groups, fold_count)]


def _read_fold_column(items: Sequence[Item], column_name: str) -> list[str]:
    headers = dict.fromkeys(header for item in items for header in item.columns)
    matches = [
        header
        for header in headers
        if normalize_column_name(header) == normalize_column_name(column_name)
    ]
    if not matches:
        choices = f" ({format_list(headers)})" if headers else ""
        raise InputError(
            f"--cv takes loso, a number of folds from 2, or a metadata column{choices}, not "
            f"{column_name!r}. With several --data, it takes corpus."
        )
    cells = [next((i.columns[h] for h in matches if h in i.columns), "") for i in items]
    if missing := [item.name for item, cell in zip(items, cells, strict=True) if is_missing(cell)]:
        raise InputError(f"--cv {column_name}: there is no fold for {format_list(missing)}.")
    normalized = unify_spellings(cells)
    if len(set(normalized.values())) < 2:
        raise InputError(f"--cv {column_name} needs two folds or more, but all are {cells[0]}.")
    return [normalized[cell] for cell in cells]


def _split_groups(corpus: Corpus, *, with_test: bool) -> dict[str, Partition]:
    """Return each group's partition.

    Where every group is a single recording, train and devel are stratified by class. The test
    partition never is, so that its labels influence nothing.
    """
    groups = [item.group for item in corpus.items]
    with_test = with_test and len(set(groups)) >= MIN_GROUPS_FOR_TEST
    partition_by_group = _distribute_groups(groups, _PARTITION_BY_FOLD[: 5 if with_test else 4])
    recording_count = len({item.copy_group or item.name for item in corpus.items})
    if corpus.kind.has_dimensions or len(set(groups)) < recording_count:
        return partition_by_group
    training = corpus.take(i for i in corpus.items if partition_by_group[i.group] != "test")
    if len(training.items) < 2 * len(training.labels.targets):
        return partition_by_group
    labels = training.labels.select(training.names)
    class_indices = next(labels.iter_scored_columns(labels))[1].tolist()
    class_by_group = dict(
        sorted(zip((i.group for i in training.items), class_indices, strict=True))
    )
    groups_by_class: dict[int, list[str]] = defaultdict(list)
    for item in training.items:
        groups_by_class[class_by_group[item.group]].append(item.group)
    for class_groups in groups_by_class.values():
        partition_by_group |= _distribute_groups(class_groups, _PARTITION_BY_FOLD[:4])
    return partition_by_group


def _distribute_groups(
    groups: Sequence[str], partition_by_fold: Sequence[Partition]
) -> dict[str, Partition]:
    """Balance `groups` over folds, and return each one's partition. Of two, one is devel."""
    folds, group_count = assign_folds(groups, len(partition_by_fold)), len(set(groups))
    if group_count < len(partition_by_fold):
        partition_by_fold = [*partition_by_fold[: max(group_count - 1, 1)], "devel"]
    return {group: partition_by_fold[fold] for group, fold in zip(groups, folds, strict=True)}
