"""Scores, comparisons and rankings as tables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from avec_compare.corpus.protocol import CAVEATS, Separation
from avec_compare.evaluation.metrics import Metric
from avec_compare.evaluation.uncertainty import Estimate
from avec_compare.reports.table import ReportTable
from avec_compare.workflows.comparing import Comparison
from avec_compare.workflows.ranking import SIGNIFICANCE_LEVEL, Leaderboard, Ranking
from avec_compare.workflows.scoring import Score

WORSE_MARKER = "†"
"""Follows the label of a run that is significantly worse than the best."""


def add_caveat(label: str, separation: Separation | None) -> str:
    """Return `label`, followed by `separation` if the score may not be speaker-independent.

    The caveat goes into a cell, since a footnote is lost in LaTeX or in a copied row.
    """
    return f"{label} ({separation})" if separation in CAVEATS else label


def build_score_tables(result: Score) -> list[ReportTable]:
    """Return tables of the overall scores, the scores by group, and any confusion matrices."""
    evaluation_set = result.evaluation_set
    gold = evaluation_set.gold
    note_lines = (
        f"Intervals resample {result.unit}.",
        evaluation_set.notes,
        f"Signature: {result.signature}",
    )
    title = f"{result.metric.display_name} over {len(gold.names):,} {gold.instance_type}s"
    overall_table = _build_score_table(title, "Scored on", {None: result})
    tables = [replace(overall_table, note="\n".join(filter(None, note_lines)))]
    tables += [
        build_group_table(column, group_scores) for column, group_scores in result.by.items()
    ]
    if not gold.has_dimensions:
        for subset, part in evaluation_set.split_by_group(evaluation_set.subsets).items():
            tables.append(_build_confusion_table(Score.from_evaluation_set(part, 0), subset))
    return tables


def build_group_table(column_name: str, group_scores: Mapping[str, Score]) -> ReportTable:
    """Return a table with the scores of each group, that is, each value of a metadata column."""
    return _build_score_table(f"By {column_name}", column_name, group_scores)


def _build_score_table[Group: str | None](
    title: str, first_header: str, group_scores: Mapping[Group, Score]
) -> ReportTable:
    """Return a table with a row per group, subset and dimension. The group None is all the data."""
    rows = []
    for group, result in group_scores.items():
        metric, *other_metrics = result.metrics
        has_subsets = len({measurement.arrays.subset for measurement in result.figures}) > 1
        for measurement in [*result.figures, *result.pooled]:
            arrays = measurement.arrays
            if group is None:
                label = result.evaluation_set.format_subset_name(arrays.subset)
            else:
                label = f"{group or '(empty)'} {arrays.subset if has_subsets else ''}"
            row = [add_caveat(label.strip(), result.evaluation_set.separation)]
            if arrays.dimension:
                row.append(arrays.dimension)
            row += [
                f"{len(set(arrays.instance_indices.tolist())):,}",
                metric.format_score(measurement.estimate.value),
                _format_interval(measurement.estimate, metric),
                *(other.format_score(arrays.compute_score(other)) for other in other_metrics),
            ]
            rows.append(row)
    gold = result.evaluation_set.gold
    label_headers = [first_header, "Dimension"] if gold.has_dimensions else [first_header]
    header = [*label_headers, f"{gold.instance_type.title()}s", metric.column_name, "95 % interval"]
    header += [other.column_name for other in other_metrics]
    return ReportTable(title, header, rows, label_column_count=len(label_headers))


def _build_confusion_table(result: Score, subset: str) -> ReportTable:
    """Return the confusion matrix of one subset, with each class's recall."""
    classes, recalls = result.evaluation_set.gold.targets, result.recalls
    rows = [
        [name, *map(str, counts), f"{100 * recalls[name]:.2f}" if name in recalls else "-"]
        for name, counts in zip(classes, result.confusion, strict=True)
    ]
    subject = f"Confusions of {subset}" if subset else "Confusions"
    return ReportTable(
        f"{subject}: gold in rows, predicted in columns", ["", *classes, "Recall %"], rows
    )


def build_comparison_table(result: Comparison, name_a: str, name_b: str) -> ReportTable:
    """Return a table of two systems' scores, their difference and its significance."""
    metric = result.evaluation_set.metric
    rows = []
    for difference in result.differences:
        label = " ".join(
            filter(None, [difference.a.subset, difference.a.dimension, metric.column_name])
        )
        estimate = difference.estimate
        rows.append(
            [
                add_caveat(label, result.evaluation_set.separation),
                metric.format_score(difference.a.compute_score(metric)),
                metric.format_score(difference.b.compute_score(metric)),
                metric.format_score(estimate.value, "+"),
                _format_interval(estimate, metric),
                "-" if estimate.p_value is None else f"{estimate.p_value:.2g}",
                _describe_significance(estimate, metric),
            ]
        )
    unit_name = result.evaluation_set.unit_name
    note = f"Paired permutation test of {unit_name}.\nSignature: {result.signature}"
    header = ["", "A", "B", "A - B", "95 % interval", "p", "At 5 %"]
    return ReportTable(
        f"A = {name_a}, B = {name_b}: {result.evaluation_set.partition_name}", header, rows, note
    )


def _describe_significance(difference: Estimate, metric: Metric) -> str:
    """Return the outcome of the paired test of A minus B in words, such as `A is better`."""
    if difference.p_value is None:
        return "not tested"
    if difference.p_value < SIGNIFICANCE_LEVEL:
        return "A is better" if metric.to_signed_score(difference.value) > 0 else "B is better"
    min_p_value = 2 * 0.5**difference.unit_count
    return "too few units" if min_p_value >= SIGNIFICANCE_LEVEL else "no clear difference"


def build_ranking_tables(ranking: Ranking) -> Iterator[ReportTable]:
    """Yield one table for each set of leaderboards that show the same metrics."""
    leaderboards_by_metrics: dict[tuple[Metric, ...], list[Leaderboard]] = {}
    for leaderboard in ranking.leaderboards:
        leaderboards_by_metrics.setdefault(tuple(leaderboard.metrics), []).append(leaderboard)
    for leaderboards in leaderboards_by_metrics.values():
        yield _build_leaderboard_table(leaderboards, _format_ranking_note(ranking, leaderboards))


def _build_leaderboard_table(leaderboards: Sequence[Leaderboard], note: str) -> ReportTable:
    """Return a table with a section of rows for each of `leaderboards`, which share their
    metrics.
    """
    metrics = leaderboards[0].metrics
    corpora = dict.fromkeys(leaderboard.corpus for leaderboard in leaderboards)
    # Each of these columns has one cell for each leaderboard, shown in the leaderboard's first row.
    board_columns = {}
    if len(corpora) > 1:
        board_columns["Corpus"] = [leaderboard.corpus for leaderboard in leaderboards]
    board_columns["Scored on"] = [
        add_caveat(leaderboard.subset_name, leaderboard.separation) for leaderboard in leaderboards
    ]
    if any(leaderboard.dimension for leaderboard in leaderboards):
        board_columns["Dimension"] = [leaderboard.dimension for leaderboard in leaderboards]
    rows: list[list[str]] = []
    first_rows = []
    for leaderboard, *board_cells in zip(leaderboards, *board_columns.values(), strict=True):
        first_rows.append(len(rows))
        for index, entry in enumerate(leaderboard.entries):
            leading_cells = board_cells if index == 0 else [""] * len(board_cells)
            label = f"{entry.run.label} {WORSE_MARKER}" if entry.is_worse else entry.run.label
            score_cells = map(_format_estimate, entry.estimates, metrics, strict=False)
            rows.append([*leading_cells, label, *score_cells])
    return ReportTable(
        title=f"Runs on {', '.join(corpora)}",
        header=[*board_columns, "System", *(metric.column_name for metric in metrics)],
        rows=rows,
        note=note,
        label_column_count=len(board_columns) + 1,
        section_starts=first_rows[1:],
    )


def _format_ranking_note(ranking: Ranking, leaderboards: Sequence[Leaderboard]) -> str:
    """Return the footnote that explains the intervals, markers and caveats of `leaderboards`."""
    entries = [entry for leaderboard in leaderboards for entry in leaderboard.entries]
    lines = []
    if any(estimate.interval for entry in entries for estimate in entry.estimates):
        units = " or ".join(sorted({leaderboard.unit for leaderboard in leaderboards}))
        lines.append(f"In brackets: the 95 % interval over {units}.")
    if any(entry.p_value is not None for entry in entries):
        lines.append(
            f"{WORSE_MARKER} A worse {leaderboards[0].metrics[0].display_name} than the best's, "
            "by a paired "
            "test at 5 % with Holm's correction for the number of tests."
        )
    runs = {entry.run for entry in entries}
    lines += dict.fromkeys(
        line
        for run, evaluation_set in ranking.evaluation_sets
        if run in runs
        for line in evaluation_set.notes.splitlines()
    )
    return "\n".join(lines)


def _format_interval(estimate: Estimate, metric: Metric) -> str:
    """Return the confidence interval as `LOW to HIGH`, or `-` if there is none."""
    return " to ".join(map(metric.format_score, estimate.interval)) if estimate.interval else "-"


def _format_estimate(estimate: Estimate, metric: Metric) -> str:
    """Return `SCORE [LOW, HIGH]`, or only the score if there is no confidence interval."""
    interval = (
        f" [{', '.join(map(metric.format_score, estimate.interval))}]" if estimate.interval else ""
    )
    return metric.format_score(estimate.value) + interval
