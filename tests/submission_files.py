"""Helpers that locate, read and corrupt the files of a submission."""

import re
from pathlib import Path


def get_only_path(directory, pattern="*"):
    """Return the one path in `directory` that matches `pattern`."""
    (path,) = Path(directory).glob(pattern)
    return path


def read_csv_rows(path):
    """Return the cells of each row after the header of a CSV file without quoting."""
    return [line.split(",") for line in path.read_text().splitlines()[1:]]


def replace_in_file(path, pattern, replacement):
    """Replace every match of the regular expression `pattern`, which must match at least once."""
    text, match_count = re.subn(pattern, replacement, path.read_text())
    assert match_count
    path.write_text(text)
