"""Duration, hash and defects of audio spans, computed once and indexed until the file changes."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from avec_compare.io.arrays import Array
from avec_compare.io.audio import MIN_SAMPLE_COUNT, AudioReader, Span, to_pcm
from avec_compare.io.files import hash_file
from avec_compare.io.fingerprints import FINGERPRINT_VERSION, Fingerprinter
from avec_compare.io.index import FileIndex, get_stat_key
from avec_compare.support.messages import InputError
from avec_compare.support.parallel import run_parallel, split_into_batches

__all__ = [
    "CLIPPED_WARNING",
    "AudioInfo",
    "FileSpan",
    "load_fingerprints",
    "probe_durations",
    "probe_spans",
    "require_readable",
]

DECODER_VERSION = 2
"""Part of each index key. Increment it when a file decodes to different samples."""

CLIPPED_WARNING = "clipped"
MAX_CLIPPED_RATIO = 0.001
BATCH_BYTES = 2**24
type FileSpan = tuple[Path, float, float | None]
_WHOLE_FILE: Span = (0.0, None)


@dataclass(frozen=True)
class AudioInfo:
    """The properties of a span of an audio file. Index rows store the fields in this order."""

    duration: float = 0
    file_duration: float = 0
    audio_hash: str = ""
    """A hash of the 16 kHz PCM, which lossless copies share; empty for digital silence."""
    warning: str = ""
    """A description of a defect that does not prevent reading, or `""`. The index stores it."""
    error: str = ""
    """The error message if the file is unreadable, or `""`."""
    file_hash: str = ""
    """A hash of the file's bytes."""
    gains: Sequence[float] = ()
    """The channel gains to pass to a `AudioReader`."""
    is_exact: bool = False
    """Whether the file is lossless and has no defect, so that all decoders give equal samples."""


def probe_spans(
    spans: Sequence[FileSpan], jobs: int | None = None, cache_directory: Path | None = None
) -> list[AudioInfo]:
    """Return the `AudioInfo` of each (path, start, end), decoding only the spans that are not
    indexed.

    An unreadable file raises nothing: its entries have `error` set.
    """
    index = FileIndex(cache_directory)
    stat_keys = {path: get_stat_key(path) for path in {span[0] for span in spans}}

    def format_key(path: Path, start: float, end: float | None) -> str:
        return f"{stat_keys[path]} {DECODER_VERSION} {float(start)} {end and float(end)}"

    keyed_spans = [(format_key(*span), span) for span in spans]
    cached_rows = index.get(key for key, _ in keyed_spans)
    missing_spans = [span for key, span in keyed_spans if key not in cached_rows]
    decoded, _ = _decode_spans(missing_spans, index, jobs)
    cacheable = {
        span: info for span, info in decoded.items() if stat_keys[span[0]] and not info.error
    }
    index.put(
        {format_key(*span): [*vars(info).values()] for span, info in cacheable.items()}
        | {str(stat_keys[span[0]]): info.file_hash for span, info in cacheable.items()}
    )
    return [
        AudioInfo(*cached_rows[key]) if key in cached_rows else decoded[span]
        for key, span in keyed_spans
    ]


def load_fingerprints(
    spans_by_content: Mapping[str, FileSpan], jobs: int | None = None
) -> dict[str, str]:
    """Return the fingerprint of each audio hash, as text for `Fingerprint.from_text`.

    `probe_spans` stores them in the index. A span is decoded again only if the index lacks its
    entry.
    """
    index = FileIndex()
    keys = {content: _format_fingerprint_key(content) for content in spans_by_content}
    cached = index.get(keys.values())
    missing_spans = [spans_by_content[c] for c, key in keys.items() if key not in cached]
    infos, fingerprints = _decode_spans(missing_spans, index, jobs)
    require_readable(infos.values())
    return {content: cached[key] for content, key in keys.items() if key in cached} | fingerprints


def require_readable(infos: Iterable[AudioInfo]) -> None:
    """Raise one `InputError` that lists the `error` of every entry that has one."""
    if errors := dict.fromkeys(info.error for info in infos if info.error):
        raise InputError("\n  ".join([f"Cannot read {len(errors)} of the audio files:", *errors]))


def probe_durations(paths: Iterable[Path]) -> dict[Path, float]:
    """Return each file's duration in seconds. One `InputError` lists all unreadable files."""
    spans = [(path, *_WHOLE_FILE) for path in paths]
    infos = probe_spans(spans)
    require_readable(infos)
    return {span[0]: info.file_duration for span, info in zip(spans, infos, strict=True)}


def _format_fingerprint_key(content: str) -> str:
    """Return the index key of the fingerprint of the audio whose hash is `content`."""
    return f"fingerprint {FINGERPRINT_VERSION} {content}"


def _decode_spans(
    spans: Sequence[FileSpan], index: FileIndex, jobs: int | None
) -> tuple[dict[FileSpan, AudioInfo], dict[str, str]]:
    """Decode each file once, and store the fingerprints of `spans` in `index`.

    Returns:
        The `AudioInfo` of each span and of each whole file, and the fingerprints by audio hash.
    """
    spans_by_path: dict[Path, dict[Span, None]] = {}
    for path, start, end in spans:
        spans_by_path.setdefault(path, {})[start, end] = None
    files = [(path, [*file_spans]) for path, file_spans in spans_by_path.items()]
    calls = [
        (batch,)
        for batch in split_into_batches(files, lambda file: _get_file_size(file[0]), BATCH_BYTES)
    ]
    if len(calls) > 1:
        results = run_parallel(_probe_files, calls, f"Reading {len(files):,} audio files", jobs)
    else:
        results = [_probe_files(files)]
    infos: dict[FileSpan, AudioInfo] = {}
    fingerprints: dict[str, str] = {}
    for batch_infos, batch_fingerprints in results:
        infos |= batch_infos
        fingerprints |= batch_fingerprints
    index.put({_format_fingerprint_key(content): text for content, text in fingerprints.items()})
    return infos, fingerprints


def _get_file_size(path: Path) -> int:
    """Return the size of `path` in bytes, or 0 if it is not a file."""
    return path.stat().st_size if path.is_file() else 0


class _SpanStatistics:
    """Accumulates a span's length, hash, peak and optional fingerprint from chunks of samples."""

    def __init__(self, with_fingerprint: bool) -> None:
        self.fingerprinter = Fingerprinter() if with_fingerprint else None
        self.sample_count = 0
        self.clipped_count = 0
        self.peak = 0.0
        self.hash = hashlib.sha256()

    def add_samples(self, samples: Array) -> None:
        """Update the statistics with the next chunk of 16 kHz mono floats."""
        if not len(samples):
            return
        levels = np.abs(samples)
        self.sample_count += len(samples)
        self.clipped_count += int(np.count_nonzero(levels >= 0.999))
        self.peak = max(self.peak, float(levels.max()))
        pcm = to_pcm(samples)
        self.hash.update(pcm.tobytes())
        if self.fingerprinter:
            self.fingerprinter.add_samples(pcm)

    @property
    def warning(self) -> str:
        """A description of the span's defect, or `""`."""
        if self.sample_count < MIN_SAMPLE_COUNT:
            return "shorter than 0.1 s, so padded with silence"
        if not self.peak:
            return "digital silence"
        if self.peak > 2:
            return "samples far beyond full scale, where they saturate"
        return CLIPPED_WARNING if self.clipped_count > MAX_CLIPPED_RATIO * self.sample_count else ""


def _probe_files(
    files: Sequence[tuple[Path, list[Span]]],
) -> tuple[dict[FileSpan, AudioInfo], dict[str, str]]:
    """Return the results of `_decode_spans` for one batch of (path, requested spans)."""
    infos: dict[FileSpan, AudioInfo] = {}
    fingerprints: dict[str, str] = {}
    for path, spans in files:
        try:
            file_infos, file_fingerprints = _probe_file(AudioReader(path), spans)
        except InputError as error:
            file_infos, file_fingerprints = dict.fromkeys(spans, AudioInfo(error=str(error))), {}
        infos |= {(path, *span): info for span, info in file_infos.items()}
        fingerprints |= file_fingerprints
    return infos, fingerprints


def _probe_file(
    reader: AudioReader, requested_spans: Sequence[Span]
) -> tuple[dict[Span, AudioInfo], dict[str, str]]:
    """Describe `requested_spans` and the whole file, and fingerprint only the former."""
    statistics_by_span = {_WHOLE_FILE: _SpanStatistics(with_fingerprint=False)}
    statistics_by_span |= {span: _SpanStatistics(with_fingerprint=True) for span in requested_spans}
    spans = [*statistics_by_span]
    for span_index, samples, _ in reader.iterate_chunks(spans):
        statistics_by_span[spans[span_index]].add_samples(samples)
    gains, gain_reason = reader.compute_gains()
    if gains and not len(reader.gains):
        return _probe_file(AudioReader(reader.path, gains), requested_spans)
    file_hash = hash_file(reader.path)
    file_warning = reader.warning or gain_reason
    infos, fingerprints = {}, {}
    for (start, end), statistics in statistics_by_span.items():
        content = statistics.hash.hexdigest() if statistics.peak else ""
        infos[start, end] = AudioInfo(
            duration=max(min(reader.duration if end is None else end, reader.duration) - start, 0),
            file_duration=reader.duration,
            audio_hash=content,
            warning=file_warning or statistics.warning,
            file_hash=file_hash,
            gains=gains,
            is_exact=reader.is_exact and not file_warning,
        )
        if content and statistics.fingerprinter:
            fingerprints[content] = statistics.fingerprinter.to_text()
    return infos, fingerprints
