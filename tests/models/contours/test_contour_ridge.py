"""The ridge model of contours: its filter, its penalty, and cultures that training lacks."""

from dataclasses import replace

import numpy as np
import pytest

import avec_compare as ac
from avec_compare.features.cache import FeatureCache
from avec_compare.kinds import Contour, Contours
from avec_compare.models import create_model, load_predictor
from avec_compare.models.contours import ridge
from avec_compare.models.contours.estimator import SequenceData
from avec_compare.models.contours.ridge_estimator import FilteredRidgeEstimator
from avec_compare.models.contours.smoothing import compute_filter_terms, smooth_exponentially
from avec_compare.workflows.recipes import read_recipe, run_recipe

RIDGE_SETTINGS = {"features": "egemaps", "dim": "arousal", "delay": 3, "postprocess": False}
CCC = Contours.get_metric("ccc")


def fit_estimator(features, targets, c_values):
    """Return the training outputs, the fitted regressor and the selected values of C."""
    estimator = FilteredRidgeEstimator(c_values=c_values, time_constant=1.3)
    inputs = [estimator.build_inputs(matrix.astype(np.float32), None) for matrix in features]
    data = SequenceData(
        dimensions=["arousal"],
        inputs=inputs,
        targets=targets,
        groups=[str(index) for index in range(len(inputs))],
        devel_inputs=[],
        score_devel=None,
        metric=CCC,
        checkpoint_path=None,
    )
    ((regressor, notes),) = estimator.fit(data)
    return list(map(regressor.predict, inputs)), regressor, notes["C"]


def fit_model(ces, **settings):
    model = create_model("ridge", RIDGE_SETTINGS | settings, ces.corpus, FeatureCache())
    return model, model.fit(ces.corpus.part("train"), ces.corpus.part("devel"))


@pytest.mark.parametrize("recording_count", [1, 6])
@pytest.mark.parametrize(("time_constant", "is_slow"), [(4, False), (60, True)])
def test_filter_matches_the_time_constant_of_the_labels(recording_count, time_constant, is_slow):
    inputs = np.random.default_rng(0).normal(size=(recording_count, 6000 // recording_count, 3))
    targets = [smooth_exponentially(rows[:, :1], time_constant) for rows in inputs]
    outputs, regressor, _ = fit_estimator(inputs, targets, [1e-3])
    assert CCC(np.vstack(targets)[:, 0], np.vstack(outputs)[:, 0]) > 0.9
    filter_weights = regressor.temporal_filter.weights
    assert (filter_weights[4:].sum() > filter_weights[:4].sum()) == is_slow


def test_filter_terms_are_independent_of_the_recording_length():
    short, long = (compute_filter_terms(*np.ones((2, steps, 1)), 1.3) for steps in (5, 900))
    np.testing.assert_allclose(short[2], long[450])


def test_stronger_penalties_are_averaged_in_unless_significantly_worse():
    rng = np.random.default_rng(0)
    signal, noise, shared = rng.normal(size=(3, 8, 600, 1))
    targets = [smooth_exponentially(rows, 13) for rows in signal + noise]
    assert fit_estimator(np.dstack([signal, shared]), targets, [1e-7, 1e-5, 1])[2][0] == 1e-7
    confounded = np.dstack(
        [signal + 9 * shared, shared]
    )  # only a light penalty takes the difference
    assert fit_estimator(confounded, targets, [1e-7, 1e-5, 1])[2] == [1]


@pytest.mark.slow
def test_devel_labels_reach_the_regressor_only_in_a_refit(ces):
    train, devel = ces.corpus.part("train"), ces.corpus.part("devel")
    negated = {
        name: Contour(contour.times, -contour.values)
        for name, contour in devel.labels.recordings.items()
    }
    negated_devel = replace(devel, labels=Contours(negated, devel.labels.targets))
    model, predictor = fit_model(ces, refit=True)
    weights = [
        fitted.to_arrays()["arousal/parameters/weights"]
        for fitted in (
            predictor,
            model.fit(train, negated_devel),
            model.refit(predictor, train, negated_devel),
        )
    ]
    np.testing.assert_array_equal(weights[0], weights[1])
    assert np.abs(weights[0] - weights[2]).max() > 0.01


@pytest.mark.slow
def test_shrunk_outputs_of_an_unseen_culture_are_rescaled(ces, monkeypatch):
    monkeypatch.setattr(ridge, "PRIOR_STEP_COUNT", 2)
    model, predictor = fit_model(ces)
    arrays = predictor.to_arrays()
    for key in ("arousal/parameters/weights", "arousal/parameters/bias"):
        arrays[key] = arrays[key] / 4
    weak = model.load_predictor(model.settings, arrays)
    test = ces.corpus.part("test").drop_labels()
    original, shrunk = (
        candidate.adapt(test, model.cache).predict(test, model.cache)
        for candidate in (predictor, weak)
    )
    seen, unseen = (
        shrunk.select([name]).values.std() / original.select([name]).values.std()
        for name in ("Test_DE_01", "Test_HU_01")
    )
    assert seen < 0.6
    assert unseen == pytest.approx(1, abs=0.05)


@pytest.mark.slow
def test_regressor_without_a_filter_predicts_from_the_pooled_speech(ces):
    model, predictor = fit_model(ces)
    arrays = predictor.to_arrays()
    del arrays["arousal/parameters/filter"]
    stored = load_predictor("contours", "ridge", predictor.settings.model_dump(), arrays)
    (rows,) = stored.pipeline.compute_inputs(ces.corpus.take(ces.corpus.items[:1]), model.cache)
    steps = np.arange(len(rows))
    decay = np.exp(-0.1 / 1.3)
    sums = decay ** np.abs(steps - steps[:, None]) @ rows * (1 - decay) / (1 + decay)
    parameters = {name: arrays[f"arousal/parameters/{name}"] for name in ("weights", "bias")}
    expected = sums[:, :-1] / (sums[:, -1:] + 0.005) @ parameters["weights"] + parameters["bias"]
    np.testing.assert_allclose(stored.heads["arousal"].regressor.predict(rows), expected, atol=1e-4)


@pytest.mark.slow
def test_best_recipe_submits_a_run_that_reproduces_its_predictions(ces, small_whisper, tmp_path):
    recipe = read_recipe("ces", Contours, "best")
    reduced_settings = {"features": str(small_whisper), "layer": [1, 2]}
    steps = {"ridge": recipe.steps["ridge"].model_copy(update={"reduced": reduced_settings})}
    bench = ac.Bench.set_up(ces.corpus)
    recipe = recipe.model_copy(update={"steps": steps})
    outcome = run_recipe(bench, recipe, tmp_path / "out", reduced=True)
    (run,) = outcome.runs["ridge"]
    assert outcome.submission
    assert run.targets == ces.corpus.labels.targets
    system = run.record.system
    stored = load_predictor("contours", "ridge", system.settings, run.read_weights(system.weights))
    one_recording = bench.corpus.take(
        item for item in bench.corpus.items if item.name == "Test_HU_01"
    )
    actual = stored.predict(one_recording, bench.cache).values
    expected = run.predictions["test"].select(one_recording.names).values
    np.testing.assert_allclose(actual, expected[: len(actual)], atol=1e-5)
