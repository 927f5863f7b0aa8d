"""What commands do before any work: help, validation of settings, and imports."""

import subprocess
import sys
from pathlib import Path

import pytest

from avec_compare.cli import COMMANDS


@pytest.mark.parametrize("command", [*COMMANDS, "train ces", "train atypical", "sweep ces"])
def test_every_command_prints_help(cli, command):
    assert "Usage:" in cli(*command.split(), "--help").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("atypical --epochs 3", "epochs is not one of its settings"),
        ("atypical --balance 5:4", "balance should be none, equal"),
        ("atypical --speed 0", "speed should be greater"),
        ("atypical --features compaer", "Unknown features 'compaer'"),
        ("atypical --layer 2", "layer applies only to encoder"),
        ("atypical --model resnet --segment 0.05", "whole number of hops"),
        ("atypical --cv loso", "--groups"),
        ("atypical --seed 1 --seed 2", "--seed takes one value"),
        ("atypical --metric ccc", "The metrics for classes are uar"),
        ("ces --dim joy", "no dimension 'joy'"),
        ("ces --delay nan", "delay"),
        ("ces --model lstm --causal", "causal is not one of its settings"),
        ("ces --causal --features boaw", "causal takes"),
    ],
)
@pytest.mark.slow
def test_train_rejects_invalid_settings_before_writing_run(request, refused, arguments, message):
    package = request.getfixturevalue(arguments.split()[0])
    assert message in refused("train", *arguments.split(), "--data", package.root)
    assert not Path("runs").exists()


@pytest.mark.slow
def test_commands_on_linear_model_do_not_import_tensorflow(atypical):
    script = f"""
import sys
from avec_compare.cli import main
main(["train", "atypical", "--data", "{atypical.root}", "--out", "a"], standalone_mode=False)
for line in ["fuse a a --out b", "submit b --out c", "validate c", "score b"]:
    main(line.split(), standalone_mode=False)
assert not {{"tensorflow", "keras"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
