"""Detecting the columns of a feature table that encode the labels."""

import numpy as np

from avec_compare.corpus.corpus import Corpus
from avec_compare.io.arrays import Array

MAX_SAMPLE_SIZE = 2000
"""The number of training clips that are examined."""
MAX_FALSE_POSITIVE_RATE = 1e-4
"""The bound on the probability that any column of a table is a coding by chance."""
_PROBE_COUNT = 16
_MIN_MONOTONIC_ROWS = 12


def find_label_columns(train: Corpus, features: Array) -> Array:
    """Return a mask of the columns of `features` that encode the labels of `train`.

    A column encodes the labels if it is a linear function of them or of the vote shares, a finer
    or coarser coding of a class or rating, a monotonic function of a rating, or part of a one-hot
    coding. Pooled corpora are also examined separately, since their codings may differ.

    Args:
        train: The training partition.
        features: One row for each item of `train`, with NaN for missing values.
    """
    is_label = np.zeros(features.shape[1], bool)
    gold = train.labels.values
    gold_indices = {name: index for index, name in enumerate(train.labels.names)}
    is_rated = np.isfinite(gold).all(axis=1)
    item_indices = np.flatnonzero(
        [name in gold_indices and is_rated[gold_indices[name]] for name in train.names]
    )
    domains = np.array([train.items[index].domain for index in item_indices])
    subsets = [item_indices]
    if len(set(domains)) > 1:
        subsets += [item_indices[domains == domain] for domain in np.unique(domains)]
    for indices in subsets:
        if len(indices) > MAX_SAMPLE_SIZE:
            indices = np.random.default_rng(0).choice(indices, MAX_SAMPLE_SIZE, replace=False)
        if len(indices):
            is_label |= _find_label_columns_in_sample(
                train, indices, features[indices].astype(float)
            )
    return is_label


def _find_label_columns_in_sample(train: Corpus, item_indices: Array, features: Array) -> Array:
    """Return the mask of `find_label_columns` for the items at `item_indices`."""
    items = [train.items[index] for index in item_indices]
    names = [item.name for item in items]
    gold = train.labels.select(names).values
    # A speaker's clips are one observation of a value, such as an age, that they all share.
    groups = np.unique([item.speaker or item.name for item in items], return_inverse=True)[1]
    is_label = _find_linear_columns(features, gold)
    if train.soft_labels and set(names) <= set(train.soft_labels.names):
        is_label |= _find_linear_columns(features, train.soft_labels.select(names).values)
    if train.kind.has_dimensions:
        for ratings in gold.T:
            is_label |= _find_codings(features, ratings, groups)
            is_label |= _find_monotonic_columns(features, ratings)
    else:
        class_indices = gold.argmax(axis=1)
        is_label |= _find_codings(features, class_indices, groups)
        is_label |= _find_one_hot_columns(features, class_indices)
    return is_label


def _find_linear_columns(features: Array, gold: Array) -> Array:
    """Return a mask of the non-constant columns that are an affine function of `gold`."""
    if len(gold) < 4 * (gold.shape[1] + 1):
        return np.zeros(features.shape[1], bool)
    features, gold = features - features.mean(axis=0), gold - gold.mean(axis=0)
    residuals = features - gold @ (np.linalg.pinv(gold, 1e-9) @ features)
    return np.asarray(residuals.std(axis=0) < 1e-4 * features.std(axis=0))


def _find_codings(features: Array, labels: Array, groups: Array) -> Array:
    """Return a mask of the columns that determine `labels`, or that `labels` determine."""
    # Cheap necessary conditions spare most columns the exact test.
    has_ties, may_be_finer, may_be_coarser = np.zeros((3, features.shape[1]), bool)
    may_be_finer[:] = may_be_coarser[:] = True
    is_missing = np.isnan(features)
    for row in np.random.default_rng(0).permutation(len(labels))[:_PROBE_COUNT]:
        is_equal, has_same_label = features == features[row], labels == labels[row]
        has_ties |= is_equal.sum(axis=0) > 1
        may_be_finer &= ~is_equal[~has_same_label].any(axis=0)
        is_consistent = (is_equal[has_same_label] | is_missing[has_same_label]).all(axis=0)
        may_be_coarser &= is_consistent | is_missing[row]

    max_log_probability = np.log(MAX_FALSE_POSITIVE_RATE / features.shape[1])
    is_coding = np.zeros(features.shape[1], bool)
    for index in np.flatnonzero(has_ties & (may_be_finer | may_be_coarser)):
        rows = np.column_stack([groups, features[:, index], labels])[~is_missing[:, index]]
        _, codes, targets = np.unique(rows, axis=0).T
        # Duplicate clips give ties in any measurement, so a code must be shared by several.
        is_discrete = len(np.unique(codes)) <= len(codes) / 3
        log_probability = min(
            _compute_log_chance(codes, targets), _compute_log_chance(targets, codes)
        )
        is_coding[index] = is_discrete and log_probability < max_log_probability
    return is_coding


def _compute_log_chance(inputs: Array, outputs: Array) -> float:
    """Return the log probability that independent draws of `outputs` repeat as `inputs` do.

    It is 0 if `outputs` is not a function of `inputs`.
    """
    _, first_rows, input_indices = np.unique(inputs, return_index=True, return_inverse=True)
    if not np.array_equal(outputs, outputs[first_rows][input_indices]):
        return 0.0
    _, output_indices, counts = np.unique(outputs, return_inverse=True, return_counts=True)
    log_frequencies = np.log(counts / len(outputs))[output_indices]
    return float(log_frequencies.sum() - log_frequencies[first_rows].sum())


def _find_monotonic_columns(features: Array, ratings: Array) -> Array:
    """Return a mask of the columns that only rise or only fall with `ratings`, such as a rank."""
    if len(np.unique(ratings)) < _MIN_MONOTONIC_ROWS:
        return np.zeros(features.shape[1], bool)
    differences = np.diff(features[np.argsort(ratings)], axis=0)
    is_monotonic = (differences >= 0).all(axis=0) | (differences <= 0).all(axis=0)
    # A sparse column is monotonic by chance if its few values are at the extreme ratings.
    for index in np.flatnonzero(is_monotonic):
        mode_count = np.unique(features[:, index], return_counts=True)[1].max()
        is_monotonic[index] = len(ratings) - mode_count >= _MIN_MONOTONIC_ROWS / 2
    return np.asarray(is_monotonic)


def _find_one_hot_columns(features: Array, class_indices: Array) -> Array:
    """Return a mask of the 0/1 columns that add up to a class's indicator.

    After `--map excited=happy`, the columns of the two original classes do so.
    """
    is_one = features == 1
    is_indicator = (is_one | (features == 0)).all(axis=0) & (is_one.sum(axis=0) > 1)
    is_one_hot = np.zeros(features.shape[1], bool)
    for class_index in np.unique(class_indices):
        in_class = class_indices == class_index
        is_within_class = is_indicator & ~is_one[~in_class].any(axis=0)
        is_partition = np.array_equal(is_one[:, is_within_class].sum(axis=1), in_class)
        if is_partition and 4 <= in_class.sum() < len(in_class):
            is_one_hot |= is_within_class
    return is_one_hot
