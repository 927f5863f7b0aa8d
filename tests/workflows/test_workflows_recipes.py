"""Validating and running recipes."""

import json
from pathlib import Path

import pytest

import avec_compare as ac
from avec_compare.runs.trials import read_trials
from avec_compare.tasks import TASKS
from avec_compare.workflows.recipes import RECIPES_DIRECTORY, check_steps, read_recipe

RECIPE = """
task = "atypical"
title = "A test"
published_on = "another corpus"
minutes_per_hour = { full = 6000, reduced = 1 }
submit = "both"

[steps.svm]
vary = ["balance=none,equal"]
table = "Systems"
published = { devel = 0.378 }

[steps.bags]
model = "boaw-svm"
settings = { words = 60 }
reduced = { words = 20 }

[steps.both]
fuse = ["svm", "bags"]
table = "Systems"
"""


@pytest.mark.parametrize("reduced", [False, True])
@pytest.mark.parametrize(
    "path", sorted(RECIPES_DIRECTORY.glob("*.toml")), ids=lambda path: path.stem
)
@pytest.mark.slow
def test_builtin_recipes_have_valid_settings(request, path, reduced):
    task, _, name = path.stem.rpartition("-")
    kind = TASKS[task].kind
    if kind is ac.ClipValues:
        corpus = ac.load_corpus(request.getfixturevalue("clips"), values=["arousal"])
    else:
        corpus = request.getfixturevalue("ces" if kind is ac.Contours else "atypical").corpus
    recipe = read_recipe(task, kind, name)
    assert check_steps(ac.Bench.set_up(corpus), recipe, {}, reduced=reduced) > 0


@pytest.mark.slow
def test_recipe_writes_a_submission_and_reuses_runs_when_repeated(cli, atypical):
    Path("recipe.toml").write_text(RECIPE)
    arguments = (
        "run",
        "atypical",
        "--data",
        atypical.root,
        "--recipe",
        "recipe.toml",
        "--out",
        "out",
    )
    first, second = cli(*arguments), cli(*arguments)
    assert "hours" in first.stderr
    assert "[37.80]" in first.stdout
    assert "as published, on another corpus" in first.stdout
    assert first.stdout == second.stdout
    assert second.stderr.count("already holds this run") == 4
    assert len(read_trials()) == 1
    assert (
        json.loads(cli("score", "out/submission", atypical.answers, "--json").stdout)["uar"] > 0.6
    )
    assert "Leaderboard" in Path("out/report.html").read_text()


@pytest.mark.slow
def test_recipe_without_submit_logs_no_trial_and_keeps_an_edited_table(cli, refused, atypical):
    Path("recipe.toml").write_text(RECIPE.replace('submit = "both"', ""))
    arguments = "run", "--data", atypical.root, "--recipe", "recipe.toml", "--out", "out"
    cli(*arguments)
    assert not Path("submissions").exists()
    Path("out/tables.md").write_text("edited by the user")
    assert "--force" in refused(*arguments)


@pytest.mark.slow
def test_recipe_with_an_unknown_setting_is_rejected_before_training(refused, atypical):
    Path("recipe.toml").write_text(RECIPE.replace("words = 60", "wrods = 60"))
    assert "wrods" in refused("run", "atypical", "--data", atypical.root, "--recipe", "recipe.toml")
    assert not Path("results").exists()
