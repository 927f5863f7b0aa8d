"""The fully convolutional network of Schmitt, Cummins and Schuller (2019)."""

from typing import Annotated, Self, cast

from pydantic import Field, model_validator

from avec_compare.features.base import STEP_SECONDS
from avec_compare.models.contours.model import ContourModel
from avec_compare.models.contours.network import (
    BatchSize,
    ContourNetworkSettings,
    CropSeconds,
    NetworkEstimator,
)
from avec_compare.models.networks import Architecture, LearningRate, Network
from avec_compare.models.settings import Settings

CACHE_KEY = "avec_compare.models.contours.cnn"
FILTER_COUNTS = (200, 64, 32, 32)


class CnnSettings(ContourNetworkSettings):
    """The settings of `cnn`."""

    learning_rate: LearningRate = 5e-4
    crop: CropSeconds = 30
    batch: BatchSize = 8
    last_filter: Annotated[float, Field(ge=STEP_SECONDS, le=60)] = 5.0
    """Seconds that the fourth layer's filters span."""
    causal: bool = False
    """Use no audio later than the prediction's time, so that the run can predict live audio."""
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0
    """Fraction of the input features dropped from each training excerpt."""

    @property
    def kernel_sizes(self) -> tuple[int, ...]:
        return 5, 20, 30, round(self.last_filter / STEP_SECONDS)

    @model_validator(mode="after")
    def _check_causal_settings(self) -> Self:
        """Reject `causal` together with a setting that needs later audio."""
        if self.causal and (
            self.feature_types != {"smile"} or len(self.features) > 1 or self.postprocess
        ):
            raise ValueError("causal takes the LLDs of one openSMILE set, and no postprocess")
        if self.causal and self.normalise == "culture":
            raise ValueError("causal cannot normalise by culture, which takes all of the audio")
        return self


class Cnn(ContourModel):
    """The model `cnn`."""

    settings_type = CnnSettings
    checkpoint_key = "Cnn"

    @staticmethod
    def create_estimator(settings: Settings) -> NetworkEstimator:
        settings = cast(CnnSettings, settings)
        kernel_sizes = settings.kernel_sizes
        arguments = kernel_sizes, settings.causal, settings.dropout
        receptive_field = sum(kernel_sizes) - len(kernel_sizes) + 1
        return NetworkEstimator(
            settings=settings,
            architecture=Architecture(CACHE_KEY, build_network, arguments, use_xla=True),
            looks_ahead=not settings.causal,
            causal_receptive_field=receptive_field if settings.causal else 0,
        )


def build_network(
    input_count: int,
    output_count: int,
    kernel_sizes: tuple[int, ...],
    is_causal: bool,
    dropout: float = 0,
) -> Network:
    """Return a 1-D CNN from inputs (batch, steps, input_count) and a step mask to outputs."""
    from avec_compare.features.backend import keras, ops, should_use_cpu_layers
    from avec_compare.models.contours.convolution import LongConv1D

    convolution_type = LongConv1D if should_use_cpu_layers() else keras.layers.Conv1D
    inputs = keras.Input((None, input_count))
    mask = keras.Input((None,), dtype="bool")
    x = keras.layers.SpatialDropout1D(dropout)(inputs) if dropout else inputs
    float_mask = ops.cast(ops.expand_dims(mask, -1), "float32")
    padding = "causal" if is_causal else "same"
    for filter_count, kernel_size in zip(FILTER_COUNTS, kernel_sizes, strict=True):
        layer = convolution_type(filter_count, kernel_size, padding=padding, activation="relu")
        # Zeroing the padding after each layer makes a recording's output independent of its batch.
        x = float_mask * layer(x)
    return keras.Model((inputs, mask), keras.layers.Dense(output_count)(x))
