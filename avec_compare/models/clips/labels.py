"""The training labels of all classifiers."""

import numpy as np

from avec_compare.corpus.corpus import Corpus
from avec_compare.io.arrays import Array
from avec_compare.kinds import ClassScores
from avec_compare.support.messages import InputError, format_list, log


def get_soft_labels(corpus: Corpus) -> Array:
    """Return each item's vote fractions, or else its one-hot label, shape (items, classes)."""
    labels = corpus.get_ordered_labels(ClassScores)
    if corpus.soft_labels is None:
        return labels.scores
    votes = corpus.soft_labels.select(corpus.names).with_targets(labels.targets).scores
    return np.where(votes.sum(axis=1, keepdims=True) > 0, votes, labels.scores)


def check_class_counts(train: Corpus) -> None:
    """Reject fewer than two classes in `train`, and warn of those with no clip or only one."""
    classes = np.array(train.labels.targets)
    counts = (get_soft_labels(train) > 0).sum(axis=0)
    if np.count_nonzero(counts) < 2:
        raise InputError(
            f"Training needs two classes, but has only {format_list(classes[counts > 0])}."
        )
    for count, consequence in ((0, "not be predicted for devel"), (1, "be learnt from that alone")):
        if (counts == count).any():
            names = format_list(classes[counts == count])
            log.warning("%s: %d training clips, so it will %s.", names, count, consequence)
