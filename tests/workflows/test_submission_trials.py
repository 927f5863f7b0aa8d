"""`submit` logs and retains every trial, and protects the output directory."""

from pathlib import Path

import pytest
from submission_files import get_only_path

from avec_compare.runs.trials import read_trials

pytestmark = pytest.mark.slow


def test_submit_rejects_two_runs_for_the_same_dimension(refused, svr):
    assert "Fuse them first" in refused("submit", svr["arousal"].directory, svr["other"].directory)
    assert not Path("submissions").exists()


def test_submit_logs_counts_and_retains_trials(cli, svm, boaw, svr, atypical):
    cli("submit", svm.directory, "--archive", "--team", "Owls")
    first_trial_files = {path: path.read_bytes() for path in Path("submissions").glob("*trial-1/*")}
    assert "repeat" not in cli("submit", boaw.directory).stderr
    warnings = [cli("submit", svm.directory).stderr for _ in range(4)]
    assert "repeat trial 1" in warnings[0]
    assert ["allow 5" in warning for warning in warnings] == [False, False, False, True]
    cli("submit", svr["arousal"].directory)
    assert "41.4 % UAR" in cli("trials", "--reply", 2, "41.4 % UAR").stdout
    trials = read_trials()
    assert [trial.trial for trial in trials] == [1, 2, 3, 4, 5, 6, 1]
    assert trials[1].runs == ["boaw"]
    assert trials[1].devel == {"uar": boaw.devel_score}
    assert trials[1].replies == ["41.4 % UAR"]
    assert len(first_trial_files) == 2
    assert all(path.read_bytes() == content for path, content in first_trial_files.items())
    cli("validate", get_only_path("submissions", "*Owls_1.zip"), "--data", atypical.root)


def test_submit_to_a_directory_with_other_files_needs_force_and_keeps_them(cli, refused, svm, boaw):
    cli("submit", svm.directory, "--out", "out")
    Path("out/notes.txt").write_text("mine")
    assert "--force" in refused("submit", boaw.directory, "--out", "out")
    trial_directory = get_only_path("submissions", "*trial-1")
    assert "never overwritten" in refused(
        "submit", boaw.directory, "--out", trial_directory, "--force"
    )
    assert len(read_trials()) == 1
    cli("submit", boaw.directory, "--out", "out", "--force")
    assert sorted(path.name for path in Path("out").iterdir()) == [
        "ComParE2018_AtypicalAffect.test.team_2.arff",
        "ComParE2018_AtypicalAffect.test.team_2.csv",
        "notes.txt",
    ]
