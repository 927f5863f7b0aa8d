"""Parsing `--features`, and adding a feature set with one class and one registry entry."""

from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np
import pytest
from assertions import raises_input_error

import avec_compare as ac
from avec_compare.features.base import FeatureConfig, FeatureSet
from avec_compare.features.cache import FeatureCache
from avec_compare.features.registry import FEATURE_SETS, get_setting_readers
from avec_compare.features.union import FeatureUnion, parse_feature_name, requires_audio


@dataclass(frozen=True)
class BandEnergyExtractor:
    display_name = "band energies"
    key = "band-energies 1"
    uses_threads = True

    def extract(self, waveforms):
        powers = (np.abs(np.fft.rfft(waveform)) ** 2 / len(waveform) for waveform in waveforms)
        energies = ([band.mean() for band in np.array_split(power, 8)] for power in powers)
        return [{"energies": np.log(np.array([row], np.float32) + 1e-9)} for row in energies]


class BandEnergies(FeatureSet):
    """A feature set that requires audio, and learns state from the training data."""

    name = "bands"

    def prepare(self, corpus):
        self.cache.prepare_clip_rows(BandEnergyExtractor(), corpus.items, "energies")

    def fit(self, train):
        rows = self.cache.load_clip_rows(BandEnergyExtractor(), train.items, "energies")
        return {"median": np.median(rows, axis=0)}

    def transform(self, corpus, state):
        rows = self.cache.load_clip_rows(BandEnergyExtractor(), corpus.items, "energies")
        return [row - state["median"] for row in rows]


class TextLength(FeatureSet):
    """A feature set that requires a column."""

    name = "length"
    requires = "column"

    def transform(self, corpus, state):
        return [np.array([[len(cell)]], np.float32) for cell in self.read_column(corpus)]


@pytest.fixture
def register_new_sets():
    FEATURE_SETS.extend([BandEnergies, TextLength])
    yield
    del FEATURE_SETS[-2:]


@pytest.mark.parametrize("instance", ["clip", "recording"])
@pytest.mark.parametrize(
    ("name", "type_name", "source"),
    [
        ("ComParE_2016", "smile", "compare"),
        ("eGeMAPS-functionals", "functionals", "egemaps"),
        ("BoAW:MFCC", "boaw", "mfcc"),
        ("whisper-tiny", "encoder", "whisper-tiny"),
        ("lab/encoder", "encoder", "lab/encoder"),
        ("whisper:egemaps", "encoder", "egemaps"),
        ("whisper:a.csv", "encoder", "a.csv"),
        ("whisper-tiny.CSV", "file", "whisper-tiny.CSV"),
        ("lab/a.parquet", "file", "lab/a.parquet"),
        ("package:a.csv", "package", "a.csv"),
    ],
)
def test_feature_name_is_parsed_into_type_and_source(instance, name, type_name, source):
    parsed = parse_feature_name(name, instance)
    assert (parsed.type_name, parsed.source) == (type_name, source)
    assert parsed.feature_set_class.instance == instance
    assert requires_audio([name], instance) == (type_name not in ("file", "package"))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("mfcc", "mfcc has no functionals"),
        ("mfcc-functionals", "mfcc has no functionals"),
        ("boaw:lab/encoder", "SET is one of compare"),
        ("package:", "Unknown features 'package:'.*package:NAME"),
        ("whisper:", "Unknown features"),
        ("", "Unknown features"),
    ],
)
def test_invalid_feature_name_is_rejected(name, message):
    with raises_input_error(message):
        parse_feature_name(name, "clip")


@pytest.mark.usefixtures("register_new_sets")
@pytest.mark.parametrize(
    ("name", "type_name"), [("egemaps", "smile"), ("bands", "bands"), ("other", "encoder")]
)
def test_directory_is_an_encoder_unless_a_feature_set_has_its_name(name, type_name):
    Path(name).mkdir()
    assert parse_feature_name(name, "clip").type_name == type_name


def test_declared_settings_are_exactly_the_configurable_fields():
    readers = get_setting_readers()
    assert set(readers) == {field.name for field in fields(FeatureConfig)} - {"seed", "encoders"}
    assert readers["window"] == {"boaw", "functionals"}


@pytest.mark.slow
@pytest.mark.usefixtures("register_new_sets")
def test_new_audio_feature_set_works_in_train_fuse_and_predict(cli, refused, atypical):
    options = "atypical", "--data", atypical.root, "--jobs", 1, "--features"
    assert "bands" in refused("train", *options, "unknown")
    cli("train", *options, "bands", "--model", "compare-svm", "--out", "svm")
    cli("train", *options, "bands", "--model", "whisper", "--out", "logistic")
    cli("fuse", "svm", "logistic", "--out", "fused")
    for directory in ("svm", "fused"):
        expected = ac.load_run(directory).predictions["test"].select(["test_0001.wav"])
        actual = ac.predict(directory, atypical.root / "wav/test_0001.wav", jobs=1)
        np.testing.assert_allclose(actual.values, expected.values, atol=1e-5)
    assert len(set(ac.load_run("svm").predictions["test"].labels.values())) > 1


@pytest.mark.slow
@pytest.mark.usefixtures("register_new_sets")
def test_new_feature_sets_are_concatenated_and_cross_validated(clips):
    corpus = ac.load_corpus(clips)
    features = ["bands", "length:sex"]
    assert ac.feature_table(corpus, features, jobs=1).shape == (80, 9)
    run = ac.train(corpus, "compare-svm", features=features, cv=3, jobs=1)
    assert {name for part in run.predictions.values() for name in part.names} == set(corpus.names)
    with raises_input_error("length:sex"):
        ac.predict(run.directory, corpus.items[0].audio, jobs=1)


@pytest.mark.slow
@pytest.mark.usefixtures("register_new_sets")
def test_column_feature_set_is_fingerprinted_by_its_cells_and_needs_the_column(clips):
    corpus = ac.load_corpus(clips)
    feature_union = FeatureUnion(["length:sex"], "clip", FeatureConfig(), FeatureCache(1))
    assert not feature_union.needs_audio
    edited = corpus.take(replace(item, columns={"sex": "x"}) for item in corpus.items)
    assert feature_union.compute_fingerprint(edited) != feature_union.compute_fingerprint(corpus)
    with raises_input_error("no column 'age'"):
        ac.train(corpus, "compare-svm", features="length:age", jobs=1)
