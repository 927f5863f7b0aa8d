"""The interface of an extractor, and running one on decoded and perturbed audio."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from avec_compare.features.augment import perturb_waveform
from avec_compare.io.arrays import Array, Arrays
from avec_compare.io.audio import MIN_SAMPLE_COUNT, SAMPLE_RATE, AudioReader
from avec_compare.io.audio_info import AudioInfo, FileSpan
from avec_compare.support.parallel import split_into_batches

MAX_BATCH_SAMPLES = 80 * SAMPLE_RATE
"""The number of decoded samples that one call of `Extractor.extract` gets."""


class Extractor(Protocol):
    """Computes named arrays from waveforms, on one core. It must be hashable and picklable."""

    @property
    def display_name(self) -> str:
        """The name in progress messages."""

    @property
    def key(self) -> str:
        """The part of the cache key that has everything but the audio that the arrays depend on."""

    @property
    def uses_threads(self) -> bool:
        """Whether to parallelize in threads, which share one copy of a model, or in processes."""

    def extract(self, waveforms: Sequence[Array]) -> list[Arrays]:
        """Return the named arrays of each 16 kHz mono waveform."""


class ExtractionJob(NamedTuple):
    """The audio of one item, and the path of its cache entry."""

    span: FileSpan
    perturbation: str
    audio_info: AudioInfo
    entry_path: Path


def run_extractor(
    extractor: Extractor, jobs: Sequence[ExtractionJob]
) -> Iterator[tuple[ExtractionJob, Arrays]]:
    """Decode the audio of `jobs` and yield each job with its arrays, not necessarily in order."""
    for batch in split_into_batches(
        _decode_audio(jobs), lambda pair: len(pair[1]), MAX_BATCH_SAMPLES
    ):
        batch_jobs, waveforms = zip(*batch, strict=True)
        yield from zip(batch_jobs, extractor.extract(waveforms), strict=True)


def _decode_audio(jobs: Sequence[ExtractionJob]) -> Iterator[tuple[ExtractionJob, Array]]:
    """Yield each job with its perturbed waveform. Adjacent jobs of a file share one decoding."""
    for path, group in groupby(jobs, lambda job: job.span[0]):
        file_jobs = list(group)
        audio_info = file_jobs[0].audio_info
        reader = AudioReader(path, audio_info.gains, audio_info.is_exact)
        for index, waveform in reader.iterate_spans([job.span[1:] for job in file_jobs]):
            job = file_jobs[index]
            perturbed = perturb_waveform(_pad_to_min_length(waveform), job.perturbation)
            yield job, _pad_to_min_length(perturbed)


def _pad_to_min_length(waveform: Array) -> Array:
    """Append zeros to a waveform that has fewer than `MIN_SAMPLE_COUNT` samples."""
    return np.pad(waveform, (0, max(MIN_SAMPLE_COUNT - len(waveform), 0)))
