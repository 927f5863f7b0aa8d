"""Reading and checking a user's corpus: paths, columns, classes and times."""

import itertools
from pathlib import Path

import audformat
import numpy as np
import pandas as pd
import pytest
from assertions import raises_input_error
from corpus_builders import (
    build_contour_corpus,
    build_corpus,
    get_partitions,
    make_speaker_rows,
    write_noise,
    write_table,
)

import avec_compare as ac
from avec_compare.corpus.protocol import prepare_corpus
from avec_compare.corpus.speaker_tables import add_speakers


@pytest.mark.parametrize("path", ["../d/1.wav", "..\\d\\1.wav", "{}/d/1.wav"])
def test_existing_path_is_used_and_missing_path_is_not_substituted(path):
    write_noise("c/1.wav")
    write_noise("d/1.wav")
    write_table("c/labels.csv", "file,label", [(path.format(Path.cwd()), "a")])
    assert ac.load_corpus("c").items[0].audio.samefile("d/1.wav")
    Path("d/1.wav").unlink()
    with raises_input_error("line 2: no audio"):
        ac.load_corpus("c")


def test_leading_directories_may_differ_only_for_the_whole_table():
    for name in ("wav/1.wav", "wav/2.wav"):
        write_noise(f"c/{name}")
    for prefix in ("", "/old/disk/wav/", "WAV/"):
        write_table("c/labels.csv", "file,label", [(f"{prefix}1", "a"), (f"{prefix}2.wav", "b")])
        assert ac.load_corpus("c").names == ("wav/1.wav", "wav/2.wav")
    for rows in (["wav/1.wav", "2.wav"], ["x/wav/1.wav", "y/wav/1.wav"]):
        write_table("c/labels.csv", "file,label", [(row, "a") for row in rows])
        with raises_input_error("no audio"):
            ac.load_corpus("c")


def test_roles_follow_precedence_and_ties_need_an_override():
    rows = [("1.wav", 7, "a", "anna", "day1", "f"), ("2.wav", 8, "b", "ben", "day1", "m")]
    corpus = build_corpus("path,id,emotion,participant,group,sex", rows)
    assert corpus.roles == {"file": "path", "speaker": "participant", "label": "emotion"}
    assert corpus.items[0].columns == {"id": "7", "group": "day1", "sex": "f"}
    with raises_input_error(r"participant, subject.*--column speaker=HEADER"):
        build_corpus("path,id,emotion,participant,subject,sex", rows)
    corpus = ac.load_corpus("c", columns={"speaker": "subject", "label": "sex"})
    assert (corpus.items[0].speaker, corpus.labels.targets) == ("day1", ("f", "m"))
    assert not ac.load_corpus("c", columns={"speaker": ""}).speakers
    with raises_input_error("no column is called voice"):
        ac.load_corpus("c", columns={"speaker": "voice"})


def test_map_and_classes_rename_and_filter_labels():
    rows = make_speaker_rows(2, ["joy", "fun", "sad", "odd"])
    corpus = build_corpus(
        "file,label,speaker", rows, map={"Fun": "joy", "x": "y"}, classes=["sad", "joy"]
    )
    assert (corpus.labels.targets, corpus.labels.class_counts.tolist()) == (("sad", "joy"), [2, 4])
    assert corpus.excluded_names == {"0odd.wav", "1odd.wav"}
    assert corpus.unused_map_keys == {"x"}
    with raises_input_error("no clip has the label 'sadd'"):
        ac.load_corpus("c", classes=["joy", "sadd"])


@pytest.mark.parametrize("form", ["{}", "{}%", "0.{}", "take {} again"])
def test_labels_that_never_repeat_are_rejected_as_classes(form):
    with raises_input_error("--values"):
        build_corpus("file,label", [(f"{i}.wav", form.format(i)) for i in range(15)])


def test_unlabeled_clip_is_rejected_until_classes_are_declared():
    with raises_input_error(r"no label for 3\.wav.*--classes"):
        build_corpus("file,label", [("1.wav", "a"), ("2.wav", "b"), ("3.wav", "N/A")])
    assert ac.load_corpus("c", classes=["a", "b"]).excluded_names == {"3.wav"}


def test_values_may_be_missing_and_filtered_by_class():
    rows = [("1.wav", "a", 1, "NA"), ("2.wav", "a", "", ""), ("3.wav", "b", 2, 3)]
    corpus = build_corpus("file,label,Act,Val", rows, values=["Act", "Val"])
    np.testing.assert_array_equal(corpus.labels.values, [[1, np.nan], [2, 3]])
    assert corpus.items[0].columns == {"label": "a"}
    assert ac.load_corpus("c", values=["Act"], classes=["b"]).names == ("3.wav",)
    with raises_input_error("no column is called Act"):
        build_corpus("file,label", [("1.wav", 0), ("2.wav", 1)], values=["Act"])


@pytest.mark.parametrize("levels", [[""], ["train/", "dev/"]])
def test_class_directories_need_no_label_table(levels):
    for level, label in itertools.product(levels, ["Calm", "tense"]):
        write_noise(f"c/{level}{label}/1.wav")
    corpus = ac.load_corpus("c")
    assert corpus.labels.class_counts.tolist() == [len(levels)] * 2
    assert set(get_partitions(corpus).values()) == (
        {None} if levels == [""] else {"train", "devel"}
    )
    write_table("c/list.csv", "file,emotion", [])
    with raises_input_error(r"such as c/list\.csv"):
        ac.load_corpus("c")


@pytest.mark.parametrize("raters", [[None], ["r1", "r2", "r3"]])
def test_audformat_database_is_read(raters):
    database = audformat.Database("c")
    database.schemes["emotion"] = audformat.Scheme(labels=["calm", "tense"])
    database.schemes["speaker"] = audformat.Scheme(labels={1: {"sex": "f"}, 2: {"sex": "m"}})
    database["files"] = audformat.Table(audformat.filewise_index(["w/1.wav", "w/2.wav"]))
    database["files"]["speaker"] = audformat.Column(scheme_id="speaker")
    database["files"]["speaker"].set([1, 2])
    database.raters.update({rater: audformat.Rater() for rater in raters if rater})
    for split, file in (("train", "w/1.wav"), ("dev", "w/2.wav")):
        write_noise(f"c/{file}", seconds=2)
        index = audformat.segmented_index([file] * 2, ["0s", "1s"], ["1s", pd.NaT])
        database[f"emotion.{split}"] = table = audformat.Table(index)
        for rater in raters:
            table[rater or "emotion"] = audformat.Column(scheme_id="emotion", rater_id=rater)
            table[rater or "emotion"].set(["calm", "calm" if rater == "r3" else "tense"])
    database.save("c")
    corpus = ac.load_corpus("c")
    last = corpus.items[-1]
    assert (last.name, last.speaker, last.partition) == ("w/2.wav@1.000-", "2", "devel")
    assert (last.columns, corpus.labels.indices.tolist()) == ({"sex": "m"}, [0, 1, 0, 1])
    assert (corpus.soft_labels is None) == (raters == [None])


@pytest.mark.parametrize("time", ["0.75", "0:00.75", "00:00:00.750", "0 days 00:00:00.750000"])
def test_times_are_parsed_as_seconds_or_durations(time):
    corpus = build_corpus(
        "file,label,start,end", [("1.wav", "a", "0 days", time), ("1.wav", "a", time, "NaT")]
    )
    assert [(item.start, item.end) for item in corpus.items] == [(0, 0.75), (0.75, None)]


@pytest.mark.parametrize("span", [(0, 150), (0.3, "")])
def test_clips_beyond_the_audio_are_an_error(span):
    corpus = build_corpus(
        "file,label,speaker,start,end", [(*row, *span) for row in make_speaker_rows(3)]
    )
    assert "clips run beyond the audio" in ac.check(corpus).errors[0]
    with raises_input_error("beyond the audio"):
        prepare_corpus(corpus, allow_overlap=True)


def test_contours_and_turns_in_milliseconds_are_an_error():
    files = {"labels/arousal/a.csv": ("time,value", [(0, 1), (1900, 2)])}
    write_table("turns/a.csv", "start,end", [(100, 900)])
    errors = ac.check(
        build_contour_corpus(files, 'labels = "labels/{dimension}/{name}"\nturns = "turns"')
    ).errors
    assert [error.split()[1] for error in errors] == ["labels", "turns"]


def test_check_reports_missing_audio_and_speakers():
    write_table(
        "c/labels.csv",
        "file,label,split",
        [(f"{i}", "a", p) for i, p in enumerate(["train", "dev"])],
    )
    findings = ac.check(corpus := ac.load_corpus("c"))
    assert "no audio" in findings.errors[0]
    assert "speakers unknown" in findings.notices[0]
    assert prepare_corpus(corpus).names == ("0", "1")


def test_speaker_table_row_applies_to_all_spans_of_one_file():
    rows = [(f"{p}/1.wav", "a", start, start + 0.1) for p in ("anna", "ben") for start in (0, 0.1)]
    corpus = build_corpus("file,label,start,end", rows)
    write_table("g.csv", "file,speaker", [("1.wav", "x")])
    with raises_input_error("no speaker for anna"):
        add_speakers(corpus, Path("g.csv"))
    write_table("g.csv", "file,speaker", [("anna/1", "x"), ("ben/1", "y")])
    assert [*add_speakers(corpus, Path("g.csv")).speakers.values()] == [*"xxyy"]
