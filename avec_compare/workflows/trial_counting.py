"""Selecting the logged trials that count toward a challenge's limit, across package renames."""

from collections.abc import Sequence
from pathlib import Path

from avec_compare.io.files import hash_values
from avec_compare.io.names import normalize_name
from avec_compare.kinds import Predictions
from avec_compare.runs.run import Run
from avec_compare.runs.trials import Trial
from avec_compare.support.messages import InputError
from avec_compare.tasks.base import SubmissionRequirements, Task


def compute_package_digest(run: Run, predictions: Predictions) -> str | None:
    """Hash the task, the test names in `predictions` and the devel classes of `run`.

    Returns:
        None unless `run` is for a class challenge with a trial limit. Other challenges have a
        fixed package name.
    """
    if not run.task.max_trials or run.kind.has_dimensions:
        return None
    devel_labels = sorted((normalize_name(row[0]), row[1]) for row in run.labels.to_table()[1])
    return hash_values(run.task.name, sorted(map(normalize_name, predictions.names)), devel_labels)


def select_earlier_trials(
    logged_trials: Sequence[Trial],
    log_directory: Path,
    task: Task,
    predictions: Predictions,
    *,
    package_name: str,
    package_digest: str | None,
) -> list[Trial]:
    """Return the trials that were logged for this package, under its present or a former name.

    A trial that was logged without a digest is recognized by its submitted files.
    """
    package_names = {package_name}
    if package_digest:
        package_names |= {
            trial.package for trial in logged_trials if trial.package_digest == package_digest
        }

    def is_for_package(trial: Trial) -> bool:
        if trial.package in package_names:
            return True
        if trial.package_digest or not package_digest:
            return False
        return _has_same_test_set(log_directory / trial.folder, task, predictions)

    return list(filter(is_for_package, logged_trials))


def _has_same_test_set(submission_directory: Path, task: Task, predictions: Predictions) -> bool:
    """Return whether a submission has the test names of `predictions`, and no other class."""
    try:
        submitted = task.read_submission(submission_directory, SubmissionRequirements())
    except InputError:  # deleted, or in another task's format
        return False
    has_same_names = {*map(normalize_name, submitted.names)} == {
        *map(normalize_name, predictions.names)
    }
    return has_same_names and set(submitted.targets) <= set(predictions.targets)
