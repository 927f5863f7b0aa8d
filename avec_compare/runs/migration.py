"""Reading the records of earlier formats. The files themselves are never changed."""

from pathlib import Path
from typing import Any

from avec_compare.corpus.identity import get_identity_options
from avec_compare.corpus.manifest import Manifest
from avec_compare.io.arrays import read_arrays
from avec_compare.io.tables import normalize_column_name
from avec_compare.tasks import find_task, get_corpus_task

type Json = dict[str, Any]
"""A JSON object as `json.loads` returns it, before validation."""

_CORPUS_DIGESTS = ("instances", "labels", "turns", "audio")


def migrate_record(record: Json, path: Path) -> Json:
    """Return the content of the `run.json` at `path` in the current format."""
    if record["format"] == 1:
        record = _migrate_format_1(record, path)
    if record["format"] == 2:
        record = _migrate_format_2(record, path)
    return record


def _read_partitions(record: Json, path: Path) -> dict[str, str]:
    """Return the partition of each instance that the run has predictions for."""
    arrays = read_arrays(path.with_name(record["arrays"]), "devel/names", "test/names")
    return {name: key.split("/")[0] for key, names in arrays.items() for name in names.tolist()}


def _migrate_format_1(record: Json, path: Path) -> Json:
    """Convert a record to format 2.

    The prediction type, metric and subsets come from its task, and the time from the file.
    """
    data = record["data"]
    manifest = Manifest.from_values(data["manifest"], path)
    kind = find_task(manifest.task).kind
    task = get_corpus_task(manifest, kind)
    locations = {name: task.parse_instance_name(name) for name in _read_partitions(record, path)}
    subsets = {
        name: location.subset
        for name, location in locations.items()
        if location and location.subset and (location.partition == "test" or not data["cv"])
    }
    return record | {
        "format": 2,
        "time": path.stat().st_mtime,
        "system": _migrate_format_1_system(record["system"], "state"),
        "data": data
        | {
            "manifest": data["manifest"] | {"metric": task.list_metrics("")[0].name},
            "kind": kind.type_name,
            "subsets": subsets,
        },
    }


def _migrate_format_1_system(system: Json, prefix: str) -> Json:
    """Convert a system record, whose arrays are stored under `prefix`, to format 2.

    Format 1 stored a member's arrays under its index, and did not cross-fit a learned fusion.
    """
    members = [
        _migrate_format_1_system(member, f"{prefix}/members/{index}")
        for index, member in enumerate(system["members"])
    ]
    return system | {
        "members": members,
        "weights": None if members else prefix,
        "fitted": bool(members) and system["fusion"]["method"] == "learned",
    }


def _migrate_format_2(record: Json, path: Path) -> Json:
    """Convert a record to format 3, adding its evaluation protocol and corpus identity.

    The folds can be recovered only if a column named them.
    """
    data = dict(record["data"])
    cv = data.pop("cv")
    speakers = data.pop("speakers")
    digests = data.pop("fingerprint")
    manifest = Manifest.from_values(data["manifest"], path)
    columns = data.get("columns", {})
    partitions = dict.fromkeys(data.pop("train"), "train") | _read_partitions(record, path)
    fold_columns = [
        cells
        for name, cells in columns.items()
        if normalize_column_name(name) == normalize_column_name(cv or "")
    ]
    separation = "speaker-independent" if speakers or manifest.submission else "speakers unknown"
    protocol = {
        "cv": cv,
        "partitions": partitions,
        "subsets": data.pop("subsets"),
        "folds": {
            name: fold
            for cells in fold_columns
            for name, fold in cells.items()
            if partitions.get(name) == "devel"
        },
        "groups": {name: speakers[name] for name in partitions if name in speakers},
        "speakers": speakers,
        "separation": dict.fromkeys(("devel", "test"), separation),
    }
    identity = {
        "options": get_identity_options(manifest, cv, len(data.get("sources", {}))),
        "digests": {key: value for key, value in digests.items() if key in _CORPUS_DIGESTS},
    }
    inputs = {key: value for key, value in digests.items() if key not in _CORPUS_DIGESTS}
    data |= {"protocol": protocol, "identity": identity, "inputs": inputs}
    return record | {"format": 3, "data": data}
