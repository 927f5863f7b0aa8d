"""MuSe: its submission formats, and the tables that the organisers' baselines write."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import packages
import pandas as pd
import pytest
from submission_files import replace_in_file

import avec_compare as ac
from avec_compare.corpus.manifest import Manifest
from avec_compare.tasks.formats.segment_tables import RowKeys
from avec_compare.tasks.label_reading import read_labels_with_task

BASELINE_PATH = Path("valence/predictions_test.csv")


class BaselineOutput(NamedTuple):
    """The 2023 baseline's table for a package's test valence, with its CCC."""

    gold_path: Path
    table: pd.DataFrame
    ccc: float


@pytest.fixture
def baseline(ces):
    package = packages.write_muse(Path(), ces, ("physio-arousal", "valence"))
    paths = sorted(package.gold_path.glob("valence/*.csv"))
    gold = pd.concat(pd.read_csv(path).assign(subject=path.stem) for path in paths)
    predicted = gold.value + np.random.default_rng(0).normal(0, 0.2, len(gold))
    columns = {
        "meta_col_0": gold.subject,
        "meta_col_1": gold.timestamp,
        "meta_col_2": gold.segment_id,
        "prediction": predicted,
        "label": gold.value,
    }
    covariance = np.cov(gold.value, predicted)
    bias = gold.value.mean() - predicted.mean()
    ccc = 2 * covariance[0, 1] / (covariance.trace() + bias**2)
    BASELINE_PATH.parent.mkdir()
    return BaselineOutput(package.gold_path, pd.DataFrame(columns), ccc)


def test_row_keys_round_trip_through_their_stored_text():
    row_keys = RowKeys(np.array([500.0, 1000, 1500, 4000, 4250, 4500]), list("111122"))
    assert row_keys.to_text() == "500:500:3:1;4000:0:1:1;4250:250:2:2"
    decoded = RowKeys.from_text(row_keys.to_text())
    np.testing.assert_array_equal(decoded.times_ms, row_keys.times_ms)
    assert decoded.segment_ids == row_keys.segment_ids


@pytest.mark.slow
def test_muse_2022_submits_physio_arousal_in_one_table(ces):
    package = packages.write_muse(Path(), ces, ("physio-arousal", "valence"))
    corpus = ac.load_corpus(package.root)
    assert corpus.labels.targets == ("physio-arousal", "valence")
    run = ac.train(corpus, "boaw-svr", dim="physio-arousal", delay=3, features="egemaps")
    directory_2022 = ac.submit([run]).folder
    table_path = directory_2022 / "physio-arousal/predictions_test.csv"
    expected_start = "meta_col_0,meta_col_1,meta_col_2,prediction\n8,500,1,"
    assert table_path.read_text().startswith(expected_start)
    directory_2021 = ac.submit([run], format="2021").folder
    expected = ac.score(run, package.gold_path).value
    for source in (directory_2022, table_path, directory_2021, directory_2021 / "physio-arousal"):
        assert ac.score(source, package.gold_path).value == pytest.approx(expected, abs=1e-5)
    replace_in_file(table_path, "9,12500,2", "9,12500,1")
    with pytest.raises(ac.InputError, match="row 21 must be at 12500 ms, in segment 2"):
        ac.validate(directory_2022, corpus)


@pytest.mark.slow
def test_muse_layout_is_read_by_a_manifest_that_names_the_task_ces(ces):
    packages.write_muse(Path(), ces)
    manifest_path = packages.write_lines(
        Path("muse.toml"),
        'task = "ces"\nroot = "c1_muse"\naudio = "raw_data/audio"\ntime_unit = 0.001',
        'table = "metadata/partition.csv"\nlabels = "label_segments/{dimension}/{name}"',
        'dimensions = ["arousal", "valence"]',
    )
    assert len(ac.load_corpus(manifest_path, "ces").labels.names) == 8


def test_muse_2023_table_is_scored_by_its_prediction_column(baseline):
    baseline.table.to_csv(BASELINE_PATH, index=False)
    assert ac.score(BASELINE_PATH, BASELINE_PATH).value == pytest.approx(baseline.ccc)
    baseline.table.assign(label=np.nan).to_csv(BASELINE_PATH, index=False)
    assert ac.score(BASELINE_PATH, baseline.gold_path).value == pytest.approx(baseline.ccc)


def test_muse_2023_personalization_table_is_matched_by_position(baseline):
    table = baseline.table[["meta_col_0", "prediction", "label"]]
    table.columns = ["meta_subj_id", "pred", "label_gs"]
    table.to_csv(BASELINE_PATH, index=False)
    assert ac.score(BASELINE_PATH, BASELINE_PATH).value == pytest.approx(baseline.ccc)
    assert ac.score(BASELINE_PATH, baseline.gold_path).value == pytest.approx(baseline.ccc)
    gold = read_labels_with_task(baseline.gold_path, "gold", Manifest()).corpus.labels
    predictions = read_labels_with_task(
        BASELINE_PATH, "predictions", Manifest(), gold
    ).corpus.labels
    np.testing.assert_array_equal(predictions.recordings["9"].times, gold.recordings["9"].times)
    table[1:].to_csv(BASELINE_PATH, index=False)
    with pytest.raises(ac.InputError, match="matched by position"):
        read_labels_with_task(BASELINE_PATH, "predictions", Manifest(), gold)
