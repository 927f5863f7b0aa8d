"""Training and running a network that classifies windows of clips."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import batched
from typing import Annotated, Literal, Self, cast

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from avec_compare.corpus.corpus import Corpus
from avec_compare.evaluation.calibration import log_softmax
from avec_compare.features.cache import FeatureCache
from avec_compare.features.spectrograms import SpectrogramExtractor
from avec_compare.io.arrays import Array, Arrays, add_key_prefix, extract_by_key_prefix
from avec_compare.kinds import ClassScores
from avec_compare.models.base import Model, Predictor
from avec_compare.models.clips.balancing import (
    PAPER_CLASS_ORDER,
    PAPER_RATIO,
    Balance,
    BalancedBatchSampler,
    BalanceSettings,
    parse_class_ratio,
)
from avec_compare.models.clips.calibration import ClassCalibration
from avec_compare.models.clips.labels import check_class_counts, get_soft_labels
from avec_compare.models.clips.pipeline import ClipPipeline
from avec_compare.models.clips.windows import (
    SPECTRUM_SCALER_KEY,
    Window,
    WindowPipeline,
    WindowShape,
    read_spectrogram,
)
from avec_compare.models.networks import (
    Architecture,
    Batch,
    BatchSource,
    Epochs,
    KerasObject,
    Network,
    Runtime,
    TrainingSettings,
    train_network,
)
from avec_compare.models.onnx_export import load_onnx_network
from avec_compare.models.pipeline import FittedFeatures
from avec_compare.models.scaling import ScalerState
from avec_compare.models.settings import AugmentationSettings, Settings
from avec_compare.support.parallel import get_worker_count

SEGMENTS_PER_INFERENCE_BATCH = 512
MAX_SCALER_CLIPS = 1000
"""The spectrogram's scaler is fitted on an even sample of up to this many training clips."""


class NetworkSettings(TrainingSettings, AugmentationSettings, BalanceSettings):
    """The settings of every `ClipNetwork`."""

    PAPER_DEFAULTS = {
        "hop": 0.01,
        "top": 8000,
        "excerpt": 1,
        "examples": "all",
        "batch": 126,
        "epochs": 20,
        "learning_rate": 1e-3,
        "schedule": "constant",
    }

    balance: Balance = PAPER_RATIO
    epochs: Epochs = 4
    input: Literal["raw", "cqt", "stft"] = "stft"
    """Input of the network: samples, or a constant-Q or Fourier spectrogram."""
    segment: Annotated[float, Field(ge=0.02, le=5)] = 0.1
    """Duration of a segment, in seconds."""
    hop: Annotated[float, Field(ge=0.002, le=0.1)] = 0.02
    """Seconds between the frames of the input."""
    top: Annotated[int, Field(ge=500, le=8000)] = 4000
    """Highest frequency of the spectrogram, in Hz."""
    excerpt: PositiveInt = 8
    """Consecutive segments in one training example."""
    examples: Literal["random", "all"] = "random"
    """Take one random excerpt each time a clip is drawn, or draw from all excerpts of all clips."""
    batch: PositiveInt = 18
    """Examples in a batch, rounded to fit the class ratio."""

    @model_validator(mode="after")
    def _check_segment_length(self) -> Self:
        """Reject a `segment` that is no whole multiple of `hop`."""
        frame_count = self.segment / self.hop
        if frame_count < 1 or abs(frame_count - round(frame_count)) > 1e-6:
            raise ValueError("segment should be a whole number of hops")
        return self

    @property
    def spectrogram(self) -> SpectrogramExtractor:
        return SpectrogramExtractor(self.input, self.hop, self.top)

    @property
    def window_shape(self) -> WindowShape:
        return WindowShape(round(self.segment / self.hop), self.excerpt)


@dataclass(frozen=True, eq=False, kw_only=True)
class NetworkPredictor(Predictor):
    """A trained network, whose log probabilities are averaged over the windows of each clip."""

    pipeline: WindowPipeline
    architecture: Architecture
    """With its shapes."""
    weights: Arrays
    calibration: ClassCalibration
    runtime: Runtime

    def predict(self, corpus: Corpus, cache: FeatureCache, *, adapt: bool = False) -> ClassScores:
        self.pipeline.fill_cache(corpus, cache)
        return self.calibration.to_predictions(self.compute_logits(corpus, cache), corpus.names)

    def compute_logits(self, corpus: Corpus, cache: FeatureCache) -> Array:
        """Return each clip's uncalibrated mean log probabilities, shape (clips, classes)."""
        if self.runtime == "keras":
            network = self.architecture.load_network(self.weights)
            return _compute_keras_logits(network, self.pipeline, corpus, cache)
        onnx_network = load_onnx_network(
            self.architecture, self.weights, cache.directory, get_worker_count(cache.jobs)
        )
        return _average_windows(
            lambda windows: onnx_network.predict(self.pipeline.transform(corpus, windows, cache)),
            self.pipeline,
            corpus,
            cache,
        )

    def _collect_arrays(self) -> Arrays:
        weights = add_key_prefix("weights", self.weights)
        return self.pipeline.to_arrays() | self.calibration.to_arrays() | weights


class ClipNetwork(Model):
    """The base of the networks that classify clips. A subclass names its architecture."""

    settings: NetworkSettings

    @staticmethod
    @abstractmethod
    def create_architecture(settings: Settings) -> Architecture:
        """Return an architecture whose shapes are the window's, the class and any feature count."""

    @classmethod
    def load_predictor(cls, settings: Settings, arrays: Arrays) -> NetworkPredictor:
        settings = cast(NetworkSettings, settings)
        vector_pipeline = None
        if settings.feature_set_names:
            vector_pipeline = ClipPipeline.from_arrays(settings.feature_spec, arrays)
        pipeline = WindowPipeline(
            extractor=settings.spectrogram,
            shape=settings.window_shape,
            scaler=ScalerState.from_arrays(arrays, SPECTRUM_SCALER_KEY),
            vector_pipeline=vector_pipeline,
        )
        calibration = ClassCalibration.from_arrays(arrays)
        return NetworkPredictor(
            settings=settings,
            pipeline=pipeline,
            architecture=cls._shape_architecture(settings, pipeline, len(calibration.targets)),
            weights=extract_by_key_prefix("weights", arrays),
            calibration=calibration,
            runtime="onnx",
        )

    @property
    def needs_audio(self) -> bool:
        return True

    def resolve_defaults(self, corpus: Corpus) -> Self:
        """Default `balance` to `equal` unless `corpus` has the paper's classes; validate it."""
        classes = corpus.labels.targets
        has_paper_classes = {name.casefold() for name in classes} == set(PAPER_CLASS_ORDER)
        is_explicit = "balance" in self.settings.model_fields_set
        balance = self.settings.balance if has_paper_classes or is_explicit else "equal"
        parse_class_ratio(balance, classes)
        return self.with_settings(balance=balance)

    def fit(self, train: Corpus, devel: Corpus) -> NetworkPredictor:
        check_class_counts(train)
        settings = self.settings
        train = self.augment_corpus(train)
        calibration = ClassCalibration.from_corpus(train, settings.balance)
        pipeline = self._fit_pipeline(train)
        architecture = self._shape_architecture(settings, pipeline, len(calibration.targets))

        def validate(network: Network) -> list[float]:
            """Return the devel score. The temperature changes decisions only with priors."""
            logits = _compute_keras_logits(network, pipeline, devel, self.cache)
            has_priors = calibration.log_priors.any()
            fitted = calibration.fit_scale(logits, devel) if has_priors else calibration
            return [devel.score_predictions(fitted.to_predictions(logits, devel.names))]

        (result,) = train_network(
            architecture.initialize_network(
                compute_cross_entropy, settings.optimiser, settings.seed
            ),
            settings.training,
            self._create_batch_source(pipeline, train),
            validate=validate,
            metric=devel.metric,
            checkpoint_path=self.get_checkpoint_path(train, devel),
            progress_label="Training",
        )
        predictor = NetworkPredictor(
            settings=settings,
            notes={
                "curves": {devel.metric.display_name: result.curve},
                "best epoch": result.best_epoch,
            },
            pipeline=pipeline,
            architecture=architecture,
            weights=result.weights,
            calibration=calibration,
            runtime="keras",
        )
        logits = predictor.compute_logits(devel, self.cache)
        return replace(predictor, calibration=calibration.fit_scale(logits, devel))

    @classmethod
    def _shape_architecture(
        cls, settings: NetworkSettings, pipeline: WindowPipeline, class_count: int
    ) -> Architecture:
        """Return the architecture with the input shapes of `pipeline` and `class_count` outputs."""
        shape = pipeline.shape
        window_shape = shape.segment_count, shape.frames_per_segment, len(pipeline.scaler.mean)
        shapes = [window_shape, class_count]
        if pipeline.vector_pipeline:
            shapes.append(pipeline.vector_pipeline.feature_count)
        return cls.create_architecture(settings).with_shapes(*shapes)

    def _fill_cache(self, corpus: Corpus) -> None:
        self.cache.extract_missing(self.settings.spectrogram, corpus.items)
        super()._fill_cache(corpus)

    def _fit_pipeline(self, train: Corpus) -> WindowPipeline:
        """Return a pipeline with the scalers, and any feature sets, fitted on `train`."""
        settings = self.settings
        sample = train.items[:: math.ceil(len(train.items) / MAX_SCALER_CLIPS)]
        scaler = ScalerState.fit(
            [read_spectrogram(settings.spectrogram, item, self.cache) for item in sample]
        )
        vector_pipeline = None
        if settings.feature_set_names:
            features, vectors = FittedFeatures.fit_extract(settings.feature_spec, train, self.cache)
            vector_pipeline = ClipPipeline(features=features, scaler=ScalerState.fit(vectors))
        return WindowPipeline(
            extractor=settings.spectrogram,
            shape=settings.window_shape,
            scaler=scaler,
            vector_pipeline=vector_pipeline,
        )

    def _create_batch_source(self, pipeline: WindowPipeline, train: Corpus) -> BatchSource:
        """Return class-balanced batches of windows and their soft labels.

        With `--examples all`, an example is a window. Otherwise it is a clip, and each draw takes a
        random window of the clip or of one of its augmented copies.
        """
        item_choices: list[list[int]]
        start_frames: list[int] | None = None
        if self.settings.examples == "all":
            all_windows = list(pipeline.iterate_windows(train, self.cache))
            item_choices = [[window.item_index] for window in all_windows]
            start_frames = [window.start_frame for window in all_windows]
        else:
            indices_by_name: dict[str, list[int]] = {}
            for item_index, name in enumerate(train.names):
                indices_by_name.setdefault(name, []).append(item_index)
            item_choices = list(indices_by_name.values())
        first_items = np.array([item_indices[0] for item_indices in item_choices])
        soft_labels = get_soft_labels(train)[first_items].astype(np.float32)
        sampler = BalancedBatchSampler(
            train.get_ordered_labels(ClassScores).indices[first_items],
            parse_class_ratio(self.settings.balance, train.labels.targets),
            self.settings.batch,
        )

        def sample_window(example: int, rng: np.random.Generator) -> Window:
            """Return the window of one draw of the example with this index."""
            item_index = item_choices[example][rng.integers(len(item_choices[example]))]
            if start_frames is not None:
                return Window(item_index, start_frames[example])
            frame_count = pipeline.count_frames(train.items[item_index], self.cache)
            return Window(item_index, pipeline.shape.sample_start(frame_count, rng))

        def generate_epoch(rng: np.random.Generator) -> Iterator[Batch]:
            """Yield the batches of one epoch."""
            for examples in sampler.sample_epoch(rng):
                windows = [sample_window(example, rng) for example in examples]
                yield pipeline.transform(train, windows, self.cache), soft_labels[examples]

        return BatchSource(sampler.steps_per_epoch, generate_epoch)


def compute_cross_entropy(soft_labels: KerasObject, logits: KerasObject) -> KerasObject:
    """Return the cross-entropy loss of each row of `logits`."""
    from avec_compare.features.backend import ops

    return ops.categorical_crossentropy(soft_labels, logits, from_logits=True)


def _get_inference_batch_size(pipeline: WindowPipeline) -> int:
    """Return the number of windows that are predicted together."""
    return max(SEGMENTS_PER_INFERENCE_BATCH // pipeline.shape.segment_count, 1)


def _compute_keras_logits(
    network: Network, pipeline: WindowPipeline, corpus: Corpus, cache: FeatureCache
) -> Array:
    """Return each clip's mean log probabilities by the Keras `network`, shape (clips, classes)."""

    def predict_windows(windows: list[Window]) -> Array:
        """Return the windows' logits, from a batch padded to the one size that is compiled."""
        padding = [windows[0]] * (_get_inference_batch_size(pipeline) - len(windows))
        logits = network.predict_on_batch(pipeline.transform(corpus, windows + padding, cache))
        return np.asarray(logits[: len(windows)])

    return _average_windows(predict_windows, pipeline, corpus, cache)


def _average_windows(
    predict_windows: Callable[[list[Window]], Array],
    pipeline: WindowPipeline,
    corpus: Corpus,
    cache: FeatureCache,
) -> Array:
    """Return each clip's mean over its windows of the log softmax of `predict_windows`."""
    item_indices: list[int] = []
    log_probabilities = []
    all_windows = pipeline.iterate_windows(corpus, cache)
    for windows in batched(all_windows, _get_inference_batch_size(pipeline), strict=False):
        item_indices += [window.item_index for window in windows]
        log_probabilities.append(log_softmax(predict_windows(list(windows))))
    sums = np.zeros((len(corpus.items), log_probabilities[0].shape[1]))
    np.add.at(sums, item_indices, np.concatenate(log_probabilities))
    return sums / np.bincount(item_indices)[:, None]
