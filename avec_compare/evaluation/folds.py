"""Assignment of instances to cross-validation folds that keep each group together."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from avec_compare.io.arrays import Array
from avec_compare.io.files import hash_values


def assign_folds(groups: Sequence[str], fold_count: int) -> Array:
    """Return each instance's fold index, given each instance's group and the number of folds.

    Groups are assigned, largest first, to the fold with the fewest instances so far. The result
    depends on the groups' names and sizes, and not on the order of the instances.
    """
    group_sizes = Counter(groups)
    fold_sizes = [0] * fold_count
    fold_by_group = {}
    for group in sorted(group_sizes, key=lambda name: (-group_sizes[name], hash_values(name))):
        smallest_fold = fold_sizes.index(min(fold_sizes))
        fold_by_group[group] = smallest_fold
        fold_sizes[smallest_fold] += group_sizes[group]
    return np.array([fold_by_group[group] for group in groups])
