"""Fusing runs into a new run."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import get_args

from avec_compare import __version__
from avec_compare.corpus.speaker_tables import read_speakers
from avec_compare.evaluation.fusion import Fusion, FusionMethod
from avec_compare.io.files import hash_values
from avec_compare.io.names import resolve_ids
from avec_compare.kinds import Predictions
from avec_compare.kinds.fusing import (
    apply_fusion,
    assign_fusion_folds,
    cross_fit_fusion,
    fit_fusion,
)
from avec_compare.runs.directories import DEFAULT_RUNS_DIRECTORY, RunDestination, make_file_name
from avec_compare.runs.matching import require_compatible
from avec_compare.runs.record import DataRecord, RunRecord, SystemRecord
from avec_compare.runs.run import InnerDevel, Run, compute_weights_prefix, load_run
from avec_compare.support.messages import InputError, format_list
from avec_compare.tasks import get_run_name_prefix

METHODS = get_args(FusionMethod.__value__)
_MAX_LABEL_LENGTH = 40
"""The maximum length of the member labels that a fusion's label includes."""


def fuse(
    runs: Sequence[Run | str | Path],
    *,
    method: FusionMethod | None = None,
    weights: Sequence[float] = (),
    dimension: str | None = None,
    metric: str | None = None,
    groups: str | Path | None = None,
    out: str | Path | None = None,
    parent: Path = DEFAULT_RUNS_DIRECTORY,
    force: bool = False,
) -> Run:
    """Fuse runs, and save the result as a run like any other.

    Args:
        runs: Runs from the same data, or their directories.
        method: How predictions are combined. Default: `learned`, or `mean` if there are weights.
        weights: A weight for each run, for the methods `mean` and `vote`.
        dimension: The only dimension to fuse. Default: all that the runs predict.
        metric: The metric that learned weights optimize. Default: that of the runs.
        groups: A table of speakers, for the folds of the held-out score.
        out: The run's directory. Default: a subdirectory of `parent`.
        parent: The directory in which the run is saved under its default name.
        force: Overwrite the run in `out`.
    """
    members = [load_run(run) for run in runs]
    method = method or ("mean" if weights else "learned")
    _check_arguments(members, method, weights)
    if dimension:
        members = [_select_dimension(member, dimension) for member in members]
    require_compatible(members)
    first = members[0]
    data = _merge_data_records(members, metric, Path(groups) if groups else None)
    identity = hash_values(
        __version__,
        [member.record.identity for member in members],
        method,
        [*weights],
        dimension,
        data.model_dump(mode="json", include={"protocol"}),
        data.manifest.metric,
    )
    name_parts = [get_run_name_prefix(data.manifest, first.kind)]
    if first.kind.has_dimensions:
        name_parts.append("all" if len(first.targets) > 1 else first.targets[0])
    name_parts += ["fusion"] if method == "learned" else ["fusion", method]
    if data.protocol.cv:
        name_parts.append(f"cv={data.protocol.cv}")
    name = make_file_name(*name_parts)
    destination = RunDestination.from_options(out, parent / name, identity, data, force=force)
    if existing_run := destination.load_existing_run():
        return existing_run
    run = combine_runs(
        [member.with_record_fields(data=data) for member in members], method, weights
    )
    member_labels = " + ".join(member.label for member in members)
    if len(member_labels) > _MAX_LABEL_LENGTH:
        member_labels = f"{len(members)} runs"
    label = f"{'fusion' if method == 'learned' else method} of {member_labels}"
    return destination.save(run.with_system_fields(name=name, label=label))


def combine_runs(
    members: Sequence[Run], method: FusionMethod, weights: Sequence[float] = ()
) -> Run:
    """Return the unsaved fusion of runs with one data record. It holds each predictor once.

    Learned weights never predict the devel instances that they were fitted to.
    """
    first = members[0]
    member_predictions = {
        partition: [_align_names(member.predictions[partition], template) for member in members]
        for partition, template in first.predictions.items()
        if all(partition in member.predictions for member in members)
    }
    if method == "learned":
        fusion = fit_fusion(member_predictions["devel"], first.labels, first.metric)
    else:
        fusion = Fusion.from_fixed_weights(
            method, weights or [1] * len(members), len(first.targets)
        )
    predictions = {
        partition: apply_fusion(fusion, parts) for partition, parts in member_predictions.items()
    }
    held_out_predictions, inner_devels = _fuse_folds(members, member_predictions["devel"], fusion)
    if method == "learned" and held_out_predictions is None:
        protocol = first.protocol
        folds = protocol.folds or assign_fusion_folds(
            member_predictions["devel"], first.labels, protocol.groups
        )
        held_out_predictions = cross_fit_fusion(
            member_predictions["devel"], first.labels, first.metric, folds
        )
    predictions["devel"] = held_out_predictions or predictions["devel"]

    weight_sources: dict[str, tuple[Run, str]] = {}
    is_fitted = method == "learned" and held_out_predictions is None
    system = SystemRecord(
        name="fusion",
        model="fusion",
        notes={"targets": list(first.targets)},
        devel=0,
        members=[
            _relink_weights(
                member.with_system_fields(name=member.name).with_scores().record.system,
                member,
                weight_sources,
            )
            for member in members
        ],
        fusion=fusion,
        fitted=is_fitted or any(member.record.system.fitted for member in members),
    )
    # A fusion has the timestamp of its newest member.
    time = max(member.record.time for member in members)
    run = Run(
        RunRecord(identity="", time=time, system=system, data=first.record.data),
        predictions,
        first.labels,
        test_labels=first.test_labels if "test" in predictions else None,
        read_weights=lambda prefix: weight_sources[prefix][0].read_weights(
            weight_sources[prefix][1]
        ),
        read_inner_devels=lambda: inner_devels,
    )
    return run.with_scores()


def _fuse_folds(
    members: Sequence[Run], devel_predictions: Sequence[Predictions], fusion: Fusion
) -> tuple[Predictions | None, dict[str, InnerDevel]]:
    """Fuse each fold of a cross-validation, with weights learned on that fold's inner devel set.

    The other folds' predictions would leak labels: their models were trained on this fold's labels.
    A member without inner predictions, such as an import, has only those to contribute.

    Returns:
        The fused predictions of all folds, or None if no member has inner predictions; and the
        fusion's own inner predictions by fold.
    """
    first = members[0]
    member_inner_devels = [member.read_inner_devels() for member in members]
    held_out_parts = []
    fused_inner_devels = {}
    for fold, reference in max(member_inner_devels, key=len).items():
        labels = _align_names(reference.labels, first.labels)
        inner_predictions = [
            _align_names(inner[fold].predictions if inner else devel, labels)
            .reindex_like(labels)
            .with_targets(first.targets)
            for inner, devel in zip(member_inner_devels, devel_predictions, strict=True)
        ]
        is_learned = fusion.method == "learned"
        fold_fusion = fit_fusion(inner_predictions, labels, first.metric) if is_learned else fusion
        fused_inner_devels[fold] = InnerDevel(apply_fusion(fold_fusion, inner_predictions), labels)
        if names := [name for name in first.labels.names if first.protocol.folds[name] == fold]:
            held_out_parts.append(
                apply_fusion(fold_fusion, [devel.select(names) for devel in devel_predictions])
            )
    if not held_out_parts:
        return None, {}
    return held_out_parts[0].concat_instances(*held_out_parts[1:]).reindex_like(
        first.labels
    ), fused_inner_devels


def _merge_data_records(
    members: Sequence[Run], metric: str | None, groups: Path | None
) -> DataRecord:
    """Return the data record of a fusion: the members' fullest protocol, and all their digests."""
    first = members[0]
    if not metric and len({member.metric for member in members}) > 1:
        raise InputError("The runs were trained for different metrics. Choose one with --metric.")
    metric_name = first.kind.get_metric(metric).name if metric else first.metric.name
    records = [member.record.data for member in members]
    protocol = max(
        (
            record.protocol
            for record in records
            if record.protocol.partitions.keys() == first.protocol.partitions.keys()
        ),
        key=lambda candidate: (
            len(candidate.folds),
            len(candidate.speakers),
            len(candidate.groups),
        ),
    )
    if groups:
        speakers = read_speakers(first.labels.names, groups)
        protocol = protocol.model_copy(
            update={"speakers": protocol.speakers | speakers, "groups": protocol.groups | speakers}
        )
    digests = {key: value for record in records for key, value in record.identity.digests.items()}
    return records[0].model_copy(
        update={
            "manifest": records[0].manifest.model_copy(update={"metric": metric_name}),
            "protocol": protocol,
            "identity": records[0].identity.model_copy(update={"digests": digests}),
            "inputs": {key: value for record in records for key, value in record.inputs.items()},
        }
    )


def _align_names(predictions: Predictions, template: Predictions) -> Predictions:
    """Return `predictions` with its instance names spelled as in `template`."""
    return predictions.with_names(resolve_ids(predictions.names, template.names))


def _relink_weights(
    system: SystemRecord, run: Run, weight_sources: dict[str, tuple[Run, str]]
) -> SystemRecord:
    """Return `system` with hashes as weight prefixes, and add each origin to `weight_sources`."""
    if system.weights is None:
        members = [_relink_weights(member, run, weight_sources) for member in system.members]
        return system.model_copy(update={"members": members})
    prefix = compute_weights_prefix(run.read_weights(system.weights))
    weight_sources[prefix] = run, system.weights
    return system.model_copy(update={"weights": prefix})


def _check_arguments(
    members: Sequence[Run], method: FusionMethod, weights: Sequence[float]
) -> None:
    """Raise `InputError` unless there are runs, and `method` and `weights` are valid."""
    if not members:
        raise InputError("There are no runs to fuse.")
    if method not in METHODS:
        raise InputError(f"--method must be one of {', '.join(METHODS)}, not {method!r}.")
    if weights and (method == "learned" or len(weights) != len(members)):
        raise InputError(
            f"--weights needs the method mean or vote, and a weight for each of the {len(members)} "
            f"runs. Got the method {method} and {len(weights)} weights."
        )
    if weights and not (all(0 <= weight < float("inf") for weight in weights) and sum(weights) > 0):
        raise InputError(
            f"--weights must be finite, not negative and not all zero. Got {format_list(weights)}."
        )


def _select_dimension(run: Run, dimension: str) -> Run:
    """Return a copy of `run` whose predictions have only `dimension`."""
    if not run.kind.has_dimensions or dimension not in run.targets:
        raise InputError(f"{run.directory or run.name} does not predict the dimension {dimension}.")
    predictions = {key: part.with_targets([dimension]) for key, part in run.predictions.items()}
    return replace(run, predictions=predictions)
