"""Sweeps and the outcomes of recipes as tables."""

from collections.abc import Iterator, Sequence

import numpy as np

from avec_compare.reports.scores import add_caveat
from avec_compare.reports.table import ReportTable
from avec_compare.workflows.recipes import RecipeResult
from avec_compare.workflows.sweeps import Sweep, format_setting_value


def build_sweep_table(sweep: Sweep) -> ReportTable:
    """Return a table with the scores of each combination of settings, averaged over seeds."""
    metric, best_point = sweep.selection_metric, sweep.best
    varies_by_seed = any(
        len(set(scores)) > 1 for point in sweep.points for scores in point.scores.values()
    )

    def format_cell(scores: Sequence[float]) -> str:
        """Return the mean of `scores`, with their standard deviation if the seed matters."""
        mean = metric.format_score(float(np.mean(scores)))
        return (
            f"{mean} ± {metric.format_score(float(np.std(scores, ddof=1)))}"
            if varies_by_seed
            else mean
        )

    rows = [
        [
            *map(format_setting_value, point.values.values()),
            *map(format_cell, point.scores.values()),
        ]
        for point in sweep.points
    ]
    notes = []
    if best_point.values:
        settings = ", ".join(
            f"{key} = {format_setting_value(value)}" for key, value in best_point.values.items()
        )
        notes.append(f"Best: {settings}.")
    seed_count = len(best_point.runs)
    if varies_by_seed:
        notes.append(f"Mean ± standard deviation of {seed_count} seeds.")
    elif seed_count > 1:
        notes.append(f"All {seed_count} seeds give the same scores.")
    score_headers = [add_caveat(name, sweep.separation) for name in best_point.scores]
    return ReportTable(
        title=f"{metric.column_name} of {sweep.title}",
        header=[*best_point.values, *score_headers],
        rows=rows,
        note=" ".join(notes),
        label_column_count=len(best_point.values),
    )


def build_recipe_tables(outcome: RecipeResult, corpus_name: str) -> Iterator[ReportTable]:
    """Yield a recipe's tables of measured and published scores, then its published confusions."""
    recipe = outcome.recipe
    for title in dict.fromkeys(step.table for step in recipe.steps.values() if step.table):
        yield _build_step_table(outcome, title, corpus_name)
    for name, step in recipe.steps.items():
        for partition, matrix in step.confusion.items():
            title = f"{step.label or name} as published, on {recipe.published_on} {partition}"
            rows = [
                [class_name, *map(str, counts)]
                for class_name, counts in zip(step.classes, matrix, strict=False)
            ]
            yield ReportTable(
                title, ["", *step.classes], rows, "Gold in rows, predicted in columns."
            )


def _build_step_table(outcome: RecipeResult, title: str, corpus_name: str) -> ReportTable:
    """Return the scores of the recipe steps in the table `title`, published ones in brackets."""
    recipe = outcome.recipe
    final_run = outcome.runs[recipe.final_step_name][0]
    metric = final_run.metric
    steps = {name: step for name, step in recipe.steps.items() if step.table == title}
    keys = {key for name, step in steps.items() for key in (*step.published, *outcome.scores[name])}
    columns = sorted(keys, key=lambda key: key.split(" ", 1)[::-1])  # by dimension, then subset
    rows = []
    for name, step in steps.items():
        measured = {key: metric.format_score(score) for key, score in outcome.scores[name].items()}
        published = {
            key: f" [{metric.format_score(score)}]" for key, score in step.published.items()
        }
        cells = [measured.get(key, "-") + published.get(key, "") for key in columns]
        rows.append([step.label or name, *cells])
    budget = ", on a reduced budget" if outcome.reduced else ""
    note = f"{metric.column_name} measured on the data given ({corpus_name}){budget}."
    if any(step.published for step in steps.values()):
        note += f" [In brackets: as published, on {recipe.published_on}.]"
    header = [add_caveat("System", final_run.protocol.separation["devel"]), *columns]
    return ReportTable(title, header, rows, note)
