"""The plots of reports, sweeps and predictions, and their output as files and data URLs."""

import base64
import io
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from avec_compare.evaluation.metrics import Metric
from avec_compare.io.outputs import OutputFile
from avec_compare.kinds import Predictions
from avec_compare.reports.prediction_plots import get_plotter
from avec_compare.reports.scores import add_caveat
from avec_compare.reports.style import BLUE, GRAY, apply_style, create_panels
from avec_compare.support.messages import InputError
from avec_compare.workflows.ranking import Leaderboard
from avec_compare.workflows.sweeps import Sweep, format_setting_value
from avec_compare.workflows.timelines import Timeline

MAX_LABEL_LENGTH = 45
"""The number of characters to which a run's label is truncated on an axis."""


@apply_style
def plot_predictions(values: Predictions, gold: Predictions | None = None) -> Figure:
    """Plot the predictions in `values` as suits their type, against `gold` if it is given."""
    return get_plotter(values).plot(values, gold)


@apply_style
def plot_timeline(result: Timeline) -> Figure:
    """Plot the class or the values of each speech segment over time, in panels by recording."""
    targets = result.predictions.targets
    has_dimensions = result.predictions.has_dimensions
    files = np.array([segment.file for segment in result.segments])
    spans = np.array([(segment.start, segment.end) for segment in result.segments]).reshape(-1, 2)
    # Each dimension gets a panel of its own, and classes share one.
    panels_per_file = len(targets) if has_dimensions else 1
    panel_keys = [
        (file, column) for file in dict.fromkeys(files) for column in range(panels_per_file)
    ]
    panel_count = max(len(panel_keys), 1)
    panel_height = 1.2 if has_dimensions else 0.6 + 0.25 * len(targets)
    figure, panels = create_panels(panel_count, height=0.5 + panel_height * panel_count, width=7)
    for axes, (file, column) in zip(panels, panel_keys, strict=False):
        starts, ends = spans[files == file].T
        values = result.predictions.values[files == file]
        if has_dimensions:
            axes.hlines(values[:, column], starts, ends, BLUE, linewidth=2)
            axes.set_ylabel(targets[column])
        else:
            class_indices = values.argmax(axis=1)
            axes.barh(
                class_indices,
                width=ends - starts,
                height=0.8 * values.max(axis=1),
                left=starts,
                color=[f"C{index}" for index in class_indices],
            )
            axes.set_yticks(range(len(targets)), targets)
            axes.set(ylim=(len(targets) - 0.5, -0.5))
        axes.set_xlim(left=0)
        axes.set_title(file, loc="left", fontsize=8)
    panels[-1].set_xlabel(
        "seconds" if has_dimensions else "seconds; a bar's height is its probability"
    )
    return figure


@apply_style
def plot_leaderboard(leaderboard: Leaderboard) -> Figure:
    """Plot each run's score and confidence interval, with a line at chance level."""
    metric = leaderboard.metrics[0]
    entries = leaderboard.entries
    figure, (axes,) = create_panels(1, height=0.9 + 0.26 * len(entries), width=6.5)
    for row, entry in enumerate(entries):
        estimate = entry.estimates[0]
        interval = np.multiply(estimate.interval or [estimate.value] * 2, metric.display_scale)
        axes.plot(interval, [row, row], color=BLUE, linewidth=1.5)
        axes.plot(estimate.value * metric.display_scale, row, "o", color=BLUE, markersize=5)
    chance_level = leaderboard.chance_level * metric.display_scale
    axes.axvline(chance_level, color=GRAY, linestyle="--", linewidth=1)
    axes.annotate(
        "\N{NO-BREAK SPACE}chance", (chance_level, -0.6), color=GRAY, fontsize=8, va="top"
    )
    axes.set_yticks(range(len(entries)), [_truncate_label(entry.run.label) for entry in entries])
    axis_label = f"{add_caveat(metric.column_name, leaderboard.separation)}, with its 95 % interval"
    axes.set(xlabel=axis_label, ylim=(len(entries) - 0.5, -0.7))
    axes.grid(axis="x", linewidth=0.4)
    return figure


def _truncate_label(label: str) -> str:
    """Shorten `label` to `MAX_LABEL_LENGTH` characters, ending in an ellipsis if it was longer."""
    return label if len(label) <= MAX_LABEL_LENGTH else f"{label[: MAX_LABEL_LENGTH - 1]}…"


@apply_style
def plot_learning_curves(curves: Mapping[str, Sequence[float]], metric: Metric) -> Figure:
    """Plot each named series of devel scores by epoch, with a marker at its best epoch."""
    figure, (axes,) = create_panels(1, height=3)
    for name, scores in curves.items():
        axes.plot(
            range(1, len(scores) + 1),
            np.multiply(scores, metric.display_scale),
            marker="o",
            markevery=[int(np.argmax([metric.to_signed_score(score) for score in scores]))],
            label=name,
        )
    axes.set(xlabel="epoch", ylabel=f"devel {metric.column_name}")
    axes.locator_params(axis="x", integer=True)
    axes.legend(fontsize=7)
    return figure


@apply_style
def plot_group_scores(scores: Mapping[str, Mapping[str, float]], metric: Metric) -> Figure:
    """Plot `scores[dimension][group]` as dots, with a row for each speaker or recording."""
    groups = list(dict.fromkeys(group for series in scores.values() for group in series))
    figure, (axes,) = create_panels(1, height=max(3, 0.8 + 0.14 * len(groups)))
    for dimension, series in scores.items():
        axes.plot(
            np.multiply(list(series.values()), metric.display_scale),
            [groups.index(group) for group in series],
            "o",
            label=dimension,
            markersize=4,
        )
    axes.set_yticks(range(len(groups)), groups, fontsize=7)
    axes.set_xlabel(metric.column_name)
    axes.grid(axis="y", linewidth=0.4)
    axes.invert_yaxis()
    if any(scores):  # the only dimension of classes has an empty name
        figure.legend(loc="outside upper right", ncols=3)
    return figure


@apply_style
def plot_sweep(sweep: Sweep) -> Figure:
    """Plot a sweep's scores against its last varied setting.

    Each combination of the other settings gets a line, with a band for the range over seeds.
    """
    *line_settings, x_setting = sweep.best.values or ["seeds"]
    is_numeric = all(type(point.values.get(x_setting)) in (int, float) for point in sweep.points)
    scores_by_line: dict[str, dict[float | str, list[float]]] = {}
    for point in sweep.points:
        for score_name, scores in point.scores.items():
            label = ", ".join(
                [*(format_setting_value(point.values[key]) for key in line_settings), score_name]
            )
            x_value = point.values.get(x_setting, len(scores))
            scores_by_line.setdefault(label, {})[
                x_value if is_numeric else format_setting_value(x_value)
            ] = scores
    figure, (axes,) = create_panels(1, height=3.2)
    for label, scores_by_x in scores_by_line.items():
        x_values = sorted(scores_by_x) if is_numeric else list(scores_by_x)
        y_values = (
            np.array([scores_by_x[x] for x in x_values]) * sweep.selection_metric.display_scale
        )
        (line,) = axes.plot(
            x_values, y_values.mean(axis=1), "o-" if is_numeric else "o", label=label, markersize=3
        )
        plot_range = axes.fill_between if is_numeric else axes.vlines
        plot_range(
            x_values, y_values.min(axis=1), y_values.max(axis=1), color=line.get_color(), alpha=0.25
        )
    axes.set_xlabel(x_setting.replace("_", " "))
    axes.set_ylabel(add_caveat(sweep.selection_metric.column_name, sweep.separation))
    axes.legend(fontsize=7)
    return figure


def get_image_format(path: Path) -> str:
    """Return `pdf`, `png` or `svg` from the suffix of `path`; raise `InputError` for any other."""
    image_format = path.suffix.lower().removeprefix(".")
    if image_format not in ("pdf", "png", "svg"):
        raise InputError(f"{path}: a plot's file name must end in .pdf, .png or .svg.")
    return image_format


@apply_style
def save_figure(figure: Figure, output: OutputFile) -> None:
    """Write `figure` atomically to `output`, in the format that the file's suffix names."""
    with output.write_atomically() as temporary_path, warnings.catch_warnings(action="ignore"):
        figure.savefig(temporary_path, format=get_image_format(output.path), dpi=200)


def save_sweep_plots(sweep: Sweep, directory: Path, *, force: bool) -> None:
    """Write `sweep.pdf` and `sweep.png` to `directory`. `force` overwrites unrelated files."""
    figure = plot_sweep(sweep)
    for file_name in ("sweep.pdf", "sweep.png"):
        save_figure(figure, OutputFile(directory / file_name, "plot", force))


@apply_style
def to_data_url(figure: Figure) -> str:
    """Render `figure` as SVG in a base64 `data:` URL, for embedding in HTML."""
    buffer = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings(action="ignore"):
        figure.savefig(buffer, format="svg", dpi=200, metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(buffer.getvalue()).decode()}"
