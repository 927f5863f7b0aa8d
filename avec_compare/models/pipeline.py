"""From a corpus to standardized feature arrays: the layer that reads the feature cache."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from avec_compare.corpus.corpus import Corpus, Item
from avec_compare.features.cache import FeatureCache
from avec_compare.features.union import FeatureUnion
from avec_compare.io.arrays import Array, Arrays, add_key_prefix, extract_by_key_prefix
from avec_compare.models.scaling import MAX_Z_SCORE, RunningMoments, ScalerState
from avec_compare.models.settings import FeatureSpec
from avec_compare.models.speaker_statistics import SpeakerStatistics
from avec_compare.support.messages import InputError, format_list

SCALER_KEY = "statistics"
SPEAKER_STATISTICS_PREFIX = "adapted"


def create_feature_union(spec: FeatureSpec, cache: FeatureCache) -> FeatureUnion:
    """Return the feature sets of `spec`, concatenated, reading from `cache`."""
    return FeatureUnion(spec.names, spec.instance_type, spec.config, cache)


@dataclass(frozen=True, eq=False)
class FittedFeatures:
    """Feature sets with what they learned from the training data, such as a codebook."""

    spec: FeatureSpec
    state: Arrays
    """The feature sets' arrays, under `features/INDEX/`."""
    stored_column_names: list[str] | None
    """Set if a feature set is a table, which may be absent when a run is loaded."""

    @classmethod
    def fit_extract(
        cls, spec: FeatureSpec, train: Corpus, cache: FeatureCache
    ) -> tuple[Self, list[Array]]:
        """Fit the feature sets on `train`. Return them, and each item's raw feature matrix."""
        union = create_feature_union(spec, cache)
        state = union.fit(train)
        matrices = union.transform(train, state)
        return cls(spec, state, _get_column_names(union) if spec.table_names else None), matrices

    def extract(self, corpus: Corpus, cache: FeatureCache) -> list[Array]:
        """Return each item's raw features, shape (row_count, feature_count); a clip has one row."""
        return create_feature_union(self.spec, cache).transform(corpus, self.state)

    def get_column_names(self, cache: FeatureCache) -> list[str]:
        """Return the names of those features that have one."""
        if self.stored_column_names is not None:
            return self.stored_column_names
        return _get_column_names(create_feature_union(self.spec, cache))

    def to_arrays(self) -> Arrays:
        """Return the feature sets' state, and any stored column names under `columns`."""
        if self.stored_column_names is None:
            return dict(self.state)
        return self.state | {"columns": np.array(self.stored_column_names, dtype=str)}

    @classmethod
    def from_arrays(cls, spec: FeatureSpec, arrays: Arrays) -> Self:
        """Return the fitted feature sets of `spec` from a predictor's arrays."""
        column_names = arrays["columns"].tolist() if "columns" in arrays else None
        return cls(
            spec,
            add_key_prefix("features", extract_by_key_prefix("features", arrays)),
            column_names,
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class FeaturePipeline:
    """Extracts features and standardizes them by the training data, then by the item's group.

    Subclasses decide whether the pipeline adapts to groups, and what a group is.
    """

    features: FittedFeatures
    scaler: ScalerState
    speaker_statistics: SpeakerStatistics = field(default_factory=SpeakerStatistics)

    @property
    def feature_count(self) -> int:
        return len(self.scaler.mean)

    @property
    def is_adaptive(self) -> bool:
        """Whether a group of items can be standardized by its own unlabeled audio."""
        return False

    def is_adaptable(self, item: Item) -> bool:
        """Return whether `adapt` standardizes `item` by its group."""
        return True

    def get_group_key(self, item: Item) -> Hashable:
        """Return a key that is equal for the items that are standardized together."""
        return item.partition, item.subset, item.domain

    def iterate_batches(self, corpus: Corpus) -> Iterator[Corpus]:
        """Yield consecutive parts of `corpus` whose features are held in memory at once."""
        yield corpus

    def fill_cache(self, corpus: Corpus, cache: FeatureCache) -> None:
        """Extract the features of `corpus` that `cache` lacks."""
        create_feature_union(self.features.spec, cache).prepare(corpus)

    def transform(self, corpus: Corpus, cache: FeatureCache, out: Array | None = None) -> Array:
        """Return the standardized rows of all items, shape (row_count, feature_count)."""
        return self._standardize(corpus, cache, out)[0]

    def transform_items(self, corpus: Corpus, cache: FeatureCache) -> list[Array]:
        """Return each item's standardized features, shape (item_row_count, feature_count)."""
        return self._standardize(corpus, cache)[1]

    def adapt(self, corpus: Corpus, cache: FeatureCache) -> Self:
        """Return a pipeline with the statistics of the groups of `corpus` only, if adaptive."""
        if not self.is_adaptive:
            return self
        return self.reset_groups(corpus, cache).add_groups(self.select_adaptable(corpus), cache)

    def reset_groups(self, corpus: Corpus, cache: FeatureCache) -> Self:
        """Return a pipeline whose one group has the unadaptable items, and the identity scaler."""
        keys = self.get_item_keys(corpus, cache)
        unadaptable_keys = [key for item, key in keys.items() if not self.is_adaptable(item)]
        statistics = SpeakerStatistics().add_group(
            unadaptable_keys, RunningMoments(self.feature_count)
        )
        return replace(self, speaker_statistics=statistics)

    def select_adaptable(self, corpus: Corpus) -> Corpus:
        """Return the part of `corpus` that `adapt` standardizes by its groups."""
        return corpus.take(filter(self.is_adaptable, corpus.items))

    def select_ungrouped(self, corpus: Corpus, cache: FeatureCache) -> Corpus:
        """Return the part of `corpus` that is in no group of `speaker_statistics`."""
        grouped_keys = self.speaker_statistics.group_by_key
        keys = self.get_item_keys(corpus, cache)
        return corpus.take(item for item, key in keys.items() if key not in grouped_keys)

    def add_groups(self, corpus: Corpus, cache: FeatureCache) -> Self:
        """Return a pipeline that also has the feature statistics of each group in `corpus`."""
        statistics = self.measure_groups(
            self.speaker_statistics,
            corpus,
            cache,
            lambda batch: self._standardize_by_training(batch, cache)[1],
            lambda: RunningMoments(self.feature_count),
        )
        return replace(self, speaker_statistics=statistics)

    def measure_groups(
        self,
        statistics: SpeakerStatistics,
        corpus: Corpus,
        cache: FeatureCache,
        compute_matrices: Callable[[Corpus], list[Array]],
        create_moments: Callable[[], RunningMoments],
    ) -> SpeakerStatistics:
        """Return `statistics` with a further scaler for each group in `corpus`.

        Args:
            statistics: The groups that are kept.
            corpus: The items of the new groups.
            cache: The feature cache, which is filled for `corpus`.
            compute_matrices: Returns the rows to measure for each item of a batch.
            create_moments: Returns a group's initial moments.
        """
        if not corpus.items:
            return statistics
        self.fill_cache(corpus, cache)
        keys_by_group: dict[Hashable, list[str]] = defaultdict(list)
        for item, key in self.get_item_keys(corpus, cache).items():
            keys_by_group[self.get_group_key(item)].append(key)
        moments_by_group: dict[Hashable, RunningMoments] = defaultdict(create_moments)
        for batch in self.iterate_batches(corpus):
            for item, matrix in zip(batch.items, compute_matrices(batch), strict=True):
                moments_by_group[self.get_group_key(item)].add_rows(matrix)
        for group, keys in keys_by_group.items():
            statistics = statistics.add_group(keys, moments_by_group[group])
        return statistics

    def get_adapted_mask(self, corpus: Corpus, cache: FeatureCache) -> Array:
        """Return for each item whether its group's statistics standardize it."""
        if not (adapted_keys := self.speaker_statistics.adapted_keys):
            return np.zeros(len(corpus.items), dtype=bool)
        keys = self.get_item_keys(corpus, cache)
        return np.array([keys[item] in adapted_keys for item in corpus.items], dtype=bool)

    def get_item_keys(self, corpus: Corpus, cache: FeatureCache) -> dict[Item, str]:
        """Return each item's audio hash, or its name if all features come from tables."""
        if not self.features.spec.needs_audio:
            return {item: item.name for item in corpus.items}
        cache.audio_index.get_durations(corpus.items)  # probes all files in parallel
        return {item: cache.audio_index.hash_item(item) for item in corpus.items}

    def to_arrays(self) -> Arrays:
        """Return the fitted state under the keys that a run stores."""
        return (
            self.features.to_arrays()
            | self.scaler.to_arrays(SCALER_KEY)
            | add_key_prefix(SPEAKER_STATISTICS_PREFIX, self.speaker_statistics.to_arrays())
        )

    def _standardize(
        self, corpus: Corpus, cache: FeatureCache, out: Array | None = None
    ) -> tuple[Array, list[Array]]:
        """Return all rows, standardized in both stages and clipped, and each item's view."""
        rows, matrices = self._standardize_by_training(corpus, cache, out)
        if group_by_key := self.speaker_statistics.group_by_key:
            keys = self.get_item_keys(corpus, cache)
            for item, matrix in zip(corpus.items, matrices, strict=True):
                if (group := group_by_key.get(keys[item])) is not None:
                    self.speaker_statistics.scalers[group].transform(matrix, out=matrix)
        return rows.clip(-MAX_Z_SCORE, MAX_Z_SCORE, out=rows), matrices

    def _standardize_by_training(
        self, corpus: Corpus, cache: FeatureCache, out: Array | None = None
    ) -> tuple[Array, list[Array]]:
        """Return all rows as z-scores of the training data, and each item's view of them.

        Outliers are not clipped yet, because they may be typical of their own group.
        """
        matrices = self.features.extract(corpus, cache)
        if (actual_count := matrices[0].shape[1]) != self.feature_count:
            raise InputError(
                f"Feature count mismatch for {corpus.names[0]!r}: the model expects "
                f"{self.feature_count} features, but {format_list(self.features.spec.names)} has "
                f"{actual_count}."
            )
        row_ends = np.cumsum([len(matrix) for matrix in matrices])
        if out is None:
            out = np.empty((row_ends[-1], self.feature_count), np.float32)
        np.concatenate(matrices, out=out)
        self.scaler.transform(out, max_z_score=1e9, out=out)
        return out, np.split(out, row_ends[:-1])


def _get_column_names(union: FeatureUnion) -> list[str]:
    """Return the column names of those feature sets in `union` that name their columns."""
    return union.get_column_names([[np.empty((0, 0))]] * len(union.feature_sets))
