"""Reading a corpus of recordings with contours."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from avec_compare.corpus import inventory
from avec_compare.corpus.contour_files import ContourFiles, read_contours
from avec_compare.corpus.corpus import Corpus, Item
from avec_compare.corpus.manifest import Manifest
from avec_compare.corpus.rows import InstanceRows, ParsedLabels
from avec_compare.corpus.schema import SchemaOverrides
from avec_compare.corpus.schema_inference import infer_recording_list_schema
from avec_compare.io.columns import COLUMN_NAMES_BY_ROLE
from avec_compare.io.files import list_directory
from avec_compare.io.keyed_tables import read_keyed_table
from avec_compare.io.names import normalize_name, resolve_ids
from avec_compare.io.span_tables import read_turns
from avec_compare.io.tables import find_tables_by_stem
from avec_compare.support.messages import InputError, format_list


def read_recordings(manifest: Manifest, extra_names: Sequence[str]) -> Corpus:
    """Read a corpus of contours. `extra_names` are recordings with neither audio nor labels."""
    if manifest.keep or manifest.map:
        raise InputError(f"{manifest.name} has contours, so --classes and --map do not apply.")
    audio = inventory.find_audio_files(manifest)
    overrides = SchemaOverrides(options=manifest, is_corpus=True)
    contours, schemas = read_contours(_find_label_files(manifest), overrides, manifest.root)
    if table_path := inventory.find_table(manifest):
        corpus = _read_recording_list(table_path, overrides, audio, contours)
    else:
        inventory.require_distinct_names(manifest, list(audio))
        audio = {name.rpartition(".")[0]: path for name, path in audio.items()}
        names = [*(audio or _list_names_in_tables(manifest, contours.labels.names)), *extra_names]
        items = tuple(inventory.build_items_from_names(manifest, names, audio))
        roles = inventory.describe_path_fields(manifest, names)
        corpus = Corpus(manifest, items, contours.labels, roles=roles)

    labels = contours.labels.with_names(resolve_ids(contours.labels.names, corpus.names))
    if unknown_names := sorted(set(labels.names) - set(corpus.names)):
        directory = manifest.root / manifest.audio
        raise InputError(
            f"{directory}: no recording for the labels of {format_list(unknown_names)}."
        )
    required_names = {item.name for item in corpus.items if item.partition != "test"}
    if unlabeled_names := sorted(required_names - set(labels.names)):
        directory = manifest.root / manifest.labels.removesuffix("{name}")
        raise InputError(f"{directory}: there are no labels for {format_list(unlabeled_names)}.")
    contour_roles = {role: name for s in schemas for role, name in s.describe_roles().items()}
    corpus = replace(
        corpus,
        labels=labels,
        ratings=tuple(replace(ratings, template=labels) for ratings in contours.ratings),
        roles={**corpus.roles, **contour_roles},
        schemas=(*corpus.schemas, *(schema.to_json() for schema in schemas)),
    )
    return inventory.finalize_corpus(corpus, _add_turns(manifest, corpus.items))


def _find_label_files(manifest: Manifest) -> ContourFiles:
    """Return the label files that the manifest's `labels` template matches, by dimension."""
    dimensions = manifest.values or manifest.dimensions
    if not (manifest.labels.endswith("{name}") and dimensions):
        raise InputError(
            f'The manifest {manifest.name} needs dimensions, and labels = "DIRECTORY/{{name}}".'
        )
    template = manifest.labels.removesuffix("{name}")
    files: ContourFiles = {}
    for dimension in dimensions if "{dimension}" in template else [None]:
        directory = manifest.root / template.replace("{dimension}", dimension or "")
        files[dimension] = find_tables_by_stem(directory)
        if not files[dimension]:
            raise InputError(f"{directory}: found no label files.")
    return files


def _read_recording_list(
    path: Path, overrides: SchemaOverrides, audio: Mapping[str, Path], contours: ParsedLabels
) -> Corpus:
    """Read the table that gives each recording's partition, speaker and metadata."""
    manifest = overrides.options
    table = read_keyed_table(
        path,
        (*COLUMN_NAMES_BY_ROLE["partition"], *COLUMN_NAMES_BY_ROLE["speaker"]),
        manifest.columns.values(),
    )
    file_names, audio_paths = inventory.locate_audio(manifest, table, audio)
    file_names = [
        name.removesuffix(audio_path.suffix) if audio_path else name
        for name, audio_path in zip(file_names, audio_paths, strict=True)
    ]
    table, sources = inventory.add_path_columns(manifest, table, file_names)
    schema = infer_recording_list_schema(table, replace(overrides, derived_columns=sources))
    rows = InstanceRows(table, schema, file_names=file_names, audio_paths=audio_paths)
    corpus = rows.build_corpus(manifest, contours)
    if any(item.start or item.end for item in corpus.items):
        raise InputError(
            f"{path}: start and end apply to clips, not to recordings with contours. To ignore "
            "them, pass --column start= --column end=."
        )
    unlisted_paths = sorted(set(audio.values()).difference(audio_paths))
    inventory.warn_of_unlisted_files(path, [audio_path.name for audio_path in unlisted_paths])
    return corpus


def _list_names_in_tables(manifest: Manifest, labeled_names: Sequence[str]) -> list[str]:
    """Return the recordings of a package without audio: those with a table in any directory."""
    table_names = [
        name
        for directory in list_directory(manifest.root)
        for name in find_tables_by_stem(directory)
    ]
    name_by_key: dict[str, str] = {}
    for name in (*labeled_names, *table_names):
        if inventory.parse_path_fields(manifest, name) is not None:
            name_by_key.setdefault(normalize_name(name), name)
    return list(name_by_key.values())


def _add_turns(manifest: Manifest, items: Sequence[Item]) -> Sequence[Item]:
    """Return `items` with their turns, if the manifest's `turns` directory has tables."""
    directory = manifest.root / manifest.turns
    if not (manifest.turns and (files := find_tables_by_stem(directory))):
        return items
    names = resolve_ids([item.name for item in items], files)
    if missing_names := [name for name in names if name not in files]:
        raise InputError(f"{directory}: there are no turns for {format_list(missing_names)}.")
    return [
        replace(item, turns=read_turns(files[name]))
        for item, name in zip(items, names, strict=True)
    ]
