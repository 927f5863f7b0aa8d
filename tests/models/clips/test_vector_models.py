"""Linear models of clips, on tables of features with a synthetic signal."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import avec_compare as ac
from avec_compare.corpus.corpus import Corpus, Item
from avec_compare.corpus.manifest import Manifest
from avec_compare.evaluation.metrics import METRICS
from avec_compare.features.cache import FeatureCache
from avec_compare.kinds import ClassScores, ClipValues
from avec_compare.models import create_model, load_predictor, solvers

NAMES = tuple(f"c{number}" for number in range(1500))
FEATURES = np.random.default_rng(0).normal(size=(len(NAMES), 6))
NOISE = np.random.default_rng(1).normal(size=(len(NAMES), 2))
VALUES = np.column_stack(
    [50 + 10 * (FEATURES[:, 0] + NOISE[:, 0]), 0.3 * NOISE[:, 1] - FEATURES[:, 1]]
)
IS_RARE = (FEATURES[:, 0] + NOISE[:, 0] > 1.7).astype(int)


def fit_and_predict(model_name, labels, metric="", soft_labels=None, **settings):
    """Return a refitted predictor, its predictions of the test clips, and their labels."""
    table_path = Path("features.csv").resolve()
    columns = [f"f{index}" for index in range(6)]
    pd.DataFrame(FEATURES, pd.Index(NAMES, name="file"), columns).to_csv(table_path)
    partitions = "train", "devel", "test"
    items = tuple(Item(name, partition=partitions[index % 3]) for index, name in enumerate(NAMES))
    manifest = Manifest.model_construct(root=Path(), metric=metric)
    corpus = Corpus(manifest, items, labels, soft_labels)
    model = create_model(
        model_name, {"features": str(table_path), **settings}, corpus, FeatureCache(1)
    )
    train, devel, test = map(corpus.part, partitions)
    model.extract_features(corpus, train)
    predictor = model.refit(model.fit(train, devel), train, devel)
    return predictor, predictor.predict(test.drop_labels(), model.cache), test.labels


def create_labels(label_values=VALUES):
    return ClipValues(NAMES, ("loud", "kind"), label_values)


@pytest.mark.parametrize("model", ["ridge", "svr"])
@pytest.mark.slow
def test_regressor_matches_label_variance_for_ccc_and_shrinks_for_rmse(model):
    std_ratios = {}
    for metric in ("ccc", "rmse"):
        _, predicted, gold = fit_and_predict(model, create_labels(), metric, complexity=[1e-4, 0.1])
        std_ratios[metric] = predicted.values[:, 0].std() / gold.values[:, 0].std()
        assert predicted.score(gold, METRICS["ccc"]) > 0.75
    assert std_ratios == pytest.approx({"ccc": 1, "rmse": 0.5**0.5}, abs=0.1)


def test_output_scale_stays_valid_after_refit_under_a_strong_penalty():
    _, predicted, gold = fit_and_predict("ridge", create_labels(), complexity=1e-6)
    np.testing.assert_allclose(predicted.values.std(axis=0), gold.values.std(axis=0), rtol=0.15)


def test_svr_by_gradient_descent_approximates_the_exact_svr(monkeypatch):
    exact = fit_and_predict("svr", create_labels(), complexity=0.01)[1].values
    monkeypatch.setattr(solvers, "MAX_GRAM_ROWS", 100)
    monkeypatch.setattr(solvers, "_solve_by_libsvm", None)
    approximate = fit_and_predict("svr", create_labels(), complexity=0.01)[1].values
    assert (np.abs(exact - approximate).mean(axis=0) < 0.1 * exact.std(axis=0)).all()


@pytest.mark.parametrize("model", ["ridge", "svr"])
@pytest.mark.slow
def test_missing_ratings_do_not_affect_other_dimensions(model):
    partly_rated = VALUES.copy()
    partly_rated[::2, 0] = np.nan
    predictor, predicted, gold = fit_and_predict(model, create_labels(partly_rated))
    single_dimension = fit_and_predict(model, create_labels(), dim="kind")[1]
    assert single_dimension.targets == ("kind",)
    np.testing.assert_allclose(
        predicted.with_targets(["kind"]).values, single_dimension.values, atol=1e-5
    )
    assert predicted.with_targets(["loud"]).score(gold, METRICS["ccc"]) > 0.6
    assert set(predictor.notes["C"]) == {"loud", "kind"}


@pytest.mark.parametrize(
    ("partition_index", "message"), [(0, "Training needs"), (1, "No devel clip")]
)
def test_regressor_rejects_a_dimension_without_ratings(partition_index, message):
    partly_rated = VALUES.copy()
    partly_rated[partition_index::3, 1] = np.nan
    with pytest.raises(ac.InputError, match=f"{message}.* of kind"):
        fit_and_predict("ridge", create_labels(partly_rated))


@pytest.mark.parametrize("model", ["whisper", "compare-svm"])
@pytest.mark.slow
def test_classifier_decisions_optimize_the_corpus_metric(model):
    scores = {}
    for target_metric in ("uar", "accuracy", "macro-f1"):
        _, predicted, gold = fit_and_predict(
            model, ClassScores(NAMES, ("common", "rare"), IS_RARE), target_metric
        )
        scores[target_metric] = {
            name: predicted.score(gold, METRICS[name]) for name in ClassScores.default_metric_names
        }
    assert scores["uar"]["uar"] > scores["accuracy"]["uar"] + 0.05
    for name in ("accuracy", "macro-f1"):
        assert scores[name][name] > scores["uar"][name] + 0.03


@pytest.mark.parametrize("model", ["whisper", "compare-svm"])
def test_classifier_learns_from_soft_labels(model):
    """Only the minority's votes depend on the second feature."""
    majority = (FEATURES[:, 0] > 0).astype(int)
    vote_fraction = 0.25 + 0.5 * majority + 0.2 * np.sign(FEATURES[:, 1])
    labels = ClassScores(NAMES, ("a", "b"), majority)
    soft_labels = labels.with_values(np.column_stack([1 - vote_fraction, vote_fraction]))
    hard_weights, soft_weights = (
        fit_and_predict(model, labels, soft_labels=votes, complexity=1e-3)[0].get_feature_weights(
            FeatureCache(1)
        )["b"]
        for votes in (None, soft_labels)
    )
    assert (
        hard_weights["f1"] / hard_weights["f0"]
        < 0.15
        < 0.3
        < soft_weights["f1"] / soft_weights["f0"]
    )


def test_stored_table_predictor_names_its_weights_and_rejects_new_audio():
    predictor = fit_and_predict("ridge", create_labels())[0]
    Path("features.csv").write_text("")
    stored = load_predictor(
        "values", "ridge", predictor.settings.model_dump(), predictor.to_arrays()
    )
    weights = stored.get_feature_weights(FeatureCache(1))
    assert weights["loud"]["f0"] > 10 and weights["kind"]["f1"] < -0.9
    assert abs(weights["kind"]["f0"]) < 0.1
    with pytest.raises(ac.InputError, match="new audio does not have"):
        stored.check_audio_is_sufficient()
    with pytest.raises(ac.InputError, match="cannot be augmented"):
        fit_and_predict("ridge", create_labels(), speed=0.9)
