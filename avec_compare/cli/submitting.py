"""The commands `submit` and `validate`."""

from pathlib import Path
from typing import Unpack

import click

from avec_compare.cli import options
from avec_compare.corpus.discovery import NoDataError
from avec_compare.support.messages import log
from avec_compare.workflows import submitting, validating
from avec_compare.workflows.keyword_options import LabelOptions
from avec_compare.workflows.sources import extract_if_archive


@click.command("submit", cls=options.Command)
@click.argument("runs", metavar="RUN...", nargs=-1, required=True, type=options.PATH)
@options.make_out_option("Directory to copy the submission's files to.")
@click.option(
    "--format",
    "format_name",
    help="Submission format; see `avec-compare tasks`.  [default: the package's]",
)
@click.option("--archive", "--zip", is_flag=True, help="Also write the ZIP archive to send.")
@options.team
@options.make_force_option(
    "Write into an --out that contains other files, or submit an out-of-date run."
)
def submit_runs(
    runs: tuple[Path, ...],
    out: Path | None,
    format_name: str | None,
    archive: bool,
    team: str,
    force: bool,
) -> None:
    """Write, validate and log a submission. Every trial is kept under ./submissions/.

    Several runs form one submission if they predict different dimensions.
    """
    print_submission(
        submitting.submit(
            runs, out=out, team=team, format=format_name, archive=archive, force=force
        )
    )


def print_submission(submission: submitting.Submission) -> None:
    """Print the trial's number and summary, and the paths of its files."""
    click.echo(f"Trial {submission.trial.trial} is valid: {submission.summary}")
    click.echo(f"Files: {submission.folder}")
    if submission.archive:
        click.echo(f"Archive: {submission.archive}")


@click.command("validate", cls=options.Command)
@click.argument("submission", type=options.PATH)
@options.combine_decorators(options.data, options.labels, options.task)
def validate_submission(
    submission: Path,
    data: tuple[Path, ...],
    task: str | None,
    groups: Path | None,
    **label_options: Unpack[LabelOptions],
) -> None:
    """Check the format of a submission (directory, file or ZIP archive), without test labels."""
    with extract_if_archive(submission) as path:
        try:
            corpus = validating.load_submission_corpus(path, data, task, groups, **label_options)
        except NoDataError:
            if data:
                raise
            corpus = None
            log.warning(
                "Without --data, instances missing from the end of the test set are not detected."
            )
        summary = validating.validate(path, corpus, task=task)
    click.echo(
        f"Valid: {summary}" + (f", checked against {corpus.manifest.root}" if corpus else "")
    )
