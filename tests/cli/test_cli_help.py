"""Command names and help texts."""

import click
import pytest

from avec_compare.cli import COMMANDS, main
from avec_compare.io.columns import COLUMN_NAMES_BY_ROLE


@pytest.mark.parametrize("name", COMMANDS)
def test_command_is_found_by_name_and_all_its_options_have_help(name):
    command = main.get_command(None, name)
    assert command.name == name
    options = [param for param in command.params if isinstance(param, click.Option)]
    assert [option.name for option in options if not option.help] == []


def test_column_help_lists_every_role(cli):
    help_text = " ".join(cli("score", "--help").stdout.split())
    assert f"Roles: {', '.join(COLUMN_NAMES_BY_ROLE)}." in help_text
