"""Partitions and speakers that a corpus states only in the names of its directories."""

from collections.abc import Sequence
from dataclasses import replace
from os.path import commonprefix

from avec_compare.corpus.corpus import Corpus
from avec_compare.corpus.key_columns import PARTITION_WORDS, resolve_partitions
from avec_compare.io.columns import split_words
from avec_compare.io.tables import normalize_column_name
from avec_compare.support.messages import InputError, format_list, log

_HELD_OUT_WORDS = {"holdout", "heldout", "held", "unseen", "testset", "trainset", "devset"}
"""Words that suggest a partition, but are not in `PARTITION_WORDS`."""
_WEAK_WORDS = {"dev", "val", "valid", "development"}
"""Partition words that are also common in other names, such as `Dev_Patel`."""
_SPEAKER_WORDS = {"speaker", "spk", "spkr", "actor", "subject", "participant", "talker", "person"}
_GROUP_WORDS = {"fold", "split", "session", "batch", "part"}
_PATH_ROLE = "the file's path"


def get_partition_word(directory_name: str) -> str:
    """Return the partition word in a name such as `test_set`; empty unless there is exactly one."""
    matches = PARTITION_WORDS.keys() & split_words(directory_name)
    return matches.pop() if len(matches) == 1 else ""


def is_partition_like(directory_name: str) -> bool:
    """Return whether `directory_name` suggests a partition, even one that cannot be told."""
    if directory_name.casefold() in PARTITION_WORDS:
        return True
    tokens = {*split_words(directory_name), normalize_column_name(directory_name)}
    return not tokens.isdisjoint((PARTITION_WORDS.keys() - _WEAK_WORDS) | _HELD_OUT_WORDS)


def is_speaker_like(directory_name: str) -> bool:
    """Return whether `directory_name` identifies a speaker, as `spk3` and `Actor_01` do."""
    tokens = split_words(directory_name)
    return len(tokens) > 1 and tokens[0] in _SPEAKER_WORDS


def is_class_like(directory_name: str) -> bool:
    """Return whether `directory_name` can be a class: it names no partition, speaker or fold."""
    tokens = split_words(directory_name)
    is_group = len(tokens) == 2 and tokens[0] in _GROUP_WORDS and tokens[1].isdecimal()
    return not (is_group or is_partition_like(directory_name) or is_speaker_like(directory_name))


def assign_directory_roles(corpus: Corpus) -> Corpus:
    """Return `corpus` with the partitions and speakers that only its directories state.

    Raises:
        InputError: Some directories look like partitions, but not every clip gets one.
    """
    directories = [name.replace("\\", "/").split("/")[:-1] for name in corpus.names]
    common_depth = len(commonprefix(directories))  # noqa: RUF071
    directories = [parts[common_depth:] for parts in directories]
    return _assign_partitions(_assign_speakers(corpus, directories), directories)


def _assign_speakers(corpus: Corpus, directories: Sequence[Sequence[str]]) -> Corpus:
    """Assign speakers if none is known, and each item has one speaker-like directory."""
    if "speaker" in corpus.manifest.columns or any(item.speaker for item in corpus.items):
        return corpus
    speaker_names = set(filter(is_speaker_like, {name for parts in directories for name in parts}))
    matches = [[name for name in parts if name in speaker_names] for parts in directories]
    if len(speaker_names) < 2 or any(len(names) != 1 for names in matches):
        return corpus
    items = (replace(i, speaker=m[0]) for i, m in zip(corpus.items, matches, strict=True))
    return replace(corpus, items=tuple(items), roles={**corpus.roles, "speaker": _PATH_ROLE})


def _assign_partitions(corpus: Corpus, directories: Sequence[Sequence[str]]) -> Corpus:
    """Assign partitions unless a table or pattern states them, or `--column partition=` is set."""
    manifest, has_partition = corpus.manifest, [bool(item.partition) for item in corpus.items]
    is_explicit = all(has_partition) if "partition" in manifest.folders else any(has_partition)
    if is_explicit or "partition" in manifest.columns:
        return corpus
    # A directory that is named after a class or a speaker already has a role.
    role_names = {*corpus.labels.targets, *(item.speaker or "" for item in corpus.items)}
    role_keys = set(map(normalize_column_name, role_names))
    word_by_directory = {
        name: get_partition_word(name)
        for name in {name for parts in directories for name in parts}
        if normalize_column_name(name) not in role_keys
    }
    partition_like = sorted(filter(is_partition_like, word_by_directory))
    if not partition_like:
        return corpus
    partition_by_word = resolve_partitions(word_by_directory.values(), manifest.root)
    partition_by_directory = {name: partition_by_word[w] for name, w in word_by_directory.items()}
    partitions = []
    for item, parts in zip(corpus.items, directories, strict=True):
        candidates = {partition_by_directory.get(name) for name in parts} - {None}
        if len(candidates) != 1:
            raise InputError(
                f"{manifest.root}: directories look like partitions "
                f"({format_list(partition_like)}), "
                f"but the path {item.name} does not name exactly one of train, devel and test. "
                "Rename its directory, add a partition column, or pass --column partition= to "
                "ignore the directories."
            )
        partitions.append(candidates.pop())
    if len(set(partitions)) < 2:
        return corpus
    log.info(
        "%s: the partitions are the directories %s.", manifest.name, format_list(partition_like)
    )
    items = (replace(i, partition=p) for i, p in zip(corpus.items, partitions, strict=True))
    roles = {**corpus.roles, "partition": _PATH_ROLE}
    return replace(corpus, items=tuple(items), roles=roles).reweight_raters()
