"""The settings of every contour model."""

from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from avec_compare.features.base import FeatureConfig
from avec_compare.models.settings import DimensionSettings, Features, Layers, Precision


class ContourSettings(DimensionSettings):
    """The settings of every `ContourModel`."""

    INSTANCE_TYPE = "recording"

    features: Features = ("egemaps",)
    layer: Layers = ()
    precision: Precision = "int8"
    delay: Annotated[float, Field(ge=0, le=60)] | None = None
    """Seconds by which the labels lag the audio; if unset, it is selected on devel, or as published
    with --recipe paper."""
    normalise: Literal["unseen", "corpus", "culture", "recording", "none"] = "unseen"
    """Standardise features by the training data (`corpus`), but a culture or corpus that it lacks
    by its own audio (`unseen`); or every `culture` or `recording` by its own."""
    turn_mark: bool = True
    """Add an input that is 1 while the subject speaks."""
    mute_partner: bool | None = None
    """Set the features to their mean outside the subject's turns; by default, if they are all LLDs
    or an encoder's frames."""
    scale_targets: bool = True
    """Train on standardised labels."""
    postprocess: bool = False
    """Smooth, centre and scale the contours, with parameters selected on devel."""
    words: PositiveInt | None = None
    """Codebook size of a bag of audio words."""
    window: PositiveFloat | None = None
    """Seconds around each step that bags (4; boaw-svr 6) or functionals (2) are taken over."""

    @property
    def feature_set_names(self) -> tuple[str, ...]:
        return self.features

    @property
    def feature_config(self) -> FeatureConfig:
        return replace(
            super().feature_config,
            words=self.words,
            window=self.window,
            layer=self.layer or None,
            precision=self.precision,
        )

    @property
    def mutes_partner(self) -> bool:
        """`mute_partner`, resolved. Windowed or visual features are informative outside turns."""
        if self.mute_partner is not None:
            return self.mute_partner
        return self.feature_types <= {"smile", "encoder"}

    def get_fixed_delay(self, dimension: str, *, looks_ahead: bool) -> float | None:
        """Return the explicit or published delay in seconds, or None if it is to be selected.

        The paper delays only models whose output `looks_ahead` to later inputs.
        """
        if self.delay is not None or self.recipe != "paper":
            return self.delay
        if not looks_ahead:
            return 0
        return 4.0 if dimension == "arousal" else 2.8
