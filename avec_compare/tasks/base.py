"""The base class of tasks, and the records that its methods exchange."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from avec_compare.corpus.corpus import Corpus, Partition
from avec_compare.corpus.label_files import LabelFile, read_labels
from avec_compare.corpus.manifest import Manifest
from avec_compare.corpus.reading import read_corpus
from avec_compare.evaluation.metrics import Metric
from avec_compare.io.columns import LabelRole
from avec_compare.io.files import write_text
from avec_compare.io.names import require_same_instances
from avec_compare.io.tables import format_csv
from avec_compare.kinds import ClipValues, Predictions, PredictionType
from avec_compare.support.messages import InputError, format_list, log

_MAX_TEAM_SLUG_LENGTH = 60


class InstanceLocation(NamedTuple):
    """The fields of an `Item` that a challenge encodes in the instance's name."""

    partition: Partition | None = None
    subset: str = ""
    domain: str = ""


class SubmissionRequirements(NamedTuple):
    """What a valid submission must contain. An empty field is unknown, and is not checked."""

    durations: Mapping[str, float] | None = None
    """Each test instance's duration in seconds (0 if unknown), in submission order."""
    targets: tuple[str, ...] = ()
    """The classes or dimensions."""
    format: str | None = None
    """The submission format of the package, or the one that was just written."""
    metadata_columns: Mapping[str, Mapping[str, str]] = {}
    """The corpus's metadata, by column name and then by instance name."""


class TableHeader(NamedTuple):
    """The header of the first table of some predictions or gold labels, to detect their task."""

    path: Path
    column_names: frozenset[str]
    """The cells of the table's first line, normalized by `heading`."""


@dataclass(frozen=True)
class SubmissionInfo:
    """The corpus, team, trial number and format of a submission that is being written."""

    manifest: Manifest
    team: str
    trial: int
    format: str
    metadata_columns: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """The corpus's metadata, by column name and then by instance name."""

    @property
    def team_slug(self) -> str:
        """The words of the team's name joined by hyphens, for use in a file name."""
        return "-".join(re.findall(r"[^\W_]+", self.team))[:_MAX_TEAM_SLUG_LENGTH] or "team"


def make_empty_values(*dimensions: str) -> ClipValues:
    """Return values without instances. As a reader's counterpart, they make it read values."""
    return ClipValues((), dimensions, np.empty((0, len(dimensions))))


def narrow_predictions[P: Predictions](predictions: Predictions, prediction_type: type[P]) -> P:
    """Return `predictions` typed as `prediction_type`, or raise `TypeError` if they are not."""
    if not isinstance(predictions, prediction_type):
        raise TypeError(f"Expected {prediction_type.__name__}, not {type(predictions).__name__}.")
    return predictions


def warn_of_missing_targets(targets: Sequence[str], expected: SubmissionRequirements) -> None:
    """Log a warning if a submission's `targets` omit any of the expected targets."""
    if missing_targets := [name for name in expected.targets if name not in targets]:
        log.warning("The submission has no predictions for %s.", format_list(missing_targets))


class Task:
    """A challenge's package layout, prediction type, metric, submission formats and trial limit.

    A subclass sets `name` and `kind`, and overrides whatever differs from a plain CSV table.
    """

    name: str
    """Its name on the command line."""
    kind: PredictionType
    """The type of the predictions."""

    default_model: str | None = None
    """The default model's name; None for that of the prediction type."""
    metrics: tuple[str, ...] = ()
    """The metrics to show, the official one first; empty for those of the prediction type."""
    formats: tuple[str, ...] = ("csv",)
    """The submission formats. The first is the default if the manifest names none."""
    targets: tuple[str, ...] = ()
    """The challenge's classes or dimensions, for files that are read without its package."""
    max_trials: int | None = None
    """The number of submissions that the organisers allow; None for no limit."""
    layouts: tuple[Manifest, ...] = ()
    """The package layouts to recognise, in addition to those in `data_manifests/`."""
    directory_name = ""
    """The default name of the package's directory."""
    is_general = False
    """Whether the task also accepts any corpus of its prediction type that is no package."""
    track_names: tuple[str, ...] = ()
    """The tasks that the user may select instead for one of this task's packages."""
    extra_prediction_types: tuple[PredictionType, ...] = ()
    """The other prediction types that its packages have labels for, outside the challenge."""
    layout_description = ""
    """For `avec-compare tasks`: a package's files, with the confidence in each fact."""
    submission_description = "the table that predict writes"
    """For `avec-compare tasks`: a submission's files, with the confidence in each fact."""
    metric_confidence = ""
    """The confidence that the first metric is the official one: sure, likely or assumed."""

    def read_corpus(self, manifest: Manifest, prediction_type: PredictionType) -> Corpus:
        """Read the corpus that `manifest` describes, with labels of `prediction_type`."""
        return read_corpus(manifest, prediction_type)

    def parse_instance_name(self, name: str) -> InstanceLocation | None:
        """Return the partition, subset and domain that an instance's name encodes.

        Return None if `name` does not follow the challenge's naming scheme.
        """
        return None

    def assign_locations(self, corpus: Corpus) -> Corpus:
        """Return `corpus` with the partition, subset and domain that each item's name encodes.

        An item that the corpus assigns to a different partition is unchanged.
        """
        items = []
        for item in corpus.items:
            location = self.parse_instance_name(item.name)
            if location and item.partition in (None, location.partition):
                item = replace(
                    item,
                    partition=location.partition,
                    subset=location.subset,
                    domain=location.domain,
                )
            items.append(item)
        return replace(corpus, items=tuple(items))

    def matches_labels(self, labels: Predictions) -> bool:
        """Return whether gold labels or predictions without a manifest belong to this challenge.

        They must have its prediction type, its naming scheme, and one of its `targets` if it
        declares any.
        """
        if labels.type_name != self.kind.type_name:
            return False
        task_targets = set(map(str.casefold, self.targets))
        if task_targets and task_targets.isdisjoint(map(str.casefold, labels.targets)):
            return False
        return all(map(self.parse_instance_name, labels.names))

    def matches_table(self, header: TableHeader, counterpart: Predictions | None) -> bool:
        """Return whether a table's path and header show a format specific to this challenge.

        `counterpart` is as for `read_label_file`.
        """
        return False

    def read_label_file(
        self, path: Path, label_role: LabelRole, options: Manifest, counterpart: Predictions | None
    ) -> LabelFile:
        """Read predictions or gold labels without the package.

        Args:
            path: A table, or a directory of tables.
            label_role: Whether to read the predictions or the gold labels.
            options: The manifest keys that describe the tables, such as `columns` and `map`.
            counterpart: The gold labels for these predictions or the reverse, if already read.
        """
        return read_labels(path, label_role, options, counterpart)

    def infer_gold_options(self, predictions: Predictions) -> dict[str, Any]:
        """Return the keyword arguments of `load_corpus` that read gold labels for `predictions`."""
        return {}

    def list_metrics(self, primary_metric: str) -> list[Metric]:
        """Return the metric named `primary_metric`, unless that is empty, then the task's others.

        Of several metrics with the same `key`, such as variants of CCC, only the first is listed.
        """
        metric_by_key: dict[str, Metric] = {}
        for name in filter(
            None, [primary_metric, *(self.metrics or self.kind.default_metric_names)]
        ):
            metric = self.kind.get_metric(name)
            metric_by_key.setdefault(metric.json_key, metric)
        return list(metric_by_key.values())

    def reports_pooled_score(self, partition: str) -> bool:
        """Return whether the organisers also report one score over all subsets of `partition`."""
        return False

    def get_package_name(self, manifest: Manifest) -> str:
        """Return the package name under which the trials for a corpus are logged and counted."""
        return manifest.name

    def select_submission_names(
        self, test_names: Sequence[str], subsets: Mapping[str, str]
    ) -> list[str]:
        """Return those of `test_names` that a submission contains, in submission order.

        `subsets` maps instance names to their subsets.
        """
        return list(test_names)

    def require_submission_names(
        self, test_names: Sequence[str], subsets: Mapping[str, str]
    ) -> list[str]:
        """Return the test names that a submission contains, or raise `InputError` if none."""
        if submission_names := self.select_submission_names(test_names, subsets):
            return submission_names
        other_subsets = format_list(
            sorted({subsets[name] for name in test_names if name in subsets})
        )
        raise InputError(
            f"The corpus lacks the test set of the task {self.name}, so there is nothing to "
            f"submit. To score {other_subsets or 'a run'}, pass the corpus to score as the gold "
            "labels."
        )

    def get_submission_stem(self, submission_info: SubmissionInfo) -> str:
        """Return the name of a submission's file or archive, without the suffix."""
        package_name = re.sub(r"[^\w+-]", "_", self.get_package_name(submission_info.manifest))
        return f"{package_name}.test.{submission_info.team_slug}_{submission_info.trial}"

    def postprocess[P: Predictions](self, predictions: P) -> P:
        """Return `predictions` as a submission contains them, such as clipped to the rating scale.

        Runs are scored after this step, so a run and its submission have the same score.
        """
        return predictions

    def write_submission(
        self, predictions: Predictions, directory: Path, submission_info: SubmissionInfo
    ) -> None:
        """Write test predictions, of the task's type, as a submission in the new `directory`."""
        header, rows = predictions.to_table()
        write_text(
            directory / f"{self.get_submission_stem(submission_info)}.csv",
            format_csv([header, *rows]),
        )

    def validate_submission(self, path: Path, expected: SubmissionRequirements) -> str:
        """Return a one-line summary of the submission at `path`; raise `InputError` if invalid."""
        predictions = self.read_submission(path, expected)
        require_same_instances(
            predictions.names, list(expected.durations or predictions.names), path
        )
        unknown_targets = [name for name in predictions.targets if name not in expected.targets]
        if expected.targets and unknown_targets:
            raise InputError(
                f"{path}: has predictions for {format_list(unknown_targets)}, but the corpus's "
                f"targets are {format_list(expected.targets)}."
            )
        warn_of_missing_targets(predictions.targets, expected)
        instance_count = len(predictions.names)
        targets = format_list(predictions.targets)
        return f"{instance_count:,} {predictions.instance_type}s with {targets}"

    def read_submission(self, path: Path, expected: SubmissionRequirements) -> Predictions:
        """Read the predictions of the submission at `path`."""
        options = Manifest(name=path.name)
        return self.read_label_file(path, "predictions", options, None).corpus.labels

    def infer_test_names(self, names: Sequence[str]) -> list[str]:
        """Return the test names that a submission with `names` must have, without the corpus."""
        return list(names)
