"""From an estimator's outputs to class probabilities, or to values in the labels' units."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np

from avec_compare.corpus.corpus import Corpus
from avec_compare.evaluation.calibration import fit_inverse_temperature, log_softmax
from avec_compare.evaluation.metrics import ClassMetric, ValueMetric
from avec_compare.evaluation.scaling import compute_variance_scale
from avec_compare.io.arrays import Array, Arrays
from avec_compare.kinds import ClassScores, ClipValues, Predictions
from avec_compare.models.clips.balancing import parse_class_ratio
from avec_compare.models.clips.labels import get_soft_labels
from avec_compare.models.scaling import ScalerState


@dataclass(frozen=True, eq=False, kw_only=True)
class Calibration(ABC):
    """Statistics of the training labels, and a factor on the outputs from held-out clips."""

    targets: tuple[str, ...]
    """The classes or dimensions, one for each output."""
    output_scale: Array
    """The factor on the outputs: an inverse temperature, or one factor for each dimension."""

    @abstractmethod
    def encode_labels(self, corpus: Corpus) -> Array:
        """Return the `y` that an estimator learns for `corpus`, shape (items, targets)."""

    @abstractmethod
    def fit_scale(self, outputs: Array, validation: Corpus) -> Self:
        """Return a copy whose `output_scale` suits the held-out `outputs` for `validation`."""

    @abstractmethod
    def to_predictions(self, outputs: Array, names: tuple[str, ...]) -> Predictions:
        """Return predictions for the clips `names` from `outputs` (clip_count, target_count)."""

    @abstractmethod
    def convert_weights(self, weights: Array) -> tuple[list[str], Array]:
        """Return the predictable targets, and their columns of `weights` as they are reported."""

    @abstractmethod
    def to_arrays(self) -> Arrays:
        """Return the state under the keys that a run stores."""

    @classmethod
    @abstractmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """Return the calibration that `to_arrays` stored."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassCalibration(Calibration):
    """Temperature scaling and class priors."""

    class_mask: Array
    """Which classes have training clips. The others get the probability 0."""
    log_priors: Array

    @classmethod
    def from_corpus(cls, train: Corpus, balance: str) -> Self:
        """Return a calibration of temperature 1, with the priors that suit the corpus's metric.

        Balancing removes the class frequencies from the logits. The priors restore them to the
        power that the metric rewards: 0 for UAR, and 1 for accuracy.
        """
        counts = get_soft_labels(train).sum(axis=0)
        ratio = parse_class_ratio(balance, train.labels.targets)
        removed = np.ones(len(counts)) if ratio is None else np.where(counts > 0, counts / ratio, 1)
        return cls(
            targets=train.labels.targets,
            output_scale=np.array(1),
            class_mask=counts > 0,
            log_priors=cast(ClassMetric, train.metric).prior_exponent * np.log(removed),
        )

    def encode_labels(self, corpus: Corpus) -> Array:
        return get_soft_labels(corpus)

    def fit_scale(self, outputs: Array, validation: Corpus) -> Self:
        """Return a copy that makes the logits `outputs` log probabilities under equal priors."""
        gold = validation.get_ordered_labels(ClassScores).indices
        if not (row_mask := self.class_mask[gold]).any():
            return replace(self, output_scale=np.array(1))
        masked_class_indices = np.cumsum(self.class_mask) - 1
        inverse_temperature = fit_inverse_temperature(
            outputs[row_mask][:, self.class_mask], masked_class_indices[gold[row_mask]]
        )
        return replace(self, output_scale=np.array(inverse_temperature))

    def to_predictions(self, outputs: Array, names: tuple[str, ...]) -> ClassScores:
        logits = outputs * self.output_scale + self.log_priors
        probabilities = np.exp(log_softmax(np.where(self.class_mask, logits, -np.inf)))
        return ClassScores(names, self.targets, probabilities)

    def convert_weights(self, weights: Array) -> tuple[list[str], Array]:
        return np.array(self.targets)[self.class_mask].tolist(), weights[:, self.class_mask]

    def to_arrays(self) -> Arrays:
        return {
            "classes": np.array(self.targets),
            "seen": self.class_mask,
            "log_priors": self.log_priors,
            "inverse_temperature": self.output_scale,
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(
            targets=tuple(arrays["classes"].tolist()),
            output_scale=arrays["inverse_temperature"],
            class_mask=arrays["seen"],
            log_priors=arrays["log_priors"],
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class ValueCalibration(Calibration):
    """Variance matching of standardized outputs, and the way back to the labels' units."""

    label_scaler: ScalerState

    @classmethod
    def from_corpus(cls, train: Corpus, dimensions: tuple[str, ...]) -> Self:
        """Return a calibration of scale 1, with the mean and deviation of the rated labels."""
        columns = get_label_values(train, dimensions).T
        scalers = [ScalerState.fit([column[np.isfinite(column), None]]) for column in columns]
        label_scaler = ScalerState(
            np.concatenate([scaler.mean for scaler in scalers]),
            np.concatenate([scaler.scale for scaler in scalers]),
        )
        return cls(
            targets=dimensions, output_scale=np.ones(len(dimensions)), label_scaler=label_scaler
        )

    def encode_labels(self, corpus: Corpus) -> Array:
        values = get_label_values(corpus, self.targets)
        return np.asarray((values - self.label_scaler.mean) / self.label_scaler.scale)

    def fit_scale(self, outputs: Array, validation: Corpus) -> Self:
        """Return a copy that gives `outputs` the labels' variance, if the metric rewards that."""
        scales = np.ones(len(self.targets))
        if cast(ValueMetric, validation.metric).match_variance:
            gold = get_label_values(validation, self.targets)
            label_stds = np.nanstd(gold, axis=0) / self.label_scaler.scale
            rated_outputs = np.where(np.isnan(gold), np.nan, outputs)
            output_stds = np.nanstd(rated_outputs, axis=0, dtype=np.float64)
            for target in np.flatnonzero(label_stds > 0):
                label_std = float(label_stds[target])
                scales[target] = compute_variance_scale(
                    label_std, float(output_stds[target]), min_std=1e-6 * label_std, fallback=1
                )
        return replace(self, output_scale=scales)

    def to_predictions(self, outputs: Array, names: tuple[str, ...]) -> ClipValues:
        values = outputs * self.output_scale * self.label_scaler.scale + self.label_scaler.mean
        return ClipValues(names, self.targets, values)

    def convert_weights(self, weights: Array) -> tuple[list[str], Array]:
        return list(self.targets), weights * self.output_scale * self.label_scaler.scale

    def to_arrays(self) -> Arrays:
        arrays = {"dimensions": np.array(self.targets), "gain": self.output_scale}
        return arrays | self.label_scaler.to_arrays("scaling")

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(
            targets=tuple(arrays["dimensions"].tolist()),
            output_scale=arrays["gain"],
            label_scaler=ScalerState.from_arrays(arrays, "scaling"),
        )


def get_label_values(corpus: Corpus, dimensions: tuple[str, ...]) -> Array:
    """Return the items' gold values, NaN where unrated, shape (item_count, len(dimensions))."""
    return corpus.get_ordered_labels(ClipValues).with_targets(dimensions).values
