"""Tables of scores and comparisons, and their output formats."""

import json
from pathlib import Path

import pytest

from avec_compare.reports.table import ReportTable


def test_table_escapes_markup_in_every_format():
    table = ReportTable("Title\n\\evil", ["", "x"], [["a_b & 5% \\x $|<", "1"]])
    assert r"a\_b \& 5\% \textbackslash{}x \$\textbar{}\textless{} & 1 \\" in table.to_latex()
    assert "\n\\evil" not in table.to_latex()
    assert r"| a_b \& 5% \\x \$\|\< | 1 |" in table.to_markdown()
    assert "[bold]x" in ReportTable("", ["a"], [["[bold]x"]]).to_text()


@pytest.mark.slow
def test_score_reports_resampling_unit_and_settings_signature(cli, svm, atypical):
    Path("groups.csv").write_text("".join(f"{name},{name[-5]}\n" for name in atypical.corpus.names))

    def run_score(*options):
        return json.loads(cli("score", svm.directory, atypical.answers, "--json", *options).stdout)

    clips, speakers, reseeded = (
        run_score(),
        run_score("--groups", "groups.csv"),
        run_score("--seed", 1),
    )
    assert (clips["unit"], speakers["unit"]) == ("clips", "speakers")
    assert clips["interval"][0] < clips["uar"] <= clips["interval"][1]
    assert len({result["signature"] for result in (clips, speakers, reseeded)}) == 3
    assert run_score() == clips
    assert r"\begin{tabular}" in cli("score", svm.directory, "--format", "latex").stdout


@pytest.mark.slow
def test_compare_uses_devel_unless_gold_is_given(cli, svr, ces):
    runs = svr["arousal"], svr["other"]
    directories = [run.directory for run in runs]
    (devel,) = json.loads(cli("compare", *directories, "--json").stdout)["differences"]
    assert devel["difference"] == pytest.approx(runs[0].devel_score - runs[1].devel_score)
    assert "Test_HU arousal" in cli("compare", *directories, "--gold", ces.answers).stdout
