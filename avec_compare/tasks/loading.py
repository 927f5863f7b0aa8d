"""Loading a corpus, and resolving its task, metric and subsets."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Literal

from avec_compare.corpus.corpus import Corpus
from avec_compare.corpus.discovery import NoDataError, find_manifest, load_shipped_manifests
from avec_compare.corpus.manifest import Manifest
from avec_compare.corpus.reading import get_prediction_type, select_applicable_options
from avec_compare.corpus.speaker_tables import add_speakers
from avec_compare.kinds import PREDICTION_TYPES, PredictionType
from avec_compare.support.messages import InputError, format_list, log
from avec_compare.tasks import TASKS, find_task, get_corpus_task
from avec_compare.tasks.base import Task

type Paths = str | Path | Sequence[str | Path]
"""One path or several."""
_MANIFEST_KEY_BY_OPTION = {"classes": "keep", "column": "columns"}
_LIST_KEYS = ("keep", "values", "raters", "votes")
"""The manifest keys whose lists may be passed as comma-separated strings."""


def to_path_list(paths: Paths | None) -> list[Path]:
    """Return one path, several or None as a list. Any other type raises `InputError`."""
    if paths is None:
        return []
    result = []
    for value in paths if isinstance(paths, list | tuple | set | Iterator) else [paths]:
        if not isinstance(value, str | PathLike):
            raise InputError(f"Expected a path or a list of paths, not {type(value).__name__}.")
        result.append(Path(value))
    return result


def load_corpus(
    data: Paths | None = None,
    task: str | None = None,
    *,
    test: Paths = (),
    groups: str | Path | None = None,
    speaker_ids: Literal["separate", "shared"] | None = None,
    **options: object,
) -> Corpus:
    """Read a corpus's items and labels. No audio is opened.

    Args:
        data: A package directory, a directory of audio, a manifest or a table of labels; several
            are pooled. Without it, the corpus comes from `AVEC_COMPARE_DATA`, a manifest in
            `./data_manifests/` or a package under its default name in the working directory.
        task: The challenge, or the prediction type. By default it is detected from the corpus.
        test: Other corpora to test on, each scored as a separate subset.
        groups: A table with each instance's speaker.
        speaker_ids: Whether equal speaker IDs in different corpora are `separate` people or
            `shared`. They are separate by default, but tables in one directory need the choice.
        options: `columns={"file": "file_id"}`, `map={"anger": "angry"}`, `classes=[...]`,
            `values=[...]`, `metric` and the other options that describe a corpus on the command
            line. They extend the manifest's `columns` and `map`, and replace its other keys.
    """
    if speaker_ids not in (None, "separate", "shared"):
        raise InputError(f"speaker_ids must be 'separate' or 'shared', not {speaker_ids!r}.")
    requested_task = find_task(task) if task else None
    overrides = to_manifest_overrides(options)
    data_paths: Sequence[Path | None] = [*to_path_list(data)] or [None]
    test_paths = to_path_list(test)
    is_pooled = len(data_paths) + len(test_paths) > 1
    load_single = partial(_load_single_corpus, overrides=overrides, is_pooled=is_pooled)
    corpora = [load_single(path, requested_task) for path in data_paths]
    test_corpora = [load_single(path, TASKS[corpora[0].kind.type_name]) for path in test_paths]
    unused_map_keys = frozenset.intersection(
        *(corpus.unused_map_keys for corpus in (*corpora, *test_corpora))
    )
    if unused_map_keys:
        log.warning(
            "There is no label %s for --map to rename.", format_list(sorted(unused_map_keys))
        )
    corpus = corpora[0]
    if is_pooled:
        from avec_compare.corpus.pooling import pool_corpora

        corpus = pool_corpora(corpora, test_corpora, speaker_ids)
        # A pooled corpus is no longer a challenge's package, so it has no submission format.
        is_general = TASKS[corpus.manifest.task].is_general
        manifest = corpus.manifest.copy_with(
            task=corpus.manifest.task if is_general else corpus.kind.type_name,
            submission=None,
            metric=overrides.get("metric", ""),
        )
        corpus = _resolve_metric(replace(corpus, manifest=manifest))
    return add_speakers(corpus, Path(groups)) if groups else corpus


def to_manifest_overrides(options: Mapping[str, object]) -> dict[str, object]:
    """Return the non-empty `options` under their manifest keys, splitting comma-separated lists."""
    overrides: dict[str, object] = {}
    for option, value in options.items():
        key = _MANIFEST_KEY_BY_OPTION.get(option, option)
        if value or key not in Manifest.model_fields:  # the manifest refuses an unknown key
            is_list = key in _LIST_KEYS
            overrides[key] = value.split(",") if is_list and isinstance(value, str) else value
    return overrides


def list_package_layouts(preferred_task: Task | None = None) -> list[Manifest]:
    """Return all recognised package layouts, with those of a non-general `preferred_task` first."""
    manifests = [manifest for task in TASKS.values() for manifest in task.layouts]
    manifests += load_shipped_manifests()
    if preferred_task and not preferred_task.is_general:
        manifests.sort(key=lambda manifest: manifest.task != preferred_task.name)
    return manifests


def _load_single_corpus(
    data: Path | None, requested_task: Task | None, overrides: Mapping[str, object], is_pooled: bool
) -> Corpus:
    """Read one corpus with its task's reader.

    Args:
        data: The corpus's path, or None to search the default locations.
        requested_task: The task that the user named, if any.
        overrides: The manifest keys that the user set.
        is_pooled: Whether other corpora share `overrides`. Those that name columns which this
            corpus lacks are then ignored.
    """
    manifest = _find_task_manifest(data, requested_task, overrides)
    manifest = manifest.apply_options(
        select_applicable_options(manifest, overrides) if is_pooled else overrides
    )
    if requested_task and not manifest.task:
        instance_type = get_prediction_type(manifest).instance_type
        if instance_type != requested_task.kind.instance_type:
            raise InputError(
                f"The task {requested_task.name} is for {requested_task.kind.type_name}, but "
                f"{manifest.root} contains {instance_type}s. To describe it in a manifest, see "
                "`avec-compare template`."
            )
    if manifest.task in ("", *PREDICTION_TYPES):
        task_name = (
            requested_task.name if requested_task else _get_prediction_type(manifest).type_name
        )
        manifest = manifest.copy_with(task=task_name)
    prediction_type = _get_prediction_type(manifest)
    if requested_task:
        supported_types = (requested_task.kind, *requested_task.extra_prediction_types)
        if prediction_type not in supported_types:
            raise InputError(
                f"The task {requested_task.name} is for {requested_task.kind.type_name}, and "
                "takes no --values."
            )
    corpus = find_task(manifest.task).read_corpus(manifest, prediction_type)
    return _resolve_metric(
        get_corpus_task(corpus.manifest, prediction_type).assign_locations(corpus)
    )


def _find_task_manifest(
    data: Path | None, requested_task: Task | None, overrides: Mapping[str, object]
) -> Manifest:
    """Return the manifest of the task's package, or else of another corpus that suits the task."""

    def has_requested_track(manifest: Manifest) -> bool:
        """Return whether the requested task is another track of the manifest's package."""
        if requested_task is None or not manifest.task:
            return False
        return requested_task.name in find_task(manifest.task).track_names

    def has_requested_task(manifest: Manifest) -> bool:
        """Return whether the manifest names the requested task, or either is unspecified."""
        return requested_task is None or manifest.task in ("", requested_task.name)

    def is_compatible(manifest: Manifest) -> bool:
        """Return whether the requested task can read a corpus whose manifest names another."""
        is_general_corpus = find_task(manifest.task).is_general and not manifest.submission
        if requested_task is None:
            return False
        has_same_type = _get_prediction_type(manifest.copy_with(**overrides)) is requested_task.kind
        is_general = requested_task.is_general or is_general_corpus
        return has_requested_track(manifest) or (is_general and has_same_type)

    # What the error message asks for if no corpus is found.
    hint = (
        (requested_task.directory_name or "the corpus")
        if requested_task
        else "a challenge's package"
    )
    try:
        manifest = find_manifest(
            data, list_package_layouts(requested_task), has_requested_task, hint
        )
    except NoDataError:
        manifest = find_manifest(data, list_package_layouts(requested_task), is_compatible, hint)
    if requested_task and has_requested_track(manifest):
        return manifest.copy_with(task=requested_task.name)
    return manifest


def _get_prediction_type(manifest: Manifest) -> PredictionType:
    """Return the task's prediction type, or infer it if there is no task or `values` is set."""
    if manifest.task and not manifest.values:
        return find_task(manifest.task).kind
    return get_prediction_type(manifest)


def _resolve_metric(corpus: Corpus) -> Corpus:
    """Return `corpus` with its metric's canonical name in the manifest; by default the task's."""
    metric = get_corpus_task(corpus.manifest, corpus.kind).list_metrics(corpus.manifest.metric)[0]
    return replace(corpus, manifest=corpus.manifest.copy_with(metric=metric.name))
