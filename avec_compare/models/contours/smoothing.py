"""Exponential smoothing over time, and pooling the subject's speech with it."""

import numpy as np

from avec_compare.features.base import STEP_SECONDS
from avec_compare.io.arrays import Array

MIN_SPEECH_FRACTION = 0.005
"""The fraction of speech around a step at which its pooled value has decayed to half."""
FILTER_SPEECH_FRACTIONS = (MIN_SPEECH_FRACTION, 0.2)
"""The same for the filter's terms: the first holds a value through a pause, the second does not."""
FILTER_TIME_SCALES = (1 / 3, 1, 3, 10)
"""The time constants of the filter's terms, as multiples of the pooling's."""


def smooth_exponentially(rows: Array, time_constant: float, radius: int | None = None) -> Array:
    """Return each column of `rows` convolved with a two-sided exponential kernel.

    Args:
        rows: Shape (row_count, column_count).
        time_constant: The distance, in rows, at which the kernel has decayed to 1/e.
        radius: Truncate the kernel at this distance, repeat the edge rows, and keep the dtype; that
            is faster for wide `rows`. None pads with zeros and convolves by FFT in float64.
    """
    size = 2 << (len(rows) - 1).bit_length()  # long enough that the ends do not wrap around
    if radius is None:
        distances = np.minimum(np.arange(size), size - np.arange(size))
    else:
        distances = np.abs(np.arange(-radius, radius + 1))
    kernel = np.exp(-distances / time_constant) * np.tanh(0.5 / time_constant)
    if radius is None:
        spectra = np.fft.rfft(rows.T.astype(np.float64, order="C"), size)
        return np.fft.irfft(spectra * np.fft.rfft(kernel), size)[:, : len(rows)].T
    padded = np.pad(rows, ((radius, radius), (0, 0)), mode="edge")
    weights = enumerate(kernel.astype(rows.dtype))
    return np.asarray(sum(weight * padded[start : start + len(rows)] for start, weight in weights))


def pool_speech(inputs: Array, time_constant: float, stride: int = 1) -> Array:
    """Return the exponentially weighted mean of the subject's features, every `stride` steps.

    Args:
        inputs: Features that are 0 outside the turns, and the turn mask as the last column.
        time_constant: In seconds.
        stride: The steps for each row of the result, which has no mask column.
    """
    padded = np.pad(inputs, ((0, -len(inputs) % stride), (0, 0)))
    block_means = padded.reshape(-1, stride, inputs.shape[1]).mean(axis=1)
    smoothed = smooth_exponentially(block_means, time_constant / (STEP_SECONDS * stride))
    return np.asarray(smoothed[:, :-1] / (smoothed[:, -1:] + MIN_SPEECH_FRACTION), dtype=np.float32)


def compute_filter_terms(values: Array, turn_mask: Array, time_constant: float) -> Array:
    """Return `values` pooled at several time scales, shape (step_count, 8), for a filter to weight.

    Raters follow both an utterance and the mood of a minute. Each term is a mean over the speech
    that is present, so a short file, or one without turns, keeps its level.

    Args:
        values: Shape (step_count, 1), and 0 outside the turns.
        turn_mask: Shape (step_count, 1).
        time_constant: In seconds; `FILTER_TIME_SCALES` multiply it.
    """
    columns = np.hstack([values, turn_mask, np.ones_like(turn_mask)])
    terms = []
    for scale in FILTER_TIME_SCALES:
        sums, speech_weight, total_weight = smooth_exponentially(
            columns, scale * time_constant / STEP_SECONDS
        ).T
        terms += [
            sums / (speech_weight + fraction * total_weight) for fraction in FILTER_SPEECH_FRACTIONS
        ]
    return np.column_stack(terms)
