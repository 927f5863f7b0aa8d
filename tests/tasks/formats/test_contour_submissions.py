"""Writing and validating AVEC's contour submissions."""

import re
from pathlib import Path

import pytest
from assertions import raises_input_error
from submission_files import replace_in_file

import avec_compare as ac

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("year", "file_name", "first_line_pattern", "line_count"),
    [
        ("2018", "valence/Test_HU_02.csv", r"'Test_HU_02';0\.000000;-?\d\.\d{6}", 1768),
        ("2019", "Test_HU_02.csv", "name;timestamp;arousal;valence;liking", 1769),
        ("2017", "Test_HU_02.csv", r"'Test_HU_02';0\.000000(;-?\d\.\d{6}){2};0\.000000", 1768),
    ],
)
def test_submit_combines_ces_dimensions_in_the_format_of_each_year(
    cli, svr, ces, year, file_name, first_line_pattern, line_count
):
    result = cli(
        "submit",
        svr["valence"].directory,
        svr["arousal"].directory,
        "--out",
        "out",
        "--format",
        year,
    )
    assert "No run predicts liking" in result.stderr
    lines = Path("out", file_name).read_text().splitlines()
    assert re.fullmatch(first_line_pattern, lines[0])
    assert len(lines) == line_count
    cli("validate", "out")
    cli("validate", "out", "--data", ces.root)
    submission_ccc, run_ccc = (
        ac.score(source, ces.answers).as_dict()["ccc"]["Test_HU"]["valence"]
        for source in ("out", svr["valence"])
    )
    assert submission_ccc == pytest.approx(run_ccc, abs=1e-5)


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        (r"(?s)'Test_DE_01';10\.0.*", "", "has 100 rows"),
        (r"\.", ",", "line 1: expected a row like"),
        (r"(;0\.300000;).*", r"\1nan", "line 4"),
        (r".*;0\.300000;.*\n", "", "row 4 is at 0.4 s"),
        ("DE_01", "DE_02", "line 1"),
        (r"(?s).+", "", "line 1"),
    ],
)
def test_validate_rejects_invalid_ces_submission(svr, ces, pattern, replacement, message):
    ac.submit([svr["arousal"]], out="out")
    replace_in_file(Path("out/arousal/Test_DE_01.csv"), pattern, replacement)
    with raises_input_error(f"Test_DE_01.csv.*{message}"):
        ac.validate("out", ces.corpus)


def test_validate_and_score_reject_a_missing_recording(svr, ces, refused):
    ac.submit([svr["arousal"]], out="out")
    Path("out/arousal/Test_HU_01.csv").unlink()
    assert "1 missing (Test_HU_01)" in refused("validate", "out")
    assert "1 missing (Test_HU_01)" in refused("score", "out", ces.answers)
