"""Long-term spectral statistics that describe the voice and the recording channel of a clip."""

import base64
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from avec_compare.io.arrays import Array
from avec_compare.io.audio import SAMPLE_RATE, AudioReader, to_pcm
from avec_compare.io.audio_info import AudioInfo, FileSpan
from avec_compare.io.index import FileIndex
from avec_compare.support.parallel import run_parallel, split_into_batches

STATISTICS_VERSION = 2
"""Part of each cache key. Increment it when `compute_voice_statistics` changes."""

MAX_SECONDS = 20.0
"""Only this much of the start of a clip is analysed."""

WINDOW_LENGTH = 512
HOP_LENGTH = 256
BAND_COUNT = 64
MFCC_COUNT = 20
POWER_FLOOR = 1e-7
VARIANCE_FLOOR = 1e-3
BATCH_SECONDS = 2000.0

type Clip = tuple[FileSpan, AudioInfo]


def _build_mel_filters() -> Array:
    """Return triangular mel filters of shape (bin_count, BAND_COUNT)."""
    mels = np.log1p(np.fft.rfftfreq(WINDOW_LENGTH, 1 / SAMPLE_RATE) / 700)
    positions = mels / mels[-1] * (BAND_COUNT + 1) - 1
    weights = np.maximum(1 - np.abs(positions[:, None] - np.arange(BAND_COUNT)), 0)
    return np.asarray(weights, np.float32)


def _build_dct_matrix() -> Array:
    """Return the DCT-II matrix of shape (BAND_COUNT, MFCC_COUNT), without coefficient 0."""
    angles = np.pi / BAND_COUNT * np.outer(np.arange(BAND_COUNT) + 0.5, np.arange(MFCC_COUNT) + 1)
    return np.asarray(np.cos(angles) * np.sqrt(2) / BAND_COUNT)


_WINDOW = np.hanning(WINDOW_LENGTH + 1)[:-1].astype(np.float32)
_MEL_FILTERS = _build_mel_filters()
_DCT_MATRIX = _build_dct_matrix()
_UPPER_TRIANGLE = np.triu_indices(MFCC_COUNT)


def compute_voice_statistics(samples: Array) -> Array:
    """Return 467 values that do not depend on the gain, from the speech frames of 16 kHz samples.

    The first 257 are the mean cepstrum at full resolution, which retains the response of the room
    and the microphone. The rest are the upper triangle of the matrix logarithm of the covariance
    of MFCCs 1 to 20.
    """
    from scipy.fft import dct, rfft

    # Samples with the same audio hash must give the same result, and the hash is that of the PCM.
    samples = to_pcm(samples).astype(np.float32)
    if len(samples) < WINDOW_LENGTH:
        samples = np.pad(samples, (0, WINDOW_LENGTH - len(samples)))
    frames = np.lib.stride_tricks.sliding_window_view(samples, WINDOW_LENGTH)[::HOP_LENGTH]
    power = np.abs(rfft(frames * _WINDOW)) ** 2
    power = power[_detect_speech(power)]
    power = power / (power.mean() + 1) + POWER_FLOOR
    cepstrum = dct(np.log(power).mean(axis=0), norm="ortho") / np.sqrt(power.shape[1])
    mfccs = np.log(power @ _MEL_FILTERS) @ _DCT_MATRIX
    mfccs -= mfccs.mean(axis=0)
    variances, axes = np.linalg.eigh(mfccs.T @ mfccs / len(mfccs))
    log_covariance = (axes * np.log(variances + VARIANCE_FLOOR)) @ axes.T
    return np.concatenate([cepstrum, log_covariance[_UPPER_TRIANGLE]])


def _detect_speech(power: Array) -> Array:
    """Return the mask of frames within 30 dB of the speech level and well above the noise level."""
    levels = np.log(power[:, 3:].sum(axis=1) + 1)
    margin = len(levels) // 20
    noise_level, speech_level = np.sort(levels)[[margin, -1 - margin]]
    threshold = speech_level - min(np.log(1000), 0.6 * (speech_level - noise_level))
    return np.asarray(levels >= threshold)


def load_voice_statistics(clips_by_hash: Mapping[str, Clip], jobs: int | None = None) -> Array:
    """Return one row of statistics for each clip. Only clips that the index lacks are decoded."""
    index = FileIndex()
    keys = [f"voice statistics {STATISTICS_VERSION} {audio_hash}" for audio_hash in clips_by_hash]
    encoded_rows = index.get(keys)
    missing_by_path: dict[Path, dict[str, Clip]] = {}
    for key, (span, audio_info) in zip(keys, clips_by_hash.values(), strict=True):
        if key not in encoded_rows:
            missing_by_path.setdefault(span[0], {})[key] = (span, audio_info)
    batches = split_into_batches(missing_by_path.values(), _sum_seconds, BATCH_SECONDS)
    calls = [(batch,) for batch in batches]
    for new_rows in run_parallel(_analyze_files, calls, "Comparing voices", jobs):
        index.put(new_rows)
        encoded_rows.update(new_rows)
    buffer = b"".join(base64.b64decode(encoded_rows[key]) for key in keys)
    return np.frombuffer(buffer, "<f2").reshape(len(keys), -1)


def _sum_seconds(clips: Mapping[str, Clip]) -> float:
    """Return the total duration to analyze, counting at most `MAX_SECONDS` of each clip."""
    return sum(min(audio_info.duration, MAX_SECONDS) for _, audio_info in clips.values())


def _analyze_files(files: Sequence[Mapping[str, Clip]]) -> dict[str, str]:
    """Return each clip's statistics as Base64 of float16, by key. Each file is decoded once."""
    encoded_rows = {}
    for clips in files:
        keys = list(clips)
        (path, _, _), file_info = clips[keys[0]]
        time_ranges = [
            (start, start + MAX_SECONDS if audio_info.duration > MAX_SECONDS else end)
            for (_, start, end), audio_info in clips.values()
        ]
        reader = AudioReader(path, file_info.gains, file_info.is_exact)
        for clip_index, samples in reader.iterate_spans(time_ranges):
            row = compute_voice_statistics(samples).astype("<f2")
            encoded_rows[keys[clip_index]] = base64.b64encode(row.tobytes()).decode()
    return encoded_rows
