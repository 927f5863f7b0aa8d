"""The plot of each prediction type, alone or against gold labels."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import cast

import numpy as np
from matplotlib.figure import Figure

from avec_compare.evaluation.metrics import METRICS
from avec_compare.kinds import ClassScores, ClipValues, Contours, Predictions
from avec_compare.reports.style import BLUE, GRAY, create_panels


@dataclass(frozen=True)
class Plotter[P: Predictions]:
    """The plot function and the caption of one prediction type."""

    plot: Callable[[P, P | None], Figure]
    """Takes the predictions and any gold labels."""
    caption: str
    """Describes the plot against gold labels."""


def _plot_classes(predictions: ClassScores, gold: ClassScores | None) -> Figure:
    """Plot the confusion matrix or, without `gold`, the number of clips of each class."""
    classes = predictions.targets
    figure, (axes,) = create_panels(1, height=2.6 + 0.15 * len(classes))
    if gold is None:
        axes.barh(classes, predictions.class_counts)
        axes.set(xlabel="clips")
        return figure
    counts = predictions.compute_confusion_matrix(gold)
    percentages = 100 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    positions = np.arange(len(classes))
    mesh = axes.pcolormesh(positions, positions, percentages, cmap="Blues", vmin=0, vmax=100)
    figure.colorbar(mesh, label="% of the gold class")
    for (row, column), count in np.ndenumerate(counts):
        color = "white" if percentages[row, column] > 55 else "black"
        axes.text(column, row, str(count), ha="center", va="center", color=color)
    axes.set_xticks(positions, classes, rotation=30 if len(classes) > 5 else 0)
    axes.set_yticks(positions, classes)
    axes.set(xlabel="predicted", ylabel="gold")
    axes.invert_yaxis()
    return figure


def _plot_values(predictions: ClipValues, gold: ClipValues | None) -> Figure:
    """Plot each dimension as a scatter plot against `gold` or, without it, as a histogram."""
    column_count = min(len(predictions.targets), 3)
    row_count = math.ceil(len(predictions.targets) / column_count)
    height = 2.5 * row_count + (0.6 if column_count == 1 else 0)
    figure = Figure((max(2.4 * column_count, 3.2), height), layout="constrained")
    for number, column in enumerate(predictions.iter_scored_columns(gold or predictions), start=1):
        axes = figure.add_subplot(row_count, column_count, number, title=column.dimension)
        if gold is None:
            axes.hist(column.predicted, color=BLUE)
            axes.set(xlabel="predicted", ylabel="clips")
            continue
        limits = [np.nanmin(column.gold), np.nanmax(column.gold)]
        axes.plot(limits, limits, color=GRAY, linewidth=0.8, linestyle="--")
        alpha = float(np.clip(20 / len(column.gold) ** 0.6, 0.05, 0.8))
        axes.scatter(
            column.gold, column.predicted, s=8, c=BLUE, alpha=alpha, linewidths=0, rasterized=True
        )
        axes.set(xlabel="gold", ylabel="predicted")
    return figure


def _plot_contours(predictions: Contours, gold: Contours | None) -> Figure:
    """Plot every recording or, with `gold`, those with the best, median and worst CCC."""
    names = predictions.names
    series = [(predictions, "predicted", BLUE)]
    if gold:
        ranked_names = sorted(
            gold.names, key=lambda name: -predictions.score(gold.select([name]), METRICS["ccc"])
        )
        indices = (0, len(ranked_names) // 2, -1)
        names = tuple(dict.fromkeys(ranked_names[index] for index in indices))
        series.insert(0, (gold, "gold", GRAY))
    panel_keys = list(product(names, range(len(predictions.targets))))
    figure, panels = create_panels(len(panel_keys), height=0.5 + 1.15 * len(panel_keys))
    for axes, (name, column) in zip(panels, panel_keys, strict=True):
        for contours, label, color in series:
            contour = contours.recordings[name]
            axes.plot(contour.times, contour.values[:, column], color, label=label, linewidth=1)
        axes.set_ylabel(predictions.targets[column])
        axes.set_title(name, loc="left", fontsize=8)
    panels[-1].set_xlabel("seconds")
    if gold:
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    return figure


PLOTTERS = {
    ClassScores.type_name: Plotter(_plot_classes, "Confusions"),
    ClipValues.type_name: Plotter(_plot_values, "Predicted against gold values"),
    Contours.type_name: Plotter(_plot_contours, "Best, median and worst contours"),
}


def get_plotter[P: Predictions](predictions: P) -> Plotter[P]:
    """Return the entry of `PLOTTERS` for the type of `predictions`."""
    return cast("Plotter[P]", PLOTTERS[predictions.type_name])
