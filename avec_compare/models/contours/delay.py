"""Raters lag behind the audio: a fast model to compare lags, and shifting outputs by a lag."""

from collections.abc import Sequence

import numpy as np

from avec_compare.features.base import STEP_SECONDS
from avec_compare.io.arrays import Array
from avec_compare.models.contours.smoothing import smooth_exponentially
from avec_compare.models.scaling import ScalerState
from avec_compare.models.solvers import solve_ridge

LAG_STRIDE = 2
"""The resolution of the search, in steps."""
CANDIDATE_LAGS = range(0, round(8 / STEP_SECONDS) + 1, LAG_STRIDE)
TIME_CONSTANT = 0.4
"""Of the smoothing of the search's inputs, in seconds."""
PENALTY_PER_ROW = 3
CAUSAL_LAG_REDUCTION = round(2 / STEP_SECONDS)
"""A model that sees only the past is delayed by this many steps less than the raters are. It can
compensate for too short a delay, but not for too long a one, and has to hear an utterance first."""


def delay_outputs(outputs: Array, lag: int, lookahead: int = 0) -> Array:
    """Return the 1-D `outputs` shifted `lag` steps later, and so `lag` steps longer.

    The first `lag` steps get the latest output that is known at their time, which needs `lookahead`
    steps of later audio, blended linearly into the first output.
    """
    steps = np.arange(lag)
    latest = outputs[np.clip(steps - lookahead, 0, len(outputs) - 1)]
    return np.concatenate([latest + (outputs[0] - latest) * steps / max(lag, 1), outputs])


def predict_at_all_lags(
    inputs: Sequence[Array], targets: Sequence[Array], devel_inputs: Sequence[Array]
) -> list[Array]:
    """Fit one small ridge regression for every candidate lag and dimension, and predict devel.

    Args:
        inputs: Each training recording's inputs, shape (step_count, input_count).
        targets: Its standardized, unshifted labels, shape (label_step_count, dimension_count).
        devel_inputs: Each devel recording's inputs.

    Returns:
        For each devel recording, outputs of shape (step_count / LAG_STRIDE, lag_count, dimensions).
    """
    shifted_targets = []
    for recording_inputs, labels in zip(inputs, targets, strict=True):
        step_count = len(recording_inputs)
        padded = np.pad(np.nan_to_num(labels), ((0, step_count + CANDIDATE_LAGS[-1]), (0, 0)))
        steps = np.arange(0, step_count, 2 * LAG_STRIDE)
        shifted_targets.append(padded[steps[:, None] + CANDIDATE_LAGS])
    X = np.concatenate([_downsample(recording_inputs)[::2].copy() for recording_inputs in inputs])
    y = np.concatenate(shifted_targets)
    scaler = ScalerState.fit(np.array_split(X, len(inputs)))
    c = 1 / (PENALTY_PER_ROW * len(X))
    (head,) = solve_ridge(scaler.transform(X, out=X), y.reshape(len(y), -1), [c])
    return [
        head.predict(scaler.transform(rows)).reshape(len(rows), *y.shape[1:])
        for rows in map(_downsample, devel_inputs)
    ]


def _downsample(inputs: Array) -> Array:
    """Return one exponentially smoothed row for every `LAG_STRIDE` steps of `inputs`."""
    starts = np.arange(0, len(inputs), LAG_STRIDE)
    sums = sum(inputs[np.minimum(starts + offset, len(inputs) - 1)] for offset in range(LAG_STRIDE))
    time_constant = TIME_CONSTANT / (LAG_STRIDE * STEP_SECONDS)
    return smooth_exponentially(np.asarray(sums), time_constant, radius=round(3 * time_constant))
