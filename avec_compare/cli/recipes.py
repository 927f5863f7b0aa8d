"""The command `run`."""

from pathlib import Path
from typing import Any

import click

from avec_compare.cli import corpus_options, options
from avec_compare.cli.submitting import print_submission
from avec_compare.io.outputs import OutputFile
from avec_compare.reports import scores, series
from avec_compare.runs.directories import make_file_name
from avec_compare.tasks import find_task, get_run_name_prefix
from avec_compare.workflows.recipes import find_recipe_path, read_recipe, run_recipe
from avec_compare.workflows.scoring import score


@click.command("run", cls=options.Command)
@corpus_options.task_argument
@click.option(
    "--recipe",
    "recipe_name",
    default="best",
    show_default=True,
    help="Built-in recipe (paper or best), or a TOML file.",
)
@click.option(
    "--budget",
    type=click.Choice(["full", "reduced"]),
    default="full",
    show_default=True,
    help="Compute budget: reduced trains for fewer epochs and sweeps fewer values.",
)
@click.option("--show", is_flag=True, help="Print the recipe's TOML and exit.")
@click.option("--seed", type=int, help="Random seed of every step.  [default: the recipe's]")
@options.make_out_option("Directory for runs, report and submission.  [default: under ./results/]")
@options.combine_decorators(
    corpus_options.bench_options, options.gold, options.team, options.force_directory
)
def execute_recipe(
    recipe_name: str,
    budget: str,
    show: bool,
    seed: int | None,
    out: Path | None,
    gold: Path | None,
    team: str,
    force: bool,
    **parsed: Any,
) -> None:
    """Run a recipe, from a corpus to tables, a report and a submission.

    An interrupted recipe resumes: finished runs in --out are reused.
    """
    if show:
        task = find_task(parsed["task"] or corpus_options.pop_corpus(parsed).manifest.task)
        recipe_path = find_recipe_path(task.name, task.kind, recipe_name)
        click.echo(recipe_path.read_text(encoding="utf-8"), nl=False)
        return
    from avec_compare.reports import page, plots

    bench = corpus_options.pop_bench(parsed)
    is_reduced = budget == "reduced"
    manifest, kind = bench.corpus.manifest, bench.corpus.kind
    recipe = read_recipe(manifest.task, kind, recipe_name)
    name_parts = [get_run_name_prefix(manifest, kind), Path(recipe_name).stem]
    if is_reduced:
        name_parts.append("reduced")
    out = out or Path("results", make_file_name(*name_parts))
    # Creating the outputs checks, before any training, that they may be overwritten.
    tables_output = OutputFile(out / "tables.md", "tables", force)
    report_output = OutputFile(out / "report.html", "report", force)
    result = run_recipe(
        bench, recipe, out, reduced=is_reduced, seed=seed, gold=gold, team=team, force=force
    )
    tables = list(series.build_recipe_tables(result, manifest.name))
    for final_run in result.runs[recipe.final_step_name]:
        tables += scores.build_score_tables(score(final_run))
        if gold:
            tables += scores.build_score_tables(score(final_run, gold))
    for sweep_directory, sweep in result.sweeps.items():
        plots.save_sweep_plots(sweep, sweep_directory, force=force)
    tables_output.write_text("\n".join(table.to_markdown() for table in tables))
    runs_by_directory = {run.directory: run for runs in result.runs.values() for run in runs}
    report_path = page.report(
        list(runs_by_directory.values()),
        report_output.path,
        gold=gold,
        sweeps=list(result.sweeps.values()),
        tables=tables,
        title=recipe.title,
        force=force,
    )
    options.print_tables(tables)
    click.echo(f"\nReport: {report_path}")
    if result.submission:
        print_submission(result.submission)
