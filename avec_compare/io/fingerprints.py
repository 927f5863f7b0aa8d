"""Audio fingerprints: a coarse spectrogram of the telephone band, and the phase of its low end.

A frame of 24 ms takes 36 bytes, under 5 % of its 16-bit samples.
"""

import base64
from dataclasses import dataclass
from functools import cache

import numpy as np

from avec_compare.io.arrays import Array
from avec_compare.io.audio import SAMPLE_RATE

FINGERPRINT_VERSION = 2
"""Raise this when the same samples give another fingerprint than before."""

FRAME_LENGTH, HOP_LENGTH = 1024, 384
BAND_COUNT = 24
BAND_EDGES_HZ = np.geomspace(550, 3700, BAND_COUNT + 1) - 300
"""Roughly mel-spaced, from 250 to 3400 Hz."""
DECIBELS_PER_STEP = 0.75
"""Quantization step of a band's level, with which a byte covers the range of 16-bit audio."""

PHASE_BINS = slice(16, 80)
"""FFT bins from 250 to 1250 Hz, whose inverse FFT is a complex signal sampled at 1 kHz.

The first bin turns a whole number of times in `HOP_LENGTH`, so consecutive frames join up.
"""
PHASES_PER_FRAME = HOP_LENGTH * (PHASE_BINS.stop - PHASE_BINS.start) // FRAME_LENGTH

_BAND_EDGE_BINS = np.rint(BAND_EDGES_HZ * FRAME_LENGTH / SAMPLE_RATE).astype(int)
# Sums the squared real and imaginary parts of each band's bins.
_BAND_MATRIX = np.eye(BAND_COUNT, dtype=np.float32).repeat(2 * np.diff(_BAND_EDGE_BINS), axis=0)
_WINDOW = np.hanning(FRAME_LENGTH).astype(np.float32)
_PHASORS = np.exp(2j * np.pi * np.arange(16) / 16).astype(np.complex64)
_PHASOR_PAIRS = np.column_stack([np.repeat(_PHASORS, 16), np.tile(_PHASORS, 16)])


@dataclass(frozen=True)
class Fingerprint:
    """The fingerprint of a span of audio."""

    frames: Array
    """One row of bytes for each frame: `BAND_COUNT` levels, then pairs of 4-bit phases."""

    @classmethod
    def from_text(cls, text: str) -> Fingerprint:
        """Decode the result of `Fingerprinter.to_text`."""
        values = np.frombuffer(base64.b64decode(text), np.uint8)
        return cls(values.reshape(-1, BAND_COUNT + PHASES_PER_FRAME // 2))

    @property
    def levels(self) -> Array:
        """Band levels in decibels, shape (frames, BAND_COUNT)."""
        return self.frames[:, :BAND_COUNT] * np.float32(DECIBELS_PER_STEP)

    @property
    def phasors(self) -> Array:
        """Unit phasors of the signal in `PHASE_BINS`, shape (frames, PHASES_PER_FRAME)."""
        phasor_pairs = _PHASOR_PAIRS.take(self.frames[:, BAND_COUNT:], axis=0)
        return phasor_pairs.reshape(-1, PHASES_PER_FRAME)


class Fingerprinter:
    """Compute a fingerprint from consecutive chunks of 16-bit samples at `SAMPLE_RATE`."""

    def __init__(self) -> None:
        self._pending_samples: Array = np.empty(0, np.float32)
        self._frames = bytearray()

    def add_samples(self, samples: Array) -> None:
        """Append the next chunk of 16 kHz PCM, and encode each frame that it completes."""
        samples = np.concatenate([self._pending_samples, samples], dtype=np.float32)
        if len(samples) >= FRAME_LENGTH:
            shape = (len(samples) - FRAME_LENGTH) // HOP_LENGTH + 1, FRAME_LENGTH
            strides = HOP_LENGTH * samples.itemsize, samples.itemsize
            frames: Array = np.ndarray(shape, samples.dtype, samples, strides=strides)
            # With a normalization, NumPy computes in single precision, several times as fast.
            spectra = np.fft.rfft(frames * _WINDOW, norm="ortho")
            self._frames += np.concatenate(
                [_encode_levels(spectra), _encode_phases(spectra)], 1
            ).data
            samples = samples[len(frames) * HOP_LENGTH :].copy()
        self._pending_samples = samples

    def to_text(self) -> str:
        """Return the fingerprint of all complete frames, in the form that the index stores."""
        return base64.b64encode(self._frames).decode()


def _encode_levels(spectra: Array) -> Array:
    """Return the quantized band levels of `spectra`, shape (frames, BAND_COUNT)."""
    components = spectra[:, _BAND_EDGE_BINS[0] : _BAND_EDGE_BINS[-1]].view(np.float32)
    band_power = np.square(components) @ _BAND_MATRIX
    decibels = 10 * np.log10(band_power * FRAME_LENGTH + 1)
    return np.asarray(np.rint(decibels / DECIBELS_PER_STEP), np.uint8)


def _encode_phases(spectra: Array) -> Array:
    """Return the phases in the central hop of each frame, shape (frames, PHASES_PER_FRAME / 2)."""
    angles = np.angle(spectra[:, PHASE_BINS] @ _build_baseband_matrix())
    steps = np.rint(angles * (16 / (2 * np.pi))).astype(np.int8).view(np.uint8) & 15
    return np.asarray(steps[:, ::2] << 4 | steps[:, 1::2])


@cache
def _build_baseband_matrix() -> Array:
    """Return the inverse DFT from `PHASE_BINS` to the samples in the central hop of a frame.

    Its taper attenuates the lowest harmonics, whose phases a telephone's filter disperses.
    """
    bin_count = PHASE_BINS.stop - PHASE_BINS.start
    start = (bin_count - PHASES_PER_FRAME) // 2
    inverse_dft = np.fft.ifft(np.diag(np.sqrt(np.hanning(bin_count))))
    return inverse_dft[:, start : start + PHASES_PER_FRAME].astype(np.complex64)
