"""Checks of whether runs are compatible, and whether a run is out of date."""

from collections.abc import Sequence
from pathlib import Path

from avec_compare.runs.directories import DEFAULT_RUNS_DIRECTORY, find_runs
from avec_compare.runs.run import Run, load_run, read_record
from avec_compare.support.messages import InputError, format_list, log


def find_conflict(first: Run, second: Run, *, require_same_targets: bool = True) -> str | None:
    """Return why two runs cannot be fused or compared, or None.

    With `targets=False`, they may predict different classes or dimensions.
    """
    if first.kind is not second.kind:
        return f"they are for different tasks, {first.kind.type_name} and {second.kind.type_name}"
    if require_same_targets and set(first.targets) != set(second.targets):
        noun = "dimensions" if first.kind.has_dimensions else "classes"
        return (
            f"they predict different {noun} ({format_list(first.targets)} against "
            f"{format_list(second.targets)})"
        )
    if first.protocol.cv != second.protocol.cv:
        return "they were not cross-validated in the same way"
    if differences := first.record.data.find_differences(second.record.data):
        return f"they come from different data (other {format_list(differences)})"
    return None


def require_compatible(runs: Sequence[Run], *, require_same_targets: bool = True) -> None:
    """Raise `InputError` for the first pair of `runs` with a conflict."""
    for index, later in enumerate(runs):
        for earlier in runs[:index]:
            if reason := find_conflict(earlier, later, require_same_targets=require_same_targets):
                raise InputError(
                    f"{earlier.directory or earlier.name} and {later.directory or later.name} are "
                    f"incompatible: {reason}."
                )


def group_compatible_runs(runs: Sequence[Run]) -> list[list[Run]]:
    """Return the runs in sets that are from the same data, whatever their dimensions."""
    run_sets: list[list[Run]] = []
    for run in runs:
        for run_set in run_sets:
            if not any(
                find_conflict(run, member, require_same_targets=False) for member in run_set
            ):
                run_set.append(run)
                break
        else:
            run_sets.append([run])
    return run_sets


def find_superseding_run(run: Run) -> Path | None:
    """Return a later run in the same directory whose data is a revision of this run's corpus."""
    data = run.record.data
    for directory in find_runs(run.directory.parent) if run.directory else ():
        try:
            record = read_record(directory)
        except InputError:
            continue
        is_later = record.time > run.record.time
        if is_later and data.is_same_corpus(record.data) and data.find_differences(record.data):
            return directory
    return None


def find_fusable_sets(
    directory: Path = DEFAULT_RUNS_DIRECTORY, dimension: str | None = None
) -> list[tuple[list[Run], str | None]]:
    """Return the sets of two or more current, unfused runs, each with its dimension if any.

    Runs that all have the same dimensions for each clip are fused whole. The newest set is last.
    """
    runs = []
    for run in map(load_run, find_runs(directory)):
        if run.record.system.model == "fusion":
            continue
        if later_directory := find_superseding_run(run):
            log.warning(
                "Leaving out %s: its data has changed, as %s shows.", run.name, later_directory.name
            )
        else:
            runs.append(run)
    fusable_sets: list[tuple[list[Run], str | None]] = []
    for run_set in group_compatible_runs(runs):
        targets = dict.fromkeys(name for run in run_set for name in run.targets)
        fuses_all_targets = run_set[0].kind.instance_type == "clip" and all(
            len(run.targets) == len(targets) for run in run_set
        )
        for target in [dimension] if dimension or fuses_all_targets else targets:
            members = [run for run in run_set if target in (None, *run.targets)]
            if len(members) > 1:
                fusable_sets.append((members, target))
            elif members:
                log.warning("%s has no other run to be fused with.", members[0].name)
    if not fusable_sets:
        raise InputError(f"Found no runs to fuse in {directory}/. Train two, or name them.")
    return sorted(fusable_sets, key=lambda entry: max(run.record.time for run in entry[0]))
