"""Matching the names of instances across their spellings."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from avec_compare.io.audio import AUDIO_SUFFIXES
from avec_compare.support.messages import InputError, format_list

_NAME_WITH_SPAN = re.compile(r"(.*?)(@\d+\.\d{3}-(?:\d+\.\d{3})?)")


def add_span_suffix(name: str, start: float, end: float | None) -> str:
    """Return the name of a clip that is cut from a file, such as `a.wav@1.000-2.500`."""
    if not (start or end) or split_span(name)[1]:
        return name
    return f"{name}@{start:.3f}-{'' if end is None else f'{end:.3f}'}"


def split_span(name: str) -> tuple[str, str]:
    """Split a name into the file's name and the suffix that `add_span_suffix` added, if any."""
    match = _NAME_WITH_SPAN.fullmatch(name) if "@" in name else None
    return (match[1], match[2]) if match else (name, "")


def normalize_name(name: str) -> str:
    """Normalize a name's letter case, Unicode form and slashes, and drop its audio suffix."""
    key = unicodedata.normalize("NFC", name).casefold().replace("\\", "/").removeprefix("./")
    key, span = split_span(key)
    return (key.rpartition(".")[0] if key.endswith(AUDIO_SUFFIXES) else key) + span


def list_duplicates(names: Sequence[str]) -> list[str]:
    """Return each spelling of the names whose `normalize_name` occurs more than once."""
    counts = Counter(map(normalize_name, names))
    return list(dict.fromkeys(name for name in names if counts[normalize_name(name)] > 1))


def resolve_ids(names: Iterable[str], reference_names: Iterable[str]) -> list[str]:
    """Return each name as `reference_names` spells it, or unchanged if it has no match there.

    Either name may have leading directories, or a span from time 0, that the other lacks, if
    the match is one to one.
    """
    raw_names, references = list(names), set(reference_names)
    if references.issuperset(raw_names):
        return raw_names
    reference_by_key = {normalize_name(name): name for name in sorted(references)}
    keys = [normalize_name(name) for name in raw_names]
    unmatched_keys = set(keys) - reference_by_key.keys()
    candidates: dict[str, list[str]] = {
        key: [short for short in _list_shortened_keys(key) if short in reference_by_key][:1]
        for key in unmatched_keys
    }
    if unmatched_keys:
        for reference_key in reference_by_key:
            for short_key in unmatched_keys.intersection(_list_shortened_keys(reference_key)):
                candidates[short_key].append(reference_key)
    match_counts = Counter(set(keys))
    match_counts.update(match for matches in candidates.values() for match in matches)
    for key, matches in candidates.items():
        if len(matches) == 1 and match_counts[matches[0]] == 1:
            reference_by_key[key] = reference_by_key[matches[0]]
    return [
        name if name in references else reference_by_key.get(key, name)
        for name, key in zip(raw_names, keys, strict=True)
    ]


def require_same_instances(
    names: Sequence[str], expected_names: Sequence[str], source: object
) -> list[str]:
    """Return `names` spelled as `expected_names`, which must be the same instances, each once."""
    resolved_names = resolve_ids(names, expected_names)
    counts, expected = Counter(resolved_names), set(expected_names)
    if len(counts) == len(names) and counts.keys() == expected:
        return resolved_names
    pairs = list(zip(names, resolved_names, strict=True))
    mismatches = {
        "missing": [name for name in expected_names if name not in counts],
        "unexpected": [name for name, resolved in pairs if resolved not in expected],
        "repeated": [name for name, resolved in pairs if counts[resolved] > 1],
    }
    details = "; ".join(
        f"{len(members)} {category} ({format_list(members)})"
        for category, members in mismatches.items()
        if members
    )
    raise InputError(f"{source}: the instances do not match: {details}.")


def _list_shortened_keys(key: str) -> list[str]:
    """Return `key` without some leading directories or a span from time 0, longest first."""
    file_key, span = split_span(key)
    shortened_keys = []
    for form in [key, file_key] if span.startswith("@0.000") else [key]:
        parts = form.split("/")
        shortened_keys += ["/".join(parts[start:]) for start in range(len(parts))]
    return shortened_keys[1:]
