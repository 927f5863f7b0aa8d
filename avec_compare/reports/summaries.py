"""Summaries of runs, fusions and corpus checks as tables."""

from collections.abc import Mapping

from avec_compare.corpus.checking import Findings
from avec_compare.reports.scores import add_caveat
from avec_compare.reports.table import ReportTable
from avec_compare.runs.run import Run
from avec_compare.support.messages import format_list
from avec_compare.workflows.scoring import score_stored_partitions

SELECTED_PARAMETER_KEYS = ("delay", "adapt", "words", "C", "best epoch")
"""The keys of a model's notes that hold hyperparameters selected in training."""


def build_run_table(run: Run) -> ReportTable:
    """Return a run's scores on devel and on any test corpora, and its selected hyperparameters."""
    results = score_stored_partitions(run)
    rows = [
        [
            add_caveat(
                result.format_measurement_name(measurement), result.evaluation_set.separation
            ),
            run.metric.format_score(measurement.estimate.value),
        ]
        for result in results
        for measurement in result.figures
    ]
    notes = run.record.system.notes
    parameters = [
        f"{key} = {_format_parameter(notes[key])}"
        for key in SELECTED_PARAMETER_KEYS
        if key in notes
    ]
    note = f"Chosen: {'; '.join(parameters)}." if parameters and not run.protocol.cv else ""
    remarks = dict.fromkeys(
        line for result in results for line in result.evaluation_set.notes.splitlines()
    )
    return ReportTable(
        f"Run {run.directory}", ["", run.metric.column_name], rows, "\n".join([note, *remarks])
    )


def build_member_table(run: Run) -> ReportTable:
    """Return a fusion's members with their weights, and their scores on devel and test corpora."""
    system, metric = run.record.system, run.metric
    assert system.fusion is not None
    devel_name = "Cross-validated" if run.protocol.cv else "Devel"
    devel_header = add_caveat(
        f"{devel_name} {metric.column_name}", run.protocol.separation["devel"]
    )
    # Each column has the members' scores, and then the fusion's.
    columns = [(devel_header, "", [member.devel for member in system.members] + [run.devel_score])]
    test_scores = [record.test for record in (*system.members, system) if record.test is not None]
    if len(test_scores) > len(system.members):
        columns.append((f"Test {metric.column_name}", " on test", test_scores))
    weight_count = len(run.targets) if run.kind.has_dimensions else 1
    rows = [
        [
            member.name,
            *(metric.format_score(scores[index]) for _, _, scores in columns),
            ", ".join(f"{weight:.2f}" for weight in system.fusion.weights[index][:weight_count]),
        ]
        for index, member in enumerate(system.members)
    ]
    notes = []
    for _, suffix, (*member_scores, fused_score) in columns:
        best_score = max(member_scores, key=metric.to_signed_score)
        if metric.to_signed_score(best_score) > metric.to_signed_score(fused_score):
            best_name = system.members[member_scores.index(best_score)].name
            notes.append(f"{best_name} alone scores better than the fusion{suffix}.")
    header = ["Member", *(column[0] for column in columns), "Weight"]
    return ReportTable(
        f"Fused by the method {system.fusion.method}", header, rows, "\n".join(notes)
    )


def format_column_roles(roles: Mapping[str, str]) -> str:
    """Return a sentence that names the column of each role, or an empty string without roles."""
    assignments = "; ".join(f"{role}: {column_name}" for role, column_name in roles.items())
    return f"Columns ({assignments})." if assignments else ""


def build_findings_table(findings: Findings, title: str) -> ReportTable:
    """Return the result of `check`: each partition's size, duration, speakers and class counts."""
    classes = next(
        (list(part.class_counts) for part in findings.partitions if part.class_counts), []
    )
    rows = [
        [
            part.name,
            f"{part.instance_count:,}",
            f"{part.minutes:.1f}",
            str(part.speaker_count or "?"),
            *(str(part.class_counts.get(name, "?")) for name in classes),
        ]
        for part in findings.partitions
    ]
    notes = [format_column_roles(findings.roles), findings.split_notice, *findings.agreement]
    if findings.table_directories:
        notes.append(f"Directories with tables: {format_list(findings.table_directories, 20)}.")
    header = ["Partition", "Instances", "Minutes", "Speakers", *classes]
    return ReportTable(title, header, rows, "\n".join(notes))


def _format_parameter(value: object) -> str:
    """Format a hyperparameter: a scalar, a list as `A+B`, or a dictionary by dimension."""
    if isinstance(value, dict):
        return ", ".join(f"{_format_parameter(item)} ({key})" for key, item in value.items())
    if isinstance(value, list):
        return "+".join(map(_format_parameter, value))
    return f"{value:g}" if isinstance(value, float) else str(value)
