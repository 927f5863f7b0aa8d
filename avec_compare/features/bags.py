"""Bags of audio words, for whole clips and for windows along recordings."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import batched
from typing import ClassVar, Self

import numpy as np

from avec_compare.corpus.corpus import Corpus, Item
from avec_compare.features.base import STEP_SECONDS, FeatureSet, compute_turn_mask
from avec_compare.features.smile.config import CONFIG_PATHS, DEFAULT_SET_NAMES, resolve_set_name
from avec_compare.features.smile.extractor import LLD_RATE, SmileExtractor
from avec_compare.features.smile.sets import LLDS_PER_STEP
from avec_compare.io.arrays import Array, Arrays, add_key_prefix, extract_by_key_prefix
from avec_compare.support.messages import InputError
from avec_compare.support.parallel import get_worker_count

_BLOCK_FRAME_COUNT = 256
"""The number of frames whose distances to all words fit in the processor's cache."""
_BATCH_ITEM_COUNT = 64
"""The number of items whose frames are in memory at once."""


@dataclass(frozen=True)
class Codebook:
    """Audio words, which are standardized frames sampled at random."""

    mean: Array
    """The mean of the training frames, shape (lld_count,)."""
    scale: Array
    """Their standard deviation, or 1 for a constant column, shape (lld_count,)."""
    words: Array
    """Shape (word_count, lld_count)."""

    @classmethod
    def from_frames(
        cls, frames_by_item: Iterable[Array], word_count: int, rng: np.random.Generator
    ) -> Self:
        """Sample `word_count` words uniformly from the rows of all matrices, in one pass.

        Each frame gets a random key, and the frames with the smallest keys become the words.
        """
        frame_count = 0
        sums = squared_sums = np.zeros(1)
        candidate_keys = []
        candidate_frames = []
        max_key = 1.0
        for frames in frames_by_item:
            float64_frames = frames.astype(np.float64)
            frame_count += len(frames)
            sums = sums + float64_frames.sum(0)
            squared_sums = squared_sums + (float64_frames**2).sum(0)
            keys = rng.random(len(frames))
            candidate_keys.append(keys[keys < max_key])
            candidate_frames.append(frames[keys < max_key])
            max_key = (2 * word_count + 50) / frame_count  # a larger key is never selected
        mean = sums / frame_count
        deviation = np.sqrt(np.maximum(squared_sums / frame_count - mean**2, 0))
        scale = np.where(deviation > 1e-6 * np.abs(mean), deviation, 1)
        word_indices = np.argsort(np.concatenate(candidate_keys))[:word_count]
        words = (np.concatenate(candidate_frames)[word_indices] - mean) / scale
        return cls(mean.astype(np.float32), scale.astype(np.float32), words.astype(np.float32))

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """Return the codebook that `to_arrays` stored."""
        return cls(mean=arrays["mean"], scale=arrays["scale"], words=arrays["words"])

    def to_arrays(self) -> Arrays:
        """Return the arrays under the keys that runs store."""
        return {"mean": self.mean, "scale": self.scale, "words": self.words}

    def create_quantizer(self, assignment_count: int) -> Callable[[Array], Array]:
        """Return a function from frames to the indices of their nearest words, in no order.

        It maps shape (frame_count, lld_count) to (frame_count, assignment_count).
        """
        # A frame x is nearest to the words w with the least |w|²/2 - x·w: one product gives that.
        weights = np.vstack([-self.words.T, (self.words**2).sum(axis=1) / 2])
        assignment_count = min(assignment_count, len(self.words))

        def find_nearest_words(block: Array) -> Array:
            distances = block @ weights
            if assignment_count == 1:
                return np.asarray(distances.argmin(axis=1)[:, None])
            return np.array(distances.argpartition(assignment_count - 1)[:, :assignment_count])

        def quantize_frames(frames: Array) -> Array:
            inputs = np.ones((len(frames), len(weights)), np.float32)
            inputs[:, :-1] = (frames - self.mean) / self.scale
            blocks = np.array_split(inputs, math.ceil(len(inputs) / _BLOCK_FRAME_COUNT))
            return np.concatenate([find_nearest_words(block) for block in blocks])

        return quantize_frames


class BagOfAudioWords(FeatureSet):
    """log10(count + 1) of each audio word, with one codebook for each level of LLDs."""

    name = "boaw"
    syntax = "boaw or boaw:SET"
    default_word_count: ClassVar[int]
    assignment_count: ClassVar[int]
    """The number of nearest words that each frame counts for."""

    @classmethod
    def parse_source(cls, feature_name: str) -> str | None:
        if (source := super().parse_source(feature_name)) is None:
            return None
        if set_name := resolve_set_name(source or DEFAULT_SET_NAMES[cls.instance]):
            return set_name
        raise InputError(
            f"Unknown features {feature_name!r}. In boaw:SET, SET is one of "
            f"{', '.join(CONFIG_PATHS)}."
        )

    @property
    @abstractmethod
    def extractor(self) -> SmileExtractor: ...

    @property
    def lld_levels(self) -> list[str]:
        return [level for level in self.extractor.levels if level != "func"]

    @abstractmethod
    def _load_frames(self, item: Item, level: str) -> Array:
        """Return the item's LLDs of one level, shape (frame_count, lld_count)."""

    @abstractmethod
    def _count_words(self, item: Item, word_indices: Array, word_count: int) -> Array:
        """Return the count of each word for each row of the item, shape (row_count, word_count).

        `word_indices` has each frame's nearest words, shape (frame_count, assignment_count).
        """

    def fit(self, train: Corpus) -> Arrays:
        """Sample a codebook for each level, and return its arrays under the level's name."""
        rng = np.random.default_rng(self.config.seed)
        word_count = self.config.words or self.default_word_count
        state: Arrays = {}
        for level in self.lld_levels:
            frames_by_item = (self._load_frames(item, level) for item in train.items)
            state |= add_key_prefix(
                level, Codebook.from_frames(frames_by_item, word_count, rng).to_arrays()
            )
        return state

    def transform(self, corpus: Corpus, state: Arrays) -> list[Array]:
        bags_by_level = [
            self._compute_bags(
                corpus, level, Codebook.from_arrays(extract_by_key_prefix(level, state))
            )
            for level in self.lld_levels
        ]
        return [np.hstack(item_bags) for item_bags in zip(*bags_by_level, strict=True)]

    def _compute_bags(self, corpus: Corpus, level: str, codebook: Codebook) -> list[Array]:
        """Return each item's log word counts for one level, shape (row_count, word_count)."""
        from threadpoolctl import threadpool_limits

        quantize_frames = codebook.create_quantizer(self.assignment_count)

        def compute_bag(item: Item, frames: Array) -> Array:
            counts = self._count_words(item, quantize_frames(frames), len(codebook.words))
            return np.asarray(np.log10(counts + 1), dtype=np.float32)

        bags: list[Array] = []
        with threadpool_limits(1), ThreadPoolExecutor(get_worker_count(self.cache.jobs)) as pool:
            for items in batched(corpus.items, _BATCH_ITEM_COUNT, strict=False):
                bags += pool.map(compute_bag, items, (self._load_frames(i, level) for i in items))
        return bags


class ClipBags(BagOfAudioWords):
    """Bags of audio words over a whole clip."""

    settings = ("words",)
    default_word_count = 1000
    assignment_count = 10

    @property
    def extractor(self) -> SmileExtractor:
        return SmileExtractor.from_all_levels(self.source)

    def prepare(self, corpus: Corpus) -> None:
        self.cache.extract_missing(self.extractor, corpus.items)

    def _load_frames(self, item: Item, level: str) -> Array:
        return self.cache.load_array(self.extractor, item, level)

    def _count_words(self, item: Item, word_indices: Array, word_count: int) -> Array:
        return np.bincount(word_indices.ravel(), minlength=word_count)[None]


class WindowBags(BagOfAudioWords):
    """Bags over a window centered on each step. Only frames in the subject's turns are counted."""

    instance = "recording"
    settings = ("words", "window")
    default_word_count = 100
    assignment_count = 1

    @property
    def extractor(self) -> SmileExtractor:
        return SmileExtractor(self.source, ("lld",))

    def prepare(self, corpus: Corpus) -> None:
        self.cache.prepare_frames(self.extractor, corpus.items)

    def _load_frames(self, item: Item, level: str) -> Array:
        return self.cache.load_frames(self.extractor, item, level, LLD_RATE)

    def _count_words(self, item: Item, word_indices: Array, word_count: int) -> Array:
        frame_indices = np.arange(len(word_indices))
        step_count = frame_indices[-1] // LLDS_PER_STEP + 1
        flat_indices = word_indices + word_count * (frame_indices // LLDS_PER_STEP)[:, None]
        is_in_turn = compute_turn_mask(item.turns, (frame_indices + 0.5) / LLD_RATE) > 0
        counts = np.bincount(flat_indices[is_in_turn].ravel(), minlength=step_count * word_count)
        cumulative_counts = np.zeros((step_count + 1, word_count), np.int32)
        cumulative_counts[1:] = counts.reshape(step_count, -1).cumsum(axis=0, dtype=np.int32)
        radius = max(round((self.config.window or 4.0) / STEP_SECONDS / 2), 1)
        window_starts = np.maximum(np.arange(step_count) - radius, 0)
        window_ends = np.minimum(np.arange(step_count) + radius, step_count)
        return np.asarray(cumulative_counts[window_ends] - cumulative_counts[window_starts])
