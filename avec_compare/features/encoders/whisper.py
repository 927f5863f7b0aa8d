"""Whisper's encoder on ONNX Runtime, for waveforms that are not padded to 30 s."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack
from functools import partial
from typing import cast

import numpy as np

from avec_compare.features.encoders.checkpoints import Checkpoint
from avec_compare.features.runtime import create_session, list_gpu_providers
from avec_compare.features.spectrograms import compute_power_spectrogram
from avec_compare.io.arrays import Array
from avec_compare.io.audio import SAMPLE_RATE
from avec_compare.support.messages import InputError, format_list

WINDOW_LENGTH = 400
HOP_LENGTH = 160


class WhisperEncoder:
    """The first `depth` layers. Waveforms are not batched, so none affects another's values."""

    def __init__(self, checkpoint: Checkpoint, depth: int, precision: str) -> None:
        from safetensors import safe_open

        from avec_compare.features.encoders import graphs

        arithmetic: graphs.Arithmetic = "float32"
        if precision != "float32":
            arithmetic = "rounded" if list_gpu_providers() else "int8"
        with ExitStack() as stack:
            files = [stack.enter_context(safe_open(path, "numpy")) for path in checkpoint.weights]
            file_by_key = {key: file for file in files for key in file.keys()}  # noqa: SIM118
            encoder_prefix = _find_encoder_prefix(file_by_key)

            def load_weight(name: str, prefix: str = "") -> Array:
                if (key := f"{encoder_prefix}{prefix}{name}") not in file_by_key:
                    raise InputError(f"it lacks the weights {key.removeprefix('model.')}")
                return np.asarray(file_by_key[key].get_tensor(key), np.float32)

            head_count = cast(int, checkpoint.config["encoder_attention_heads"])
            self.mel_filters = create_mel_filters(load_weight("conv1.weight").shape[1])
            self.stem = create_session(graphs.build_stem(load_weight, arithmetic), gpu=True)
            self.layers = []
            for index in range(depth):
                load_layer_weight = partial(load_weight, prefix=f"layers.{index}.")
                model = graphs.build_layer(
                    load_layer_weight, arithmetic, head_count, checkpoint.activation
                )
                self.layers.append(create_session(model, gpu=True))

    def compute_states(self, waveform: Array) -> Iterator[Array]:
        """Yield each layer's hidden states, before the final layer norm: (state_count, width)."""
        (states,) = self.stem.run(None, {"x": self.compute_log_mel(waveform)[None]})
        for layer in self.layers:
            (states,) = layer.run(None, {"x": states})
            yield states[0]

    def compute_log_mel(self, waveform: Array) -> Array:
        """Return scaled log mel energies within 80 dB of the peak: (frame_count, band_count)."""
        power = compute_power_spectrogram(waveform, WINDOW_LENGTH, HOP_LENGTH)
        frame_count = len(waveform) // HOP_LENGTH
        log_mel = np.log10(np.maximum(power[:frame_count] @ self.mel_filters, 1e-10))
        return np.asarray((np.maximum(log_mel, log_mel.max() - 8) + 4) / 4, np.float32)


def _find_encoder_prefix(keys: Collection[str]) -> str:
    """Return the prefix of the encoder's weight keys, which depends on the saved class."""
    if "model.encoder.conv1.weight" in keys:
        return "model.encoder."
    prefixes = [key.removesuffix("conv1.weight") for key in keys if key.endswith("conv1.weight")]
    prefixes = [prefix for prefix in prefixes if f"{prefix}embed_positions.weight" in keys]
    if len(prefixes) > 1:
        raise InputError(f"it has several encoders, under {format_list(prefixes)}")
    return prefixes[0] if prefixes else "encoder."


def create_mel_filters(band_count: int) -> Array:
    """Return Slaney's mel filters, shape (bin_count, band_count), without librosa's slow import."""
    log_step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(SAMPLE_RATE / 2000) / log_step, band_count + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(log_step * (mels - 15)))
    frequencies = np.fft.rfftfreq(WINDOW_LENGTH, 1 / SAMPLE_RATE)
    triangles = [
        np.interp(frequencies, edges[i : i + 3], [0, 2 / (edges[i + 2] - edges[i]), 0])
        for i in range(band_count)
    ]
    return np.column_stack(triangles).astype(np.float32)
