"""One self-contained HTML page about runs and sweeps."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

import jinja2
from matplotlib.figure import Figure

from avec_compare import __version__
from avec_compare.features.encoders.reference import EncoderReference
from avec_compare.io.outputs import OutputFile
from avec_compare.reports import insights, plots, scores, series, summaries
from avec_compare.reports.prediction_plots import get_plotter
from avec_compare.reports.table import ReportTable
from avec_compare.runs.directories import make_file_name
from avec_compare.runs.record import SystemRecord
from avec_compare.runs.run import Run
from avec_compare.support.messages import InputError
from avec_compare.workflows.alignment import EvaluationSet
from avec_compare.workflows.keyword_options import ScoringOptions
from avec_compare.workflows.ranking import Ranking, rank
from avec_compare.workflows.scoring import Score
from avec_compare.workflows.sweeps import Sweep, format_setting_value

MAX_PLOTTED_GROUPS = 100
"""With more speakers or recordings than this, their scores are not plotted."""


@dataclass(frozen=True)
class Section:
    """The part of the page about one run, one sweep or the leaderboard."""

    title: str
    figures: dict[str, Figure]
    """The plots, by caption."""
    tables: Sequence[ReportTable] = ()
    collapsed_tables: Sequence[ReportTable] = ()
    """Tables that open on a click. They precede the last of `tables`."""


def report(
    runs: Sequence[Run | str | Path],
    out: str | Path = "report.html",
    *,
    gold: str | Path | None = None,
    sweeps: Sequence[Sweep] = (),
    tables: Sequence[ReportTable] = (),
    pdf: str | Path | None = None,
    title: str = "Results",
    force: bool = False,
    **options: Unpack[ScoringOptions],
) -> Path:
    """Write one self-contained HTML page about runs and sweeps, and return its path.

    Args:
        runs: Runs, or their directories.
        out: The path of the HTML file.
        gold: Test labels. Without them, scores are on devel and on any `--test` corpora.
        sweeps: Sweeps to show.
        tables: Additional tables, shown first.
        pdf: A directory in which to save every plot as a PDF file.
        title: The page's title.
        force: Overwrite files that are not an earlier report or plot.
        options: As for `score`.
    """
    output = OutputFile(Path(out), "report", force)
    if not (runs or sweeps):
        raise InputError("There are no runs to report on. Train some, or name their directories.")
    ranking = rank(runs, gold, **options)
    ranked_runs = dict.fromkeys(
        entry.run for board in ranking.leaderboards for entry in board.entries
    )
    leaderboard_section = _build_leaderboard_section(ranking)
    run_sections = [
        _build_run_section(
            run, [data for scored_run, data in ranking.evaluation_sets if scored_run is run]
        )
        for run in ranked_runs
    ]
    sweep_sections = [
        Section(sweep.title, {"Sweep": plots.plot_sweep(sweep)}, [series.build_sweep_table(sweep)])
        for sweep in sweeps
    ]
    sections = [leaderboard_section, *run_sections, *sweep_sections]
    figures_by_path = _assign_pdf_paths(sections, Path(pdf)) if pdf else {}
    # `OutputFile` refuses a path that holds another file, so create all of them before writing any.
    pdf_outputs = [OutputFile(path, "plot", force) for path in figures_by_path]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    html = environment.get_template("page.html").render(
        title=title,
        version=__version__,
        extra_tables=tables,
        leaderboard_tables=list(scores.build_ranking_tables(ranking)),
        run_index_by_label={
            run.label + suffix: index
            for index, run in enumerate(ranked_runs)
            for suffix in ("", f" {scores.WORSE_MARKER}")
        },
        leaderboard_section=leaderboard_section,
        run_sections=run_sections,
        sweep_sections=sweep_sections,
        to_data_url=plots.to_data_url,
    )
    output.write_text(html)
    for figure, pdf_output in zip(figures_by_path.values(), pdf_outputs, strict=True):
        plots.save_figure(figure, pdf_output)
    return output.path


def _assign_pdf_paths(sections: Iterable[Section], directory: Path) -> dict[Path, Figure]:
    """Return every figure by a unique path in `directory`, named after its section and caption."""
    figures_by_path: dict[Path, Figure] = {}
    for section in sections:
        for caption, figure in section.figures.items():
            stem = make_file_name(section.title, *re.findall(r"[\w-]+", caption.lower()))
            path = directory / f"{stem}.pdf"
            number = 1
            while path in figures_by_path:
                number += 1
                path = directory / f"{stem}-{number}.pdf"
            figures_by_path[path] = figure
    return figures_by_path


def _build_leaderboard_section(ranking: Ranking) -> Section:
    """Return a section with a plot of each leaderboard in `ranking`."""
    figures = {}
    for board in ranking.leaderboards:
        caption = f"Runs on {board.corpus}: {board.subset_name} {board.dimension}".strip()
        figures[caption] = plots.plot_leaderboard(board)
    return Section("Leaderboard", figures)


def _build_run_section(run: Run, evaluation_sets: Sequence[EvaluationSet]) -> Section:
    """Return the run's results on each of `evaluation_sets`, then its model and settings."""
    system = run.record.system
    tables: list[ReportTable] = []
    collapsed_tables: list[ReportTable] = []
    figures: dict[str, Figure] = {}
    for evaluation_set in evaluation_sets:
        suffix = f" on {evaluation_set.partition_name}" if len(evaluation_sets) > 1 else ""
        tables.append(scores.build_score_tables(Score.from_evaluation_set(evaluation_set))[0])
        tables += insights.iterate_error_tables(evaluation_set)
        collapsed_tables += [
            replace(table, title=table.title + suffix)
            for table in insights.iterate_metadata_tables(evaluation_set)
        ]
        figures |= _plot_subsets(evaluation_set, suffix)
        figures |= _plot_groups(evaluation_set, suffix)
    curves = {
        f"{model.name}: {name}" if system.members else name: values
        for model in system.iter_models()
        for name, values in model.notes.get("curves", {}).items()
    }
    if curves:
        figures["Learning curves"] = plots.plot_learning_curves(curves, run.metric)
    tables += (
        [summaries.build_member_table(run)]
        if system.fusion
        else insights.iterate_feature_weight_tables(run)
    )
    tables.append(_build_settings_table(run))
    return Section(run.name, figures, tables, collapsed_tables)


def _build_settings_table(run: Run) -> ReportTable:
    """Return the run's settings, encoders and library versions as rows of a key and a value."""
    system = run.record.system
    settings = {"model": system.model} | system.settings | system.chosen
    if settings.get("layer") == []:  # the default, whose layers the encoder rows list
        del settings["layer"]
    rows = [
        [key, format_setting_value(value)] for key, value in settings.items() if value is not None
    ]
    rows += _list_encoder_rows(system)
    rows += [[library, version] for library, version in run.record.versions.items()]
    return ReportTable("Settings and versions", [], rows, label_column_count=2)


def _list_encoder_rows(system: SystemRecord) -> list[list[str]]:
    """Return the location and the layers of each encoder that the system or its members read."""
    references = dict.fromkeys(
        EncoderReference.from_values(values, system.name)
        for model in system.iter_models()
        for values in model.notes.get("encoders", ())
    )
    rows = []
    for reference in references:
        rows.append(["encoder", str(reference.location)])
        rows.append(["encoder layers", format_setting_value(reference.layers)])
    return rows


def _plot_subsets(evaluation_set: EvaluationSet, caption_suffix: str) -> dict[str, Figure]:
    """Return plots of predictions against gold, by caption; for classes, one for each subset."""
    caption = get_plotter(evaluation_set.gold).caption
    parts = {"": evaluation_set}
    if not evaluation_set.gold.has_dimensions:
        parts = evaluation_set.split_by_group(evaluation_set.subsets)
    figures = {}
    for subset, part in parts.items():
        suffix = f" on {subset}" if subset else caption_suffix
        figures[caption + suffix] = plots.plot_predictions(part.predictions, part.gold)
    return figures


def _plot_groups(evaluation_set: EvaluationSet, caption_suffix: str) -> dict[str, Figure]:
    """Return a plot of each speaker's or else each recording's score, by caption, if possible."""
    gold, metric = evaluation_set.gold, evaluation_set.metric
    if evaluation_set.speakers:
        caption, groups = "Speakers", evaluation_set.speakers
    elif gold.instance_type == "recording":
        caption, groups = "Recordings", {name: name for name in gold.names}
    else:
        return {}
    if not 0 < len({groups[name] for name in gold.names if name in groups}) <= MAX_PLOTTED_GROUPS:
        return {}
    group_scores: dict[str, dict[str, float]] = {}
    for arrays in evaluation_set.get_scoring_arrays():
        for group, group_arrays in arrays.split_by_group(groups).items():
            group_scores.setdefault(arrays.dimension, {})[group] = group_arrays.compute_score(
                metric
            )
    return {caption + caption_suffix: plots.plot_group_scores(group_scores, metric)}
