"""A corpus's metadata columns, and which of them a run may store."""

import re
from collections import defaultdict
from collections.abc import Collection

from avec_compare.corpus.corpus import Corpus
from avec_compare.io.tables import parse_number

_TEXT_HEADER = re.compile(r"text|transcript\w*|comments?|notes?|words", re.IGNORECASE)
MAX_CELL_WORDS, MAX_CELL_LENGTH, MAX_CATEGORIES = 4, 48, 100


def get_metadata_columns(corpus: Corpus) -> dict[str, dict[str, str]]:
    """Return each metadata column's cells by instance name."""
    columns: dict[str, dict[str, str]] = defaultdict(dict)
    for item in corpus.items:
        for column_name, cell in item.columns.items():
            columns[column_name][item.name] = cell
    return dict(columns)


def get_storable_columns(corpus: Corpus) -> dict[str, dict[str, str]]:
    """Return the metadata columns for a run's record: for clips, all but free text.

    Runs are shared, and the transcripts of a licensed corpus must not travel with them.
    """
    return {
        column_name: cells
        for column_name, cells in get_metadata_columns(corpus).items()
        if corpus.kind.instance_type != "clip" or not _is_free_text(column_name, cells.values())
    }


def _is_free_text(column_name: str, cells: Collection[str]) -> bool:
    """Whether a column holds text, by its name or its cells, and not numbers or categories."""
    texts = {cell for cell in set(cells) if cell and parse_number(cell) is None}
    if column_name == "corpus" or not texts:
        return False
    return (
        any(map(_TEXT_HEADER.fullmatch, re.split(r"[\W_]+", column_name)))
        or any(len(text.split()) > MAX_CELL_WORDS or len(text) > MAX_CELL_LENGTH for text in texts)
        or len(texts) > max(MAX_CATEGORIES, len(cells) / 2)
    )
