"""Runs, sweeps and trial logs that released versions wrote. The fixtures are never regenerated."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

import avec_compare as ac
from avec_compare.features.encoders.checkpoints import find_checkpoint
from avec_compare.runs.trials import read_trials
from avec_compare.workflows import synthetic
from avec_compare.workflows.sweeps import load_sweep

STORED = Path(__file__).with_name("stored")
FORMAT_DIRECTORIES = sorted(STORED.glob("format-*"))


def parametrize_runs(pattern):
    directories = sorted(STORED.glob(pattern))
    ids = [f"{path.parents[1].name}-{path.name}" for path in directories]
    return pytest.mark.parametrize("directory", directories, ids=ids)


def read_expected(run_directory, file_name):
    return json.loads((run_directory.parents[1] / file_name).read_text())[run_directory.name]


def is_whisper_tiny_available():
    try:
        return bool(find_checkpoint("whisper-tiny").depth)
    except ac.InputError:
        return False


@parametrize_runs("format-*/runs/*")
def test_stored_run_keeps_its_devel_score_and_can_be_submitted(directory):
    run = ac.load_run(directory)
    expected = json.loads((directory / "run.json").read_text())["system"]["devel"]
    assert ac.score(run).value == run.devel_score == pytest.approx(expected)
    if "test" in run.predictions and not run.test_labels:
        assert ac.submit([run]).trial.trial == 1


@parametrize_runs("format-[!1]/runs/*")
def test_stored_run_keeps_its_subset_scores_and_intervals(directory):
    for partition, expected in read_expected(directory, "scores.json").items():
        score = ac.score(directory, partition=partition)
        actual = {
            score.format_measurement_name(figure): [
                figure.estimate.value,
                *(figure.estimate.interval or ()),
            ]
            for figure in score.figures
        }
        assert score.unit == expected["unit"]
        assert actual == {
            label: pytest.approx(values) for label, values in expected["figures"].items()
        }


@pytest.mark.slow
@parametrize_runs("format-*/runs/[!i]*")  # `imported` has no model
def test_stored_run_and_a_new_fusion_of_it_predict_new_audio(directory):
    if directory.name == "whisper" and not is_whisper_tiny_available():
        pytest.skip("whisper-tiny cannot be downloaded")
    mood = np.linspace(-1, 1, 60)
    waveform = synthetic.Speaker(150, 0.05).synthesize_speech(mood, mood, np.random.default_rng(0))
    soundfile.write("new.wav", waveform, 16_000)
    run = ac.load_run(directory)
    # int8 arithmetic differs between processors.
    tolerance = 0.05 if run.record.system.settings.get("precision") and "whisper" in run.name else 0
    for source in (run, ac.fuse([run, run], method="mean").directory):
        actual = ac.predict(source, "new.wav", adapt=True).values[-1]
        expected = read_expected(directory, "expected.json")
        np.testing.assert_allclose(actual, expected, atol=tolerance or 2e-3)


@pytest.mark.parametrize("directory", FORMAT_DIRECTORIES, ids=lambda path: path.name)
@pytest.mark.slow
def test_stored_runs_are_ranked_and_reported(cli, directory):
    run_directories = sorted((directory / "runs").iterdir())
    records = json.loads(cli("runs", *run_directories, "--format", "json").stdout)
    assert {record["run"] for record in records} == {path.name for path in run_directories}
    cli("report", directory / "runs/svm", directory / "runs/clip-fusion")
    assert "clip-fusion" in Path("report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("directory", FORMAT_DIRECTORIES, ids=lambda path: path.name)
def test_stored_sweep_is_reported(cli, directory):
    points = json.loads((directory / "sweep/sweep.json").read_text())["points"]
    expected = max(points, key=lambda point: point["devel"])
    assert load_sweep(directory / "sweep").best.values == expected["values"]
    cli("report", directory / "sweep")
    assert f"{100 * expected['devel']:.2f}" in Path("report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("directory", FORMAT_DIRECTORIES, ids=lambda path: path.name)
def test_stored_trial_log_is_extended_without_changes_to_its_lines(cli, svm, directory):
    Path("submissions").mkdir()
    original = Path(shutil.copy(directory / "trials.jsonl", "submissions")).read_text()
    assert "Trial 3" in cli("submit", svm.directory).stdout
    assert read_trials()[0].replies == ["UAR 41.4"]
    assert Path("submissions/trials.jsonl").read_text().startswith(original)
    assert f"uar {100 * read_trials()[0].devel['uar']:.2f}" in cli("trials").stdout
