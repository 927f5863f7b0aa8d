"""Ranking runs, and testing each against the best."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Unpack, cast

from avec_compare.corpus.protocol import CAVEATS, Separation
from avec_compare.evaluation.metrics import Metric
from avec_compare.evaluation.scoring_arrays import ScoringArrays
from avec_compare.evaluation.uncertainty import (
    DEFAULT_RESAMPLE_COUNT,
    Estimate,
    apply_holm_correction,
    estimate_difference,
    estimate_score,
)
from avec_compare.runs.directories import find_runs
from avec_compare.runs.matching import group_compatible_runs
from avec_compare.runs.run import Run, load_run
from avec_compare.support.messages import InputError
from avec_compare.workflows.alignment import EvaluationSet, align_with_reference
from avec_compare.workflows.keyword_options import ScoringOptions

if TYPE_CHECKING:
    import pandas as pd

SIGNIFICANCE_LEVEL = 0.05
"""The significance level of the corrected tests against the best run."""


@dataclass(frozen=True)
class LeaderboardEntry:
    """One run's result on a leaderboard."""

    run: Run
    """The run that was scored."""
    estimates: list[Estimate]
    """A value and interval for each of the leaderboard's metrics."""
    p_value: float | None = None
    """The p-value of the paired test against the best run, Holm-corrected over the whole ranking.
    None for the best run."""
    separation: Separation | None = None
    """How the run kept the scored speakers out of training."""

    @property
    def is_worse(self) -> bool:
        """Whether the run is significantly worse than the best, at a level of 0.05."""
        return self.p_value is not None and self.p_value < SIGNIFICANCE_LEVEL


@dataclass(frozen=True)
class Leaderboard:
    """The ranking of runs from the same data on one subset and dimension."""

    corpus: str
    """The name of the training corpus."""
    subset_name: str
    """The display name of the partition or subset that was scored."""
    dimension: str
    """The dimension that was scored; empty for classes."""
    metrics: list[Metric]
    """The reported metrics. Runs are sorted by the first."""
    chance_level: float
    """The chance level of the first metric."""
    unit: str
    """What the intervals and tests resample, such as `speakers`."""
    entries: list[LeaderboardEntry]
    """An entry for each run, the best first."""

    @property
    def separation(self) -> Separation | None:
        """The weakest separation among the runs, if any has a caveat."""
        separations = {entry.separation for entry in self.entries}
        return next((name for name in reversed(CAVEATS) if name in separations), None)


@dataclass(frozen=True)
class Ranking:
    """The result of `rank`."""

    leaderboards: list[Leaderboard]
    """A leaderboard for each set of compatible runs, subset and dimension."""
    evaluation_sets: list[tuple[Run, EvaluationSet]]
    """Each run with its aligned predictions and gold labels, once for each scored partition."""

    def iterate_records(self) -> Iterator[dict[str, str | float | None]]:
        """Yield a flat record for each run on each leaderboard. A UAR is a fraction."""
        for leaderboard in self.leaderboards:
            for entry in leaderboard.entries:
                record: dict[str, str | float | None] = {
                    "run": entry.run.name,
                    "system": entry.run.label,
                    "corpus": leaderboard.corpus,
                    "scored_on": leaderboard.subset_name,
                }
                if leaderboard.dimension:
                    record["dimension"] = leaderboard.dimension
                for metric, result in zip(leaderboard.metrics, entry.estimates, strict=True):
                    low, high = result.interval or (None, None)
                    record[metric.json_key] = result.value
                    record[f"{metric.json_key}_low"] = low
                    record[f"{metric.json_key}_high"] = high
                record["p_against_best"] = entry.p_value
                record["caveat"] = entry.separation if entry.separation in CAVEATS else None
                yield record

    def to_frame(self) -> pd.DataFrame:
        """Return the table that `runs --format csv` writes, as a pandas DataFrame."""
        import pandas as pd

        return pd.DataFrame(self.iterate_records())


class _Candidate(NamedTuple):
    """A run to rank, with its arrays for one subset and dimension of `evaluation_set`."""

    run: Run
    evaluation_set: EvaluationSet
    arrays: ScoringArrays


def rank(
    runs: Sequence[Run | str | Path] | None = None,
    gold: str | Path | None = None,
    *,
    resamples: int = DEFAULT_RESAMPLE_COUNT,
    seed: int = 0,
    **options: Unpack[ScoringOptions],
) -> Ranking:
    """Rank runs with intervals, and test each against the best of those from the same data.

    Args:
        runs: Runs or their directories. Default: those under `./runs/`.
        gold: Test labels. Without them, runs are ranked on devel and on any `--test` corpora.
        resamples: Number of resamples for the intervals and tests.
        seed: Random seed of the resampling.
        options: Keywords that select the metric and partition, and say how to read the labels.
    """
    loaded_runs = [load_run(run) for run in (find_runs() if runs is None else runs)]
    if runs is None and not loaded_runs:
        raise InputError("Found no runs in runs/. Train some, or name their directories.")
    leaderboards, evaluation_sets = [], []
    for compatible_runs in group_compatible_runs(loaded_runs):
        candidates_by_key: dict[tuple[str, str], list[_Candidate]] = {}
        for run, evaluation_set in _align_runs(compatible_runs, gold, options):
            evaluation_sets.append((run, evaluation_set))
            for arrays in evaluation_set.get_scoring_arrays():
                key = evaluation_set.format_subset_name(arrays.subset), arrays.dimension
                candidates_by_key.setdefault(key, []).append(
                    _Candidate(run, evaluation_set, arrays)
                )
        leaderboards += [
            _build_leaderboard(subset_name, candidates, resamples, seed)
            for (subset_name, _), candidates in candidates_by_key.items()
        ]
    return Ranking(_correct_p_values(leaderboards), evaluation_sets)


def _align_runs(
    runs: Sequence[Run], gold: str | Path | None, options: ScoringOptions
) -> Iterator[tuple[Run, EvaluationSet]]:
    """Yield each run with its evaluation set, and again with that of its `--test` corpora.

    Runs that were trained for different metrics are scored by their task's default metric.
    """
    options = cast(ScoringOptions, {key: value for key, value in options.items() if value})
    if len({run.metric.name for run in runs}) > 1:
        options.setdefault("metric", runs[0].task.list_metrics("")[0].name)
    test_options: ScoringOptions = {**options, "partition": "test"}
    for run in runs:
        yield run, align_with_reference(run, gold, **options)
        if run.test_labels and not gold and "partition" not in options:
            yield run, align_with_reference(run, gold, **test_options)


def _correct_p_values(leaderboards: Sequence[Leaderboard]) -> list[Leaderboard]:
    """Return `leaderboards` with Holm's correction applied over all of their p-values."""
    p_values = [
        entry.p_value
        for leaderboard in leaderboards
        for entry in leaderboard.entries
        if entry.p_value is not None
    ]
    corrected = iter(apply_holm_correction(p_values) if p_values else ())
    return [
        replace(
            leaderboard,
            entries=[
                entry if entry.p_value is None else replace(entry, p_value=next(corrected))
                for entry in leaderboard.entries
            ],
        )
        for leaderboard in leaderboards
    ]


def _build_leaderboard(
    subset_name: str, candidates: Sequence[_Candidate], resamples: int, seed: int
) -> Leaderboard:
    """Sort `candidates` by score, and test each against the best. P-values are not corrected."""
    metric = candidates[0].evaluation_set.metric
    candidates = sorted(
        candidates, key=lambda entry: -metric.to_signed_score(entry.arrays.compute_score(metric))
    )
    best = candidates[0]
    if best.evaluation_set.gold.has_dimensions:
        metrics = [metric]
    else:
        metrics = best.evaluation_set.task.list_metrics(metric.name)
    # All runs resample the same units: known speakers, or else estimated ones, or else instances.
    unit_source = max(
        (candidate.evaluation_set for candidate in candidates),
        key=lambda evaluation_set: (
            bool(evaluation_set.speakers),
            bool(evaluation_set.resampling_units),
        ),
    )
    units = unit_source.resampling_units
    entries = []
    for candidate in candidates:
        arrays = candidate.arrays
        estimates = [
            estimate_score(reported, arrays, units, resamples, seed) for reported in metrics
        ]
        p_value = None
        if candidate is not best:
            p_value = estimate_difference(
                metric, best.arrays, arrays, units, resamples, seed
            ).p_value
        entries.append(
            LeaderboardEntry(candidate.run, estimates, p_value, candidate.evaluation_set.separation)
        )
    return Leaderboard(
        corpus=best.run.record.data.manifest.name,
        subset_name=subset_name,
        dimension=best.arrays.dimension,
        metrics=metrics,
        chance_level=metric.compute_chance_score(best.arrays.gold),
        unit=unit_source.unit_name,
        entries=entries,
    )
