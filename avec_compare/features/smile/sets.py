"""Feature sets from openSMILE: functionals of clips, and statistics along recordings."""

import numpy as np

from avec_compare.corpus.corpus import Corpus
from avec_compare.features.base import (
    STEP_SECONDS,
    STEPS_PER_SECOND,
    FeatureSet,
    compute_step_statistics,
    resize_rows,
)
from avec_compare.features.smile.config import CONFIG_PATHS, resolve_set_name
from avec_compare.features.smile.extractor import LLD_RATE, SmileExtractor
from avec_compare.io.arrays import Array, Arrays
from avec_compare.support.messages import InputError

LLDS_PER_STEP = round(LLD_RATE * STEP_SECONDS)

_SET_SYNTAX = f"an openSMILE SET ({', '.join(CONFIG_PATHS)})"
_FUNCTIONALS_SUFFIX = "-functionals"


class Functionals(FeatureSet):
    """An openSMILE set's functionals over the whole clip."""

    name = "smile"
    syntax = _SET_SYNTAX

    @classmethod
    def parse_source(cls, feature_name: str) -> str | None:
        return _parse_functionals_name(feature_name, suffix="")

    @property
    def extractor(self) -> SmileExtractor:
        return SmileExtractor.from_all_levels(self.source)

    def prepare(self, corpus: Corpus) -> None:
        self.cache.prepare_clip_rows(self.extractor, corpus.items, "func")

    def transform(self, corpus: Corpus, state: Arrays) -> list[Array]:
        return self.cache.load_clip_rows(self.extractor, corpus.items, "func")

    def get_column_names(self) -> list[str]:
        return self.extractor.get_column_names("func")


class ExplicitFunctionals(Functionals):
    """`Functionals` selected as `SET-functionals`, which `boaw-svm` does not replace by bags."""

    name = "functionals"
    syntax = f"SET{_FUNCTIONALS_SUFFIX}"

    @classmethod
    def parse_source(cls, feature_name: str) -> str | None:
        return _parse_functionals_name(feature_name, _FUNCTIONALS_SUFFIX)


class DescriptorStatistics(FeatureSet):
    """The mean and standard deviation of each LLD in each step of a recording."""

    name = "smile"
    syntax = _SET_SYNTAX
    instance = "recording"

    LOOKAHEAD_SECONDS = 0.6
    """Seconds after its time that a row depends on: the step, a frame and the pitch tracker."""

    @classmethod
    def parse_source(cls, feature_name: str) -> str | None:
        return resolve_set_name(feature_name)

    @property
    def extractor(self) -> SmileExtractor:
        return SmileExtractor(self.source, ("lld",))

    def prepare(self, corpus: Corpus) -> None:
        self.cache.prepare_frames(self.extractor, corpus.items)

    def transform(self, corpus: Corpus, state: Arrays) -> list[Array]:
        return [
            self.summarize_steps(self.cache.load_frames(self.extractor, item, "lld", LLD_RATE))
            for item in corpus.items
        ]

    @staticmethod
    def summarize_steps(llds: Array) -> Array:
        """Return the means and deviations of LLD frames, shape (step_count, 2 * lld_count)."""
        return compute_step_statistics(np.arange(len(llds)) // LLDS_PER_STEP, llds)

    def get_column_names(self) -> list[str]:
        lld_names = self.extractor.get_column_names("lld")
        return [f"{name}_{statistic}" for statistic in ("mean", "std") for name in lld_names]


class SlidingFunctionals(FeatureSet):
    """An openSMILE set's functionals over a window centered on each step of a recording."""

    name = "functionals"
    syntax = f"SET{_FUNCTIONALS_SUFFIX}"
    instance = "recording"
    settings = ("window",)

    @classmethod
    def parse_source(cls, feature_name: str) -> str | None:
        return _parse_functionals_name(feature_name, _FUNCTIONALS_SUFFIX)

    @property
    def extractor(self) -> SmileExtractor:
        return SmileExtractor(self.source, ("func",), self.config.window or 2.0)

    def prepare(self, corpus: Corpus) -> None:
        self.cache.prepare_frames(self.extractor, corpus.items)

    def transform(self, corpus: Corpus, state: Arrays) -> list[Array]:
        durations = self.cache.audio_index.get_durations(corpus.items)
        matrices = []
        for item, duration in zip(corpus.items, durations, strict=True):
            frames = self.cache.load_frames(self.extractor, item, "func", STEPS_PER_SECOND)
            matrices.append(resize_rows(frames, max(round(duration * STEPS_PER_SECOND), 1)))
        return matrices

    def get_column_names(self) -> list[str]:
        return self.extractor.get_column_names("func")


def _parse_functionals_name(feature_name: str, suffix: str) -> str | None:
    """Return the openSMILE set that precedes `suffix`, or None. The set must have functionals."""
    if not feature_name.lower().endswith(suffix):
        return None
    set_name = resolve_set_name(feature_name.lower().removesuffix(suffix))
    if set_name == "mfcc":
        raise InputError(
            f"--features {feature_name}: mfcc has no functionals. Use boaw:mfcc or another set."
        )
    return set_name
