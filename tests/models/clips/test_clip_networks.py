"""The architectures and input windows of the clip networks."""

import numpy as np
import pytest
import soundfile

import avec_compare as ac
from avec_compare.models.clips import cnn_rnn, resnet
from avec_compare.models.clips.windows import WindowShape


def get_kernel_shape(network, name):
    return tuple(network.get_layer(name).kernel.shape)


@pytest.mark.slow
def test_cnn_rnn_has_the_shapes_of_table_1():
    network = cnn_rnn.build_network((1, 10, 256), 4, "within")
    assert [get_kernel_shape(network, name) for name in ("conv1", "conv2")] == [
        (5, 5, 1, 16),
        (3, 3, 16, 32),
    ]
    outputs = {
        name: network.get_layer(name).output.shape[1:]
        for name in ("pool1", "pool2", "sequence", "lstm1", "lstm2")
    }
    assert outputs == {
        "pool1": (10, 128, 16),
        "pool2": (10, 64, 32),
        "sequence": (10, 2048),
        "lstm1": (10, 128),
        "lstm2": (10, 128),
    }
    assert network.output.shape == (None, 4)


@pytest.mark.slow
def test_resnet_has_the_shapes_of_table_2():
    network = resnet.build_network((1, 10, 256), 4, resnet.ResnetSettings(recipe="paper").width)
    kernel_shapes = [
        get_kernel_shape(network, layer.name)
        for layer in network.layers
        if layer.name[-2:] in ("_a", "_b", "_c")
    ]
    assert get_kernel_shape(network, "conv1") == (5, 5, 1, 64)
    assert {shape[:2] for shape in kernel_shapes} == {(5, 5)}
    assert [shape[3] for shape in kernel_shapes] == [64, 64, 256] * 3 + [128, 128, 512] * 4
    assert [get_kernel_shape(network, name)[1] for name in ("dense1", "dense2", "classes")] == [
        512,
        256,
        4,
    ]


def test_windows_cover_a_clip_of_any_length():
    window_shape = WindowShape(frames_per_segment=5, segment_count=2)
    assert window_shape.get_starts(23) == [0, 10, 13]
    assert window_shape.get_starts(3) == [0]
    assert window_shape.cut_window(np.arange(3)[:, None], 0).ravel().tolist() == [
        0,
        1,
        2,
        0,
        1,
        2,
        0,
        1,
        2,
        0,
    ]


@pytest.mark.parametrize(
    "options", [{"input": "raw", "segment": 0.5}, {"recipe": "paper", "segment": 0.04, "top": 500}]
)
@pytest.mark.slow
def test_other_inputs_train_and_predict_a_clip_shorter_than_a_segment(atypical, options):
    corpus = atypical.corpus.take(atypical.corpus.items[::3])
    run = ac.train(corpus, "cnn-rnn", epochs=1, excerpt=1, recurrence="within", **options)
    soundfile.write("short.wav", np.full(200, 0.1), 16_000)
    assert ac.predict(run, ["short.wav"]).scores.sum() == pytest.approx(1)
