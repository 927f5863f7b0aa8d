"""Training any estimator on one vector for each clip: selection, calibration and adaptation."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import ClassVar, NamedTuple, cast

import numpy as np

from avec_compare.corpus.corpus import Corpus
from avec_compare.evaluation.uncertainty import estimate_difference
from avec_compare.io.arrays import Array, Arrays, extract_by_key_prefix
from avec_compare.kinds import Predictions
from avec_compare.models.base import Model, Predictor
from avec_compare.models.clips.calibration import Calibration
from avec_compare.models.clips.pipeline import ClipPipeline
from avec_compare.models.clips.predictor import UNADAPTED_PREFIX, Selection, VectorPredictor
from avec_compare.models.estimators import Estimator, HeadEstimator, Params
from avec_compare.models.feature_matrix import FeatureMatrix
from avec_compare.models.heads import Head, RegressionHead
from avec_compare.models.search import (
    DevelSplitter,
    SearchResult,
    create_c_grid,
    fit_candidates,
    search_hyperparameters,
)
from avec_compare.models.settings import (
    Adapt,
    AugmentationSettings,
    ClipFeatureSettings,
    CValues,
    Settings,
)
from avec_compare.support.messages import track_progress

TRAIN_FOLD_COUNT = 3
"""The folds of the training speakers. Devel is one more."""
MAX_CV_CLIPS = 20_000
"""With more clips in train and devel, cross-validation is slow, and devel alone is reliable."""
MAX_SVM_CV_CLIPS = 1_000
MIN_RELATIVE_GAIN = 0.01
"""The fraction of the score that `--adapt auto` must add, to outweigh its assumptions."""


class VectorSettings(AugmentationSettings, ClipFeatureSettings):
    """The settings of every `VectorModel`."""

    complexity: CValues = (1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1)
    adapt: Adapt = False

    @property
    def feature_variants(self) -> list[dict[str, object]]:
        """Alternative field values to select among, each of which changes the features."""
        return [{}]


class CandidateEvaluation(NamedTuple):
    """A candidate's calibration on its out-of-fold outputs, and the resulting predictions."""

    calibration: Calibration
    predictions: Predictions


@dataclass(frozen=True, eq=False)
class VariantSearch:
    """The hyperparameter search on one of `VectorSettings.feature_variants`."""

    variant: Mapping[str, object]
    settings: VectorSettings
    """With `variant` applied."""
    pipeline: ClipPipeline
    clip_counts: Array
    validation: Corpus
    """The clips that were scored."""
    result: SearchResult[HeadEstimator, CandidateEvaluation]

    def create_predictor(
        self, calibration: Calibration, notes: Mapping[str, object]
    ) -> VectorPredictor:
        """Return the predictor of the best candidates, as fitted on the training clips alone."""
        best_indices = self.result.best_indices
        devel_split_estimators = self.result.estimators[0]
        return VectorPredictor(
            settings=self.settings,
            notes=notes,
            pipeline=self.pipeline,
            head=_merge_heads([devel_split_estimators[index].head_ for index in best_indices]),
            calibration=calibration,
            selection=Selection(
                [self.result.param_grid[index] for index in best_indices], self.clip_counts
            ),
        )


class SelectedPredictor(NamedTuple):
    """The winner of a search, and its out-of-fold predictions."""

    predictor: VectorPredictor
    predictions: Predictions


class VectorModel(Model):
    """The base of `ClipClassifier` and `ClipRegressor`. A subclass of those names its estimator."""

    max_cv_clips: ClassVar[int] = MAX_CV_CLIPS
    """The most clips in train and devel for which candidates are cross-validated."""
    calibration_type: ClassVar[type[Calibration]]

    settings: VectorSettings

    @staticmethod
    @abstractmethod
    def create_estimator(settings: VectorSettings) -> Estimator:
        """Return an unfitted `LinearEstimator`, or any estimator that `sklearn_adapters` takes."""

    def get_param_grid(self) -> list[Params]:
        """Return the candidate hyperparameters, from the strongest penalty to the weakest."""
        return create_c_grid(self.settings.complexity)

    @classmethod
    def load_predictor(cls, settings: Settings, arrays: Arrays) -> VectorPredictor:
        settings = cast(VectorSettings, settings)
        unadapted = None
        if unadapted_arrays := extract_by_key_prefix(UNADAPTED_PREFIX, arrays):
            unadapted = cls.load_predictor(settings.copy_with(adapt=False), unadapted_arrays)
        return VectorPredictor(
            settings=settings,
            pipeline=ClipPipeline.from_arrays(
                settings.feature_spec, arrays, adapt=bool(settings.adapt)
            ),
            head=cls._create_head_estimator(settings).load_head(arrays),
            calibration=cls.calibration_type.from_arrays(arrays),
            unadapted=unadapted,
        )

    def fit(self, train: Corpus, devel: Corpus) -> VectorPredictor:
        """Return the best unadapted predictor, or the best adapted one, which contains that."""
        self._check_labels(train, devel)
        train = self.augment_corpus(train)
        adapt = self.settings.adapt
        if adapt == "auto" and not (train.speakers and devel.speakers):
            adapt = False  # a cluster of similar voices has no representative mix of emotions
        is_small = len(train.items) + len(devel.items) <= self.max_cv_clips
        prefers_folds = adapt == "auto" or (is_small and self.settings.recipe == "fast")
        use_folds = prefers_folds and train.has_speaker_groups and devel.has_speaker_groups

        unadapted = self._select(self.settings.copy_with(adapt=False), train, devel, use_folds)
        if not adapt:
            return unadapted.predictor
        settings = cast(VectorSettings, unadapted.predictor.settings).copy_with(
            adapt=True, complexity=self.settings.complexity
        )
        adapted = self._select(settings, train, devel, use_folds)
        predictor = replace(adapted.predictor, unadapted=unadapted.predictor)
        if adapt != "auto":
            return predictor
        gain, is_significant = compute_adaptation_gain(
            adapted.predictions, unadapted.predictions, train.concat_instances(devel)
        )
        if not is_significant:
            predictor = unadapted.predictor
        notes = {"adapt": "yes" if is_significant else "no", "gain from adapting": gain}
        return replace(predictor, notes={**predictor.notes, **notes})

    def refit(self, predictor: Predictor, train: Corpus, devel: Corpus) -> VectorPredictor:
        """Retrain on `train` and `devel` with the hyperparameters and output scale of `fit`."""
        corpus = self.augment_corpus(train).concat_instances(devel)
        return self._refit_on(cast(VectorPredictor, predictor), corpus)

    @classmethod
    @abstractmethod
    def _create_head_estimator(cls, settings: VectorSettings) -> HeadEstimator:
        """Return the result of `create_estimator`, in an adapter unless it has a head itself."""

    @abstractmethod
    def _configure_estimator(self, calibration: Calibration, clip_counts: Array) -> HeadEstimator:
        """Return the estimator to fit, with the parameters that depend on the training labels."""

    @abstractmethod
    def _check_labels(self, train: Corpus, devel: Corpus) -> None:
        """Raise an `InputError` if the labels do not suffice to train and select."""

    @abstractmethod
    def _create_calibration(self, train: Corpus) -> Calibration:
        """Return a calibration with the label statistics of `train`, and an output scale of 1."""

    @abstractmethod
    def _count_clips(self, y: Array) -> Array:
        """Return the number of labeled rows in `y`: a scalar, or a count for each target."""

    def _compute_scaler_weights(self, y: Array, calibration: Calibration) -> Array | None:
        """Return the weight of each row of `y` in the feature scaler, or None for equal weights."""
        return None

    @abstractmethod
    def rank_candidates(self, predictions: Sequence[Predictions], validation: Corpus) -> Array:
        """Return each candidate's preference, shape (candidate_count,) or with a target axis."""

    @abstractmethod
    def _select_best(self, searches: Sequence[VariantSearch]) -> SelectedPredictor:
        """Return the most preferred candidate of all feature variants."""

    def _select(
        self, settings: VectorSettings, train: Corpus, devel: Corpus, use_folds: bool
    ) -> SelectedPredictor:
        """Search the hyperparameters on each feature variant of `settings`, and return the best."""
        variants = settings.feature_variants
        searches = [
            self._search_variant(settings, variant, train, devel, use_folds)
            for variant in track_progress(variants, len(variants), "Choosing settings")
        ]
        return self._select_best(searches)

    def _search_variant(
        self,
        settings: VectorSettings,
        variant: Mapping[str, object],
        train: Corpus,
        devel: Corpus,
        use_folds: bool,
    ) -> VariantSearch:
        """Score each candidate on `devel`, and with `use_folds` also on folds of `train`."""
        settings = settings.copy_with(**variant)
        calibration = self._create_calibration(train)
        pipeline, data = self._fit_pipeline(settings, calibration, [train, devel])
        clip_counts = self._count_clips(data.y[: len(train.items)])
        use_folds = use_folds and len({item.group for item in train.items}) > 1
        validation = train.concat_instances(devel) if use_folds else devel
        scored_mask = self._get_scored_mask(pipeline, validation)
        if not scored_mask.all():
            validation = validation.take(compress(validation.items, scored_mask))

        def evaluate(outputs: Array, row_indices: Array) -> CandidateEvaluation:
            """Calibrate a candidate on its out-of-fold outputs, and predict the scored clips."""
            outputs = outputs[scored_mask]
            fitted = calibration.fit_scale(outputs, validation)
            return CandidateEvaluation(fitted, fitted.to_predictions(outputs, validation.names))

        def rank(evaluations: list[CandidateEvaluation]) -> Array:
            """Return the preference of each evaluated candidate."""
            predictions = [evaluation.predictions for evaluation in evaluations]
            return self.rank_candidates(predictions, validation)

        result = search_hyperparameters(
            self._configure_estimator(calibration, clip_counts),
            data,
            DevelSplitter(len(train.items), TRAIN_FOLD_COUNT if use_folds else 0),
            evaluate,
            rank,
            param_grid=self.get_param_grid(),
        )
        return VariantSearch(
            variant=variant,
            settings=settings,
            pipeline=pipeline,
            clip_counts=clip_counts,
            validation=validation,
            result=result,
        )

    def _fit_pipeline(
        self, settings: VectorSettings, calibration: Calibration, parts: Sequence[Corpus]
    ) -> tuple[ClipPipeline, FeatureMatrix]:
        """Return a pipeline fitted on `parts[0]`, and the features and labels of all `parts`."""
        labels = [calibration.encode_labels(part) for part in parts]
        return ClipPipeline.fit_transform(
            settings.feature_spec,
            parts,
            np.concatenate(labels),
            self.cache,
            scaler_weights=self._compute_scaler_weights(labels[0], calibration),
            adapt=bool(settings.adapt),
        )

    def _get_scored_mask(self, pipeline: ClipPipeline, validation: Corpus) -> Array:
        """Return which clips are scored: no augmented copy, tie or clip that is not adapted.

        The last are scored all the same if some target would otherwise have no label.
        """
        is_original = np.array(
            [
                not item.perturbation and item.name not in validation.unscored_names
                for item in validation.items
            ]
        )
        if not pipeline.is_adaptive:
            return is_original
        is_adapted = pipeline.adapt(validation, self.cache).get_adapted_mask(validation, self.cache)
        mask = is_original & is_adapted
        is_labeled = np.isfinite(validation.labels.select(validation.names).values)
        return np.asarray(mask if is_labeled[mask].any(axis=0).all() else is_original)

    def _refit_on(self, predictor: VectorPredictor, corpus: Corpus) -> VectorPredictor:
        """Return `predictor`, and any unadapted one in it, with pipeline and head from `corpus`."""
        unadapted = predictor.unadapted and self._refit_on(predictor.unadapted, corpus)
        selection = predictor.selection
        assert selection, "only the result of `fit` can be refitted"
        calibration = replace(
            self._create_calibration(corpus), output_scale=predictor.calibration.output_scale
        )
        settings = cast(VectorSettings, predictor.settings)
        pipeline, data = self._fit_pipeline(settings, calibration, [corpus])
        param_grid = [params for params in self.get_param_grid() if params in selection.best_params]
        estimator = self._configure_estimator(calibration, selection.clip_counts)
        (estimators,) = fit_candidates(estimator, data, param_grid, [np.arange(len(data.X))])
        heads = [estimators[param_grid.index(params)].head_ for params in selection.best_params]
        return replace(
            predictor,
            pipeline=pipeline,
            head=_merge_heads(heads),
            calibration=calibration,
            unadapted=unadapted,
        )


def compute_adaptation_gain(
    adapted: Predictions, unadapted: Predictions, corpus: Corpus
) -> tuple[float, bool]:
    """Return the gain in signed score, and whether it is significant and over `MIN_RELATIVE_GAIN`.

    Two thirds of the margin of a 95 % interval over speakers make a one-sided test at about 10 %.
    """
    gold = corpus.labels.select(adapted.names).with_targets(adapted.targets)
    metric = corpus.metric
    rows = []
    for after, before in zip(
        adapted.to_scoring_arrays(gold), unadapted.to_scoring_arrays(gold), strict=True
    ):
        interval = estimate_difference(
            metric, after, before, corpus.speakers, resamples=1000
        ).interval
        margin = (interval[1] - interval[0]) / 2 if interval else np.inf
        rows.append(
            [
                metric.to_signed_score(after.compute_score(metric)),
                metric.to_signed_score(before.compute_score(metric)),
                margin,
            ]
        )
    adapted_score, unadapted_score, margin = np.mean(rows, axis=0).tolist()
    gain = adapted_score - unadapted_score
    return gain, gain > max(2 / 3 * margin, MIN_RELATIVE_GAIN * abs(unadapted_score))


def _merge_heads(heads: Sequence[Head]) -> Head:
    """Return the only head, or one that predicts target `t` as the regression head `heads[t]`."""
    if len(heads) == 1:
        return heads[0]
    regression_heads = cast(Sequence[RegressionHead], heads)
    return regression_heads[0].merge_targets(regression_heads)
