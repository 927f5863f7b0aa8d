"""The feature cache: its keys, recovery, memory limit and clearing, and an unwritable directory."""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import soundfile

import avec_compare as ac
from avec_compare.corpus.corpus import Item
from avec_compare.features import cache as store_module
from avec_compare.features.cache import FeatureCache, load_or_compute
from avec_compare.features.encoders.checkpoints import find_checkpoint
from avec_compare.features.encoders.extractors import ClipStateExtractor, StepStateExtractor
from avec_compare.features.smile.extractor import SmileExtractor
from avec_compare.features.spectrograms import SpectrogramExtractor
from avec_compare.io.arrays import write_arrays
from avec_compare.io.cache_entries import write_cache_entry
from avec_compare.io.index import FileIndex

HASH = "ab" * 32
EXTRACTOR = SpectrogramExtractor("raw", 0.01, 8000)


@pytest.fixture(autouse=True)
def cache_directory(monkeypatch, tmp_path):
    monkeypatch.setenv("AVEC_COMPARE_CACHE", str(tmp_path / "cache"))
    (tmp_path / "cache").mkdir()
    return tmp_path / "cache"


@pytest.fixture
def items():
    for index in range(3):
        soundfile.write(f"{index}.wav", np.random.default_rng(index).normal(0, 0.1, 3200), 16_000)
    return [Item(str(index), Path(f"{index}.wav")) for index in range(3)]


def list_tree(directory):
    return sorted(directory.rglob("*"))


def write_database(path, table_definition):
    with closing(sqlite3.connect(path)) as database:
        database.execute(f"CREATE TABLE {table_definition}")


def test_clear_deletes_and_counts_only_cache_entries(cache_directory, items):
    for name in (
        *("checkpoints/best.pt", "features/mine.csv", "features/ab/notes.txt", "tables/1.tex"),
        *("rows", "index.sqlite.bak", f"tables/{HASH}.npz", "features/.draft.partial"),
    ):
        (cache_directory / name).parent.mkdir(parents=True, exist_ok=True)
        (cache_directory / name).write_text("user data")
    write_arrays(cache_directory / f"checkpoints/{HASH}.npz", {"weights": np.ones(2)})
    write_arrays(cache_directory / "features/ab/embeddings.npz", {"rows": np.ones(2)})
    (cache_directory / "networks").mkdir()
    write_database(cache_directory / "index.sqlite", "notes (text)")
    user_paths = list_tree(cache_directory)
    database = (cache_directory / "index.sqlite").read_bytes()
    assert ac.cache()[1:] == (0, 0)

    FeatureCache(1).extract_missing(EXTRACTOR, items)
    FileIndex().put({"key": "value"})
    assert write_cache_entry(cache_directory / f"features/ab/{HASH}.npz", {"new": np.ones(2)})
    assert ac.cache(clear=True).file_count == len(items) + 2
    assert list_tree(cache_directory) == user_paths
    assert (cache_directory / "index.sqlite").read_bytes() == database


def test_clear_deletes_entries_without_the_archive_comment(cache_directory):
    names_by_subdirectory = {
        "features/ab": ["func", "lld"],
        "features/cd": ["1", "2"],
        "rows": ["rows"],
        "tables": ["header", "values", "names", "texts", "width"],
        "networks": ["onnx"],
        "checkpoints": ["now/0", "curve", "best/0/0"],
    }
    for subdirectory, names in names_by_subdirectory.items():
        path = cache_directory / subdirectory / f"{HASH}.npz"
        write_arrays(path, dict.fromkeys(names, np.ones(2)))
    (cache_directory / f"rows/.{HASH[:32]}.partial").write_bytes(b"PK")
    write_database(cache_directory / "index.sqlite", "known (key TEXT PRIMARY KEY, value)")
    assert ac.cache(clear=True).file_count == 8
    assert list_tree(cache_directory) == []


@pytest.mark.parametrize("link", ["features", "features/ab", f"features/ab/{HASH}.npz"])
def test_clear_follows_no_link(cache_directory, link):
    entry = Path(f"other/features/ab/{HASH}.npz")
    write_cache_entry(entry, {"rows": np.ones(2)})
    (cache_directory / link).parent.mkdir(parents=True, exist_ok=True)
    (cache_directory / link).symlink_to(Path("other", link).resolve())
    assert ac.cache(clear=True).file_count == 0
    assert entry.exists()
    assert (cache_directory / link).is_symlink()


@pytest.mark.parametrize("blocked", ["", "features", "rows", "avec-compare-index.sqlite"])
def test_unwritable_cache_gives_the_same_rows(blocked, items, monkeypatch, caplog):
    monkeypatch.setattr(store_module, "MIN_MATRIX_ROW_COUNT", 2)
    monkeypatch.setattr(tempfile, "tempdir", tempfile.mkdtemp(dir=Path.cwd()))
    expected = FeatureCache(1).load_clip_rows(EXTRACTOR, items, "rows")
    path = Path("blocked", blocked)
    path.parent.mkdir(exist_ok=True)
    # Unlike permissions, a file in place of a directory, or the reverse, also stops root.
    if path.suffix:
        path.mkdir()
    else:
        path.touch()
    batch_sizes = []
    extract = SpectrogramExtractor.extract

    def record_batch_size(extractor, waveforms):
        batch_sizes.append(len(waveforms))
        return extract(extractor, waveforms)

    monkeypatch.setattr(SpectrogramExtractor, "extract", record_batch_size)
    np.testing.assert_array_equal(
        FeatureCache(1, Path("blocked")).load_clip_rows(EXTRACTOR, items, "rows"), expected
    )
    assert sum(batch_sizes) == len(items)
    assert ("Cannot write to" in caplog.text) == (blocked in ("", "features"))
    assert list_tree(Path(tempfile.tempdir)) == []


def test_features_need_no_writable_directory_at_all(items, monkeypatch):
    expected = FeatureCache(1).load_clip_rows(EXTRACTOR, items, "rows")
    Path("blocked").touch()
    monkeypatch.setattr(tempfile, "tempdir", "blocked")
    rows = FeatureCache(1, Path("blocked")).load_clip_rows(EXTRACTOR, items, "rows")
    np.testing.assert_array_equal(rows, expected)


def test_extractor_keys_equal_those_of_existing_cache_entries(small_whisper):
    checkpoint = find_checkpoint(small_whisper)
    assert EXTRACTOR.key == "Spectrogram(kind='raw', hop=0.01, top=8000)"
    assert ClipStateExtractor(checkpoint, 2, "int8").key == f"Pooled {checkpoint.digest} 2 int8"
    assert StepStateExtractor(checkpoint, 2, "int8").key == f"Stepped {checkpoint.digest} 2 int8"
    assert SmileExtractor("egemaps", ("lld",)).key.endswith(" egemaps ('lld',) None")


def test_load_or_compute_computes_only_if_a_required_array_is_missing(cache_directory):
    path = cache_directory / f"rows/{HASH}.npz"
    write_cache_entry(path, {"a": np.ones(1), "b": np.ones(1)})
    compute = Mock(return_value={"c": np.zeros(1)})
    assert list(load_or_compute(path, compute, ["a"], optional_names=["c"])) == ["a"]
    assert compute.call_count == 0
    for should_write, expected_call_count in (False, 1), (True, 2), (True, 2):
        assert list(load_or_compute(path, compute, ["c"], should_write=should_write)) == ["c"]
        assert compute.call_count == expected_call_count


def test_entry_depends_on_content_and_settings_and_is_rebuilt_if_corrupt(cache_directory):
    tone = 0.5 * np.sin(2 * np.pi * 500 * np.arange(32_000) / 16_000)

    def load_spectrogram(max_frequency=4000):
        extractor = SpectrogramExtractor("stft", 0.02, max_frequency)
        return FeatureCache(1).load_array(extractor, Item("a", Path("a.wav")), "rows")

    soundfile.write("a.wav", tone, 16_000)
    expected = load_spectrogram()
    (entry_path,) = cache_directory.rglob("*.npz")
    content = entry_path.read_bytes()
    for corrupt_content in (b"", content[:500], content[:5000] + b"xxxx" + content[5004:]):
        entry_path.write_bytes(corrupt_content)
        np.testing.assert_array_equal(load_spectrogram(), expected)
    assert load_spectrogram(2000).shape[1] == expected.shape[1] // 2
    soundfile.write("a.wav", tone / 2, 16_000)
    assert load_spectrogram().max() < expected.max()


@pytest.mark.slow
def test_chunked_extraction_approximates_one_pass(ces, monkeypatch):
    item = ces.corpus.items[0]
    extractor = SmileExtractor("egemaps", ("lld",))
    expected = FeatureCache(1).load_frames(extractor, item, "lld", 100)
    monkeypatch.setattr(store_module, "CHUNK_SECONDS", 7)
    assert len(FeatureCache(1).split_into_chunks(item)) == 3
    actual = FeatureCache(1).load_frames(extractor, item, "lld", 100)
    np.testing.assert_array_equal(actual[:, :11], expected[:, :11])  # the LLDs that track no pitch
    assert np.isclose(actual, expected).mean() > 0.9


@pytest.mark.slow
def test_memory_cache_that_holds_most_items_serves_most_of_a_second_pass(atypical, monkeypatch):
    items = atypical.corpus.items[:30]
    extractor = SmileExtractor.from_all_levels("compare")
    monkeypatch.setattr(store_module, "MAX_MEMORY_BYTES", 27 * 6373 * 4)
    cache = FeatureCache(1)
    first_pass = [cache.load_array(extractor, item, "func") for item in items]
    second_pass = [cache.load_array(extractor, item, "func") for item in items]
    np.testing.assert_array_equal(first_pass, second_pass)
    assert 15 < sum(a is b for a, b in zip(first_pass, second_pass, strict=True)) <= 27
