"""Which instances `score` evaluates, by which groups, and how it reads the gold labels."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from assertions import raises_input_error

import avec_compare as ac

SVM_OPTIONS = "--model", "compare-svm", "--features", "egemaps"


@pytest.fixture(scope="module")
def svm_run(clips, tmp_path_factory):
    out = tmp_path_factory.mktemp("run") / "svm"
    return ac.train(ac.load_corpus(clips), "compare-svm", features="egemaps", out=out)


def test_score_selects_one_partition_of_a_table_with_several(cli):
    rows = [
        (f"{partition}{index}", "ab"[index % 2], partition)
        for partition in ("train", "devel", "test")
        for index in range(4)
    ]
    pd.DataFrame(rows, columns=["file", "label", "partition"]).to_csv("gold.csv", index=False)
    predicted = [(name, "a" if part == "test" else label) for name, label, part in rows]
    pd.DataFrame(predicted, columns=["file", "prediction"]).to_csv("p.csv", index=False)
    assert "leaving out devel, train" in cli("score", "p.csv", "gold.csv").stderr
    values = [
        ac.score("p.csv", "gold.csv", partition=name).value for name in (None, "devel", "all")
    ]
    assert values == pytest.approx([0.5, 1, 5 / 6])


def test_score_json_has_three_class_metrics_and_names_the_primary_one(cli):
    Path("gold.csv").write_text("file,label\na,up\nb,up\nc,up\nd,down\n")
    Path("p.csv").write_text("file,up,down\na,0.9,0.1\nb,0.6,0.4\nc,0.2,0.8\nd,0.3,0.7\n")
    result = json.loads(cli("score", "p.csv", "gold.csv", "--json", "--metric", "macro-f1").stdout)
    values = [result[key] for key in ("uar", "accuracy", "macro_f1")]
    assert values == pytest.approx([5 / 6, 3 / 4, (4 / 5 + 2 / 3) / 2])
    assert result["signature"].startswith("metric:macro-f1|")


def test_score_reads_logits_as_scores_of_the_gold_classes():
    Path("gold.csv").write_text("file,label\na,up\nb,up\nc,down\n")
    Path("p.csv").write_text("file,up,down\na,2.1,-1\nb,-3,0.5\nc,-2,-1\n")
    assert ac.score("p.csv", "gold.csv").value == 0.75
    with raises_input_error("ces is for contours"):
        ac.score("gold.csv", "gold.csv", task="ces")


def test_score_rejects_an_unmarked_column_in_a_table_of_gold_and_predictions():
    Path("both.csv").write_text("file,arousal,my_model\na,1,3\nb,2,2\nc,3,1\n")
    with raises_input_error("--column prediction"):
        ac.score("both.csv", "both.csv")
    options = {"values": "arousal", "columns": {"prediction": "my_model"}}
    assert ac.score("both.csv", "both.csv", **options).value == pytest.approx(-1)


def test_score_includes_a_challenge_dimension_that_equals_the_gold():
    rows = "FileName,EmoAct,EmoVal,EmoDom\na.wav,1,2,3\nb.wav,4,3,1\nc.wav,6,5,4\n"
    Path("gold.csv").write_text(rows)
    Path("p.csv").write_text(rows.replace("6,5,4", "5,5,2"))
    assert ac.score("p.csv", "gold.csv").as_dict()["ccc"]["all"]["EmoVal"] == pytest.approx(1)


@pytest.mark.slow
def test_load_corpus_merges_options_with_the_manifest_and_applies_them_per_corpus(clips):
    labels = Path(shutil.copytree(clips, "first"), "labels.csv")
    labels.write_text(labels.read_text().replace("file,", "file_id,"))
    Path("first/m.toml").write_text('table = "labels.csv"\nmap = { angry = "up" }\n')
    options = {"columns": {"file": "file_id"}, "map": {"up": "high", "happy": "high"}}
    assert ac.load_corpus("first/m.toml", **options).labels.targets == ("high", "neutral", "sad")
    assert len(ac.load_corpus(["first", clips], columns=options["columns"]).items) == 160


@pytest.mark.slow
def test_score_groups_by_column_and_writes_a_row_for_each_clip(cli, refused, svm_run, clips):
    result = json.loads(
        cli(
            "score", svm_run.directory, clips, "--by", "sex,speaker", "--items", "i.csv", "--json"
        ).stdout
    )
    items = pd.read_csv("i.csv")
    assert list(items.columns[:3]) == ["file", "label", "prediction"]
    recalls = (items.label == items.prediction).groupby([items.speaker, items.label]).mean()
    expected = recalls.groupby("speaker").mean().to_dict()
    assert {key: group["uar"] for key, group in result["by"]["speaker"].items()} == pytest.approx(
        expected
    )
    assert sum(group["instances"] for group in result["by"]["sex"].values()) == len(items) == 16
    assert ac.score("i.csv", "i.csv").value == result["uar"]
    assert "There is no column 'age'" in refused("score", svm_run.directory, "--by", "age")


@pytest.mark.slow
def test_score_infers_a_submissions_partition_from_speaker_groups(cli, clips):
    table = pd.read_csv(shutil.copytree(clips, "clips") + "/labels.csv")
    table[["file", "label"]].to_csv("clips/labels.csv", index=False)
    table[["file", "speaker"]].to_csv("groups.csv", index=False)
    cli("train", "--data", "clips", "--groups", "groups.csv", *SVM_OPTIONS, "--out", "run")
    cli("submit", "run", "--out", "submission")
    cli("validate", "submission", "--data", "clips")
    expected = ac.score("run", "clips")
    assert (
        ac.score("submission", "clips").evaluation_set.gold.names
        == expected.evaluation_set.gold.names
    )
    shutil.rmtree("submissions")
    assert ac.score("submission", "clips", groups="groups.csv").signature == expected.signature
    assert ac.score("submission", "clips").value == expected.value
    (path,) = Path("submission").glob("*.csv")
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))
    with raises_input_error("1 missing"):
        ac.score("submission", "clips", groups="groups.csv")


@pytest.mark.slow
def test_score_reads_gold_with_the_label_options_of_the_run(cli, clips):
    labels = Path(shutil.copytree(clips, "clips"), "labels.csv")
    labels.write_text(labels.read_text().replace("file,", "file_id,").replace(",label,", ",mood,"))
    label_options = (
        "--column",
        "file=file_id",
        "--column",
        "label=mood",
        "--map",
        "happy=up",
        "--classes",
        "up,sad",
    )
    assert (
        "label: mood"
        in cli("train", "--data", "clips", *label_options, *SVM_OPTIONS, "--out", "run").stderr
    )
    assert set(ac.score("run", "clips").recalls) == {"up", "sad"}


@pytest.mark.slow
def test_score_warns_when_gold_labels_differ_from_the_runs(svm_run, clips, caplog):
    ac.score(svm_run, clips)
    assert "other labels" not in caplog.text
    labels = Path(shutil.copytree(clips, "other"), "labels.csv")
    labels.write_text(labels.read_text().replace("sad", "neutral", 20).replace("happy", "sad"))
    ac.score(svm_run, "other")
    assert "for 8 of 16 instances" in caplog.text


@pytest.mark.parametrize("frame_offset", [0, 0.5])
def test_score_covers_all_frames_of_gold_at_30_hz(frame_offset):
    times = (np.arange(30 * 400) + frame_offset) / 30
    for directory, frame_times in (
        ("gold", times.round(3)),
        ("predicted", np.arange(30 * 400 + 1) / 30),
    ):
        Path(directory).mkdir()
        pd.DataFrame({"time": frame_times, "arousal": np.sin(frame_times)}).to_csv(
            f"{directory}/a.csv", index=False
        )
    assert ac.score("predicted", "gold").value > 0.9999


@pytest.mark.slow
def test_predictions_and_interval_ignore_file_names_row_order_and_class_order(clips, svm_run):
    table = pd.read_csv(clips / "labels.csv").sample(frac=1, random_state=0)
    names = {old: f"{number}.wav" for number, old in enumerate(table.file)}
    Path("other").mkdir()
    for old, new in names.items():
        shutil.copy(clips / old, Path("other", new))
    table.assign(file=names.values()).to_csv("other/labels.csv", index=False)
    classes = json.dumps(sorted(set(table.label), reverse=True))
    Path("other/m.toml").write_text(f'table = "labels.csv"\nclasses = {classes}\n')
    run = ac.train(ac.load_corpus("other/m.toml"), "compare-svm", features="egemaps")
    for partition, expected in svm_run.predictions.items():
        actual = run.predictions[partition].select(map(names.get, expected.names))
        np.testing.assert_array_equal(actual.with_targets(expected.targets).scores, expected.scores)
    assert ac.score(run).figures[0].estimate == ac.score(svm_run).figures[0].estimate


@pytest.mark.slow
def test_report_lists_groups_misclassified_clips_and_feature_groups(cli, clips):
    table = pd.read_csv(shutil.copytree(clips, "clips") + "/labels.csv")
    table.loc[table.file == "s03_01.wav", "label"] = "sad"  # it is angry
    table.to_csv("clips/labels.csv", index=False)
    cli("train", "--data", "clips", *SVM_OPTIONS, "--cv", 3)
    cli("report")
    page = Path("report.html").read_text(encoding="utf-8")
    assert "s03_01.wav" in page.partition("Most confidently wrong")[2]
    assert all(text in page for text in ("By sex", "Loudness and energy", "cross-validated"))
    assert "devel" not in page.lower()


@pytest.mark.parametrize(
    "function",
    [ac.score, lambda *paths, **options: ac.compare(paths[0], *paths, **options)],
    ids=["score", "compare"],
)
def test_unknown_scoring_keyword_raises_input_error(function):
    Path("gold.csv").write_text("file,label\na,up\nb,down\n")
    Path("p.csv").write_text("file,prediction\na,up\nb,up\n")
    with raises_input_error("partiton"):
        function("p.csv", "gold.csv", partiton="test")
