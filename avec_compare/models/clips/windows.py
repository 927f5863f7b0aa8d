"""Cutting spectrograms into the windows (`--excerpt`) that the clip networks read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from avec_compare.corpus.corpus import Corpus, Item
from avec_compare.features.cache import FeatureCache
from avec_compare.features.spectrograms import SpectrogramExtractor
from avec_compare.io.arrays import Array, Arrays
from avec_compare.models.clips.pipeline import ClipPipeline
from avec_compare.models.networks import NetworkInput
from avec_compare.models.scaling import ScalerState

SPECTRUM_SCALER_KEY = "spectrum"


class Window(NamedTuple):
    """The position of a window in a corpus."""

    item_index: int
    start_frame: int


@dataclass(frozen=True)
class WindowShape:
    """A window is `segment_count` consecutive segments of `frames_per_segment` frames."""

    frames_per_segment: int
    segment_count: int

    @property
    def frame_count(self) -> int:
        return self.frames_per_segment * self.segment_count

    def get_starts(self, clip_frame_count: int) -> list[int]:
        """Return the first frames of the windows that cover a clip. The last ends with the clip."""
        last_start = max(clip_frame_count - self.frame_count, 0)
        return [*range(0, last_start, self.frame_count), last_start]

    def sample_start(self, clip_frame_count: int, rng: np.random.Generator) -> int:
        """Return the first frame of a uniformly random window of a clip."""
        return int(rng.integers(max(clip_frame_count - self.frame_count, 0) + 1))

    def cut_window(self, spectrogram: Array, start_frame: int) -> Array:
        """Return a window, shape (segment_count, frames_per_segment, bins). Short clips repeat."""
        indices = np.arange(start_frame, start_frame + self.frame_count)
        frames = spectrogram.take(indices, axis=0, mode="wrap")
        return frames.reshape(self.segment_count, self.frames_per_segment, -1)


def read_spectrogram(extractor: SpectrogramExtractor, item: Item, cache: FeatureCache) -> Array:
    """Return the item's spectrogram from `cache`, shape (frame_count, bin_count)."""
    return cache.load_array(extractor, item, "rows")


@dataclass(frozen=True, eq=False, kw_only=True)
class WindowPipeline:
    """The feature pipeline of the clip networks, which gives batches of standardized windows."""

    extractor: SpectrogramExtractor
    shape: WindowShape
    scaler: ScalerState
    """Of the spectrogram's bins."""
    vector_pipeline: ClipPipeline | None
    """For a network that also reads one feature vector for each clip."""

    def fill_cache(self, corpus: Corpus, cache: FeatureCache) -> None:
        """Extract the spectrograms and feature vectors of `corpus` that `cache` lacks."""
        cache.extract_missing(self.extractor, corpus.items)
        if self.vector_pipeline:
            self.vector_pipeline.fill_cache(corpus, cache)

    def count_frames(self, item: Item, cache: FeatureCache) -> int:
        """Return the length of the item's spectrogram."""
        return len(read_spectrogram(self.extractor, item, cache))

    def iterate_windows(self, corpus: Corpus, cache: FeatureCache) -> Iterator[Window]:
        """Yield the windows that cover all clips of `corpus`."""
        for item_index, item in enumerate(corpus.items):
            for start_frame in self.shape.get_starts(self.count_frames(item, cache)):
                yield Window(item_index, start_frame)

    def transform(
        self, corpus: Corpus, windows: Sequence[Window], cache: FeatureCache
    ) -> NetworkInput:
        """Return the standardized `windows` as a batch, with their clips' vectors if it has any."""
        items = tuple(corpus.items[window.item_index] for window in windows)
        frames = [
            self.shape.cut_window(read_spectrogram(self.extractor, item, cache), window.start_frame)
            for item, window in zip(items, windows, strict=True)
        ]
        batch = self.scaler.transform(np.stack(frames))
        if not self.vector_pipeline:
            return batch
        return batch, self.vector_pipeline.transform(replace(corpus, items=items), cache)

    def to_arrays(self) -> Arrays:
        """Return the fitted state under the keys that a run stores."""
        arrays = self.scaler.to_arrays(SPECTRUM_SCALER_KEY)
        return arrays | self.vector_pipeline.to_arrays() if self.vector_pipeline else arrays
