"""Errors that make a corpus's scores wrong. `check` lists them, and `train` refuses them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

from avec_compare.corpus.corpus import PARTITIONS, Corpus, Item
from avec_compare.corpus.near_copies import find_copy_groups
from avec_compare.io.audio_info import AudioInfo, probe_spans
from avec_compare.support.messages import format_list

CLIP_END_TOLERANCE = 0.5
"""The seconds by which a clip may end after its file, as rounded times do."""
MAX_LISTED_COPIES = 8


def probe_audio(corpus: Corpus, jobs: int | None = None) -> tuple[Corpus, dict[str, AudioInfo]]:
    """Return the corpus with each item's audio hash and copy group, and audio info by item name."""
    spans = {item.name: item.span for item in corpus.items if item.audio}
    if not spans:
        return corpus, {}
    copy_groups = dict(zip(spans, find_copy_groups([*spans.values()], jobs), strict=True))
    audio_info = dict(zip(spans, probe_spans([*spans.values()], jobs), strict=True))
    items = (
        replace(
            item, audio_hash=audio_info[item.name].audio_hash, copy_group=copy_groups[item.name]
        )
        if item.audio
        else item
        for item in corpus.items
    )
    return replace(corpus, items=tuple(items)), audio_info


def find_time_errors(corpus: Corpus, audio_info: Mapping[str, AudioInfo]) -> Iterator[str]:
    """Yield a message for times beyond the audio, such as milliseconds read as seconds."""
    label_ends = corpus.labels.end_times
    names_by_subject: dict[str, list[str]] = defaultdict(list)
    for item in corpus.items:
        if (info := audio_info.get(item.name)) is None or info.error:
            continue
        duration = info.file_duration
        start = item.start + CLIP_END_TOLERANCE if item.start else 0
        for subject, last_time, max_time in (
            ("The clips", max(start, item.end or 0), duration + CLIP_END_TOLERANCE),
            ("The labels", label_ends.get(item.name, 0), 1.25 * duration + 2),
            (
                "The turns",
                max((end for _, end in item.turns or ()), default=0),
                1.25 * duration + 2,
            ),
        ):
            if last_time > max_time:
                names_by_subject[subject].append(f"{item.name} ({duration:.1f} s of audio)")
    for subject, names in names_by_subject.items():
        hint = "" if subject == "The turns" else ", unless the manifest has a time_unit"
        yield f"{subject} run beyond the audio: {format_list(names, 4)}. Times are seconds{hint}."


def find_overlaps(items: Sequence[Item], *, by_fold: bool = False) -> Iterator[str]:
    """Yield a message for speakers or audio in more than one partition, or more than one fold."""
    part_by_name = {
        item.name: f"fold {item.fold}" if by_fold else item.partition
        for item in items
        if (item.fold if by_fold else item.partition)
    }
    items = [item for item in items if item.name in part_by_name]
    speakers_by_part: dict[str | None, set[str]] = defaultdict(set)
    for item in items:
        if item.speaker:
            speakers_by_part[part_by_name[item.name]].add(item.speaker)
    parts = sorted(speakers_by_part, key=lambda part: ([*PARTITIONS, part].index(part), part))
    for first, second in combinations(parts, 2):
        if shared := speakers_by_part[first] & speakers_by_part[second]:
            yield f"{first} and {second} share the speakers {format_list(sorted(shared))}."
    split_copies = [
        copies
        for copies in find_copies(items)
        if len({part_by_name[item.name] for item in copies}) > 1
    ]
    yield from describe_copies(
        split_copies, f" in different {'folds' if by_fold else 'partitions'}"
    )


def find_copies(items: Sequence[Item]) -> list[list[Item]]:
    """Return each set of two or more items whose audio is identical or a near copy."""
    items_by_group: dict[str, list[Item]] = defaultdict(list)
    for item in items:
        if item.copy_group:
            items_by_group[item.copy_group].append(item)
    return [copies for copies in items_by_group.values() if len(copies) > 1]


def describe_copies(copy_sets: Sequence[Sequence[Item]], suffix: str = "") -> Iterator[str]:
    """Yield a message for each of the first `MAX_LISTED_COPIES` sets, and one for the rest."""
    for copies in copy_sets[:MAX_LISTED_COPIES]:
        is_identical = len({item.audio_hash for item in copies}) == 1
        relation = "identical audio" if is_identical else "near copies of one recording"
        yield f"{format_list(item.name for item in copies)}: {relation}{suffix}."
    if len(copy_sets) > MAX_LISTED_COPIES:
        yield f"{len(copy_sets) - MAX_LISTED_COPIES:,} more recordings have copies{suffix}."


def find_untrained_classes(train: Corpus, held_out: Corpus) -> list[str]:
    """Return the classes that label a clip of `held_out` and have no label or vote in `train`."""
    if train.kind.has_dimensions:
        return []
    targets = train.soft_labels or train.labels
    trained = Counter(dict(zip(targets.targets, targets.values.sum(axis=0), strict=True)))
    gold = held_out.drop_unscored().labels
    counts = zip(gold.targets, gold.values.sum(axis=0), strict=True)
    return [name for name, count in counts if count and not trained[name]]
