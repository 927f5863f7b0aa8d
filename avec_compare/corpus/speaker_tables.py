"""Reading speakers from a separate table, as `--groups` names one."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from avec_compare.corpus.corpus import Corpus
from avec_compare.corpus.rows import KeyRows
from avec_compare.io.columns import COLUMN_NAMES_BY_ROLE, Columns
from avec_compare.io.keyed_tables import read_keyed_table
from avec_compare.io.names import resolve_ids, split_span
from avec_compare.support.messages import InputError, format_list


def read_speakers(names: Sequence[str], path: Path) -> dict[str, str]:
    """Return the speaker of each of `names` from the table at `path`, which must list them all."""
    speakers = _read_listed_speakers(names, path)
    _require_speakers(names, speakers, path)
    return speakers


def add_speakers(corpus: Corpus, path: Path) -> Corpus:
    """Return the corpus with speakers from the table at `path`, which may omit whole test sets."""
    speakers = _read_listed_speakers(corpus.names, path, corpus.manifest.columns)
    listed_subsets = {
        item.subset for item in corpus.items if item.partition == "test" and item.name in speakers
    }
    required_names = [
        item.name
        for item in corpus.items
        if item.partition != "test" or item.subset in listed_subsets
    ]
    _require_speakers(required_names, speakers, path)
    items = (replace(item, speaker=speakers.get(item.name, item.speaker)) for item in corpus.items)
    return replace(corpus, items=tuple(items), roles={**corpus.roles, "speaker": path.name})


def _read_listed_speakers(
    names: Sequence[str], path: Path, columns: Mapping[str, str] = {}
) -> dict[str, str]:
    """Return the speakers that the table has for `names`. A file's row serves its spans too."""
    columns = {
        role: header for role, header in columns.items() if role in ("file", "speaker") and header
    }
    table = read_keyed_table(path, COLUMN_NAMES_BY_ROLE["speaker"], columns.values())
    rows = KeyRows(Columns(table, columns | {"partition": ""}, columns), strict=False)
    rows.columns.require_role("speaker")
    listed = dict(zip(rows.names, rows.read_speakers(), strict=True))
    file_names = [split_span(name)[0] for name in names]
    return {
        name: speaker
        for name, span_key, file_key in zip(
            names, resolve_ids(names, listed), resolve_ids(file_names, listed), strict=True
        )
        if (speaker := listed.get(span_key) or listed.get(file_key))
    }


def _require_speakers(names: Sequence[str], speakers: Mapping[str, str], path: Path) -> None:
    """Raise `InputError` if any of `names` has no entry in `speakers`."""
    if missing := [name for name in names if name not in speakers]:
        raise InputError(f"{path}: there is no speaker for {format_list(missing)}.")
