"""Training clip models from audio: augmentation, adaptation and unusual labels."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile

import avec_compare as ac
from avec_compare.features.union import FeatureUnion

pytestmark = pytest.mark.slow

CLASSES = ("angry", "happy", "neutral", "sad")


def test_only_training_audio_is_augmented(atypical, monkeypatch):
    fill_cache = FeatureUnion.prepare
    extracted_items = set()

    def record_items(self, corpus):
        extracted_items.update(corpus.items)
        fill_cache(self, corpus)

    monkeypatch.setattr(FeatureUnion, FeatureUnion.prepare.__name__, record_items)
    ac.train(atypical.corpus, features="is09", speed=[0.9, 1.1], augment="gain", jobs=1)
    copies = {(item.partition, item.perturbation) for item in extracted_items if item.perturbation}
    assert copies == {("train", "speed=0.9"), ("train", "speed=1.1"), ("train", "gain")}


def test_adaptation_compensates_a_gain_change_and_predict_reproduces_it(atypical):
    package = atypical.copy()
    for path in (package.root / "wav").glob("test_*"):
        soundfile.write(path, 4 * soundfile.read(path)[0], 16_000)
    unadapted, adapted = (
        ac.train(package.corpus, features="egemaps", adapt=adapt) for adapt in (False, True)
    )
    assert (
        ac.score(adapted, package.answers).value > ac.score(unadapted, package.answers).value + 0.15
    )
    reloaded = ac.predict(adapted.directory, [package.root / "wav" / "test_0005.wav"])
    np.testing.assert_allclose(
        reloaded.scores, adapted.predictions["test"].select(["test_0005.wav"]).scores, atol=1e-5
    )


def test_rare_and_absent_classes_are_reported_and_handled(atypical, caplog):
    corpus = atypical.corpus
    labels = corpus.labels.labels
    train = {
        label: [item for item in corpus.part("train").items if labels[item.name] == label]
        for label in CLASSES
    }
    devel = [item for item in corpus.part("devel").items if labels[item.name] != "angry"]
    run = ac.train(corpus.take([*train["neutral"], *train["angry"], train["happy"][0], *devel]))
    assert "sad: 0 training clips" in caplog.text
    assert "happy: 1 training clips" in caplog.text
    assert "sad" not in run.predictions["devel"].labels.values()
    assert set(ac.score(run).recalls) == {"happy", "neutral", "sad"}


def test_test_labels_do_not_affect_the_fitted_state_or_predictions(atypical, svm):
    corpus = atypical.corpus
    altered_labels = corpus.labels.labels | dict.fromkeys(corpus.part("test").names, "sad")
    run = ac.train(
        replace(corpus, labels=ac.ClassScores.from_labels(altered_labels, CLASSES)), out=Path("run")
    )
    assert run.record.system.weights == svm.record.system.weights  # a hash of the fitted state
    np.testing.assert_array_equal(run.predictions["test"].scores, svm.predictions["test"].scores)
