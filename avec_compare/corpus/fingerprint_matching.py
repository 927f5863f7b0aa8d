"""Decide whether two fingerprints, at about a given offset, come from the same recording.

Two tests must both pass. The phases tell a copy from a repetition, whose spectrogram can be as
close as that of a copy through a coarse codec. The spectrograms tell whether the common audio
covers most of both items at one gain.

Arrays of levels are in decibels, with shape (frames, bands). Offsets are in frames, and positive
if the second item starts after the first.
"""

import math
from dataclasses import dataclass

import numpy as np

from avec_compare.io.arrays import Array
from avec_compare.io.fingerprints import BAND_EDGES_HZ, PHASES_PER_FRAME, Fingerprint

NOISE_MARGIN_DB = 6
DYNAMIC_RANGE_DB = 35

VOICED_FRAME_COUNTS, MIN_PHASE_COHERENCES = (0, 40), (0.9, 0.6)
"""The threshold, interpolated between these points: short repetitions cohere more by chance."""
MAX_LAG = 9 * PHASES_PER_FRAME // 4
LAG_OVERSAMPLING = 4
PHASE_BAND_COUNT = int(np.searchsorted(BAND_EDGES_HZ, 1250))

BLOCK_FRAMES = 16
MIN_CORRELATION, MIN_BLOCK_CORRELATION = 0.7, 0.5
MIN_COVERAGE = 0.8
MAX_GAIN_DEVIATION_DB = 2
"""Two microphones in one conversation deviate more, because each is near another speaker."""

_LAG_TAPER = np.minimum(4 * np.hanning(2 * MAX_LAG + 1), 1)


@dataclass(frozen=True)
class SpectralSimilarity:
    """The agreement of two aligned spectrograms, over the union of their time ranges."""

    correlation: float
    """Correlation of their fine structure in time and frequency."""
    coverage: float
    """Fraction of the level above the floor that lies in blocks whose fine structure agrees."""
    gain_deviation_db: float
    """Root mean square of the gain between them in those blocks, after equalization."""


def estimate_floor(levels: Array) -> Array:
    """Return for each band the level below which noise or a codec may have changed `levels`."""
    rank = len(levels) // 10
    noise_levels = np.partition(levels, rank, axis=0)[rank]
    return np.asarray(np.maximum(noise_levels + NOISE_MARGIN_DB, levels.max() - DYNAMIC_RANGE_DB))


def is_near_copy(first: Fingerprint, second: Fingerprint, approximate_offset: int) -> bool:
    """Whether the fingerprints match at an offset within 1.5 frames of `approximate_offset`."""
    first_levels = first.levels - estimate_floor(first.levels)
    second_levels = second.levels - estimate_floor(second.levels)
    first_weights, second_weights = _compute_weights(first_levels), _compute_weights(second_levels)
    coherence, offset = measure_phase_coherence(
        np.ravel(first.phasors * first_weights[:, None]),
        np.ravel(second.phasors * second_weights[:, None]),
        approximate_offset,
    )
    voiced_count = min(
        _count_effective_frames(first_weights), _count_effective_frames(second_weights)
    )
    if coherence < np.interp(voiced_count, VOICED_FRAME_COUNTS, MIN_PHASE_COHERENCES):
        return False
    similarity = measure_spectral_similarity(first_levels, second_levels, offset)
    return (
        similarity.correlation >= MIN_CORRELATION
        and similarity.coverage >= MIN_COVERAGE
        and similarity.gain_deviation_db <= MAX_GAIN_DEVIATION_DB
    )


def measure_phase_coherence(
    first: Array, second: Array, approximate_offset: int
) -> tuple[float, float]:
    """Return the peak of the normalized cross-correlation of two complex signals, and its offset.

    The magnitude is used, so the phase shift of a filter or an inverted polarity has no effect.
    """
    min_lag = approximate_offset * PHASES_PER_FRAME - MAX_LAG
    padded_first, padded_second = pad_to_common_range(first, second, min_lag)
    correlation = np.correlate(
        np.r_[padded_first, np.zeros(2 * MAX_LAG, first.dtype)], padded_second
    )
    # The signals have only positive frequencies, so trailing zeros interpolate between the lags.
    # The taper prevents overshoot at the ends of the range of lags.
    spectrum = np.fft.fft(correlation * _LAG_TAPER, norm="forward")
    peaks = np.abs(np.fft.ifft(spectrum, LAG_OVERSAMPLING * len(spectrum), norm="forward"))
    coherence = peaks.max() / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-6)
    return float(coherence), float(min_lag + peaks.argmax() / LAG_OVERSAMPLING) / PHASES_PER_FRAME


def measure_spectral_similarity(first: Array, second: Array, offset: float) -> SpectralSimilarity:
    """Compare two arrays of levels relative to their floors, at a fractional `offset`."""
    fraction = offset - math.floor(offset)
    amplitudes = 10 ** (second / 20)
    second = 20 * np.log10(fraction * amplitudes[:-1] + (1 - fraction) * amplitudes[1:])
    first, second = _equalize_bands(*pad_to_common_range(first, second, math.floor(offset) + 1))
    first_detail, second_detail = _extract_detail(first), _extract_detail(second)
    block_starts = np.arange(0, len(first), BLOCK_FRAMES)

    def sum_blocks(cells: Array) -> Array:
        return np.asarray(np.add.reduceat(cells.sum(axis=1), block_starts, dtype=float))

    products = sum_blocks(first_detail * second_detail)
    first_energy, second_energy = sum_blocks(first_detail**2), sum_blocks(second_detail**2)
    is_correlated = products > MIN_BLOCK_CORRELATION * np.sqrt(first_energy * second_energy)
    cell_weights = np.maximum(first, second)
    block_weights = sum_blocks(cell_weights) + 1e-6
    gains = sum_blocks(cell_weights * (first - second)) / block_weights
    covered_weights = block_weights * is_correlated
    return SpectralSimilarity(
        correlation=products.sum() / math.sqrt(first_energy.sum() * second_energy.sum() + 1e-6),
        coverage=covered_weights.sum() / block_weights.sum(),
        gain_deviation_db=math.sqrt(covered_weights @ gains**2 / (covered_weights.sum() + 1e-6)),
    )


def pad_to_common_range(first: Array, second: Array, second_start: int) -> tuple[Array, Array]:
    """Pad axis 0 of both arrays with zeros, so that `second[0]` meets `first[second_start]`."""
    start, stop = min(0, second_start), max(len(first), second_start + len(second))
    padded = np.zeros((2, stop - start, *first.shape[1:]), first.dtype)
    padded[0, -start : len(first) - start] = first
    padded[1, second_start - start : second_start - start + len(second)] = second
    return padded[0], padded[1]


def _compute_weights(levels: Array) -> Array:
    """Return each frame's highest level above the floor in the bands whose phase is known."""
    return np.asarray(levels[:, :PHASE_BAND_COUNT].max(axis=1, initial=0))


def _count_effective_frames(weights: Array) -> float:
    """Return Kish's effective sample size of frames with these `weights`."""
    return float(weights.sum() ** 2 / (weights @ weights + 1e-6))


def _equalize_bands(first: Array, second: Array) -> tuple[Array, Array]:
    """Remove the gain between the arrays in each band, and clip both at the higher floor."""
    weights = np.maximum(np.minimum(first, second), 0)
    gains = (weights * (first - second)).sum(axis=0) / (weights.sum(axis=0) + 1e-6)
    return np.maximum(first - np.maximum(gains, 0), 0), np.maximum(second + np.minimum(gains, 0), 0)


def _extract_detail(levels: Array) -> Array:
    """High-pass `levels` along both axes, which removes most of what repetitions have in common."""
    slopes = np.diff(levels, axis=1)
    detail = np.zeros_like(slopes)
    detail[2:-2] = 2 * slopes[2:-2] - slopes[:-4] - slopes[4:]
    return detail
