"""Feature sets from the layers of a pretrained encoder."""

from collections.abc import Iterator
from functools import reduce
from pathlib import Path

import numpy as np

from avec_compare.corpus.corpus import Corpus, Item
from avec_compare.features.base import STEPS_PER_SECOND, FeatureSet
from avec_compare.features.encoders.checkpoints import Checkpoint
from avec_compare.features.encoders.extractors import (
    ClipStateExtractor,
    EncoderExtractor,
    StepStateExtractor,
)
from avec_compare.features.encoders.reference import ENCODER_PREFIX, EncoderReference
from avec_compare.io.arrays import Array, Arrays
from avec_compare.support.messages import InputError

_LAYER_WEIGHTS_KEY = "shares"


def is_implicit_encoder_name(feature_name: str) -> bool:
    """Return whether a name without `ENCODER_PREFIX` is a Whisper size, hub name or directory."""
    is_whisper_size = feature_name.lower().startswith("whisper-")
    return is_whisper_size or "/" in feature_name or Path(feature_name).is_dir()


class Embedding(FeatureSet):
    """Hidden states of the encoder `source`, or of the one that a stored run has for that name."""

    name = "encoder"
    syntax = "whisper-tiny, whisper-base, whisper-small, or an encoder's hub name or directory"
    settings = ("layer", "pooling", "precision")

    @classmethod
    def parse_source(cls, feature_name: str) -> str | None:
        if not feature_name.startswith(ENCODER_PREFIX):
            return None
        return feature_name.removeprefix(ENCODER_PREFIX) or None

    @property
    def checkpoint(self) -> Checkpoint:
        return self.cache.resolve_encoder(self.config.encoders.get(self.source, self.source))

    @property
    def layers(self) -> list[int]:
        """The layers in use, ascending and numbered from 1."""
        if (reference := self.config.encoders.get(self.source)) and reference.layers:
            return list(reference.layers)
        layer = self.config.layer
        requested_layers = [layer] if isinstance(layer, int) else sorted(set(layer or ()))
        depth = self.checkpoint.depth
        if invalid_layers := [number for number in requested_layers if not 1 <= number <= depth]:
            raise InputError(
                f"--layer: {self.source} has {depth} layers, so there is no layer "
                f"{invalid_layers[0]}."
            )
        return requested_layers or self._get_default_layers(depth)

    def compute_fingerprint(self, corpus: Corpus) -> dict[str, str]:
        return {self.source: self.checkpoint.digest}

    def fit(self, train: Corpus) -> Arrays:
        """Return the `EncoderReference` as arrays, so that the run finds the same encoder."""
        return EncoderReference.from_checkpoint(self.checkpoint, self.layers).to_arrays()

    def _get_default_layers(self, depth: int) -> list[int]:
        """Return the numbers of the middle third of `depth` layers."""
        return list(range(depth // 3 + 1, depth - depth // 3 + 1))

    def _create_extractor[E: EncoderExtractor](self, extractor_class: type[E]) -> E:
        """Return an extractor whose cache entries most choices of layers share.

        A Whisper of over six layers skips its last quarter, unless `layers` reaches into that.
        """
        depth = self.checkpoint.depth
        if not self.checkpoint.is_whisper:
            return extractor_class(self.checkpoint, depth, "float32")
        default_depth = min(depth, max(6, depth * 3 // 4))
        if self.layers[-1] <= default_depth:
            depth = default_depth
        return extractor_class(self.checkpoint, depth, self.config.precision)


class ClipEmbedding(Embedding):
    """Each layer's mean over time, followed by each layer's standard deviation for `mean+std`."""

    def prepare(self, corpus: Corpus) -> None:
        extractor = self._create_extractor(ClipStateExtractor)
        row_indices = self._get_row_indices(extractor.depth)
        self.cache.prepare_clip_rows(extractor, corpus.items, "pooled", row_indices)

    def transform(self, corpus: Corpus, state: Arrays) -> list[Array]:
        extractor = self._create_extractor(ClipStateExtractor)
        row_indices = self._get_row_indices(extractor.depth)
        return self.cache.load_clip_rows(extractor, corpus.items, "pooled", row_indices)

    def _get_row_indices(self, depth: int) -> list[int]:
        """Return the rows in use of the array `pooled`: `depth` means, then `depth` deviations."""
        offsets = [0] if self.config.pooling == "mean" else [0, depth]
        return [offset + layer - 1 for offset in offsets for layer in self.layers]


class FrameEmbedding(Embedding):
    """A layer's mean in each step of a recording. Default: the last layer of the middle third.

    Several layers are standardized and averaged. Residual connections give a column a similar
    meaning in all layers, and the feature count stays that of one layer.
    """

    instance = "recording"

    def prepare(self, corpus: Corpus) -> None:
        if self.config.pooling != "mean":
            raise InputError(f"--pooling {self.config.pooling} is for clips, not for contours.")
        self.cache.prepare_frames(self._create_extractor(StepStateExtractor), corpus.items)

    def fit(self, train: Corpus) -> Arrays:
        """Return the encoder's reference and, for several layers, weights (layer_count, width)."""
        state = super().fit(train)
        if len(self.layers) > 1:
            variances = [
                [states.astype(np.float32).var(axis=0) for states in self._load_layers(item)]
                for item in train.items
            ]
            deviations = np.sqrt(np.mean(variances, axis=0))
            state[_LAYER_WEIGHTS_KEY] = 1 / (len(deviations) * np.maximum(deviations, 1e-3))
        return state

    def transform(self, corpus: Corpus, state: Arrays) -> list[Array]:
        if (weights := state.get(_LAYER_WEIGHTS_KEY)) is None:
            return [self._load_layer(item, self.layers[-1]) for item in corpus.items]
        return [
            reduce(np.add, map(np.multiply, self._load_layers(item), weights, strict=True))
            for item in corpus.items
        ]

    def _get_default_layers(self, depth: int) -> list[int]:
        return super()._get_default_layers(depth)[-1:]

    def _load_layer(self, item: Item, layer: int) -> Array:
        """Return the item's hidden states in one layer, shape (step_count, width)."""
        extractor = self._create_extractor(StepStateExtractor)
        return self.cache.load_frames(extractor, item, str(layer), STEPS_PER_SECOND)

    def _load_layers(self, item: Item) -> Iterator[Array]:
        """Yield the item's hidden states in each layer in use, shape (step_count, width)."""
        return (self._load_layer(item, layer) for layer in self.layers)
