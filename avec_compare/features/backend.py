"""The only import of Keras, with TensorFlow's start-up messages suppressed."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

__all__ = ["Tensor", "keras", "ops", "should_use_cpu_layers", "use_builtin_layers"]

type Tensor = Any

_uses_builtin_layers = ContextVar("uses_builtin_layers", default=False)


@contextmanager
def _suppress_native_stderr() -> Iterator[None]:
    """Discard what native code writes to standard error before TensorFlow reads its log level."""
    sys.stderr.flush()
    stderr_copy = os.dup(2)
    try:
        with open(os.devnull, "wb") as null_device:  # noqa: PTH123
            os.dup2(null_device.fileno(), 2)
            yield
    finally:
        os.dup2(stderr_copy, 2)
        os.close(stderr_copy)


@contextmanager
def _select_tensorflow_backend() -> Iterator[None]:
    """Override `KERAS_BACKEND` and keras.json, which Keras reads once, when it is imported.

    TensorFlow is the only backend that is a dependency, and the conversion to ONNX needs it.
    """
    user_backend = os.environ.get("KERAS_BACKEND")
    os.environ["KERAS_BACKEND"] = "tensorflow"
    try:
        yield
    finally:
        if user_backend is None:
            del os.environ["KERAS_BACKEND"]
        else:
            os.environ["KERAS_BACKEND"] = user_backend


os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
with _suppress_native_stderr(), _select_tensorflow_backend():
    import logging

    import keras
    from keras import ops

    logging.getLogger("tensorflow").setLevel(logging.ERROR)
    if keras.backend.backend() == "tensorflow":  # unless the calling program imported Keras first
        # The first compilation logs a message at any log level.
        warm_up_model = keras.Sequential([keras.Input((1,)), keras.layers.Identity()])
        warm_up_model.jit_compile = True
        warm_up_model.predict_on_batch(ops.zeros((1, 1)))


@contextmanager
def use_builtin_layers() -> Iterator[None]:
    """Make `should_use_cpu_layers` False in this context, so that networks use built-in,
    convertible layers.
    """
    token = _uses_builtin_layers.set(True)
    try:
        yield
    finally:
        _uses_builtin_layers.reset(token)


def should_use_cpu_layers() -> bool:
    """Return whether to use the CPU-optimized layers: with no GPU, outside `use_builtin_layers`."""
    if _uses_builtin_layers.get():
        return False
    if keras.backend.backend() == "tensorflow":
        return not sys.modules["tensorflow"].config.list_physical_devices("GPU")
    return all(device.startswith("cpu") for device in keras.distribution.list_devices())
