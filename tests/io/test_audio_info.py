"""Probing audio files, and the index that stores the results."""

import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import soundfile

from avec_compare.io import audio_info, index
from avec_compare.io.audio_info import probe_spans
from avec_compare.io.files import hash_file

NOISE = np.random.default_rng(0).integers(-9000, 9000, 160_000).astype(np.int16)


@pytest.fixture(autouse=True)
def private_cache(monkeypatch, tmp_path):
    monkeypatch.setenv(index.CACHE_VARIABLE, str(tmp_path / "cache"))


def write_audio(name, samples=NOISE, subtype=None):
    soundfile.write(name, samples, 16_000, subtype)
    return Path(name)


def probe_files(*paths):
    return probe_spans([(path, 0, None) for path in paths], 1)


def test_lossless_copies_and_spans_have_equal_content_hashes(decoded_paths):
    long_path = write_audio("long.flac", np.r_[0 * NOISE, NOISE, NOISE[::-1]])
    silence, middle, end, beyond_end = probe_spans(
        [(long_path, s, s + 10) for s in (0, 10, 25, 40)]
    )
    assert decoded_paths == [long_path]
    copies = probe_files(
        write_audio("a.wav"),
        write_audio("a.aiff", subtype="PCM_24"),
        write_audio("a.au", np.c_[NOISE, NOISE]),
    )
    assert {info.audio_hash for info in copies} == {middle.audio_hash} != {end.audio_hash}
    assert (silence.audio_hash, silence.warning, middle.warning) == ("", "digital silence", "")
    assert (middle.duration, end.duration, beyond_end.duration, end.file_duration) == (10, 5, 0, 30)


def test_indexed_file_is_decoded_again_only_after_a_change(
    advanced_clock, decoded_paths, monkeypatch
):
    path = write_audio("a.wav")
    first, original_stat = probe_files(path), path.stat()
    file_hash = hash_file(path)
    with monkeypatch.context() as patch:
        patch.delattr(hashlib, "file_digest")
        assert probe_files(path)[0].audio_hash == first[0].audio_hash
        assert index.FileIndex().hash_files([path]) == [file_hash]
    assert len(decoded_paths) == 1
    while path.stat().st_ctime_ns == original_stat.st_ctime_ns:
        os.utime(
            write_audio("a.wav", NOISE[::-1]),
            ns=(original_stat.st_atime_ns, original_stat.st_mtime_ns),
        )
    assert probe_files(path)[0].audio_hash != first[0].audio_hash


def test_just_written_file_is_not_indexed(decoded_paths, monkeypatch):
    path = write_audio("a.wav")
    monkeypatch.setattr(index.time, "time_ns", lambda: path.stat().st_ctime_ns + 1000)
    assert probe_files(path) == probe_files(path)
    assert len(decoded_paths) == 2


def test_corrupt_index_is_rebuilt(advanced_clock, decoded_paths):
    content = probe_files(path := write_audio("a.wav"))[0].audio_hash
    for corrupt_bytes in (b"", b"rubbish" * 999, index.FileIndex().path.read_bytes()[:5000]):
        decoded_paths.clear()
        index.FileIndex().path.write_bytes(corrupt_bytes)
        assert [probe_files(path)[0].audio_hash for _ in range(2)] == [content] * 2
        assert len(decoded_paths) == 1


def test_concurrent_probes_index_every_file(advanced_clock, decoded_paths):
    paths = [write_audio(f"{n}.wav", NOISE[n : n + 2000]) for n in range(12)]
    with ThreadPoolExecutor(4) as pool:
        contents = [infos[0].audio_hash for infos in pool.map(probe_files, paths)]
    assert [info.audio_hash for info in probe_files(*paths)] == contents
    assert len(decoded_paths) == len(set(contents)) == 12


@pytest.mark.slow
def test_parallel_probe_equals_serial_probe(monkeypatch):
    spans = [(write_audio(f"{n}.wav", NOISE[n:]).resolve(), 0, None) for n in range(3)]
    serial_infos = probe_spans(spans, 1, Path("other"))
    monkeypatch.setattr(audio_info, "BATCH_BYTES", 1)
    assert probe_spans(spans, 2) == serial_infos
