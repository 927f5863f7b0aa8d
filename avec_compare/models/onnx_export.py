"""Converting a trained network to ONNX once, into the cache, to run it without TensorFlow."""

import tempfile
from importlib.metadata import version
from pathlib import Path

import numpy as np

from avec_compare.features.cache import load_or_compute
from avec_compare.features.runtime import create_session
from avec_compare.io.arrays import Array, Arrays
from avec_compare.io.files import hash_values
from avec_compare.models.networks import Architecture, Network, NetworkInput, assign_weights
from avec_compare.support.messages import InputError, log

CONVERSION_VERSION = 1
"""Increase this when the same architecture and weights convert to a different network."""

RELATIVE_TOLERANCE = 1e-4


class OnnxNetwork:
    """A network in ONNX Runtime. Unlike Keras, it needs no compilation for a new batch shape."""

    def __init__(self, model: bytes, thread_count: int = 1) -> None:
        self._session = create_session(model, threads=thread_count)

    def predict(self, inputs: NetworkInput) -> Array:
        """Return the network's output for one batch."""
        arrays = inputs if isinstance(inputs, tuple) else (inputs,)
        names = [node.name for node in self._session.get_inputs()]
        return np.asarray(self._session.run(None, dict(zip(names, arrays, strict=True)))[0])


def load_onnx_network(
    architecture: Architecture, weights: Arrays, cache_directory: Path, thread_count: int = 1
) -> OnnxNetwork:
    """Return the network with `weights` from the cache, converting and caching it if absent."""
    versions = CONVERSION_VERSION, version("keras"), version("tf2onnx")
    key = hash_values(
        versions, (architecture.cache_key, "build"), repr(architecture.arguments), weights
    )
    path = cache_directory / "networks" / f"{key}.npz"  # an archive: its checksum shows damage

    def convert_network() -> Arrays:
        """Return the cache entry, with the bytes of the ONNX model."""
        log.info("Converting a network, once, so that it predicts without TensorFlow")
        model = _export_network(_build_inference_network(architecture, weights))
        return {"onnx": np.frombuffer(model, np.uint8)}

    entry = load_or_compute(path, convert_network, ["onnx"])
    return OnnxNetwork(entry["onnx"].tobytes(), thread_count)


def _build_inference_network(architecture: Architecture, weights: Arrays) -> Network:
    """Return the network with `weights`, of standard Keras layers and without recurrent dropout."""
    from avec_compare.features.backend import keras, use_builtin_layers

    if (backend := keras.backend.backend()) != "tensorflow":
        raise InputError(
            f"This program imported Keras with the backend {backend!r}, but converting a network "
            "needs 'tensorflow'. Run `avec-compare predict` once with this run, or unset "
            "KERAS_BACKEND."
        )
    with use_builtin_layers():
        network = assign_weights(architecture.create_network(), weights)
    for layer in network.layers:
        if isinstance(layer, keras.layers.RNN):
            # Keras draws the masks even where it does not use them, which tf2onnx cannot freeze.
            layer.cell.dropout = layer.cell.recurrent_dropout = 0
    return network


def _export_network(network: Network) -> bytes:
    """Return `network` as an ONNX model, after checking that both agree on a random batch."""
    rng = np.random.default_rng(0)
    arrays = [
        rng.normal(size=[3, *(size or 7 for size in tensor.shape[1:])]).astype(tensor.dtype)
        for tensor in network.inputs
    ]
    batch = tuple(arrays) if len(arrays) > 1 else arrays[0]
    expected = np.asarray(network(batch))
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "network.onnx")
        network.export(str(path), format="onnx", verbose=False)
        model = path.read_bytes()
    error = np.abs(OnnxNetwork(model).predict(batch) - expected).max()
    if not error <= RELATIVE_TOLERANCE * np.abs(expected).max(initial=1):
        raise InputError(
            f"tf2onnx {version('tf2onnx')} converts this network incorrectly under Keras "
            f"{version('keras')} (output error {error:.2g}). Install other versions of the two."
        )
    return model
