"""MSP-Podcast: reading the package, and writing, validating and scoring both tracks."""

import re
import shutil
from pathlib import Path

import numpy as np
import packages
import pandas as pd
import pytest
from assertions import raises_input_error
from sklearn.metrics import f1_score
from submission_files import get_only_path, read_csv_rows, replace_in_file

import avec_compare as ac
from avec_compare.runs.trials import read_trials

LABEL_TABLE = "Labels/labels_consensus.csv"


@pytest.fixture(scope="module")
def msp(clips, tmp_path_factory):
    return packages.write_msp(tmp_path_factory.mktemp("msp"), packages.read_clips(clips))


@pytest.fixture(scope="module")
def run_by_track(msp):
    return {
        track: ac.train(
            ac.load_corpus(msp.root, f"msp-{track}"),
            out=msp.root.parent / track,
            features="egemaps",
        )
        for track in ("classes", "attributes")
    }


def test_msp_drops_codes_x_and_o_only_for_classes(msp):
    classes = ac.load_corpus(msp.root)
    attributes = ac.load_corpus(msp.root, "msp-attributes")
    assert (len(classes.items), len(classes.excluded_names), len(attributes.items)) == (77, 3, 80)
    assert attributes.labels.targets == ("EmoAct", "EmoVal", "EmoDom")
    assert ac.load_corpus(msp.root, values=["EmoAct"]).manifest.task == "msp-attributes"
    assert ac.load_corpus(msp.root, classes=["A", "sad"]).labels.targets == ("angry", "sad")
    assert sum(item.speaker is None for item in attributes.items) == 4 + 16
    test_corpus = attributes.part("test")
    assert [*test_corpus.subsets.values()] == ["Test1"] * 8 + ["Test2"] * 8 + ["Test3"] * 16
    assert len(test_corpus.labels.names) == 16


def test_msp_reads_the_table_name_and_splits_of_older_releases(msp):
    root = Path(shutil.copytree(msp.root, msp.root.name))
    expected = [item.partition for item in ac.load_corpus(root).items]
    text = (root / LABEL_TABLE).read_text().replace("Development", "Validation")
    (root / LABEL_TABLE).unlink()
    packages.write_lines(root / "label/labels_concensus.csv", text)
    assert [item.partition for item in ac.load_corpus(root).items] == expected


@pytest.mark.slow
def test_msp_test_sets_are_held_out_and_scored_separately(msp, run_by_track):
    table_path = msp.root / LABEL_TABLE
    for run in run_by_track.values():
        assert {run.protocol.partitions[name] for name in run.predictions["test"].names} == {"test"}
        package_score = ac.score(run, msp.root)
        subsets = {measurement.arrays.subset for measurement in package_score.figures}
        assert subsets == {"Test1", "Test2"}
        assert ac.score(run, table_path).value == package_score.value
        assert ac.score(run, table_path, partition="devel").value == pytest.approx(run.devel_score)


@pytest.mark.slow
def test_msp_submissions_are_scored_with_the_official_metrics(msp, run_by_track):
    directories = {track: ac.submit([run]).folder for track, run in run_by_track.items()}
    assert [(trial.package, trial.trial) for trial in read_trials()] == [
        ("MSP-Podcast-classes", 1),
        ("MSP-Podcast-attributes", 1),
    ]
    gold_rows = read_csv_rows(msp.gold_path)
    labeled_root = Path(shutil.copytree(msp.root, "labeled"))
    table_path = labeled_root / LABEL_TABLE
    table_path.write_text(table_path.read_text() + msp.gold_path.read_text().partition("\n")[2])

    classes_path = get_only_path(directories["classes"])
    replace_in_file(classes_path, r"(006\d\.wav),.", r"\1,S")
    code_pairs = [
        (gold_row[1], predicted_row[1])
        for gold_row, predicted_row in zip(gold_rows, read_csv_rows(classes_path), strict=True)
        if gold_row[1] != "X"
    ]
    expected_f1 = f1_score(*zip(*code_pairs, strict=True), average="macro")
    codes_path = packages.write_lines(
        Path("letters.csv"), "FileName,EmoClass", *(",".join(row[:2]) for row in gold_rows)
    )
    for gold_path in (msp.gold_path, table_path, labeled_root, codes_path):
        assert ac.score(classes_path, gold_path).value == pytest.approx(expected_f1)

    gold = np.array([row[2:5] for row in gold_rows], float)
    predicted_rows = read_csv_rows(get_only_path(directories["attributes"]))
    predicted = np.array([row[1:] for row in predicted_rows], float)
    covariance = ((gold - gold.mean(0)) * (predicted - predicted.mean(0))).mean(0)
    bias = gold.mean(0) - predicted.mean(0)
    expected_ccc = (2 * covariance / (gold.var(0) + predicted.var(0) + bias**2)).mean()
    for gold_path in (msp.gold_path, table_path, labeled_root):
        assert ac.score(directories["attributes"], gold_path).value == pytest.approx(expected_ccc)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("track", "pattern", "replacement", "message"),
    [
        ("classes", r"(0070\.wav),.", r"\1,X", "line 8: .*exactly one of"),
        ("classes", r"(0070\.wav),.", r"\1,angry", "exactly one of"),
        ("classes", r"(.*0070.*\n)(.*\n)", r"\2\1", "sorted by name"),
        ("classes", r".*0070.*\n", r"\g<0>\g<0>", "repeated"),
        ("classes", r"0070\.wav", "0070", "must be spelt"),
        ("classes", "test3_0064", "0007_0048", "0007_0048"),
        ("attributes", r"(0070\.wav),[\d.]+", r"\1,7.01", "line 8: .*from 1 to 7"),
        ("attributes", r"(0070\.wav),[\d.]+", r"\1,nan", "finite"),
        ("attributes", "EmoAct,EmoVal", "EmoVal,EmoAct", "header must be"),
    ],
)
def test_validate_rejects_invalid_msp_submission(
    msp, run_by_track, refused, track, pattern, replacement, message
):
    path = get_only_path(ac.submit([run_by_track[track]]).folder)
    replace_in_file(path, pattern, replacement)
    for data_arguments in ((), ("--data", msp.root)):
        assert re.search(message, refused("validate", path, *data_arguments))


def test_score_never_reads_a_copy_of_the_msp_gold_column_as_predictions(msp):
    gold_rows = [row for row in read_csv_rows(msp.gold_path) if row[1] != "X"]

    def score_constant_column(column_name):
        rows = (f"{name},{code},N" for name, code, *_ in gold_rows)
        path = packages.write_lines(Path("mine.csv"), f"FileName,EmoClass,{column_name}", *rows)
        return ac.score(path, msp.gold_path, metric="uar").value

    assert score_constant_column("prediction") == score_constant_column("EmoClass_pred") == 0.25
    with raises_input_error("--column prediction="):
        score_constant_column("mine")


def test_score_reads_the_logits_of_the_msp_baseline(msp):
    table_path = msp.root / LABEL_TABLE
    devel_query = "Split_Set == 'Development' and EmoClass not in ['X', 'O']"
    gold = pd.read_csv(table_path).query(devel_query)
    predicted_codes = ["S", "S", "C", *gold.EmoClass[3:]]
    logits = [
        ", ".join("2.0000" if code == predicted_code else "-1.0000" for code in "ASHUFDCN")
        for predicted_code in predicted_codes
    ]
    pd.DataFrame({"Filename": gold.FileName, "Prediction": logits}).to_csv("dev.csv", index=False)
    expected = np.mean(gold.EmoClass == predicted_codes)
    assert expected < 1
    for gold_path in (msp.root, table_path):
        assert ac.score("dev.csv", gold_path, metric="accuracy").value == pytest.approx(expected)
    Path("dev.csv").write_text(Path("dev.csv").read_text() + 'MSP_1.wav,"1, 2"\n')
    with raises_input_error("expected 8 finite logits"):
        ac.score("dev.csv", table_path)


@pytest.mark.slow
def test_submit_requires_all_three_msp_attributes(msp):
    corpus = ac.load_corpus(msp.root, "msp-attributes")
    dimensions = reversed(corpus.labels.targets)
    runs = [ac.train(corpus, dim=dimension, features="egemaps") for dimension in dimensions]
    with raises_input_error("No run predicts EmoAct, EmoVal"):
        ac.submit(runs[:1])
    assert not read_trials()
    name, _, _, dominance = read_csv_rows(get_only_path(ac.submit(runs).folder))[0]
    expected = runs[0].predictions["test"].select([name]).values.clip(1, 7)
    assert float(dominance) == pytest.approx(expected.item(), abs=1e-6)


@pytest.mark.slow
def test_msp_release_without_test3_trains_but_cannot_be_submitted(msp, cli, refused):
    shutil.copytree(msp.root, "release", ignore=shutil.ignore_patterns("*test3*"))
    cli("train", "--data", "release", "--features", "egemaps", "--out", "run")
    assert "Test2" in cli("score", "run", "release").stdout
    assert "nothing to submit" in refused("submit", "run")


@pytest.mark.slow
def test_msp_training_speaker_is_allowed_in_test_but_not_in_devel(msp, cli, refused):
    table_path = Path(shutil.copytree(msp.root, "release"), LABEL_TABLE)
    replace_in_file(table_path, ",8,Female", ",1,Female")
    assert "Test2 shares the speakers 1" in cli("check", "release").stderr
    replace_in_file(table_path, ",5,Female", ",2,Female")
    assert "--allow-overlap" in refused("train", "--data", "release", "--features", "egemaps")
