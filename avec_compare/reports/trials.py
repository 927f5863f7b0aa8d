"""The trial log as a table."""

from collections.abc import Sequence

from avec_compare.evaluation.metrics import METRICS
from avec_compare.reports.table import ReportTable
from avec_compare.runs.trials import Trial


def build_trial_table(trials: Sequence[Trial]) -> ReportTable:
    """Return a table with a row for each submitted trial."""
    rows = [
        [
            trial.package,
            str(trial.trial),
            trial.time[:10],
            ", ".join(trial.runs),
            _format_devel_scores(trial),
            trial.checksum[:8],
            "; ".join(trial.replies),
        ]
        for trial in trials
    ]
    header = ["Package", "Trial", "Date", "Runs", "Devel", "Checksum", "Reply"]
    return ReportTable("Trials", header, rows, label_column_count=len(header))


def _format_devel_scores(trial: Trial) -> str:
    """Return the trial's devel scores as a comma-separated list of `NAME SCORE`."""
    # Format 1 names no metric. Its key is `uar` for classes, and its other scores are CCC.
    metric = METRICS.get(trial.metric or next(iter(trial.devel)), METRICS["ccc"])
    return ", ".join(f"{key} {metric.format_score(score)}" for key, score in trial.devel.items())
