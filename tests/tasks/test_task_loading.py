"""Choosing the package for a task, and the task for files that come without their package."""

from pathlib import Path

import packages
import pytest
from assertions import raises_input_error

import avec_compare as ac


def test_train_rejects_a_package_or_values_that_do_not_suit_the_task(atypical, clips, refused):
    root = packages.write_msp(Path(), packages.read_clips(clips)).root
    assert "for the task atypical" in refused("train", "msp-classes", "--data", atypical.root)
    assert "--values" in refused("train", "msp-classes", "--data", root, "--values", "EmoAct")


def test_load_corpus_finds_the_package_of_the_task_among_several(atypical, clips):
    atypical.copy(atypical.root.name)
    packages.write_mask(Path(), packages.read_clips(clips))
    assert ac.load_corpus(task="atypical").manifest.task == "atypical"
    assert ac.load_corpus(task="compare-classes").labels.targets == ("clear", "mask")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("write_package", "audio_directory", "label_table"),
    [
        (packages.write_msp, "Audios", "Labels/labels_consensus.csv"),
        (packages.write_sleepiness, "wav", "lab/labels.csv"),
    ],
)
def test_predict_output_scores_the_same_against_the_package_and_its_table(
    clips, cli, write_package, audio_directory, label_table
):
    root = write_package(Path(), packages.read_clips(clips)).root
    run = ac.train(ac.load_corpus(root), features="egemaps")
    cli("predict", run.directory, root / audio_directory, "--out", "predictions.csv")
    package_score = ac.score("predictions.csv", root)
    table_score = ac.score("predictions.csv", root / label_table)
    assert (table_score.metric, table_score.value) == (run.metric, package_score.value)
    with raises_input_error(r"no label for any|no gold labels for test"):
        ac.score(ac.submit([run]).folder, root, partition="test")
