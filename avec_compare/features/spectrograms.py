"""The inputs of the clip networks: log spectrograms, or frames of raw samples."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from avec_compare.io.arrays import Array, Arrays
from avec_compare.io.audio import SAMPLE_RATE

STFT_WINDOW_LENGTH = 512
CQT_MIN_FREQUENCY = 62.5
CQT_BINS_PER_OCTAVE = 18
_FFT_BATCH_SIZE = 4096
"""Frames in one call of the FFT. All frames of a long waveform would take gigabytes."""


@dataclass(frozen=True)
class SpectrogramExtractor:
    """Extracts the array `rows`, of raw samples or log power, shape (frame_count, bin_count)."""

    kind: Literal["raw", "cqt", "stft"]
    hop_seconds: float
    """Seconds between frames."""
    max_frequency: int
    """The highest frequency in Hz."""
    uses_threads = False

    @property
    def display_name(self) -> str:
        return self.kind

    @property
    def key(self) -> str:
        return (
            f"Spectrogram(kind={self.kind!r}, hop={self.hop_seconds!r}, top={self.max_frequency!r})"
        )

    def extract(self, waveforms: Sequence[Array]) -> list[Arrays]:
        """Return each waveform's frames as the float16 array `rows`."""
        return [{"rows": self._compute_frames(w).astype(np.float16)} for w in waveforms]

    def _compute_frames(self, waveform: Array) -> Array:
        """Return raw samples or log power, shape (frame_count, bin_count)."""
        hop_length = round(self.hop_seconds * SAMPLE_RATE)
        if self.kind == "raw":
            padded = np.pad(np.clip(waveform, -1, 1), (0, -len(waveform) % hop_length))
            return padded.reshape(-1, hop_length)
        if self.kind == "stft":
            bin_count = self.max_frequency * STFT_WINDOW_LENGTH // SAMPLE_RATE
            power = compute_power_spectrogram(waveform, STFT_WINDOW_LENGTH, hop_length)
            power = power[:, 1 : 1 + bin_count]
        else:
            power = _compute_cqt_magnitudes(waveform, hop_length, self.max_frequency) ** 2
        return np.asarray(np.log(power + 1e-6))


def compute_power_spectrogram(waveform: Array, window_length: int, hop_length: int) -> Array:
    """Return the power of centered Hann frames, shape (frame_count, window_length // 2 + 1)."""
    padded = np.pad(waveform, window_length // 2, mode="reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, window_length)[::hop_length]
    hann = np.hanning(window_length + 1)[:-1].astype(np.float32)
    power = np.empty((len(frames), window_length // 2 + 1), np.result_type(waveform, hann))
    for start in range(0, len(frames), _FFT_BATCH_SIZE):
        batch = slice(start, start + _FFT_BATCH_SIZE)
        power[batch] = np.abs(np.fft.rfft(frames[batch] * hann)) ** 2
    return power


def _compute_cqt_magnitudes(waveform: Array, hop_length: int, max_frequency: int) -> Array:
    """Return the magnitudes of the constant-Q transform, shape (frame_count, bin_count)."""
    import librosa

    bin_count = int(np.log2(max_frequency / CQT_MIN_FREQUENCY) * CQT_BINS_PER_OCTAVE)
    with warnings.catch_warnings(action="ignore"):  # about clips shorter than the lowest filter
        transform = librosa.cqt(
            waveform,
            sr=SAMPLE_RATE,
            hop_length=hop_length,
            fmin=CQT_MIN_FREQUENCY,
            n_bins=bin_count,
            bins_per_octave=CQT_BINS_PER_OCTAVE,
        )
    return np.asarray(np.abs(transform.T))
