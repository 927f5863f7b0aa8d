"""Contours are right by default on corpora that are not SEWA: delay, level and times."""

from dataclasses import replace

import numpy as np
import pytest
import soundfile

import avec_compare as ac
from avec_compare.features.cache import FeatureCache
from avec_compare.kinds import Contour, Contours
from avec_compare.models import create_model, load_predictor
from avec_compare.models.contours.delay import delay_outputs
from avec_compare.models.contours.time_grid import LabelGrid
from avec_compare.workflows import synthetic

RIDGE_SETTINGS = {"features": "egemaps", "dim": "arousal"}


def transform_labels(corpus, transform):
    recordings = {name: transform(contour) for name, contour in corpus.labels.recordings.items()}
    return replace(corpus, labels=Contours(recordings, corpus.labels.targets))


def delay_labels(corpus, seconds):
    """Return the corpus with labels that lag the audio by `seconds`."""
    shift = synthetic.LABEL_DELAY_SECONDS - seconds

    def shift_contour(contour):
        times = contour.times[: len(contour.times) - max(round(10 * shift), 0)]
        return Contour(times, contour.interpolate_to(times + shift).values)

    return transform_labels(corpus, shift_contour)


def write_speech(name, arousal, seconds):
    arousal_contour = np.full(round(10 * seconds), arousal)
    waveform = synthetic.Speaker(150, 0.05).synthesize_speech(
        arousal_contour, 0 * arousal_contour, np.random.default_rng(0)
    )
    soundfile.write(name, waveform, 16_000)
    return name


@pytest.mark.parametrize("seconds", [0, 1.4, 5])
@pytest.mark.slow
def test_delay_search_finds_the_label_lag(ces, seconds):
    run = ac.train(delay_labels(ces.corpus, seconds), "ridge", **RIDGE_SETTINGS)
    assert run.record.system.notes["delay"]["arousal"] == pytest.approx(seconds, abs=0.45)
    assert run.devel_score > 0.65


@pytest.mark.parametrize(("options", "lag"), [({"delay": 1}, 10), ({"recipe": "paper"}, 40)])
@pytest.mark.slow
def test_explicit_or_published_delay_is_not_searched(ces, options, lag):
    run = ac.train(ces.corpus, "ridge", **RIDGE_SETTINGS, **options)
    assert run.read_weights(run.record.system.weights)["arousal/lag"] == lag
    assert "delay" not in run.record.system.notes


@pytest.fixture(scope="module")
def ridge(ces, trained):
    return trained(ces, "ridge", "ridge", **RIDGE_SETTINGS)


@pytest.mark.parametrize("seconds", [1, 8])
@pytest.mark.slow
def test_prediction_has_the_file_level_from_its_first_row(ridge, seconds):
    files = [write_speech("excited.wav", 0.6, seconds), write_speech("calm.wav", -0.6, seconds)]
    excited, calm = ac.predict(ridge, files).recordings.values()
    assert (excited.values - calm.values).min() > 0.6


@pytest.mark.slow
def test_new_files_are_standardized_together_only_with_adapt(ridge):
    files = [write_speech("a.wav", 0.6, 5), write_speech("b.wav", 0.5, 5)]
    unadapted, adapted = (ac.predict(ridge, files, adapt=adapt).values for adapt in (False, True))
    assert unadapted.mean() > 0.3 > abs(adapted.mean())


@pytest.mark.slow
def test_only_an_unseen_culture_is_standardized_by_its_own_audio(ces):
    package = ces.copy()
    for path in (package.root / "audio").glob("Test_HU*"):
        soundfile.write(path, 0.2 * soundfile.read(path)[0], 16_000)
    default, unadapted = (
        ac.train(package.corpus, "ridge", **RIDGE_SETTINGS, **options).predictions["test"]
        for options in ({}, {"normalise": "corpus"})
    )
    np.testing.assert_array_equal(
        *(predictions.select(["Test_DE_01"]).values for predictions in (default, unadapted))
    )
    original_level = ac.train(ces.corpus, "ridge", **RIDGE_SETTINGS).predictions["test"]
    levels = [
        np.mean(
            [predictions.recordings[name].values[:200] for name in ("Test_HU_01", "Test_HU_02")]
        )
        for predictions in (original_level, default, unadapted)
    ]
    assert abs(levels[1] - levels[0]) < 0.08 < abs(levels[2] - levels[0])


@pytest.mark.parametrize("model", ["ridge", "boaw-svr"])
@pytest.mark.slow
def test_batch_size_does_not_change_predictions(ces, monkeypatch, model):
    one_batch = ac.train(ces.corpus, model, **RIDGE_SETTINGS, out="whole")
    monkeypatch.setattr("avec_compare.models.contours.pipeline.MAX_BATCH_COLUMNS", 1)
    small_batches = ac.train(ces.corpus, model, **RIDGE_SETTINGS, out="apart")
    for partition, expected in one_batch.predictions.items():
        np.testing.assert_array_equal(small_batches.predictions[partition].values, expected.values)


@pytest.mark.parametrize("recipe", ["fast", "paper"])
@pytest.mark.slow
def test_partner_is_muted_except_under_the_paper_recipe(ces, recipe):
    model = create_model(
        "boaw-svr", RIDGE_SETTINGS | {"recipe": recipe}, ces.corpus, FeatureCache()
    )
    devel = ces.corpus.part("devel")
    predictor = model.fit(ces.corpus.part("train"), devel)
    settings = predictor.settings.model_dump(exclude={"mute_partner"})  # as in format 1
    stored = load_predictor("contours", "boaw-svr", settings, predictor.to_arrays())
    for candidate, has_partner_features in ((predictor, recipe == "paper"), (stored, True)):
        rows = candidate.pipeline.compute_inputs(devel, model.cache)[0]
        assert rows[rows[:, -1] == 0].any() == has_partner_features


@pytest.mark.slow
def test_causal_model_gets_a_shorter_delay(ces):
    run = ac.train(ces.corpus, "cnn", dim="arousal", causal=True, epochs=1)
    assert run.record.system.notes["delay"]["arousal"] == pytest.approx(1, abs=0.45)


def test_delayed_outputs_begin_with_the_latest_known_outputs():
    outputs = np.array([4.0, 8, 12])
    assert delay_outputs(outputs, 0).tolist() == [4, 8, 12]
    assert delay_outputs(outputs, 4).tolist() == [4, 7, 8, 6, 4, 8, 12]
    assert delay_outputs(outputs, 4, lookahead=2).tolist() == [4, 4, 4, 5, 4, 8, 12]


@pytest.mark.parametrize(
    ("step", "start", "digits"),
    [(1 / 30, 0, 3), (1 / 30, 0, 2), (1001 / 30_000, 0, 6), (0.1, 0.05, 2), (0.5, 2.25, 3)],
)
def test_label_grid_does_not_drift_over_hours(step, start, digits):
    label_times = [(start + np.arange(rows) * step).round(digits) for rows in (1, 902, 1801)]
    grid = LabelGrid.from_contours(Contour(times, times[:, None]) for times in label_times)
    times = grid.get_times(step_count=3 * 36_000)
    np.testing.assert_allclose(times, start % step + np.arange(len(times)) * step, atol=2e-6)
    assert times[-1] >= 3 * 3600 - step / 2


@pytest.mark.slow
def test_predictions_follow_labels_that_start_half_a_step_late(ces):
    offset_corpus = transform_labels(
        ces.corpus, lambda contour: Contour(contour.times + 0.05, contour.values)
    )
    run = ac.train(offset_corpus, "ridge", **RIDGE_SETTINGS)
    (contour,) = ac.predict(run, [write_speech("new.wav", 0, 2)]).recordings.values()
    assert contour.times[:3].tolist() == [0.05, 0.15, 0.25]


@pytest.mark.parametrize("row", [[0], [77]])
@pytest.mark.slow
def test_one_label_row_per_recording_suffices_to_train(ces, row):
    one_row_corpus = transform_labels(
        ces.corpus, lambda contour: Contour(contour.times[row], contour.values[row])
    )
    assert np.isfinite(
        ac.train(one_row_corpus, "ridge", **RIDGE_SETTINGS).predictions["test"].values
    ).all()


@pytest.mark.slow
def test_unrated_spans_are_excluded_from_training(ces):
    def remove_ratings(contour):
        return Contour(
            contour.times, np.where(contour.times[:, None] % 10 < 3, np.nan, contour.values)
        )

    assert (
        ac.train(
            transform_labels(ces.corpus, remove_ratings), "ridge", **RIDGE_SETTINGS
        ).devel_score
        > 0.7
    )


@pytest.mark.slow
def test_selection_minimizes_an_error_metric(ces, ridge):
    run = ac.train(ces.corpus, "ridge", metric="rmse", **RIDGE_SETTINGS)
    assert run.record.system.notes["delay"]["arousal"] == pytest.approx(
        synthetic.LABEL_DELAY_SECONDS, abs=0.45
    )
    assert run.devel_score <= ridge.predictions["devel"].score(
        ridge.labels, run.kind.get_metric("rmse")
    )
