"""Fixed and learned fusion of predictions."""

import numpy as np
import pytest

from avec_compare.evaluation.calibration import log_softmax
from avec_compare.evaluation.fusion import Fusion
from avec_compare.evaluation.metrics import METRICS
from avec_compare.kinds import ClassScores, ClipValues, Contour, Contours
from avec_compare.kinds.fusing import (
    apply_fusion,
    assign_fusion_folds,
    cross_fit_fusion,
    fit_fusion,
)

NAMES = tuple(f"clip{index}" for index in range(900))
GROUPS = {name: str(index % 14) for index, name in enumerate(NAMES)}


def fit_and_cross_fit(members, gold, metric, groups):
    """Return the fusion that is fitted on all of `gold`, and the cross-fitted predictions."""
    folds = assign_fusion_folds(members, gold, groups)
    return fit_fusion(members, gold, metric), cross_fit_fusion(members, gold, metric, folds)


def simulate_classifiers(*strengths, seed=0):
    """Return gold labels, then one classifier's scores for each signal strength."""
    rng = np.random.default_rng(seed)
    gold = np.eye(3)[rng.choice(3, len(NAMES), p=[0.7, 0.2, 0.1])]
    scores = [np.exp(log_softmax(s * gold + rng.normal(size=gold.shape))) for s in strengths]
    return [ClassScores(NAMES, ("a", "b", "c"), matrix) for matrix in (gold, *scores)]


def apply_fixed_fusion(method, weights, members):
    return apply_fusion(
        Fusion.from_fixed_weights(method, weights, len(members[0].targets)), members
    )


def compute_uar(predictions, gold):
    return predictions.score(gold, METRICS["uar"])


def test_fixed_fusion_of_classes_applies_mean_vote_and_weights():
    members = [ClassScores(("x",), ("a", "b"), np.array([[p, 1 - p]])) for p in (0.99, 0.4, 0.4)]
    assert apply_fixed_fusion("mean", [1, 1, 1], members).labels == {"x": "a"}
    assert apply_fixed_fusion("vote", [1, 1, 1], members).labels == {"x": "b"}
    assert apply_fixed_fusion("vote", [1, 1], members[1::-1]).labels == {"x": "a"}
    assert apply_fixed_fusion("mean", [1, 3], members[:2]).scores[0, 0] == pytest.approx(0.5475)


@pytest.mark.parametrize(
    ("weights", "median"), [([1, 1, 1], 2), ([1, 5, 1], 9), ([3, 1, 1], 1), ([1, 1, 0], 5)]
)
def test_vote_on_values_returns_weighted_median(weights, median):
    members = [ClipValues(("x",), ("v",), np.array([[value]])) for value in (1.0, 9.0, 2.0)]
    assert apply_fixed_fusion("vote", weights, members).values.item() == median


def test_fusion_matches_members_by_clip_and_class_name():
    _, first, second = simulate_classifiers(1, 2)
    shuffled = second.select(NAMES[::-1]).with_targets(("c", "a", "b"))
    expected = apply_fixed_fusion("mean", [1, 1], [first, second]).scores
    np.testing.assert_allclose(
        apply_fixed_fusion("mean", [1, 1], [first, shuffled]).scores, expected
    )


def test_learned_fusion_beats_best_member_and_ignores_random_member():
    gold, *members = simulate_classifiers(1.5, 1.2, 0)
    fusion, held_out = fit_and_cross_fit(members, gold, METRICS["uar"], GROUPS)
    assert compute_uar(held_out, gold) > compute_uar(members[0], gold) + 0.04
    assert fusion.weights[2][0] < 0.1 * fusion.weights[0][0]
    test_gold, *test_members = simulate_classifiers(1.5, 1.2, 0, seed=1)
    equal_weight_predictions = apply_fixed_fusion("mean", [1, 1, 1], test_members)
    assert compute_uar(apply_fusion(fusion, test_members), test_gold) > compute_uar(
        equal_weight_predictions, test_gold
    )


def test_cross_fitted_score_of_random_members_is_below_best_member():
    gold, *members = simulate_classifiers(*[0] * 12)
    fusion, held_out = fit_and_cross_fit(members, gold, METRICS["uar"], GROUPS)
    assert compute_uar(held_out, gold) < max(compute_uar(member, gold) for member in members)
    assert compute_uar(held_out, gold) < compute_uar(apply_fusion(fusion, members), gold)


def test_learned_fusion_optimizes_requested_metric():
    gold, *members = simulate_classifiers(1, 0.8)
    held_out = {
        name: fit_and_cross_fit(members, gold, METRICS[name], GROUPS)[1]
        for name in ("uar", "accuracy")
    }
    for name, other_name in (("uar", "accuracy"), ("accuracy", "uar")):
        metric = METRICS[name]
        assert held_out[name].score(gold, metric) > held_out[other_name].score(gold, metric)


def test_cross_fitting_without_speakers_ignores_names_and_order():
    gold, *members = simulate_classifiers(1, 0.8)
    new_names = [f"x{index}" for index in range(len(NAMES))]
    reversed_gold, *reversed_members = (
        scores.select(NAMES[::-1]).with_names(new_names) for scores in (gold, *members)
    )
    _, expected = fit_and_cross_fit(members, gold, METRICS["uar"], {})
    _, actual = fit_and_cross_fit(reversed_members, reversed_gold, METRICS["uar"], {})
    np.testing.assert_allclose(actual.scores[::-1], expected.scores, atol=1e-5)


def test_learned_fusion_of_contours_restores_scale_and_offset():
    rng = np.random.default_rng(0)
    times = np.arange(200) / 10
    ccc = METRICS["ccc"]
    gold = Contours(
        {f"r{i}": Contour(times, rng.normal(0.2, 1, (200, 1))) for i in range(8)}, ("v",)
    )
    noise = rng.normal(size=(2, *gold.values.shape))
    members = [
        gold.with_values(0.1 * gold.values + 0.03 * noise[0] + 2),
        gold.with_values(noise[1]),
    ]
    fusion, held_out = fit_and_cross_fit(members, gold, ccc, {})
    assert members[0].score(gold, ccc) < 0.1
    assert min(held_out.score(gold, ccc), apply_fusion(fusion, members).score(gold, ccc)) > 0.94
