"""Measure the recall, false pairs and CPU time of the search for near copies.

Usage: python benchmarks/near_copies.py CORPUS_DIRECTORY...

For each directory, prints the groups that the search forms among the unchanged files, and the
recall of processed copies of a sample of its files, searched for among all of them. Each grouped
file comes with its waveform's correlation with the group's first file, which is near 1 for a real
duplicate and under 0.5 for a false pair. Then prints the CPU time on subsets of all directories.
"""

import os
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import av
import numpy as np
import soundfile
import soxr
from scipy import signal

from avec_compare.corpus.near_copies import find_copy_groups
from avec_compare.io.arrays import Array
from avec_compare.io.audio import SAMPLE_RATE, find_audio, read_audio, to_pcm
from avec_compare.io.audio_info import FileSpan, probe_spans
from avec_compare.io.index import CACHE_VARIABLE

SAMPLE_SECONDS = 300
"""Duration of the sample of each corpus that is copied."""

type CopyWriter = Callable[[Path, Array], None]


def write_scaled(path: Path, waveform: Array, gain: float) -> None:
    """Write `waveform` times `gain` as 16-bit PCM."""
    soundfile.write(path, to_pcm(gain * waveform), SAMPLE_RATE)


def write_noisy(path: Path, waveform: Array, snr_db: float, pink: bool = False) -> None:
    """Write `waveform` with seeded white or pink noise at `snr_db`, at half the level."""
    noise = np.random.default_rng(len(waveform)).normal(size=len(waveform))
    if pink:
        frequencies = np.fft.rfftfreq(len(noise), 1 / SAMPLE_RATE).clip(50)
        noise = np.fft.irfft(np.fft.rfft(noise) / np.sqrt(frequencies), len(noise))
    noise *= waveform.std() / noise.std() * 10 ** (-snr_db / 20)
    write_scaled(path, waveform + noise, 0.5)


def write_resampled(path: Path, waveform: Array, rate: int) -> None:
    """Write `waveform` resampled to `rate` Hz."""
    soundfile.write(path, to_pcm(soxr.resample(waveform, SAMPLE_RATE, rate)), rate)


def write_padded(path: Path, waveform: Array) -> None:
    """Write `waveform` with up to 1 s of silence before it and 0.5 s after it."""
    write_scaled(path, np.pad(waveform, (len(waveform) % SAMPLE_RATE, SAMPLE_RATE // 2)), 1)


def write_telephone(path: Path, waveform: Array, subtype: str) -> None:
    """Write `waveform` band-limited to 300-3400 Hz, at 8 kHz in the codec `subtype`."""
    band_pass = signal.butter(4, (300, 3400), "bandpass", fs=SAMPLE_RATE, output="sos")
    filtered = soxr.resample(signal.sosfilt(band_pass, waveform), SAMPLE_RATE, 8000)
    soundfile.write(path, to_pcm(filtered), 8000, subtype)


def write_noisy_telephone(path: Path, waveform: Array) -> None:
    """Write `waveform` with noise at 20 dB SNR, and then through the GSM codec."""
    write_noisy(path, waveform, 20)
    write_telephone(path, read_audio(path)[0], "GSM610")


def write_encoded(path: Path, waveform: Array, codec: str, bit_rate: int) -> None:
    """Encode `waveform`. MP3 and AAC get no header that would hide their delay and padding."""
    options = {"write_xing": "0"} if codec == "libmp3lame" else {}
    with av.open(path, "w", options=options) as container:
        stream = container.add_stream(codec, SAMPLE_RATE, layout="mono", bit_rate=bit_rate)
        assert isinstance(stream, av.AudioStream)
        frame = av.AudioFrame.from_ndarray(to_pcm(waveform)[None], "s16", "mono")
        frame.sample_rate = SAMPLE_RATE
        container.mux([*stream.encode(frame), *stream.encode(None)])


COPY_WRITERS: dict[str, CopyWriter] = {
    "gain-20dB.wav": partial(write_scaled, gain=0.1),
    "padded.wav": write_padded,
    "white-20dB.wav": partial(write_noisy, snr_db=20),
    "white-10dB.wav": partial(write_noisy, snr_db=10),
    "pink-10dB.wav": partial(write_noisy, snr_db=10, pink=True),
    "white-5dB.wav": partial(write_noisy, snr_db=5),
    "11025Hz.wav": partial(write_resampled, rate=11_025),
    "telephone-mulaw.wav": partial(write_telephone, subtype="ULAW"),
    "telephone-gsm.wav": partial(write_telephone, subtype="GSM610"),
    "white-20dB-gsm.wav": write_noisy_telephone,
    "24k.mp3": partial(write_encoded, codec="libmp3lame", bit_rate=24_000),
    "24k.aac": partial(write_encoded, codec="aac", bit_rate=24_000),
    "12k.opus": partial(write_encoded, codec="libopus", bit_rate=12_000),
}


def to_spans(paths: Sequence[Path]) -> list[FileSpan]:
    """Return a span of the whole file for each of `paths`."""
    return [(path, 0, None) for path in paths]


def correlate_waveforms(first_path: Path, second_path: Path) -> float:
    """Return the peak of the normalized cross-correlation of the pre-emphasized waveforms."""
    first, second = (np.diff(read_audio(path)[0]) for path in (first_path, second_path))
    peak = np.abs(signal.correlate(first, second)).max()
    return float(peak / (np.linalg.norm(first) * np.linalg.norm(second)))


def time_search(paths: Sequence[Path]) -> tuple[list[str], float]:
    """Return the groups of `paths` and the CPU seconds that `find_copy_groups` took."""
    start = time.process_time()
    groups = find_copy_groups(to_spans(paths), jobs=1)
    return groups, time.process_time() - start


def report_groups(paths: Sequence[Path]) -> None:
    """Print the CPU time of decoding and searching `paths`, and the copies among them."""
    start = time.process_time()
    hours = sum(info.duration for info in probe_spans(to_spans(paths), jobs=1)) / 3600
    probe_seconds = time.process_time() - start
    groups, search_seconds = time_search(paths)
    print(
        f"  {len(paths)} files, {hours:.1f} h. CPU: decoding with fingerprints "
        f"{probe_seconds:.1f} s, search {search_seconds:.2f} s, warm {time_search(paths)[1]:.2f} s"
    )
    paths_by_group = defaultdict(list)
    for path, group in zip(paths, groups, strict=True):
        if group:
            paths_by_group[group].append(path)
    for first, *others in paths_by_group.values():
        for other in others:
            print(f"  {first.name} = {other.name}: {correlate_waveforms(first, other):.2f}")


def report_recall(paths: Sequence[Path], output_directory: Path) -> None:
    """Search for each kind of copy separately, so that no copy is found through another."""
    infos = probe_spans(to_spans(paths), jobs=1)
    order = np.random.default_rng(0).permutation([i for i, s in enumerate(infos) if s.audio_hash])
    cumulative_seconds = np.cumsum([infos[index].duration for index in order])
    sample = order[: 1 + np.searchsorted(cumulative_seconds, SAMPLE_SECONDS)]
    waveforms = [read_audio(paths[index])[0] for index in sample]
    for name, write_copy in COPY_WRITERS.items():
        copy_paths = [output_directory / f"{index}-{name}" for index in sample]
        for copy_path, waveform in zip(copy_paths, waveforms, strict=True):
            write_copy(copy_path, waveform)
        groups = np.array(time_search([*paths, *copy_paths])[0])
        hit_count = np.count_nonzero(groups[sample] == groups[len(paths) :])
        print(f"  {name}: {hit_count} of {len(sample)}", flush=True)


def report_growth(paths: Sequence[Path]) -> None:
    """Print the CPU time of the search for an eighth, a quarter, half and all of `paths`."""
    for step in (8, 4, 2, 1):
        subset = paths[::step]
        print(f"Search of {len(subset)} files: {time_search(subset)[1]:.2f} s of CPU")


def main(directories: Sequence[Path]) -> None:
    """Run all measurements on the audio in each of `directories`, with an empty cache."""
    all_paths = []
    with tempfile.TemporaryDirectory() as temporary_directory:
        os.environ[CACHE_VARIABLE] = f"{temporary_directory}/cache"
        for directory in directories:
            print(directory.name)
            paths = find_audio(directory)
            report_groups(paths)
            report_recall(paths, Path(temporary_directory))
            all_paths += paths
        # Without one file, the complete set is no cached search of a single directory.
        report_growth(all_paths[1:])


if __name__ == "__main__":
    main([Path(argument) for argument in sys.argv[1:]])
