"""openSMILE's extractor, its feature sets and streaming."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import opensmile
import pytest

import avec_compare as ac
from avec_compare.features.base import FeatureConfig, compute_step_statistics
from avec_compare.features.cache import FeatureCache
from avec_compare.features.smile.config import CONFIG_PATHS
from avec_compare.features.smile.extractor import SmileExtractor
from avec_compare.features.smile.live import stream_features
from avec_compare.features.smile.sets import DescriptorStatistics
from avec_compare.io.audio import read_audio, to_pcm

TONE = (0.5 * np.sin(2 * np.pi * 500 * np.arange(32_000) / 16_000)).astype(np.float32)


@pytest.mark.slow
@pytest.mark.parametrize("set_name", [name for name in CONFIG_PATHS if name != "mfcc"])
def test_extractor_equals_the_opensmile_wrapper_at_each_level(atypical, set_name):
    waveforms = [read_audio(atypical.root / "wav" / f"train_000{n}.wav")[0] for n in (1, 2)]
    waveforms[1] = waveforms[1][:-1000]
    extractor = SmileExtractor.from_all_levels(set_name)
    results = extractor.extract(waveforms)
    for level in extractor.levels:
        with warnings.catch_warnings(action="ignore"):
            wrapper = opensmile.Smile(
                opensmile.FeatureSet(CONFIG_PATHS[set_name].removesuffix(".conf")), level
            )
        for arrays, waveform in zip(results, waveforms, strict=True):
            np.testing.assert_array_equal(arrays[level], wrapper.process_signal(waveform, 16_000))
        assert extractor.get_column_names(level) == wrapper.feature_names


def test_extractor_rejects_truncated_output(monkeypatch):
    fromfile = np.fromfile
    monkeypatch.setattr(np, "fromfile", lambda *args, **kwargs: fromfile(*args, **kwargs)[:-30])
    with pytest.raises(OSError, match="could not write all"):
        SmileExtractor("egemaps", ("lld",)).extract([TONE])


def test_extractor_works_with_a_non_ascii_temporary_directory(monkeypatch):
    Path("Zoë").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(Path("Zoë").resolve()))
    assert SmileExtractor("egemaps", ("func",)).extract([TONE])[0]["func"].shape == (1, 88)


def test_streaming_raises_the_error_of_its_input():
    def generate_pcm():
        yield to_pcm(TONE).tobytes()
        raise OSError("unplugged")

    with pytest.raises(OSError, match="unplugged"):
        list(
            stream_features(
                DescriptorStatistics("egemaps", FeatureConfig(), FeatureCache(1)), generate_pcm()
            )
        )


def test_streaming_accepts_chunks_that_split_a_sample():
    feature_set = DescriptorStatistics("mfcc", FeatureConfig(), FeatureCache(1))
    pcm = to_pcm(TONE).tobytes()
    expected = np.concatenate(list(stream_features(feature_set, [pcm])))
    actual = np.concatenate(
        list(stream_features(feature_set, [pcm[:1], pcm[1:20_001], pcm[20_001:]]))
    )
    np.testing.assert_array_equal(actual, expected)


def test_step_statistics_are_mean_and_deviation_and_repeat_for_empty_steps():
    statistics = compute_step_statistics(np.array([0, 0, 2]), np.array([[1.0], [3.0], [7.0]]))
    assert statistics.tolist() == [[2, 1], [2, 1], [7, 0]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "feature_count"),
    [("egemaps", 46), ("mfcc", 78), ("egemaps-functionals", 88), ("boaw", 100)],
)
def test_recording_features_have_one_row_for_each_100_ms(ces, name, feature_count):
    corpus = ces.corpus.take(ces.corpus.part("train").items[:2])
    features = ac.feature_table(corpus, [name], jobs=1).loc["Train_DE_01"]
    assert features.shape == (len(corpus.labels.recordings["Train_DE_01"].times), feature_count)
    assert np.isfinite(features.to_numpy()).all()
