"""The feature cache, which extracts missing entries in parallel and loads entries on demand."""

import random
import weakref
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
from cachetools import LRUCache, RRCache

from avec_compare.corpus.corpus import Item
from avec_compare.features.audio_index import AudioIndex
from avec_compare.features.encoders.checkpoints import Checkpoint, find_checkpoint
from avec_compare.features.encoders.reference import EncoderReference
from avec_compare.features.extraction import ExtractionJob, Extractor, run_extractor
from avec_compare.features.input_warnings import WarningCollector
from avec_compare.io.arrays import ARCHIVE_ERRORS, Array, Arrays, read_arrays
from avec_compare.io.audio_info import CLIPPED_WARNING, FileSpan
from avec_compare.io.cache_entries import TemporaryCache, write_cache_entry
from avec_compare.io.files import hash_values
from avec_compare.io.index import CACHE_VARIABLE, get_cache_directory
from avec_compare.support.messages import log
from avec_compare.support.parallel import get_worker_count, run_parallel, split_into_batches

CACHE_VERSION = 1
"""Increment this when a perturbation or an extractor gives other values than before."""

MAX_MEMORY_BYTES = 600 * 2**20
"""The total size of the single items' arrays that stay in memory."""
BATCH_SECONDS = 40
"""The duration of the audio that a worker gets in one call."""
CHUNK_SECONDS = 300
CHUNK_OVERLAP_SECONDS = 4
"""A long recording is extracted in chunks, with this much context on each side."""
MIN_MATRIX_ROW_COUNT = 200
"""The minimum number of clips whose rows are also cached as one matrix."""
MAX_MATRIX_BYTES = 2 * MAX_MEMORY_BYTES
"""A larger matrix is read again for each use, which leaves the memory to the model."""


@dataclass(frozen=True, eq=False)
class _ClipMatrix:
    """A matrix with one row for each of `items`. `values` is None if it exceeds
    `MAX_MATRIX_BYTES`.
    """

    cache_key: str
    items: Sequence[Item]
    values: Array | None


type _RowIndex = dict[tuple[FileSpan, str], tuple[_ClipMatrix, int]]
"""The matrix and row index of each clip, by its span and perturbation."""


class FeatureCache:
    """Extracted arrays on disk, keyed by audio content and extractor, with a bounded memory cache.

    Args:
        jobs: The number of workers that extract. Default: one for each core.
        directory: The cache directory. Default: the user's.
    """

    def __init__(self, jobs: int | None = None, directory: Path | None = None) -> None:
        self.directory = directory.expanduser().resolve() if directory else get_cache_directory()
        self.jobs = jobs
        self.audio_index = AudioIndex(self.directory, jobs)
        self.warnings = WarningCollector()
        self._temporary_cache = TemporaryCache()
        weakref.finalize(self, self._temporary_cache.remove)
        self._has_write_failure = False
        self._checkpoints: dict[str | EncoderReference, Checkpoint] = {}
        self._row_indices: LRUCache[object, _RowIndex] = LRUCache(4)
        # Random eviction: LRU would never hit in passes over a corpus that exceeds the limit.
        self._memory_cache: RRCache[object, Array] = RRCache(
            MAX_MEMORY_BYTES, random.Random(0).choice, lambda array: array.nbytes
        )

    def __reduce__(self) -> tuple[type[FeatureCache], tuple[int, Path], dict[str, object]]:
        """Pickle for a worker: the same directory and encoders, one job and no arrays."""
        return FeatureCache, (1, self.directory), {"_checkpoints": self._checkpoints}

    def resolve_encoder(self, encoder: str | EncoderReference) -> Checkpoint:
        """Return the checkpoint of a name or a reference. Each is resolved once for this cache."""
        if encoder not in self._checkpoints:
            self._checkpoints[encoder] = (
                find_checkpoint(encoder) if isinstance(encoder, str) else encoder.load_checkpoint()
            )
        return self._checkpoints[encoder]

    def extract_missing(self, extractor: Extractor, items: Iterable[Item]) -> None:
        """Run `extractor` in parallel on those `items` that have no cache entry, and write them."""
        missing_jobs = {
            job.entry_path: job
            for job in self._create_jobs(extractor, list(items))
            if not (job.entry_path.exists() or self._temporary_cache.has_entry(job.entry_path.name))
        }
        if not missing_jobs:
            return
        max_file_cost = BATCH_SECONDS * get_worker_count(self.jobs)

        def estimate_cost(job: ExtractionJob) -> float:
            """Return the job's seconds, scaled so that a lossy file gets one batch for each core.

            Each batch decodes a lossy file from its start.
            """
            info = job.audio_info
            if info.is_exact:
                return info.duration
            return info.duration * (max_file_cost / max(info.file_duration, max_file_cost))

        sorted_jobs = sorted(missing_jobs.values(), key=lambda job: job.span[:2])
        batches = split_into_batches(sorted_jobs, estimate_cost, BATCH_SECONDS)
        calls = [(extractor, batch, self._temporary_cache) for batch in batches]
        message = f"Extracting {extractor.display_name} from {len(missing_jobs):,} audio segments"
        are_written = run_parallel(
            _extract_and_write, calls, message, self.jobs, use_threads=extractor.uses_threads
        )
        if not all(are_written) and not self._has_write_failure:
            self._has_write_failure = True
            log.warning(
                "Cannot write to %s, so the features are not cached for later commands. "
                "Set %s to a writable directory with free space.",
                self.directory / "features",
                CACHE_VARIABLE,
            )

    def load_array(self, extractor: Extractor, item: Item, array_name: str) -> Array:
        """Return one of `extractor`'s arrays for `item`, extracting it if it is not cached."""
        self._add_audio_warnings([item])
        memory_key = extractor, item, array_name
        if (array := self._memory_cache.get(memory_key)) is None:
            (job,) = self._create_jobs(extractor, [item])
            array = self._load_entry_array(extractor, job, array_name)
            with suppress(ValueError):  # the array alone exceeds `MAX_MEMORY_BYTES`
                self._memory_cache[memory_key] = array
        return array

    def prepare_clip_rows(
        self,
        extractor: Extractor,
        items: Sequence[Item],
        array_name: str,
        row_indices: Sequence[int] = (0,),
    ) -> None:
        """Load or build one matrix of the rows that `load_clip_rows` returns for `items`."""
        self.audio_index.probe_items(items)  # raises for items without audio
        locations = self._row_indices.setdefault((extractor, array_name, *row_indices), {})
        if all((item.span, item.perturbation) in locations for item in items):
            return
        # Sorted by audio key, the same clips have the same matrix in whatever order they come.
        audio_keys = self.audio_index.get_audio_keys(items)
        items = [items[index] for index in sorted(range(len(items)), key=audio_keys.__getitem__)]
        cache_key = hash_values(
            CACHE_VERSION, extractor.key, array_name, row_indices, sorted(audio_keys)
        )
        values = self._load_matrix(cache_key, extractor, items, array_name, row_indices)
        matrix = _ClipMatrix(
            cache_key, items, values if values.nbytes <= MAX_MATRIX_BYTES else None
        )
        for index, item in enumerate(items):
            locations[item.span, item.perturbation] = matrix, index

    def load_clip_rows(
        self,
        extractor: Extractor,
        items: Sequence[Item],
        array_name: str,
        row_indices: Sequence[int] = (0,),
    ) -> list[Array]:
        """Return, for each clip, the rows `row_indices` of its array flattened to shape (1, -1)."""
        self.prepare_clip_rows(extractor, items, array_name, row_indices)
        self._add_audio_warnings(items)
        all_locations = self._row_indices[extractor, array_name, *row_indices]
        locations = [all_locations[item.span, item.perturbation] for item in items]
        values_by_matrix = {}
        for matrix in {matrix for matrix, _ in locations}:
            values = matrix.values
            if values is None:
                values = self._load_matrix(
                    matrix.cache_key, extractor, matrix.items, array_name, row_indices
                )
            values_by_matrix[matrix] = values
        return [values_by_matrix[matrix][index, None] for matrix, index in locations]

    def split_into_chunks(self, item: Item) -> list[Item]:
        """Return `[item]`, or overlapping chunks of a long one, which bound the memory used."""
        (duration,) = self.audio_index.get_durations([item])
        if duration <= CHUNK_SECONDS + CHUNK_OVERLAP_SECONDS:
            return [item]
        starts = range(0, int(np.ceil(duration - CHUNK_OVERLAP_SECONDS)), CHUNK_SECONDS)
        return [
            replace(
                item,
                start=item.start + max(start - CHUNK_OVERLAP_SECONDS, 0),
                end=item.start + min(start + CHUNK_SECONDS + CHUNK_OVERLAP_SECONDS, duration),
            )
            for start in starts
        ]

    def prepare_frames(self, extractor: Extractor, items: Sequence[Item]) -> None:
        """Extract the missing chunks of the recordings `items` in parallel, for `load_frames`."""
        self.audio_index.probe_items(items)
        self.extract_missing(
            extractor, (chunk for item in items for chunk in self.split_into_chunks(item))
        )

    def load_frames(
        self, extractor: Extractor, item: Item, array_name: str, frame_rate: int
    ) -> Array:
        """Return a recording's array of `frame_rate` rows a second, joined from its chunks."""
        chunks = self.split_into_chunks(item)
        arrays = []
        for index, chunk in enumerate(chunks):
            start = 0 if index == 0 else CHUNK_OVERLAP_SECONDS * frame_rate
            end = None if index == len(chunks) - 1 else start + CHUNK_SECONDS * frame_rate
            arrays.append(self.load_array(extractor, chunk, array_name)[start:end])
        return np.concatenate(arrays)

    def _add_audio_warnings(self, items: Sequence[Item]) -> None:
        """Record the defects of the items' audio, except clipping, which is common and harmless."""
        for item, audio_info in zip(items, self.audio_index.probe_items(items), strict=True):
            if audio_info.warning not in ("", CLIPPED_WARNING):
                self.warnings.add_warning([item.name], audio_info.warning)

    def _load_entry_array(self, extractor: Extractor, job: ExtractionJob, array_name: str) -> Array:
        """Return one array of the job's entry, which is extracted if missing or corrupt."""

        def extract_entry() -> Arrays:
            ((_, arrays),) = run_extractor(extractor, [job])
            return arrays

        return load_or_compute(
            job.entry_path, extract_entry, [array_name], fallback=self._temporary_cache
        )[array_name]

    def _load_matrix(
        self,
        cache_key: str,
        extractor: Extractor,
        items: Sequence[Item],
        array_name: str,
        row_indices: Sequence[int],
    ) -> Array:
        """Return one row for each item: from the entry `cache_key`, or from the items' entries."""

        def build_matrix() -> Arrays:
            self.extract_missing(extractor, items)
            rows = (
                self._load_entry_array(extractor, job, array_name)[list(row_indices)].ravel()
                for job in self._create_jobs(extractor, items)
            )
            first_row = next(rows)
            row_dtype = first_row.dtype, first_row.shape
            return {"rows": np.fromiter(chain([first_row], rows), row_dtype, len(items))}

        path = self.directory / "rows" / f"{cache_key}.npz"
        should_write = len(items) >= MIN_MATRIX_ROW_COUNT
        return load_or_compute(path, build_matrix, ["rows"], should_write=should_write)["rows"]

    def _create_jobs(self, extractor: Extractor, items: Sequence[Item]) -> list[ExtractionJob]:
        """Return a job for each item, whether or not its entry exists."""
        extractor_key = extractor.key
        audio_keys = self.audio_index.get_audio_keys(items)
        audio_infos = self.audio_index.probe_items(items)
        jobs = []
        for item, audio_info, audio_key in zip(items, audio_infos, audio_keys, strict=True):
            cache_key = hash_values(CACHE_VERSION, extractor_key, *audio_key)
            entry_path = self.directory.joinpath("features", cache_key[:2], f"{cache_key}.npz")
            jobs.append(ExtractionJob(item.span, item.perturbation, audio_info, entry_path))
        return jobs


def load_or_compute(
    entry_path: Path,
    compute: Callable[[], Arrays],
    names: Sequence[str] = (),
    *,
    optional_names: Sequence[str] = (),
    should_write: bool = True,
    fallback: TemporaryCache | None = None,
) -> Arrays:
    """Return the arrays of a cache entry. If it is missing or corrupt, compute and write it.

    Args:
        entry_path: The entry's `.npz` file.
        compute: Returns all arrays of the entry.
        names: The arrays to read. An entry without one of them is corrupt. Default: all.
        optional_names: Further arrays to read if the entry has them.
        should_write: Whether to write the computed entry.
        fallback: Holds the entry if `entry_path` cannot be written.
    """

    def read_entry(path: Path) -> Arrays | None:
        with suppress(*ARCHIVE_ERRORS):
            arrays = read_arrays(path, *names, *optional_names)
            if all(name in arrays for name in names):
                return arrays
        return None

    arrays = read_entry(entry_path)
    if arrays is None and fallback is not None and fallback.has_entry(entry_path.name):
        arrays = read_entry(fallback.directory / entry_path.name)
    if arrays is None:
        arrays = compute()
        if should_write:
            _write_entry(entry_path, arrays, fallback)
    return arrays


def _extract_and_write(
    extractor: Extractor, jobs: Sequence[ExtractionJob], fallback: TemporaryCache
) -> bool:
    """Extract and write the jobs' entries. Return False if any had to go to `fallback`."""
    are_written = [
        _write_entry(job.entry_path, arrays, fallback)
        for job, arrays in run_extractor(extractor, jobs)
    ]
    return all(are_written)


def _write_entry(entry_path: Path, arrays: Arrays, fallback: TemporaryCache | None) -> bool:
    """Write to `entry_path` and return True, or else write to `fallback` and return False."""
    if write_cache_entry(entry_path, arrays):
        return True
    if fallback is not None:
        fallback.write_entry(entry_path.name, arrays)
    return False
