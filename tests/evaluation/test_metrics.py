"""The metrics against published figures, scikit-learn and SciPy."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as sklearn_metrics

import avec_compare as ac
from avec_compare.evaluation.metrics import METRICS

GOLD = [0.1, 0.2, 0.4, 0.3, 0, -0.2]
CLASSES = ["angry", "happy", "neutral", "sad"]
PUBLISHED_CONFUSIONS_BY_UAR = {
    41.37: [[192, 36, 36, 8], [326, 92, 184, 48], [272, 101, 1184, 467], [23, 4, 92, 34]],
    48.80: [[34, 0, 10, 6], [147, 101, 335, 382], [168, 207, 1331, 1136], [9, 4, 86, 230]],
}


def write_contour(directory, values):
    """Write `values` as one valence contour in the AVEC format."""
    path = Path(directory, "valence", "Test_DE_01.csv")
    path.parent.mkdir(parents=True)
    path.write_text("".join(f"'Test_DE_01';{i / 10};{v}\n" for i, v in enumerate(values)))


@pytest.mark.parametrize(
    ("predicted", "expected"),
    [
        (GOLD, (0.833333, 0.833333, 0)),
        ([0, 0.25, 0.3, 0.35, 0.1, -0.1], (0.738916, 0.754759, 0.086603)),
        ([-value for value in GOLD], (-0.472973, -0.833333, 0.476095)),
        ([0.1] * 6, (0, 0, 0.2)),
    ],
)
def test_contour_scores_match_official_avec_scorer(cli, predicted, expected):
    write_contour("gold", GOLD)
    write_contour("predicted", [*predicted, 9, 9])
    result = json.loads(cli("score", "predicted", "gold", "--json").stdout)
    scores = [result[name]["Test_DE"]["valence"] for name in ("ccc", "pcc", "rmse")]
    assert scores == pytest.approx(expected, abs=5e-7)


@pytest.mark.parametrize(("uar", "matrix"), PUBLISHED_CONFUSIONS_BY_UAR.items())
def test_uar_matches_published_confusion_matrices(cli, uar, matrix):
    pairs = [pair for pair, count in np.ndenumerate(matrix) for _ in range(count)]
    for column, file_name in enumerate(["gold.csv", "predicted.csv"]):
        lines = (f"c{index},{CLASSES[pair[column]]}\n" for index, pair in enumerate(pairs))
        Path(file_name).write_text("".join(lines))
    result = json.loads(cli("score", "predicted.csv", "gold.csv", "--json").stdout)
    assert round(100 * result["uar"], 2) == uar
    assert result["confusion"] == matrix


def test_ccc_is_zero_with_warning_when_gold_is_constant(cli):
    write_contour("gold", [0.3] * 6)
    write_contour("predicted", GOLD)
    result = cli("score", "predicted", "gold", "--json")
    assert json.loads(result.stdout)["ccc"]["Test_DE"]["valence"] == 0
    assert "constant" in result.stderr


def test_uar_excludes_class_without_gold_labels(caplog):
    Path("gold.csv").write_text("a,x\nb,x\nc,y\n")
    Path("predicted.csv").write_text("a,x\nb,z\nc,y\n")
    assert ac.score("predicted.csv", "gold.csv").value == 0.75
    assert "No gold label is z" in caplog.text


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1))
def test_class_metrics_match_scikit_learn(pairs):
    gold, predicted = np.array(pairs).T
    expected = {
        "uar": sklearn_metrics.recall_score(
            gold, predicted, labels=np.unique(gold), average="macro"
        ),
        "accuracy": sklearn_metrics.accuracy_score(gold, predicted),
        "macro-f1": sklearn_metrics.f1_score(gold, predicted, average="macro", zero_division=0),
    }
    assert {name: METRICS[name](gold, predicted) for name in expected} == pytest.approx(expected)


@given(st.integers(0, 10**6), st.integers(8, 200), st.sampled_from([0, 1e6]))
def test_value_metrics_match_reference_when_summed_over_units(seed, length, offset):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(0.2, 0.3, (2, length)).round(1) + offset  # with ties

    def compute_ccc(covariance_ddof, variance_ddof):
        covariance = np.cov(x, y, ddof=covariance_ddof)[0, 1]
        variance_sum = x.var(ddof=variance_ddof) + y.var(ddof=variance_ddof)
        return 2 * covariance / (variance_sum + (x - y).mean() ** 2)

    expected = {
        "ccc": compute_ccc(0, 0),
        "ccc-muse": compute_ccc(1, 1),
        "ccc-avec": compute_ccc(0, 1),
        "pcc": stats.pearsonr(x, y)[0],
        "pcc-avec": stats.pearsonr(x, y)[0] * (length - 1) / length,
        "spearman": stats.spearmanr(x, y)[0],
        "rmse": sklearn_metrics.root_mean_squared_error(x, y),
    }
    assert {*expected, "uar", "accuracy", "macro-f1"} == set(METRICS)
    for name, value in expected.items():
        sums = METRICS[name].compute_statistics(x, y, np.arange(length) % 3).sum(axis=0)
        assert METRICS[name].compute_from_sums(sums) == pytest.approx(value, abs=1e-8), name


@pytest.mark.parametrize("name", ["take", "test_1"])
def test_perfect_contour_scores_one_outside_avec_task(name):
    for directory in ("gold", "predicted"):
        Path(directory).mkdir()
        rows = "".join(f"{i / 25},{value}\n" for i, value in enumerate(GOLD))
        Path(directory, f"{name}.csv").write_text("time,valence\n" + rows)
    result = ac.score("predicted", "gold").as_dict()
    assert result["ccc"] == result["pcc"] == {"all": {"valence": pytest.approx(1)}}
    assert ac.score("predicted", "gold", task="ces").value == pytest.approx(5 / 6)
