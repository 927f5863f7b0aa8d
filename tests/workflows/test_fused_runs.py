"""Fusing trained runs, and using the fused run like any other."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import avec_compare as ac
from avec_compare.evaluation.metrics import METRICS
from avec_compare.kinds.fusing import assign_fusion_folds, cross_fit_fusion

pytestmark = pytest.mark.slow


def test_fuse_without_arguments_groups_runs_by_task_and_dimension(cli, svm, boaw, svr):
    for run in (svm, boaw, *svr.values()):
        shutil.copytree(run.directory, Path("runs", run.name))
    for _ in range(2):
        result = cli("fuse")
    fused = {path.name: ac.load_run(path).record.system for path in Path("runs").glob("*fusion*")}
    assert {name: [member.name for member in system.members] for name, system in fused.items()} == {
        "atypical-fusion": ["boaw", "svm"],
        "ces-arousal-fusion": ["arousal", "other"],
    }
    assert "cross-validated" in result.stdout
    assert "valence has no other run" in result.stderr


def test_moved_nested_fusion_reproduces_its_test_predictions(atypical, svm, boaw):
    inner = ac.fuse([svm, boaw], method="vote", out="inner")
    outer = ac.fuse([inner, svm], weights=[1, 2], out="outer")
    with np.load(outer.directory / outer.record.arrays) as arrays:
        assert len({name.split("/")[1] for name in arrays if name.startswith("weights/")}) == 2
    shutil.rmtree("inner")
    Path("outer").rename("moved")
    predictions = ac.predict("moved", sorted((atypical.root / "wav").glob("test_*")))
    np.testing.assert_allclose(predictions.scores, outer.predictions["test"].scores, atol=1e-5)


def test_score_rank_and_submit_report_cross_fitted_score_of_fusion(svm, boaw):
    members = [run.predictions["devel"] for run in (svm, boaw)]
    folds = assign_fusion_folds(members, svm.labels, svm.protocol.groups)
    held_out = cross_fit_fusion(members, svm.labels, METRICS["uar"], folds)
    fused = ac.load_run(ac.fuse([svm, boaw]).directory)
    np.testing.assert_allclose(fused.predictions["devel"].scores, held_out.scores)
    (board,) = ac.rank([fused]).leaderboards
    reported_scores = [ac.score(fused).value, board.entries[0].estimates[0].value]
    reported_scores.append(ac.submit([fused]).trial.devel["uar"])
    assert reported_scores == [held_out.score(svm.labels, METRICS["uar"])] * 3


def test_seed_ensemble_averages_scores_of_its_seeds(atypical, boaw):
    second_seed = ac.train(atypical.corpus, "boaw-svm", words=60, seed=1)
    ensemble = ac.train(atypical.corpus, "boaw-svm", words=60, ensemble=2)
    scores = [run.predictions["test"].scores for run in (boaw, second_seed, ensemble)]
    assert not np.allclose(scores[0], scores[1])
    np.testing.assert_allclose(scores[2], (scores[0] + scores[1]) / 2, atol=1e-6)
    single_prediction = ac.predict(ensemble, [atypical.root / "wav" / "test_0001.wav"])
    np.testing.assert_allclose(single_prediction.scores[0], scores[2][0], atol=1e-5)
