"""CSV output escapes the cells that a spreadsheet would evaluate, and no others."""

from pathlib import Path

import pandas as pd
import pytest

from avec_compare.io.tables import format_csv, read_table


@pytest.mark.parametrize(
    ("cell", "is_formula"),
    [
        *((cell, False) for cell in ("-1", "+1", "-0.5", "-.5", "-1e-3", "-0,5", "sad")),
        *((cell, True) for cell in ("-1+1", "=1", "-A1", "+sad", "@x", "-", "-inf", "-1-")),
    ],
)
def test_format_csv_escapes_only_formulas_and_every_cell_round_trips(cell, is_formula):
    path = Path("table.csv")
    path.write_text(format_csv([["file", "label"], ["a.wav", cell], ["b.wav", "x"]]))
    assert pd.read_csv(path, dtype=str).label[0] == (f"'{cell}" if is_formula else cell)
    assert read_table(path).get_cells(1)[1] == cell
