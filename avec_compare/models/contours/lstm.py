"""The four-layer LSTMs of Schmitt, Cummins and Schuller (2019), in one direction or both."""

import warnings
from typing import cast

from avec_compare.models.contours.model import ContourModel
from avec_compare.models.contours.network import ContourNetworkSettings, NetworkEstimator
from avec_compare.models.networks import Architecture, Epochs, Network
from avec_compare.models.settings import Settings

CACHE_KEY = "avec_compare.models.contours.lstm"
LAYER_UNITS = (200, 64, 32, 32)


class LstmSettings(ContourNetworkSettings):
    """The settings of `lstm` and `blstm`."""

    epochs: Epochs = 8


class Lstm(ContourModel):
    """The model `lstm`."""

    settings_type = LstmSettings
    checkpoint_key = "Lstm"

    @staticmethod
    def create_estimator(settings: Settings) -> NetworkEstimator:
        return NetworkEstimator(
            settings=cast(LstmSettings, settings),
            architecture=Architecture(CACHE_KEY, build_network, (LAYER_UNITS, False)),
            looks_ahead=False,
        )


class Blstm(ContourModel):
    """The model `blstm`."""

    settings_type = LstmSettings
    checkpoint_key = "Blstm"

    @staticmethod
    def create_estimator(settings: Settings) -> NetworkEstimator:
        return NetworkEstimator(
            settings=cast(LstmSettings, settings),
            architecture=Architecture(CACHE_KEY, build_network, (LAYER_UNITS, True)),
        )


def build_network(
    input_count: int,
    output_count: int,
    layer_units: tuple[int, ...],
    is_bidirectional: bool,
    dropout: float = 0,
    recurrent_dropout: float = 0,
) -> Network:
    """Return stacked LSTMs from inputs (batch, steps, input_count) and a step mask to outputs."""
    from avec_compare.features.backend import keras, ops

    inputs = keras.Input((None, input_count))
    mask = keras.Input((None,), dtype="bool")
    # Each layer is handed the mask, so it does not matter that they do not pass it on.
    warnings.filterwarnings("ignore", "Layer '.*' .* was passed an input with a mask")
    x = inputs
    for units in layer_units:
        layer = keras.layers.LSTM(
            units, return_sequences=True, dropout=dropout, recurrent_dropout=recurrent_dropout
        )
        # Padding is at the end, where it cannot reach the outputs of a layer that runs forwards.
        x = keras.layers.Bidirectional(layer)(x, mask=mask) if is_bidirectional else layer(x)
    x = ops.where(ops.expand_dims(mask, -1), x, 0.0)
    return keras.Model((inputs, mask), keras.layers.Dense(output_count)(x))
