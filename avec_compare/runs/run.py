"""A run, made of a record, predictions and model weights, and its storage in a directory.

The directory has `run.json` and the one archive of arrays that it names. The archive is written
first and `run.json` is replaced last, so a directory always holds the old run, the new one or none.
"""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from avec_compare.corpus.corpus import Partition
from avec_compare.corpus.protocol import EvaluationProtocol
from avec_compare.evaluation.metrics import Metric
from avec_compare.io.arrays import (
    ARCHIVE_ERRORS,
    Array,
    Arrays,
    add_key_prefix,
    extract_by_key_prefix,
    read_prefixed_arrays,
    write_arrays,
)
from avec_compare.io.files import PARTIAL_SUFFIX, hash_values, list_directory, write_text
from avec_compare.kinds import PREDICTION_TYPES, Predictions, PredictionType
from avec_compare.runs.migration import migrate_record
from avec_compare.runs.record import ARCHIVE_NAME_PATTERN, CURRENT_FORMAT, RunRecord
from avec_compare.support.messages import InputError
from avec_compare.tasks import get_corpus_task
from avec_compare.tasks.base import Task

RECORD_FILE_NAME = "run.json"


class InnerDevel(NamedTuple):
    """The devel set within one fold of a cross-validation, which excludes that fold."""

    predictions: Predictions
    """From the fold's model before its refit."""
    labels: Predictions
    """With any rater weights from the fold's training items alone."""


@dataclass(frozen=True, eq=False)
class Run:
    """A trained, fused or imported system with its predictions."""

    record: RunRecord
    """The content of `run.json`."""
    predictions: dict[Partition, Predictions]
    """For devel and, if the corpus has one, test."""
    labels: Predictions
    """The devel labels."""
    test_labels: Predictions | None = None
    """The labels of the corpora that were given as `--test`."""
    read_weights: Callable[[str], Arrays] = field(default=lambda prefix: {})
    """Reads a predictor's arrays, given the key prefix in its `SystemRecord`."""
    directory: Path | None = None
    """The run directory; None until the run is saved."""
    read_inner_devels: Callable[[], dict[str, InnerDevel]] = dict
    """Reads each fold's inner devel set, on which a fusion learns that fold's weights."""

    def __repr__(self) -> str:
        return f"<Run {self.name}>"

    @property
    def name(self) -> str:
        """The name of the run directory or, before saving, of the system."""
        return self.directory.resolve().name if self.directory else self.record.system.name

    @property
    def label(self) -> str:
        """The display name: that of the directory if the user chose it, else the system's label."""
        system = self.record.system
        return system.label if self.name == system.name and system.label else self.name

    @property
    def kind(self) -> PredictionType:
        """The class of its predictions: `ClassScores`, `ClipValues` or `Contours`."""
        return type(self.labels)

    @property
    def task_name(self) -> str:
        """The name of the task, such as `ces` or `classes`."""
        return self.record.data.manifest.task

    @property
    def task(self) -> Task:
        """The task whose metrics, postprocessing and submission formats apply."""
        return get_corpus_task(self.record.data.manifest, self.kind)

    @property
    def metric(self) -> Metric:
        """The metric by which its hyperparameters were selected."""
        return self.kind.get_metric(self.record.data.manifest.metric)

    @property
    def targets(self) -> tuple[str, ...]:
        """The classes or dimensions that the run predicts."""
        return self.predictions["devel"].targets

    @property
    def protocol(self) -> EvaluationProtocol:
        """The partitions, folds and groups that it was evaluated with."""
        return self.record.data.protocol

    @property
    def devel_score(self) -> float:
        """Its metric on devel or the held-out folds, averaged over subsets and dimensions."""
        return self._compute_score("devel", self.labels)

    def get_scored_predictions(self, partition: Partition) -> Predictions:
        """Return a partition's predictions as they are scored and submitted.

        The task's postprocessing applies, and a held-out corpus gets only the classes that it has.
        """
        predictions = self.task.postprocess(self.predictions[partition])
        subset_classes, subsets = self.protocol.subset_classes, self.protocol.subsets
        if not subset_classes:
            return predictions
        masks = {
            subset: np.isin(predictions.targets, classes)
            for subset, classes in subset_classes.items()
        }
        unmasked = np.ones(len(predictions.targets), bool)
        scores = predictions.values * [
            masks.get(subsets.get(name, ""), unmasked) for name in predictions.names
        ]
        totals = scores.sum(axis=1, keepdims=True)
        # A hard label of a masked class has no alternative, and is kept.
        return predictions.with_values(
            np.divide(scores, totals, out=predictions.values.astype(float), where=totals > 0)
        )

    def with_scores(self) -> Run:
        """Return the run with its devel score, and that on any test corpora, in its record."""
        test_score = self._compute_score("test", self.test_labels) if self.test_labels else None
        return self.with_system_fields(devel=self.devel_score, test=test_score)

    def _compute_score(self, partition: Partition, labels: Predictions) -> float:
        """Return the run's metric on `partition`, averaged over subsets and dimensions."""
        predictions = self.get_scored_predictions(partition)
        return predictions.score(labels, self.metric, self.protocol.subsets)

    def with_system_fields(self, **fields: object) -> Run:
        """Return a copy with `fields` replaced in `record.system`, without validation."""
        return self.with_record_fields(system=self.record.system.model_copy(update=fields))

    def with_record_fields(self, **fields: object) -> Run:
        """Return a copy with `fields` replaced in `record`, without validation."""
        return replace(self, record=self.record.model_copy(update=fields))

    def write(self, directory: Path) -> Run:
        """Write the archive and `run.json` to `directory`, and return the run as it is stored.

        An earlier run's archive and temporary files are deleted. All other files are kept.
        """
        arrays = self._collect_arrays()
        run = self.with_record_fields(arrays=f"arrays-{hash_values(arrays)[:16]}.npz")
        write_arrays(directory / run.record.arrays, arrays)
        write_text(directory / RECORD_FILE_NAME, run.record.model_dump_json(indent=1) + "\n")
        for path in directory.iterdir():
            if is_run_file(path) and path.name != run.record.arrays:
                path.unlink()
        return replace(run, record=read_record(directory))

    def _collect_arrays(self) -> Arrays:
        """Return the run's labels, predictions and weights under their keys in the archive."""
        arrays: Arrays = {}
        labels_by_prefix = {"labels": self.labels, "test-labels": self.test_labels}
        inner_devels = self.read_inner_devels()
        if inner_devels:
            arrays["folds/names"] = np.array([*inner_devels], dtype=str)
        for index, inner_devel in enumerate(inner_devels.values()):
            labels_by_prefix[f"folds/{index}/devel"] = inner_devel.predictions
            labels_by_prefix[f"folds/{index}/labels"] = inner_devel.labels
        for prefix, predictions in (*labels_by_prefix.items(), *self.predictions.items()):
            if predictions is not None:
                arrays |= add_key_prefix(prefix, predictions.to_arrays())
        for prefix in {
            model.weights for model in self.record.system.iter_models() if model.weights
        }:
            arrays |= add_key_prefix(prefix, self.read_weights(prefix))
        return arrays


def compute_weights_prefix(arrays: Mapping[str, Array]) -> str:
    """Return the archive key prefix for a predictor's `arrays`. Equal arrays get the same one."""
    return f"weights/{hash_values(dict(arrays))[:16]}"


def is_run(path: Path) -> bool:
    """Return whether `path` is a directory that contains `run.json`."""
    return (path / RECORD_FILE_NAME).is_file()


def is_run_file(path: Path) -> bool:
    """Return whether `path` is a run's archive, or the temporary file of an interrupted write."""
    pattern = rf"{ARCHIVE_NAME_PATTERN}|\.[0-9a-f]{{32}}{re.escape(PARTIAL_SUFFIX)}"
    return bool(re.fullmatch(pattern, path.name)) and path.is_file()


def read_record(directory: Path) -> RunRecord:
    """Read `run.json` from `directory`, migrated to the current format.

    Raises:
        InputError: If the file is missing, damaged or of a newer format.
    """
    path = directory / RECORD_FILE_NAME
    if not path.is_file():
        reason = f"it has no {RECORD_FILE_NAME}" if directory.exists() else "no such directory"
        raise InputError(f"{directory} is not a run: {reason}.")
    try:
        content = json.loads(path.read_bytes())
        if content["format"] > CURRENT_FORMAT:
            raise InputError(
                f"{directory} has run format {content['format']}, and this release reads up to "
                f"{CURRENT_FORMAT}. Upgrade avec-compare."
            )
        content = migrate_record(content, path)
    except (*ARCHIVE_ERRORS, TypeError):
        raise InputError(f"{directory}: damaged, or not written by avec-compare.") from None
    return RunRecord.from_values(content, path)


class _ArchiveReader:
    """Reads parts of a saved run's archive on demand, and raises `InputError` if it is damaged."""

    def __init__(self, directory: Path, record: RunRecord) -> None:
        """Locate the archive that `record` names in `directory`, which must exist."""
        self._path = (directory / record.arrays).absolute()
        self._type_name = record.data.kind
        self._error_message = (
            f"{directory / record.arrays}: missing or damaged. Make the run again with --force."
        )
        if not self._path.is_file():
            raise InputError(self._error_message)

    def read(self, *prefixes: str) -> Arrays:
        """Return the arrays under `prefixes`, with their full keys."""
        path = self._path
        if not path.exists():
            # A later run may have moved this one to a backup. The archive's name is its hash.
            candidates = (sibling / path.name for sibling in list_directory(path.parent.parent))
            path = next(filter(Path.exists, candidates), path)
        try:
            return read_prefixed_arrays(path, *prefixes)
        except ARCHIVE_ERRORS:
            raise InputError(self._error_message) from None

    def parse_predictions(self, prefix: str, arrays: Arrays) -> Predictions:
        """Return the predictions or labels that are stored under `prefix` in `arrays`."""
        try:
            return PREDICTION_TYPES[self._type_name].from_arrays(
                extract_by_key_prefix(prefix, arrays)
            )
        except KeyError:
            raise InputError(self._error_message) from None

    def read_weights(self, prefix: str) -> Arrays:
        """Return the arrays of the predictor under `prefix`, without it in their keys."""
        return extract_by_key_prefix(prefix, self.read(prefix))

    def read_inner_devels(self) -> dict[str, InnerDevel]:
        """Return each cross-validation fold's inner devel set, by fold name."""
        arrays = self.read("folds")
        return {
            str(fold): InnerDevel(
                self.parse_predictions(f"folds/{index}/devel", arrays),
                self.parse_predictions(f"folds/{index}/labels", arrays),
            )
            for index, fold in enumerate(arrays.get("folds/names", ()))
        }


def load_run(run: Run | str | Path) -> Run:
    """Load a run from its directory.

    Only JSON and plain arrays are read, so no code in it can run. The weights are read when the
    run first predicts.

    Args:
        run: The directory. A `Run` is returned unchanged.
    """
    if isinstance(run, Run):
        return run
    if not isinstance(run, str | PathLike):
        raise InputError(f"Expected a run or its directory, not {type(run).__name__}.")
    directory = Path(run)
    record = read_record(directory)
    reader = _ArchiveReader(directory, record)
    arrays = reader.read("devel", "test", "labels", "test-labels")
    predictions: dict[Partition, Predictions] = {"devel": reader.parse_predictions("devel", arrays)}
    if "test/names" in arrays:
        predictions["test"] = reader.parse_predictions("test", arrays)
    test_labels = None
    if "test-labels/names" in arrays:
        test_labels = reader.parse_predictions("test-labels", arrays)
    return Run(
        record,
        predictions,
        labels=reader.parse_predictions("labels", arrays),
        test_labels=test_labels,
        read_weights=reader.read_weights,
        directory=directory,
        read_inner_devels=reader.read_inner_devels,
    )
