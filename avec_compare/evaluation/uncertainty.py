"""Confidence intervals and paired tests, from resampling units: speakers, recordings or clips.

The bootstrap gives a standard error. With a dozen speakers, percentile intervals fall far short of
their nominal coverage, so the error is corrected for the unit count and used with Student's t.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from avec_compare.evaluation.metrics import Metric
from avec_compare.evaluation.scoring_arrays import ScoringArrays
from avec_compare.io.arrays import Array

DEFAULT_RESAMPLE_COUNT = 10_000
MAX_UNIT_COUNT = 4_000
"""More units are pooled at random into this many, which leaves the standard error unchanged."""
MAX_EXACT_PERMUTATIONS = 2**16
"""The paired test enumerates all distinct permutations if there are at most this many."""
BATCH_SIZE = 1000
"""The number of resamples or permutations that are evaluated at once."""


@dataclass(frozen=True)
class Estimate:
    """A score, or a difference of two scores, with its uncertainty."""

    value: float
    """The score, or the difference of two scores."""
    interval: tuple[float, float] | None
    """The 95 % confidence interval; None with fewer than two units, or without resampling."""
    unit_count: int
    """The number of resampling units."""
    p_value: float | None = None
    """For a difference: two-sided, under the null hypothesis that the systems are exchangeable."""


def estimate_score(
    metric: Metric,
    arrays: ScoringArrays,
    groups: Mapping[str, str],
    resamples: int = DEFAULT_RESAMPLE_COUNT,
    seed: int = 0,
) -> Estimate:
    """Return the score of `arrays` with its 95 % bootstrap confidence interval.

    `groups` maps each instance to its speaker. If it is empty, instances are resampled.
    """
    score = arrays.compute_score(metric)
    unit_indices = arrays.get_unit_indices(groups)
    unit_count = int(unit_indices.max()) + 1
    if unit_count < 2 or resamples < 2:
        return Estimate(score, None, unit_count)
    rng = np.random.default_rng(seed)
    unit_indices = _pool_units(unit_indices, [arrays], rng)
    statistics = metric.compute_statistics(arrays.gold, arrays.predicted, unit_indices)
    interval = _bootstrap_interval(
        score, statistics, metric.compute_from_sums, metric.bounds, resamples, rng
    )
    return Estimate(score, interval, unit_count)


def estimate_difference(
    metric: Metric,
    first: ScoringArrays,
    second: ScoringArrays,
    groups: Mapping[str, str],
    resamples: int = DEFAULT_RESAMPLE_COUNT,
    seed: int = 0,
) -> Estimate:
    """Return the score of `first` minus that of `second`, with a paired interval and p-value.

    The interval is a 95 % bootstrap interval, and the p-value that of a permutation test. `groups`
    maps each instance to its speaker. If it is empty, instances are resampled.
    """
    score_difference = first.compute_score(metric) - second.compute_score(metric)
    unit_indices = first.get_unit_indices(groups)
    unit_count = int(unit_indices.max()) + 1
    if unit_count < 2 or resamples < 2:
        return Estimate(score_difference, None, unit_count)
    rng = np.random.default_rng(seed)
    unit_indices = _pool_units(unit_indices, [first, second], rng)
    unpadded = [
        metric.compute_statistics(a.gold, a.predicted, unit_indices) for a in (first, second)
    ]
    # A system that never predicts the last classes has fewer columns.
    column_count = max(statistics.shape[1] for statistics in unpadded)
    first_statistics, second_statistics = (
        np.pad(statistics, ((0, 0), (0, column_count - statistics.shape[1])))
        for statistics in unpadded
    )

    def compute_difference(sums: Array) -> Array:
        """Return the score difference from both systems' statistics, joined on the last axis."""
        first_sums, second_sums = sums[..., :column_count], sums[..., column_count:]
        return np.asarray(
            metric.compute_from_sums(first_sums) - metric.compute_from_sums(second_sums)
        )

    statistics = np.hstack([first_statistics, second_statistics])
    limit = metric.bounds[1] - metric.bounds[0]
    interval = _bootstrap_interval(
        score_difference, statistics, compute_difference, (-limit, limit), resamples, rng
    )
    swap_deltas = np.hstack([second_statistics, first_statistics]) - statistics
    p_value = _compute_p_value(
        statistics.sum(axis=0), swap_deltas, compute_difference, resamples, rng
    )
    return Estimate(score_difference, interval, unit_count, p_value)


def apply_holm_correction(p_values: Sequence[float]) -> list[float]:
    """Return `p_values` adjusted for multiple comparisons by Holm's method, in the same order.

    >>> apply_holm_correction([0.04, 0.01])
    [0.04, 0.02]
    """
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1))
    return [min(float(p_value), 1) for p_value in adjusted[np.argsort(order)]]


@cache
def compute_t_quantile(degrees_of_freedom: int) -> float:
    """Return the 97.5 % quantile of Student's t. Importing SciPy would slow `score` by half.

    With t = √df · tan(angle), the density is proportional to cos(angle) ** (df - 1).

    >>> round(compute_t_quantile(1), 3), round(compute_t_quantile(13), 3)
    (12.706, 2.16)
    """
    angles = np.linspace(0, np.pi / 2, 50_001)
    density = np.cos((angles[1:] + angles[:-1]) / 2) ** (degrees_of_freedom - 1)
    cumulative = np.r_[0, density.cumsum()]
    angle = np.interp(0.95, cumulative / cumulative[-1], angles)
    return float(degrees_of_freedom**0.5 * np.tan(angle))


def _pool_units(
    unit_indices: Array, systems: Sequence[ScoringArrays], rng: np.random.Generator
) -> Array:
    """Return each row's unit index after merging the units at random into `MAX_UNIT_COUNT`.

    Units are first sorted by their values, so that their names and order change nothing.
    """
    if unit_indices.max() < MAX_UNIT_COUNT:
        return unit_indices
    columns = [systems[0].gold, *(system.predicted for system in systems)]
    order = np.lexsort([np.bincount(unit_indices, column) for column in columns])
    return np.asarray(np.argsort(rng.permutation(order))[unit_indices] % MAX_UNIT_COUNT)


def _bootstrap_interval(
    score: float,
    statistics: Array,
    compute_score: Callable[[Array], Array],
    bounds: tuple[float, float],
    resample_count: int,
    rng: np.random.Generator,
) -> tuple[float, float] | None:
    """Return the 95 % confidence interval around `score`, or None if it would be infinite.

    Args:
        score: The score of the whole sample.
        statistics: Additive statistics, of shape (unit, statistic).
        compute_score: Maps sums of shape (resample, statistic) to scores.
        bounds: The range of possible scores, to which the interval is clipped.
        resample_count: The number of bootstrap resamples.
        rng: The source of the resamples.
    """
    unit_count = len(statistics)
    unique_rows, row_counts = _count_unique_rows(statistics)
    batches = (
        rng.multinomial(unit_count, row_counts / unit_count, batch_size)
        for batch_size in _iter_batch_sizes(resample_count)
    )
    scores = np.concatenate([compute_score(weights @ unique_rows) for weights in batches])
    standard_error = float(scores.std(ddof=1)) * (unit_count / (unit_count - 1)) ** 0.5
    if standard_error > 1e-12:
        margin = compute_t_quantile(unit_count - 1) * standard_error
        return max(score - margin, bounds[0]), min(score + margin, bounds[1])
    # All units agree. By the Clopper-Pearson bound, this fraction of the population could still
    # differ, by any amount.
    unseen_fraction = 1 - 0.025 ** (1 / unit_count)
    lower, upper = (score + unseen_fraction * (bound - score) for bound in bounds)
    return (lower, upper) if np.isfinite(upper - lower) else None


def _compute_p_value(
    sums: Array,
    swap_deltas: Array,
    compute_difference: Callable[[Array], Array],
    resample_count: int,
    rng: np.random.Generator,
) -> float:
    """Return the two-sided p-value of a test that swaps two systems' results within each unit.

    Args:
        sums: Both systems' statistics summed over all units, of shape (statistic,).
        swap_deltas: What swapping each unit adds to `sums`, of shape (unit, statistic).
        compute_difference: Maps sums to the difference of the two scores.
        resample_count: The number of random permutations, if the test cannot be exact.
        rng: The source of those permutations.
    """
    unique_deltas, counts = _count_unique_rows(swap_deltas[swap_deltas.any(axis=1)])
    if not len(counts):
        return 1.0
    threshold = abs(compute_difference(sums)) - 1e-12

    def is_extreme(swap_counts: Array) -> Array:
        """Return whether each row of swap counts gives at least the observed difference."""
        differences = compute_difference(sums + swap_counts @ unique_deltas)
        return np.asarray(np.abs(differences) >= threshold)

    if np.log2(counts + 1).sum() > np.log2(MAX_EXACT_PERMUTATIONS):
        extreme_count = sum(
            is_extreme(rng.binomial(counts, 0.5, (batch_size, len(counts)))).sum()
            for batch_size in _iter_batch_sizes(resample_count)
        )
        return float((1 + extreme_count) / (1 + resample_count))

    # Enumerate how many units of each unique row are swapped, with binomial probabilities.
    swap_counts = np.indices((counts + 1).tolist()).reshape(len(counts), -1).T
    log_factorials = np.r_[0, np.log(np.arange(1, counts.max() + 1)).cumsum()]
    log_binomials = (
        log_factorials[counts] - log_factorials[swap_counts] - log_factorials[counts - swap_counts]
    )
    probabilities = np.exp(log_binomials.sum(axis=1) - counts.sum() * np.log(2))
    batches = np.array_split(swap_counts, len(swap_counts) // BATCH_SIZE + 1)
    p_value = float(probabilities @ np.concatenate([is_extreme(batch) for batch in batches]))
    # Remove rounding noise, unless that would turn a tiny p-value into 0.
    return min(round(p_value, 14), 1.0) or p_value


def _count_unique_rows(rows: Array) -> tuple[Array, Array]:
    """Return the rows that differ within 7 decimals, sorted, and the number of times each occurs.

    When the units are clips with classes, only a few rows are unique.
    """
    rounded = rows.round(7) + 0.0  # the addition turns -0.0 into 0.0
    _, first_indices, counts = np.unique(rounded, axis=0, return_index=True, return_counts=True)
    return rows[first_indices], counts


def _iter_batch_sizes(total: int) -> Iterator[int]:
    """Yield sizes of at most `BATCH_SIZE` that sum to `total`."""
    return (min(BATCH_SIZE, total - start) for start in range(0, total, BATCH_SIZE))
