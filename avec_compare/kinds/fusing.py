"""Fusing several systems' predictions of any one type."""

from collections.abc import Mapping, Sequence

import numpy as np

from avec_compare.evaluation.folds import assign_folds
from avec_compare.evaluation.fusion import Fusion
from avec_compare.evaluation.metrics import Metric
from avec_compare.io.arrays import Array
from avec_compare.kinds.base import Predictions

FOLD_COUNT = 10


def apply_fusion(fusion: Fusion, members: Sequence[Predictions]) -> Predictions:
    """Fuse predictions of the same instances. The first member sets the order."""
    return members[0].apply_fusion(_stack_members(members, members[0]), fusion)


def fit_fusion(members: Sequence[Predictions], gold: Predictions, metric: Metric) -> Fusion:
    """Learn the weights with which `members` best predict the instances of `gold`."""
    gold = gold.with_targets(members[0].targets)
    return gold.fit_fusion(_stack_members(members, gold), metric)


def cross_fit_fusion(
    members: Sequence[Predictions], gold: Predictions, metric: Metric, folds: Mapping[str, str]
) -> Predictions | None:
    """Fuse each fold of `gold` with weights fitted on the other folds; None for a single fold."""
    fold_names = sorted({folds[name] for name in gold.names})
    if len(fold_names) < 2:
        return None
    parts = []
    for fold in fold_names:
        training = gold.select(name for name in gold.names if folds[name] != fold)
        held_out = gold.select(name for name in gold.names if folds[name] == fold)
        fusion = fit_fusion(members, training, metric)
        parts.append(apply_fusion(fusion, [member.reindex_like(held_out) for member in members]))
    return parts[0].concat_instances(*parts[1:]).reindex_like(gold)


def assign_fusion_folds(
    members: Sequence[Predictions], gold: Predictions, groups: Mapping[str, str]
) -> dict[str, str]:
    """Assign the instances of `gold` to `FOLD_COUNT` folds that keep `groups` together.

    Without at least two groups, each instance is a group, identified by its predictions so that
    its name and position change nothing.
    """
    keys = [groups.get(name, "") for name in gold.names]
    if not all(keys) or len(set(keys)) < 2:
        squares = _stack_members(members, gold.with_targets(members[0].targets)).astype(float) ** 2
        sums = np.bincount(gold.instance_indices, squares.sum(axis=(0, 2)))
        keys = [str(rank) for rank in sums.argsort(kind="stable").argsort()]
    return dict(zip(gold.names, map(str, assign_folds(keys, FOLD_COUNT)), strict=True))


def _stack_members(members: Sequence[Predictions], template: Predictions) -> Array:
    """Return an array of shape (member, row, target), in the order of `template`."""
    return np.stack(
        [member.reindex_like(template).with_targets(template.targets).values for member in members]
    )
