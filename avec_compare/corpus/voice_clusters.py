"""Clusters of similar voices, which replace the speakers of a corpus that names none.

Spectral clustering of the voice embeddings gives small clusters, which often hold one speaker in
one emotion. These are merged for as long as their centroids are similar, so the number of clusters
follows the corpus.
"""

import hashlib
from collections.abc import Sequence

import numpy as np

from avec_compare.corpus.voice_model import MODEL_PATH, VoiceModel, normalize_rows
from avec_compare.corpus.voice_statistics import STATISTICS_VERSION, load_voice_statistics
from avec_compare.evaluation.folds import assign_folds
from avec_compare.io.arrays import Array
from avec_compare.io.audio_info import FileSpan, probe_spans, require_readable
from avec_compare.io.files import hash_file
from avec_compare.io.index import FileIndex

CLUSTERING_VERSION = 3
"""Part of the cache key of a result. Increment it when the clustering changes."""

MAX_SAMPLE_SIZE = 4000
"""Clips that are clustered. Each further clip joins the cluster of its nearest neighbour."""

NEIGHBOR_COUNT = 10
MAX_INITIAL_COUNT = 40
MIN_CLIPS_PER_CLUSTER = 12
SUBSPACE_ITERATIONS = 60
CHUNK_ROWS = 1000

MIN_MERGE_SIMILARITY = 0.2
"""Two clusters are merged if the mean cosine between their initial centroids is at least this."""

MIN_FOLD_RATIO, MAX_FOLD_RATIO = 0.5, 1.5
"""Bounds on the size of a fold that merging respects, as multiples of the mean size."""


def estimate_speakers(
    spans: Sequence[FileSpan], jobs: int | None = None, *, min_count: int = 5
) -> list[str]:
    """Return the name of a cluster of similar voices, such as `voice-3`, for each span.

    The result depends only on the set of distinct waveforms, not on order, paths or duplicates.

    Args:
        spans: The (path, start, end) of each clip.
        jobs: Number of processes that decode audio. Default: one for each core.
        min_count: Minimum number of clusters, if there are that many distinct waveforms.

    Raises:
        InputError: If a file cannot be decoded.
    """
    if not spans:
        return []
    audio_infos = probe_spans(spans, jobs)
    require_readable(audio_infos)
    clips = {info.audio_hash: (span, info) for span, info in zip(spans, audio_infos, strict=True)}
    hashes = sorted(clips)
    corpus_hash = hashlib.sha256(" ".join(hashes).encode()).hexdigest()
    version = f"{STATISTICS_VERSION} {CLUSTERING_VERSION} {hash_file(MODEL_PATH)}"
    key = f"voice clusters {version} {min_count} {corpus_hash}"
    index = FileIndex()
    cluster_indices = index.get([key]).get(key)
    if cluster_indices is None:
        statistics = load_voice_statistics({name: clips[name] for name in hashes}, jobs)
        cluster_indices = cluster_voices(statistics, VoiceModel.load(), min_count).tolist()
        index.put({key: cluster_indices})
    cluster_by_hash = dict(zip(hashes, cluster_indices, strict=True))
    return [f"voice-{cluster_by_hash[info.audio_hash] + 1}" for info in audio_infos]


def cluster_voices(statistics: Array, model: VoiceModel, min_count: int) -> Array:
    """Return a cluster index for each row of `statistics`, numbered from 0 without gaps.

    The first `MAX_SAMPLE_SIZE` rows must be a random sample, as they are in the order of a hash.
    """
    if len(statistics) <= min_count:
        return np.arange(len(statistics))
    sample_size = max(MAX_SAMPLE_SIZE, min_count)
    embed = model.adapt(statistics[:sample_size])
    sample = embed(statistics[:sample_size])
    initial_count = min(len(sample) // MIN_CLIPS_PER_CLUSTER, MAX_INITIAL_COUNT)
    initial_count = min(max(initial_count, 2 * min_count), len(sample))
    labels = _merge_clusters(sample, _cluster_spectrally(sample, initial_count), min_count)
    label_chunks = [labels]
    for start in range(sample_size, len(statistics), CHUNK_ROWS):
        similarities = embed(statistics[start : start + CHUNK_ROWS]) @ sample.T
        label_chunks.append(labels[similarities.argmax(axis=1)])
    return np.concatenate(label_chunks)


def _cluster_spectrally(embeddings: Array, cluster_count: int) -> Array:
    """Return the labels of exactly `cluster_count` clusters of the nearest-neighbour graph."""
    from scipy.cluster.hierarchy import fcluster, ward
    from scipy.sparse import csr_array

    row_count = len(embeddings)
    neighbor_count = min(NEIGHBOR_COUNT, row_count // cluster_count)
    distances = -embeddings @ embeddings.T
    np.fill_diagonal(distances, np.inf)
    columns = np.argpartition(distances, neighbor_count - 1)[:, :neighbor_count].ravel()
    rows = np.repeat(np.arange(row_count), neighbor_count)
    graph = csr_array((np.ones(len(rows)), (rows, columns)), shape=distances.shape)
    graph = graph + graph.T
    scales = graph.sum(axis=1) ** -0.5
    graph = (graph * scales * scales[:, None]).tocsr()
    # Unlike Lanczos, subspace iteration finds the repeated eigenvalue of a disconnected graph.
    basis = np.random.default_rng(0).standard_normal((row_count, cluster_count))
    for _ in range(SUBSPACE_ITERATIONS):
        basis = np.linalg.qr(basis + graph @ basis).Q
    linkage = ward(normalize_rows(basis))
    linkage[:, 2] = np.arange(len(linkage))  # Tied heights would give fewer clusters.
    return np.asarray(fcluster(linkage, cluster_count, "maxclust") - 1)


def _merge_clusters(embeddings: Array, labels: Array, fold_count: int) -> Array:
    """Return `labels` after average-linkage merging, by the cosines of the initial centroids."""
    sums = np.stack([embeddings[labels == label].sum(axis=0) for label in np.unique(labels)])
    weighted_centroids = normalize_rows(sums) * np.bincount(labels)[:, None]
    while pair := _find_mergeable_pair(weighted_centroids, labels, fold_count):
        target, source = pair
        weighted_centroids[target] += weighted_centroids[source]
        weighted_centroids = np.delete(weighted_centroids, source, axis=0)
        labels = np.where(labels == source, target, labels - (labels > source))
    return labels


def _find_mergeable_pair(
    weighted_centroids: Array, labels: Array, fold_count: int
) -> tuple[int, int] | None:
    """Return the most similar clusters (i, j), i < j, whose union permits balanced folds."""
    sizes = np.bincount(labels)
    mean_fold_size = len(labels) / fold_count
    similarities = np.triu(weighted_centroids @ weighted_centroids.T / np.outer(sizes, sizes), 1)
    is_small_enough = sizes + sizes[:, None] <= MAX_FOLD_RATIO * mean_fold_size
    pairs = np.argwhere(is_small_enough & (similarities >= MIN_MERGE_SIMILARITY)).tolist()
    for target, source in sorted(pairs, key=lambda pair: -similarities[*pair]):
        groups = [str(label) for label in np.where(labels == source, target, labels).tolist()]
        fold_sizes = np.bincount(assign_folds(groups, fold_count), minlength=fold_count)
        if fold_sizes.min() >= MIN_FOLD_RATIO * mean_fold_size:
            return target, source
    return None
