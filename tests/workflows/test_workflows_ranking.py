"""The table of runs, and its tests against the best run."""

import csv
import io

import pandas as pd
import pytest

import avec_compare as ac
from avec_compare.evaluation.uncertainty import apply_holm_correction


@pytest.fixture
def imported_runs(atypical):
    """Import runs that are correct for all clips, for all but one, and for half of them."""
    gold = atypical.corpus.part("devel").labels.labels
    for name, error_count in {"all_right": 0, "nearly": 1, "half": 18}.items():
        rows = [
            (clip, "sad" if label != "sad" else "angry") if index < error_count else (clip, label)
            for index, (clip, label) in enumerate(gold.items())
        ]
        pd.DataFrame(rows, columns=["file", "prediction"]).to_csv(f"{name}.csv", index=False)
        ac.import_run(f"{name}.csv", atypical.corpus)


@pytest.mark.usefixtures("imported_runs")
@pytest.mark.slow
def test_runs_marks_systems_that_are_worse_after_holm_correction(cli):
    rows = list(csv.DictReader(io.StringIO(cli("runs", "--format", "csv").stdout)))
    assert [row["system"] for row in rows] == ["all_right", "nearly", "half"]
    uncorrected = [
        ac.compare(f"runs/{rows[0]['run']}", f"runs/{row['run']}").differences[0]
        for row in rows[1:]
    ]
    corrected = apply_holm_correction([result.estimate.p_value for result in uncorrected])
    assert [float(row["p_against_best"]) for row in rows[1:]] == pytest.approx(corrected, abs=1e-6)
    latex = cli("runs", "--format", "latex").stdout
    assert r"half $\dagger$ &" in latex
    assert "nearly &" in latex
    assert r"all\_right & 100.00" in latex
    assert ac.rank().to_frame().macro_f1.iloc[0] == 1
