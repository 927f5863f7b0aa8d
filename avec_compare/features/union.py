"""Turning the values of `--features` into feature sets, and concatenating their columns."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from avec_compare.corpus.corpus import Corpus
from avec_compare.features.base import FeatureConfig, FeatureSet, resize_rows
from avec_compare.features.cache import FeatureCache
from avec_compare.features.encoders.reference import ENCODER_PREFIX
from avec_compare.features.encoders.sets import is_implicit_encoder_name
from avec_compare.features.registry import FEATURE_SETS
from avec_compare.io.arrays import Array, Arrays, add_key_prefix, extract_by_key_prefix
from avec_compare.support.messages import InputError


class ParsedFeatureName(NamedTuple):
    """A parsed value of `--features`."""

    type_name: str
    """`FeatureSet.name`, such as `boaw`."""
    source: str
    feature_set_class: type[FeatureSet]


def parse_feature_name(name: str, instance: str) -> ParsedFeatureName:
    """Return the registered feature set that a value of `--features` selects, and its source.

    `instance` is `clip` or `recording`. A directory or a hub name selects an encoder only if no
    feature set has that name. Raises `InputError` for an unknown name.
    """
    candidates = [candidate for candidate in FEATURE_SETS if candidate.instance == instance]
    for candidate in candidates:
        if (source := candidate.parse_source(name)) is not None:
            return ParsedFeatureName(candidate.name, source, candidate)
    if name and is_implicit_encoder_name(name):
        return parse_feature_name(ENCODER_PREFIX + name, instance)
    choices = "; ".join(candidate.syntax or candidate.name for candidate in candidates)
    raise InputError(f"Unknown features {name!r}. --features accepts: {choices}.")


def requires_audio(names: Sequence[str], instance: str) -> bool:
    """Return whether any of these values of `--features` is computed from audio."""
    return any(
        parse_feature_name(name, instance).feature_set_class.requires == "audio" for name in names
    )


class FeatureUnion:
    """The feature sets that `names` select, with their columns concatenated in that order."""

    def __init__(
        self, names: Sequence[str], instance: str, config: FeatureConfig, cache: FeatureCache
    ) -> None:
        self.names = names
        self.cache = cache
        parsed_names = [parse_feature_name(name, instance) for name in names]
        self.feature_sets = [
            parsed.feature_set_class(parsed.source, config, cache) for parsed in parsed_names
        ]

    @property
    def needs_audio(self) -> bool:
        return any(feature_set.requires == "audio" for feature_set in self.feature_sets)

    def prepare(self, corpus: Corpus) -> None:
        """Fill the feature cache for all items of `corpus`."""
        for feature_set in self.feature_sets:
            feature_set.prepare(corpus)

    def compute_fingerprint(self, corpus: Corpus) -> dict[str, str]:
        """Return a digest of each input other than audio, such as a table or an encoder."""
        digests: dict[str, str] = {}
        for feature_set in self.feature_sets:
            digests |= feature_set.compute_fingerprint(corpus)
        return digests

    def fit(self, train: Corpus) -> Arrays:
        """Fit each feature set, and return their states under the prefixes `features/INDEX`."""
        state: Arrays = {}
        for index, feature_set in enumerate(self.feature_sets):
            state |= add_key_prefix(f"features/{index}", feature_set.fit(train))
        return state

    def transform_per_set(self, corpus: Corpus, state: Arrays) -> list[list[Array]]:
        """Return the feature matrices, indexed `[set][item]`, given the `state` from `fit`."""
        return [
            feature_set.transform(corpus, extract_by_key_prefix(f"features/{index}", state))
            for index, feature_set in enumerate(self.feature_sets)
        ]

    def transform(self, corpus: Corpus, state: Arrays) -> list[Array]:
        """Return each item's features from all sets, shape (1 or step_count, feature_count)."""
        return concatenate_columns(self.transform_per_set(corpus, state))

    def get_column_names(self, matrices_by_set: Sequence[Sequence[Array]]) -> list[str]:
        """Return the column names of these matrices, indexed `[set][item]`, once concatenated.

        Unnamed columns are `NAME[INDEX]`. With several sets, each name has the prefix `NAME.`.
        """
        column_names: list[str] = []
        for name, feature_set, matrices in zip(
            self.names, self.feature_sets, matrices_by_set, strict=True
        ):
            set_columns = feature_set.get_column_names()
            if not set_columns:
                set_columns = [f"{name}[{index}]" for index in range(matrices[0].shape[1])]
            prefix = f"{name}." if len(self.feature_sets) > 1 else ""
            column_names += [prefix + column for column in set_columns]
        return column_names


def concatenate_columns(matrices_by_set: Sequence[Sequence[Array]]) -> list[Array]:
    """Concatenate, for each item, the columns of its matrices, which are indexed `[set][item]`.

    A matrix with fewer rows than the others is padded with its last row.
    """
    if len(matrices_by_set) == 1:
        return list(matrices_by_set[0])
    concatenated = []
    for matrices in zip(*matrices_by_set, strict=True):
        row_count = max(map(len, matrices))
        concatenated.append(np.hstack([resize_rows(matrix, row_count) for matrix in matrices]))
    return concatenated
