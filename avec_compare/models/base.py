"""A `Model` trains on a corpus and returns a `Predictor`, which a run stores as arrays."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from avec_compare.corpus.corpus import Corpus
from avec_compare.features.augment import add_perturbed_copies
from avec_compare.features.cache import FeatureCache
from avec_compare.features.encoders.reference import read_encoder_references
from avec_compare.io.arrays import Array, Arrays
from avec_compare.io.files import hash_values
from avec_compare.kinds import Predictions
from avec_compare.models.pipeline import FeaturePipeline, create_feature_union
from avec_compare.models.settings import Settings
from avec_compare.support.messages import InputError, format_list

type Turns = tuple[tuple[float, float], ...] | None
"""The start and end, in seconds, of each of the subject's turns; None if they are unknown."""
type FeatureWeights = dict[str, dict[str, float]]
"""Weights by target name and feature name."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Predictor(ABC):
    """An immutable trained model."""

    settings: Settings
    """The model's settings, with each list of candidates narrowed to the selected value."""
    notes: Mapping[str, object] = field(default_factory=dict)
    """What training reports in `run.json`: selected hyperparameters and learning curves."""

    @property
    def is_adaptive(self) -> bool:
        """Whether it can standardize a speaker's or domain's features by their own audio."""
        return False

    @property
    def uses_turns(self) -> bool:
        return False

    @abstractmethod
    def predict(self, corpus: Corpus, cache: FeatureCache, *, adapt: bool = False) -> Predictions:
        """Predict each item independently, or with `adapt`, standardized by its group.

        An item whose audio was passed to the method `adapt` gets the same prediction either way.
        """

    def adapt(self, corpus: Corpus, cache: FeatureCache) -> Self:
        """Return a predictor with the statistics of the unlabeled `corpus`, if it is adaptive."""
        return self

    def predict_stream(
        self, pcm: Iterable[bytes], turns: Turns, cache: FeatureCache
    ) -> Iterator[tuple[float, Array]]:
        """Yield each time and its values, from chunks of 16 kHz mono 16-bit samples."""
        raise InputError(
            "This run needs whole files. Live prediction takes one CNN trained with --causal."
        )

    def get_feature_weights(self, cache: FeatureCache) -> FeatureWeights:
        """Return the weights of the standardized features, if they are named and it is linear."""
        return {}

    def check_audio_is_sufficient(self) -> None:
        """Raise an `InputError` if a feature set is a table, which new audio cannot provide."""
        if table_names := self.settings.feature_spec.table_names:
            raise InputError(
                f"The run was trained on {format_list(table_names)}, which new audio does not have."
            )

    def get_run_notes(self) -> dict[str, object]:
        """Return `notes`, with each `EncoderReference` in use as JSON under `encoders`."""
        notes = dict(self.notes)
        if references := read_encoder_references(self.to_arrays()):
            notes["encoders"] = [
                reference.model_dump(mode="json", exclude_none=True) for reference in references
            ]
        return notes

    def to_arrays(self) -> Arrays:
        """Return read-only views of the fitted state, which `Model.load_predictor` restores."""
        arrays = self._collect_arrays()
        return {key: np.broadcast_to(array, np.shape(array)) for key, array in arrays.items()}

    @abstractmethod
    def _collect_arrays(self) -> Arrays:
        """Return the fitted state under the keys that a run stores."""


@dataclass(frozen=True, eq=False, kw_only=True)
class PipelinePredictor[P: FeaturePipeline](Predictor):
    """A predictor that reads all of its input through one, possibly adaptive, pipeline."""

    pipeline: P

    @property
    def is_adaptive(self) -> bool:
        return self.pipeline.is_adaptive

    def predict(self, corpus: Corpus, cache: FeatureCache, *, adapt: bool = False) -> Predictions:
        self.pipeline.fill_cache(corpus, cache)
        predictor = self
        if adapt and self.is_adaptive:
            ungrouped = self.pipeline.select_ungrouped(corpus, cache)
            predictor = self._add_groups(self.pipeline, ungrouped, cache)
        return predictor._predict_cached(corpus, cache)

    def adapt(self, corpus: Corpus, cache: FeatureCache) -> Self:
        if not self.is_adaptive:
            return self
        pipeline = self.pipeline.reset_groups(corpus, cache)
        return self._add_groups(pipeline, pipeline.select_adaptable(corpus), cache)

    @abstractmethod
    def _predict_cached(self, corpus: Corpus, cache: FeatureCache) -> Predictions:
        """Predict a corpus whose features are in `cache`."""

    def _add_groups(self, pipeline: P, corpus: Corpus, cache: FeatureCache) -> Self:
        """Return a copy that reads through `pipeline`, extended by the groups of `corpus`."""
        return replace(self, pipeline=pipeline.add_groups(corpus, cache))

    def _name_weights(
        self, targets: Sequence[str], weights: Array, cache: FeatureCache
    ) -> FeatureWeights:
        """Return `weights` (input_count, target_count) by name; empty if a feature has no name."""
        names = self.pipeline.features.get_column_names(cache)
        if len(names) != self.pipeline.feature_count:
            return {}
        columns = weights[: len(names)].T.tolist()
        return {
            target: dict(zip(names, column, strict=True))
            for target, column in zip(targets, columns, strict=True)
        }


@dataclass(frozen=True, eq=False)
class Model(ABC):
    """An immutable training procedure: it connects a feature pipeline to an estimator.

    A subclass sets `settings_type`, and annotates `settings` with that type.
    """

    settings_type: ClassVar[type[Settings]]
    checkpoint_key: ClassVar[str] = ""
    """Distinguishes the checkpoints of models with equal settings. Changing it orphans them."""

    settings: Settings
    cache: FeatureCache

    @classmethod
    @abstractmethod
    def load_predictor(cls, settings: Settings, arrays: Arrays) -> Predictor:
        """Return the predictor whose `to_arrays` gave `arrays`."""

    @abstractmethod
    def fit(self, train: Corpus, devel: Corpus) -> Predictor:
        """Train on `train`. `devel` serves only to select hyperparameters and to calibrate."""

    def refit(self, predictor: Predictor, train: Corpus, devel: Corpus) -> Predictor:
        """Return the predictor for test: `predictor`, or its settings retrained on both parts."""
        return predictor

    def resolve_defaults(self, corpus: Corpus) -> Self:
        """Return the model with the defaults that depend on `corpus`; reject unsuitable values."""
        return self

    @property
    def needs_audio(self) -> bool:
        return self.settings.feature_spec.needs_audio

    def with_settings(self, **values: object) -> Self:
        """Return a copy with these values of its settings."""
        return replace(self, settings=self.settings.copy_with(**values))

    def hash_inputs(self, corpus: Corpus) -> dict[str, str]:
        """Return hashes of what the model reads besides audio, turns and labels."""
        return create_feature_union(self.settings.feature_spec, self.cache).compute_fingerprint(
            corpus
        )

    def extract_features(self, corpus: Corpus, train: Corpus) -> None:
        """Fill the feature cache for `corpus`, and for the augmented copies of `train`."""
        items = dict.fromkeys([*corpus.items, *self.augment_corpus(train).items])
        self._fill_cache(corpus.take(items))

    def check_augmentation(self) -> None:
        """Raise an `InputError` if the settings augment features that come from a table."""
        table_names = self.settings.feature_spec.table_names
        if self.settings.augmentation.is_enabled and table_names:
            raise InputError(
                f"{format_list(table_names)} cannot be augmented: --speed and --augment need audio."
            )

    def augment_corpus(self, train: Corpus) -> Corpus:
        """Return `train`, followed by the augmented copies that the settings request."""
        augmentation = self.settings.augmentation
        if not augmentation.is_enabled:
            return train
        return add_perturbed_copies(
            train, augmentation.speeds, augmentation.effects, self.settings.seed
        )

    def get_checkpoint_path(
        self, train: Corpus, devel: Corpus, dimensions: Sequence[str] | None = None
    ) -> Path:
        """Return a path in the cache that is unique to these settings, data and `dimensions`."""
        data = self._describe_content(train), self._describe_content(devel)
        key = hash_values(self.checkpoint_key, self.settings.model_dump(), data, dimensions)
        return self.cache.directory / "checkpoints" / f"{key}.npz"

    def _fill_cache(self, corpus: Corpus) -> None:
        """Extract the features of `corpus` that the cache lacks."""
        create_feature_union(self.settings.feature_spec, self.cache).prepare(corpus)

    def _describe_content(self, corpus: Corpus) -> object:
        """Return everything that training reads of `corpus`, in a form that can be hashed."""
        item_keys = (
            self.cache.audio_index.get_audio_keys(corpus.items)
            if self.needs_audio
            else corpus.names
        )
        metadata = [(item.turns, item.subset, item.domain) for item in corpus.items]
        labels = [labels.to_arrays() for labels in (corpus.labels, corpus.soft_labels) if labels]
        return item_keys, metadata, labels, corpus.metric.name, self.hash_inputs(corpus)


def compute_signed_score(corpus: Corpus, predictions: Predictions) -> float:
    """Return the corpus's metric for `predictions`, negated if lower values are better."""
    return corpus.metric.to_signed_score(corpus.score_predictions(predictions))


def resolve_dimensions(corpus: Corpus, dimension: str) -> tuple[str, ...]:
    """Return the dimensions of `corpus` that the value `dimension` of `--dim` selects."""
    targets = corpus.labels.targets
    if dimension == "all":
        return targets
    if dimension not in targets:
        choices = format_list([*targets, "all"])
        raise InputError(f"The corpus has no dimension {dimension!r}. Choose from {choices}.")
    return (dimension,)
