"""Smoothing, scaling and centering of a predicted contour, with parameters selected on devel."""

from collections.abc import Sequence

import numpy as np

from avec_compare.evaluation.metrics import Metric, ValueMetric
from avec_compare.evaluation.scaling import MIN_STD, compute_variance_scale
from avec_compare.io.arrays import Array

WINDOW_RADII = (0, 3, 6, 12, 24)
"""The candidate numbers of time steps on each side of the moving average's center."""
IDENTITY_PARAMS = np.array([0.0, 1.0, 0.0])
"""The parameters that leave a contour as it is."""


def apply_postprocessing(values: Array, params: Array) -> Array:
    """Smooth `values` (time,) by a moving average, then scale and shift them.

    `params` is `[window_radius, scale, offset]`, with the radius in time steps.
    """
    radius, scale, offset = int(params[0]), params[1], params[2]
    window = np.full(2 * radius + 1, 1 / (2 * radius + 1))
    smoothed = np.convolve(np.pad(values, radius, mode="edge"), window, "valid")
    return np.asarray(smoothed * scale + offset)


def select_postprocessing(
    predicted: Sequence[Array], gold: Sequence[Array], metric: Metric
) -> Array:
    """Return the `[window_radius, scale, offset]` with which `predicted` scores best on `metric`.

    The offset matches the gold mean. The scale matches the gold variance if the metric rewards
    that, and otherwise minimizes the squared error.

    Args:
        predicted: One array of shape (time,) for each recording.
        gold: Arrays of the same shapes. NaN entries are ignored.
        metric: A metric of values.
    """
    assert isinstance(metric, ValueMetric)
    all_gold = np.concatenate(gold)
    is_rated = ~np.isnan(all_gold)
    rated_gold = all_gold[is_rated]

    def postprocess_rated(params: Array) -> Array:
        """Postprocess each recording, and concatenate the time steps that have a gold value."""
        contours = [apply_postprocessing(contour, params) for contour in predicted]
        return np.concatenate(contours).compress(is_rated)

    candidates = [IDENTITY_PARAMS]
    for radius in WINDOW_RADII:
        smoothed = postprocess_rated(np.array([radius, 1, 0]))
        if smoothed.std() <= MIN_STD:
            scale = 1.0
        elif metric.match_variance:
            scale = compute_variance_scale(rated_gold.std(), smoothed.std())
        else:
            scale = max(np.cov(rated_gold, smoothed, ddof=0)[0, 1], 0) / smoothed.var()
        candidates.append(np.array([radius, scale, rated_gold.mean() - scale * smoothed.mean()]))
    return max(
        candidates,
        key=lambda params: metric.to_signed_score(metric(rated_gold, postprocess_rated(params))),
    )
