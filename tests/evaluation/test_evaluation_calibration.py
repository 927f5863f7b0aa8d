"""Calibration of class scores to probabilities."""

import numpy as np
import pytest
from scipy import special

from avec_compare.evaluation.calibration import fit_inverse_temperature, log_softmax


def test_inverse_temperature_recovers_scale_of_logits():
    rng = np.random.default_rng(0)
    gold = rng.choice(3, 900, p=[0.7, 0.2, 0.1])
    logits = log_softmax(1.5 * np.eye(3)[gold] + rng.normal(size=(900, 3)))
    assert fit_inverse_temperature(logits, gold) == pytest.approx(1.5, rel=0.2)
    assert fit_inverse_temperature(logits / 500, gold) == pytest.approx(750, rel=0.2)


def test_log_softmax_matches_scipy_for_large_logits():
    logits = np.random.default_rng(0).normal(0, 1000, (5, 4))
    np.testing.assert_allclose(log_softmax(logits), special.log_softmax(logits, axis=-1), atol=1e-9)
