"""The layers written for a CPU have the outputs and gradients of Keras's own."""

import numpy as np
import pytest
import tensorflow as tf

from avec_compare.features.backend import keras
from avec_compare.models.clips import resnet
from avec_compare.models.clips.convolution import FoldedConv2D
from avec_compare.models.contours import cnn
from avec_compare.models.contours.convolution import LongConv1D

pytestmark = pytest.mark.slow


def assert_matches_base_layer(layer_type, shape, *arguments, **options):
    results = []
    for layer in (layer_type(*arguments, **options), layer_type.__base__(*arguments, **options)):
        rng = np.random.default_rng(0)
        x = tf.constant(rng.normal(size=shape), tf.float32)
        layer.build(shape)
        layer.set_weights([rng.normal(0, 0.05, weight.shape) for weight in layer.weights])
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = layer(x)
            loss = tf.reduce_sum(y * rng.normal(size=y.shape))
        results.append([y, *tape.gradient(loss, [x, *layer.trainable_variables])])
    for actual, expected in zip(*results, strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-4)


@pytest.mark.parametrize("padding", ["same", "causal"])
@pytest.mark.parametrize(("taps", "length"), [(5, 90), (20, 131), (30, 7), (50, 300), (100, 157)])
def test_long_conv1d_matches_conv1d(taps, length, padding):
    assert_matches_base_layer(
        LongConv1D, (3, length, 6), 4, taps, padding=padding, activation="tanh"
    )


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize(("rows", "size"), [(1, 5), (2, 1), (3, 5), (5, 3), (10, 5), (10, 3)])
def test_folded_conv2d_matches_conv2d(rows, size, stride):
    assert_matches_base_layer(FoldedConv2D, (3, rows, 9, 2), 4, size, stride, "same")


def test_networks_use_keras_layers_with_a_gpu(monkeypatch):
    def get_layer_types():
        networks = (
            cnn.build_network(3, 1, (5, 20, 30, 50), False),
            resnet.build_network((2, 5, 8), 4, 1 / 16),
        )
        return {type(layer) for network in networks for layer in network.layers}

    custom_types = {LongConv1D, FoldedConv2D}
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda device_type: [])
    assert custom_types <= get_layer_types()
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda device_type: ["/GPU:0"])
    assert keras.layers.Conv1D in get_layer_types() and not custom_types & get_layer_types()
