"""Assertions that several test modules share."""

import re

import pytest

from avec_compare import InputError


def raises_input_error(match):
    """Expect an `InputError` whose message matches, with options spelled as on the command line."""
    return pytest.raises(
        InputError, check=lambda error: bool(re.search(match, error.command_line_message))
    )
