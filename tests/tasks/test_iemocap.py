"""IEMOCAP: its default classes, session folds and ratings."""

import numpy as np
import packages
import pytest
from scenarios import list_folds

import avec_compare as ac


@pytest.fixture(scope="module")
def iemocap_root(clips, tmp_path_factory):
    return packages.write_iemocap(tmp_path_factory.mktemp("turns"), packages.read_clips(clips)).root


def test_iemocap_defaults_to_four_classes_with_excited_as_happy(iemocap_root):
    corpus = ac.load_corpus(iemocap_root)
    assert corpus.labels.targets == ("angry", "happy", "neutral", "sad")
    assert (len(corpus.items), corpus.labels.labels["Ses01F_script01_1_M005.wav"]) == (78, "happy")


@pytest.mark.slow
@pytest.mark.parametrize("cv", ["session", "5"])
def test_iemocap_folds_are_its_five_sessions(iemocap_root, cv):
    folds = list_folds(ac.load_corpus(iemocap_root), cv)
    test_speakers = [sorted(set(fold.part("test").speakers.values())) for fold in folds]
    assert test_speakers == [[f"Ses0{session}F", f"Ses0{session}M"] for session in range(1, 6)]


def test_iemocap_accepts_codes_in_classes_and_map(iemocap_root):
    selected = ac.load_corpus(iemocap_root, classes=["hap", "exc"])
    assert selected.labels.class_counts.tolist() == [18, 2]
    mapped = ac.load_corpus(iemocap_root, map={"fru": "ang"})
    assert mapped.labels.class_counts.tolist() == [21, 20, 18, 20]


@pytest.mark.parametrize("task", [None, "iemocap"])
def test_iemocap_values_are_read_for_all_turns(iemocap_root, clips, task):
    ratings = ac.load_corpus(iemocap_root, task, values="valence,activation,dominance").labels
    assert ratings.values.shape == (80, 3)
    first_clip = packages.read_clips(clips)[0]
    first_ratings = ratings.select(["Ses01F_script01_1_M000.wav"]).values[0]
    np.testing.assert_allclose(first_ratings, [3 + first_clip.valence, 3 + first_clip.arousal, 3])
