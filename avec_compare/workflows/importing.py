"""Importing another tool's predictions as a run."""

from pathlib import Path

from avec_compare.corpus.corpus import Corpus, Partition
from avec_compare.corpus.label_files import match_targets
from avec_compare.io.names import list_duplicates, resolve_ids
from avec_compare.kinds import Predictions
from avec_compare.runs.directories import DEFAULT_RUNS_DIRECTORY, RunDestination, make_file_name
from avec_compare.runs.record import SystemRecord
from avec_compare.runs.run import Run
from avec_compare.support.messages import InputError, format_list, log
from avec_compare.tasks import get_run_name_prefix
from avec_compare.tasks.loading import Paths, to_path_list
from avec_compare.workflows.sources import read_predictions
from avec_compare.workflows.training import Bench


def import_run(
    files: Paths,
    corpus: Corpus | Bench,
    *,
    out: str | Path | None = None,
    force: bool = False,
) -> Run:
    """Save another tool's predictions as a run, which can be fused, compared and submitted.

    Args:
        files: Tables or directories of classes, probabilities, values or contours. Together they
            cover all of devel, and all or none of test. With cross-validation, devel is all folds.
        corpus: The corpus that was predicted, or a `Bench` of it.
        out: The run's directory. Default: under `./runs/`, named after the first file.
        force: Overwrite the run in `out`.
    """
    bench = corpus if isinstance(corpus, Bench) else Bench.set_up(corpus)
    if not (paths := to_path_list(files)):
        raise InputError("There are no files to import.")
    predictions = _split_by_partition(
        _read_prediction_files(paths, bench), bench, format_list(paths)
    )
    data = bench.create_data_record({}, reads_audio=False)
    corpus_name = get_run_name_prefix(bench.corpus.manifest, bench.corpus.kind)
    run_name = make_file_name(corpus_name, "imported", paths[0].stem)
    identity = bench.compute_run_identity(data, [part.to_arrays() for part in predictions.values()])
    destination = RunDestination.from_options(
        out, DEFAULT_RUNS_DIRECTORY / run_name, identity, data, force=force
    )
    system = SystemRecord(name=run_name, model="imported", label=paths[0].stem, devel=0)
    return destination.load_existing_run() or destination.save(
        bench.assemble_run(system, data, predictions)
    )


def _split_by_partition(
    predictions: Predictions, bench: Bench, source_name: str
) -> dict[Partition, Predictions]:
    """Return the predictions for devel, aligned with its labels, and those for test if any.

    Raises:
        InputError: An instance is not in the corpus, or a partition is predicted incompletely.
            The message starts with `source_name`.
    """
    devel, test = bench.devel, bench.corpus.part("test")
    predicted_names = set(predictions.names)
    if unknown_names := predicted_names.difference(bench.corpus.names, bench.corpus.excluded_names):
        raise InputError(f"{source_name}: the corpus has no {format_list(sorted(unknown_names))}.")
    if unused_names := predicted_names.difference(devel.names, test.names):
        log.warning(
            "Leaving out the predictions for %d training or unscored instances.", len(unused_names)
        )
    corpora: dict[Partition, Corpus] = {"devel": devel}
    if predicted_names.intersection(test.names):
        corpora["test"] = test
    by_partition: dict[Partition, Predictions] = {}
    for partition, corpus in corpora.items():
        if missing_names := [name for name in corpus.names if name not in predicted_names]:
            raise InputError(
                f"{source_name}: there is no prediction for {format_list(missing_names)} of "
                f"{partition}."
            )
        by_partition[partition] = predictions.select(corpus.names)
    by_partition["devel"], _ = by_partition["devel"].align_with_gold(devel.labels, source_name)
    if test.items and "test" not in by_partition:
        log.warning("There are no test predictions, so the run cannot be submitted.")
    return by_partition


def _read_prediction_files(paths: list[Path], bench: Bench) -> Predictions:
    """Read and concatenate `paths`, with the corpus's spelling of instance and target names."""
    gold, manifest = bench.devel.labels, bench.corpus.manifest
    overrides = {
        "map": manifest.map,
        "columns": {role: name for role, name in manifest.columns.items() if role == "prediction"},
    }
    corpus_names = [*bench.corpus.names, *bench.corpus.excluded_names]
    parts = []
    for path in paths:
        label_file = read_predictions(path, overrides, gold)
        if label_file.corpus.kind is not bench.corpus.kind:
            raise InputError(
                f"{path}: contains {label_file.corpus.kind.type_name}, but the corpus has "
                f"{gold.type_name}."
            )
        predictions = match_targets(label_file, gold, manifest)
        if unknown_targets := [name for name in predictions.targets if name not in gold.targets]:
            raise InputError(
                f"{path}: the corpus has no {format_list(unknown_targets)}, only "
                f"{format_list(gold.targets)}."
            )
        predictions = predictions.with_names(resolve_ids(predictions.names, corpus_names))
        if not predictions.has_dimensions:
            predictions = predictions.with_targets(gold.targets)
        parts.append(predictions)
    if len({frozenset(part.targets) for part in parts}) > 1:
        raise InputError(
            f"{format_list(paths)} contain different dimensions. Import each as a separate run."
        )
    if duplicates := list_duplicates([name for part in parts for name in part.names]):
        raise InputError(
            f"{format_list(paths)}: there is more than one prediction for "
            f"{format_list(duplicates)}."
        )
    return parts[0].concat_instances(*parts[1:])
