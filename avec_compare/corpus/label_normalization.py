"""Normalizing the spelling of labels, and telling typos and ratings from classes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from decimal import Context, Decimal
from functools import cache
from itertools import combinations

from avec_compare.io.columns import split_words
from avec_compare.io.tables import is_missing, parse_number

MAX_NUMBERED_CLASSES = 12
"""Beyond this count, integers are classes only if they look like a numbering."""

_NUMERAL = re.compile(r"[-+]?\d+(?:[.,]\d*(?:e[-+]?\d\d?)?|e[-+]\d\d?)?")
_MARKUP = re.compile(r"\x1b\[[\d;]*m|</?[a-z][^<>]*>|&[a-z]+;|[\t\n].*", re.DOTALL)
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]")
_WORD_ENDINGS = {"", "d", "e", "ed", "y", "ful", "ness", "iness", "om", "ity", "ment", "ion"}


def normalize_label(label: str) -> str:
    """Normalize a label's case, Unicode form, spacing and full stop, or a number's format."""
    key = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
    if _NUMERAL.fullmatch(key):
        return f"{Decimal(key.replace(',', '.')).normalize(Context(len(key))):f}"
    return key.removesuffix(".") or key


def unify_spellings(labels: Iterable[str], reference_labels: Iterable[str] = ()) -> dict[str, str]:
    """Map each label to its spelling in `reference_labels`, or else to its most frequent one."""
    counts = Counter(labels)
    spelling_by_key = {normalize_label(label): label for label in reference_labels}
    for label in sorted(counts, key=lambda label: (-counts[label], label)):
        key = normalize_label(label)
        is_formatted_integer = key.lstrip("-").isdecimal() and not label.lstrip("+-").isdecimal()
        spelling = key if is_formatted_integer else unicodedata.normalize("NFC", label)
        spelling_by_key.setdefault(key, spelling)
    return {label: spelling_by_key[normalize_label(label)] for label in counts}


def rename_labels(labels: Iterable[str], *mappings: Mapping[str, str]) -> dict[str, str]:
    """Map each label to its name after applying `mappings`, from old to new label, in order."""
    names = {label: label for label in labels}
    for mapping in filter(None, mappings):
        name_by_key = {normalize_label(old): new for old, new in mapping.items()}
        names = {
            label: name_by_key.get(normalize_label(name), name) for label, name in names.items()
        }
    return names


def are_similar(first: str, second: str, *, strict: bool = False) -> bool:
    """Whether two labels are forms of one word, or differ by one edit or transposition.

    Opposites (`typical`, `atypical`) and members of a series (`type A`, `type B`) are not alike.
    Many short words differ by one letter (`mad`, `sad`), so `strict` requires the edit to be
    inside a word of five letters or more.
    """
    if _list_series_markers(first) != _list_series_markers(second):
        return False
    first_words, second_words = split_words(first), split_words(second)
    if _have_same_stem("".join(first_words), "".join(second_words)):
        return True
    if len(first_words) != len(second_words):
        return False
    differing = [pair for pair in zip(first_words, second_words, strict=True) if pair[0] != pair[1]]
    if len(differing) != 1:
        return False
    shorter, longer = sorted(differing[0], key=len)
    is_roman_numeral = not longer.strip("ivx")
    if len(longer) < 3 or longer == "a" + shorter or is_roman_numeral:
        return False
    prefix_length = _count_common_prefix(shorter, longer)
    if strict and not (len(longer) >= 5 and 0 < prefix_length < len(longer) - 1):
        return False
    suffix_length = _count_common_prefix(
        shorter[prefix_length:][::-1], longer[prefix_length:][::-1]
    )
    removed, inserted = (
        word[prefix_length : len(word) - suffix_length] for word in (shorter, longer)
    )
    return len(inserted) == 1 or (len(inserted) == 2 and removed == inserted[::-1])


def find_typos(
    counts: Mapping[str, int], trusted_labels: Collection[str] = ()
) -> Iterator[tuple[str, str]]:
    """Yield each label that looks like a typo for a more frequent one, paired with that one."""
    labels = sorted(counts, key=lambda label: (-counts[label], label))
    for frequent_label, label in combinations(labels[:1000], 2):
        if label in trusted_labels and frequent_label in trusted_labels:
            continue
        count, frequent_count = counts[label], counts[frequent_label]
        is_recurring_short_word = len(label) == len(frequent_label) <= 4 and count > 2
        is_rare = count == 1 < frequent_count or (
            count * 3 <= frequent_count and not is_recurring_short_word
        )
        differs_in_markup = _MARKUP.sub("", label) == _MARKUP.sub("", frequent_label)
        if differs_in_markup or are_similar(label, frequent_label, strict=not is_rare):
            yield label, frequent_label


def is_spreadsheet_error(cell: str) -> bool:
    """Whether a cell is the result of a failed formula, such as `#REF!` or `#DIV/0!`."""
    return bool(_SPREADSHEET_ERROR.fullmatch(cell)) and not is_missing(cell)


def are_ratings(counts: Mapping[str, int], *, is_corpus: bool) -> bool:
    """Whether labels are measurements: fractions, or many numbers that hardly repeat.

    In a corpus, which is complete, words must repeat too, and many numbers must be consecutive and
    frequent.
    """
    numbers = [value for label in counts if (value := parse_number(label.rstrip("%"))) is not None]
    has_many_labels = len(counts) > MAX_NUMBERED_CLASSES
    is_sparse = sum(counts.values()) < 2 * len(counts)
    if len(numbers) <= len(counts) / 2:
        return is_corpus and has_many_labels and is_sparse
    if not all(value.is_integer() for value in numbers):
        return True
    has_gaps = min(counts.values()) < 3 or max(numbers) - min(numbers) >= len(numbers)
    return has_many_labels and (is_sparse or (is_corpus and has_gaps))


def _have_same_stem(first: str, second: str) -> bool:
    """Return whether two words differ only in a common ending, as `sad` and `sadness` do."""
    stem_length = _count_common_prefix(first, second)
    endings = {first[stem_length:], second[stem_length:]}
    return stem_length >= 3 and (endings <= _WORD_ENDINGS or endings == {"er", "ry"})


def _count_common_prefix(first: str, second: str) -> int:
    """Return the length of the longest common prefix."""
    mismatches = (i for i, letter in enumerate(first) if letter != second[i : i + 1])
    return next(mismatches, len(first))


@cache
def _list_series_markers(label: str) -> list[str]:
    """Return the digits and signs that distinguish the members of a series."""
    return re.findall(r"\d+|\+|^-+|-+$|[<>]", label)
