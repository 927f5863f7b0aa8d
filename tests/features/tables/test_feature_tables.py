"""Features from another tool's file, and from a package's tables."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from assertions import raises_input_error

from avec_compare.corpus.corpus import Corpus, Item
from avec_compare.features.base import FeatureConfig
from avec_compare.features.cache import FeatureCache
from avec_compare.features.tables.leakage import find_label_columns
from avec_compare.features.union import FeatureUnion
from avec_compare.kinds import ClassScores, ClipValues
from avec_compare.kinds.contours import Contour, Contours

NAMES = [f"{n:03}.wav" for n in range(40)]
VALUES = np.random.default_rng(0).normal(size=(40, 3)).astype(np.float32)
TABLE = pd.DataFrame(VALUES, columns=["a", "b", "c"], index=pd.Index(NAMES, name="file"))
CLASSES = ClassScores.from_labels({n: "xyz"[i % 3] for i, n in enumerate(NAMES)}, "xyz")
CONTOURS = Contours(
    dict.fromkeys("AB", Contour(np.arange(30) / 10, np.ones((30, 1)))), ("arousal",)
)


def read_features(name, labels=CLASSES, **roles):
    """Return all feature rows and their column names, fitted on the first 75 % of the items."""
    manifest = SimpleNamespace(root=Path.cwd(), time_unit=1)
    corpus = Corpus(manifest, tuple(map(Item, labels.names)), labels, roles=roles)
    cache = FeatureCache(1)
    feature_union = FeatureUnion([name], labels.instance_type, FeatureConfig(), cache)
    assert not feature_union.needs_audio
    feature_union.prepare(corpus)
    train = corpus.take(corpus.items[: len(corpus.items) * 3 // 4])
    matrices_by_set = feature_union.transform_per_set(corpus, feature_union.fit(train))
    cache.warnings.log_warnings()
    return np.concatenate(matrices_by_set[0]), feature_union.get_column_names(matrices_by_set)


def create_span_table():
    bounds = {"start": pd.Timedelta(0), "end": pd.Timedelta(2.5, "s")}
    table = TABLE.reset_index().assign(file=[f"/data/{name}" for name in NAMES], **bounds)
    return table.set_index(["file", "start", "end"])


WRITER_BY_FILE_NAME = {
    "shuffled.csv": lambda path: TABLE[::-1].to_csv(path),
    "german.csv": lambda path: TABLE.to_csv(path, sep=";", decimal=","),
    "headerless.tsv": lambda path: TABLE.to_csv(path, sep="\t", header=False),
    "index.csv": lambda path: TABLE.rename_axis(None).to_csv(path),
    "row_index.csv": lambda path: TABLE.reset_index().to_csv(path),
    "numbered.csv": lambda path: TABLE.set_axis(range(3), axis=1).rename_axis(None).to_csv(path),
    "unlabelled.csv": lambda path: pd.DataFrame(TABLE.reset_index().to_numpy()).to_csv(path),
    "stems.csv": lambda path: TABLE.rename(lambda name: name[:3]).to_csv(path),
    "spans.csv": lambda path: create_span_table().to_csv(path),
    "plain.parquet": TABLE.to_parquet,
    "index.parquet": TABLE.rename_axis(None).to_parquet,
    "spans.parquet": lambda path: create_span_table().to_parquet(path),
    "lists.parquet": pd.DataFrame({"name": NAMES, "vector": list(VALUES)}).to_parquet,
}


@pytest.mark.parametrize("name", WRITER_BY_FILE_NAME)
def test_all_table_formats_give_the_same_features(name, caplog):
    WRITER_BY_FILE_NAME[name](name)
    np.testing.assert_array_equal(read_features(name)[0], VALUES)
    assert not caplog.text


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_label_and_speaker_columns_are_excluded(suffix, caplog):
    codes = np.arange(40) % 3
    non_feature_columns = {
        "label": codes,
        "code": 7 - codes,
        "who": np.arange(40) // 5,
        "speaker_id": 1,
    }
    getattr(TABLE.assign(**non_feature_columns, sex="f", none=np.nan), f"to_{suffix}")(
        f"t.{suffix}"
    )
    assert read_features(f"t.{suffix}", speaker="who")[1] == ["a", "b", "c"]
    assert all(column_name in caplog.text for column_name in (*non_feature_columns, "sex", "none"))


CODES = np.arange(40) % 6
"""Six original classes, which `CLASSES` merges into three."""


@pytest.mark.parametrize(
    "columns",
    [
        {"finer": np.array([3, 0, 5, 1, 4, 2])[CODES]},
        {"coarser": (CODES % 3 == 1) * 2.5},
        {"gaps": np.where(np.arange(40) % 7, CODES % 3, np.nan)},
        {f"is_{code}": (code == CODES).astype(int) for code in range(6)},
    ],
)
def test_any_coding_of_the_classes_is_excluded(columns):
    TABLE.assign(**columns).to_csv("t.csv")
    assert read_features("t.csv")[1] == [*"abc"]


def test_monotonic_functions_of_a_rating_are_excluded():
    ratings = np.random.default_rng(1).uniform(size=40)
    TABLE.assign(log=np.log(ratings), binned=(ratings * 3).astype(int)).to_csv("t.csv")
    assert read_features("t.csv", ClipValues(tuple(NAMES), ("arousal",), ratings[:, None]))[1] == [
        *"abc"
    ]


def test_informative_discrete_and_sparse_features_are_kept():
    generator = np.random.default_rng(2)
    counts = pd.DataFrame(generator.poisson(0.3, (40, 500)), TABLE.index).add_prefix("word")
    counts["separating"] = CODES % 3 + generator.uniform(0, 0.5, 40)
    counts.to_csv("t.csv")
    assert read_features("t.csv")[1] == list(counts)


def test_speaker_attributes_are_kept_when_each_speaker_has_one_class():
    items = tuple(Item(name, speaker=f"s{code}") for name, code in zip(NAMES, CODES, strict=True))
    ages = np.array([31.0, 44, 27, 58, 35, 62])[CODES, None]
    assert not find_label_columns(Corpus(None, items, CLASSES), ages).any()


def test_codings_that_differ_between_pooled_corpora_are_found():
    items = tuple(Item(name, domain="ab"[index // 20]) for index, name in enumerate(NAMES))
    codes = (CODES + np.arange(40) // 20) % 3
    assert find_label_columns(Corpus(None, items, CLASSES), codes[:, None]).all()


def test_numeric_headers_are_kept_with_numeric_classes():
    TABLE.set_axis(range(3), axis=1).to_csv("t.csv")
    classes = ClassScores(CLASSES.names, ("-1", "0", "2"), CLASSES.indices)
    np.testing.assert_array_equal(read_features("t.csv", classes)[0], VALUES)


def test_saved_pandas_indices_are_excluded():
    TABLE.assign(**{"Unnamed: 0.1": range(40), "level_0": range(40)}).to_csv("t.csv")
    assert read_features("t.csv")[1] == [*"abc"]


def test_file_name_affects_neither_features_nor_fingerprint():
    corpus = Corpus(None, (), CLASSES)
    fingerprints = []
    for name in ("t.csv", "gold_true.csv"):
        TABLE.to_csv(name, header=False)
        np.testing.assert_array_equal(read_features(name)[0], VALUES)
        fingerprints.append(
            FeatureUnion([name], "clip", FeatureConfig(), FeatureCache(1)).compute_fingerprint(
                corpus
            )
        )
    assert fingerprints[0] == fingerprints[1]
    (TABLE + 1).to_csv("t.csv")
    changed_fingerprint = FeatureUnion(
        ["t.csv"], "clip", FeatureConfig(), FeatureCache(1)
    ).compute_fingerprint(corpus)
    assert changed_fingerprint.keys().isdisjoint(fingerprints[0])


def test_rating_columns_are_excluded():
    ratings = np.random.default_rng(1).uniform(size=(40, 2))
    TABLE.assign(Arousal=VALUES[:, 0], v=ratings[:, 1] * 6 + 1).to_csv("t.csv")
    assert read_features("t.csv", ClipValues(tuple(NAMES), ("arousal", "valence"), ratings))[1] == [
        *"abc"
    ]


def test_missing_values_are_imputed_by_the_training_mean_with_a_warning(caplog):
    table = TABLE.copy()
    table.iloc[[0, 35], 1] = np.nan
    table.iloc[36:, 1] = 1000
    table.to_csv("t.csv")
    assert read_features("t.csv")[0][[0, 35], 1] == pytest.approx(VALUES[1:30, 1].mean())
    assert "000.wav, 035.wav: missing values in t.csv" in caplog.text


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE[1:], "no row for 000.wav"),
        (pd.concat([TABLE, TABLE[:1]]), "more than one row for 000.wav"),
        (TABLE.rename_axis("take"), "must be called file"),
        (TABLE.assign(a=1e300), "infinite"),
        (TABLE.assign(a=[1] * 39 + ["high"]), "line 41.*'high'"),
        (TABLE.assign(a=["980"] * 39 + ["1,520"]), "line 41.*'1,520'.*thousands"),
        (TABLE[[]].assign(label=1), "none of label"),
    ],
)
def test_invalid_table_is_rejected(table, message):
    table.to_csv("t.csv")
    with raises_input_error(message):
        read_features("t.csv")


def test_missing_table_is_not_looked_up_on_the_hub():
    with raises_input_error("no such file"):
        read_features("features/mine.csv")


def write_recordings_table(times, column_name="time"):
    rows = [(name, t, t * sign) for name, sign in (("B", -1), ("A", 1)) for t in times]
    pd.DataFrame(rows[::-1], columns=["name", column_name, "x"]).to_csv("t.csv", index=False)


def test_recording_rows_are_aligned_by_time():
    times = np.arange(30) / 10
    write_recordings_table(times)
    np.testing.assert_allclose(
        read_features("t.csv", CONTOURS)[0][:, 0], np.r_[times, -times], atol=1e-6
    )
    write_recordings_table(np.arange(150) / 50, "start")
    rows, column_names = read_features("t.csv", CONTOURS)
    assert column_names == ["x_mean", "x_std"]
    np.testing.assert_allclose(rows[:30, 0], times + 0.04, atol=1e-6)


@pytest.mark.parametrize(
    ("times", "column_name", "message"),
    [
        (range(0, 3000, 100), "time", "in seconds"),
        ([0, 0], "time", "two rows"),
        ([0], "at", "time"),
    ],
)
def test_invalid_recording_times_are_rejected(times, column_name, message):
    write_recordings_table(times, column_name)
    with raises_input_error(message):
        read_features("t.csv", CONTOURS)


def test_package_directory_with_several_sets_is_ambiguous():
    Path("tables").mkdir()
    for name in ("big", "small"):
        TABLE[:30].to_csv(f"tables/task.{name}.train.csv")
        TABLE[30:].to_csv(f"tables/task.{name}.test.csv")
    np.testing.assert_array_equal(read_features("package:big")[0], VALUES)
    with raises_input_error("package:big, --features package:small"):
        read_features("package:tables")
    TABLE[29:].to_csv("tables/task.big.test.csv")
    with raises_input_error(r"more than one table has 029\.wav"):
        read_features("package:big")
