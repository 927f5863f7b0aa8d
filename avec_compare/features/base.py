"""The interface of a feature set, and operations on rows that several feature sets share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal

import numpy as np

from avec_compare.corpus.corpus import Corpus
from avec_compare.features.cache import FeatureCache
from avec_compare.features.encoders.reference import EncoderReference
from avec_compare.io.arrays import Array, Arrays
from avec_compare.io.files import hash_values
from avec_compare.support.messages import InputError, format_list

STEP_SECONDS = 0.1
"""Seconds between the rows of a recording. Row `k` describes the audio from `k * STEP` on."""
STEPS_PER_SECOND = round(1 / STEP_SECONDS)


@dataclass(frozen=True)
class FeatureConfig:
    """The settings that feature sets read. None selects the feature set's default."""

    seed: int = 0
    words: int | None = None
    """The codebook size of a bag of audio words."""
    window: float | None = None
    """The duration in seconds of the window around each step of a recording."""
    layer: int | Sequence[int] | None = None
    """The layer or layers of an encoder, numbered from 1."""
    pooling: Literal["mean", "mean+std"] = "mean"
    """The statistics of an encoder's hidden states over a clip."""
    precision: Literal["int8", "float32"] = "int8"
    """The arithmetic of Whisper's encoder."""
    encoders: Mapping[str, EncoderReference] = field(default_factory=dict, hash=False)
    """A stored run's encoders, by their names in `--features`."""


@dataclass
class FeatureSet(ABC):
    """Computes one row of features for a clip, or one for each step of a recording.

    A subclass declares the class variables, implements `transform`, and is listed in
    `FEATURE_SETS`. The methods are called in the order `prepare`, `fit`, `transform`.
    """

    name: ClassVar[str]
    """The type of feature set. By default, `--features NAME` or `NAME:SOURCE` selects it."""
    syntax: ClassVar[str] = ""
    """The accepted values of `--features`, for error messages. Default: `name`."""
    instance: ClassVar[Literal["clip", "recording"]] = "clip"
    """The type of instance that it describes."""
    requires: ClassVar[Literal["audio", "column", "table"]] = "audio"
    """Its input: the audio, the corpus's metadata column `source`, or a table of features."""
    settings: ClassVar[tuple[str, ...]] = ()
    """The fields of `FeatureConfig` that it reads, besides `seed` and `encoders`."""

    source: str
    """The result of `parse_source`: an openSMILE set, an encoder, a column or a table."""
    config: FeatureConfig
    cache: FeatureCache

    @classmethod
    def parse_source(cls, feature_name: str) -> str | None:
        """Return the source in a value of `--features`, or None if it selects another class."""
        prefix, _, source = feature_name.partition(":")
        return source if prefix.lower() == cls.name else None

    def prepare(self, corpus: Corpus) -> None:  # noqa: B027
        """Fill the feature cache for all items of `corpus`, in parallel."""

    def fit(self, train: Corpus) -> Arrays:
        """Return the state learned from the training items. The run stores it."""
        return {}

    @abstractmethod
    def transform(self, corpus: Corpus, state: Arrays) -> list[Array]:
        """Return a matrix for each item: shape (1, feature_count) or (step_count, feature_count).

        Args:
            corpus: Items that `prepare` has seen.
            state: The result of `fit`.
        """

    def get_column_names(self) -> list[str]:
        """Return the names of the columns of the last `transform`, or [] if they have none."""
        return []

    def compute_fingerprint(self, corpus: Corpus) -> dict[str, str]:
        """Return a digest of each input other than audio, by name, for the run's identity."""
        if self.requires != "column":
            return {}
        content_digest = hash_values(self.read_column(corpus))
        return {f"column:{content_digest[:16]}": content_digest}

    def read_column(self, corpus: Corpus) -> list[str]:
        """Return each item's cell in the metadata column `source`, which all items must have."""
        if missing_names := [item.name for item in corpus.items if self.source not in item.columns]:
            raise InputError(
                f"--features {self.name}:{self.source}: the corpus has no column "
                f"{self.source!r} for {format_list(missing_names)}."
            )
        return [item.columns[self.source] for item in corpus.items]


def compute_step_statistics(step_indices: Array, values: Array) -> Array:
    """Return the means, then the standard deviations, of the rows of `values` in each step.

    Args:
        step_indices: The step of each row, ascending, shape (row_count,).
        values: Shape (row_count, column_count).

    Returns:
        Shape (step_indices[-1] + 1, 2 * column_count). A step without rows repeats the previous.
    """
    steps, first_rows, counts = np.unique(step_indices, return_index=True, return_counts=True)
    values = values.astype(np.float64)
    means = np.add.reduceat(values, first_rows) / counts[:, None]
    squares = np.add.reduceat((values - np.repeat(means, counts, axis=0)) ** 2, first_rows)
    statistics = np.hstack([means, np.sqrt(squares / counts[:, None])]).astype(np.float32)
    latest_indices = np.searchsorted(steps, np.arange(steps[-1] + 1), "right") - 1
    return statistics[np.maximum(latest_indices, 0)]


def compute_turn_mask(turns: tuple[tuple[float, float], ...] | None, times: Array) -> Array:
    """Return a float mask that is 1 at the `times` inside a turn, or all 1 if `turns` is None.

    `turns` has a start and an end for each turn. All are in seconds, and `times` is ascending.
    """
    mask = np.full(len(times), turns is None, dtype=np.float32)
    for start, end in turns or ():
        mask[np.searchsorted(times, start) : np.searchsorted(times, end)] = 1
    return mask


def resize_rows(matrix: Array, row_count: int) -> Array:
    """Return `matrix` truncated to `row_count` rows, or padded by repeating its last row."""
    padding = max(row_count - len(matrix), 0)
    return np.pad(matrix[:row_count], ((0, padding), (0, 0)), mode="edge")
