"""Groups, folds, caveats and corpus identity, where several features meet."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from scenarios import FEATURES, Scenario
from speech_synthesis import synthesize_speech

import avec_compare as ac
from avec_compare.corpus import groups
from avec_compare.runs.directories import make_file_name

CLASS_SCENARIO = Scenario("classes", None, True, True, True, None, False, False, "train", 0)
VALUE_SCENARIO = Scenario("values", None, True, True, True, None, False, False, "train", 0)
TRAIN = ("train", "--features", "features.csv", "--jobs", 1)
SVM = ("--model", "compare-svm", "--features", "gemaps", "--jobs", 1)


def write_corpora(tables, label_columns=("label",)):
    """Write each table as KEY/labels.csv, and the features of all as features.csv."""
    for key, table in tables.items():
        Path(key).mkdir(exist_ok=True)
        columns = [name for name in ("file", "speaker", *label_columns) if name in table]
        table[columns].to_csv(f"{key}/labels.csv", index=False)
    pd.concat(tables.values())[["file", *FEATURES]].to_csv("features.csv", index=False)


def list_runs(cli):
    return json.loads(cli("runs", "--format", "json").stdout)


@pytest.fixture
def tables():
    return CLASS_SCENARIO.make_tables()


@pytest.fixture
def cluster_by(clips, monkeypatch):
    """Hide the speakers of a copy of `clips`, and return a function that plants voice clusters."""
    table = pd.read_csv(Path(shutil.copytree(clips, "clips"), "labels.csv"))
    table[["file", "label"]].to_csv("clips/labels.csv", index=False)

    def plant_clusters(column):
        clusters = dict(zip(table.file, table[column], strict=True))
        monkeypatch.setattr(
            groups,
            "estimate_speakers",
            lambda spans, *_, **__: [clusters[s[0].name] for s in spans],
        )
        return clusters

    return plant_clusters


@pytest.mark.slow
def test_folds_without_speakers_keep_voice_clusters_together(cli, cluster_by):
    clusters = cluster_by("speaker")
    output = cli("train", "--data", "clips", "--cv", 3, *SVM, "--out", "run").stdout
    folds = ac.load_run("run").protocol.folds
    assert len({(cluster, folds[name]) for name, cluster in clusters.items()}) == 10
    assert "cross-validated (estimated speakers)" in output
    assert ac.score("run").unit == "estimated speakers"


@pytest.mark.parametrize("options", [(), ("--cv", 4)])
@pytest.mark.slow
def test_voice_clusters_that_follow_the_classes_are_not_used(cli, cluster_by, options):
    cluster_by("label")
    output = cli("train", "--data", "clips", *options, *SVM, "--out", "run").stdout
    assert "(speaker-dependent)" in output
    assert ac.score("run").value > 0.6


@pytest.mark.parametrize("has_speakers", [False, True])
@pytest.mark.slow
def test_every_table_marks_a_speaker_dependent_score(cli, tables, has_speakers):
    table = tables["a"]
    if has_speakers:
        table["partition"] = np.resize(["train", "train", "devel", "train", "train"], len(table))
    write_corpora(
        {"a": table if has_speakers else table.drop(columns="speaker")}, ["label", "partition"]
    )
    options = ("--data", "a", "--allow-overlap")
    outputs = [cli(*TRAIN, *options, "--seed", seed, "--out", f"runs/{seed}") for seed in (0, 1)]
    outputs += [
        cli("score", "runs/0"),
        cli("score", "runs/0", "--json"),
        cli("compare", "runs/0", "runs/1"),
        cli("fuse"),
        cli("sweep", *TRAIN[1:], *options, "--seeds", 2),
        *(cli("runs", "--format", form) for form in ("csv", "markdown", "json")),
    ]
    assert all("speaker-dependent" in output.stdout for output in outputs)
    latex = cli("runs", "--format", "latex").stdout
    assert "speaker-dependent" in latex[latex.index("\\begin") :]


def test_sweep_over_seeds_of_a_deterministic_model_shows_no_deviation(cli, tables):
    write_corpora(tables)
    output = cli("sweep", *TRAIN[1:], "--data", "a", "--seeds", 2, "-q").stdout
    assert "±" not in output
    assert "All 2 seeds give the same scores" in output


def test_ranking_without_resamples_mentions_no_test(cli, tables):
    write_corpora(tables)
    cli(*TRAIN, "--data", "a")
    assert "interval" in cli("runs").stdout
    output = cli("runs", "--resamples", 0).stdout
    assert "interval" not in output
    assert "paired test" not in output


@pytest.mark.slow
def test_near_copy_of_the_training_corpus_is_refused_as_a_test_corpus(refused):
    for directory, gain in (("loud", 1), ("quiet", 0.5)):
        Path(directory).mkdir()
        rows = [f"{index}.wav,{'ab'[index % 2]},{directory}{index // 2}\n" for index in range(8)]
        Path(directory, "labels.csv").write_text("".join(["file,label,speaker\n", *rows]))
        for index in range(8):
            soundfile.write(f"{directory}/{index}.wav", gain * synthesize_speech(index), 16_000)
    assert "near copies" in refused("train", "--data", "loud", "--test", "quiet", *SVM)


def test_test_corpus_changes_no_fold(cli, tables):
    write_corpora(tables)
    cli(*TRAIN, "--data", "a", "--cv", 3, "--out", "alone")
    cli(*TRAIN, "--data", "a", "--cv", 3, "--test", "t", "--out", "tested")
    alone, tested = (ac.load_run(name).predictions["devel"] for name in ("alone", "tested"))
    np.testing.assert_allclose(alone.values, tested.values, atol=1e-6)


def test_held_out_corpus_is_scored_among_its_own_classes(cli, tables):
    tables["t"] = tables["t"][tables["t"].label != "sad"]
    write_corpora(tables)
    assert (
        "choose among its classes"
        in cli(*TRAIN, "--data", "a", "--test", "t", "--out", "run").stdout
    )
    frame = ac.load_run("run").predictions["test"].to_frame()
    assert "sad" in set(frame["class"])
    is_correct = frame[["angry", "happy"]].idxmax(axis=1) == tables["t"].label.to_numpy()
    expected = is_correct.groupby(tables["t"].label.to_numpy()).mean().mean()
    assert ac.score("run", "t").value == pytest.approx(expected)
    assert ac.score("run", partition="test").value == pytest.approx(expected)


def test_class_of_one_corpus_is_unscored_in_cross_corpus_validation(cli, tables):
    tables["b"] = tables["b"][tables["b"].label != "sad"]
    write_corpora(tables)
    result = cli(*TRAIN, "--data", "a", "--data", "b", "--cv", "corpus", "--out", "run")
    assert "Not testing on sad" in result.stderr
    assert set(ac.load_run("run").labels.labels.values()) == {"angry", "happy"}


def test_class_of_one_speaker_is_an_error_in_check_and_in_cross_validation(refused, tables):
    write_corpora({"a": tables["a"].assign(label=tables["a"].speaker.map("class of {}".format))})
    assert any("train has no clip of" in error for error in ac.check(ac.load_corpus("a")).errors)
    assert "only fold 1 has clips of" in refused(*TRAIN, "--data", "a", "--cv", "loso")


def test_pooled_ratings_on_different_scales_are_refused(refused):
    tables = VALUE_SCENARIO.make_tables()
    tables["b"]["arousal"] = 50 + 15 * tables["b"].arousal
    write_corpora(tables, ["arousal"])
    assert "one scale" in refused(*TRAIN, "--data", "a", "--data", "b", "--values", "arousal")


def test_equal_speaker_ids_in_one_directory_need_a_choice(cli, refused, tables):
    write_corpora(tables)
    shutil.copy("t/labels.csv", "a/other.csv")
    arguments = (*TRAIN, "--data", "a/labels.csv", "--test", "a/other.csv")
    assert "--speaker-ids" in refused(*arguments)
    assert "share the speakers" in refused(*arguments, "--speaker-ids", "shared")
    assert "speaker-dependent" not in cli(*arguments, "--speaker-ids", "separate").stdout


def test_fuse_shows_the_members_on_the_test_corpus(cli, tables):
    write_corpora(tables)
    for name, c in (("first", 1e-4), ("second", 1)):
        cli(*TRAIN, "--data", "a", "--test", "t", "--complexity", c, "--out", name)
    lines = cli("fuse", "first", "second").stdout.splitlines()
    row = next(line for line in lines if line.strip().startswith("first "))
    assert f"{100 * ac.score('first', partition='test').value:.2f}" == row.split()[2]


@pytest.mark.slow
def test_runs_with_other_options_or_corpora_of_one_name_are_all_current(cli, tables):
    write_corpora(tables)
    shutil.copytree("b", "elsewhere/a")
    for options in ("a", "a --map sad=angry", "a --test t", "a --test b", "elsewhere/a"):
        for seed in (0, 1):
            cli(*TRAIN, "--data", *options.split(), "--seed", seed)
    assert len({record["run"] for record in list_runs(cli)}) == 10
    assert "Leaving out" not in cli("fuse").stderr
    assert len(list(Path("runs").glob("*fusion*"))) == 5


def test_changed_test_labels_are_other_data(cli, refused, tables):
    for name in ("before", "after"):
        write_corpora(tables)
        cli(*TRAIN, "--data", "a", "--test", "t", "--out", name)
        tables["t"]["label"] = np.roll(tables["t"].label, 1)
    assert "other test labels" in refused("compare", "before", "after")


def test_renamed_corpus_keeps_its_label_column_or_is_refused(cli, refused, tables):
    table = tables["a"].assign(corrected=tables["a"].label, label=np.roll(tables["a"].label, 1))
    write_corpora({"a": table}, ["label", "corrected"])
    cli(*TRAIN, "--data", "a", "--column", "label=corrected", "--out", "run")
    expected = ac.score("run", "a").value
    Path("a").rename("renamed")
    assert ac.score("run", "renamed").value == expected > 0.6
    write_corpora({"renamed": table})
    assert "--column label=" in refused("score", "run", "renamed")


def test_run_stores_categories_and_numbers_but_no_free_text(cli, tables):
    table = tables["a"].assign(
        sex="female", age=31, said="the secret words of this clip", text="yes"
    )
    write_corpora({"a": table}, ["label", "sex", "age", "said", "text"])
    cli(*TRAIN, "--data", "a", "--out", "run")
    assert set(ac.load_run("run").record.data.columns) == {"sex", "age"}
    assert "secret" not in Path("run/run.json").read_text()
    assert ac.score("run", "a", by="said").by["said"]


@pytest.mark.slow
def test_score_accepts_what_predict_returns(svm, atypical):
    predictions = ac.predict(svm, sorted((atypical.root / "wav").glob("test_*")))
    assert ac.score(predictions, atypical.answers).value == ac.score(svm, atypical.answers).value


def test_default_run_name_is_limited_in_bytes():
    names = {make_file_name("情感语料" * 30, suffix) for suffix in "ab"}
    assert len(names) == 2
    assert all(len(name.encode()) <= 120 for name in names)
