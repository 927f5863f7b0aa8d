"""Training and running a network over recordings."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveInt

from avec_compare.features.base import STEP_SECONDS
from avec_compare.io.arrays import Array, Arrays
from avec_compare.models.contours.estimator import (
    FitResult,
    SequenceData,
    SequenceEstimator,
    SequenceFunction,
    SequenceRegressor,
)
from avec_compare.models.contours.settings import ContourSettings
from avec_compare.models.networks import (
    Architecture,
    Batch,
    BatchSource,
    LearningRate,
    Network,
    Runtime,
    TrainingSettings,
    train_network,
)
from avec_compare.models.onnx_export import load_onnx_network

STEPS_PER_INFERENCE_BATCH = 2**15

CropSeconds = Annotated[
    NonNegativeFloat,
    Field(description="Seconds in each random training excerpt; 0 takes all recordings at once."),
]
BatchSize = Annotated[PositiveInt, Field(description="Excerpts in a batch.")]


class ContourNetworkSettings(TrainingSettings, ContourSettings):
    """The settings of every contour network."""

    PAPER_DEFAULTS = {
        "normalise": "corpus",
        "scale_targets": False,
        "epochs": 500,
        "learning_rate": 1e-3,
        "optimiser": "adagrad",
        "schedule": "constant",
        "crop": 0,
        "mute_partner": False,
    }

    learning_rate: LearningRate = 3e-3
    crop: CropSeconds = 20
    batch: BatchSize = 16
    loss: Literal["batch", "sequence"] = "batch"
    """Compute the CCC loss over a whole batch, or over each of its sequences."""


@dataclass(frozen=True, eq=False)
class NetworkRegressor(SequenceRegressor):
    """A trained network."""

    architecture: Architecture
    """With its shapes."""
    weights: Arrays
    runtime: Runtime

    def create_function(self, cache_directory: Path) -> SequenceFunction:
        if self.runtime == "keras":
            # Equal architectures share one network, so the weights are loaded for each call.
            return lambda inputs: run_network(self.architecture.load_network(self.weights), inputs)
        network = load_onnx_network(self.architecture, self.weights, cache_directory)
        return lambda inputs: [
            network.predict(_pad_inputs([recording], len(recording)))[0] for recording in inputs
        ]

    def to_arrays(self) -> Arrays:
        return dict(self.weights)


@dataclass(frozen=True, kw_only=True)
class NetworkEstimator(SequenceEstimator):
    """Trains a network on the loss 1 - CCC, and keeps each dimension's best epoch on devel."""

    settings: ContourNetworkSettings
    architecture: Architecture
    """Its shapes are the input and output counts. It reads padded inputs and a mask of steps."""

    def fit(self, data: SequenceData) -> list[FitResult]:
        from avec_compare.models.contours import losses

        config = self.settings.training
        loss = losses.LOSSES[self.settings.loss]
        architecture = self.architecture.with_shapes(data.inputs[0].shape[1], len(data.dimensions))
        results = train_network(
            architecture.initialize_network(loss, config.optimizer, config.seed),
            config,
            self._create_batch_source(data.inputs, data.targets),
            validate=lambda network: data.score_devel(run_network(network, data.devel_inputs)),
            metric=data.metric,
            checkpoint_path=data.checkpoint_path,
            progress_label=f"Training on {', '.join(data.dimensions)}",
        )
        return [
            FitResult(
                NetworkRegressor(architecture, result.weights, "keras"),
                {"curves": result.curve, "best epoch": result.best_epoch},
            )
            for result in results
        ]

    def load_regressor(self, arrays: Arrays) -> NetworkRegressor:
        first_kernel = arrays["0"]
        last_bias = arrays[str(len(arrays) - 1)]
        architecture = self.architecture.with_shapes(first_kernel.shape[-2], len(last_bias))
        return NetworkRegressor(architecture, arrays, "onnx")

    def _create_batch_source(self, inputs: list[Array], targets: list[Array]) -> BatchSource:
        """Return batches of random windows of `--crop` seconds, or one batch of all recordings."""
        lengths = np.array([len(recording) for recording in inputs])
        if not self.settings.crop:
            full_batch = _pad_batch(inputs, targets, lengths.max())
            return BatchSource(1, lambda _: [full_batch])
        batch_size = self.settings.batch
        window_length = min(max(round(self.settings.crop / STEP_SECONDS), 2), lengths.max())
        steps_per_epoch = max(math.ceil(lengths.sum() / (batch_size * window_length)), 8)

        def generate_epoch(rng: np.random.Generator) -> Iterator[Batch]:
            """Yield the batches of one epoch. A recording is drawn in proportion to its length."""
            for _ in range(steps_per_epoch):
                indices = rng.choice(len(inputs), batch_size, p=lengths / lengths.sum())
                starts = rng.integers(np.maximum(lengths[indices] - window_length, 0) + 1)
                windows = [
                    (index, slice(start, start + window_length))
                    for index, start in zip(indices, starts, strict=True)
                ]
                yield _pad_batch(
                    [inputs[index][steps] for index, steps in windows],
                    [targets[index][steps] for index, steps in windows],
                    window_length,
                )

        return BatchSource(steps_per_epoch, generate_epoch)


def run_network(network: Network, inputs: Sequence[Array]) -> list[Array]:
    """Return the Keras network's outputs for each recording, shape (step_count, output_count).

    Batches are padded to powers of two, because each shape is compiled anew.
    """
    length = max(_round_up_to_power_of_two(max(map(len, inputs))), 128)
    batch_size = min(
        max(STEPS_PER_INFERENCE_BATCH // length, 1), _round_up_to_power_of_two(len(inputs))
    )
    outputs: list[Array] = []
    for start in range(0, len(inputs), batch_size):
        recordings = list(inputs[start : start + batch_size])
        padding = [recordings[0]] * (batch_size - len(recordings))
        batch_outputs = network.predict_on_batch(_pad_inputs(recordings + padding, length))
        outputs += [batch_outputs[index, : len(rows)] for index, rows in enumerate(recordings)]
    return outputs


def _pad_batch(inputs: Sequence[Array], targets: Sequence[Array], length: int) -> Batch:
    """Return a training batch of `length` steps, whose targets are NaN in the padding."""
    return _pad_inputs(inputs, length), _pad_sequences(targets, length, np.nan)


def _pad_inputs(inputs: Sequence[Array], length: int) -> tuple[Array, Array]:
    """Return `inputs` padded with zeros to `length` steps, and a mask of the unpadded steps."""
    lengths = np.array([len(recording) for recording in inputs])
    return _pad_sequences(inputs, length, 0), np.arange(length) < lengths[:, None]


def _pad_sequences(sequences: Sequence[Array], length: int, fill_value: float) -> Array:
    """Return `sequences` as one float32 array of shape (sequence_count, length, column_count)."""
    batch = np.full((len(sequences), length, sequences[0].shape[1]), fill_value, dtype=np.float32)
    for padded, sequence in zip(batch, sequences, strict=True):
        padded[: len(sequence)] = sequence
    return batch


def _round_up_to_power_of_two(count: int) -> int:
    """Return the least power of two that is at least `count`."""
    return 1 << (count - 1).bit_length()
