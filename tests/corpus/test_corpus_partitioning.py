"""Splitting a corpus into partitions and folds."""

from dataclasses import replace
from pathlib import Path

import pytest
import soundfile
from assertions import raises_input_error
from corpus_builders import build_corpus, get_partitions, make_speaker_rows, write_noise
from scenarios import list_folds

import avec_compare as ac
from avec_compare.corpus import splits
from avec_compare.corpus.protocol import prepare_corpus
from avec_compare.corpus.validation import find_copies, find_overlaps
from avec_compare.evaluation.folds import assign_folds


def test_speakers_without_copies_are_partitioned_by_name():
    corpus = prepare_corpus(build_corpus("file,label,speaker", make_speaker_rows()))
    folds = assign_folds([item.speaker for item in corpus.items], 5)
    order = ["train", "train", "train", "devel", "test"]
    assert [*get_partitions(corpus).values()] == [order[fold] for fold in folds]


@pytest.mark.parametrize("header", ["file,label,speaker", "file,label,remark"])
def test_copies_stay_together_in_partitions_and_folds(header):
    rows = make_speaker_rows(8)
    for name, _, _ in rows:
        write_noise(f"c/{name}", name)
        write_noise(f"c/copy_{Path(name).stem}.flac", name)
        soundfile.write(f"c/copy_{Path(name).stem}.flac", *soundfile.read(f"c/{name}"))
    copies = [
        (f"copy_{Path(name).stem}.flac", label, f"{speaker}b") for name, label, speaker in rows
    ]
    corpus = prepare_corpus(build_corpus(header, rows + copies))
    assert len(find_copies(corpus.items)) == len(rows)
    folds = list_folds(corpus, "4") if corpus.speakers else []
    assert not [
        error for split_corpus in (corpus, *folds) for error in find_overlaps(split_corpus.items)
    ]


@pytest.mark.slow
def test_split_is_independent_of_names_and_row_and_class_order():
    partition_lists = []
    for directory, step in (("c", 1), ("d", -1)):
        rows = [
            (f"{i}.wav", row[1])
            for i, row in zip(range(30)[::step], make_speaker_rows(15), strict=True)
        ]
        for seed, (name, _) in enumerate(rows):
            write_noise(f"{directory}/{name}", seed)
        corpus = build_corpus("file,label", rows[::step], directory, classes=["a", "b"][::step])
        prepared = prepare_corpus(corpus)
        assert get_partitions(prepare_corpus(corpus)) == get_partitions(prepared)
        sorted_items = splits.sort_by_content(prepared).items
        partition_lists.append(
            [*{item.audio_hash: item.partition for item in sorted_items}.items()]
        )
    assert partition_lists[0] == partition_lists[1]


@pytest.mark.parametrize("leak", ["speaker", "audio"])
def test_overlap_with_test_is_rejected_unless_allowed(leak):
    rows = [
        (*row, ["train", "devel", "test"][i // 2]) for i, row in enumerate(make_speaker_rows(3))
    ]
    for name in ("0a.wav", "x.wav"):
        write_noise(f"c/{name}", 0 if leak == "audio" else name)
    rows.append(("x.wav", "a", "s0" if leak == "speaker" else "s2", "test"))
    corpus = build_corpus("file,label,speaker,partition", rows)
    (error,) = ac.check(corpus).errors
    with raises_input_error("--allow-overlap") as error_info:
        prepare_corpus(corpus)
    assert error in str(error_info.value)
    assert get_partitions(prepare_corpus(corpus, allow_overlap=True)) == get_partitions(corpus)


def test_fold_column_defines_the_folds():
    rows = [(*row, int(row[2][1]) % 3, row[1]) for row in make_speaker_rows(6)]
    corpus = build_corpus("file,label,speaker,Fold,take", rows)
    folds = list_folds(prepare_corpus(corpus, cv="fold"), "fold")
    assert [{i.columns["Fold"] for i in f.part("test").items} for f in folds] == [
        {"0"},
        {"1"},
        {"2"},
    ]
    corpus_with_folds = replace(corpus, manifest=corpus.manifest.copy_with(folds="Fold"))
    assert [get_partitions(f) for f in list_folds(corpus_with_folds, "3")] == [
        get_partitions(f) for f in list_folds(corpus, "fold")
    ]
    with raises_input_error("fold a and fold b share the speakers"):
        prepare_corpus(corpus, cv="take")
    with raises_input_error(r"\(Fold, take\)"):
        prepare_corpus(corpus, cv="session")
