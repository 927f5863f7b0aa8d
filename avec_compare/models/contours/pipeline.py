"""The feature pipeline that gives a contour estimator's inputs at each step of a recording."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from avec_compare.corpus.corpus import Corpus, Item
from avec_compare.features.base import STEP_SECONDS, compute_turn_mask
from avec_compare.features.cache import FeatureCache
from avec_compare.features.smile.sets import DescriptorStatistics
from avec_compare.io.arrays import Array, Arrays, extract_by_key_prefix
from avec_compare.models.base import Turns
from avec_compare.models.contours.estimator import SequenceEstimator
from avec_compare.models.contours.online_scaler import OnlineScaler
from avec_compare.models.contours.settings import ContourSettings
from avec_compare.models.pipeline import (
    SCALER_KEY,
    SPEAKER_STATISTICS_PREFIX,
    FeaturePipeline,
    FittedFeatures,
    create_feature_union,
)
from avec_compare.models.scaling import ScalerState
from avec_compare.models.speaker_statistics import SpeakerStatistics

MAX_BATCH_COLUMNS = 2**13
"""Bounds the memory: the recordings that are read at once, times their feature count."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ContourPipeline(FeaturePipeline):
    """Standardizes as `--normalise` says, and applies the subject's turns."""

    settings: ContourSettings
    estimator: SequenceEstimator
    training_domains: tuple[str, ...]

    @classmethod
    def fit(
        cls,
        settings: ContourSettings,
        estimator: SequenceEstimator,
        train: Corpus,
        cache: FeatureCache,
    ) -> Self:
        """Return a pipeline whose feature sets and scaler are fitted on `train`."""
        features, matrices = FittedFeatures.fit_extract(settings.feature_spec, train, cache)
        return cls(
            features=features,
            scaler=ScalerState.fit(matrices),
            settings=settings,
            estimator=estimator,
            training_domains=tuple(sorted({item.domain for item in train.items})),
        )

    @property
    def lookahead(self) -> int:
        """The steps of later audio that a causal output needs, and so its least delay."""
        is_causal = self.estimator.causal_receptive_field > 0
        return round(DescriptorStatistics.LOOKAHEAD_SECONDS / STEP_SECONDS) if is_causal else 0

    @property
    def is_adaptive(self) -> bool:
        return self.settings.normalise in ("unseen", "culture")

    def is_adaptable(self, item: Item) -> bool:
        is_unseen = bool(item.domain) and item.domain not in self.training_domains
        return self.settings.normalise == "culture" or is_unseen

    def iterate_batches(self, corpus: Corpus) -> Iterator[Corpus]:
        """Yield batches of nearly one size, so that a network is compiled for few shapes."""
        item_count = len(corpus.items)
        batch_count = min(
            math.ceil(item_count * self.feature_count / MAX_BATCH_COLUMNS), item_count
        )
        for index in range(batch_count):
            start = item_count * index // batch_count
            end = item_count * (index + 1) // batch_count
            yield corpus.take(corpus.items[start:end])

    def compute_inputs(self, corpus: Corpus, cache: FeatureCache) -> list[Array]:
        """Return the estimator's inputs for each recording, shape (step_count, input_count)."""
        return [
            inputs
            for batch in self.iterate_batches(corpus)
            for inputs in self.compute_batch_inputs(batch, cache)
        ]

    def compute_batch_inputs(self, batch: Corpus, cache: FeatureCache) -> list[Array]:
        """Return the same as `compute_inputs`, holding all features of `batch` at once."""
        if self.settings.normalise in ("recording", "none"):
            raw_matrices = self.features.extract(batch, cache)
            matrices = [self._create_normalizer()(matrix) for matrix in raw_matrices]
        else:
            matrices = self.transform_items(batch, cache)
        return [
            self._apply_turns(matrix, item.turns)
            for matrix, item in zip(matrices, batch.items, strict=True)
        ]

    def stream_inputs(
        self, pcm: Iterable[bytes], turns: Turns, cache: FeatureCache
    ) -> Iterator[Array]:
        """Yield the estimator's inputs in chunks, from chunks of 16 kHz mono 16-bit samples."""
        from avec_compare.features.smile.live import stream_features

        (feature_set,) = create_feature_union(self.features.spec, cache).feature_sets
        assert isinstance(feature_set, DescriptorStatistics)
        normalize = self._create_normalizer()
        first_step = 0
        for chunk in stream_features(feature_set, pcm):
            yield self._apply_turns(normalize(chunk), turns, first_step)
            first_step += len(chunk)

    def to_arrays(self) -> Arrays:
        return super().to_arrays() | {"domains": np.array(self.training_domains, dtype=str)}

    @classmethod
    def from_arrays(
        cls, settings: ContourSettings, estimator: SequenceEstimator, arrays: Arrays
    ) -> Self:
        """Return the pipeline that `to_arrays` stored. Format 1 has no training domains."""
        return cls(
            features=FittedFeatures.from_arrays(settings.feature_spec, arrays),
            scaler=ScalerState.from_arrays(arrays, SCALER_KEY),
            speaker_statistics=SpeakerStatistics.from_arrays(
                extract_by_key_prefix(SPEAKER_STATISTICS_PREFIX, arrays)
            ),
            settings=settings,
            estimator=estimator,
            training_domains=tuple(arrays["domains"].tolist()) if "domains" in arrays else (),
        )

    def _create_normalizer(self) -> Callable[[Array], Array]:
        """Return a function that standardizes the rows of one recording, without its group."""
        if self.settings.normalise == "none":
            return lambda rows: rows.astype(np.float32)
        if self.settings.normalise != "recording":
            return self.scaler.transform
        if self.estimator.causal_receptive_field:
            return OnlineScaler(self.scaler).transform_next
        return lambda rows: ScalerState.fit([rows]).transform(rows)

    def _apply_turns(self, features: Array, turns: Turns, first_step: int = 0) -> Array:
        """Return the estimator's inputs for the standardized `features` from `first_step` on."""
        if not self.settings.turn_mark:
            return self.estimator.build_inputs(features, None)
        times = (np.arange(len(features)) + first_step + 0.5) * STEP_SECONDS
        turn_mask = compute_turn_mask(turns, times)[:, None]
        if self.settings.mutes_partner:
            features = features * turn_mask
        return self.estimator.build_inputs(features, turn_mask)
