"""A converted network gives the values of Keras, from the cache and without TensorFlow."""

import os
import subprocess
import sys

import numpy as np
import pytest
import soundfile

import avec_compare as ac
from avec_compare.features.cache import FeatureCache
from avec_compare.models import create_model, networks, onnx_export
from avec_compare.models.clips import cnn_features, cnn_rnn, resnet
from avec_compare.models.contours import cnn, lstm
from avec_compare.models.networks import Architecture
from avec_compare.models.onnx_export import OnnxNetwork, load_onnx_network

pytestmark = pytest.mark.slow


def create_architecture(module, *arguments):
    return Architecture(module.CACHE_KEY, module.build_network, arguments)


WINDOW_SHAPE = 2, 5, 9
ARCHITECTURES = {
    "cnn": create_architecture(cnn, 3, 2, (2, 9, 4, 11), False, 0.5),
    "causal cnn": create_architecture(cnn, 3, 1, (2, 9, 4, 11), True),
    "blstm": create_architecture(lstm, 3, 1, (4,), True),
    "lstm with dropout": create_architecture(lstm, 3, 3, (4, 2), False, 0.5, 0.5),
    "cnn-rnn across": create_architecture(cnn_rnn, WINDOW_SHAPE, 4, "across"),
    "cnn-rnn within": create_architecture(cnn_rnn, WINDOW_SHAPE, 4, "within"),
    "resnet": create_architecture(resnet, WINDOW_SHAPE, 4, 1 / 64),
    "cnn-features": create_architecture(cnn_features, WINDOW_SHAPE, 4, 6),
}
SMALL_CNN = ARCHITECTURES["causal cnn"]
SMALL_CNN_INPUTS = np.ones((1, 5, 3), np.float32), np.ones((1, 5), bool)


def create_random_weights(architecture, seed=0):
    """Return weights of which none is zero, and whose variances are positive."""
    rng = np.random.default_rng(seed)
    return {
        str(index): (value + rng.normal(0, 0.05, value.shape)).astype(np.float32)
        for index, value in enumerate(architecture.create_network().get_weights())
    }


@pytest.mark.parametrize("architecture", ARCHITECTURES.values(), ids=ARCHITECTURES)
def test_onnx_network_matches_keras_at_any_batch_shape(architecture, tmp_path, capfd):
    weights = create_random_weights(architecture)
    network = networks.assign_weights(architecture.create_network(), weights)
    onnx_network = load_onnx_network(architecture, weights, tmp_path)
    assert "freezing" not in "".join(capfd.readouterr())
    rng = np.random.default_rng(1)
    for batch_size, length in [(1, 1), (4, 70)]:
        arrays = []
        for tensor in network.inputs:
            if tensor.dtype == "bool":
                arrays.append(np.arange(length) < rng.integers(1, length + 1, (batch_size, 1)))
            else:
                shape = batch_size, *(size or length for size in tensor.shape[1:])
                arrays.append(rng.normal(size=shape).astype(np.float32))
        inputs = tuple(arrays) if len(arrays) > 1 else arrays[0]
        np.testing.assert_allclose(onnx_network.predict(inputs), network(inputs), atol=1e-5)


def test_cache_entry_depends_on_the_weights_and_is_rebuilt_if_damaged(tmp_path):
    def predict(weights):
        return load_onnx_network(SMALL_CNN, weights, tmp_path).predict(SMALL_CNN_INPUTS)

    weights = create_random_weights(SMALL_CNN)
    expected = predict(weights)
    (entry,) = (tmp_path / "networks").iterdir()
    content = entry.read_bytes()
    middle = len(content) // 2
    for damaged in (content[:middle], content[:middle] + b"????" + content[middle + 4 :]):
        entry.write_bytes(damaged)
        np.testing.assert_array_equal(predict(weights), expected)
        assert entry.read_bytes() != damaged
    assert not np.allclose(predict(create_random_weights(SMALL_CNN, 1)), expected)


def test_conversion_that_differs_from_keras_is_rejected_and_not_cached(tmp_path, monkeypatch):
    predict = OnnxNetwork.predict
    monkeypatch.setattr(OnnxNetwork, "predict", lambda *arguments: predict(*arguments) + 0.01)
    with pytest.raises(ac.InputError, match="tf2onnx"):
        load_onnx_network(SMALL_CNN, create_random_weights(SMALL_CNN), tmp_path)
    assert not [*tmp_path.rglob("*.npz")]


def test_training_converts_nothing_and_a_second_prediction_needs_no_tensorflow(
    ces, atypical, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr(onnx_export, "OnnxNetwork", None)
        runs = [
            ac.train(ces.corpus, out="cnn", dim="arousal", causal=True, epochs=1, ensemble=2),
            ac.train(atypical.corpus, "cnn-rnn", out="cnn-rnn", epochs=1),
        ]
    items = [package.corpus.part("test").items[0] for package in (ces, atypical)]
    for run, item, turns in zip(runs, items, (ces.root / "turns", None), strict=True):
        keras_values = run.predictions["test"].select([item.name]).values[:200]
        onnx_values = ac.predict(run, item.audio, turns=turns).values[:200]
        np.testing.assert_allclose(onnx_values, keras_values, atol=1e-4)
    script = (
        "import sys; sys.modules['keras'] = sys.modules['tensorflow'] = None\n"
        "import avec_compare as ac\n"
        "ac.predict('cnn', sys.argv[1]), ac.predict('cnn-rnn', sys.argv[2])"
    )
    subprocess.run([sys.executable, "-c", script, *(item.audio for item in items)], check=True)


def test_live_prediction_in_onnx_matches_offline_prediction_in_keras(ces):
    cache = FeatureCache()
    settings = {"dim": "valence", "causal": True, "epochs": 1}
    model = create_model("cnn", settings, ces.corpus, cache)
    devel = ces.corpus.part("devel")
    keras_predictor = model.fit(ces.corpus.part("train"), devel)
    onnx_predictor = model.load_predictor(model.settings, keras_predictor.to_arrays())
    item = devel.items[0]
    expected = keras_predictor.predict(devel.take([item]), cache).values
    pcm = soundfile.read(item.audio, dtype="int16")[0].tobytes()
    chunks = (pcm[start : start + 3200] for start in range(0, len(pcm), 3200))
    actual = [values for _, values in onnx_predictor.predict_stream(chunks, item.turns, cache)]
    np.testing.assert_allclose(actual[: len(expected)], expected, atol=1e-4)


def test_keras_backend_variable_is_overridden_and_restored():
    code = (
        "import os; from avec_compare.features.backend import keras\n"
        "print(keras.backend.backend(), os.environ['KERAS_BACKEND'])"
    )
    environment = os.environ | {"KERAS_BACKEND": "jax"}
    output = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert output.split() == ["tensorflow", "jax"]
