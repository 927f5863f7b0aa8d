"""Writing and logging submissions."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from avec_compare.io.files import hash_values, write_atomically
from avec_compare.runs import trials
from avec_compare.runs.matching import find_superseding_run, require_compatible
from avec_compare.runs.run import Run, load_run
from avec_compare.runs.trials import DEFAULT_SUBMISSIONS_DIRECTORY, Trial
from avec_compare.support.messages import InputError, format_list, log
from avec_compare.tasks.base import SubmissionInfo, SubmissionRequirements
from avec_compare.workflows.submission_files import (
    check_copy_directory,
    copy_trial,
    find_unused_directory,
    write_archive,
)
from avec_compare.workflows.trial_counting import compute_package_digest, select_earlier_trials


@dataclass(frozen=True)
class Submission:
    """The result of `submit`."""

    trial: Trial
    """The entry in the trial log."""
    folder: Path
    """The directory with the files: `out` if it was specified, and otherwise the trial's."""
    summary: str
    """The summary of the contents, from validating them."""
    archive: Path | None = None
    """The ZIP archive, if one was requested."""


def submit(
    runs: Sequence[Run | str | Path],
    *,
    out: str | Path | None = None,
    team: str = "team",
    format: str | None = None,
    archive: bool = False,
    force: bool = False,
    again: bool = True,
    log_folder: str | Path = DEFAULT_SUBMISSIONS_DIRECTORY,
) -> Submission:
    """Write the test predictions of runs as a new trial, and validate them.

    Args:
        runs: One run, or runs for different dimensions, or their directories.
        out: A directory to copy the files to. The trial is also kept in `log_folder`.
        team: The team's name.
        format: One of the task's submission formats. Default: the package's.
        archive: Also write the ZIP archive to send.
        force: Write into an `out` that contains other files, or submit a run that is out of date.
        again: Log a new trial even if this team has already submitted the same predictions.
        log_folder: The directory of the trials and their log.
    """
    members = [load_run(run) for run in runs]
    log_directory = Path(log_folder)
    _require_submittable(members, force=force)
    data, task = members[0].record.data, members[0].task
    package_name = task.get_package_name(data.manifest)
    first, *others = (run.predictions["test"] for run in members)
    predictions = first.concat_targets(*others)
    predictions = predictions.select(
        task.require_submission_names(predictions.names, data.protocol.subsets)
    )
    format_name = _choose_format(members[0], format)
    expected = SubmissionRequirements(
        predictions.end_times, predictions.targets, format_name, data.columns
    )
    copy_directory = None
    if out is not None and Path(out).resolve() != log_directory.resolve():
        copy_directory = Path(out)
    checksum = hash_values(predictions.with_targets(sorted(predictions.targets)).to_arrays())

    def list_directories(selected_trials: Sequence[Trial]) -> list[Path]:
        return [log_directory / trial.folder for trial in selected_trials]

    with trials.edit_trial_log(log_directory) as logged_trials:
        package_digest = compute_package_digest(members[0], predictions)
        earlier_trials = select_earlier_trials(
            logged_trials,
            log_directory,
            task,
            predictions,
            package_name=package_name,
            package_digest=package_digest,
        )
        duplicates = [trial for trial in earlier_trials if trial.checksum == checksum]
        if copy_directory:
            check_copy_directory(
                copy_directory,
                list_directories(logged_trials),
                list_directories(duplicates),
                force=force,
            )
        trial = None if again else _find_reusable_trial(duplicates, team, log_directory)
        number = trial.trial if trial else _get_next_trial_number(earlier_trials, package_name)
        entry = SubmissionInfo(data.manifest, team, number, format_name, data.columns)
        if trial:
            trial_directory = log_directory / trial.folder
            summary = task.validate_submission(trial_directory, expected)
        else:
            trial_directory = find_unused_directory(log_directory, f"{package_name}-trial-{number}")
            with write_atomically(trial_directory) as temporary_directory:
                task.write_submission(predictions, temporary_directory, entry)
                summary = task.validate_submission(temporary_directory, expected)
            trial = Trial(
                package=package_name,
                package_digest=package_digest,
                trial=number,
                time=trials.get_timestamp(),
                team=team,
                runs=[run.name for run in members],
                devel=_compute_devel_scores(members),
                metric=members[0].metric.name,
                checksum=checksum,
                folder=trial_directory.name,
            )
            logged_trials.append(trial)
            if duplicates:
                duplicate_numbers = format_list(duplicate.trial for duplicate in duplicates)
                log.warning("These predictions repeat trial %s.", duplicate_numbers)
            if task.max_trials and number > task.max_trials:
                log.warning(
                    "This is trial %d, and the organisers allow %d.", number, task.max_trials
                )
    if copy_directory:
        copy_trial(trial_directory, copy_directory, list_directories(logged_trials))
    archive_path = None
    if archive:
        archive_path = write_archive(
            trial_directory, log_directory / f"{task.get_submission_stem(entry)}.zip"
        )
    return Submission(trial, copy_directory or trial_directory, summary, archive_path)


def _require_submittable(runs: Sequence[Run], *, force: bool) -> None:
    """Raise `InputError` unless `runs` predict distinct targets of one corpus's test partition.

    Without `force`, a run whose data has changed since it was trained is an error too.
    """
    if not runs:
        raise InputError("There is no run to submit.")
    require_compatible(runs, require_same_targets=False)
    if names := [run.name for run in runs if "test" not in run.predictions]:
        raise InputError(
            f"{format_list(names)}: it has no test partition, so there is nothing to submit."
        )
    if names := [run.name for run in runs if run.test_labels]:
        raise InputError(
            f"{format_list(names)}: its test partition consists of other corpora. To submit, train "
            "without --test."
        )
    for run in runs:
        has_default_name = run.name == run.record.system.name
        if not force and has_default_name and (newer_run := find_superseding_run(run)):
            raise InputError(
                f"{run.directory} is out of date: {newer_run} was trained on a newer version of "
                "its data. Train it again, or pass --force to use a trial on it."
            )
    targets = [target for run in runs for target in run.targets]
    if len(set(targets)) < len(targets):
        raise InputError(
            f"{format_list(run.name for run in runs)} predict the same targets. Fuse them first, "
            "or submit one."
        )


def _choose_format(run: Run, requested: str | None) -> str:
    """Return the `requested` submission format, or else the package's, or else the task's first."""
    task, manifest = run.task, run.record.data.manifest
    package_format = manifest.submission if task.name == manifest.task else None
    format_name = requested or package_format or task.formats[0]
    if format_name not in task.formats:
        raise InputError(
            f"The formats for {task.name} are {format_list(sorted(task.formats))}, not "
            f"{format_name!r}."
        )
    return format_name


def _find_reusable_trial(
    duplicates: Sequence[Trial], team: str, log_directory: Path
) -> Trial | None:
    """Return the first of `duplicates` that is by `team` and whose directory still exists."""
    for trial in duplicates:
        if trial.team == team and (log_directory / trial.folder).is_dir():
            return trial
    return None


def _get_next_trial_number(earlier_trials: Sequence[Trial], package_name: str) -> int:
    """Return a number above the count of `earlier_trials`, and above those of `package_name`."""
    # Trials under a former name may be numbered together with another target's.
    numbers = [trial.trial for trial in earlier_trials if trial.package == package_name]
    return max([len(earlier_trials), *numbers]) + 1


def _compute_devel_scores(runs: Sequence[Run]) -> dict[str, float]:
    """Return the mean devel score over subsets, by dimension or, for classes, by metric name."""
    metric = runs[0].metric
    scores: dict[str, list[float]] = {}
    for run in runs:
        for arrays in run.get_scored_predictions("devel").to_scoring_arrays(
            run.labels, run.protocol.subsets
        ):
            scores.setdefault(arrays.dimension or metric.name, []).append(
                arrays.compute_score(metric)
            )
    return {key: sum(values) / len(values) for key, values in scores.items()}
