"""What every registered model must do."""

import pickle
from dataclasses import FrozenInstanceError
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import avec_compare as ac
from avec_compare.models import MODELS, load_predictor, networks
from avec_compare.workflows.training import Bench

pytestmark = pytest.mark.slow

FAST_SETTINGS = {
    "cnn": {"epochs": 5},
    "blstm": {"epochs": 3, "crop": 5},
    "lstm": {"epochs": 3, "crop": 5},
    "baseline-lstm": {"epochs": 5, "crop": 5},
    "ridge": {"features": "egemaps"},
    "boaw-svm": {"words": 60},
    "cnn-rnn": {"epochs": 10, "excerpt": 4, "top": 1000},
    "resnet": {"epochs": 14, "excerpt": 4, "top": 1000},
    "cnn-features": {"epochs": 10, "excerpt": 4, "top": 1000},
}
ALL_MODELS = [(kind, name) for kind in MODELS for name in MODELS[kind]]


class TrainedModel(NamedTuple):
    bench: Bench
    gold_path: Path
    name: str
    settings: dict
    run: ac.Run


@pytest.fixture(scope="module", params=ALL_MODELS, ids="-".join)
def trained_model(request, tmp_path_factory):
    kind, name = request.param
    if kind == "values":
        directory = request.getfixturevalue("clips")
        corpus = ac.load_corpus(directory, values=["arousal", "valence"])
        gold_path = directory / "labels.csv"
    else:
        package = request.getfixturevalue({"classes": "atypical", "contours": "ces"}[kind])
        corpus = package.corpus
        gold_path = package.answers
    settings = ({"dim": "arousal"} if kind == "contours" else {}) | FAST_SETTINGS.get(name, {})
    if name == "whisper":
        settings["features"] = request.getfixturevalue("small_whisper")
    bench = Bench.set_up(corpus)
    run = bench.train(name, settings, tmp_path_factory.mktemp("run") / name)
    return TrainedModel(bench, gold_path, name, settings, run)


def get_first_rows(predictions, name):
    return predictions.select([name]).values[:200]


def predict_items(trained_model, items, **options):
    turns = trained_model.bench.corpus.manifest.root / "turns" if items[0].turns else None
    paths = [item.audio for item in items]
    return ac.predict(trained_model.run.directory, paths, turns=turns, **options)


def load_stored_predictor(run):
    system = run.record.system
    settings = system.settings | system.chosen
    return load_predictor(
        run.kind.type_name, system.model, settings, run.read_weights(system.weights)
    )


def test_model_learns_the_synthetic_signal(trained_model):
    assert ac.score(trained_model.run, trained_model.gold_path, resamples=0).value > 0.5


def test_fit_is_deterministic_and_returns_an_immutable_predictor(trained_model):
    bench = trained_model.bench
    one_epoch = {"epochs": 1} if "epochs" in trained_model.settings else {}
    _, model = bench.create_model(trained_model.name, trained_model.settings | one_epoch)
    pickled_settings = pickle.dumps(model.settings)
    parts = bench.corpus.part("train"), bench.corpus.part("devel")
    first = model.fit(*parts)
    second = pickle.loads(pickle.dumps(model)).fit(*parts)
    assert pickle.dumps(model.settings) == pickled_settings
    np.testing.assert_equal(first.to_arrays(), second.to_arrays())
    assert not any(array.flags.writeable for array in first.to_arrays().values())
    with pytest.raises(FrozenInstanceError):
        first.notes = {}


def test_loaded_predictor_has_every_stored_array_that_prediction_reads(trained_model):
    run = trained_model.run
    expected = run.read_weights(run.record.system.weights)
    expected = {key: expected[key] for key in expected.keys() - {"clips", "complexity"}}
    np.testing.assert_equal(load_stored_predictor(run).to_arrays(), expected)


def test_saved_run_reproduces_a_test_prediction_alone_and_in_a_batch(trained_model):
    items = trained_model.bench.corpus.part("test").items
    expected = get_first_rows(trained_model.run.predictions["test"], items[-1].name)
    for batch, adapt in ((items[-1:], False), (items[::-1], False), (items[-1:], True)):
        predictions = predict_items(trained_model, batch, adapt=adapt)
        actual = get_first_rows(predictions, str(items[-1].audio))
        np.testing.assert_allclose(actual, expected, atol=2e-5)


def test_prediction_of_a_new_file_is_independent_of_its_batch(trained_model):
    items = trained_model.bench.corpus.part("devel").items
    alone, in_batch = (
        get_first_rows(predict_items(trained_model, batch), str(items[0].audio))
        for batch in (items[:1], items)
    )
    np.testing.assert_allclose(alone, in_batch, atol=2e-5)


def test_loaded_predictor_builds_no_optimizer(trained_model, monkeypatch):
    if "epochs" in trained_model.settings:
        networks._get_shared_network.cache_clear()
        monkeypatch.setattr("keras.optimizers.Optimizer.__init__", None)
    bench = trained_model.bench
    test = bench.corpus.part("test")
    assert load_stored_predictor(trained_model.run).predict(test, bench.cache).names == test.names
