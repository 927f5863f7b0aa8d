"""Running moments and scalers."""

import numpy as np

from avec_compare.models.scaling import RunningMoments, ScalerState
from avec_compare.models.speaker_statistics import SpeakerStatistics


def test_group_deviation_is_accurate_with_a_huge_mean():
    rows = 1e9 + np.random.default_rng(0).normal(0, [1, 50], (3000, 2))
    moments = RunningMoments(2)
    for chunk in np.split(rows, [1, 700]):
        moments.add_rows(chunk)
    (scaler,) = SpeakerStatistics().add_group(["key"], moments).scalers
    np.testing.assert_allclose(
        [scaler.mean, scaler.scale], [rows.mean(axis=0), rows.std(axis=0)], 1e-3
    )


def test_scaler_treats_weights_as_repeats_and_leaves_a_constant_unscaled():
    rows = np.array([[1.0, 7], [2, 7], [6, 7]])
    scaler = ScalerState.fit([rows[:1], rows[1:]], [np.array([2.0]), np.array([1.0, 3])])
    repeated = np.repeat(rows, [2, 1, 3], axis=0)
    np.testing.assert_allclose(scaler.mean, repeated.mean(axis=0), 1e-6)
    np.testing.assert_allclose(scaler.scale, [repeated[:, 0].std(), 1], 1e-6)
