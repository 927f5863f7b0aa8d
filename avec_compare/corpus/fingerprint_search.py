"""Group matching fingerprints without comparing all pairs.

Each fingerprint has a few anchors, its loudest peaks in time, which a delay moves with the audio.
The patch around an anchor is its descriptor. Random projection trees find similar descriptors in
O(n log n), and each such pair proposes an offset at which `is_near_copy` compares the whole items.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from avec_compare.corpus.fingerprint_matching import (
    estimate_floor,
    is_near_copy,
    pad_to_common_range,
)
from avec_compare.io.arrays import Array
from avec_compare.io.fingerprints import BAND_COUNT, Fingerprint

MIN_FRAMES = 16
MIN_ENVELOPE_SIMILARITY = 0.8

SIMPLE_RANK, MIN_RESIDUAL = 4, 0.14
"""A spectrogram needs this relative residual beyond this rank to identify a recording.

Tones and buzzes have less: two of them can agree as closely as copies do by chance.
"""

MIN_ANCHORS, MAX_ANCHORS, FRAMES_PER_ANCHOR = 4, 32, 100
PATCH_RADIUS, PATCH_STEP = 15, 3
FIRST_PATCH_BAND = 2
"""Lower bands lie on the slope of a telephone's high-pass filter."""
DESCRIPTOR_SIZE = 64

TREE_COUNT, LEAF_SIZE, NEIGHBOR_COUNT = 8, 256, 2
MIN_DESCRIPTOR_SIMILARITY = 0.87

_PATCH_FRAMES = np.arange(0, 2 * PATCH_RADIUS + 1, PATCH_STEP)
_ENVELOPE_WINDOW = np.array([1, 3, 4, 3, 1], np.float32)


@dataclass(frozen=True)
class _SearchEntry:
    """What the search needs of one fingerprint before it compares that in full."""

    anchor_frames: Array
    descriptors: Array
    """Unit vectors, shape (anchors, DESCRIPTOR_SIZE)."""
    envelope: Array
    """The smoothed magnitude of each frame, as a unit vector."""


_NO_ANCHORS = _SearchEntry(
    np.empty(0, int), np.empty((0, DESCRIPTOR_SIZE), np.float32), np.empty(0)
)


def group_fingerprints(fingerprints: Sequence[Fingerprint]) -> list[int]:
    """Return for each fingerprint the smallest index among its near copies, transitively."""
    entries = [_build_entry(fingerprint.levels) for fingerprint in fingerprints]
    parents = np.arange(len(entries))
    item_indices = np.repeat(parents, [len(entry.anchor_frames) for entry in entries])
    if not len(item_indices):
        return [*range(len(entries))]
    anchor_frames = np.concatenate([entry.anchor_frames for entry in entries])
    descriptors = np.concatenate([entry.descriptors for entry in entries])
    rng = np.random.default_rng(0)
    compared: set[tuple[int, int, int]] = set()
    for _ in range(TREE_COUNT):
        anchor_pairs = _find_neighbors(descriptors, parents[item_indices], rng)
        offsets = anchor_frames[anchor_pairs[:, 0]] - anchor_frames[anchor_pairs[:, 1]]
        for (first, second), offset in zip(
            item_indices[anchor_pairs].tolist(), offsets.tolist(), strict=True
        ):
            roots = _find_root(parents, first), _find_root(parents, second)
            if roots[0] == roots[1] or (first, second, offset) in compared:
                continue
            compared.add((first, second, offset))
            envelopes = pad_to_common_range(
                entries[first].envelope, entries[second].envelope, offset
            )
            if np.dot(*envelopes) < MIN_ENVELOPE_SIMILARITY:
                continue
            if is_near_copy(fingerprints[first], fingerprints[second], offset):
                parents[max(roots)] = min(roots)
        while not np.array_equal(parents[parents], parents):
            parents = parents[parents]
    return [int(root) for root in parents]


def _find_root(parents: Array, index: int) -> int:
    """Return the root of `index` in a union-find forest, halving the path to it."""
    while parents[index] != index:
        parents[index] = parents[parents[index]]
        index = int(parents[index])
    return index


def _build_entry(levels: Array) -> _SearchEntry:
    """Describe `levels`, without anchors if too short or too simple to identify a recording."""
    if len(levels) < MIN_FRAMES:
        return _NO_ANCHORS
    # The square roots of the amplitudes, which weight the cells that noise changes least.
    scale = np.float32(np.log(10) / 40)
    magnitudes = np.maximum(np.exp(scale * levels) - np.exp(scale * estimate_floor(levels)), 0)
    energies = np.linalg.eigvalsh(magnitudes.T @ magnitudes)
    if energies[:-SIMPLE_RANK].sum() <= MIN_RESIDUAL**2 * energies.sum():
        return _NO_ANCHORS
    magnitudes = magnitudes[:, FIRST_PATCH_BAND:]
    envelope = np.convolve(magnitudes.sum(axis=1), _ENVELOPE_WINDOW, "same")
    peak_frames = _find_peaks(envelope)
    padded = np.zeros((len(levels) + 2 * PATCH_RADIUS + 2, magnitudes.shape[1]), np.float32)
    padded[PATCH_RADIUS + 1 : -PATCH_RADIUS - 1] = magnitudes
    smoothed = padded[:-2] + 2 * padded[1:-1] + padded[2:]
    patches = smoothed[peak_frames[:, None] + _PATCH_FRAMES]
    projection = _build_projection()
    descriptors = patches.reshape(-1, len(projection)) @ projection
    descriptors /= np.linalg.norm(descriptors, axis=1, keepdims=True) + 1e-9
    return _SearchEntry(peak_frames, descriptors, envelope / (np.linalg.norm(envelope) + 1e-9))


def _find_peaks(envelope: Array) -> Array:
    """Return the frames of the highest local maxima of `envelope`."""
    inner = envelope[1:-1]
    peaks = 1 + np.flatnonzero((inner > envelope[:-2]) & (inner >= envelope[2:]))
    count = min(max(len(envelope) // FRAMES_PER_ANCHOR, MIN_ANCHORS), MAX_ANCHORS)
    return peaks[np.argsort(-envelope[peaks], kind="stable")[:count]]


@cache
def _build_projection() -> Array:
    """Return the matrix that maps a flattened patch to a descriptor.

    It removes each band's mean and most of each frame's mean, which all speech has in common, and
    then applies a random orthogonal projection.
    """
    frame_count, band_count = len(_PATCH_FRAMES), BAND_COUNT - FIRST_PATCH_BAND
    centering = np.kron(
        np.eye(frame_count) - 1 / frame_count, np.eye(band_count) - 0.7 / band_count
    )
    gaussian = np.random.default_rng(0).normal(size=(len(centering), DESCRIPTOR_SIZE))
    return np.asarray(centering @ np.linalg.qr(gaussian).Q, np.float32)


def _find_neighbors(descriptors: Array, groups: Array, rng: np.random.Generator) -> Array:
    """Return ascending index pairs of similar `descriptors` in the leaves of one random tree.

    Pairs with equal `groups` are excluded, so that each tree can join what earlier ones left apart.
    """
    pairs = []
    for leaf in _split_into_leaves(descriptors, rng):
        vectors, rows = descriptors[leaf], np.arange(len(leaf))
        similarities = vectors @ vectors.T
        similarities[groups[leaf, None] == groups[leaf]] = 0
        for _ in range(NEIGHBOR_COUNT):
            columns = similarities.argmax(axis=1)
            is_similar = similarities[rows, columns] >= MIN_DESCRIPTOR_SIMILARITY
            pairs.append(np.column_stack([leaf, leaf[columns]])[is_similar])
            similarities[rows, columns] = 0
    return np.sort(np.concatenate(pairs))


def _split_into_leaves(descriptors: Array, rng: np.random.Generator) -> list[Array]:
    """Halve the row indices at the median of random projections, down to `LEAF_SIZE` rows."""
    nodes: list[Array] = [np.arange(len(descriptors))]
    while len(nodes[-1]) > LEAF_SIZE:
        projections = descriptors @ rng.standard_normal(DESCRIPTOR_SIZE, np.float32)
        ordered_nodes = [node[np.argsort(projections[node], kind="stable")] for node in nodes]
        nodes = [half for node in ordered_nodes for half in np.split(node, [len(node) // 2])]
    return nodes
