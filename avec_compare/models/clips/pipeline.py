"""The feature pipeline that gives one standardized vector for each clip."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from avec_compare.corpus.corpus import Corpus, Item
from avec_compare.features.cache import FeatureCache
from avec_compare.io.arrays import Array, Arrays, extract_by_key_prefix
from avec_compare.models.feature_matrix import FeatureMatrix
from avec_compare.models.pipeline import (
    SCALER_KEY,
    SPEAKER_STATISTICS_PREFIX,
    FeaturePipeline,
    FittedFeatures,
)
from avec_compare.models.scaling import ScalerState
from avec_compare.models.settings import FeatureSpec
from avec_compare.models.speaker_statistics import SpeakerStatistics

SCALER_CHUNK_ROWS = 256
"""The rows that are converted to float64 at once to fit the scaler."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ClipPipeline(FeaturePipeline):
    """Adapts to each speaker, or to each partition and domain where speakers are unknown."""

    adapts_to_groups: bool = False
    requires_speaker: bool = False
    """Whether the training groups were speakers, so that a clip without one is not adapted."""

    @classmethod
    def fit_transform(
        cls,
        spec: FeatureSpec,
        parts: Sequence[Corpus],
        y: Array,
        cache: FeatureCache,
        *,
        scaler_weights: Array | None,
        adapt: bool,
    ) -> tuple[Self, FeatureMatrix]:
        """Fit a pipeline on `parts[0]`. Return it, and the rows of all parts in one matrix.

        Args:
            spec: The feature sets.
            parts: The training corpus, followed by any validation corpus.
            y: The labels of all parts' items, shape (item_count, target_count).
            cache: The feature cache, which has the features of all parts.
            scaler_weights: The training clips' weights in the scaler. Unused with `adapt`.
            adapt: Also standardize each group of each part by its own statistics.
        """
        train = parts[0]
        items = [item for part in parts for item in part.items]
        part_ends = np.cumsum([len(part.items) for part in parts])
        features, matrices = FittedFeatures.fit_extract(spec, train, cache)
        X = np.empty((len(items), matrices[0].shape[1]), np.float32)
        np.concatenate(matrices, out=X[: part_ends[0]])
        del matrices
        pipeline = cls(
            features=features,
            scaler=_fit_scaler(X[: part_ends[0]], None if adapt else scaler_weights),
            adapts_to_groups=adapt,
            requires_speaker=adapt and bool(train.speakers),
        )
        if adapt:
            del X  # measuring the groups needs a matrix of its own
            part_pipelines = [pipeline.adapt(part, cache) for part in parts]
            X = np.empty((len(items), pipeline.feature_count), np.float32)
        else:
            part_pipelines = [pipeline] * len(parts)
        for index, rows in enumerate(np.split(X, part_ends[:-1])):
            if index == 0 and not adapt:  # the raw rows are in place
                pipeline.scaler.transform(rows, out=rows)
            else:
                part_pipelines[index].transform(parts[index], cache, out=rows)
        groups = np.array([item.group for item in items], dtype=object)
        return pipeline, FeatureMatrix(X, y, groups, ids=tuple(item.name for item in items))

    @property
    def is_adaptive(self) -> bool:
        return self.adapts_to_groups

    def is_adaptable(self, item: Item) -> bool:
        return bool(item.speaker) or not self.requires_speaker

    def get_group_key(self, item: Item) -> Hashable:
        return item.perturbation, item.speaker or super().get_group_key(item)

    def to_arrays(self) -> Arrays:
        arrays = super().to_arrays()
        if self.adapts_to_groups:
            arrays["by_speaker"] = np.array(self.requires_speaker)
        return arrays

    @classmethod
    def from_arrays(cls, spec: FeatureSpec, arrays: Arrays, *, adapt: bool = False) -> Self:
        """Return the pipeline that `to_arrays` stored, which was fitted with `adapt`."""
        return cls(
            features=FittedFeatures.from_arrays(spec, arrays),
            scaler=ScalerState.from_arrays(arrays, SCALER_KEY),
            speaker_statistics=SpeakerStatistics.from_arrays(
                extract_by_key_prefix(SPEAKER_STATISTICS_PREFIX, arrays)
            ),
            adapts_to_groups=adapt,
            requires_speaker=bool(arrays.get("by_speaker")),
        )


def _fit_scaler(X: Array, sample_weight: Array | None) -> ScalerState:
    """Return the scaler of the rows of `X`, computed in chunks to bound the memory."""
    chunk_count = math.ceil(len(X) / SCALER_CHUNK_ROWS)
    weights = None if sample_weight is None else np.array_split(sample_weight, chunk_count)
    return ScalerState.fit(np.array_split(X, chunk_count), weights)
