"""Extractors of an encoder's hidden states: statistics of clips, and steps of recordings."""

import math
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

import numpy as np

from avec_compare.features.base import resize_rows
from avec_compare.features.encoders.checkpoints import Checkpoint
from avec_compare.features.encoders.wav2vec2 import Wav2Vec2Encoder
from avec_compare.features.encoders.whisper import WhisperEncoder
from avec_compare.io.arrays import Array, Arrays
from avec_compare.io.audio import SAMPLE_RATE
from avec_compare.support.messages import InputError

SAMPLES_PER_STATE = SAMPLE_RATE // 50
STATES_PER_STEP = 5
SAMPLES_PER_STEP = STATES_PER_STEP * SAMPLES_PER_STATE
MAX_WINDOW_STEPS = 80
"""Steps of a recording in one pass of the encoder. The first and last eighth are only context."""

_load_lock = threading.Lock()


@dataclass(frozen=True)
class EncoderExtractor:
    """Runs the first `depth` layers of an encoder. One cache entry holds all of them."""

    key_prefix: ClassVar[str]
    """Distinguishes the subclasses in cache keys. Changing it invalidates their entries."""

    checkpoint: Checkpoint
    depth: int
    precision: str
    uses_threads = True

    @property
    def display_name(self) -> str:
        return self.checkpoint.name

    @property
    def key(self) -> str:
        return f"{self.key_prefix} {self.checkpoint.digest} {self.depth} {self.precision}"

    def compute_states(self, waveform: Array) -> Iterator[Array]:
        """Yield each layer's hidden states, one for each 20 ms: shape (state_count, width)."""
        with _load_lock:
            encoder = _load_encoder(self.checkpoint, self.depth, self.precision)
        return encoder.compute_states(waveform)


class ClipStateExtractor(EncoderExtractor):
    """Extracts statistics over time of each layer's hidden states."""

    key_prefix = "Pooled"

    def extract(self, waveforms: Sequence[Array]) -> list[Arrays]:
        """Return, for each waveform, the array `pooled`: the result of `_pool_states`."""
        return [{"pooled": self._pool_states(waveform)} for waveform in waveforms]

    def _pool_states(self, waveform: Array) -> Array:
        """Return each layer's mean, then each layer's deviation: shape (2 * depth, width).

        A waveform longer than the encoder's context is encoded in windows of equal length.
        """
        max_window_length = self.checkpoint.max_state_count * SAMPLES_PER_STATE
        windows = np.array_split(waveform, math.ceil(len(waveform) / max_window_length))
        moments = [
            [(states.mean(axis=0), states.var(axis=0)) for states in self.compute_states(window)]
            for window in windows
        ]
        means, variances = np.moveaxis(np.array(moments), 2, 0)
        return np.vstack([means.mean(axis=0), np.sqrt(variances.mean(axis=0) + means.var(axis=0))])


class StepStateExtractor(EncoderExtractor):
    """Extracts each layer's mean hidden state in each 100 ms step, from overlapping windows."""

    key_prefix = "Stepped"

    def extract(self, waveforms: Sequence[Array]) -> list[Arrays]:
        """Return, for each waveform, the result of `_compute_step_means`."""
        return [self._compute_step_means(waveform) for waveform in waveforms]

    def _compute_step_means(self, waveform: Array) -> Arrays:
        """Return a float16 array of shape (step_count, width) for each layer: `1`, `2`, ..."""
        waveform = np.pad(waveform, (0, -len(waveform) % SAMPLES_PER_STEP))
        window_steps = min(self.checkpoint.max_state_count // STATES_PER_STEP, MAX_WINDOW_STEPS)
        context_length = window_steps // 8 * SAMPLES_PER_STEP
        stride = window_steps * SAMPLES_PER_STEP - 2 * context_length
        means_by_layer: dict[str, list[Array]] = {}
        for start in range(0, len(waveform), stride):
            left_context_length = min(start, context_length)
            window = waveform[start - left_context_length : start + stride + context_length]
            first_state = left_context_length // SAMPLES_PER_STATE
            center = slice(first_state, first_state + stride // SAMPLES_PER_STATE)
            for layer, states in enumerate(self.compute_states(window), 1):
                center_states = resize_rows(states, len(window) // SAMPLES_PER_STATE)[center]
                means = center_states.reshape(-1, STATES_PER_STEP, states.shape[1]).mean(axis=1)
                means_by_layer.setdefault(str(layer), []).append(means.astype(np.float16))
        return {layer: np.concatenate(means) for layer, means in means_by_layer.items()}


@lru_cache(maxsize=2)
def _load_encoder(
    checkpoint: Checkpoint, depth: int, precision: str
) -> WhisperEncoder | Wav2Vec2Encoder:
    """Load an encoder and test it on 1 s of silence. Raise `InputError` if it is unusable."""
    if checkpoint.max_state_count * SAMPLES_PER_STATE < SAMPLE_RATE:
        raise InputError(f"{checkpoint.name} has a context of less than 1 s.")
    try:
        encoder = (
            WhisperEncoder(checkpoint, depth, precision)
            if checkpoint.is_whisper
            else Wav2Vec2Encoder(checkpoint)
        )
        states_by_layer = list(encoder.compute_states(np.zeros(SAMPLE_RATE, np.float32)))
    except Exception as error:  # the libraries that read and run weights share no base class
        reason = f"its config.json lacks {error}" if isinstance(error, KeyError) else str(error)
        raise InputError(f"{checkpoint.name} cannot be used as an encoder: {reason}.") from None
    are_valid = [np.isfinite(states).all() and 48 < len(states) <= 50 for states in states_by_layer]
    if len(states_by_layer) != depth or not all(are_valid):
        raise InputError(
            f"{checkpoint.name} does not output a finite hidden state for each 20 ms in each layer."
        )
    return encoder
