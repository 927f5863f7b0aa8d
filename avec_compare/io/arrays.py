"""Named arrays, and `.npz` archives of them that never use pickle."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from avec_compare.io.files import write_atomically

type Array = NDArray[Any]
type Arrays = dict[str, Array]

ARCHIVE_ERRORS = (zipfile.BadZipFile, EOFError, KeyError, OSError, RuntimeError, ValueError)
"""The exceptions that NumPy raises for a missing, truncated or corrupt archive."""


def write_arrays(path: Path, arrays: Mapping[str, Array]) -> None:
    """Write `arrays` atomically to an uncompressed `.npz` archive."""
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def read_arrays(path: Path, *names: str) -> Arrays:
    """Read all arrays of an archive or, with `names`, those of them that it contains."""
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        return {name: archive[name] for name in archive.files if not names or name in names}


def add_key_prefix(prefix: str, arrays: Mapping[str, Array]) -> Arrays:
    """Return `arrays` with the keys `PREFIX/NAME`, so that several sets can share an archive."""
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def extract_by_key_prefix(prefix: str, arrays: Mapping[str, Array]) -> Arrays:
    """Return only the arrays whose keys start with `PREFIX/`, with that prefix removed."""
    key_prefix = f"{prefix}/"
    return {
        key.removeprefix(key_prefix): array
        for key, array in arrays.items()
        if key.startswith(key_prefix)
    }


def read_prefixed_arrays(path: Path, *prefixes: str) -> Arrays:
    """Read only the arrays whose keys start with one of `prefixes` and `/`; keys are unchanged."""
    key_prefixes = tuple(f"{prefix}/" for prefix in prefixes)
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        return {name: archive[name] for name in archive.files if name.startswith(key_prefixes)}
