"""Pooling several corpora for training or testing."""

import itertools
import shutil

import numpy as np
from assertions import raises_input_error
from corpus_builders import (
    build_corpus,
    make_speaker_rows,
    write_table,
)
from scenarios import list_folds

import avec_compare as ac
from avec_compare.corpus.protocol import prepare_corpus
from avec_compare.corpus.validation import find_overlaps


def test_pooled_options_apply_only_to_corpora_with_their_columns():
    build_corpus(
        "utt,n_a,n_b", [("1.wav", 2, 1), ("2.wav", 0, 3)], "x", columns={"file": "utt"}, votes="n_*"
    )
    build_corpus("file,label", [("1.wav", "a")], "y")
    corpus = ac.load_corpus(["x", "y"], columns={"file": "utt"}, votes="n_*")
    np.testing.assert_allclose(corpus.soft_labels.values, [[2 / 3, 1 / 3], [0, 1], [1, 0]])


def test_pooled_corpora_keep_their_names_speakers_and_partitions():
    build_corpus("file,label,speaker", make_speaker_rows(classes="ab"), "x")
    partitioned_rows = [
        (*row, "train" if i > 3 else "test")
        for i, row in enumerate(make_speaker_rows(classes="Bc"))
    ]
    build_corpus("file,label,speaker,partition", partitioned_rows, "y")
    corpus = prepare_corpus(ac.load_corpus(["x", "y"]))
    assert (corpus.labels.targets, len(set(corpus.speakers.values()))) == (("a", "b", "c"), 20)
    parts = {(item.domain, item.partition) for item in corpus.items}
    assert parts == set(itertools.product("xy", ["train", "devel", "test"]))
    assert {i.speaker for i in corpus.part("test").items if i.domain == "y"} == {
        "y/s0",
        "y/s1",
    }
    folds = list_folds(corpus.part("train", "devel"), "corpus")
    assert [{item.domain for item in fold.part("test").items} for fold in folds] == [
        {"x"},
        {"y"},
    ]


def test_held_out_corpus_keeps_only_shared_classes():
    for directory, classes in (("x", "ab"), ("y", "bc"), ("z", "de")):
        build_corpus("file,label,speaker", make_speaker_rows(5, classes), directory)
    test = prepare_corpus(ac.load_corpus("x", test="y")).part("test")
    assert (set(test.subsets.values()), test.labels.class_counts.tolist()) == ({"y"}, [0, 5])
    assert len(test.items) == 5
    with raises_input_error("z has d, e; training has a, b"):
        ac.load_corpus("x", test="z")


def test_pooling_rejects_overlap_and_similar_class_names():
    build_corpus("file,label,speaker", make_speaker_rows(5, ["angry", "sad"]), "old/x")
    shutil.copytree("old/x", "new/x")
    with raises_input_error("given twice"):
        ac.load_corpus(["old/x", "old/../old/x"])
    corpus = ac.load_corpus("old/x", test="new/x")
    assert {item.domain for item in corpus.items} == {"x-old", "x-new"}
    with raises_input_error("identical audio"):
        prepare_corpus(corpus)
    assert not list(find_overlaps(prepare_corpus(ac.load_corpus(["old/x", "new/x"])).items))
    build_corpus("file,label,speaker", make_speaker_rows(5, ["anger", "sad"]), "y")
    with raises_input_error("--map anger=angry"):
        ac.load_corpus(["old/x", "y"])
    for name, rows in (
        ("one", make_speaker_rows(5, ["anger"])),
        ("two", make_speaker_rows(5, ["sad"])),
    ):
        write_table(f"y/{name}.csv", "file,label,speaker", rows)
    with raises_input_error("share the speakers"):
        prepare_corpus(
            ac.load_corpus(
                "y/one.csv", test="y/two.csv", map={"sad": "anger"}, speaker_ids="shared"
            )
        )
