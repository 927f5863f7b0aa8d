"""Regression on clips works with the same commands as classes and contours."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import avec_compare as ac
from avec_compare.workflows.sweeps import load_sweep

VALUE_OPTIONS = "--values", "arousal,valence"


@pytest.fixture(scope="module")
def value_runs(clips, tmp_path_factory):
    corpus = ac.load_corpus(clips, values=["arousal", "valence"])
    directory = tmp_path_factory.mktemp("runs")
    return [
        ac.train(corpus, model, features="egemaps", out=directory / model)
        for model in ("ridge", "svr")
    ]


@pytest.mark.slow
def test_value_runs_can_be_fused_submitted_scored_compared_and_reported(cli, clips, value_runs):
    assert "arousal, valence" in cli("check", clips, *VALUE_OPTIONS).stdout
    for run in value_runs:
        shutil.copytree(run.directory, Path("runs", run.name))
    cli("fuse")
    cli("submit", "runs/clips-all-fusion", "--out", "submission")
    (submission_path,) = Path("submission").iterdir()
    assert re.match(
        r"file,arousal,valence\ns\d\d_01.wav(,-?\d\.\d{6}){2}\n", submission_path.read_text()
    )
    assert "16 clips" in cli("validate", "submission", "--data", clips, *VALUE_OPTIONS).stdout
    results = [
        json.loads(cli("score", source, gold, "--json").stdout)
        for source, gold in (("submission", clips), ("runs/clips-all-fusion", clips / "labels.csv"))
    ]
    assert results[0]["ccc"]["all"] == pytest.approx(results[1]["ccc"]["all"], abs=1e-5)
    assert min(results[0]["ccc"]["all"].values()) > 0.7
    assert "valence CCC" in cli("compare", "runs/ridge", "runs/svr", "--gold", clips).stdout
    cli("report")
    assert "Predicted against gold values" in Path("report.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_predict_writes_a_column_for_each_dimension(cli, clips, value_runs):
    name = value_runs[0].predictions["test"].names[0]
    header, row = cli("predict", value_runs[0].directory, clips / name).stdout.splitlines()
    assert header == "file,arousal,valence"
    expected = value_runs[0].predictions["test"].values[0]
    np.testing.assert_allclose(np.array(row.split(",")[1:], float), expected, atol=1e-5)


@pytest.mark.slow
def test_missing_ratings_are_excluded_from_their_dimension_only(clips):
    table = pd.read_csv(shutil.copytree(clips, "clips") + "/labels.csv")
    table.loc[::3, "valence"] = None
    table.to_csv("clips/labels.csv", index=False)
    corpus = ac.load_corpus("clips", values="arousal,valence")
    runs = [ac.train(corpus, features=name, cv=3) for name in ("egemaps", "is09")]
    result = ac.score(ac.fuse(runs))
    assert [len(measurement.arrays.gold) for measurement in result.figures] == [80, 53]
    assert result.format_measurement_name(result.figures[0]) == "cross-validated arousal"
    assert result.value > 0.7


@pytest.mark.slow
def test_sweep_by_rmse_selects_the_lowest_score(cli, clips):
    sweep_options = "--vary", "complexity=1e-7,1e-2", "--features", "egemaps"
    cli("sweep", "--data", clips, *VALUE_OPTIONS, "--metric", "rmse", *sweep_options, "--out", "s")
    sweep = load_sweep(Path("s"))
    assert sweep.best.devel == min(point.devel for point in sweep.points) < sweep.points[0].devel


@pytest.mark.slow
def test_class_task_rejects_the_values_option(refused, clips):
    assert "takes no --values" in refused("train", "atypical", "--data", clips, *VALUE_OPTIONS)
