"""Selecting C and adaptation by cross-validation, on features with an offset for each speaker."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import avec_compare as ac
from avec_compare.corpus.corpus import Corpus, Item
from avec_compare.corpus.groups import assign_groups
from avec_compare.corpus.manifest import Manifest
from avec_compare.features.cache import FeatureCache
from avec_compare.kinds import ClassScores, ClipValues
from avec_compare.models import create_model, load_predictor

SPEAKERS = np.repeat(np.arange(30), 24)
NAMES = tuple(f"c{number}" for number in range(len(SPEAKERS)))
MIXED_CLASSES = np.arange(len(NAMES)) % 3
ONE_CLASS_PER_SPEAKER = SPEAKERS % 3
PARTITIONS = ("train", "train", "train", "devel", "test")
MODELS = ["whisper", "compare-svm", "ridge", "svr"]
CACHE = FeatureCache(1)


def create_corpus(model, class_indices, offset=2.0, speaker_partitions=PARTITIONS):
    """Write features that follow `class_indices`, and return their corpus."""
    rng = np.random.default_rng(0)
    features = rng.normal(size=(len(NAMES), 5)) + offset * rng.normal(size=(30, 5))[SPEAKERS]
    features[:, :3] += 3 * np.eye(3)[class_indices]
    pd.DataFrame(features, pd.Index(NAMES, name="file"), [*"abcde"]).to_csv("features.csv")
    parts = [PARTITIONS[speaker % 5] for speaker in SPEAKERS]
    items = tuple(
        Item(name, partition=part, speaker=f"s{speaker}" if part in speaker_partitions else None)
        for name, part, speaker in zip(NAMES, parts, SPEAKERS, strict=True)
    )
    labels = ClassScores(NAMES, ("x", "y", "z"), class_indices)
    if model in ("ridge", "svr"):
        labels = ClipValues(NAMES, ("x", "y"), 1.0 * labels.scores[:, :2])
    return assign_groups(Corpus(Manifest.model_construct(root=Path(), metric=""), items, labels))


def prepare_model(model_name, corpus, **settings):
    """Return the untrained model on the table that `create_corpus` wrote."""
    settings["features"] = str(Path("features.csv").resolve())
    model = create_model(model_name, settings, corpus, CACHE)
    model.extract_features(corpus, corpus.part("train"))
    return model


def train_and_reload(model_name, corpus, **settings):
    """Return the refitted predictor as it is loaded from a run, and its notes."""
    model = prepare_model(model_name, corpus, **settings)
    parts = corpus.part("train"), corpus.part("devel")
    predictor = model.refit(model.fit(*parts), *parts)
    stored_settings = predictor.settings.model_dump()
    loaded = load_predictor(
        corpus.kind.type_name, model_name, stored_settings, predictor.to_arrays()
    )
    return loaded, predictor.notes


def adapt_and_predict(predictor, test):
    return predictor.adapt(test.drop_labels(), CACHE).predict(test.drop_labels(), CACHE)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.slow
def test_adapt_auto_adapts_when_speakers_have_offsets(model):
    corpus = create_corpus(model, MIXED_CLASSES)
    (unadapted, _), (auto, notes) = (
        train_and_reload(model, corpus, adapt=adapt) for adapt in (False, "auto")
    )
    test = corpus.part("test")
    assert auto.settings.adapt is True and notes["adapt"] == "yes"
    assert (
        test.score_predictions(adapt_and_predict(auto, test))
        > test.score_predictions(adapt_and_predict(unadapted, test)) + 0.05
    )


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    ("class_indices", "offset", "speaker_partitions"),
    [
        (ONE_CLASS_PER_SPEAKER, 0.5, PARTITIONS),
        (MIXED_CLASSES, 0, PARTITIONS),
        (MIXED_CLASSES, 2, ()),
    ],
    ids=["one class each", "nothing to gain", "no speakers"],
)
@pytest.mark.slow
def test_adapt_auto_does_not_adapt_without_a_gain(model, class_indices, offset, speaker_partitions):
    auto, _ = train_and_reload(
        model, create_corpus(model, class_indices, offset, speaker_partitions), adapt="auto"
    )
    assert auto.settings.adapt is False and auto.unadapted is None


def test_adapt_auto_counts_a_lower_rmse_as_a_gain():
    corpus = create_corpus("ridge", MIXED_CLASSES)
    corpus = replace(corpus, manifest=corpus.manifest.model_copy(update={"metric": "rmse"}))
    assert train_and_reload("ridge", corpus, adapt="auto")[1]["adapt"] == "yes"


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.slow
def test_clip_outside_adapted_groups_gets_the_unadapted_prediction(model):
    corpus = create_corpus(model, MIXED_CLASSES)
    (unadapted, _), (adapted, _) = (
        train_and_reload(model, corpus, adapt=adapt) for adapt in (False, True)
    )
    items = corpus.part("test").items
    small_group, without_speaker = items[:5], [replace(item, speaker=None) for item in items[24:48]]
    test = corpus.take([*small_group, *without_speaker, *items[48:72]]).drop_labels()
    expected = unadapted.predict(test, CACHE).values
    np.testing.assert_allclose(adapted.predict(test, CACHE).values, expected, atol=1e-5)
    actual = adapt_and_predict(adapted, test).values
    np.testing.assert_allclose(actual[:29], expected[:29], atol=1e-5)
    assert np.abs(actual[29:] - expected[29:]).mean() > 0.02
    as_one_group = adapted.predict(test.take(without_speaker), CACHE, adapt=True).values
    as_named_speaker = adapt_and_predict(adapted, corpus.take(items[24:48])).values
    np.testing.assert_allclose(as_one_group, as_named_speaker, atol=1e-5)


@pytest.mark.parametrize("model", ["whisper", "ridge"])
def test_devel_labels_do_not_reach_the_head_that_predicts_devel(model):
    weights = []
    for shift in (0, 1):
        corpus = create_corpus(model, MIXED_CLASSES)
        train, devel = corpus.part("train"), corpus.part("devel")
        shuffled_labels = devel.labels.with_values(np.roll(devel.labels.values, shift, axis=0))
        untrained = prepare_model(model, corpus, complexity=1e-3)
        weights.append(untrained.fit(train, replace(devel, labels=shuffled_labels)).head.weights)
    np.testing.assert_array_equal(*weights)


@pytest.mark.parametrize(("recipe", "low", "high"), [("fast", 0.65, 0.85), ("paper", 0, 0.1)])
def test_fast_recipe_also_validates_on_training_speakers(recipe, low, high):
    corpus = create_corpus("whisper", MIXED_CLASSES, offset=0)
    train, devel = corpus.part("train"), corpus.part("devel")
    shuffled_labels = devel.labels.with_values(np.roll(devel.labels.values, 1, axis=0))
    untrained = prepare_model("whisper", corpus, complexity=1e-3, recipe=recipe)
    (tried,) = untrained.fit(train, replace(devel, labels=shuffled_labels)).notes["tried"]
    assert low <= tried["UAR"] <= high


def test_svm_selection_ignores_an_isolated_peak():
    corpus = create_corpus("compare-svm", MIXED_CLASSES)
    candidates = [
        ClassScores(
            NAMES,
            corpus.labels.targets,
            (MIXED_CLASSES + (np.arange(len(NAMES)) >= correct_count)) % 3,
        )
        for correct_count in (300, 510, 300, 490, 500, 490)
    ]
    assert np.argmax(prepare_model("compare-svm", corpus).rank_candidates(candidates, corpus)) == 4


def test_ridge_selection_prefers_lower_log_loss_when_predictions_are_equal():
    corpus = create_corpus("whisper", MIXED_CLASSES)
    gold = corpus.labels
    candidates = [
        gold.with_values(gold.values * confidence + (1 - confidence) / 3)
        for confidence in (0.2, 0.9, 0.5)
    ]
    assert np.argmax(prepare_model("whisper", corpus).rank_candidates(candidates, corpus)) == 1


def test_invalid_adapt_value_is_rejected():
    with pytest.raises(ac.InputError, match="adapt should be true, false or auto, not 'often'"):
        prepare_model("whisper", create_corpus("whisper", MIXED_CLASSES), adapt="often")
