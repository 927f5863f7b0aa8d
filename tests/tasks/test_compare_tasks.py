"""ComParE: detecting a package's task and name, masked test labels, and the regression tasks."""

import shutil
from pathlib import Path

import numpy as np
import packages
import pandas as pd
import pytest
from submission_files import get_only_path, read_csv_rows, replace_in_file

import avec_compare as ac
from avec_compare.tasks import TASKS, get_corpus_task


@pytest.fixture(scope="module")
def source_clips(clips):
    return packages.read_clips(clips)


@pytest.mark.parametrize("table_name", ["ComParE2018_AtypicalAffect.tsv", "labels.csv"])
def test_atypical_affect_is_detected_in_a_renamed_directory(atypical, table_name):
    root = atypical.copy("data").root
    get_only_path(root / "lab").rename(root / "lab" / table_name)
    manifest = ac.load_corpus(root).manifest
    assert (manifest.task, manifest.name) == ("atypical", "ComParE2018_AtypicalAffect")


@pytest.mark.parametrize("data", ["ComParE2023", "ComParE2023/data"])
def test_each_target_of_compare_2023_has_a_separate_package_name(source_clips, data):
    packages.write_requests(Path(), source_clips)
    for target in ("request", "complaint"):
        manifest = ac.load_corpus(data, columns={"label": target}).manifest
        assert TASKS[manifest.task].get_package_name(manifest) == f"ComParE2023_Requests-{target}"


def test_package_in_a_data_directory_is_named_after_its_parent(source_clips):
    packages.write_escalation(Path(), source_clips, "Stuttering/data")
    assert ac.load_corpus("Stuttering/data").manifest.name == "Stuttering"


@pytest.mark.slow
@pytest.mark.parametrize("write_package", [packages.write_escalation, packages.write_emotion_share])
def test_masked_test_table_is_never_read_as_gold_labels(source_clips, write_package):
    package = write_package(Path(), source_clips)
    corpus = ac.load_corpus(package.root.parts[0])
    assert (
        len(corpus.part("test").items),
        corpus.part("test").labels.names,
    ) == (16, ())
    run = ac.train(corpus, features="egemaps")
    assert ac.score(run, package.root).evaluation_set.partition == "devel"
    submission = ac.submit([run]).folder
    for source in (run, submission):
        with pytest.raises(ac.InputError, match="masked"):
            ac.score(source, package.root / "lab/test.csv")
    shutil.copy(package.gold_path, package.root / "lab/test.csv")
    assert ac.score(submission, package.root).value == ac.score(submission, package.gold_path).value


def test_sleepiness_is_detected_by_its_scale_and_scored_by_spearman(source_clips):
    package = packages.write_sleepiness(Path(), source_clips, "data")
    assert ac.load_corpus(package.root).metric.name == "spearman"
    assert ac.load_corpus(package.root, "compare-classes").metric.name == "uar"
    rows = (f"{name},{int(rating) // 2 + 1}" for name, rating in read_csv_rows(package.gold_path))
    halved_path = packages.write_lines(Path("halved.csv"), "file_name,prediction", *rows)
    score = ac.score(halved_path, package.gold_path, task="compare-sleepiness")
    assert (score.metric.name, score.value) == ("spearman", pytest.approx(0.97, abs=0.03))
    rows = (f"devel_{number:04d}.wav,{number % 9 + 1}" for number in range(1, 25))
    integers_path = packages.write_lines(Path("integers.csv"), "file_name,prediction", *rows)
    table_path = packages.write_sleepiness(Path(), source_clips).root / "lab/labels.csv"
    assert ac.score(integers_path, table_path).metric.name == "spearman"
    replace_in_file(halved_path, r"(0002.wav),.", r"\1,2.5")
    with pytest.raises(ac.InputError, match=r"line 3: .*1 to 9"):
        ac.validate(halved_path, task="compare-sleepiness")


@pytest.mark.parametrize("write_package", [packages.write_sleepiness, packages.write_emotion_share])
def test_values_outside_the_challenge_use_the_general_task(source_clips, write_package):
    root = write_package(Path(), source_clips).root
    for path in root.glob("lab/*.csv"):
        table = pd.read_csv(path)
        table.assign(age=30 + np.arange(len(table))).to_csv(path, index=False)
    corpus = ac.load_corpus(root, values=["age"])
    assert get_corpus_task(corpus.manifest, corpus.kind).name == "values"
