"""The factor that matches the variance of predictions to that of their targets."""

import numpy as np
import pytest

from avec_compare.evaluation.scaling import MIN_STD, compute_variance_scale


def test_variance_scale_gives_each_column_the_target_std():
    values = np.random.default_rng(0).normal(size=(50, 2)).astype(np.float32)
    scale = compute_variance_scale(np.array([2, 0.5], np.float32), values.std(axis=0))
    assert scale.dtype == np.float32
    np.testing.assert_allclose((values * scale).std(axis=0), [2, 0.5], rtol=1e-5)


@pytest.mark.parametrize(("fallback", "expected"), [(None, 3), (0, 0), (1, 1)])
def test_variance_scale_of_constant_source_is_fallback(fallback, expected):
    assert compute_variance_scale(3.0, 0.0, fallback=fallback) == expected
    assert compute_variance_scale(3.0, 1e-12, min_std=MIN_STD, fallback=fallback) == expected
