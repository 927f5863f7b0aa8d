"""The `check` command's summary of a corpus, with its errors and notices."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import cast

import numpy as np

from avec_compare.corpus import validation
from avec_compare.corpus.corpus import PARTITIONS, Corpus, Item
from avec_compare.corpus.manifest import Manifest
from avec_compare.corpus.protocol import CAVEATS, EvaluationProtocol, plan_evaluation
from avec_compare.io.audio_info import AudioInfo
from avec_compare.io.files import list_directory
from avec_compare.io.tables import list_table_files
from avec_compare.kinds import ClassScores
from avec_compare.support.messages import InputError, format_list

MIN_IMBALANCE_RATIO = 3
"""The ratio of the largest to the smallest class from which a partition gets a notice."""
MAX_DURATION_MISMATCH = 2
"""Seconds by which contours and their audio may differ in length without a notice."""


@dataclass(frozen=True)
class PartitionSummary:
    """The size of one partition or subset. `classes` has the clip count of each class."""

    name: str
    """The partition or subset."""
    instance_count: int
    """The number of clips or recordings."""
    minutes: float
    """The total duration of their audio."""
    speaker_count: int
    """The number of known speakers."""
    class_counts: dict[str, int]
    """The number of clips of each class; empty without class labels."""


@dataclass
class Findings:
    """The result of `check`: a summary of each partition, and the problems found."""

    partitions: list[PartitionSummary]
    """A summary of each partition or subset."""
    table_directories: list[str]
    """The names of the corpus's subdirectories that contain tables."""
    errors: list[str] = field(default_factory=list)
    """Problems that stop training or make its scores wrong."""
    notices: list[str] = field(default_factory=list)
    """Observations that do not stop training."""
    roles: dict[str, str] = field(default_factory=dict)
    """The source of each role: a column name or a part of the path."""
    agreement: list[str] = field(default_factory=list)
    """A sentence on inter-rater agreement for each dimension."""
    split_notice: str = ""
    """Which partitions `train` would make, if the corpus does not state them."""


def check(corpus: Corpus, *, jobs: int | None = None) -> Findings:
    """Read all of a corpus's audio, split it as `train` would, and compare its partitions.

    Args:
        corpus: The result of `load_corpus`.
        jobs: The number of processes that read audio; by default, one for each core.
    """
    corpus, audio_info = validation.probe_audio(corpus, jobs)
    findings = Findings(
        partitions=[],
        table_directories=[
            entry.name for entry in list_directory(corpus.manifest.root) if list_table_files(entry)
        ],
        roles=dict(corpus.roles),
        agreement=list(_describe_agreement(corpus)),
    )
    corpus = _check_split(corpus, findings, jobs)
    findings.partitions += _summarize_partitions(corpus, audio_info)
    findings.errors += dict.fromkeys(info.error for info in audio_info.values() if info.error)
    findings.errors += validation.find_time_errors(corpus, audio_info)
    findings.errors += validation.find_overlaps(corpus.items)
    if not audio_info:
        _report_missing_audio(corpus.manifest, findings)
    findings.notices += _describe_audio_defects(audio_info)
    copy_sets = validation.find_copies(corpus.items)
    findings.notices += validation.describe_copies(
        [copies for copies in copy_sets if len({item.partition for item in copies}) == 1]
    )
    if corpus.kind.has_dimensions:
        findings.notices += _describe_value_defects(corpus)
    else:
        findings.notices += _describe_class_imbalance(findings.partitions)
    if corpus.kind.instance_type == "recording":
        findings.notices += _describe_contour_defects(corpus, audio_info)
    return findings


def _check_split(corpus: Corpus, findings: Findings, jobs: int | None) -> Corpus:
    """Return `corpus` split as `train` would split it, if possible, and extend `findings`."""
    try:
        planned = plan_evaluation(corpus, jobs=jobs)
    except InputError as error:
        findings.notices.append(
            f"It can be tested on, but not trained on by itself: {error.command_line_message}"
        )
        return corpus
    separation = EvaluationProtocol.from_corpus(planned, corpus, None).separation["devel"]
    if separation in CAVEATS:
        findings.notices.append(f'Scores will be marked "{separation}": {CAVEATS[separation]}.')
    findings.errors += _find_class_errors(planned)
    new_partitions = {
        planned_item.partition
        for planned_item, item in zip(planned.items, corpus.items, strict=True)
        if planned_item.partition != item.partition
    }
    if new_partitions:
        names = format_list(partition for partition in PARTITIONS if partition in new_partitions)
        findings.split_notice = (
            f"The corpus does not state {names}: this is the split that train makes."
        )
    return planned


def _report_missing_audio(manifest: Manifest, findings: Findings) -> None:
    """Add a notice to `findings` if feature tables can replace the audio, and else an error."""
    label_paths = (*manifest.table, manifest.labels, manifest.turns)
    label_directories = {path.split("/")[0] for path in label_paths}
    has_feature_tables = bool(set(findings.table_directories) - label_directories)
    messages = findings.notices if has_feature_tables else findings.errors
    messages.append(
        f"There is no audio in {manifest.root / manifest.audio}, so only tables of features can "
        "be used: --features FILE or package:NAME."
    )


def _find_class_errors(corpus: Corpus) -> Iterator[str]:
    """Yield a message if a scored class has no training clip."""
    if classes := validation.find_untrained_classes(corpus.part("train"), corpus):
        yield (
            f"train has no clip of {format_list(classes)}, so a model cannot learn to predict "
            "that. "
            "Leave the class out with --classes, merge it with --map, or state other partitions."
        )


def _describe_agreement(corpus: Corpus) -> Iterator[str]:
    """Yield a sentence on inter-rater agreement for each source corpus and dimension."""
    metric = corpus.metric
    unit = " %" if metric.display_scale == 100 else ""
    for ratings in corpus.ratings:
        source = ratings.template.names[0].partition("/")[0] if corpus.sources else ""
        raters = f"Raters of {source}" if source else "Raters"
        for agreement in ratings.measure_agreement(metric):
            subject = f"{raters} on {agreement.dimension}" if agreement.dimension else raters
            yield (
                f"{subject}: one against the others scores {metric.display_name} "
                f"{metric.format_score(agreement.ceiling)}{unit}, the ceiling to read a score "
                f"against; Krippendorff's alpha is {agreement.alpha:.3f}."
            )


def _get_part_name(item: Item) -> str:
    """Return the name of the row that counts `item`: its subset, its partition, or both."""
    if item.source and item.subset and item.partition != "test":
        return f"{item.subset} {item.partition}"
    return item.subset or item.partition or "all"


def _summarize_partitions(
    corpus: Corpus, audio_info: Mapping[str, AudioInfo]
) -> Iterator[PartitionSummary]:
    """Yield a summary of each partition or subset, in the order train, devel, test."""
    class_by_name = {} if corpus.kind.has_dimensions else cast(ClassScores, corpus.labels).labels
    items_by_part: dict[tuple[int, str], list[Item]] = {}
    for item in corpus.items:
        rank = [*PARTITIONS, None].index(item.partition)
        items_by_part.setdefault((rank, _get_part_name(item)), []).append(item)
    for (_, part_name), items in sorted(items_by_part.items()):
        names = [item.name for item in items]
        counts = Counter(class_by_name[name] for name in names if name in class_by_name)
        yield PartitionSummary(
            name=part_name,
            instance_count=len(items),
            minutes=sum(audio_info[name].duration for name in names if name in audio_info) / 60,
            speaker_count=len({item.speaker for item in items} - {None}),
            class_counts={label: counts[label] for label in corpus.labels.targets}
            if counts
            else {},
        )


def _describe_audio_defects(audio_info: Mapping[str, AudioInfo]) -> Iterator[str]:
    """Yield a notice for each kind of defect, with the instances that have it."""
    names_by_warning: dict[str, list[str]] = {}
    for name, info in audio_info.items():
        if info.warning:
            names_by_warning.setdefault(info.warning, []).append(name)
    for warning, names in names_by_warning.items():
        yield f"{format_list(names)}: {warning}."


def _describe_class_imbalance(parts: Sequence[PartitionSummary]) -> Iterator[str]:
    """Yield a notice for each partition with a nearly empty class or with imbalanced classes."""
    for part in parts:
        if not part.class_counts:
            continue
        rare_classes = [
            f"{name} ({count})" for name, count in part.class_counts.items() if count < 2
        ]
        if rare_classes:
            yield f"{part.name} has fewer than 2 clips of {format_list(rare_classes)}."
            continue
        ratio = max(part.class_counts.values()) / min(part.class_counts.values())
        if ratio >= MIN_IMBALANCE_RATIO:
            yield f"{part.name} is imbalanced: its largest class is {ratio:.1f} times its smallest."


def _describe_value_defects(corpus: Corpus) -> Iterator[str]:
    """Yield a notice for each dimension whose labels are constant or partly missing."""
    for dimension, values in zip(corpus.labels.targets, corpus.labels.values.T, strict=True):
        rated_values = values[~np.isnan(values)]
        if len(np.unique(rated_values)) < 2:
            yield f"The labels of {dimension} are constant."
        if missing_count := len(values) - len(rated_values):
            yield f"{missing_count:,} of {len(values):,} values of {dimension} are missing."


def _describe_contour_defects(corpus: Corpus, audio_info: Mapping[str, AudioInfo]) -> Iterator[str]:
    """Yield notices about missing turns, and about contours whose length is not their audio's."""
    if all(item.turns is None for item in corpus.items):
        yield "There are no turns, so models cannot tell the subject from the partner."
    durations = {name: info.duration for name, info in audio_info.items() if not info.error}
    mismatched_names = [
        name
        for name, end in corpus.labels.end_times.items()
        if abs(durations.get(name, end) - end) > MAX_DURATION_MISMATCH
    ]
    if mismatched_names:
        yield (
            f"{format_list(mismatched_names)}: the labels and the audio differ in length by over "
            f"{MAX_DURATION_MISMATCH} s."
        )
