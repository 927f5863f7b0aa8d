"""Reading the values of clips on dimensions such as arousal."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from avec_compare.corpus.manifest import Manifest
from avec_compare.corpus.ratings import Ratings
from avec_compare.corpus.rows import InstanceRows, ParsedLabels
from avec_compare.io.arrays import Array
from avec_compare.kinds import ClipValues, Predictions
from avec_compare.support.messages import InputError

DIMENSIONS = ("arousal", "valence", "liking", "dominance", "activation")
"""The standard dimensions, in the order of the columns of a table without a header."""

UNNAMED_DIMENSION = "value"
"""The dimension of a table that gives it no name."""

type RatingArrays = tuple[Array, Array, Array]
"""For each rating: its index in the flattened labels, its rater's index, and its value."""


def read_values(rows: InstanceRows, options: Manifest) -> ParsedLabels:
    """Read the value columns of `rows.schema`. A clip without any value has no label."""
    columns_by_dimension = rows.schema.columns_by_dimension
    dimensions = tuple(columns_by_dimension)
    rating_arrays = []
    for dimension_index, (dimension, columns) in enumerate(columns_by_dimension.items()):
        allows_gaps = rows.schema.label_role == "gold" or dimension not in DIMENSIONS
        for position, column in enumerate(columns):
            values = rows.table.parse_numbers(column.index, allow_missing=allows_gaps)
            row_mask = ~np.isnan(values)
            cell_indices = rows.instance_indices[row_mask] * len(dimensions) + dimension_index
            rater_indices = rows.rater_indices[row_mask] * len(columns) + position
            rating_arrays.append((cell_indices, rater_indices, values[row_mask]))
    shape = len(rows.names), len(dimensions)
    template = ClipValues(tuple(rows.names), dimensions, np.empty(shape))
    labels, ratings = average_ratings(template, rating_arrays, options)
    rated_names = compress(labels.names, np.isfinite(labels.values).sum(axis=1).tolist())
    return ParsedLabels(labels.select(rated_names), ratings=ratings)


def average_ratings(
    template: Predictions, rating_arrays: Sequence[RatingArrays], options: Manifest
) -> tuple[Predictions, tuple[Ratings, ...]]:
    """Return the mean ratings shaped as `template`, and the single ratings if any cell has two."""
    if options.combine == "majority" and not options.votes:
        raise InputError("--combine majority is for classes. Ratings take mean or ewe.")
    cell_indices, rater_indices, values = map(np.concatenate, zip(*rating_arrays, strict=True))
    ratings = Ratings(
        template, cell_indices, rater_indices, values, is_weighted=options.combine == "ewe"
    )
    has_several_raters = np.bincount(cell_indices, minlength=1).max() > 1
    return ratings.combine_raters(), (ratings,) if has_several_raters else ()
