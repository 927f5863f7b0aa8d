"""A `Conv2D` for the ResNet's images, which have fewer rows than its kernels.

On a CPU without AVX-512, TensorFlow's own convolution is several times slower on those. This one
gives its outputs and gradients up to rounding, from the same weights.
"""

import math

import numpy as np

from avec_compare.features.backend import Tensor, keras, ops


class FoldedConv2D(keras.layers.Conv2D):  # type: ignore[misc]
    """Folds the rows into the channels, and convolves along the columns. For `same` padding."""

    def convolution_op(self, inputs: Tensor, kernel: Tensor) -> Tensor:
        _, row_count, column_count, channel_count = inputs.shape
        kernel_height, kernel_width, _, filter_count = kernel.shape
        if row_count > 2 * kernel_height:  # the folded kernel would be mostly zeros
            return super().convolution_op(inputs, kernel)
        row_stride, column_stride = self.strides
        output_rows = math.ceil(row_count / row_stride)
        top_padding = max((output_rows - 1) * row_stride + kernel_height - row_count, 0) // 2
        source_rows = (
            row_stride * np.arange(output_rows)[:, None] + np.arange(kernel_height) - top_padding
        )
        band = (np.arange(row_count)[:, None, None] == source_rows).astype(np.float32)
        kernel = ops.einsum("ioh,hwcf->wicof", band, kernel)
        folded_channels = row_count * channel_count
        y = ops.conv(
            ops.reshape(ops.swapaxes(inputs, 1, 2), (-1, column_count, folded_channels)),
            ops.reshape(kernel, (kernel_width, folded_channels, output_rows * filter_count)),
            column_stride,
            "same",
        )
        return ops.swapaxes(ops.reshape(y, (-1, y.shape[1], output_rows, filter_count)), 1, 2)
