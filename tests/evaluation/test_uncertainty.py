"""Confidence intervals and the paired test, on simulated speakers of varying difficulty."""

from itertools import product

import numpy as np
import pytest
from scipy import stats

from avec_compare.evaluation import uncertainty
from avec_compare.evaluation.metrics import METRICS
from avec_compare.evaluation.scoring_arrays import ScoringArrays
from avec_compare.evaluation.uncertainty import estimate_difference, estimate_score

SIMULATION_COUNT = 1000
UAR = METRICS["uar"]
CCC = METRICS["ccc"]
ACCURACY = METRICS["accuracy"]


def make_arrays(gold, predicted, instance_indices=None):
    """Return scoring arrays in which, by default, each row is an instance."""
    names = np.arange(len(gold))
    instance_indices = names if instance_indices is None else instance_indices
    return ScoringArrays("", "", names, instance_indices, np.array(gold), np.array(predicted))


def simulate_classifiers(rng, speaker_count=14, rows_per_speaker=60, accuracy_gain=0.0):
    """Return two correlated classifiers' arrays, the second better by `accuracy_gain`."""
    speakers = np.repeat(np.arange(speaker_count), rows_per_speaker)
    row_count = len(speakers)
    gold = rng.choice(4, row_count, p=[0.15, 0.07, 0.68, 0.1])
    speaker_accuracy = rng.normal(0.65, 0.1, speaker_count)[speakers]
    shared_draws = rng.random(row_count)
    systems = []
    for gain in (0, accuracy_gain):
        draws = np.where(rng.random(row_count) < 0.5, shared_draws, rng.random(row_count))
        is_correct = draws < speaker_accuracy + gain + rng.normal(0, 0.04, speaker_count)[speakers]
        systems.append(make_arrays(gold, np.where(is_correct, gold, (gold + 1) % 4), speakers))
    return systems


def simulate_regressors(rng, speaker_count=14, rows_per_speaker=60):
    """Return the arrays of two equally good regressors with speaker-dependent bias and slope."""
    speakers = np.repeat(np.arange(speaker_count), rows_per_speaker)
    shape = (speaker_count, 1)
    gold = rng.normal(0, 0.3, shape) + rng.normal(0, 1, (speaker_count, rows_per_speaker))
    systems = []
    for _ in range(2):
        noise = rng.normal(0, 0.3, shape) + rng.normal(0, 0.8, gold.shape)
        predicted = rng.normal(0.7, 0.2, shape) * gold + noise
        systems.append(make_arrays(gold.ravel(), predicted.ravel(), speakers))
    return systems


@pytest.mark.slow
@pytest.mark.parametrize(
    ("simulate_systems", "metric_name"),
    [
        *product([simulate_classifiers], ["uar", "accuracy", "macro-f1"]),
        *product([simulate_regressors], ["ccc", "pcc", "rmse", "spearman"]),
    ],
)
def test_coverage_and_false_positive_rate_are_nominal(simulate_systems, metric_name, monkeypatch):
    monkeypatch.setattr(uncertainty, "MAX_EXACT_PERMUTATIONS", 1)
    rng = np.random.default_rng(0)
    metric = METRICS[metric_name]
    population_score = simulate_systems(rng, speaker_count=10_000)[0].compute_score(metric)
    is_covered, is_significant = [], []
    for seed in range(SIMULATION_COUNT):
        first, second = simulate_systems(rng)
        lower, upper = estimate_score(metric, first, {}, 200, seed).interval
        is_covered.append(lower <= population_score <= upper)
        is_significant.append(
            estimate_difference(metric, first, second, {}, 200, seed).p_value < 0.05
        )
    coverage, false_positive_rate = np.mean(is_covered), np.mean(is_significant)
    print(f"{metric_name}: coverage {coverage:.3f}, false positive rate {false_positive_rate:.3f}")
    assert 0.93 <= coverage <= 0.97
    assert 0.03 <= false_positive_rate <= 0.07


@pytest.mark.parametrize("degrees_of_freedom", [1, 2, 5, 13, 100, 3999])
def test_t_quantile_matches_scipy(degrees_of_freedom):
    expected = stats.t.ppf(0.975, degrees_of_freedom)
    assert uncertainty.compute_t_quantile(degrees_of_freedom) == pytest.approx(expected, rel=1e-6)


def test_paired_test_detects_real_difference():
    result = estimate_difference(
        UAR, *simulate_classifiers(np.random.default_rng(0), accuracy_gain=0.2), {}
    )
    assert result.p_value < 0.01
    assert result.interval[1] < 0


@pytest.mark.parametrize(
    ("wins", "losses", "ties"), [(2, 0, 0), (4, 0, 900), (9, 2, 5), (70, 45, 0)]
)
def test_paired_test_of_accuracy_equals_exact_mcnemar_test(wins, losses, ties):
    gold = [0] * (wins + losses + ties)
    first = make_arrays(gold, [0] * wins + [1] * losses + [0] * ties)
    second = make_arrays(gold, [1] * wins + [0] * (losses + ties))
    expected = stats.binomtest(wins, wins + losses).pvalue
    assert estimate_difference(ACCURACY, first, second, {}).p_value == pytest.approx(expected)


def test_paired_test_enumerates_all_permutations_of_few_units():
    first, second = simulate_regressors(np.random.default_rng(1), speaker_count=5)
    differences = []
    for is_speaker_swapped in product([False, True], repeat=5):
        is_swapped = np.repeat(is_speaker_swapped, 60)
        first_score = CCC(first.gold, np.where(is_swapped, second.predicted, first.predicted))
        second_score = CCC(first.gold, np.where(is_swapped, first.predicted, second.predicted))
        differences.append(abs(first_score - second_score))
    expected = np.mean(np.array(differences) >= differences[0] - 1e-12)
    assert estimate_difference(CCC, first, second, {}).p_value == pytest.approx(expected)


def test_paired_test_of_identical_systems_has_p_value_one():
    system, _ = simulate_classifiers(np.random.default_rng(0))
    result = estimate_difference(UAR, system, system, {})
    assert (result.value, result.p_value) == (0, 1)


def test_interval_is_exact_binomial_when_all_units_agree():
    interval = estimate_score(ACCURACY, make_arrays([0, 1] * 3, [0, 1] * 3), {}).interval
    assert interval == pytest.approx(tuple(stats.binomtest(6, 6).proportion_ci()))


def test_unit_pooling_preserves_interval_width_and_ignores_order(monkeypatch):
    system, _ = simulate_regressors(
        np.random.default_rng(0), speaker_count=3000, rows_per_speaker=1
    )
    unpooled_interval = estimate_score(CCC, system, {}, 1000).interval
    monkeypatch.setattr(uncertainty, "MAX_UNIT_COUNT", 500)
    pooled_interval = estimate_score(CCC, system, {}, 1000).interval
    assert np.ptp(pooled_interval) == pytest.approx(np.ptp(unpooled_interval), rel=0.1)
    reversed_system = make_arrays(system.gold[::-1], system.predicted[::-1])
    assert estimate_score(CCC, reversed_system, {}, 1000).interval == pytest.approx(pooled_interval)


def test_interval_is_none_for_single_unit():
    system, _ = simulate_regressors(np.random.default_rng(0), speaker_count=1)
    assert estimate_score(CCC, system, {}).interval is None
