"""What all Keras networks share: building, compiled code, and a training loop with checkpoints."""

import math
import time
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from avec_compare.evaluation.metrics import Metric
from avec_compare.io.arrays import (
    ARCHIVE_ERRORS,
    Array,
    Arrays,
    add_key_prefix,
    extract_by_key_prefix,
    read_arrays,
)
from avec_compare.io.cache_entries import write_cache_entry
from avec_compare.models.settings import Settings
from avec_compare.support.messages import InputError, log, track_progress

type KerasObject = Any
"""A model, variable, tensor or loss of Keras, which is untyped."""
type Network = KerasObject
type NetworkInput = Array | tuple[Array, ...]
type Batch = tuple[NetworkInput, Array]
"""The inputs and the targets of one training step."""
type Runtime = Literal["keras", "onnx"]
"""What runs a trained network. Training has Keras loaded; a stored run starts faster in ONNX."""

Epochs = Annotated[
    PositiveInt, Field(description="Passes over the training data; the best on devel is kept.")
]
LearningRate = Annotated[
    PositiveFloat, Field(description="Learning rate, or its peak under the cosine schedule.")
]
OptimizerName = Annotated[
    Literal["adam", "adagrad", "rmsprop"], Field(description="Optimisation algorithm.")
]
Schedule = Annotated[
    Literal["cosine", "constant"],
    Field(
        description="Learning rate schedule. `cosine` warms up over a tenth of the steps and then "
        "decays."
    ),
]

CHECKPOINT_INTERVAL_SECONDS = 20
OPTIMIZERS: dict[str, tuple[str, dict[str, float]]] = {
    "adam": ("Adam", {}),
    # As in the papers' Keras 2, which starts Adagrad's sum at 0 and adds an epsilon of 1e-7 to the
    # root. Keras 3 starts at 0.1, and adds epsilon under the root.
    "adagrad": ("Adagrad", {"initial_accumulator_value": 0, "epsilon": 1e-14}),
    "rmsprop": ("RMSprop", {"epsilon": 1e-14}),
}
"""The Keras class name and arguments of each value of `--optimiser`."""


@dataclass(frozen=True, kw_only=True)
class TrainingConfig:
    """The parameters of the training loop."""

    seed: int
    epochs: int
    learning_rate: float
    optimizer: str
    schedule: str


class TrainingSettings(Settings):
    """The fields of every network."""

    epochs: Epochs = 12
    learning_rate: LearningRate = 1e-3
    optimiser: OptimizerName = "adam"
    schedule: Schedule = "cosine"

    @property
    def training(self) -> TrainingConfig:
        return TrainingConfig(
            seed=self.seed,
            epochs=self.epochs,
            learning_rate=self.learning_rate,
            optimizer=self.optimiser,
            schedule=self.schedule,
        )


class BatchSource(NamedTuple):
    """The training batches of a network."""

    steps_per_epoch: int
    generate_epoch: Callable[[np.random.Generator], Iterable[Batch]]


class TrainingResult(NamedTuple):
    """The outcome of training, for one of the validation scores."""

    weights: Arrays
    """Those of the best epoch, by their index in `network.get_weights()`."""
    curve: list[float]
    """The validation score after each epoch."""
    best_epoch: int
    """Counted from 1."""


@dataclass(frozen=True)
class Architecture:
    """A function that builds a network, and its arguments."""

    cache_key: str
    """Identifies `build_network` in the keys of cached ONNX models. Changing it orphans them."""
    build_network: Callable[..., Network]
    arguments: tuple[Hashable, ...] = ()
    """The last positional arguments of `build_network`; `with_shapes` prepends the first."""
    use_xla: bool = False

    def with_shapes(self, *shapes: Hashable) -> Architecture:
        """Return the architecture with the input and output `shapes` before its `arguments`."""
        return replace(self, arguments=(*shapes, *self.arguments))

    def create_network(self) -> Network:
        """Return a new network with random weights."""
        return self.build_network(*self.arguments)

    def load_network(self, weights: Arrays) -> Network:
        """Return the shared network with `weights`, which it keeps until the next call."""
        return assign_weights(_get_shared_network(self), weights)

    def initialize_network(self, loss: KerasObject, optimizer_name: str, seed: int) -> Network:
        """Return the shared network, compiled, with new weights and a reset optimizer."""
        from avec_compare.features.backend import keras

        network = _get_shared_network(self)
        if not network.compiled or (network.loss, network.optimizer.name) != (loss, optimizer_name):
            class_name, options = OPTIMIZERS[optimizer_name]
            config = {"name": optimizer_name, **options}
            optimizer = keras.optimizers.get({"class_name": class_name, "config": config})
            network.compile(optimizer, loss, jit_compile=self.use_xla)
            optimizer.build(network.trainable_variables)
        keras.utils.set_random_seed(seed)
        zeros = [np.zeros_like(value) for value in _read_values(network.optimizer.variables)]
        initial_values = _read_values(_get_layer_variables(self.create_network()))
        _assign_values(_get_all_variables(network), initial_values + zeros)
        return network


def assign_weights(network: Network, weights: Arrays) -> Network:
    """Set the weights of `network` from arrays that are keyed by index, and return it."""
    network.set_weights(_to_list(weights))
    return network


@lru_cache(4)
def _get_shared_network(architecture: Architecture) -> Network:
    """Return one network for equal architectures, so that a process compiles its code once."""
    network = architecture.create_network()
    network.jit_compile = architecture.use_xla
    return network


def compute_learning_rate(config: TrainingConfig, fraction_done: float) -> float:
    """Return the learning rate after the fraction `fraction_done` of all training steps."""
    if config.schedule == "constant":
        return config.learning_rate
    if fraction_done < 0.1:
        return config.learning_rate * (fraction_done / 0.1)
    return config.learning_rate * ((1 + math.cos(math.pi * (fraction_done - 0.1) / 0.9)) / 2)


def train_network(
    network: Network,
    config: TrainingConfig,
    batches: BatchSource,
    *,
    validate: Callable[[Network], Sequence[float]],
    metric: Metric,
    checkpoint_path: Path,
    progress_label: str,
) -> list[TrainingResult]:
    """Train `network`, and return the best epoch's result for each validation score.

    Args:
        network: From `Architecture.initialize_network`.
        config: The epochs, learning rate and seed.
        batches: The training data.
        validate: Returns the network's devel scores by `metric`; called after each epoch.
        metric: Tells whether higher or lower scores are better.
        checkpoint_path: Where progress is saved. Resuming from it gives the same result.
        progress_label: The text of the progress bar.
    """

    def find_best_epochs() -> list[int]:
        """Return the index of the best epoch so far, for each validation score."""
        curves = zip(*history, strict=True)
        return [
            int(np.argmax([metric.to_signed_score(score) for score in curve])) for curve in curves
        ]

    history, best_weights = _restore_checkpoint(network, checkpoint_path)
    last_save_time = time.monotonic()
    epochs = range(len(history), config.epochs)
    for epoch in track_progress(epochs, len(epochs), progress_label):
        rng = np.random.default_rng([config.seed, epoch])
        for step, (inputs, targets) in enumerate(batches.generate_epoch(rng)):
            fraction_done = (epoch + (step + 0.5) / batches.steps_per_epoch) / config.epochs
            network.optimizer.learning_rate = compute_learning_rate(config, fraction_done)
            loss = network.train_on_batch(inputs, targets)
        if not np.isfinite(loss):
            raise InputError("Training diverged. Try a lower --learning-rate.")
        history.append(list(validate(network)))
        for score_index, best_epoch in enumerate(find_best_epochs()):
            if best_epoch == epoch:
                best_weights[score_index] = _key_by_index(network.get_weights())
        if time.monotonic() - last_save_time > CHECKPOINT_INTERVAL_SECONDS:
            _save_checkpoint(network, checkpoint_path, history, best_weights)
            last_save_time = time.monotonic()
    with suppress(OSError):  # none was written, or the cache is read-only
        checkpoint_path.unlink()
    return [
        TrainingResult(best_weights[index], [scores[index] for scores in history], best_epoch + 1)
        for index, best_epoch in enumerate(find_best_epochs())
    ]


def _save_checkpoint(
    network: Network, path: Path, history: list[list[float]], best_weights: dict[int, Arrays]
) -> None:
    """Write the network's and optimizer's state, each epoch's scores and the best weights."""
    arrays = add_key_prefix("now", _key_by_index(_read_values(_get_all_variables(network))))
    arrays["curve"] = np.array(history)
    for score_index, weights in best_weights.items():
        arrays |= add_key_prefix(f"best/{score_index}", weights)
    write_cache_entry(path, arrays)


def _restore_checkpoint(
    network: Network, path: Path
) -> tuple[list[list[float]], dict[int, Arrays]]:
    """Load any checkpoint into `network`. Return each epoch's scores and the best weights."""
    try:
        arrays = read_arrays(path)
        history = arrays["curve"].tolist()
    except ARCHIVE_ERRORS:
        return [], {}
    log.info("Resuming after epoch %d", len(history))
    _assign_values(_get_all_variables(network), _to_list(extract_by_key_prefix("now", arrays)))
    return history, {
        index: extract_by_key_prefix(f"best/{index}", arrays) for index in range(len(history[0]))
    }


def _get_all_variables(network: Network) -> list[KerasObject]:
    """Return the variables of the layers, followed by those of the optimizer."""
    return [*_get_layer_variables(network), *network.optimizer.variables]


def _get_layer_variables(network: Network) -> list[KerasObject]:
    """Return the weights, and the state of the dropout seeds."""
    return [variable for layer in network.layers for variable in layer.variables]


def _read_values(variables: Iterable[KerasObject]) -> list[Array]:
    """Return a NumPy copy of each Keras variable."""
    return [np.array(variable.numpy()) for variable in variables]


def _assign_values(variables: Sequence[KerasObject], values: Sequence[Array]) -> None:
    """Set each Keras variable to the value at the same index."""
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)


def _key_by_index(arrays: Sequence[Array]) -> Arrays:
    """Return `arrays` under the keys "0", "1" and so on."""
    return {str(index): array for index, array in enumerate(arrays)}


def _to_list(arrays: Arrays) -> list[Array]:
    """Return the arrays that `_key_by_index` keyed, in order."""
    return [arrays[str(index)] for index in range(len(arrays))]
