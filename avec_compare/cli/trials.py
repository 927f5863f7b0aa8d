"""The command `trials`."""

import click

from avec_compare.cli import options
from avec_compare.reports.trials import build_trial_table
from avec_compare.runs.trials import read_trials, record_reply


@click.command("trials", cls=options.Command)
@click.option(
    "--reply",
    type=(int, str),
    metavar="TRIAL TEXT",
    help="Record TEXT as the organisers' reply to the trial with the number TRIAL.",
)
@click.option("--package", help="Select the packages whose name contains this text.")
def list_trials(reply: tuple[int, str] | None, package: str | None) -> None:
    """List the trials in ./submissions/, or record the organisers' reply."""
    if reply:
        record_reply(*reply, package=package)
    logged_trials = [
        trial for trial in read_trials() if (package or "").casefold() in trial.package.casefold()
    ]
    if logged_trials:
        options.print_tables([build_trial_table(logged_trials)])
    else:
        click.echo("No trials yet.")
