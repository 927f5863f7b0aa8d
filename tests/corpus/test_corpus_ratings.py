"""Combining votes and ratings into gold labels, and inter-rater agreement."""

import itertools
from statistics import multimode

import numpy as np
import pytest
from corpus_builders import (
    build_contour_corpus,
    build_corpus,
)

import avec_compare as ac
from avec_compare.corpus import checking
from avec_compare.corpus.protocol import prepare_corpus
from avec_compare.evaluation.metrics import METRICS

VOTES = {"1.wav": "aab", "2.wav": "cba", "3.wav": "bb", "4.wav": "cac"}


@pytest.mark.parametrize("form", ["columns", "rows", "counts"])
def test_votes_give_soft_labels_and_majority_in_any_layout(form):
    header, rows, options = {
        "columns": ("file,r1,r2,r3", [(n, *v) for n, v in VOTES.items()], {"raters": "r*"}),
        "rows": ("file,annotator,label", [(n, *x) for n in VOTES for x in enumerate(VOTES[n])], {}),
        "counts": (
            "file,n_c,n_b,n_a",
            [(n, *map(v.count, "cba")) for n, v in VOTES.items()],
            {"votes": "n_*"},
        ),
    }[form]
    corpus = build_corpus(header, rows, **options)
    majority = {"1.wav": "a", "3.wav": "b", "4.wav": "c"}
    assert majority.items() < corpus.labels.labels.items()
    assert corpus.unscored_names == {"2.wav"}
    soft_labels = [[v.count(label) / len(v) for label in "abc"] for v in VOTES.values()]
    np.testing.assert_allclose(corpus.soft_labels.with_targets("abc").values, soft_labels)
    (agreement,) = corpus.ratings[0].measure_agreement(METRICS["accuracy"])
    assert agreement.alpha == pytest.approx(compute_alpha(VOTES.values(), lambda x, y: x != y))
    vote_pairs = [(vote, v[:i] + v[i + 1 :]) for v in VOTES.values() for i, vote in enumerate(v)]
    hits = [
        [vote] == multimode(other_votes)
        for vote, other_votes in vote_pairs
        if len(multimode(other_votes)) == 1
    ]
    assert agreement.ceiling == pytest.approx(np.mean(hits))
    majority_corpus = ac.load_corpus("c", combine="majority", **options)
    assert majority_corpus.soft_labels is None
    assert (majority_corpus.labels.labels, majority_corpus.excluded_names) == (majority, {"2.wav"})
    assert not majority_corpus.unscored_names
    assert f"{agreement.alpha:.3f}" in checking.check(corpus).agreement[0]


def compute_alpha(units, distance):
    """Return Krippendorff's alpha, computed directly from its definition."""
    all_values = [value for unit in units for value in unit]
    within = sum(distance(*p) / (len(u) - 1) for u in units for p in itertools.permutations(u, 2))
    between = sum(distance(*pair) for pair in itertools.permutations(all_values, 2))
    return 1 - within * (len(all_values) - 1) / between


@pytest.fixture
def ratings():
    """Ratings of shape (20, 3), by two reliable raters and one random rater."""
    rng = np.random.default_rng(0)
    return (rng.normal(size=(20, 1)) * [1, 1, 0] + rng.normal(size=(20, 3)) * [0.2, 0.3, 1]).round(
        3
    )


def compute_ewe(ratings, training_rows=slice(None)):
    """Return the EWE of `ratings` (rows, raters), with weights from `training_rows`."""
    rating_rows = ratings[training_rows]
    weights = np.array(
        [np.corrcoef(rater, rating_rows.mean(axis=1))[0, 1] for rater in rating_rows.T]
    ).clip(0)
    return ratings @ weights / weights.sum()


@pytest.mark.parametrize("form", ["columns", "rows"])
def test_ewe_weights_exclude_the_test_partition(ratings, form):
    clips = [(f"{i:02}.wav", f"s{i // 2}") for i in range(20)]
    if form == "columns":
        header, options = "file,speaker,joy_1,joy_2,joy_3", {"raters": "joy_*"}
        rows = [(*clip, *rating_rows) for clip, rating_rows in zip(clips, ratings, strict=True)]
    else:
        header, options = "file,speaker,rater,joy", {}
        rows = [(*clips[i], rater, value) for (i, rater), value in np.ndenumerate(ratings)]
    corpus = build_corpus(header, rows, values=["joy"], **options)
    np.testing.assert_allclose(corpus.labels.values[:, 0], ratings.mean(axis=1))
    (agreement,) = corpus.ratings[0].measure_agreement(METRICS["pcc"])
    other_means = (ratings.sum(axis=1, keepdims=True) - ratings) / 2
    assert agreement.ceiling == pytest.approx(
        np.corrcoef(ratings.ravel(), other_means.ravel())[0, 1]
    )
    assert agreement.alpha == pytest.approx(compute_alpha(ratings, lambda x, y: (x - y) ** 2))
    corpus = prepare_corpus(ac.load_corpus("c", values=["joy"], combine="ewe", **options))
    training_rows = [item.partition != "test" for item in corpus.items]
    np.testing.assert_allclose(corpus.labels.values[:, 0], compute_ewe(ratings, training_rows))


@pytest.mark.parametrize("form", ["columns", "rows"])
def test_contour_raters_are_combined_by_ewe(ratings, form):
    table = {
        "columns": (
            "n,time,x,y,z,sd",
            [(i + 50, i / 10, *rating_rows, 9) for i, rating_rows in enumerate(ratings)],
        ),
        "rows": ("time,rater,value", [(i / 10, r, x) for (i, r), x in np.ndenumerate(ratings)]),
    }[form]
    corpus = build_contour_corpus({"labels/arousal/a.csv": table}, combine="ewe")
    np.testing.assert_allclose(corpus.labels.values[:, 0], compute_ewe(ratings))


def test_contour_mean_ignores_missing_ratings():
    rows = [(i / 10, 1, 3 if i > 5 else "") for i in range(10)]
    corpus = build_contour_corpus({"labels/arousal/a.csv": ("time,a,b", rows)})
    assert corpus.labels.values[:, 0].tolist() == [1] * 6 + [2] * 4


def test_single_row_contour_and_empty_test_contour_are_read():
    files = {
        "labels/arousal/train_1.csv": ("time,value", [(0, 1)]),
        "labels/arousal/test_1.csv": ("time,value", [(0, ""), (1, "")]),
    }
    manifest = 'labels = "labels/{dimension}/{name}"\npattern = "(?P<partition>[a-z]+)_1"'
    corpus = build_contour_corpus(files, manifest)
    assert (corpus.names, corpus.labels.names) == (("test_1", "train_1"), ("train_1",))
    assert not ac.check(corpus).errors
