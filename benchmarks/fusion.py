"""Learned fusion against its best member and equal weights, also with a random member added.

Usage: python benchmarks/fusion.py RUN...

All figures are on devel. Learned weights predict each fold of speakers from the other folds, as in
`fuse`. The best member is picked with hindsight, so its figure is a little high.
"""

import sys

import numpy as np

import avec_compare as ac
from avec_compare.evaluation.fusion import Fusion
from avec_compare.kinds.fusing import apply_fusion, assign_fusion_folds, cross_fit_fusion


def print_fusion_scores(runs: list[ac.Run]) -> None:
    """Print the devel scores of the best run, of learned fusion and of equal weights."""
    members = [run.predictions["devel"] for run in runs]
    gold = runs[0].labels.with_targets(members[0].targets)
    metric, protocol = runs[0].metric, runs[0].protocol
    random_member = members[0].with_values(np.random.default_rng(0).permutation(members[0].values))
    print(f"Best member: {max((run.devel_score for run in runs), key=metric.to_signed_score):.4f}")
    for name, ensemble in {"As given": members, "With noise": [*members, random_member]}.items():
        equal_weights = Fusion.from_fixed_weights("mean", [1] * len(ensemble), len(gold.targets))
        equal_score = apply_fusion(equal_weights, ensemble).score(gold, metric, protocol.subsets)
        folds = protocol.folds or assign_fusion_folds(ensemble, gold, protocol.groups)
        learned = cross_fit_fusion(ensemble, gold, metric, folds)
        assert learned is not None, "devel needs more than one instance"
        learned_score = learned.score(gold, metric, protocol.subsets)
        print(f"{name}: learned {learned_score:.4f}, equal weights {equal_score:.4f}")


if __name__ == "__main__":
    print_fusion_scores([ac.load_run(directory) for directory in sys.argv[1:]])
