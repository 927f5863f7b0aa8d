"""The only import of ONNX Runtime."""

import warnings
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Protocol, cast

from avec_compare.io.arrays import Array

_GPU_PROVIDERS = ("CUDAExecutionProvider", "MIGraphXExecutionProvider", "ROCMExecutionProvider")
_LOG_WARNING = 2
_LOG_ERROR = 3
_LOG_FATAL = 4


class ModelInput(Protocol):
    """An input tensor of an ONNX model."""

    name: str


class Session(Protocol):
    """The methods in use of ONNX Runtime's untyped `InferenceSession`."""

    def get_inputs(self) -> list[ModelInput]:
        """Return the model's inputs, in order."""

    def run(self, output_names: Sequence[str] | None, inputs: Mapping[str, Array]) -> list[Array]:
        """Return the named outputs, or all for None, given each input by name."""


def list_gpu_providers() -> list[str]:
    """Return the GPU providers that work here. ONNX Runtime lists all that it was built with."""
    import onnxruntime

    names = onnxruntime.get_available_providers()
    return [name for name in names if name in _GPU_PROVIDERS and _is_provider_usable(name)]


def create_session(model: bytes | Path, *, gpu: bool = False, threads: int = 1) -> Session:
    """Return an ONNX Runtime session for a serialized model or a model file.

    Args:
        model: The ONNX model.
        gpu: Whether to prefer a usable GPU to the CPU.
        threads: The thread count, including the caller's, so that `--jobs` bounds all threads.
    """
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = _LOG_ERROR
    options.enable_mem_pattern = False  # it would keep a memory plan for each input length
    options.enable_cpu_mem_arena = False
    providers = [*(list_gpu_providers() if gpu else ()), "CPUExecutionProvider"]
    return cast(Session, onnxruntime.InferenceSession(model, options, providers))


@cache
def _is_provider_usable(provider: str) -> bool:
    """Return whether a trivial session starts on `provider`, which needs libraries and a GPU."""
    import onnxruntime
    from onnx import TensorProto, helper

    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "probe", [x], [y])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
    onnxruntime.disable_telemetry_events()
    onnxruntime.set_default_logger_severity(_LOG_FATAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            probe = onnxruntime.InferenceSession(
                model.SerializeToString(), None, [provider], enable_fallback=0
            )
    except Exception:  # ONNX Runtime's errors share no narrower base class
        return False
    finally:
        onnxruntime.set_default_logger_severity(_LOG_WARNING)
    return provider in probe.get_providers()
