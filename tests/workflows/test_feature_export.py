"""Exporting features, and reading the exports back."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import avec_compare as ac
from avec_compare.io.table_formats import read_any_table

pytestmark = pytest.mark.slow


def test_export_formats_hold_the_same_values_and_read_back(cli, atypical):
    file_names = ["f.csv", "f.arff", "f.parquet"]
    for name in file_names:
        cli("features", "atypical", "--data", atypical.root, "--features", "egemaps", "--out", name)
    expected = pd.read_parquet("f.parquet").set_index("name")
    assert expected.shape == (108, 88)
    csv_table = pd.read_csv("f.csv", index_col="name").astype("float32")
    pd.testing.assert_frame_equal(csv_table, expected)
    arff_table = read_any_table(Path("f.arff"))
    np.testing.assert_array_equal(
        arff_table.parse_numbers(1).astype("float32"), expected.iloc[:, 0]
    )
    assert arff_table.get_cells(89).count("?") == 36
    for name in file_names:
        pd.testing.assert_frame_equal(ac.feature_table(atypical.corpus, [name]), expected)


def test_export_of_recordings_reads_back_and_aligns_with_extracted_features(cli, ces):
    cli("features", "ces", "--data", ces.root, "--features", "mfcc", "--out", "f.csv")
    exported, extracted = np.hsplit(ac.feature_table(ces.corpus, ["f.csv", "mfcc"]).to_numpy(), 2)
    np.testing.assert_array_equal(exported, extracted)
