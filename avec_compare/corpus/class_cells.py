"""Parsing cells into classes: renaming, one spelling for each, and rejecting what is no class."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from avec_compare.corpus.label_normalization import (
    are_ratings,
    find_typos,
    is_spreadsheet_error,
    normalize_label,
    rename_labels,
    unify_spellings,
)
from avec_compare.corpus.manifest import Manifest
from avec_compare.corpus.rows import InstanceRows
from avec_compare.io.tables import is_missing, parse_number
from avec_compare.support.messages import format_list, log

_NO_GOLD_LABEL = ("unknown", "unk", "undefined", "unrated", "unannotated", "tbd")
"""Words that mean no label in a gold column, besides those of `is_missing`."""


@dataclass(frozen=True)
class ParsedClasses:
    """The normalized class of each cell of a column, and the list of classes."""

    labels: list[str]
    """The class of each cell, or `""` for a cell without one."""
    classes: list[str]


def parse_class_cells(
    rows: InstanceRows, cells: Sequence[str], options: Manifest, expected_classes: Sequence[str]
) -> ParsedClasses:
    """Return the class of each cell after `options.codes` and `options.map`.

    Args:
        rows: The table that the cells are from.
        cells: The cells of one or more columns, concatenated.
        options: Its `classes` and `keep` declare classes, which are exempt from validation.
        expected_classes: The classes of the opposite label role, whose spelling is adopted.
    """
    schema, cell_counts = rows.schema, Counter(cells)
    declared_classes = list(rename_labels(options.classes, options.map).values())
    renamed_classes = [*options.map.values(), *options.codes.values()]
    trusted_classes = [*renamed_classes, *declared_classes, *options.keep, *expected_classes]
    trusted_keys = set(map(normalize_label, trusted_classes))
    name_by_cell = {}
    for cell, name in rename_labels(cell_counts, options.codes, options.map).items():
        is_unlabeled = is_missing(name) or (
            schema.label_role == "gold" and normalize_label(name) in _NO_GOLD_LABEL
        )
        if name and (normalize_label(name) in trusted_keys or not is_unlabeled):
            name_by_cell[cell] = name
    names = [*declared_classes, *(name_by_cell[cell] for cell in cells if cell in name_by_cell)]
    label_by_name = unify_spellings(names, trusted_classes)
    label_by_cell = {cell: label_by_name[name] for cell, name in name_by_cell.items()}
    labels = [label_by_cell.get(cell, "") for cell in cells]
    counts = Counter(filter(None, labels))

    classes = list(dict.fromkeys(label_by_name[name] for name in declared_classes))
    if schema.is_corpus and options.codes and not (classes or options.table):
        classes = sorted(set(counts) & set(trusted_classes), key=str.casefold)
    invalid_label = None
    if error_cell := next(filter(is_spreadsheet_error, counts), None):
        invalid_label = error_cell, f"spreadsheet error {error_cell} as its label."
    elif classes:
        invalid_label = _find_undeclared_label(counts, classes)
    elif not options.keep:
        # A fraction among `expected_classes` has been declared there.
        exempt_classes = [*renamed_classes, *(name for name in expected_classes if "." in name)]
        invalid_label = _find_rating(counts, exempt_classes, is_corpus=schema.is_corpus)
        if schema.label_role == "gold" and not invalid_label:
            invalid_label = _find_typo(counts, trusted_classes)
    if invalid_label:
        label, description = invalid_label
        row = labels.index(label) % len(rows.table.rows)
        raise rows.table.make_error(row, f"{rows.get_instance_name(row)} has the {description}")

    path = rows.table.path
    if schema.label_role == "gold" and not (classes or options.keep or renamed_classes):
        _warn_of_doubtful_classes(counts, path)
    if words := [cell for cell in cell_counts if cell not in label_by_cell and cell.isalpha()]:
        log.warning("%s: %s means no label, unless --classes names it.", path, format_list(words))
    if not classes:
        predictable_classes = options.keep if schema.label_role == "predictions" else ()
        classes = sorted({*counts, *predictable_classes}, key=str.casefold)
    return ParsedClasses(labels, classes)


def _find_undeclared_label(
    counts: Mapping[str, int], classes: Sequence[str]
) -> tuple[str, str] | None:
    """Return an invalid label and its description, as the other `_find` functions do."""
    for label in counts:
        if label not in classes:
            return label, f"unknown label {label!r}; the classes are {format_list(classes)}."
    return None


def _find_rating(
    counts: Mapping[str, int], exempt_classes: Collection[str], *, is_corpus: bool
) -> tuple[str, str] | None:
    """If the labels look like ratings or free text, return an example and the error's text."""
    exempt_keys = set(map(normalize_label, exempt_classes))
    counts = {
        name: count for name, count in counts.items() if normalize_label(name) not in exempt_keys
    }
    if not are_ratings(counts, is_corpus=is_corpus):
        return None
    label = min(counts, key=lambda name: ("." not in name, counts[name]))
    return label, (
        f"label {label}, which looks like a rating or a text. Take numbers as they are with "
        "--values COLUMN, group them with --map OLD=NEW, or declare classes with --classes."
    )


def _find_typo(
    counts: Mapping[str, int], trusted_classes: Collection[str]
) -> tuple[str, str] | None:
    """If a label looks like a typo for another, return it and the error's text."""
    typo, correction = next(find_typos(counts, trusted_classes), ("", ""))
    if not typo:
        return None
    return typo, (
        f"label {typo!r}, which looks like a typo for {correction!r}. Fix it, pass --map "
        f"{typo}={correction}, or declare the classes with --classes."
    )


def _warn_of_doubtful_classes(classes: Collection[str], source: object) -> None:
    """Warn of undeclared classes that may be the steps of a rating scale, or no label."""
    if len(classes) > 2 and None not in map(parse_number, classes):
        log.warning(
            "%s: the labels %s are read as unordered classes. If they are ratings, pass --values "
            "COLUMN. --classes confirms that they are classes.",
            source,
            format_list(sorted(classes, key=lambda name: parse_number(name) or 0), 12),
        )
    if words := [name for name in classes if normalize_label(name) in _NO_GOLD_LABEL]:
        log.warning(
            "%s: %s is read as a class, because it is predicted too. To exclude its clips, name "
            "the other classes with --classes.",
            source,
            format_list(words),
        )
