"""AVEC's CES: what differs in the editions of 2017 and 2019."""

from pathlib import Path

import numpy as np
import packages
import pytest
from submission_files import replace_in_file

import avec_compare as ac


@pytest.fixture
def corpus_2019(ces):
    root = ces.copy("AVEC2019_CES").root
    for old_name, new_name in (("Train_DE_07", "Train_HU_01"), ("Devel_DE_03", "Devel_HU_01")):
        for path in list(root.glob(f"*/{old_name}.*")):
            if path.parent.name == "labels":
                replace_in_file(path, old_name, new_name)
            path.rename(path.with_stem(new_name))
    return ac.load_corpus(root)


@pytest.mark.slow
def test_validate_requires_headers_for_2019_and_rejects_them_for_2018(corpus_2019, svr, ces):
    submission = ac.submit([svr["arousal"]], out="submission").folder
    with pytest.raises(ac.InputError, match="needs the header name;timestamp;arousal"):
        ac.validate(submission, corpus_2019)
    for path in submission.glob("*/*.csv"):
        path.write_text("name;timestamp;arousal\n" + path.read_text())
    assert ac.validate(submission, corpus_2019) == "4 recordings with arousal"
    assert ac.validate(submission) == "4 recordings with arousal"
    with pytest.raises(ac.InputError, match="takes no header"):
        ac.validate(submission, ces.corpus)


@pytest.mark.slow
def test_score_for_2019_also_pools_the_two_devel_cultures(corpus_2019):
    run = ac.train(corpus_2019, "boaw-svr", dim="arousal", delay=3, features="egemaps")
    ccc_by_subset = ac.score(run).as_dict()["ccc"]
    assert set(ccc_by_subset) == {"Devel_DE", "Devel_HU", "Devel"}
    gold = run.labels.with_targets(["arousal"]).values
    predicted = run.predictions["devel"].values
    covariance = np.mean((gold - gold.mean()) * (predicted - predicted.mean()))
    bias = gold.mean() - predicted.mean()
    expected = 2 * covariance / (gold.var(ddof=1) + predicted.var(ddof=1) + bias**2)
    assert ccc_by_subset["Devel"]["arousal"] == pytest.approx(expected, abs=1e-6)


def test_2017_package_is_found_by_its_directory_name():
    packages.write_lines(
        Path("AVEC_17_Emotion_Sub-Challenge/labels/Train_01.csv"), "Train_01;0.0;0;0;0"
    )
    assert ac.load_corpus(task="ces").manifest.submission == "2017"
