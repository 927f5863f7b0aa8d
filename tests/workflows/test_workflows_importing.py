"""Importing another tool's predictions as a run."""

import numpy as np
import pytest

import avec_compare as ac


@pytest.fixture(scope="module")
def svm_run(clips, tmp_path_factory):
    out = tmp_path_factory.mktemp("run") / "svm"
    return ac.train(ac.load_corpus(clips), "compare-svm", features="egemaps", out=out)


@pytest.mark.slow
def test_import_saves_class_probabilities_as_a_run(cli, refused, svm_run, clips):
    for partition, predictions in svm_run.predictions.items():
        predictions.to_frame().drop(columns="class").iloc[::-1].to_csv(
            f"{partition}.csv", index=False
        )
    assert "no prediction for" in refused("import", "test.csv", "--data", clips)
    assert "more than one" in refused("import", "devel.csv", "devel.csv", "--data", clips)
    cli("import", "devel.csv", "test.csv", "--data", clips, "--out", "imported")
    fused = ac.fuse(["imported", svm_run], method="mean")
    np.testing.assert_allclose(
        fused.predictions["test"].scores, svm_run.predictions["test"].scores, atol=1e-5
    )
    assert ac.score(ac.submit(["imported"]).folder, clips).value == ac.score(svm_run, clips).value
    assert "no model to apply" in refused("predict", fused.directory, clips)


@pytest.mark.slow
def test_import_saves_contours_as_a_run(cli, svr, ces):
    run = svr["arousal"]
    run.predictions["devel"].concat_instances(run.predictions["test"]).to_frame().to_csv(
        "c.csv", index=False
    )
    cli("import", "c.csv", "--data", ces.root, "--out", "imported")
    assert ac.compare("imported", run, ces.answers).differences[0].estimate.value == pytest.approx(
        0, abs=1e-5
    )
    cli("submit", "imported")
