"""A metric, a model and a challenge are each one file and one registry line.

docs/architecture.md describes these steps, with the files in `extensions/`.
"""

import json
import math
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from extensions.liveliness import Liveliness
from extensions.mae import Mae
from extensions.rbf_svm import RbfRidge, RbfSvc

import avec_compare as ac
from avec_compare.evaluation.metrics import METRICS
from avec_compare.models import MODELS
from avec_compare.tasks import TASKS


@pytest.mark.slow
def test_registered_metric_model_and_task_work_in_train_fuse_submit_and_score(
    monkeypatch, cli, clips
):
    monkeypatch.setitem(METRICS, "mae", Mae("mae", "MAE", (0, math.inf), lower_is_better=True))
    monkeypatch.setitem(MODELS["values"], "rbf", RbfRidge)
    monkeypatch.setitem(TASKS, "liveliness", Liveliness())
    shutil.copytree(clips, "package")
    Path("package/labels.csv").rename("package/liveliness.csv")

    for model in ("rbf", "ridge"):
        arguments = (
            "train",
            "liveliness",
            "--data",
            "package",
            "--features",
            "egemaps",
            "--model",
            model,
        )
        assert "MAE" in cli(*arguments).stdout
    cli("fuse")
    notices = [cli("submit", "runs/liveliness-arousal-fusion").stderr for _ in range(3)]
    assert ["allow 2" in notice for notice in notices] == [False, False, True]
    cli("validate", "submissions/Liveliness-trial-1", "--data", "package")
    result = json.loads(cli("score", "submissions/Liveliness-trial-1", "package", "--json").stdout)

    predicted = ac.load_run("runs/liveliness-arousal-fusion").predictions["test"]
    errors = np.abs(
        ac.load_corpus("package").labels.reindex_like(predicted).values - predicted.values
    )
    assert result["mae"]["all"]["arousal"] == pytest.approx(errors.mean(), abs=1e-5)
    assert result["spearman"]["all"]["arousal"] > 0.7


NONLINEAR_MODELS = pytest.mark.parametrize(
    ("values", "linear_model", "param_name"),
    [(None, "whisper", "C"), (["arousal", "valence"], "ridge", "alpha")],
    ids=["classes", "values"],
)


@pytest.fixture
def rbf_models(monkeypatch):
    monkeypatch.setitem(MODELS["classes"], "rbf", RbfSvc)
    monkeypatch.setitem(MODELS["values"], "rbf", RbfRidge)


def write_xor_corpus(clips):
    """Copy `clips` with labels that are the product of two features, and return their table."""
    shutil.copytree(clips, "xor")
    labels = pd.read_csv("xor/labels.csv")
    rng = np.random.default_rng(0)
    signs = np.resize([[1, 1], [1, -1], [-1, -1], [-1, 1]], (len(labels), 2))
    product = signs.prod(axis=1)
    file_column = labels.columns[0]
    labels[[file_column, "speaker"]].assign(
        label=np.where(product > 0, "same", "different"), arousal=product, valence=-product
    ).to_csv("xor/labels.csv", index=False)
    features = signs + rng.normal(0, 0.2, signs.shape)
    pd.DataFrame(features, pd.Index(labels[file_column]), ["x", "y"]).to_csv("features.csv")
    return "features.csv"


@pytest.mark.slow
@NONLINEAR_MODELS
def test_nonlinear_estimator_is_tuned_calibrated_and_cross_validated(
    rbf_models, clips, values, linear_model, param_name
):
    features = write_xor_corpus(clips)
    corpus = ac.load_corpus("xor", values=values)
    run = ac.train(corpus, "rbf", features=features, cv=3, jobs=1)
    linear_run = ac.train(corpus, linear_model, features=features, cv=3, jobs=1)
    assert run.devel_score > 0.9 > 0.7 > linear_run.devel_score

    system = run.record.system
    arrays = run.read_weights(system.weights)
    assert all(array.dtype != object for array in arrays.values())
    predictions = run.predictions["devel"]
    if values:
        assert set(system.notes[param_name]) == set(values)
        assert max(system.notes[param_name].values()) < 100
        assert (arrays["gain"] > 1).all()
        np.testing.assert_allclose(predictions.values.std(axis=0), 1, atol=0.1)
    else:
        assert [candidate[param_name] for candidate in system.notes["tried"]] == [0.01, 0.1, 1, 10]
        assert arrays["inverse_temperature"] != 1
        np.testing.assert_allclose(predictions.values.sum(axis=1), 1)
        assert predictions.values.max(axis=1).mean() > 0.85


@pytest.mark.slow
@NONLINEAR_MODELS
def test_nonlinear_estimator_adapts_is_fused_and_predicts_from_a_saved_run(
    rbf_models, clips, values, linear_model, param_name
):
    corpus = ac.load_corpus(clips, values=values)
    options = {"features": "gemaps", "jobs": 1}
    unadapted = ac.train(corpus, "rbf", out="unadapted", **options)
    adapted = ac.train(corpus, "rbf", out="adapted", adapt=True, speed=0.9, **options)
    fused = ac.fuse([unadapted, ac.train(corpus, linear_model, **options)], out="fused")
    assert param_name in adapted.record.system.notes

    paths = {item.name: item.audio for item in corpus.items}
    for directory, run in (("unadapted", unadapted), ("adapted", adapted), ("fused", fused)):
        expected = run.predictions["test"]
        actual = ac.predict(directory, [paths[name] for name in expected.names], jobs=1)
        np.testing.assert_allclose(actual.values, expected.values, atol=1e-4)

    new_paths = [paths[name] for name in adapted.predictions["devel"].names]
    independent = ac.predict("adapted", new_paths, jobs=1)
    as_one_speaker = ac.predict("adapted", new_paths, adapt=True, jobs=1)
    assert np.abs(independent.values - as_one_speaker.values).max() > 0.01
