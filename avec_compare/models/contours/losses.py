"""1 - CCC as a loss. Steps whose target is NaN, such as padding, do not count."""

from avec_compare.features.backend import Tensor, ops


def compute_batch_ccc_loss(gold: Tensor, predicted: Tensor) -> Tensor:
    """Return 1 - CCC over all sequences of a batch concatenated, as the challenge scores."""
    return _compute_ccc_loss(gold, predicted, (0, 1))


def compute_sequence_ccc_loss(gold: Tensor, predicted: Tensor) -> Tensor:
    """Return the mean over the sequences of 1 - CCC, as in the organisers' baseline."""
    return _compute_ccc_loss(gold, predicted, (1,))


LOSSES = {"batch": compute_batch_ccc_loss, "sequence": compute_sequence_ccc_loss}
"""The loss of each value of `--loss`."""


def _compute_ccc_loss(gold: Tensor, predicted: Tensor, axes: tuple[int, ...]) -> Tensor:
    """Return 1 - the mean CCC over `axes` of tensors of shape (sequences, steps, dimensions)."""
    is_missing = ops.isnan(gold)
    is_rated = 1 - ops.cast(is_missing, "float32")
    weights = is_rated / ops.maximum(ops.sum(is_rated, axes, keepdims=True), 1)

    def average(values: Tensor) -> Tensor:
        """Return the mean of `values` over the rated steps along `axes`."""
        return ops.sum(values * weights, axes, keepdims=True)

    gold = ops.where(is_missing, 0.0, gold)
    x = gold - average(gold)
    y = predicted - average(predicted)
    denominator = average(x * x) + average(y * y) + ops.square(average(gold) - average(predicted))
    return 1 - ops.mean(2 * average(x * y) / (denominator + 1e-7))
