"""Training a contour model: its pipeline, delays, estimator and postprocessing."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self, cast

import numpy as np

from avec_compare.corpus.corpus import Corpus
from avec_compare.evaluation import postprocessing
from avec_compare.evaluation.metrics import ValueMetric
from avec_compare.evaluation.scaling import compute_variance_scale
from avec_compare.features.base import STEP_SECONDS
from avec_compare.io.arrays import Array, Arrays, extract_by_key_prefix
from avec_compare.kinds import Contours
from avec_compare.models.base import Model, compute_signed_score, resolve_dimensions
from avec_compare.models.contours import delay
from avec_compare.models.contours.estimator import FitResult, SequenceData, SequenceEstimator
from avec_compare.models.contours.head import ContourHead, TargetTransform
from avec_compare.models.contours.pipeline import ContourPipeline
from avec_compare.models.contours.predictor import ContourPredictor
from avec_compare.models.contours.settings import ContourSettings
from avec_compare.models.contours.time_grid import LabelGrid, create_step_contour, resample_to_steps
from avec_compare.models.scaling import ScalerState
from avec_compare.models.settings import Settings
from avec_compare.support.messages import InputError, log

MAX_LABEL_OVERHANG_SECONDS = 10
"""How far a training recording's labels may outlast its features."""


@dataclass(frozen=True, eq=False)
class PartitionInputs:
    """A partition, with the estimator's inputs for each recording."""

    corpus: Corpus
    inputs: list[Array]

    def get_groups(self) -> list[str]:
        """Return each recording's speaker group, or its index if the speaker is unknown."""
        return [
            item.group if item.speaker else str(index)
            for index, item in enumerate(self.corpus.items)
        ]

    def create_contours(self, dimension: str, values: Sequence[Array]) -> Contours:
        """Return predictions of `dimension` from each recording's 1-D `values` at its steps."""
        contours = zip(self.corpus.names, map(create_step_contour, values), strict=True)
        return Contours(dict(contours), (dimension,))

    def resample_labels(self, dimension: str, extra_steps: int) -> list[Array]:
        """Return each recording's labels at its steps and `extra_steps` more, shape (steps, 1)."""
        contours = (
            self.corpus.get_ordered_labels(Contours).with_targets([dimension]).recordings.values()
        )
        return [
            resample_to_steps(contour, len(inputs) + extra_steps)
            for contour, inputs in zip(contours, self.inputs, strict=True)
        ]


class ContourModel(Model):
    """The base of all contour models. A subclass names its `SequenceEstimator`."""

    predictor_type: ClassVar[type[ContourPredictor]] = ContourPredictor

    settings: ContourSettings

    @staticmethod
    @abstractmethod
    def create_estimator(settings: Settings) -> SequenceEstimator:
        """Return the estimator for `settings`, which are of the class's `settings_type`."""

    @classmethod
    def load_predictor(cls, settings: Settings, arrays: Arrays) -> ContourPredictor:
        estimator = cls.create_estimator(settings)
        pipeline = ContourPipeline.from_arrays(cast(ContourSettings, settings), estimator, arrays)
        heads = {
            name: ContourHead.from_arrays(
                extract_by_key_prefix(name, arrays), estimator, pipeline.lookahead
            )
            for name in arrays["dimensions"].tolist()
        }
        return cls.predictor_type(
            settings=settings,
            pipeline=pipeline,
            heads=heads,
            label_grid=LabelGrid.from_arrays(arrays),
        )

    def resolve_defaults(self, corpus: Corpus) -> Self:
        """Return the model without `turn_mark` if `corpus` has no turns; check `dim`."""
        resolve_dimensions(corpus, self.settings.dim)
        if self.settings.turn_mark and all(item.turns is None for item in corpus.items):
            log.warning(
                "The corpus has no turns, so the input has no mark of when the subject speaks."
            )
            return self.with_settings(turn_mark=False)
        return self

    def fit(self, train: Corpus, devel: Corpus) -> ContourPredictor:
        estimator = self.create_estimator(self.settings)
        pipeline = ContourPipeline.fit(self.settings, estimator, train, self.cache)
        train_inputs = self._compute_inputs(pipeline, train)
        devel_inputs = self._compute_inputs(pipeline, devel)
        _check_label_durations(train_inputs)
        predicted = resolve_dimensions(train, self.settings.dim)
        fitted = train.labels.targets if estimator.is_multi_target else predicted
        scalers = {name: self._fit_label_scaler(train, name) for name in fitted}
        fixed_lags = self._get_fixed_lags(estimator, fitted)
        unfixed = [name for name in fitted if name not in fixed_lags]
        lags = fixed_lags | _select_lags(estimator, unfixed, train_inputs, devel_inputs)
        transforms = {
            name: TargetTransform(
                scaler=scalers[name],
                lag=max(lags[name], pipeline.lookahead),
                lookahead=pipeline.lookahead,
            )
            for name in fitted
        }

        heads: dict[str, ContourHead] = {}
        notes: dict[str, dict[str, object]] = {}
        for group in [fitted] if estimator.is_multi_target else [(name,) for name in fitted]:
            group_transforms = {name: transforms[name] for name in group}
            results = self._fit_estimator(estimator, group_transforms, train_inputs, devel_inputs)
            for output_index, (name, result) in enumerate(zip(group, results, strict=True)):
                if name not in predicted:
                    continue
                head = ContourHead(
                    regressor=result.regressor,
                    output_index=output_index,
                    target_transform=transforms[name],
                )
                if self.settings.postprocess:
                    head = self._fit_postprocessing(head, name, devel_inputs)
                heads[name] = head
                for key, value in result.notes.items():
                    notes.setdefault(key, {})[name] = value
                if name in unfixed:
                    notes.setdefault("delay", {})[name] = round(
                        transforms[name].lag * STEP_SECONDS, 6
                    )
        return self.predictor_type(
            settings=self.settings,
            notes={"inputs": train_inputs.inputs[0].shape[1], **notes},
            pipeline=pipeline,
            heads=heads,
            label_grid=LabelGrid.from_contours(
                train.get_ordered_labels(Contours).recordings.values()
            ),
        )

    def _refit_regressors(self, predictor: ContourPredictor, corpus: Corpus) -> ContourPredictor:
        """Return `predictor` with regressors from `corpus`, by an estimator that needs no devel."""
        inputs = self._compute_inputs(predictor.pipeline, corpus)
        heads = {}
        for name, head in predictor.heads.items():
            (result,) = self._fit_estimator(
                predictor.pipeline.estimator, {name: head.target_transform}, inputs, inputs
            )
            heads[name] = replace(head, regressor=result.regressor)
        return replace(predictor, heads=heads)

    def _compute_inputs(self, pipeline: ContourPipeline, corpus: Corpus) -> PartitionInputs:
        """Return the inputs of `corpus` from `pipeline`, adapted to that corpus."""
        inputs = pipeline.adapt(corpus, self.cache).compute_inputs(corpus, self.cache)
        return PartitionInputs(corpus, inputs)

    def _fit_label_scaler(self, train: Corpus, dimension: str) -> ScalerState:
        """Return the scalar mean and deviation of a dimension; 0 and 1 without `scale_targets`."""
        values = train.get_ordered_labels(Contours).with_targets([dimension]).values
        if np.isnan(values).all():
            raise InputError(f"No training recording has a value of {dimension}.")
        if not self.settings.scale_targets:
            return ScalerState(np.array(0), np.array(1))
        scaler = ScalerState.fit([values[~np.isnan(values), None]])
        return ScalerState(scaler.mean[0], scaler.scale[0])

    def _get_fixed_lags(
        self, estimator: SequenceEstimator, dimensions: Sequence[str]
    ) -> dict[str, int]:
        """Return the lag, in steps, of those `dimensions` whose delay the settings fix."""
        lags = {}
        for name in dimensions:
            seconds = self.settings.get_fixed_delay(name, looks_ahead=estimator.looks_ahead)
            if seconds is not None:
                lags[name] = round(seconds / STEP_SECONDS)
        return lags

    def _fit_estimator(
        self,
        estimator: SequenceEstimator,
        transforms: Mapping[str, TargetTransform],
        train: PartitionInputs,
        devel: PartitionInputs,
    ) -> list[FitResult]:
        """Fit `estimator` on the dimensions that are the keys of `transforms`, all together."""
        targets_by_dimension = []
        for name, transform in transforms.items():
            targets = list(map(transform.transform, train.resample_labels(name, transform.lag)))
            if all(np.isnan(recording_targets).all() for recording_targets in targets):
                raise InputError(
                    f"A delay of {transform.lag * STEP_SECONDS:g} s leaves no labels to learn from."
                )
            targets_by_dimension.append(targets)

        def score_devel(outputs: list[Array]) -> list[float]:
            """Return each dimension's devel score, from each devel recording's outputs."""
            scores = []
            for column, (name, transform) in enumerate(transforms.items()):
                values = [transform.inverse_transform(matrix[:, column]) for matrix in outputs]
                scores.append(devel.corpus.score_predictions(devel.create_contours(name, values)))
            return scores

        dimensions = tuple(transforms)
        data = SequenceData(
            dimensions=dimensions,
            inputs=train.inputs,
            targets=[
                np.hstack(columns, dtype=np.float32)
                for columns in zip(*targets_by_dimension, strict=True)
            ],
            groups=train.get_groups(),
            devel_inputs=devel.inputs,
            score_devel=score_devel,
            metric=cast(ValueMetric, devel.corpus.metric),
            checkpoint_path=self.get_checkpoint_path(train.corpus, devel.corpus, dimensions),
        )
        return estimator.fit(data)

    def _fit_postprocessing(
        self, head: ContourHead, dimension: str, devel: PartitionInputs
    ) -> ContourHead:
        """Return `head` with the smoothing, scale and offset that score best on `devel`."""
        outputs = head.create_function(self.cache.directory)(devel.inputs)
        values = list(map(head.target_transform.inverse_transform, outputs))
        predictions = devel.create_contours(dimension, values)
        gold = (
            devel.corpus.get_ordered_labels(Contours)
            .with_targets([dimension])
            .reindex_like(predictions)
        )
        gold_values = [contour.values[:, 0] for contour in gold.recordings.values()]
        metric = cast(ValueMetric, devel.corpus.metric)
        return replace(
            head, postprocessing=postprocessing.select_postprocessing(values, gold_values, metric)
        )


def _check_label_durations(train: PartitionInputs) -> None:
    """Raise an `InputError` if a recording's labels far outlast its features."""
    label_ends = train.corpus.get_ordered_labels(Contours).end_times
    for (name, label_end), inputs in zip(label_ends.items(), train.inputs, strict=True):
        if label_end > len(inputs) * STEP_SECONDS + MAX_LABEL_OVERHANG_SECONDS:
            raise InputError(
                f"The labels of {name} run to {label_end:g} s, but its input ends at "
                f"{len(inputs) * STEP_SECONDS:g} s."
            )


def _select_lags(
    estimator: SequenceEstimator,
    dimensions: Sequence[str],
    train: PartitionInputs,
    devel: PartitionInputs,
) -> dict[str, int]:
    """Return for each dimension the lag, in steps, at which a small ridge scores best on devel.

    It is reduced, possibly below 0, for an `estimator` that does not look ahead.
    """
    if not dimensions:
        return {}
    labels = [train.resample_labels(name, delay.CANDIDATE_LAGS[-1]) for name in dimensions]
    all_labels = [np.concatenate(dimension_labels) for dimension_labels in labels]
    means = np.array([np.nanmean(values) for values in all_labels])
    stds = np.array([np.nanstd(values) or 1 for values in all_labels])
    targets = [(np.hstack(columns) - means) / stds for columns in zip(*labels, strict=True)]
    devel_outputs = delay.predict_at_all_lags(train.inputs, targets, devel.inputs)

    def score_lag(lag: int, column: int) -> float:
        """Return the signed devel score of one dimension at one lag."""
        lag_index = delay.CANDIDATE_LAGS.index(lag)
        outputs = [array[:, lag_index, column].repeat(delay.LAG_STRIDE) for array in devel_outputs]
        scale = stds[column]
        if cast(ValueMetric, devel.corpus.metric).match_variance:
            scale = np.float64(compute_variance_scale(scale, np.concatenate(outputs).std()))
        values = [delay.delay_outputs(array, lag) * scale + means[column] for array in outputs]
        return compute_signed_score(devel.corpus, devel.create_contours(dimensions[column], values))

    # Half of a typical recording's labels must be left to learn from.
    max_lag = max(
        np.median(list(train.corpus.get_ordered_labels(Contours).end_times.values()))
        / STEP_SECONDS
        / 2,
        0,
    )
    candidates = [lag for lag in delay.CANDIDATE_LAGS if lag <= max_lag]
    reduction = 0 if estimator.looks_ahead else delay.CAUSAL_LAG_REDUCTION
    lags = {}
    for column, name in enumerate(dimensions):
        scores = {lag: score_lag(lag, column) for lag in candidates}
        lags[name] = max(scores, key=scores.__getitem__) - reduction
    return lags
