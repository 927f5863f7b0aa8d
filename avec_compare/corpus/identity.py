"""What a corpus is, by its content and reading options and never by the name of a directory."""

from collections.abc import Mapping
from heapq import nsmallest
from typing import Self

from pydantic import JsonValue

from avec_compare.corpus.corpus import Corpus
from avec_compare.corpus.groups import split_by_source
from avec_compare.corpus.manifest import READING_KEYS, Manifest
from avec_compare.corpus.protocol import EvaluationProtocol
from avec_compare.io.files import hash_values
from avec_compare.io.names import normalize_name
from avec_compare.io.validation import StrictModel
from avec_compare.kinds import Predictions

SAMPLE_SIZE = 32


class CorpusIdentity(StrictModel):
    """Tells whether two runs have the same data, revisions of one corpus, or different corpora."""

    options: dict[str, JsonValue]
    """How the corpus was read and evaluated: the options that differ from their defaults."""
    digests: dict[str, str]
    """A hash of each aspect of the content, such as `labels` or `audio`, that the run knows."""
    samples: list[list[str]] = []
    """For each pooled or test corpus, its `SAMPLE_SIZE` smallest item hashes: a MinHash sketch."""

    @classmethod
    def from_corpus(cls, corpus: Corpus, protocol: EvaluationProtocol) -> Self:
        """Identify a prepared corpus that still has its test labels."""
        digests = {
            "instances": hash_values(
                [(normalize_name(item.name), item.partition) for item in corpus.items]
            ),
            "labels": _hash_labels(corpus.part("train", "devel").labels),
            "turns": hash_values([item.turns for item in corpus.items]),
        }
        if (test_labels := corpus.part("test").labels).names:
            digests["test labels"] = _hash_labels(test_labels)
        if protocol.folds:
            digests["folds"] = hash_values([*protocol.folds.values()])
        samples = [
            nsmallest(
                SAMPLE_SIZE, {(i.audio_hash or hash_values(i.local_name))[:8] for i in source_items}
            )
            for source_items in split_by_source(corpus.items)
        ]
        options = get_identity_options(corpus.manifest, protocol.cv, len(corpus.sources))
        return cls(options=options, digests=digests, samples=samples)

    def find_differences(self, other: Self) -> list[str]:
        """Return the aspects that both identities have a hash of, and in which they differ."""
        return find_changed_digests(self.digests, other.digests)

    def is_same_corpus(self, other: Self) -> bool:
        """Whether both have equal options and mostly the same items, if perhaps other labels."""
        if self.options != other.options:
            return False
        return not other.samples or all(
            any(_estimate_overlap(sample, candidate) >= 0.5 for candidate in other.samples)
            for sample in self.samples
        )


def find_changed_digests(first: Mapping[str, str], second: Mapping[str, str]) -> list[str]:
    """Return the keys that both mappings have, with different hashes."""
    return [key for key, digest in first.items() if second.get(key, digest) != digest]


def get_identity_options(
    manifest: Manifest, cv: str | None, source_count: int
) -> dict[str, JsonValue]:
    """Return the reading and evaluation options that make another corpus of the same files."""
    options = manifest.model_dump(
        mode="json", include={"task", "table", *READING_KEYS}, exclude_defaults=True
    )
    return options | {
        key: value for key, value in {"cv": cv, "corpora": source_count}.items() if value
    }


def _estimate_overlap(first: list[str], second: list[str]) -> float:
    """Estimate, from two sorted sketches, the share of the smaller set that the other contains."""
    limits = [sample[-1] for sample in (first, second) if len(sample) == SAMPLE_SIZE]
    sets = [
        {key for key in sample if key <= min(limits, default=key)} for sample in (first, second)
    ]
    return len(sets[0] & sets[1]) / max(min(map(len, sets)), 1)


def _hash_labels(labels: Predictions) -> str:
    arrays = labels.with_targets(sorted(labels.targets)).to_arrays()
    return hash_values({key: array for key, array in arrays.items() if key != "names"})
