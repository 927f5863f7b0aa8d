"""Saving, reusing and loading run directories."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import avec_compare as ac
from avec_compare.runs.directories import RunDestination

pytestmark = pytest.mark.slow


class PicklePayload:
    """An object that creates the file `unpickled` if it is ever unpickled."""

    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


def test_train_reuses_run_until_data_changes_then_keeps_backup(atypical, cli):
    root = atypical.copy().root
    cli("train", "atypical", "--data", root)
    assert "already holds this run" in cli("train", "atypical", "--data", root).stderr
    earlier_run = ac.load_run("runs/atypical-compare-svm")
    Path("runs/atypical-compare-svm/notes.txt").write_text("mine")
    shutil.copy(root / "wav/test_0002.wav", root / "wav/test_0001.wav")
    assert "which is kept as" in cli("train", "atypical", "--data", root).stderr
    latest_directory, backup_directory = sorted(Path("runs").iterdir())
    new_scores, old_scores = (
        ac.load_run(path).predictions["test"].scores
        for path in (latest_directory, backup_directory)
    )
    np.testing.assert_allclose(new_scores[0], old_scores[1], atol=1e-6)
    assert not np.allclose(old_scores[0], old_scores[1])
    np.testing.assert_allclose(
        ac.predict(earlier_run, root / "wav/test_0002.wav").scores[0], old_scores[1], atol=1e-5
    )
    assert (latest_directory.name, (backup_directory / "notes.txt").read_text()) == (
        "atypical-compare-svm",
        "mine",
    )


def test_concurrent_saves_keep_every_run(svm):
    destinations = [
        RunDestination.from_options(
            None, Path("runs/one"), f"{index:06d}", svm.record.data, force=False
        )
        for index in range(8)
    ]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda destination: destination.save(svm), destinations))
    saved_identities = {
        ac.load_run(directory).record.identity for directory in Path("runs").iterdir()
    }
    assert saved_identities == {destination.identity for destination in destinations}


def test_score_and_rank_do_not_read_weights(svm, atypical, cli, refused):
    shutil.copytree(svm.directory, "run")
    with np.load(svm.directory / svm.record.arrays) as arrays:
        pickled_arrays = {
            key: np.array([PicklePayload()]) if key.startswith("weights/") else arrays[key]
            for key in arrays
        }
    np.savez(Path("run", svm.record.arrays), **pickled_arrays)
    cli("score", "run", atypical.answers)
    cli("runs", "run")
    assert "damaged" in refused("predict", "run", atypical.root / "wav/test_0001.wav")
    assert not Path("unpickled").exists()


def test_replacing_run_requires_force_and_keeps_other_files(atypical, boaw, cli, refused):
    shutil.copytree(boaw.directory, "run")
    Path("run/notes.txt").write_text("mine")
    arguments = "train", "atypical", "--data", atypical.root, "--out", "run"
    assert "--force" in refused(*arguments)
    assert ac.load_run("run").record == boaw.record
    cli(*arguments, "--force")
    record = ac.load_run("run").record
    assert record.system.model == "compare-svm"
    assert {path.name for path in Path("run").iterdir()} == {"notes.txt", "run.json", record.arrays}


def test_load_run_rejects_damaged_archive_and_newer_format(svm, refused):
    shutil.copytree(svm.directory, "run")
    record = json.loads(Path("run/run.json").read_text())
    Path("run", record["arrays"]).write_bytes(b"truncated")
    assert "damaged" in refused("score", "run")
    Path("run/run.json").write_text(json.dumps(record | {"format": 4}))
    assert "Upgrade avec-compare" in refused("score", "run")


def test_load_run_does_not_unpickle(svm, refused):
    shutil.copytree(svm.directory, "run")
    with np.load(svm.directory / svm.record.arrays) as arrays:
        np.savez(
            Path("run", svm.record.arrays),
            **{**arrays, "devel/scores": np.array([PicklePayload()])},
        )
    assert "damaged" in refused("score", "run")
    assert not Path("unpickled").exists()
