"""Reading a corpus of any kind from its manifest, in steps that the tasks can use too."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from avec_compare.corpus import inventory
from avec_compare.corpus.corpus import Corpus
from avec_compare.corpus.databases import DATABASE_FILE_NAME, read_database
from avec_compare.corpus.label_files import extract_clip_body, read_clip_labels
from avec_compare.corpus.manifest import Manifest
from avec_compare.corpus.recordings import read_recordings
from avec_compare.corpus.rows import InstanceRows
from avec_compare.corpus.schema import SchemaOverrides
from avec_compare.corpus.schema_inference import infer_schema
from avec_compare.io.columns import COLUMN_NAMES_BY_ROLE, Columns
from avec_compare.io.names import normalize_name
from avec_compare.io.table_formats import read_any_table
from avec_compare.io.tables import Table, has_column_name
from avec_compare.kinds import ClassScores, ClipValues, Contours, PredictionType
from avec_compare.support.messages import InputError, format_list, log


def get_prediction_type(manifest: Manifest) -> PredictionType:
    """Return the kind of labels that a manifest describes."""
    if manifest.labels:
        return Contours
    return ClipValues if manifest.values else ClassScores


def read_corpus(
    manifest: Manifest, kind: PredictionType, extra_names: Sequence[str] = ()
) -> Corpus:
    """Read the items and labels of a corpus, but none of its audio.

    `extra_names` are instances that have neither audio nor a row.
    """
    if kind.instance_type == "recording":
        return read_recordings(manifest, extra_names)
    audio, path = inventory.find_audio_files(manifest), inventory.find_table(manifest)
    if path and path.name == DATABASE_FILE_NAME:
        manifest, table = read_database(manifest, path)
    elif path:
        table = read_clip_table(manifest, path)
    elif audio:
        inventory.require_distinct_names(manifest, list(audio))
        table = Table.from_rows(manifest.root, ["file"], ([name] for name in audio))
    else:
        raise InputError(f"{manifest.root / manifest.audio}: found no audio.")
    corpus = build_corpus_from_table(manifest, kind, table, extra_names, audio)
    roles = {role: name for role, name in corpus.roles.items() if path or role != "file"}
    return replace(corpus, roles=roles)


def read_clip_table(manifest: Manifest, path: Path) -> Table:
    """Read a table of clips, and return its data rows with their header."""
    return extract_clip_body(read_any_table(path), manifest)


def build_corpus_from_table(
    manifest: Manifest,
    kind: PredictionType,
    table: Table,
    extra_names: Sequence[str] = (),
    audio: Mapping[str, Path] | None = None,
) -> Corpus:
    """Build a corpus of clips from a table with a header.

    A file or one of `extra_names` without a row belongs to it if its name gives a partition.
    `audio` has the corpus's audio files by name, if the caller has already listed them.
    """
    audio = inventory.find_audio_files(manifest) if audio is None else audio
    file_names, audio_paths = inventory.locate_audio(manifest, table, audio)
    table, sources = inventory.add_path_columns(manifest, table, file_names)

    def group_rows(options: Manifest, label_kind: PredictionType) -> InstanceRows:
        overrides = SchemaOverrides(
            options=options, kind=label_kind, is_corpus=True, derived_columns=sources
        )
        return InstanceRows(
            table,
            infer_schema(table, overrides),
            file_names=file_names,
            audio_paths=audio_paths,
            time_unit=manifest.time_unit,
        )

    rows = group_rows(manifest, kind)
    labels = read_clip_labels(rows, manifest)
    corpus, excluded_names = rows.build_corpus(manifest, labels), labels.excluded_names
    if kind.has_dimensions and manifest.keep:  # classes select the clips whose values are learned
        class_options = manifest.copy_with(raters=(), combine="mean")
        class_rows = group_rows(class_options, ClassScores)
        excluded_names = read_clip_labels(class_rows, class_options).excluded_names
        corpus = replace(corpus, schemas=(*corpus.schemas, class_rows.schema.to_json()))

    listed_paths, listed_keys = set(audio_paths), set(map(normalize_name, rows.names))
    unlisted_names = [name for name, path in audio.items() if path not in listed_paths]
    unlisted_names = [
        n for n in (*unlisted_names, *extra_names) if normalize_name(n) not in listed_keys
    ]
    unlisted_items = inventory.build_items_from_names(manifest, unlisted_names, audio)
    unused_names = [item.name for item in unlisted_items if not item.partition]
    inventory.warn_of_unlisted_files(table.path, unused_names)
    items = [*corpus.items, *(item for item in unlisted_items if item.partition)]

    labeled_names = {*labels.labels.names, *excluded_names}
    unlabeled_names = [
        item.name for item in items if item.name not in labeled_names and item.partition != "test"
    ]
    if unlabeled_names:
        name_list = format_list(unlabeled_names)
        if not labeled_names:
            raise InputError(f"{table.path}: there is no label for {name_list}.")
        if not (kind.has_dimensions or labels.ratings or manifest.keep):
            raise InputError(
                f"{table.path}: there is no label for {name_list}. To leave them out, name the "
                "classes with --classes."
            )
        log.warning("%s: left out, as they have no label: %s.", table.path, name_list)
    excluded_names = excluded_names.union(unlabeled_names)
    items = [item for item in items if item.name not in excluded_names]
    if not items:
        raise InputError(f"{table.path}: no clip with a gold label is left.")
    corpus = replace(corpus, excluded_names=excluded_names, unused_map_keys=labels.unused_map_keys)
    return inventory.finalize_corpus(corpus, items)


def select_applicable_options(manifest: Manifest, keys: Mapping[str, object]) -> dict[str, object]:
    """Of the options that several corpora share, return those whose columns this corpus has."""
    path, applicable_keys = inventory.find_table(manifest), dict(keys)
    if manifest.labels or (path and path.name == DATABASE_FILE_NAME):
        return applicable_keys
    options = manifest.copy_with(**keys)
    columns = Columns(read_clip_table(options, path) if path else Table(manifest.root, [], []))
    overrides = {
        role: name
        for role, name in options.columns.items()
        if not name or columns.match_pattern(name)
    }
    missing_names = [name for role, name in options.columns.items() if role not in overrides]
    applicable_keys["columns"] = {**manifest.columns, **overrides}
    has_raters = (
        has_column_name(columns.table.header, COLUMN_NAMES_BY_ROLE["rater"]) or "rater" in overrides
    )
    for key, patterns in (("raters", options.raters), ("votes", options.votes)):
        if any(map(columns.match_pattern, patterns)):
            has_raters = True
        elif applicable_keys.pop(key, None):
            missing_names += patterns
    if not has_raters:
        applicable_keys.pop("combine", None)
    if missing_names:
        message = "%s has no column %s, and is read without that option."
        log.warning(message, manifest.name, format_list(missing_names))
    return applicable_keys
