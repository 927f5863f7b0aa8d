"""Plots of predictions, and the files that they are saved to."""

from pathlib import Path

import numpy as np
import pytest

from avec_compare.kinds import PREDICTION_TYPES, ClassScores, ClipValues, Contour, Contours
from avec_compare.reports import plots
from avec_compare.reports.prediction_plots import PLOTTERS


def test_every_prediction_type_has_plotter():
    assert PLOTTERS.keys() == PREDICTION_TYPES.keys()


@pytest.mark.parametrize(
    ("predictions", "label_without_gold", "label_with_gold"),
    [
        (ClassScores.from_labels({"a": "x", "b": "y"}, ["x", "y"]), "clips", "predicted"),
        (ClipValues(("a", "b"), ("v",), np.array([[0.0], [1.0]])), "predicted", "gold"),
        (Contours({"a": Contour(np.arange(2), np.eye(2))}, ("v", "w")), "seconds", "seconds"),
    ],
)
def test_prediction_plot_labels_x_axis(predictions, label_without_gold, label_with_gold):
    for gold, expected in ((None, label_without_gold), (predictions, label_with_gold)):
        assert expected in [
            axes.get_xlabel() for axes in plots.plot_predictions(predictions, gold).axes
        ]


@pytest.mark.slow
def test_predict_writes_csv_and_plot(cli, svm, svr, atypical, ces):
    lines = cli(
        "predict", svm.directory, atypical.root / "wav" / "test_0001.wav"
    ).stdout.splitlines()
    assert lines[0] == "file,class,angry,happy,neutral,sad"
    assert lines[1].split(",")[1] == svm.predictions["test"].labels["test_0001.wav"]
    result = cli(
        "predict",
        svr["valence"].directory,
        ces.root / "audio/Test_DE_01.wav",
        "--out",
        "c.csv",
        "--plot",
        "c.png",
    )
    assert "the whole recording counts as the subject's" in result.stderr
    assert Path("c.csv").read_text().startswith("file,time,valence\n")
    assert Path("c.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("name", ["c.pdf", "c.png", "c.svg"])
@pytest.mark.slow
def test_plot_overwrites_unrelated_file_only_with_force(cli, refused, svr, ces, name):
    arguments = (
        "predict",
        svr["valence"].directory,
        ces.root / "audio/Test_DE_01.wav",
        "--plot",
        name,
    )
    Path(name).write_text("unrelated content")
    assert "holds something else" in refused(*arguments)
    assert Path(name).read_text() == "unrelated content"
    cli(*arguments, "--force")
    cli(*arguments)


@pytest.mark.slow
def test_invalid_plot_request_is_rejected_before_reading_audio(refused, svr):
    missing_paths = [f"{number}.wav" for number in range(21)]
    assert "at most 20" in refused(
        "predict", svr["valence"].directory, *missing_paths, "--plot", "c.png"
    )
    assert "must end in" in refused(
        "predict", svr["valence"].directory, missing_paths[0], "--plot", "c.jpg"
    )
