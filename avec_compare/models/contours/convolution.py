"""A `Conv1D` that is fast on a CPU for long kernels.

TensorFlow's CPU kernels are slow at the gradient of long filters. This layer convolves by
overlap-save instead, with the DFT written as a matrix product. It needs a sixth of the arithmetic
for the paper's network, and gives the same outputs and gradients up to rounding.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from avec_compare.features.backend import Tensor, keras, ops
from avec_compare.io.arrays import Array

MAX_UNFOLDED_TAPS = 8
"""Up to this kernel size, one product over the unfolded input is faster still."""


class LongConv1D(keras.layers.Conv1D):  # type: ignore[misc]
    """For a stride of 1 and `same` or `causal` padding."""

    def call(self, inputs: Tensor) -> Tensor:
        (taps,) = self.kernel_size
        left_padding = taps - 1 if self.padding == "causal" else (taps - 1) // 2
        correlate = _correlate_unfolded if taps <= MAX_UNFOLDED_TAPS else _correlate_overlap_save
        return self.activation(correlate(inputs, self.kernel, left_padding) + self.bias)


class _DftBases(NamedTuple):
    """The matrices of a real DFT and of its inverse."""

    cos: Array
    sin: Array
    inverse_cos: Array
    inverse_sin: Array


def _correlate_unfolded(x: Tensor, kernel: Tensor, left_padding: int) -> Tensor:
    """Correlate `x` (batch, steps, channels) with `kernel` (taps, channels, filters) directly."""
    taps, _, filters = kernel.shape
    length = ops.shape(x)[1]
    x = ops.pad(x, ((0, 0), (left_padding, taps - 1 - left_padding), (0, 0)))
    shifts = ops.concatenate([x[:, tap : tap + length] for tap in range(taps)], axis=-1)
    return ops.matmul(shifts, ops.reshape(kernel, (-1, filters)))


def _correlate_overlap_save(x: Tensor, kernel: Tensor, left_padding: int) -> Tensor:
    """Correlate `x` (batch, steps, channels) with `kernel` (taps, channels, filters) by DFT."""
    taps, channels, filters = kernel.shape
    batch, length, _ = ops.shape(x)
    size = max(64, 1 << (2 * taps - 1).bit_length())
    hop = size - taps + 1
    bins = size // 2 + 1
    blocks = (length + hop - 1) // hop
    cos, sin, inverse_cos, inverse_sin = _compute_dft_bases(size, hop)

    def transform(basis: Array, signal: Tensor, *shape: int) -> Tensor:
        """Return the DFT of the columns of `signal` in `basis`, shape (bins, *shape)."""
        return ops.reshape(ops.matmul(basis, signal), (bins, *shape))

    # Blocks of `size` steps every `hop`, with time on the first axis.
    x = ops.pad(x, ((0, 0), (left_padding, (blocks + 1) * hop - length - left_padding), (0, 0)))
    x = ops.transpose(ops.reshape(x, (batch, blocks + 1, hop, channels)), (2, 0, 1, 3))
    x = ops.reshape(ops.concatenate([x[:, :, :-1], x[: taps - 1, :, 1:]]), (size, -1))
    x_cos, x_sin = (transform(basis, x, -1, channels) for basis in (cos, sin))
    flat_kernel = ops.reshape(kernel, (taps, -1))
    kernel_cos, kernel_sin = (
        transform(basis[:, :taps], flat_kernel, channels, filters) for basis in (cos, sin)
    )

    # In each bin, the input times the conjugate of the kernel, summed over the channels.
    y = ops.matmul(x_cos, ops.concatenate([kernel_cos, -kernel_sin], axis=2))
    y += ops.matmul(x_sin, ops.concatenate([kernel_sin, kernel_cos], axis=2))
    y_cos, y_sin = (ops.reshape(half, (bins, -1)) for half in ops.split(y, 2, axis=2))
    y = ops.matmul(inverse_cos, y_cos) + ops.matmul(inverse_sin, y_sin)
    y = ops.reshape(y, (hop, batch, blocks, filters))
    return ops.reshape(ops.transpose(y, (1, 2, 0, 3)), (batch, -1, filters))[:, :length]


@cache
def _compute_dft_bases(size: int, hop: int) -> _DftBases:
    """Return the real DFT of `size` points, and its inverse for the first `hop` of them."""
    bins = np.arange(size // 2 + 1)[:, None]
    angles = 2 * np.pi * bins * np.arange(size) / size
    weights = np.where(bins % (size // 2) == 0, 1, 2) / size
    forward = [np.cos(angles), np.sin(angles)]
    inverse = [(basis * weights)[:, :hop].T for basis in forward]
    return _DftBases(*(basis.astype(np.float32) for basis in forward + inverse))
