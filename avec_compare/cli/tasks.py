"""The command `tasks`."""

import click

from avec_compare.cli import options
from avec_compare.tasks import known_tasks

CONFIDENCE_LEGEND = (
    "A fact is sure if it comes from the organisers' code or guidelines, likely if from "
    "participants' code or a sister task, and otherwise assumed. Only synthetic files in these "
    "layouts were tried, and no licensed package."
)


@click.command("tasks", cls=options.Command)
def list_tasks() -> None:
    """List each task's layout, metric and submission format, with their confidence grades.

    A package is detected by its layout, so name a task only to choose among the tracks of one
    package. MSP-Podcast is read for msp-classes unless you name msp-attributes.
    """
    formatter = click.get_current_context().make_formatter()
    for task in known_tasks():
        rows = [("Layout", task.layout), ("Metric", task.metric), ("Format", task.submission)]
        if len(task.formats) > 1:
            rows.append(("--format", ", ".join(task.formats)))
        with formatter.section(f"{task.name}, for {task.kind}"):
            formatter.write_dl([(label, text) for label, text in rows if text])
    formatter.write_paragraph()
    formatter.write_text(CONFIDENCE_LEGEND)
    click.echo(formatter.getvalue(), nl=False)
