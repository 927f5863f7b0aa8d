"""Variance matching: scale predictions to the standard deviation of their targets."""

from typing import overload

import numpy as np

from avec_compare.io.arrays import Array

MIN_STD = 1e-9
"""A `min_std` that treats the rounding noise of constant predictions as zero."""


@overload
def compute_variance_scale(
    target_std: float, source_std: float, *, min_std: float = 0, fallback: float | None = None
) -> float: ...
@overload
def compute_variance_scale(
    target_std: Array,
    source_std: Array | float,
    *,
    min_std: float = 0,
    fallback: float | None = None,
) -> Array: ...
def compute_variance_scale(
    target_std: Array | float,
    source_std: Array | float,
    *,
    min_std: float = 0,
    fallback: float | None = None,
) -> Array | float:
    """Return `target_std / source_std`: the factor that gives a source the target's variance.

    Args:
        target_std: Standard deviation to reach; a scalar, or an array with one for each target.
        source_std: Standard deviation of the values to scale; broadcast against `target_std`.
        min_std: A source whose standard deviation is at most this counts as constant.
        fallback: The factor for a constant source. None gives `target_std`, as if `source_std`
            were 1.

    >>> compute_variance_scale(3.0, 2.0), compute_variance_scale(3.0, 0.0)
    (1.5, 3.0)
    >>> compute_variance_scale(np.array([3.0, 3.0]), np.array([2.0, 0.0]), fallback=0).tolist()
    [1.5, 0.0]
    """
    is_variable = source_std > min_std
    constant_scale = target_std if fallback is None else fallback
    scale = np.where(is_variable, target_std / np.where(is_variable, source_std, 1), constant_scale)
    return scale if scale.ndim else float(scale)
