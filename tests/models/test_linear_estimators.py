"""The linear estimators follow scikit-learn's protocol, and a run does not import it."""

import subprocess
import sys

import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

from avec_compare.models.linear_estimators import (
    LinearSvr,
    PairwiseSvc,
    RidgeClassifier,
    RidgeRegressor,
)

SAMPLE_WEIGHT_CHECK = "check_sample_weight_equivalence_on_dense_data"
LIBSVM_TOLERANCE = {SAMPLE_WEIGHT_CHECK: "libsvm stops at a tolerance, as in scikit-learn's SVC"}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*does not inherit from `sklearn.base.BaseEstimator`")
@pytest.mark.parametrize(
    ("estimator_type", "expected_failures"),
    [
        (RidgeClassifier, {SAMPLE_WEIGHT_CHECK: "sample weights are normalized to a mean of 1"}),
        (PairwiseSvc, LIBSVM_TOLERANCE),
        (RidgeRegressor, {}),
        (LinearSvr, LIBSVM_TOLERANCE),
    ],
)
def test_estimator_passes_scikit_learn_checks(estimator_type, expected_failures):
    results = check_estimator(
        estimator_type(), expected_failed_checks=expected_failures, on_skip=None, on_fail=None
    )
    failures = {
        result["check_name"]: result["exception"]
        for result in results
        if result["status"] == "failed"
    }
    assert not failures
    assert sum(result["status"] == "passed" for result in results) > 45


@pytest.mark.parametrize("estimator_type", [RidgeClassifier, PairwiseSvc])
def test_fit_path_matches_fit_for_each_c(estimator_type):
    rng = np.random.default_rng(0)
    labels = np.arange(60) % 3
    X = rng.normal(size=(60, 4)) + np.eye(3, 4)[labels]
    for fitted in estimator_type().fit_path(X, np.eye(3)[labels], [0.01, 1]):
        expected = estimator_type(C=fitted.C).fit(X, labels)
        np.testing.assert_allclose(
            fitted.decision_function(X), expected.decision_function(X), atol=1e-5
        )


@pytest.mark.slow
def test_stored_linear_runs_predict_and_a_ridge_trains_without_scikit_learn(svm, svr, atypical):
    script = (
        "import sys; sys.modules['sklearn'] = None\n"
        "import avec_compare as ac\n"
        "package, audio, *runs = sys.argv[1:]\n"
        "for run in [*runs, ac.train(package, 'whisper', features='compare', jobs=1).directory]:\n"
        "    ac.predict(run, audio, jobs=1)"
    )
    audio = atypical.corpus.items[0].audio
    arguments = atypical.root, audio, svm.directory, svr["arousal"].directory
    subprocess.run([sys.executable, "-c", script, *arguments], check=True)
