"""Inferring a corpus's layout from its directories and metadata tables."""

from itertools import product
from pathlib import Path

import pytest
from assertions import raises_input_error
from packages import write_lines

import avec_compare as ac

CLASSES = ("calm", "tense")


def write_audio(*paths):
    """Create placeholders, since loading a corpus opens no audio."""
    for path in paths:
        write_lines(Path("corpus", path))


def get_partitions(corpus):
    return {item.name.split("/")[0]: item.partition for item in corpus.items}


@pytest.mark.parametrize("has_table", [False, True])
@pytest.mark.parametrize(
    "expected",
    [
        {"train": "train", "eval": "test"},
        {"train": "train", "eval": "devel", "test": "test"},
        {"Train_set": "train", "dev-clean": "devel"},
    ],
)
def test_partition_directories_give_partitions(expected, has_table):
    rows = [(f"{part}/{label}/1.wav", label) for part, label in product(expected, CLASSES)]
    write_audio(*(path for path, _ in rows))
    if has_table:
        write_lines(Path("corpus/labels.csv"), "file,label", *map(",".join, rows))
    assert get_partitions(ac.load_corpus("corpus")) == expected


@pytest.mark.parametrize("directory", ["holdout", "extra", "train_dev"])
def test_directory_without_a_role_beside_partitions_is_refused(directory):
    write_audio(*(f"{d}/{label}/1.wav" for d, label in product(["train", directory], CLASSES)))
    with raises_input_error(f"{directory}/calm/1.wav.*--column partition="):
        ac.load_corpus("corpus")
    corpus = ac.load_corpus("corpus", columns={"partition": ""})
    assert set(get_partitions(corpus).values()) == {None}


@pytest.mark.parametrize(
    "directories",
    [
        ("train_data", "test_data"),
        ("speaker1", "speaker2"),
        ("fold1", "fold2"),
        ("calm", "tense", "holdout/calm"),
    ],
)
def test_directories_with_another_role_are_not_classes(directories):
    write_audio(*(f"{directory}/1.wav" for directory in directories))
    with raises_input_error("not laid out like"):
        ac.load_corpus("corpus")


def test_directories_named_after_speakers_are_not_partitions():
    write_audio("Dev/1.wav", "Val/1.wav", "Ann/1.wav")
    rows = (f"{name}/1.wav,calm,{name}" for name in ("Dev", "Val", "Ann"))
    write_lines(Path("corpus/labels.csv"), "file,label,speaker", *rows)
    assert set(get_partitions(ac.load_corpus("corpus")).values()) == {None}


@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize("directories", [("speaker1", "speaker2"), ("ann", "bob")])
def test_metadata_labels_win_over_directory_names(directories, is_nested):
    expected = {f"{d}/{label}.wav": label for d, label in product(directories, CLASSES)}
    write_audio(*expected)
    for directory in directories if is_nested else ():
        rows = (f"{label}.wav,{label}" for label in CLASSES)
        write_lines(Path("corpus", directory, "metadata.csv"), "file_name,label", *rows)
    if not is_nested:
        write_lines(
            Path("corpus/metadata.csv"), "file_name,label", *map(",".join, expected.items())
        )
    corpus = ac.load_corpus("corpus")
    assert corpus.labels.labels == expected
    assert set(corpus.speakers.values()) == {d for d in directories if d.startswith("speaker")}


def test_metadata_of_the_test_directory_needs_no_labels():
    write_audio("train/1.wav", "train/2.wav", "test/1.wav")
    write_lines(Path("corpus/train/metadata.csv"), "file_name,arousal", "1.wav,0.5", "2.wav,0.1")
    write_lines(Path("corpus/test/metadata.csv"), "file_name,text", "1.wav,hello")
    corpus = ac.load_corpus("corpus", values=["arousal"])
    assert get_partitions(corpus) == {"train": "train", "test": "test"}
    assert corpus.labels.names == ("train/1.wav", "train/2.wav")


def test_metadata_without_labels_adds_columns_to_class_directories():
    write_audio("calm/1.wav", "tense/1.wav")
    write_lines(
        Path("corpus/metadata.csv"), "file_name,speaker", "calm/1.wav,ann", "tense/1.wav,bob"
    )
    corpus = ac.load_corpus("corpus")
    assert (corpus.labels.targets, set(corpus.speakers.values())) == (CLASSES, {"ann", "bob"})


@pytest.mark.parametrize("table_name", ["labels.csv", "annotations.tsv", "metadata.jsonl"])
def test_directories_with_other_label_tables_are_not_classes(table_name):
    for directory in ("ann", "bob"):
        write_audio(f"{directory}/1.wav")
        write_lines(Path("corpus", directory, table_name), "file,label", "1.wav,calm")
    with raises_input_error("not laid out like"):
        ac.load_corpus("corpus")


@pytest.mark.parametrize("data", ["corpus", "corpus/crema/AudioWAV"])
def test_corpus_one_level_away_is_suggested(data):
    write_audio("crema/AudioWAV/1001_DFA_ANG_XX.wav")
    with raises_input_error(r"Did you mean \S*corpus/crema\?"):
        ac.load_corpus(data)


@pytest.mark.parametrize("directory", ["", "Actor_{}/", "Actor {}/"])
def test_banglaser_is_not_read_with_the_codes_of_ravdess(directory):
    fields = product(("01", "05"), ("01", "03"), ("01", "02"))
    write_audio(*(f"{directory.format(a)}03-01-{e}-01-{s}-01-{a}.wav" for e, s, a in fields))
    with raises_input_error("not laid out like"):
        ac.load_corpus("corpus")


def test_tables_in_one_directory_have_distinct_names():
    paths = [
        write_lines(
            Path("corpus", f"{stem}.csv"), "file,label", f"{stem}1.wav,calm", f"{stem}2.wav,tense"
        )
        for stem in ("labels", "noisy")
    ]
    assert [ac.load_corpus(path).manifest.name for path in paths] == ["corpus", "corpus-noisy"]
    assert {item.domain for item in ac.load_corpus(paths).items} == {"corpus", "corpus-noisy"}
