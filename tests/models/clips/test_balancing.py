"""Class ratios, weighting, oversampling and balanced batches."""

import numpy as np
import pytest

import avec_compare as ac
from avec_compare.models.clips.balancing import (
    BalancedBatchSampler,
    ClassBalancer,
    count_oversampled,
    parse_class_ratio,
)

CLASSES = ("angry", "happy", "neutral", "sad")
LABELS = np.repeat([0, 1, 2, 3], [13, 7, 103, 20])


def test_class_ratio_is_matched_by_class_name():
    assert parse_class_ratio("5:4:3:2", CLASSES).tolist() == [4, 2, 5, 3]
    assert parse_class_ratio("5:4:3:2", CLASSES[::-1]).tolist() == [3, 5, 2, 4]
    assert parse_class_ratio("Tense=1,calm=2", ("calm", "tense")).tolist() == [2, 1]
    with pytest.raises(ac.InputError, match="the classes are calm, tense"):
        parse_class_ratio("5:4:4:5", ("calm", "tense"))


def test_every_batch_has_the_ratio_and_an_epoch_covers_the_largest_class():
    sampler = BalancedBatchSampler(LABELS, parse_class_ratio("5:4:4:5", CLASSES), 36)
    batches = list(sampler.sample_epoch(np.random.default_rng(0)))
    assert len(batches) == sampler.steps_per_epoch == 11
    assert all(np.bincount(LABELS[batch]).tolist() == [8, 10, 10, 8] for batch in batches)
    neutral_indices = [index for batch in batches for index in batch if LABELS[index] == 2]
    assert sorted(neutral_indices[:103]) == np.flatnonzero(LABELS == 2).tolist()


def test_oversampling_reaches_the_ratio_and_keeps_every_clip():
    counts = count_oversampled(LABELS, parse_class_ratio("5:4:4:5", CLASSES), seed=0)
    assert np.bincount(LABELS, counts).tolist() == [82, 103, 103, 82]
    assert counts[LABELS == 1].min() >= 103 // 7


def test_balancer_weights_classes_to_the_exact_ratio():
    class_weights = ClassBalancer(np.array([2, 1, 1]))(np.eye(3)[np.repeat([0, 1, 2], [3, 7, 10])])
    np.testing.assert_allclose(class_weights.sum(axis=0), [20, 10, 10])
    assert len(np.unique(class_weights[3:10, 1])) == 1
