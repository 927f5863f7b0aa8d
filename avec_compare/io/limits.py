"""Size limits of inputs. All are far above the sizes of the challenges' files."""

from pathlib import Path

from avec_compare.support.messages import InputError

MAX_HOURS = 6
MAX_AUDIO_BYTES = 8 * 2**30
MAX_TABLE_BYTES = 2**30
MAX_ROWS = 5_000_000


def check_size(path: Path, max_bytes: int) -> None:
    """Raise `InputError` if `path` is not a file or is larger than `max_bytes`."""
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    if path.stat().st_size > max_bytes:
        raise InputError(f"{path}: larger than the limit of {max_bytes // 2**30} GiB.")
