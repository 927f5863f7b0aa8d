"""The settings that all models share, and the field types that several models use.

The fields of a `Settings` class are flat, because they are the options of `train` and the keys of
`run.json`. The layers below a model get only their own part: `FeatureSpec`, `AugmentationConfig`
or `TrainingConfig`. Settings know neither the corpus nor the cache.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Literal, Self, TypeVar

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    PrivateAttr,
    ValidationError,
    WrapValidator,
    model_validator,
)

from avec_compare.features.base import FeatureConfig
from avec_compare.features.encoders.reference import EncoderReference
from avec_compare.features.registry import get_setting_readers
from avec_compare.features.union import parse_feature_name, requires_audio
from avec_compare.io.validation import StrictModel


def _validate_bool_or_auto(value: object, validate: Callable[[object], object]) -> object:
    """Return the validated `value`, with one error message in place of one for each union arm."""
    try:
        return validate(value)
    except ValidationError:
        raise ValueError("should be true, false or auto") from None


def _wrap_in_sequence(value: object) -> object:
    """Return a list or tuple as it is, None as an empty list, and a scalar as a list of one."""
    if isinstance(value, list | tuple):
        return value
    return [] if value is None else [value]


# Not a `type` statement: its JSON schema, from which options are built, would be a reference.
T = TypeVar("T")
Repeatable = Annotated[tuple[T, ...], BeforeValidator(_wrap_in_sequence)]
"""A setting with any number of values, which also accepts a single value."""

Features = Annotated[
    Repeatable[str], Field(description="Input feature set; repeat to concatenate several.")
]
Layers = Annotated[
    Repeatable[PositiveInt], Field(description="Encoder layer to use; repeat for several.")
]
Pooling = Annotated[
    Literal["mean", "mean+std"],
    Field(description="Statistics that pool the encoder's frames into one vector per clip."),
]
Precision = Annotated[
    Literal["int8", "float32"], Field(description="Numeric precision of the encoder.")
]
CValues = Annotated[
    Repeatable[PositiveFloat],
    Field(min_length=1, description="Candidate value of C; repeat for several."),
]
Dimension = Annotated[
    str, Field(description="Dimension to predict, such as arousal or valence, or all.")
]
Adapt = Annotated[
    bool | Literal["auto"],
    WrapValidator(_validate_bool_or_auto),
    Field(
        description="Standardise each speaker, or else each partition, by its unlabelled audio, "
        "including test audio. `--adapt auto` does so if it significantly improves the "
        "cross-validation score."
    ),
]
Speeds = Annotated[
    Repeatable[Annotated[float, Field(ge=0.5, le=2)]],
    Field(description="Add a copy of the training audio at this speed factor."),
]
Effects = Annotated[
    Repeatable[Literal["noise", "gain", "tempo"]],
    Field(description="Add a copy of the training audio with this random effect."),
]


@dataclass(frozen=True)
class FeatureSpec:
    """The feature sets that a model reads, and their configuration."""

    names: tuple[str, ...]
    instance_type: str
    """`clip` or `recording`."""
    config: FeatureConfig

    @property
    def needs_audio(self) -> bool:
        return requires_audio(self.names, self.instance_type)

    @property
    def table_names(self) -> list[str]:
        """The feature sets that are read from tables, and not computed from audio."""
        return [name for name in self.names if not requires_audio([name], self.instance_type)]


@dataclass(frozen=True)
class AugmentationConfig:
    """The augmented copies of the training audio: one for each speed factor and each effect."""

    speeds: tuple[float, ...] = ()
    effects: tuple[str, ...] = ()

    @property
    def is_enabled(self) -> bool:
        return bool(self.speeds or self.effects)


class Settings(StrictModel):
    """A model's options. Field defaults are those of the recipe `fast`."""

    PAPER_DEFAULTS: ClassVar[Mapping[str, object]] = {}
    """The defaults that differ under the recipe `paper`."""
    INSTANCE_TYPE: ClassVar[str] = "clip"

    recipe: Literal["fast", "paper"] = "fast"
    """`paper` trains as published; `fast` uses this toolkit's defaults."""
    seed: Annotated[NonNegativeInt, Field(lt=2**31)] = 0
    """Seed of all random number generators."""
    ensemble: PositiveInt = 1
    """Number of models to average, trained with consecutive seeds."""

    _encoders: Mapping[str, EncoderReference] = PrivateAttr(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _apply_recipe(cls, values: dict[str, object]) -> dict[str, object]:
        """Return `values` with the defaults of the recipe `paper`, if that is selected."""
        if values.get("recipe") == "paper":
            return {**cls.get_paper_defaults(values), **values}
        return values

    @model_validator(mode="after")
    def _check_feature_fields(self) -> Self:
        """Reject an empty `features`, and a non-default field that no selected set reads."""
        feature_types = self.feature_types
        fields = type(self).model_fields
        if "features" in fields and not feature_types:
            raise ValueError("features needs at least one value")
        types_by_field = get_setting_readers()
        for name, value in self:
            required_types = types_by_field.get(name, set())
            is_unread = bool(required_types) and feature_types.isdisjoint(required_types)
            if is_unread and value != fields[name].default:
                raise ValueError(
                    f"{name} applies only to {' and '.join(sorted(required_types))} features"
                )
        return self

    @classmethod
    def get_paper_defaults(cls, values: Mapping[str, object]) -> Mapping[str, object]:
        """Return the defaults of the recipe `paper`, which may depend on the explicit `values`."""
        return cls.PAPER_DEFAULTS

    def copy_with(self, **values: object) -> Self:
        """Return a copy with these field values, which are not validated."""
        return self.model_copy(update=values)

    def with_encoders(self, references: Iterable[EncoderReference]) -> Self:
        """Return a copy whose feature sets read these encoders, and resolve no name again."""
        settings = self.model_copy()
        settings._encoders = {reference.name: reference for reference in references}
        return settings

    def get_non_default_values(self) -> dict[str, object]:
        """Return the fields that differ from the recipe's defaults, and `recipe` unless `fast`."""
        defaults = type(self).model_validate({"recipe": self.recipe}).model_dump()
        defaults["recipe"] = "fast"
        return {name: value for name, value in self.model_dump().items() if value != defaults[name]}

    @property
    def feature_set_names(self) -> tuple[str, ...]:
        return ()

    @property
    def feature_types(self) -> set[str]:
        """The types of the selected feature sets, such as `smile` and `encoder`."""
        return {
            parse_feature_name(name, self.INSTANCE_TYPE).type_name
            for name in self.feature_set_names
        }

    @property
    def feature_config(self) -> FeatureConfig:
        return FeatureConfig(seed=self.seed, encoders=self._encoders)

    @property
    def feature_spec(self) -> FeatureSpec:
        return FeatureSpec(self.feature_set_names, self.INSTANCE_TYPE, self.feature_config)

    @property
    def augmentation(self) -> AugmentationConfig:
        return AugmentationConfig()

    @property
    def dimension(self) -> str | None:
        """The value of `--dim`, or None for a model of classes."""
        return None


# A model's settings are composed of the classes below. Fields are listed from the last base class
# to the first, and their order is part of a run's name.


class DimensionSettings(Settings):
    """The field of every model that predicts values."""

    dim: Dimension = "all"

    @property
    def dimension(self) -> str:
        return self.dim


class ClipFeatureSettings(Settings):
    """The fields that select one feature vector for each clip."""

    features: Features = ("compare",)
    layer: Layers = ()
    pooling: Pooling = "mean"
    precision: Precision = "int8"

    @property
    def feature_set_names(self) -> tuple[str, ...]:
        return self.features

    @property
    def feature_config(self) -> FeatureConfig:
        return replace(
            super().feature_config,
            layer=self.layer or None,
            pooling=self.pooling,
            precision=self.precision,
        )


class AugmentationSettings(Settings):
    """The fields that add augmented copies of the training clips."""

    speed: Speeds = ()
    augment: Effects = ()

    @property
    def augmentation(self) -> AugmentationConfig:
        return AugmentationConfig(self.speed, self.augment)
