"""The trial log: one JSON object on each line, for every submission and every reply."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from avec_compare.io.files import write_text
from avec_compare.io.tables import read_text
from avec_compare.io.validation import StrictModel
from avec_compare.support.messages import InputError, format_list

DEFAULT_SUBMISSIONS_DIRECTORY = Path("submissions")
LOG_FILE_NAME = "trials.jsonl"


class Trial(StrictModel):
    """One submission to a challenge, as a line of the trial log."""

    format: Literal[1, 2, 3] = 3
    """The version of the stored format."""
    package: str
    """The name that trials are counted by."""
    package_digest: str | None = None
    """For a class challenge, a hash by which a renamed package is recognised."""
    trial: int
    """The number of the trial, counted from 1."""
    time: str
    """When it was submitted, in ISO 8601."""
    team: str
    """The team's name."""
    runs: list[str]
    """The names of the submitted runs."""
    devel: dict[str, float]
    """The devel score of each dimension; for classes, one under the metric's name."""
    metric: str | None = None
    """Format 1 names none: its scores are UAR or CCC."""
    checksum: str
    """SHA-256 of the predictions, whatever the team, the format and the trial."""
    folder: str
    """The name of the directory with the submitted files, next to the log."""
    replies: list[str] = []
    """The organisers' replies that were recorded."""


def get_timestamp() -> str:
    """Return the current UTC time in ISO 8601 format, to the second."""
    return datetime.now(UTC).isoformat(timespec="seconds")


def read_trials(directory: str | Path = DEFAULT_SUBMISSIONS_DIRECTORY) -> list[Trial]:
    """Return the trials that are logged in `directory`, oldest first; none if it has no log."""
    path = Path(directory) / LOG_FILE_NAME
    if not path.exists():
        return []
    trials = []
    for line_number, line in enumerate(read_text(path).split("\n"), start=1):
        if not line.strip():
            continue
        try:
            trials.append(Trial.from_values(json.loads(line), f"{path}, line {line_number}"))
        except ValueError as error:
            raise InputError(f"{path}, line {line_number}: not valid JSON: {error}.") from None
    return trials


@contextmanager
def edit_trial_log(directory: Path) -> Iterator[list[Trial]]:
    """Lock the log in `directory`, yield its trials, and save that list if the block succeeds."""
    from filelock import FileLock

    directory.mkdir(parents=True, exist_ok=True)
    with FileLock(directory / ".lock"):
        trials = read_trials(directory)
        yield trials
        write_text(
            directory / LOG_FILE_NAME,
            "".join(trial.model_dump_json(exclude_none=True) + "\n" for trial in trials),
        )


def record_reply(
    number: int,
    reply: str,
    *,
    package: str | None = None,
    directory: str | Path = DEFAULT_SUBMISSIONS_DIRECTORY,
) -> Trial:
    """Append the organizers' `reply` to trial `number` in the log, and return the updated trial.

    `package` is any part of the package's name. It is needed if several packages have that number.
    """

    def is_match(trial: Trial) -> bool:
        """Return whether `trial` has the requested number and package."""
        return trial.trial == number and (package or "").casefold() in trial.package.casefold()

    matches = list(filter(is_match, read_trials(directory)))
    if not matches:
        raise InputError(f"{Path(directory) / LOG_FILE_NAME} has no trial {number}.")
    if len(matches) > 1:
        packages = format_list(trial.package for trial in matches)
        raise InputError(f"{packages} each have a trial {number}. Pass --package.")
    with edit_trial_log(Path(directory)) as trials:
        index = next(index for index, trial in enumerate(trials) if is_match(trial))
        trials[index] = trials[index].model_copy(
            update={"replies": [*trials[index].replies, reply]}
        )
    return trials[index]
