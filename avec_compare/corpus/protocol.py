"""The evaluation protocol: what is held out, in which folds and groups. It is decided once."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from avec_compare.corpus import splits, validation
from avec_compare.corpus.corpus import PARTITIONS, Corpus, Item, Partition
from avec_compare.corpus.groups import add_estimated_speakers, assign_groups
from avec_compare.io.audio_info import require_readable
from avec_compare.io.tables import normalize_column_name
from avec_compare.io.validation import StrictModel
from avec_compare.support.messages import InputError, format_list, log

type Separation = Literal[
    "speaker-independent", "estimated speakers", "speakers unknown", "speaker-dependent"
]
"""How the speakers of held-out items are kept apart from those of training."""

CAVEATS: dict[Separation, str] = {
    "estimated speakers": "no speakers are given, so the split is by clusters of similar voices",
    "speakers unknown": "no speakers are given, so the partitions may share some",
    "speaker-dependent": "training may include the scored speakers, so new ones will score lower",
}
"""What each separation means for a score, from the mildest. Tables show the key beside it."""


class EvaluationProtocol(StrictModel):
    """Each instance's partition, subset, fold and group. Mappings are keyed by instance name."""

    cv: str | None = None
    """With cross-validation, the devel partition is all of the folds."""
    partitions: dict[str, Partition]
    """The partition of every instance."""
    subsets: dict[str, str] = {}
    """For predicted instances: the part of a partition that is scored by itself."""
    folds: dict[str, str] = {}
    """With cross-validation: the fold that holds each instance out."""
    groups: dict[str, str] = {}
    """For predicted instances: the units that fusion folds keep together."""
    speakers: dict[str, str] = {}
    """The known speakers."""
    estimated_speakers: dict[str, str] = {}
    """For predicted instances without a known speaker: the voice cluster."""
    separation: dict[Partition, Separation] = {}
    """For devel and test."""
    subset_classes: dict[str, list[str]] = {}
    """For each held-out corpus that lacks some of the trained classes, the classes that it has."""

    def get_separation(self, partition: str) -> Separation:
        """Return the separation of `partition`; for any name but `test`, that of devel."""
        return self.separation[
            "test" if partition == "test" and "test" in self.separation else "devel"
        ]

    @classmethod
    def from_corpus(cls, planned: Corpus, original: Corpus, cv: str | None) -> EvaluationProtocol:
        """Record the result `planned` of `plan_evaluation` for the corpus `original` and `cv`."""
        partitions: dict[str, Partition] = {
            item.name: "devel" if item.fold else item.partition or "train" for item in planned.items
        }
        predicted = [item for item in planned.items if partitions[item.name] != "train"]
        ranks = {
            group: str(rank) for rank, group in enumerate(sorted({i.group for i in predicted}))
        }
        scored_partitions = [name for name in PARTITIONS[1:] if name in partitions.values()]
        return cls.model_construct(
            cv=cv,
            partitions=partitions,
            subsets={item.name: item.subset for item in predicted if item.subset},
            folds={item.name: item.fold for item in predicted if item.fold},
            groups={item.name: ranks[item.group] for item in predicted},
            speakers={item.name: item.speaker for item in planned.items if item.speaker},
            estimated_speakers={
                item.name: item.estimated_speaker for item in predicted if item.estimated_speaker
            },
            separation={
                partition: _classify_separation(planned, original, cv, partitions, partition)
                for partition in scored_partitions
            },
            subset_classes=_find_subset_classes(planned),
        )


def prepare_corpus(
    corpus: Corpus, *, cv: str | None = None, allow_overlap: bool = False, jobs: int | None = None
) -> Corpus:
    """Probe a corpus's audio, plan its evaluation, and raise `InputError` for its errors.

    `allow_overlap` accepts speakers and audio that partitions or folds share.
    """
    corpus, audio_info = validation.probe_audio(corpus, jobs)
    require_readable(audio_info.values())
    if time_errors := list(validation.find_time_errors(corpus, audio_info)):
        raise InputError("\n".join(time_errors))
    corpus = plan_evaluation(corpus, cv, jobs)
    overlaps = [
        *validation.find_overlaps(corpus.items, by_fold=True),
        *validation.find_overlaps(corpus.items),
    ]
    if overlaps and not allow_overlap:
        hint = "That inflates scores. If it is intended, pass --allow-overlap."
        raise InputError("\n".join([*overlaps[:10], hint]))
    return _check_fold_classes(corpus, cv) if cv else corpus


def plan_evaluation(corpus: Corpus, cv: str | None = None, jobs: int | None = None) -> Corpus:
    """Return a probed corpus with each item's group, partition, subset and, with `cv`, fold.

    With `cv`, all but a stated test partition is split anew. Speakers are estimated for the clips
    that must be split and have none.
    """
    if cv is not None:
        corpus = corpus.take(
            item if item.partition == "test" else replace(item, partition="train", subset="")
            for item in corpus.items
        )
    clustered = corpus
    if corpus.kind.instance_type == "clip":
        min_count = max(int(cv) if cv and cv.isdecimal() else 0, splits.MIN_GROUPS_FOR_TEST)
        clustered = add_estimated_speakers(
            corpus, splits.find_unsplit_items(corpus), min_count, jobs
        )
    planned = _split_by_groups(clustered, cv)
    if clustered is not corpus and _is_major_class_untrained(planned, cv):
        log.warning("The clusters of similar voices follow the classes, so they are not used.")
        planned = _split_by_groups(corpus, cv)
    corpus = planned
    if len({item.source for item in corpus.items if item.partition != "test"}) > 1:
        # A score across corpora would reward telling the corpora apart.
        corpus = corpus.take(replace(item, subset=item.source) for item in corpus.items)
    return corpus.reweight_raters()


def _split_by_groups(corpus: Corpus, cv: str | None) -> Corpus:
    corpus = assign_groups(corpus)
    return splits.assign_partitions(splits.assign_cv_folds(corpus, cv) if cv else corpus)


def _exclude_fold(corpus: Corpus, fold: str) -> Corpus:
    """Return the items of all folds but `fold`: those that its model learns from."""
    return corpus.take(item for item in corpus.items if item.fold not in (fold, ""))


def _is_major_class_untrained(corpus: Corpus, cv: str | None) -> bool:
    """Whether the split, or a fold made from groups, trains on no clip of a major class.

    A major class has at least half of the average class's clips. Clusters that hold all of one out
    have separated the class and not a voice, as happens with sounds other than speech.
    """
    if corpus.kind.has_dimensions:
        return False
    trainings = [corpus.part("train")]
    if cv and not splits.get_fold_column(corpus, cv):
        trainings = [_exclude_fold(corpus, fold) for fold in splits.list_fold_names(corpus)]
    clustered = corpus.take(item for item in corpus.items if item.estimated_speaker)
    counts = dict(zip(clustered.labels.targets, clustered.labels.values.sum(axis=0), strict=True))
    return any(
        counts[name] >= 0.5 * len(clustered.items) / len(counts)
        for training in trainings
        for name in validation.find_untrained_classes(training, clustered)
    )


def _check_fold_classes(corpus: Corpus, cv: str) -> Corpus:
    """Refuse a class that one fold has alone; if folds are corpora, leave its clips unscored."""
    unscored_names: set[str] = set()
    for fold in sorted(splits.list_fold_names(corpus)):
        held_out = corpus.take(item for item in corpus.items if item.fold == fold)
        training = _exclude_fold(corpus, fold)
        if not (classes := validation.find_untrained_classes(training, held_out)):
            continue
        trained = [name for name in corpus.labels.targets if name not in classes]
        is_testable = held_out.labels.with_targets(trained).values.any(axis=1)
        if normalize_column_name(cv) != "corpus" or not is_testable.any():
            raise InputError(
                f"--cv {cv}: only fold {fold} has clips of {format_list(classes)}, so its model "
                "cannot predict that. Leave the class out with --classes, or merge it with --map."
            )
        log.warning("Not testing on %s, which only %s has.", format_list(classes), fold)
        names = held_out.labels.names
        unscored_names.update(n for n, ok in zip(names, is_testable, strict=True) if not ok)
    return replace(corpus, unscored_names=corpus.unscored_names | unscored_names)


def _classify_separation(
    planned: Corpus,
    original: Corpus,
    cv: str | None,
    partitions: dict[str, Partition],
    partition: str,
) -> Separation:
    """Return the weakest separation from training of any item of `partition`."""
    is_folded = cv is not None and partition == "devel"
    compared = [i for i in planned.items if partition == "test" or i.partition != "test"]
    if partition == "test":  # an overlap between train and devel does not concern test
        compared = [i if i.partition == "test" else replace(i, partition="train") for i in compared]
    if any(validation.find_overlaps(compared, by_fold=is_folded)):
        return "speaker-dependent"
    held_out_sources = _find_held_out_sources(planned.items)
    anonymous = [
        item
        for item in planned.items
        if partitions[item.name] == partition
        and not item.speaker
        and item.source not in held_out_sources
    ]
    if not anonymous:
        return "speaker-independent"
    if is_folded:
        was_split = splits.get_fold_column(planned, str(cv)) is None
    else:
        unsplit_names = {item.name for item in splits.find_unsplit_items(original)}
        was_split = any(item.name in unsplit_names for item in anonymous)
    if not was_split:
        is_organizers_split = planned.manifest.submission and not is_folded
        return "speaker-independent" if is_organizers_split else "speakers unknown"
    if planned.kind.instance_type != "clip":
        return "speakers unknown"
    is_clustered = all(item.estimated_speaker for item in anonymous)
    return "estimated speakers" if is_clustered else "speaker-dependent"


def _find_held_out_sources(items: Sequence[Item]) -> set[str]:
    """Return the pooled corpora that are held out whole: as a test corpus, or as one fold."""
    folds_by_source: dict[str, set[str]] = defaultdict(set)
    for item in items:
        if item.partition != "test":
            folds_by_source[item.source].add(item.fold)
    test_sources = {item.source for item in items} - folds_by_source.keys()
    fold_sources = {source for source, folds in folds_by_source.items() if folds == {source}}
    return (test_sources | fold_sources) - {""}


def _find_subset_classes(corpus: Corpus) -> dict[str, list[str]]:
    """Return the classes of each held-out corpus that has at least two, but not all of them."""
    if corpus.kind.has_dimensions:
        return {}
    subset_classes = {}
    for source in sorted(_find_held_out_sources(corpus.items)):
        labels = corpus.take(i for i in corpus.items if i.source == source).drop_unscored().labels
        counts = zip(labels.targets, labels.values.sum(axis=0), strict=True)
        classes = [name for name, count in counts if count]
        if 1 < len(classes) < len(labels.targets):
            subset_classes[source] = classes
    return subset_classes
