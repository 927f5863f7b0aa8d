"""Groups: the sets of items that every split, fold and resample keeps together."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from avec_compare.corpus.corpus import Corpus, Item
from avec_compare.corpus.voice_clusters import estimate_speakers
from avec_compare.io.files import hash_values
from avec_compare.io.names import normalize_name, split_span

MIN_CLUSTERS = 3
"""With fewer voice clusters than this, nothing can be cross-validated."""

type _Node = tuple[int, str]
_SPEAKER, _AUDIO, _FILE = range(3)
"""The node types. A group is named after its smallest node: after a file only without audio."""


def split_by_source(items: Sequence[Item]) -> list[list[Item]]:
    """Return the items of each pooled corpus, ordered by content and not by the corpora's names."""
    items_by_source: dict[str, list[Item]] = defaultdict(list)
    for item in items:
        items_by_source[item.source].append(item)
    if len(items_by_source) == 1:
        return [list(items)]

    def hash_content(source_items: Sequence[Item]) -> str:
        return hash_values(sorted(item.audio_hash or item.local_name for item in source_items))

    # The sort is stable, so corpora with equal hashes stay in the order of the arguments.
    return sorted(items_by_source.values(), key=hash_content)


def add_estimated_speakers(
    corpus: Corpus, items: Sequence[Item], min_count: int, jobs: int | None
) -> Corpus:
    """Return the corpus with a voice cluster for those of `items` that have audio but no speaker.

    Each pooled corpus is clustered by itself, into at least `min_count` clusters. The spans of one
    file and the copies of one recording all get their most frequent cluster.
    """
    estimates: dict[str, str] = {}
    for source_items in split_by_source(items):
        anonymous = [item for item in source_items if item.audio and not item.speaker]
        if not anonymous:
            continue
        clusters = estimate_speakers([item.span for item in anonymous], jobs, min_count=min_count)
        components = _find_components(anonymous, {})
        votes: dict[str, Counter[str]] = defaultdict(Counter)
        for component, cluster in zip(components, clusters, strict=True):
            votes[component][cluster] += 1
        majorities = {
            key: max(sorted(counts), key=counts.__getitem__) for key, counts in votes.items()
        }
        if len(set(majorities.values())) < min(len(majorities), MIN_CLUSTERS):
            continue
        for item, component in zip(anonymous, components, strict=True):
            cluster = majorities[component]
            estimates[item.name] = f"{item.source}/{cluster}" if item.source else cluster
    updated = (
        replace(item, estimated_speaker=estimates.get(item.name, "")) for item in corpus.items
    )
    return replace(corpus, items=tuple(updated)) if estimates else corpus


def assign_groups(corpus: Corpus) -> Corpus:
    """Return the corpus with each item's `group`: its speaker or file, joined through copies.

    A stated test partition is grouped separately, so that adding one changes no other group.
    """
    groups: dict[str, str] = {}
    for is_test in (False, True):
        items = [item for item in corpus.items if (item.partition == "test") == is_test]
        sources = [source_items[0].source for source_items in split_by_source(items)]
        prefixes = {
            source: f"{rank}:" if len(sources) > 1 else "" for rank, source in enumerate(sources)
        }
        for item, component in zip(items, _find_components(items, prefixes), strict=True):
            groups[item.name] = f"test:{component}" if is_test else component
    return replace(
        corpus, items=tuple(replace(item, group=groups[item.name]) for item in corpus.items)
    )


def _find_components(items: Sequence[Item], prefixes: dict[str, str]) -> list[str]:
    """Return each item's connected component under shared speakers, files and audio.

    Args:
        items: The items to connect.
        prefixes: What replaces each pooled corpus's name in the names of its speakers and files.
    """
    parents: dict[_Node, _Node] = {}

    def find_root(node: _Node) -> _Node:
        while (parent := parents.setdefault(node, node)) != node:
            parents[node] = parents[parent]
            node = parent
        return node

    def replace_prefix(name: str) -> str:
        source, separator, local_name = name.partition("/")
        return prefixes[source] + local_name if separator and source in prefixes else name

    nodes = [
        (_SPEAKER, replace_prefix(speaker))
        if (speaker := item.speaker or item.estimated_speaker)
        else (_FILE, normalize_name(split_span(replace_prefix(item.name))[0]))
        for item in items
    ]
    for item, node in zip(items, nodes, strict=True):
        if item.copy_group:
            smaller, larger = sorted([find_root(node), find_root((_AUDIO, item.copy_group))])
            parents[larger] = smaller
    return [find_root(node)[1] for node in nodes]
