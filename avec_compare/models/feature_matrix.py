"""The arrays that a feature pipeline hands to estimators."""

from dataclasses import dataclass

from avec_compare.io.arrays import Array


@dataclass(frozen=True, eq=False)
class FeatureMatrix:
    """A data set with one row for each clip, or for each time step of a contour."""

    X: Array
    """Standardized features, shape (row_count, feature_count)."""
    y: Array
    """Soft labels, shape (row_count, class_count), or standardized values, which are NaN where
    unrated, shape (row_count, target_count)."""
    groups: Array | None = None
    """What no split may separate, such as the speaker, shape (row_count,)."""
    sample_weight: Array | None = None
    """Shape (row_count,); None weights all rows equally. Class balancing multiplies it."""
    ids: tuple[str, ...] = ()
    """Each row's instance name, if the rows are clips."""
