"""Testing whether two systems differ."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

from avec_compare.evaluation.scoring_arrays import ScoringArrays
from avec_compare.evaluation.uncertainty import (
    DEFAULT_RESAMPLE_COUNT,
    Estimate,
    estimate_difference,
)
from avec_compare.io.names import require_same_instances
from avec_compare.runs.matching import require_compatible
from avec_compare.support.messages import InputError, format_list
from avec_compare.workflows.alignment import EvaluationSet, align_with_reference
from avec_compare.workflows.keyword_options import ScoringOptions
from avec_compare.workflows.scoring import compute_signature
from avec_compare.workflows.sources import Source, load_if_run


@dataclass(frozen=True)
class Difference:
    """The score of A minus that of B, on one subset and dimension."""

    a: ScoringArrays
    """The gold and predicted arrays of A."""
    b: ScoringArrays
    """The gold and predicted arrays of B."""
    estimate: Estimate
    """The difference, its 95 % interval and the p-value of the paired test."""


@dataclass(frozen=True)
class Comparison:
    """The result of `compare`."""

    evaluation_set: EvaluationSet
    """The predictions of A, and the gold labels that both were scored against."""
    differences: list[Difference]
    """A difference for each subset and dimension."""
    signature: str
    """Everything but the predictions that the result depends on, as `key:value` fields."""

    @property
    def partition(self) -> str:
        """The partition that was scored."""
        return self.evaluation_set.partition

    def as_dict(self) -> dict[str, object]:
        """Return the object that `compare --json` prints."""
        metric = self.evaluation_set.metric
        rows = [
            {
                "metric": metric.json_key,
                "subset": entry.a.subset or ("all" if entry.a.dimension else ""),
                "dimension": entry.a.dimension,
                "a": entry.a.compute_score(metric),
                "b": entry.b.compute_score(metric),
                "difference": entry.estimate.value,
                "interval": entry.estimate.interval,
                "p_value": entry.estimate.p_value,
                "unit": self.evaluation_set.unit_name,
                "units": entry.estimate.unit_count,
            }
            for entry in self.differences
        ]
        return {
            "partition": self.partition,
            "caveat": self.evaluation_set.caveat or None,
            "differences": rows,
            "signature": self.signature,
        }


def compare(
    a: Source,
    b: Source,
    gold: str | Path | None = None,
    *,
    resamples: int = DEFAULT_RESAMPLE_COUNT,
    seed: int = 0,
    **options: Unpack[ScoringOptions],
) -> Comparison:
    """Return the score of `a` minus that of `b`, with an interval and a paired test's p-value.

    Args:
        a: A run, the result of `predict`, or the path of a run, a submission, its archive or
            another tool's files.
        b: The predictions to compare with, in any of the same forms.
        gold: A table of labels, a directory of contours or a corpus. Without it, runs are compared
            on devel.
        resamples: Number of resamples for the interval, and for the test if it cannot be exact.
        seed: Random seed of the resampling.
        options: Keywords that select the metric and partition, and say how to read the labels.
    """
    a = load_if_run(a) or a
    b = load_if_run(b) or b
    require_compatible([run for run in map(load_if_run, (a, b)) if run])
    set_a = align_with_reference(a, gold, **options)
    set_b = align_with_reference(b, gold, **options)
    _require_comparable(set_a, set_b)
    names = require_same_instances(set_b.predictions.names, set_a.gold.names, "B against A")
    if set_b.speakers and not set_a.speakers:
        speakers = (set_b.speakers[name] for name in set_b.predictions.names)
        set_a = replace(set_a, speakers=dict(zip(names, speakers, strict=True)))
    if set_b.caveat and not set_a.caveat:
        set_a = replace(set_a, separation=set_b.separation)
    targets = list(dict.fromkeys([*set_a.gold.targets, *set_b.gold.targets]))
    subset_arrays = [
        predictions.with_targets(targets).to_scoring_arrays(set_a.gold, set_a.subsets)
        for predictions in (set_a.predictions, set_b.predictions.with_names(names))
    ]
    differences = [
        Difference(
            arrays_a,
            arrays_b,
            estimate_difference(
                set_a.metric, arrays_a, arrays_b, set_a.resampling_units, resamples, seed
            ),
        )
        for arrays_a, arrays_b in zip(*subset_arrays, strict=True)
    ]
    return Comparison(set_a, differences, compute_signature(set_a, resamples, seed))


def _require_comparable(set_a: EvaluationSet, set_b: EvaluationSet) -> None:
    """Raise `InputError` unless both sets have the same partition, metric and dimensions."""
    if set_a.partition != set_b.partition:
        raise InputError(
            f"A is scored on {set_a.partition_name} and B on {set_b.partition_name}. Pass "
            "--partition."
        )
    if set_a.metric != set_b.metric:
        raise InputError(
            f"A is scored by {set_a.metric.name} and B by {set_b.metric.name}. Choose one with "
            "--metric."
        )
    if set_a.gold.has_dimensions and set(set_a.gold.targets) != set(set_b.gold.targets):
        raise InputError(
            f"A predicts {format_list(set_a.gold.targets)}, but B "
            f"{format_list(set_b.gold.targets)}."
        )
