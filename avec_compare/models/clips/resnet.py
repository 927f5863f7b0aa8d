"""The ResNet of Tang, Zeng and Li (2018), Table 2."""

from typing import Annotated, cast

from pydantic import Field

from avec_compare.models.clips.network import ClipNetwork, NetworkSettings
from avec_compare.models.networks import Architecture, LearningRate, Network
from avec_compare.models.settings import Settings

CACHE_KEY = "avec_compare.models.clips.resnet"


class ResnetSettings(NetworkSettings):
    """The settings of `resnet`."""

    PAPER_DEFAULTS = {**NetworkSettings.PAPER_DEFAULTS, "width": 1}

    learning_rate: LearningRate = 2e-3
    width: Annotated[float, Field(ge=1 / 64, le=4)] = 1 / 16
    """Channels of each layer, as a fraction of the paper's."""


class Resnet(ClipNetwork):
    """The model `resnet`."""

    settings_type = ResnetSettings
    checkpoint_key = "Resnet"

    @staticmethod
    def create_architecture(settings: Settings) -> Architecture:
        return Architecture(CACHE_KEY, build_network, (cast(ResnetSettings, settings).width,))


def build_network(window_shape: tuple[int, int, int], class_count: int, width: float) -> Network:
    """Return a network from windows (segments, frames, bins) to logits; `width` scales channels."""
    from avec_compare.features.backend import Tensor, keras, ops, should_use_cpu_layers
    from avec_compare.models.clips.convolution import FoldedConv2D
    from avec_compare.models.clips.layers import average_segments, flatten_to_images

    layers = keras.layers
    convolution_type = FoldedConv2D if should_use_cpu_layers() else layers.Conv2D

    def convolve(
        x: Tensor, filters: int, name: str, size: int = 5, stride: int = 1, gamma: str = "ones"
    ) -> Tensor:
        """Apply a convolution and a batch normalization whose scale has the initializer `gamma`."""
        filters = round(filters * width)
        x = convolution_type(filters, size, stride, "same", use_bias=False, name=name)(x)
        return layers.BatchNormalization(momentum=0.9, gamma_initializer=gamma)(x)

    windows = keras.Input(window_shape)
    x = ops.relu(convolve(flatten_to_images(windows), 64, "conv1"))
    x = layers.MaxPooling2D(3, 2, "same", name="pool")(x)
    for stage, (filters, block_count) in enumerate([(64, 3), (128, 4)], 1):
        for block in range(block_count):
            name = f"stage{stage}_block{block}"
            stride = 1 if block else stage
            shortcut = x if block else convolve(x, 4 * filters, f"{name}_shortcut", 1, stride)
            x = ops.relu(convolve(x, filters, f"{name}_a", stride=stride))
            x = ops.relu(convolve(x, filters, f"{name}_b"))
            x = ops.relu(convolve(x, 4 * filters, f"{name}_c", gamma="zeros") + shortcut)
    x = layers.Flatten()(layers.AveragePooling2D(3, padding="same", name="average")(x))
    for number, paper_units in enumerate([512, 256], 1):
        units = round(paper_units * max(width, 1 / 4))
        x = layers.Dense(units, activation="relu", name=f"dense{number}")(x)
    x = layers.Dense(class_count, name="classes")(x)
    return keras.Model(windows, average_segments(x, window_shape[0]))
