"""Reading gold labels for a run, with the reading options of the matching training corpus."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from avec_compare.corpus.label_files import match_targets
from avec_compare.corpus.manifest import READING_KEYS, Manifest
from avec_compare.io.names import resolve_ids
from avec_compare.kinds import Predictions
from avec_compare.runs.run import Run
from avec_compare.support.messages import InputError, format_list, log
from avec_compare.workflows.file_pairs import get_specific_task_name, require_same_kind
from avec_compare.workflows.sources import (
    LabelSource,
    ManifestOverrides,
    get_gold_corpus_name,
    read_gold,
)


@dataclass(frozen=True)
class _CorpusMatch:
    """Gold labels read as one of a run's corpora, and how well they fit it."""

    corpus_name: str
    """The corpus's name within a pooled run, or empty."""
    gold: LabelSource
    """With the run's spelling of the names."""
    has_run_options: bool
    instance_overlap: float
    """The fraction of the gold's instances that the run has in this corpus."""
    compared_count: int
    different_count: int
    """Of the `compared_count` labels that the run holds too, how many differ."""

    @property
    def sort_key(self) -> tuple[bool, float, float]:
        """A key that is larger for a better match: mostly known instances, then equal labels."""
        agreement = 1 - self.different_count / self.compared_count if self.compared_count else 0
        return self.instance_overlap >= 0.5, agreement, self.instance_overlap


def read_run_with_gold(
    run: Run, gold_path: Path, overrides: ManifestOverrides, task_name: str | None
) -> tuple[LabelSource, LabelSource]:
    """Return the predictions of `run` and the gold labels at `gold_path`.

    Which of the run's corpora the labels belong to is decided by their instances and values, so
    renaming a corpus changes nothing. `overrides` replace that corpus's reading options.
    """
    predictions = LabelSource.from_run(run)
    match = _find_best_match(
        run, predictions, gold_path, overrides, task_name or get_specific_task_name(run.task)
    )
    gold = match.gold
    if match.different_count and not overrides:
        message = (
            f"{gold_path} has other labels than the corpus of the run {run.name}, for "
            f"{match.different_count} of {match.compared_count} instances."
        )
        if not match.has_run_options:
            raise InputError(f"{message} Name the column to score with --column label=HEADER.")
        log.warning("%s", message)
    if match.corpus_name:
        # Exclude the run's other corpora, and the gold instances that pooling dropped.
        prefix = f"{match.corpus_name}/"
        names = (name for name in predictions.values.names if name.startswith(prefix))
        predictions = replace(predictions, values=predictions.values.select(names))
        if match.corpus_name in predictions.subsets.values():
            names = (name for name in gold.values.names if name in predictions.partitions)
            gold = replace(gold, values=gold.values.select(names))
    values = match_targets(predictions.values, gold.values, Manifest().copy_with(**overrides))
    return replace(predictions, values=values), gold


def _find_best_match(
    run: Run,
    predictions: LabelSource,
    gold_path: Path,
    overrides: ManifestOverrides,
    task_name: str | None,
) -> _CorpusMatch:
    """Read `gold_path` as each corpus of the run, and return the best match."""
    data = run.record.data
    results_by_options: dict[str, LabelSource | InputError] = {}

    def read_with_options(manifest: Manifest, option_names: set[str]) -> LabelSource | InputError:
        """Read the gold labels with the `option_names` of `manifest`, or return the error."""
        options = Manifest(**manifest.model_dump(include=option_names)).apply_options(overrides)
        if (cache_key := options.model_dump_json()) not in results_by_options:
            try:
                results_by_options[cache_key] = read_gold(
                    gold_path,
                    options.model_dump(exclude_defaults=True),
                    predictions.values,
                    task_name,
                )
            except InputError as error:
                results_by_options[cache_key] = error
        return results_by_options[cache_key]

    matches: list[_CorpusMatch] = []
    errors: list[InputError] = []
    # A table of test labels may lack the corpus's columns, so retry with the class options only.
    for has_run_options, option_names in ((True, {*READING_KEYS}), (False, {"map", "keep"})):
        for corpus_name, manifest in (data.sources or {"": data.manifest}).items():
            if any(match.corpus_name == corpus_name for match in matches):
                continue
            if isinstance(gold := read_with_options(manifest, option_names), InputError):
                errors.append(gold)
                continue
            require_same_kind(predictions.values, gold.values, gold_path)
            if corpus_name and set(gold.values.names) <= run.protocol.partitions.keys():
                return _compare_with_corpus(run, "", gold, has_run_options)  # already prefixed
            matches.append(_compare_with_corpus(run, corpus_name, gold, has_run_options))
    if not matches:
        raise errors[0]
    best_sort_key = max(match.sort_key for match in matches)
    best_matches = [match for match in matches if match.sort_key == best_sort_key]
    if data.sources and not best_matches[0].instance_overlap:
        raise InputError(
            f"{gold_path} has no instance of the run's corpora ({format_list(data.sources)})."
        )
    if len(best_matches) > 1:  # equal instances and labels: compare the corpus names
        name = get_gold_corpus_name(gold_path)
        absolute_path = gold_path.resolve()
        qualifiers = absolute_path.stem, absolute_path.parent.name, absolute_path.parent.parent.name
        names = {name, *(f"{name}-{qualifier}" for qualifier in qualifiers)}
        best_matches = [
            match for match in best_matches if match.corpus_name in names
        ] or best_matches
    if len(best_matches) > 1:
        raise InputError(
            f"{gold_path} fits the run's corpora "
            f"{format_list(match.corpus_name for match in best_matches)} equally. Prefix each file "
            "name in it with its corpus's name and a slash."
        )
    return best_matches[0]


def _compare_with_corpus(
    run: Run, corpus_name: str, gold: LabelSource, has_run_options: bool
) -> _CorpusMatch:
    """Compare `gold` with the instances and labels that `run` stores for one of its corpora."""
    prefix = f"{corpus_name}/" if corpus_name else ""
    local_names = {
        name.removeprefix(prefix) for name in run.protocol.partitions if name.startswith(prefix)
    }
    names = sorted(gold.instance_names)
    resolved_names = resolve_ids(names, local_names)
    instance_overlap = len(local_names.intersection(resolved_names)) / len(names)
    if corpus_name:
        gold = gold.rename_instances(
            {old: prefix + new for old, new in zip(names, resolved_names, strict=True)}
        )
    run_labels = run.labels.concat_instances(run.test_labels) if run.test_labels else run.labels
    # Weighted ratings depend on the partitions, which the gold gets only later.
    compared_count, different_count = (
        (0, 0) if gold.has_weighted_ratings else _count_differences(run_labels, gold.values)
    )
    return _CorpusMatch(
        corpus_name=corpus_name,
        gold=gold,
        has_run_options=has_run_options,
        instance_overlap=instance_overlap,
        compared_count=compared_count,
        different_count=different_count,
    )


def _count_differences(first: Predictions, second: Predictions) -> tuple[int, int]:
    """Return how many instances both sets of labels have, and in how many of them they differ."""
    names = sorted(set(first.names) & set(second.names))
    if first.has_dimensions:
        targets = [name for name in first.targets if name in second.targets]
    else:
        targets = [*dict.fromkeys([*first.targets, *second.targets])]
    if not (names and targets):
        return 0, 0
    first, second = (labels.select(names).with_targets(targets) for labels in (first, second))
    return len(names), int(np.count_nonzero(first.compute_errors(second) > 1e-6))
