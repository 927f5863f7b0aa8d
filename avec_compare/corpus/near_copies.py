"""Find audio that occurs more than once, across gain, noise, resampling and lossy codecs."""

from collections.abc import Mapping, Sequence

from avec_compare.corpus.fingerprint_search import group_fingerprints
from avec_compare.io.audio_info import FileSpan, load_fingerprints, probe_spans
from avec_compare.io.files import hash_values
from avec_compare.io.fingerprints import FINGERPRINT_VERSION, Fingerprint
from avec_compare.io.index import FileIndex

SEARCH_VERSION = 1
"""Raise this when the same fingerprints give other groups than before."""


def find_copy_groups(spans: Sequence[FileSpan], jobs: int | None = None) -> list[str]:
    """Return for each span the smallest audio hash among its exact and near copies.

    Copies are grouped transitively. A span without copies gets its own hash, and digital silence
    or unreadable audio gets "". The result depends only on the set of contents, and is cached.

    Args:
        spans: (path, start, end) of each item, in seconds; `end=None` is the end of the file.
        jobs: Number of processes that decode the files which the index lacks.
    """
    contents = [info.audio_hash for info in probe_spans(spans, jobs)]
    spans_by_content = {
        content: span for content, span in zip(contents, spans, strict=True) if content
    }
    index = FileIndex()
    key = f"copies {FINGERPRINT_VERSION} {SEARCH_VERSION} {hash_values(sorted(spans_by_content))}"
    group_by_content = index.get([key]).get(key)
    if group_by_content is None:
        group_by_content = _search_copies(spans_by_content, jobs)
        index.put({key: group_by_content})
    return [group_by_content.get(content, content) for content in contents]


def _search_copies(spans_by_content: Mapping[str, FileSpan], jobs: int | None) -> dict[str, str]:
    """Map each content hash that has a near copy with a smaller hash to the smallest such hash."""
    fingerprints = load_fingerprints(spans_by_content, jobs)
    contents = sorted(fingerprints)
    groups = group_fingerprints(
        [Fingerprint.from_text(fingerprints.pop(content)) for content in contents]
    )
    return {
        content: contents[group]
        for content, group in zip(contents, groups, strict=True)
        if contents[group] != content
    }
