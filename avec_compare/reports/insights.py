"""Report tables of a run's scores by metadata, its largest errors and its feature weights."""

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise

import numpy as np

from avec_compare.features.cache import FeatureCache
from avec_compare.io.tables import parse_number
from avec_compare.reports.scores import build_group_table
from avec_compare.reports.table import ReportTable
from avec_compare.runs.run import Run
from avec_compare.workflows.alignment import EvaluationSet
from avec_compare.workflows.predicting import load_run_predictor
from avec_compare.workflows.scoring import Score

MAX_ERROR_ROWS = 10
TOP_FEATURE_COUNT = 3
MAX_GROUP_COUNT = 12
"""A column with more distinct values holds measurements or text, and no groups."""

_FAMILY_PATTERNS = {
    "Pitch": r"f0|pitch",
    "Voice quality": r"jitter|shimmer|hnr|h1-|voicing|voiceprob",
    "Formants": r"^f[123]",
    "Cepstrum (MFCC)": r"mfcc",
    "Loudness and energy": r"loudness|energy|intensity|lengthl1norm|soundlevel",
    "Timing": r"segment|persec",
    "Spectrum": r"spec|fft|slope|alpha|hammarberg|lsp|zcr|melfreq",
}
"""The acoustic family of an openSMILE feature, by its name. The first match counts."""


def iterate_metadata_tables(evaluation_set: EvaluationSet) -> Iterator[ReportTable]:
    """Yield a table of scores for each metadata column: by its values, or by their quartiles."""
    for column_name, column in evaluation_set.metadata_columns.items():
        group_by_name = {name: column.get(name, "") for name in evaluation_set.gold.names}
        if len(set(group_by_name.values())) > MAX_GROUP_COUNT:
            group_by_name = _assign_quartiles(group_by_name)
        if 1 < len(set(group_by_name.values())) <= len(group_by_name) // 2:
            subsets = evaluation_set.split_by_group(group_by_name)
            scores = {
                group: Score.from_evaluation_set(subset, 1000) for group, subset in subsets.items()
            }
            yield build_group_table(column_name, scores)


def _assign_quartiles(cells: Mapping[str, str]) -> dict[str, str]:
    """Return the quartile range of each cell, "" for a blank one; empty unless they are numbers."""
    numbers = np.array([parse_number(cell or "nan") for cell in cells.values()])
    if numbers.dtype == object or np.isnan(numbers).all():
        return {}
    edges = np.nanquantile(numbers, [0, 0.25, 0.5, 0.75, 1])
    range_names = [f"{low:.3g} to {high:.3g}" for low, high in pairwise(edges)]
    quartiles = np.searchsorted(edges[1:-1], numbers)
    return {
        name: "" if np.isnan(value) else range_names[quartile]
        for name, value, quartile in zip(cells, numbers, quartiles, strict=True)
    }


def iterate_error_tables(evaluation_set: EvaluationSet) -> Iterator[ReportTable]:
    """Yield a table of the clips with the largest errors, if there are any."""
    gold = evaluation_set.gold
    errors = evaluation_set.predictions.compute_errors(gold)
    worst_rows = np.argsort(-errors, kind="stable")[:MAX_ERROR_ROWS]
    worst_names = [gold.names[row] for row in worst_rows if errors[row]]
    if worst_names and gold.instance_type == "clip":
        header, rows = evaluation_set.predictions.select(worst_names).to_table(
            gold.select(worst_names)
        )
        cells = [[cell if isinstance(cell, str) else f"{cell:.2f}" for cell in row] for row in rows]
        title = "The largest errors" if gold.has_dimensions else "Most confidently wrong"
        yield ReportTable(title, header, cells, label_column_count=1 if gold.has_dimensions else 3)


def iterate_feature_weight_tables(run: Run) -> Iterator[ReportTable]:
    """Yield tables of the largest weights, by feature and by family, of a linear model."""
    system = run.record.system
    if not system.weights or "complexity" not in system.settings:
        return
    if not (
        weights_by_target := load_run_predictor(run, system).get_feature_weights(FeatureCache(1))
    ):
        return
    targets = list(weights_by_target)
    names = list(weights_by_target[targets[0]])
    matrix = np.array([[weights_by_target[target][name] for name in names] for target in targets])
    rows = [
        [target, names[index], f"{weights[index]:+.3g}"]
        for target, weights in zip(targets, matrix, strict=True)
        for index in np.argsort(-np.abs(weights), kind="stable")[:TOP_FEATURE_COUNT]
    ]
    note = (
        "Weights of standardised features. Correlated features share their weight, so a family "
        "says more than one feature."
    )
    header = ["For", "Feature", "Weight"]
    yield ReportTable(
        "The features with the largest weights", header, rows, note, label_column_count=2
    )

    families = np.array([_get_feature_family(name) for name in names])
    percentages = 100 * matrix**2 / np.maximum((matrix**2).sum(axis=1, keepdims=True), 1e-30)
    totals = {
        family: percentages[:, families == family].sum(axis=1) for family in sorted(set(families))
    }
    if len(totals) > 1:
        rows = [
            [
                family,
                f"{(families == family).sum():,}",
                *(f"{total:.0f}" for total in totals[family]),
            ]
            for family in sorted(totals, key=lambda family: -totals[family].sum())
        ]
        yield ReportTable(
            "Share of the squared weights, in %", ["Family", "Features", *targets], rows
        )


def _get_feature_family(feature_name: str) -> str:
    """Return the key of `_FAMILY_PATTERNS` that matches an openSMILE feature, or "Other"."""
    unprefixed = re.sub(r"^(e?gemaps\w*|compare|emobase|is\d\d)\.", "", feature_name.lower())
    descriptor = unprefixed.partition("_sma")[0]
    for family, pattern in _FAMILY_PATTERNS.items():
        if re.search(pattern, descriptor):
            return family
    return "Other"
