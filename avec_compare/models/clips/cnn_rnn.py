"""The CNN+RNN of Tang, Zeng and Li (2018), Table 1."""

from collections.abc import Mapping
from typing import Literal, cast

from avec_compare.models.clips.network import ClipNetwork, NetworkSettings
from avec_compare.models.networks import Architecture, Epochs, Network
from avec_compare.models.settings import Settings

CACHE_KEY = "avec_compare.models.clips.cnn_rnn"


class CnnRnnSettings(NetworkSettings):
    """The settings of `cnn-rnn`."""

    epochs: Epochs = 8
    recurrence: Literal["within", "across"] = "across"
    """Run the LSTMs within each segment and pool the scores, or across an excerpt's segments."""

    @classmethod
    def get_paper_defaults(cls, values: Mapping[str, object]) -> Mapping[str, object]:
        if values.get("recurrence") == "across":
            return {**cls.PAPER_DEFAULTS, "excerpt": 20, "batch": 18}
        return {**cls.PAPER_DEFAULTS, "recurrence": "within"}


class CnnRnn(ClipNetwork):
    """The model `cnn-rnn`."""

    settings_type = CnnRnnSettings
    checkpoint_key = "CnnRnn"

    @staticmethod
    def create_architecture(settings: Settings) -> Architecture:
        return Architecture(CACHE_KEY, build_network, (cast(CnnRnnSettings, settings).recurrence,))


def build_network(window_shape: tuple[int, int, int], class_count: int, recurrence: str) -> Network:
    """Return a network from windows (segments, frames, bins) to logits; see `--recurrence`."""
    from avec_compare.features.backend import keras, ops
    from avec_compare.models.clips.layers import apply_convolutions, average_segments

    segment_count = window_shape[0]
    windows = keras.Input(window_shape)
    x = apply_convolutions(windows)
    if recurrence == "across":
        x = ops.reshape(ops.mean(x, axis=1), (-1, segment_count, x.shape[2]))
    x = keras.layers.LSTM(128, return_sequences=True, name="lstm1")(x)
    x = keras.layers.LSTM(128, return_sequences=True, name="lstm2")(x)
    x = keras.layers.Dense(class_count, name="classes")(ops.mean(x, axis=1))
    return keras.Model(windows, x if recurrence == "across" else average_segments(x, segment_count))
