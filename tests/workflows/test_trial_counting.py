"""Trials are counted for each package and target, whatever its directory is called."""

import json
from pathlib import Path

import numpy as np
import packages
import pandas as pd
import pytest

import avec_compare as ac

pytestmark = pytest.mark.slow


def submit_trial(root, **options):
    """Train on random features, submit, and return the trial's number."""
    corpus = ac.load_corpus(root, **options)
    features = np.random.default_rng(0).normal(size=(len(corpus.names), 3))
    pd.DataFrame(features, corpus.names).to_csv("features.csv")
    return ac.submit([ac.train(corpus, features="features.csv", jobs=1)]).trial.trial


def test_renamed_package_keeps_its_trial_count(clips):
    source_clips = packages.read_clips(clips)
    root = packages.write_mask(Path(), source_clips).root
    assert submit_trial(root) == 1
    assert submit_trial(root.rename("download")) == 2
    other = packages.write_compare_2019(Path(), source_clips, "other", packages.get_class_index)
    assert submit_trial(other.root) == 1


def test_trials_logged_under_one_name_are_counted_separately_for_each_target(clips):
    root = packages.write_requests(Path(), packages.read_clips(clips)).root
    targets = ("request", "complaint", "complaint")
    assert [submit_trial(root, columns={"label": target}) for target in targets] == [1, 1, 2]
    log_path = Path("submissions/trials.jsonl")
    records = [json.loads(line) for line in log_path.read_text().splitlines()]
    for number, record in enumerate(records, 1):
        record.update(package="data", trial=number)
        del record["package_digest"]
    packages.write_lines(log_path, *map(json.dumps, records))
    assert [submit_trial(root, columns={"label": target}) for target in targets[:2]] == [2, 3]
