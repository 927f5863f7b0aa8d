"""The commands `train`, `sweep` and `import`."""

from pathlib import Path
from typing import Any

import click

from avec_compare.cli import corpus_options, options
from avec_compare.cli.settings import ModelCommand, get_explicit_settings
from avec_compare.reports import series, summaries
from avec_compare.workflows import sweeps
from avec_compare.workflows.importing import import_run


@click.command("train", cls=ModelCommand)
@corpus_options.task_argument
@corpus_options.bench_options
@options.make_out_option(
    "Directory of the run.  [default: under ./runs/, named after the settings]"
)
@options.force_run
def train_model(model: str | None, out: Path | None, force: bool, **parsed: Any) -> None:
    """Train a model, and predict devel and test. An identical existing run is reused.

    TASK is a challenge from `avec-compare tasks`. Without it, the task is detected from the
    corpus. With it, --help lists only the settings of that task's models.

    \b
      avec-compare train --data clips
      avec-compare train --data clips --values arousal,valence --cv 5
      avec-compare train ces --dim valence
    """
    bench = corpus_options.pop_bench(parsed)
    run = bench.train(model, get_explicit_settings(parsed), out, force=force)
    options.print_tables([summaries.build_run_table(run)])


@click.command("sweep", cls=ModelCommand)
@corpus_options.task_argument
@click.option(
    "--vary",
    metavar="NAME=V1,V2",
    multiple=True,
    help="Setting to vary, with a list of values or a range FIRST:LAST:STEP. `delay` alone means "
    "delay=0:6:0.4. Repeat for a grid.",
)
@click.option(
    "--seeds",
    type=click.IntRange(1),
    default=1,
    help="Number of seeds to train each combination with.  [default: 1]",
)
@options.combine_decorators(corpus_options.bench_options, options.gold)
@options.make_out_option("Directory of the sweep.  [default: under ./sweeps/]")
@options.force_directory
def run_sweep(
    model: str | None,
    vary: tuple[str, ...],
    seeds: int,
    gold: Path | None,
    out: Path | None,
    force: bool,
    **parsed: Any,
) -> None:
    """Train over a grid of settings, and write a table and a plot. Finished runs are reused."""
    from avec_compare.reports import plots

    values_by_setting = dict(map(sweeps.parse_vary, vary))
    if len(values_by_setting) < len(vary):
        raise click.UsageError("--vary names a setting twice. Give all of its values in one list.")
    bench = corpus_options.pop_bench(parsed)
    result, directory = sweeps.sweep(
        bench,
        model,
        get_explicit_settings(parsed),
        values_by_setting,
        seeds=seeds,
        gold=gold,
        out=out,
        force=force,
    )
    plots.save_sweep_plots(result, directory, force=force)
    options.print_tables([series.build_sweep_table(result)])
    click.echo(f"The table, the plot and the runs are in {directory}")


@click.command("import", cls=options.Command)
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=options.PATH)
@options.combine_decorators(corpus_options.bench_options, options.task)
@options.make_out_option(
    "Directory of the run.  [default: under ./runs/, named after the first file]"
)
@options.force_run
def import_predictions(
    files: tuple[Path, ...], out: Path | None, force: bool, **parsed: Any
) -> None:
    """Import another tool's predictions as a run, to fuse, compare and submit.

    The files contain classes, probabilities, values or contours: all of devel, and all or none of
    test. With --cv, they contain the predictions for the held-out folds instead of devel.
    """
    run = import_run(files, corpus_options.pop_bench(parsed), out=out, force=force)
    options.print_tables([summaries.build_run_table(run)])
