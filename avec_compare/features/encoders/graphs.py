"""Whisper's encoder as ONNX graphs, one for the stem and one for each layer."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from avec_compare.io.arrays import Array
from avec_compare.support.messages import InputError

type Arithmetic = Literal["float32", "int8", "rounded"]
"""`rounded` computes the values of `int8` with floats, for GPUs, which lack its operator."""

type WeightLoader = Callable[[str], Array]
"""Returns a weight by its name within the stem or the layer."""

type _Constant = Array | np.float32 | Sequence[int]

_CONTRIB_OPERATORS = ("DynamicQuantizeMatMul", "MultiHeadAttention")
_MAX_QUANTIZED_WEIGHT = 63
"""Seven bits: with eight, sums of products overflow on processors that lack VNNI."""


class _GraphBuilder:
    """Builds an ONNX graph with the input `x` of shape (1, time, width).

    Each `add_*` method takes tensors by name, and returns the name of its output.
    """

    def __init__(self, load_weight: WeightLoader, arithmetic: Arithmetic) -> None:
        self.load_weight = load_weight
        self.arithmetic = arithmetic
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def add_node(self, operator: str, *inputs: str | _Constant, **attributes: Any) -> str:
        """Add an ONNX operator whose inputs are names of tensors, or constant values."""
        names = [value if isinstance(value, str) else self._add_constant(value) for value in inputs]
        output = f"node{len(self.nodes)}"
        domain = "com.microsoft" if operator in _CONTRIB_OPERATORS else ""
        self.nodes.append(helper.make_node(operator, names, [output], domain=domain, **attributes))
        return output

    def add_layer_norm(self, x: str, name: str) -> str:
        """Add layer normalization with the weights `NAME.weight` and `NAME.bias`."""
        scale, bias = self.load_weight(f"{name}.weight"), self.load_weight(f"{name}.bias")
        return self.add_node("LayerNormalization", x, scale, bias, epsilon=1e-5)

    def add_activation(self, x: str, activation: str) -> str:
        """Add the function that the transformers library calls `activation`."""
        match activation:
            case "gelu" | "gelu_python":
                return self.add_node("Gelu", x)
            case "gelu_new" | "gelu_fast" | "gelu_accurate" | "gelu_pytorch_tanh":
                return self.add_node("Gelu", x, approximate="tanh")
            case "relu":
                return self.add_node("Relu", x)
            case "silu" | "swish":
                return self.add_node("Mul", x, self.add_node("Sigmoid", x))
        raise InputError(
            f"its activation_function is {activation!r}, and only gelu, gelu_new, relu and silu "
            "are supported"
        )

    def add_dense(self, x: str, name: str) -> str:
        """Add a dense layer with the weights `NAME.weight` and `NAME.bias`."""
        weight, bias = self.load_weight(f"{name}.weight"), self.load_weight(f"{name}.bias")
        return self.add_affine(x, weight, bias)

    def add_affine(self, x: str, weight: Array, bias: Array) -> str:
        """Add `x @ weight.T + bias`. In int8, each row of `weight` has a scale, and `x` has one."""
        if self.arithmetic == "float32":
            return self.add_node("Add", self.add_node("MatMul", x, weight.T), bias)
        scales = np.maximum(np.abs(weight).max(axis=1), 1e-12) / _MAX_QUANTIZED_WEIGHT
        quantized = np.rint(weight / scales[:, None]).astype(np.int8).T
        if self.arithmetic == "int8":
            return self.add_node("DynamicQuantizeMatMul", x, quantized, scales, "", bias)
        x_range = self.add_node("Sub", self.add_node("ReduceMax", x), self.add_node("ReduceMin", x))
        x_scale = self.add_node("Div", x_range, np.float32(255))
        quantized_x = self.add_node("Round", self.add_node("Div", x, x_scale))
        rounded_x = self.add_node("Mul", quantized_x, x_scale)
        return self.add_node("Add", self.add_node("MatMul", rounded_x, quantized * scales), bias)

    def add_unfold(self, x: str, stride: int) -> str:
        """Concatenate every `stride`th frame with its neighbors, for a convolution of size 3."""
        padded = self.add_node("Pad", x, [0, 1, 0, 0, 1, 0])
        taps = [
            self.add_node("Slice", padded, [start], [end], [1], [stride])
            for start, end in ((0, -2), (1, -1), (2, 2**30))
        ]
        return self.add_node("Concat", *taps, axis=2)

    def serialize_model(self, output: str, input_width: int) -> bytes:
        """Return the ONNX model that computes the tensor `output` from `x`."""
        inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, "time", input_width])]
        outputs = [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)]
        graph = helper.make_graph(self.nodes, "whisper", inputs, outputs, self.constants)
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=9)
        return bytes(model.SerializeToString())

    def _add_constant(self, value: _Constant) -> str:
        """Add `value` as an initializer, and return its name."""
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name


def build_stem(load_weight: WeightLoader, arithmetic: Arithmetic) -> bytes:
    """Return an ONNX model of the two convolutions and the position embedding.

    It maps 10 ms mel frames, shape (1, 2 * state_count, band_count), to (1, state_count, width).
    """
    builder = _GraphBuilder(load_weight, "float32")  # quantizing the first layer would save little
    x = "x"
    for stride in (1, 2):
        kernel, bias = load_weight(f"conv{stride}.weight"), load_weight(f"conv{stride}.bias")
        weight = kernel.swapaxes(1, 2).reshape(len(kernel), -1)
        x = builder.add_affine(builder.add_unfold(x, stride), weight, bias)
        x = builder.add_node("Gelu", x)
        builder.arithmetic = arithmetic
    state_count = builder.add_node("Shape", x, start=1, end=2)
    positions = builder.add_node("Slice", load_weight("embed_positions.weight"), [0], state_count)
    band_count = load_weight("conv1.weight").shape[1]
    return builder.serialize_model(builder.add_node("Add", x, positions), band_count)


def build_layer(
    load_weight: WeightLoader, arithmetic: Arithmetic, head_count: int, activation: str
) -> bytes:
    """Return an ONNX model of one pre-norm transformer layer, on shape (1, state_count, width)."""
    builder = _GraphBuilder(load_weight, arithmetic)
    normalized = builder.add_layer_norm("x", "self_attn_layer_norm")
    key_weight = load_weight("self_attn.k_proj.weight")
    width = len(key_weight)
    attention = builder.add_node(
        "MultiHeadAttention",
        builder.add_dense(normalized, "self_attn.q_proj"),
        builder.add_affine(normalized, key_weight, np.zeros(width, np.float32)),
        builder.add_dense(normalized, "self_attn.v_proj"),
        num_heads=head_count,
    )
    x = builder.add_node("Add", "x", builder.add_dense(attention, "self_attn.out_proj"))
    hidden = builder.add_dense(builder.add_layer_norm(x, "final_layer_norm"), "fc1")
    hidden = builder.add_activation(hidden, activation)
    output = builder.add_node("Add", x, builder.add_dense(hidden, "fc2"))
    return builder.serialize_model(output, width)
