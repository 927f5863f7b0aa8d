"""Reading predictions and gold labels, with their metadata, from runs, corpora and files."""

import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from avec_compare.corpus.corpus import Corpus
from avec_compare.corpus.discovery import get_table_corpus_name, recognize_corpus
from avec_compare.corpus.label_files import LabelFile
from avec_compare.corpus.manifest import Manifest
from avec_compare.corpus.metadata import get_metadata_columns
from avec_compare.io.files import list_directory
from avec_compare.io.limits import MAX_TABLE_BYTES
from avec_compare.kinds import Predictions
from avec_compare.runs.run import Run, is_run, load_run
from avec_compare.support.messages import InputError
from avec_compare.tasks import TASKS, get_corpus_task
from avec_compare.tasks.base import Task
from avec_compare.tasks.label_reading import read_labels_with_task
from avec_compare.tasks.loading import list_package_layouts, load_corpus, to_path_list

type Source = Run | Predictions | str | Path
"""A run, the result of `predict`, or the path of a run, a submission or prediction files."""
type ManifestOverrides = Mapping[str, Any]
"""The user's options by manifest key. `Manifest` validates them when they are applied."""


@dataclass(frozen=True)
class LabelSource:
    """Predictions or gold labels with their metadata.

    Each mapping is keyed by instance name, and may include instances that `values` lacks.
    """

    values: Predictions
    partitions: Mapping[str, str] = field(default_factory=dict)
    subsets: Mapping[str, str] = field(default_factory=dict)
    speakers: Mapping[str, str] = field(default_factory=dict)
    metadata_columns: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """Cell by column name and instance name."""
    task: Task | None = None
    """The task that the run or manifest specifies; None for plain files."""
    metric_name: str = ""
    corpus: Corpus | None = None
    unlabeled_names: frozenset[str] = frozenset()
    """The instances that have a row but no label."""

    @property
    def instance_names(self) -> set[str]:
        """The names of all instances, with or without a label."""
        return {*self.values.names, *self.partitions, *self.unlabeled_names}

    @property
    def has_weighted_ratings(self) -> bool:
        """Whether the labels are means of ratings that are weighted by rater agreement (EWE)."""
        return bool(self.corpus and any(ratings.is_weighted for ratings in self.corpus.ratings))

    @classmethod
    def from_run(cls, run: Run) -> LabelSource:
        """Return the predictions of all partitions of `run`, with its protocol's metadata."""
        first, *others = map(run.get_scored_predictions, run.predictions)
        return cls(
            first.concat_instances(*others),
            partitions=run.protocol.partitions,
            subsets=run.protocol.subsets,
            speakers=run.protocol.speakers,
            metadata_columns=run.record.data.columns,
            task=run.task,
            metric_name=run.metric.name,
        )

    @classmethod
    def from_corpus(cls, corpus: Corpus, task: Task | None = None) -> LabelSource:
        """Return the labels and metadata of `corpus`. Clips with tied votes count as unlabeled."""
        labels = corpus.drop_unscored().labels
        return cls(
            labels,
            partitions={item.name: item.partition for item in corpus.items if item.partition},
            subsets=corpus.subsets,
            speakers={item.name: item.speaker for item in corpus.items if item.speaker},
            metadata_columns=get_metadata_columns(corpus),
            task=task,
            metric_name=corpus.manifest.metric,
            corpus=corpus,
            unlabeled_names=frozenset([*corpus.names, *corpus.excluded_names]).difference(
                labels.names
            ),
        )

    def rename_instances(self, new_names: Mapping[str, str]) -> LabelSource:
        """Return a copy in which each instance that is a key of `new_names` has its new name."""

        def rename_keys(cells: Mapping[str, str]) -> dict[str, str]:
            return {new_names.get(name, name): cell for name, cell in cells.items()}

        return replace(
            self,
            values=self.values.with_names(
                [new_names.get(name, name) for name in self.values.names]
            ),
            partitions=rename_keys(self.partitions),
            subsets=rename_keys(self.subsets),
            speakers=rename_keys(self.speakers),
            metadata_columns={
                column: rename_keys(cells) for column, cells in self.metadata_columns.items()
            },
            unlabeled_names=frozenset(new_names.get(name, name) for name in self.unlabeled_names),
        )

    def add_partitions_from_names(self, task: Task) -> LabelSource:
        """Return a copy with the partitions and subsets that `task` parses from instance names.

        Partitions and subsets that are already known take precedence.
        """
        partitions, subsets = {}, {}
        for name in self.instance_names:
            if assignment := task.parse_instance_name(name):
                partitions[name] = str(assignment.partition)
                if assignment.subset:
                    subsets[name] = assignment.subset
        return replace(
            self, partitions={**partitions, **self.partitions}, subsets={**subsets, **self.subsets}
        )


@contextmanager
def extract_if_archive(path: Path) -> Iterator[Path]:
    """Yield a temporary directory with the contents of a ZIP archive, or any other `path` as is.

    If the archive holds a single directory, that directory is yielded.
    """
    if path.suffix.lower() != ".zip" or not path.is_file():
        yield path
        return
    with tempfile.TemporaryDirectory() as temporary_directory:
        output_directory = Path(temporary_directory, path.name)
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > MAX_TABLE_BYTES:
                    raise InputError(
                        f"{path}: unpacks to more than the limit for tables, "
                        f"{MAX_TABLE_BYTES:,} bytes."
                    )
                members = [name for name in archive.namelist() if not name.startswith("__MACOSX")]
                archive.extractall(output_directory, members)
        except (zipfile.BadZipFile, RuntimeError) as error:
            raise InputError(f"{path}: cannot be unpacked: {error}.") from None
        entries = list_directory(output_directory)
        yield entries[0] if len(entries) == 1 and entries[0].is_dir() else output_directory


def load_if_run(source: Source) -> Run | None:
    """Return the run that `source` is or names, or None for other predictions."""
    if isinstance(source, Predictions):
        return None
    return load_run(source) if isinstance(source, Run) or is_run(*to_path_list([source])) else None


def read_predictions(
    path: Path, overrides: ManifestOverrides | None = None, gold: Predictions | None = None
) -> LabelFile:
    """Read the predictions in a table, a directory of tables or a ZIP archive.

    Args:
        path: A submission, or another tool's output.
        overrides: Manifest keys that say how to read the tables.
        gold: The gold labels, if known. They determine the type of the predictions.
    """
    with extract_if_archive(path) as content_path:
        manifest = Manifest(name=path.name).copy_with(**(overrides or {}))
        return read_labels_with_task(content_path, "predictions", manifest, gold)


def find_gold_manifest(path: Path) -> Manifest | None:
    """Return the manifest of the corpus at `path`, or None if `path` holds only label tables."""
    if path.suffix.lower() == ".toml":
        return Manifest.read(path)
    return recognize_corpus(path, list_package_layouts()) if path.is_dir() else None


def get_gold_corpus_name(path: Path) -> str:
    """Return the corpus name for the gold labels at `path`: the manifest's, or one from `path`."""
    manifest = find_gold_manifest(path)
    return manifest.name if manifest else get_table_corpus_name(path)


def read_gold(
    path: Path, overrides: ManifestOverrides, predictions: Predictions | None, task_name: str | None
) -> LabelSource:
    """Read the gold labels of a corpus, a table, a directory of contours or a ZIP archive.

    Args:
        path: The location of the labels.
        overrides: Manifest keys that say how to read the labels.
        predictions: What will be scored, if known. It determines the type and targets to read.
        task_name: The task to read the labels for, if known.
    """
    if manifest := find_gold_manifest(path):
        if predictions and not manifest.values:
            overrides = {
                **TASKS[predictions.type_name].infer_gold_options(predictions),
                **overrides,
            }
        corpus = load_corpus(path, task_name, **overrides)
        gold = LabelSource.from_corpus(corpus, get_corpus_task(corpus.manifest, corpus.kind))
    else:
        with extract_if_archive(path) as content_path:
            manifest = Manifest(name=get_gold_corpus_name(path), task=task_name or "")
            manifest = manifest.copy_with(**overrides)
            label_file = read_labels_with_task(content_path, "gold", manifest, predictions)
            gold = LabelSource.from_corpus(label_file.corpus)
    if not gold.values.names:
        raise InputError(f"{path}: contains no labels.")
    return gold
