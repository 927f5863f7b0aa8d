"""The CNN joined with acoustic functionals of Tang, Zeng and Li (2018). Its sizes are ours."""

from avec_compare.models.clips.network import ClipNetwork, NetworkSettings
from avec_compare.models.networks import Architecture, LearningRate, Network
from avec_compare.models.settings import ClipFeatureSettings, Settings

CACHE_KEY = "avec_compare.models.clips.cnn_features"


class CnnFeaturesSettings(ClipFeatureSettings, NetworkSettings):
    """The settings of `cnn-features`."""

    learning_rate: LearningRate = 2e-4


class CnnFeatures(ClipNetwork):
    """The model `cnn-features`."""

    settings_type = CnnFeaturesSettings
    checkpoint_key = "CnnFeatures"

    @staticmethod
    def create_architecture(settings: Settings) -> Architecture:
        return Architecture(CACHE_KEY, build_network)


def build_network(
    window_shape: tuple[int, int, int], class_count: int, feature_count: int
) -> Network:
    """Return a network from windows (segments, frames, bins) and feature vectors to logits."""
    from avec_compare.features.backend import keras, ops
    from avec_compare.models.clips.layers import apply_convolutions, average_segments

    layers = keras.layers
    windows = keras.Input(window_shape)
    vectors = keras.Input((feature_count,))
    embeddings = average_segments(ops.mean(apply_convolutions(windows), axis=1), window_shape[0])
    x = layers.Concatenate(name="joined")([embeddings, vectors])
    for number, units in enumerate([128, 64], 1):
        x = layers.Dense(units, activation="relu", name=f"dense{number}")(layers.Dropout(0.5)(x))
    return keras.Model((windows, vectors), layers.Dense(class_count, name="classes")(x))
