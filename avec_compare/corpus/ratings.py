"""Individual ratings: their combination into gold labels, and inter-rater agreement."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from avec_compare.evaluation.metrics import Metric
from avec_compare.evaluation.metrics.base import divide_or_zero
from avec_compare.io.arrays import Array
from avec_compare.kinds import Predictions

MIN_RATINGS_FOR_WEIGHT = 3


@dataclass(frozen=True)
class Agreement:
    """The inter-rater agreement on one dimension, or on the classes if `dimension` is empty."""

    dimension: str
    ceiling: float
    """The score of single ratings against the other ratings of the same clip or moment."""
    alpha: float
    """Krippendorff's alpha: 1 if raters always agree, and 0 if only by chance."""


@dataclass(frozen=True, eq=False)
class Ratings:
    """Individual ratings of dimensions, as parallel arrays with one entry for each rating."""

    template: Predictions
    """Labels with the names, dimensions and shape of the combined ratings."""
    label_indices: Array
    """Each rating's index in the flattened `frame.values`."""
    rater_indices: Array
    """Each rating's rater, as an index."""
    values: Array
    """Each rating's value, shape (rating_count,)."""
    is_weighted: bool = False
    """Whether to combine by the evaluator weighted estimator (EWE), or else by the mean."""

    def combine_raters(self, training_names: Collection[str] = ()) -> Predictions:
        """Return the gold values. EWE weights come only from the instances in `training_names`.

        Without `training_names`, or where all of a value's raters have weight 0, it is the mean.
        """
        values = self._compute_weighted_means(np.ones(len(self.label_indices)))
        if self.is_weighted and training_names:
            weights = self._compute_ewe_weights(values, set(training_names))
            ewe_values = self._compute_weighted_means(weights)
            values = np.where(np.isnan(ewe_values), values, ewe_values)
        return self.template.with_values(values.reshape(-1, len(self.template.targets)))

    def measure_agreement(self, metric: Metric) -> Iterator[Agreement]:
        """Yield the inter-rater agreement of each dimension that has repeated, varying ratings."""
        rater_counts = np.bincount(self.label_indices)[self.label_indices]
        sums = np.bincount(self.label_indices, self.values)[self.label_indices]
        leave_one_out_means = divide_or_zero(sums - self.values, rater_counts - 1)
        for index, dimension in enumerate(self.template.targets):
            mask = (self.label_indices % len(self.template.targets) == index) & (rater_counts > 1)
            values = self.values[mask]
            if not (len(values) and np.ptp(values)):
                continue
            other_means = leave_one_out_means[mask]
            counts = rater_counts[mask]
            disagreement = np.mean((values - other_means) ** 2 * (counts - 1) / counts)
            alpha = 1 - disagreement / values.var(ddof=1)
            yield Agreement(dimension, metric(other_means, values), alpha)

    def _compute_weighted_means(self, weights: Array) -> Array:
        """Return the flattened labels for one weight per rating; NaN where weights sum to 0."""
        label_count = self.template.values.size
        weight_sums = np.bincount(self.label_indices, weights, label_count)
        weighted_sums = np.bincount(self.label_indices, weights * self.values, label_count)
        return np.where(weight_sums > 0, divide_or_zero(weighted_sums, weight_sums), np.nan)

    def _compute_ewe_weights(self, means: Array, training_names: set[str]) -> Array:
        """Return for each rating its rater's correlation with `means` in that dimension, or 0.

        Negative correlations give 0. A rater with under `MIN_RATINGS_FOR_WEIGHT` ratings of
        `training_names` gets the mean weight of the other raters.
        """
        dimension_count = len(self.template.targets)
        rows, dimensions = np.divmod(self.label_indices, dimension_count)
        is_training_instance = np.array([name in training_names for name in self.template.names])
        training_mask = is_training_instance[self.template.instance_indices[rows]]
        # A series is one rater's ratings of one dimension.
        series_indices = self.rater_indices * dimension_count + dimensions
        training_series = series_indices[training_mask]
        series_count = (self.rater_indices.max() + 1) * dimension_count
        rating_counts = np.bincount(training_series, minlength=series_count)

        def sum_by_series(values: Array) -> Array:
            return np.bincount(training_series, values, series_count)

        def center_by_series(values: Array) -> Array:
            series_means = divide_or_zero(sum_by_series(values), rating_counts)
            return np.asarray(values - series_means[training_series]).round(12)

        x = center_by_series(self.values[training_mask])
        y = center_by_series(means[self.label_indices[training_mask]])
        norms = np.sqrt(sum_by_series(x * x) * sum_by_series(y * y))
        weights = divide_or_zero(sum_by_series(x * y), norms).clip(0).reshape(-1, dimension_count)
        has_weight = rating_counts.reshape(-1, dimension_count) >= MIN_RATINGS_FOR_WEIGHT
        default_weights = divide_or_zero((weights * has_weight).sum(axis=0), has_weight.sum(axis=0))
        return np.asarray(np.where(has_weight, weights, default_weights).ravel()[series_indices])


@dataclass(frozen=True, eq=False)
class Votes(Ratings):
    """Votes for classes. `frame` holds the vote counts, and the other arrays are empty."""

    @classmethod
    def from_counts(cls, counts: Predictions) -> Votes:
        """Build the ratings from `counts`, shape (clips, classes)."""
        return cls(counts, np.empty(0), np.empty(0), np.empty(0))

    def measure_agreement(self, metric: Metric) -> Iterator[Agreement]:
        """Yield the agreement on the classes, unless counts are fractional or of a single class."""
        counts = self.template.with_targets(sorted(self.template.targets)).values
        counts = counts[counts.sum(axis=1) > 1]
        votes_per_clip = counts.sum(axis=1)
        votes_per_class = counts.sum(axis=0)
        if np.count_nonzero(votes_per_class) < 2 or (counts % 1).any():
            return
        rows, classes = np.nonzero(counts)
        other_votes = counts[rows] - np.eye(counts.shape[1])[classes]
        # A vote is not scored where the other votes tie, as a tie is no gold label.
        has_majority = (other_votes == other_votes.max(axis=1, keepdims=True)).sum(axis=1) == 1
        scored_counts = counts[rows, classes].astype(int) * has_majority
        observed_disagreement = np.sum(
            (votes_per_clip**2 - (counts**2).sum(axis=1)) / (votes_per_clip - 1)
        )
        vote_count = votes_per_class.sum()
        expected_disagreement = (vote_count**2 - np.sum(votes_per_class**2)) / (vote_count - 1)
        if scored_counts.any():
            majorities = other_votes.argmax(axis=1).repeat(scored_counts)
            ceiling = metric(majorities, classes.repeat(scored_counts))
            yield Agreement("", ceiling, 1 - observed_disagreement / expected_disagreement)
