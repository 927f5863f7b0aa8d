"""Validating a submission's format, without test labels."""

from pathlib import Path
from typing import Unpack

from avec_compare.corpus.corpus import Corpus, Item
from avec_compare.corpus.label_files import find_contour_files
from avec_compare.corpus.metadata import get_metadata_columns
from avec_compare.io.audio_info import probe_durations
from avec_compare.io.names import resolve_ids
from avec_compare.io.tables import list_table_files
from avec_compare.support.messages import InputError
from avec_compare.tasks import find_task, get_corpus_task, infer_task_from_labels
from avec_compare.tasks.base import SubmissionRequirements, Task
from avec_compare.tasks.label_reading import detect_task_from_table
from avec_compare.tasks.loading import Paths, load_corpus
from avec_compare.workflows.keyword_options import LabelOptions
from avec_compare.workflows.partitions import infer_partitions
from avec_compare.workflows.sources import extract_if_archive, read_predictions


def validate(
    submission: str | Path, corpus: Corpus | None = None, *, task: str | None = None
) -> str:
    """Check a submission against the organizers' format, and return a summary of its contents.

    Args:
        submission: A directory, a file or a ZIP archive.
        corpus: The corpus, which determines the task and the names of the test instances.
        task: The task, if there is no `corpus`. Default: detected from the files.
    """
    with extract_if_archive(Path(submission)) as path:
        if not path.exists():
            raise InputError(f"{path}: no such file or directory.")
        if corpus is None:
            submission_task = find_task(task) if task else _detect_task(path)
            return submission_task.validate_submission(
                path, SubmissionRequirements(None, submission_task.targets)
            )
        test_items = _find_test_items(corpus, path)
        submission_task = get_corpus_task(corpus.manifest, corpus.kind)
        test_names = [item.name for item in test_items]
        required_names = set(submission_task.require_submission_names(test_names, corpus.subsets))
        required_items = [item for item in test_items if item.name in required_names]
        is_timed = corpus.kind.instance_type == "recording"
        seconds_by_path = probe_durations(
            item.audio for item in required_items if item.audio and is_timed
        )
        seconds_by_name = {
            item.name: seconds_by_path.get(item.audio or Path(), 0) for item in required_items
        }
        expected = SubmissionRequirements(
            seconds_by_name,
            corpus.labels.targets,
            corpus.manifest.submission,
            get_metadata_columns(corpus),
        )
        return submission_task.validate_submission(path, expected)


def load_submission_corpus(
    submission: Path,
    data: Paths,
    task_name: str | None,
    groups: Path | None,
    **options: Unpack[LabelOptions],
) -> Corpus:
    """Load the corpus at `data`, or discover one, for the task that `submission` was written for.

    Without `task_name`, the submission's files select among several corpora or tracks.
    """
    try:
        detected_task = _detect_task(submission)
    except InputError:
        if not data:
            raise
        # Validating against the corpus's task gives a more specific error.
        return load_corpus(data, task_name, groups=groups, **options)
    if not task_name and (not detected_task.is_general or not data):
        task_name = detected_task.name
    return load_corpus(data, task_name, groups=groups, **options)


def _find_test_items(corpus: Corpus, submission: Path) -> list[Item]:
    """Return the test items of `corpus`. If it has no partitions, infer them from `submission`."""
    if any(item.partition for item in corpus.items):
        items = list(corpus.part("test").items)
    else:
        submitted_names = resolve_ids(read_predictions(submission).corpus.names, corpus.names)
        partitions = infer_partitions(corpus, submitted_names)
        items = [item for item in corpus.items if partitions.get(item.name) == "test"]
    if not items:
        raise InputError(f"{corpus.manifest.root} has no test partition.")
    return items


def _detect_task(submission: Path) -> Task:
    """Return the task whose file format or instance names the submission's first table has."""
    if task := detect_task_from_table(submission):
        return task
    table_path = submission
    if submission.is_dir():
        table_paths = list_table_files(submission)
        if not table_paths:  # the tables are in subdirectories
            table_paths = list(next(iter(find_contour_files(submission).values())).values())
        table_path = table_paths[0]
    return infer_task_from_labels(read_predictions(table_path).corpus.labels)
