"""Finding audio files, and reading them as 16 kHz mono waveforms."""

import heapq
import os
from collections.abc import Iterator, Sequence
from numbers import Real
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from avec_compare.io.arrays import Array
from avec_compare.io.decoder import open_decoder, to_floats
from avec_compare.support.messages import InputError, format_list, log

SAMPLE_RATE = 16_000
MIN_SAMPLE_COUNT = SAMPLE_RATE // 10
"""The minimum sample count that every feature extractor accepts."""

AUDIO_SUFFIXES = (
    *(".wav", ".flac", ".mp3", ".ogg", ".opus", ".aif", ".aiff", ".au", ".caf", ".w64"),
    *(".3g2", ".3gp", ".3gpp", ".aac", ".ac3", ".aifc", ".amr", ".ape", ".awb", ".bwf", ".m4a"),
    *(".m4b", ".mka", ".mp2", ".mpga", ".oga", ".rf64", ".snd", ".sph", ".spx", ".wave", ".weba"),
    *(".wma", ".wv", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg"),
    *(".mts", ".ogv", ".webm", ".wmv"),
)
_DOCUMENT_SUFFIXES = (
    *(".arff", ".bib", ".csv", ".docx", ".eaf", ".html", ".jpeg", ".jpg", ".json", ".jsonl"),
    *(".lab", ".log", ".md", ".npy", ".npz", ".parquet", ".pdf", ".png", ".py", ".rst", ".sh"),
    *(".srt", ".svg", ".tex", ".textgrid", ".toml", ".tsv", ".txt", ".xls", ".xlsx", ".xml"),
    *(".yaml", ".yml", ".ini", ".db", ".sqlite"),
)
_DOCUMENT_STEMS = ("changelog", "citation", "copying", "licence", "license", "notice", "readme")

type Span = tuple[float, float | None]
"""Start and end in seconds. An end of None is the end of the file."""


def find_audio(directory: Path) -> list[Path]:
    """Return the sorted audio files below `directory`, following links and skipping hidden files.

    One warning lists all other files, except tables, images and documents.
    """
    audio_paths, skipped_paths = [], []
    visited = set(directory.resolve().parents)
    # A heap of (is_link, path): a directory that a link also reaches keeps its real name.
    pending = [(False, directory)] if directory.is_dir() else []
    while pending:
        _, parent = heapq.heappop(pending)
        if (real_path := parent.resolve()) in visited:
            log.warning("%s is skipped: it links to a directory that is already read.", parent)
            continue
        visited.add(real_path)
        for entry in os.scandir(parent):
            path = parent / entry.name
            if entry.name.startswith((".", "__MACOSX")):
                continue
            suffix = path.suffix.lower()
            if path.is_dir() if entry.is_symlink() else entry.is_dir():
                heapq.heappush(pending, (entry.is_symlink(), path))
            elif suffix in AUDIO_SUFFIXES:
                audio_paths.append(path)
            elif suffix not in _DOCUMENT_SUFFIXES and path.stem.lower() not in _DOCUMENT_STEMS:
                skipped_paths.append(path.relative_to(directory))
    if skipped_paths:
        message = "%s: skipped files without an audio suffix: %s."
        log.warning(message, directory, format_list(sorted(skipped_paths)))
    return sorted(audio_paths, key=lambda path: path.parts)


class AudioReader:
    """One decoding pass over a file, which yields any number of spans in bounded memory.

    Attributes:
        gains: Factors applied to the channels before averaging; empty for none. A pass without
            them determines whether any are needed.
        is_exact: Whether the file is lossless and seekable by sample. A pass sets this, and a
            later pass that is told so skips to its first span.
        duration: After a pass, the time at which decoding stopped.
        warning: After a pass, a description of a defect in the file, or `""`.
    """

    def __init__(self, path: Path, gains: Sequence[float] = (), is_exact: bool = False) -> None:
        self.path = path
        self.gains = np.array(gains, np.float32)
        self.is_exact = is_exact
        self.duration = 0.0
        self.warning = ""
        self._peak = 0.0
        self._channel_products = np.zeros((1, 1))
        self._downmix_weights: Array | None = None

    def iterate_chunks(self, spans: Sequence[Span]) -> Iterator[tuple[int, Array, bool]]:
        """Yield a span's index, its next chunk of 16 kHz mono samples, and whether it is the last.

        Each span is cut at the file's sample rate and resampled separately, as if it were a file.
        """
        import soxr

        with open_decoder(self.path) as decoder:
            rate = decoder.rate
            starts = [round(start * rate) for start, _ in spans]
            ends = [
                2**62 if end is None else start_sample + round((end - start) * rate)
                for start_sample, (start, end) in zip(starts, spans, strict=True)
            ]
            pending = sorted(range(len(spans)), key=lambda index: -starts[index])
            open_spans: dict[int, soxr.ResampleStream | None] = {}

            def split_block(
                position: int, block: Array, *, is_file_end: bool
            ) -> Iterator[tuple[int, Array, bool]]:
                """Yield each span's chunk of `block`, which starts at sample `position`."""
                block_end = position + len(block)
                while pending and (is_file_end or starts[pending[-1]] < block_end):
                    resampler = (
                        None if rate == SAMPLE_RATE else soxr.ResampleStream(rate, SAMPLE_RATE, 1)
                    )
                    open_spans[pending.pop()] = resampler
                for index, resampler in list(open_spans.items()):
                    chunk = block[max(starts[index] - position, 0) : max(ends[index] - position, 0)]
                    is_last = is_file_end or ends[index] <= block_end
                    if is_last:
                        del open_spans[index]
                    if resampler is not None:
                        chunk = resampler.resample_chunk(chunk, is_last)
                    yield index, chunk, is_last

            for position, block in decoder.iterate_blocks(min(starts) if self.is_exact else 0):
                yield from split_block(position, self._mix_to_mono(block), is_file_end=False)
                if not (pending or open_spans):
                    break
            yield from split_block(decoder.position, np.empty(0, np.float32), is_file_end=True)
            self.duration = decoder.position / rate
            self.warning = decoder.warning
            self.is_exact = decoder.is_exact
            self._downmix_weights = decoder.get_downmix_weights()

    def iterate_spans(self, spans: Sequence[Span]) -> Iterator[tuple[int, Array]]:
        """Yield each span's index and its 16 kHz mono waveform, as soon as that is complete."""
        chunks_by_span: dict[int, list[Array]] = {}
        for index, samples, is_last in self.iterate_chunks(spans):
            chunks_by_span.setdefault(index, []).append(samples)
            if is_last:
                yield index, np.concatenate(chunks_by_span.pop(index))

    def compute_gains(self) -> tuple[tuple[float, ...], str]:
        """Return the channel gains that the audio read so far needs, and the reason.

        Both are empty if the plain mean of the channels is right.
        """
        products = self._channel_products
        gains = np.ones(len(products))
        reason = ""
        # If all channels carry one signal, as in a microphone array, their mean keeps its level
        # to within 3 dB, whereas the down-mix would amplify it until it saturates.
        if self._downmix_weights is not None and products.mean() < products.diagonal().max() / 2:
            gains *= self._downmix_weights * len(gains)
            products = products * np.outer(gains, gains)
            reason = "surround sound, so mixed to mono with FFmpeg's channel weights"
        if products.sum() < products.trace() / 2:
            gains[products[products.diagonal().argmax()] < 0] *= -1
            reason = "channels in opposite phase, so one is inverted before they are mixed"
        if self._peak > 16:
            bits = 16 if self._peak < 2**16 else 24 if self._peak < 2**24 else 32
            gains /= 2 ** (bits - 1)
            reason = f"floats on the scale of {bits}-bit integers, so scaled as those are"
        return tuple(gains.tolist()) if reason else (), reason

    def _mix_to_mono(self, block: Array) -> Array:
        """Return the channel mean of `block` (samples, channels), and update the statistics."""
        self._peak = max(self._peak, block.max(), -block.min())
        if block.shape[1] > 1:
            products = np.einsum("ti,tj->ij", block, block, dtype=float)
            self._channel_products = self._channel_products + products
        if len(self.gains):
            block = block * self.gains
        return block[:, 0] if block.shape[1] == 1 else block.mean(axis=1)


def read_audio(path: Path, start: float = 0, end: float | None = None) -> tuple[Array, str]:
    """Read a file, or the seconds from `start` to `end`, as 16 kHz mono floats.

    Returns:
        The waveform, and a warning about the file or `""`.
    """
    reader = AudioReader(path)
    ((_, samples),) = reader.iterate_spans([(start, end)])
    gains, gain_reason = reader.compute_gains()
    if gains:
        ((_, samples),) = AudioReader(path, gains).iterate_spans([(start, end)])
    return samples, reader.warning or gain_reason


def write_samples(path: Path, samples: ArrayLike, rate: float) -> None:
    """Write `samples` at `rate` Hz as a WAV file that reads back without loss.

    Full scale is 1 for floats, and the range of the type for integers. Of two axes, the shorter
    is the channel axis.
    """
    import soundfile

    array = np.asarray(samples)
    if array.ndim not in (1, 2) or array.dtype.kind not in "fiu" or not array.size:
        raise InputError(
            "Expected a non-empty numeric array of samples with 1 or 2 dimensions, but got shape "
            f"{array.shape} and dtype {array.dtype}."
        )
    if not isinstance(rate, Real) or rate < 1 or rate % 1:
        raise InputError(f"rate must be a positive integer in Hz, not {rate!r}.")
    if array.ndim == 2 and min(array.shape) > 64:
        raise InputError(f"Samples of shape {array.shape} exceed the limit of 64 channels.")
    if array.ndim == 2 and array.shape[0] < array.shape[1]:
        array = array.T
    # Python integers (int64) have no full scale: the reader infers it from their peak.
    floats = to_floats(array.astype(np.float32) if array.itemsize == 8 else array)
    with path.open("wb") as file:
        soundfile.write(file, floats, int(rate), "FLOAT", format="RF64")


def to_pcm(samples: Array) -> Array:
    """Convert floats to 16-bit integers. Values beyond full scale saturate and do not wrap."""
    return np.asarray(np.clip(np.rint(samples * 32768), -32768, 32767), dtype="<i2")
