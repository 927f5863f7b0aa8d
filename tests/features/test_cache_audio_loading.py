"""How the feature cache reads audio and uses the audio index."""

import shutil
import weakref
from pathlib import Path

import numpy as np
import pytest
import soundfile

from avec_compare.corpus.corpus import Item
from avec_compare.features import cache as cache_module
from avec_compare.features.cache import FeatureCache
from avec_compare.features.spectrograms import SpectrogramExtractor
from avec_compare.io import audio, index
from avec_compare.io.arrays import write_arrays
from avec_compare.io.files import hash_file, hash_values
from avec_compare.support.messages import InputError

NOISE = np.random.default_rng(0).integers(-9000, 9000, 160_000).astype(np.int16)
RAW_SPECTROGRAM = SpectrogramExtractor("raw", 0.01, 8000)


@pytest.fixture(autouse=True)
def private_cache(monkeypatch, tmp_path):
    monkeypatch.setenv(index.CACHE_VARIABLE, str(tmp_path / "cache"))


def write_audio(name, samples=NOISE, subtype=None):
    soundfile.write(name, samples, 16_000, subtype)
    return Path(name)


def test_audio_warnings_are_logged_for_new_and_cached_features(advanced_clock, caplog):
    clips = {
        "short": NOISE[:100],
        "empty": NOISE[:0],
        "silent": 0 * NOISE,
        "loud": np.sign(NOISE) * 32767,
    }
    items = [Item(name, write_audio(f"{name}.wav", samples)) for name, samples in clips.items()]
    items.append(Item("wild", write_audio("wild.wav", NOISE / 1000, "FLOAT")))
    for _ in range(2):
        caplog.clear()
        cache = FeatureCache(1)
        assert min(len(cache.load_array(RAW_SPECTROGRAM, item, "rows")) for item in items) == 10
        cache.warnings.log_warnings()
        assert "empty, short: shorter than 0.1 s" in caplog.text
        assert "silent: digital silence" in caplog.text
        assert "wild: samples far beyond full scale" in caplog.text
        assert "loud" not in caplog.text
    assert cache.audio_index.probe_items(items)[3].warning == "clipped"


def test_unreadable_files_are_listed_in_one_error_before_extraction():
    Path("b.wav").touch()
    with pytest.raises(InputError, match=r"(?s)Cannot read 2 .*b\.wav.*c\.wav"):
        FeatureCache(1).extract_missing(
            RAW_SPECTROGRAM,
            [Item("", path) for path in (write_audio("a.wav"), Path("b.wav"), Path("c.wav"))],
        )
    assert not Path("cache/features").exists()


def test_legacy_cache_entries_are_reused_only_for_exact_files():
    files = write_audio("a.flac"), write_audio("a.mp3"), write_audio("b.wav", np.c_[NOISE, -NOISE])
    for path, is_reused in zip(files, (True, False, False), strict=True):
        identity = hash_values(hash_file(path), 0.0, None, "")
        assert FeatureCache().audio_index.hash_item(Item("a", path)) == identity
        key = hash_values(1, RAW_SPECTROGRAM.key, identity)
        write_arrays(Path("cache", "features", key[:2], f"{key}.npz"), {"rows": np.ones((1, 1))})
        assert (
            len(FeatureCache(1).load_array(RAW_SPECTROGRAM, Item("a", path), "rows")) == 1
        ) == is_reused


def test_span_uses_the_gains_of_its_whole_file():
    path = write_audio("a.wav", np.r_[NOISE, NOISE // 1000].astype(np.float32), "FLOAT")
    assert (
        np.abs(FeatureCache(1).load_array(RAW_SPECTROGRAM, Item("a", path, start=11), "rows")).max()
        < 1e-3
    )


def test_spans_of_lossy_file_are_extracted_in_one_pass(decoded_paths, monkeypatch):
    monkeypatch.setattr(cache_module, "BATCH_SECONDS", 1)
    path, cache = write_audio("a.ogg"), FeatureCache(1)
    items = [Item(str(n), path, start=n / 2, end=n / 2 + 0.5) for n in range(20)]
    cache.extract_missing(RAW_SPECTROGRAM, items)
    assert len(decoded_paths) == 2
    joined = np.concatenate(
        [cache.load_array(RAW_SPECTROGRAM, item, "rows") for item in items]
    ).ravel()
    np.testing.assert_array_equal(joined, audio.read_audio(path)[0].astype(np.float16))


def test_feature_matrix_loads_in_one_read_and_is_invalidated_by_changed_audio(monkeypatch):
    monkeypatch.setattr(cache_module, "MIN_MATRIX_ROW_COUNT", 3)
    items = [Item(str(n), write_audio(f"{n}.wav", NOISE[n : n + 2000])) for n in range(5)]
    first = FeatureCache(1).load_clip_rows(RAW_SPECTROGRAM, items, "rows", (1, 3))
    np.testing.assert_array_equal(
        first[2][0], FeatureCache(1).load_array(RAW_SPECTROGRAM, items[2], "rows")[[1, 3]].ravel()
    )
    reads, read_arrays, cache = [], cache_module.read_arrays, FeatureCache(1)
    monkeypatch.setattr(cache_module, "read_arrays", lambda *a: reads.append(a) or read_arrays(*a))
    cache.prepare_clip_rows(RAW_SPECTROGRAM, items, "rows", (1, 3))
    np.testing.assert_array_equal(
        cache.load_clip_rows(RAW_SPECTROGRAM, items[::-2], "rows", (1, 3)), first[::-2]
    )
    assert len(reads) == 1
    reads[0][0].write_bytes(reads[0][0].read_bytes()[:-300])
    np.testing.assert_array_equal(
        FeatureCache(1).load_clip_rows(RAW_SPECTROGRAM, items, "rows", (1, 3)), first
    )
    write_audio("0.wav", NOISE[1:2001])
    np.testing.assert_array_equal(
        FeatureCache(1).load_clip_rows(RAW_SPECTROGRAM, items, "rows", (1, 3))[0], first[1]
    )


def test_large_feature_matrix_is_not_retained_and_survives_cleared_cache(monkeypatch):
    monkeypatch.setattr(cache_module, "MIN_MATRIX_ROW_COUNT", 3)
    monkeypatch.setattr(cache_module, "MAX_MATRIX_BYTES", 1)
    items = [Item(str(n), write_audio(f"{n}.wav", NOISE[n : n + 2000])) for n in range(5)]
    cache = FeatureCache(1)
    rows = cache.load_clip_rows(RAW_SPECTROGRAM, items, "rows")
    first, matrix = np.array(rows), weakref.ref(rows[0].base)
    del rows
    assert matrix() is None
    np.testing.assert_array_equal(
        cache.load_clip_rows(RAW_SPECTROGRAM, items[::-1][:4], "rows"), first[::-1][:4]
    )
    assert len([*cache.directory.glob("rows/*")]) == 1
    shutil.rmtree(cache.directory)
    np.testing.assert_array_equal(
        cache.load_clip_rows(RAW_SPECTROGRAM, items[3:], "rows"), first[3:]
    )


def test_deleting_the_cache_object_frees_its_matrices():
    items = [Item(str(n), write_audio(f"{n}.wav", NOISE[n : n + 2000])) for n in range(5)]
    cache = FeatureCache(1)
    matrix = weakref.ref(cache.load_clip_rows(RAW_SPECTROGRAM, items, "rows")[0].base)
    assert matrix() is not None
    del cache
    assert matrix() is None
