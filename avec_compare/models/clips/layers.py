"""Layers that the clip networks share."""

from avec_compare.features.backend import Tensor, keras, ops


def flatten_to_images(windows: Tensor) -> Tensor:
    """Reshape (windows, segments, frames, bins) to (windows * segments, frames, bins, 1)."""
    return ops.reshape(windows, (-1, *windows.shape[2:], 1))


def average_segments(x: Tensor, segment_count: int) -> Tensor:
    """Reduce shape (windows * segment_count, units) to each window's mean, (windows, units)."""
    return ops.mean(ops.reshape(x, (-1, segment_count, x.shape[-1])), axis=1)


def apply_convolutions(windows: Tensor) -> Tensor:
    """Apply the CNN of the paper's Table 1, giving shape (windows * segments, frames, units)."""
    x = flatten_to_images(windows)
    for number, (filter_count, kernel_size) in enumerate([(16, 5), (32, 3)], 1):
        x = keras.layers.Conv2D(
            filter_count, kernel_size, padding="same", activation="relu", name=f"conv{number}"
        )(x)
        x = keras.layers.MaxPooling2D(3, (1, 2), "same", name=f"pool{number}")(x)
    return keras.layers.Reshape((x.shape[1], -1), name="sequence")(x)
