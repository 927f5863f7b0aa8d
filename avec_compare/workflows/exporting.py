"""Extracting features without training, and exporting them as CSV, ARFF or Parquet."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from avec_compare.corpus import splits
from avec_compare.corpus.corpus import Corpus
from avec_compare.corpus.protocol import prepare_corpus
from avec_compare.features.base import STEP_SECONDS, FeatureConfig
from avec_compare.features.cache import FeatureCache
from avec_compare.features.smile.config import DEFAULT_SET_NAMES
from avec_compare.features.union import FeatureUnion, concatenate_columns
from avec_compare.io import arff
from avec_compare.io.outputs import OutputFile
from avec_compare.io.tables import format_csv
from avec_compare.kinds import ClassScores
from avec_compare.support.messages import InputError

if TYPE_CHECKING:
    import pandas as pd

EXPORT_SUFFIXES = (".csv", ".arff", ".parquet")
_MAX_BATCH_CELLS = 5_000_000


def fill_cache(
    corpus: Corpus, names: Sequence[str] = (), *, jobs: int | None = None
) -> FeatureUnion:
    """Cache the feature sets `names`, or the default one, for `corpus`, and return those sets."""
    instance = corpus.kind.instance_type
    feature_union = FeatureUnion(
        names or [DEFAULT_SET_NAMES[instance]], instance, FeatureConfig(), FeatureCache(jobs)
    )
    feature_union.prepare(corpus)
    return feature_union


def feature_table(
    corpus: Corpus, names: str | Sequence[str] = (), *, jobs: int | None = None
) -> pd.DataFrame:
    """Return the features, with one row for each clip or for each 100 ms of each recording.

    The index is `name`, and for recordings `time` too. Codebooks come from the training partition.

    Args:
        corpus: From `load_corpus`.
        names: The feature sets; by default `compare` for clips and `egemaps` for recordings.
        jobs: The processes that extract features; by default, one for each core.
    """
    import pandas as pd

    feature_union = fill_cache(corpus, [names] if isinstance(names, str) else names, jobs=jobs)
    prepared_corpus = prepare_corpus(corpus, allow_overlap=True, jobs=jobs)
    train = splits.sort_by_content(prepared_corpus).part("train")
    matrices_by_set = feature_union.transform_per_set(corpus, feature_union.fit(train))
    feature_union.cache.warnings.log_warnings()
    matrices = concatenate_columns(matrices_by_set)
    row_counts = [len(matrix) for matrix in matrices]
    index_levels = [pd.Index(np.repeat(corpus.names, row_counts), name="name")]
    if corpus.kind.instance_type == "recording":
        times = np.concatenate([np.arange(row_count) * STEP_SECONDS for row_count in row_counts])
        index_levels.append(pd.Index(times.round(6), name="time"))
    values = np.concatenate(matrices, dtype=np.float32)
    table = pd.DataFrame(
        values, columns=feature_union.get_column_names(matrices_by_set), copy=False
    )
    return table.set_index(index_levels)


def check_export_suffix(path: Path) -> None:
    """Raise `InputError` unless the suffix of `path` is that of an export format."""
    if path.suffix.lower() not in EXPORT_SUFFIXES:
        raise InputError(f"{path}: the file name must end in {', '.join(EXPORT_SUFFIXES)}.")


def write_features(table: pd.DataFrame, corpus: Corpus, output: OutputFile) -> None:
    """Write a table from `feature_table` atomically, in the format of the output's suffix."""
    check_export_suffix(output.path)
    suffix = output.path.suffix.lower()
    with output.write_atomically() as staging_path:
        if suffix == ".parquet":
            table.reset_index().to_parquet(staging_path, index=False, use_dictionary=["name"])
            return
        names = table.index.get_level_values("name").tolist()
        values = table.reset_index().drop(columns="name")
        with staging_path.open("w", encoding="utf-8", newline="\n") as file:
            if suffix == ".csv":
                file.writelines(_format_csv_lines(names, values))
            else:
                file.writelines(_format_arff_lines(names, values, corpus))


def _format_csv_lines(names: Sequence[str], values: pd.DataFrame) -> Iterator[str]:
    """Yield a CSV header, then each row of `values` preceded by its entry in `names`."""
    yield format_csv([["name", *values.columns]])
    quoted_names = {name: format_csv([[name]]).removesuffix("\n") for name in set(names)}
    for name, row in zip(names, _format_rows(values), strict=True):
        yield f"{quoted_names[name]},{row}\n"


def _format_arff_lines(names: Sequence[str], values: pd.DataFrame, corpus: Corpus) -> Iterator[str]:
    """Yield an ARFF header and rows. With classes, each row ends in its label, or in `?`."""
    attributes = [arff.Attribute("name", "string")]
    attributes += [arff.Attribute(column, "numeric") for column in values.columns]
    suffix_by_name = dict.fromkeys(names, "")
    if not corpus.kind.has_dimensions:
        attributes.append(arff.Attribute("class", arff.format_nominal_type(corpus.labels.targets)))
        suffix_by_name = dict.fromkeys(names, ",?")
        for name, label in cast(ClassScores, corpus.labels).labels.items():
            suffix_by_name[name] = f",{arff.format_token(label)}"
    yield arff.format_header(corpus.manifest.name, attributes)
    quoted_names = {name: arff.quote_text(name) for name in set(names)}
    for name, row in zip(names, _format_rows(values), strict=True):
        yield f"{quoted_names[name]},{row}{suffix_by_name[name]}\n"


def _format_rows(values: pd.DataFrame) -> Iterator[str]:
    """Yield each row as comma-separated numbers at full precision, ten times as fast as pandas."""
    import pyarrow
    import pyarrow.csv

    table = pyarrow.Table.from_pandas(values, preserve_index=False)
    for batch in table.to_batches(max(_MAX_BATCH_CELLS // table.num_columns, 1)):
        buffer = io.BytesIO()
        pyarrow.csv.write_csv(batch, buffer, pyarrow.csv.WriteOptions(include_header=False))
        yield from buffer.getvalue().decode().splitlines()
