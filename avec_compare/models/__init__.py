"""The registry of models. A new model is one file and one line in `MODELS`."""

from collections.abc import Mapping, Sequence
from typing import cast

from avec_compare.corpus.corpus import Corpus
from avec_compare.features.cache import FeatureCache
from avec_compare.features.encoders.reference import (
    ENCODER_PREFIX,
    EncoderReference,
    read_encoder_references,
)
from avec_compare.io.arrays import Arrays
from avec_compare.models import format1
from avec_compare.models.base import Model, Predictor
from avec_compare.models.clips.cnn_features import CnnFeatures
from avec_compare.models.clips.cnn_rnn import CnnRnn
from avec_compare.models.clips.regressors import ClipRidge, ClipSvr
from avec_compare.models.clips.resnet import Resnet
from avec_compare.models.clips.svm import BoawSvm, CompareSvm
from avec_compare.models.clips.whisper import WhisperRidge
from avec_compare.models.contours.baseline_lstm import BaselineLstm
from avec_compare.models.contours.cnn import Cnn
from avec_compare.models.contours.lstm import Blstm, Lstm
from avec_compare.models.contours.ridge import ContourRidge
from avec_compare.models.contours.svr import BoawSvr
from avec_compare.support.messages import InputError, format_list

__all__ = [
    "MODELS",
    "Model",
    "Predictor",
    "create_model",
    "get_default_model_name",
    "load_predictor",
]

MODELS: dict[str, dict[str, type[Model]]] = {
    "classes": {
        "whisper": WhisperRidge,
        "compare-svm": CompareSvm,
        "boaw-svm": BoawSvm,
        "cnn-rnn": CnnRnn,
        "resnet": Resnet,
        "cnn-features": CnnFeatures,
    },
    "values": {
        "ridge": ClipRidge,
        "svr": ClipSvr,
    },
    "contours": {
        "cnn": Cnn,
        "blstm": Blstm,
        "lstm": Lstm,
        "baseline-lstm": BaselineLstm,
        "boaw-svr": BoawSvr,
        "ridge": ContourRidge,
    },
}
"""The model classes by prediction type and name. The first of each type is its default."""


def get_default_model_name(prediction_type: str) -> str:
    """Return the name of the default model for `classes`, `values` or `contours`."""
    return next(iter(MODELS[prediction_type]))


def create_model(
    name: str, settings: Mapping[str, object], corpus: Corpus, cache: FeatureCache
) -> Model:
    """Return the untrained model `name`, with `settings` validated and resolved for `corpus`."""
    model_type = _get_model_type(corpus.kind.type_name, name)
    model = model_type(model_type.settings_type.from_values(settings, name), cache)
    model = model.resolve_defaults(corpus)
    model.check_augmentation()
    return model


def load_predictor(
    prediction_type: str, name: str, settings: Mapping[str, object], arrays: Arrays
) -> Predictor:
    """Return the predictor of the model `name` from a run's stored `settings` and `arrays`."""
    model_type = _get_model_type(prediction_type, name)
    features = cast(Sequence[str], settings.get("features", ()))
    references = read_encoder_references(arrays) or _read_legacy_references(features, arrays)
    if encoder_names := {reference.name for reference in references}:
        # A bare name such as `encoder` is a directory only where the run was trained.
        features = [
            ENCODER_PREFIX + feature if feature in encoder_names else feature
            for feature in features
        ]
        settings = {**settings, "features": features}
    validated = model_type.settings_type.from_values(settings, name).with_encoders(references)
    return model_type.load_predictor(
        format1.upgrade_settings(validated), format1.upgrade_arrays(arrays)
    )


def _read_legacy_references(features: Sequence[str], arrays: Arrays) -> list[EncoderReference]:
    """Return the encoder references of a run that stores only each name and weight digest."""
    return [
        EncoderReference(name=name.removeprefix(ENCODER_PREFIX), digest=arrays[key].item())
        for index, name in enumerate(features)
        if (key := f"features/{index}/weights") in arrays
    ]


def _get_model_type(prediction_type: str, name: str) -> type[Model]:
    """Return the registered model class, or raise an `InputError` that lists the choices."""
    model_types = MODELS[prediction_type]
    if name not in model_types:
        raise InputError(
            f"There is no model {name!r} for {prediction_type}. Choose from "
            f"{format_list(model_types)}."
        )
    return model_types[name]
