"""The command `report`."""

from pathlib import Path
from typing import Unpack

import click

from avec_compare.cli import options
from avec_compare.io.files import list_directory
from avec_compare.runs.directories import find_runs
from avec_compare.workflows import sweeps
from avec_compare.workflows.keyword_options import ScoringOptions


@click.command("report", cls=options.Command)
@click.argument("directories", metavar="[RUN]...", nargs=-1, type=options.PATH)
@click.option(
    "--out", type=options.PATH, default="report.html", show_default=True, help="HTML file to write."
)
@click.option("--pdf", type=options.PATH, help="Directory to save every plot to, as a PDF file.")
@click.option("--title", default="Results", help="Title of the report.")
@options.combine_decorators(options.gold, options.metric, options.labels, options.force_file)
def write_report(
    directories: tuple[Path, ...],
    out: Path,
    pdf: Path | None,
    title: str,
    gold: Path | None,
    force: bool,
    **scoring_options: Unpack[ScoringOptions],
) -> None:
    """Write a self-contained HTML report on runs and sweeps.

    Without RUN, it includes all under ./runs/ and ./sweeps/. Without --gold, scores are on devel.
    """
    from avec_compare.reports import page

    sweep_directories = [
        directory
        for directory in directories or list_directory(sweeps.SWEEPS_DIRECTORY)
        if (directory / sweeps.SWEEP_FILE_NAME).is_file()
    ]
    run_directories = [path for path in directories if path not in sweep_directories]
    report_path = page.report(
        run_directories if directories else find_runs(),
        out,
        gold=gold,
        sweeps=[sweeps.load_sweep(directory) for directory in sweep_directories],
        pdf=pdf,
        title=title,
        force=force,
        **scoring_options,
    )
    click.echo(f"Report: {report_path}")
