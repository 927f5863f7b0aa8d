"""The options that are made from the models' settings."""

import click
import pytest
from click.testing import CliRunner

from avec_compare.cli.settings import ModelCommand


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("--adapt atypical", True),
        ("atypical --no-adapt", False),
        ("--adapt auto atypical", "auto"),
        ("atypical --adapt=auto", "auto"),
    ],
)
def test_adapt_is_a_flag_that_may_take_auto(arguments, expected):
    params = {}
    command = ModelCommand("train", params=[click.Argument(["task"])], callback=params.update)
    assert CliRunner().invoke(command, arguments).exit_code == 0
    assert (params["task"], params["adapt"]) == ("atypical", expected)
