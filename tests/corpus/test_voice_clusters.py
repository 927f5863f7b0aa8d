"""Clusters of similar voices, for corpora without speakers."""

import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import soundfile
from scipy.signal import lfilter

from avec_compare.corpus import voice_clusters, voice_statistics
from avec_compare.corpus.voice_clusters import cluster_voices, estimate_speakers
from avec_compare.corpus.voice_model import MODEL_PATH, VoiceModel
from avec_compare.corpus.voice_statistics import compute_voice_statistics
from avec_compare.evaluation.folds import assign_folds
from avec_compare.io.audio import SAMPLE_RATE
from avec_compare.io.index import CACHE_VARIABLE
from avec_compare.support.messages import InputError
from avec_compare.workflows import synthetic


def write_waveforms(waveforms):
    spans = []
    for index, waveform in enumerate(waveforms):
        soundfile.write(f"{index}.wav", waveform, SAMPLE_RATE)
        spans.append((Path(f"{index}.wav").resolve(), 0.0, None))
    return spans


def synthesize_speakers(clip_counts):
    """Return waveforms and speaker indices. Each speaker is a filter; level and tilt vary."""
    rng = np.random.default_rng(0)
    responses = rng.normal(size=(len(clip_counts), 100)) * np.exp(-np.arange(100) / 30)
    speakers = rng.permutation(np.repeat(np.arange(len(clip_counts)), clip_counts))
    waveforms = []
    for speaker in speakers:
        source = rng.normal(0, rng.uniform(0.002, 0.01), SAMPLE_RATE // 2)
        waveforms.append(lfilter(responses[speaker], [1, -rng.choice([0, 0.6])], source))
    return waveforms, speakers


def cluster_waveforms(waveforms, min_count=5):
    statistics = np.array([compute_voice_statistics(waveform) for waveform in waveforms])
    return cluster_voices(statistics, VoiceModel.load(), min_count)


@pytest.mark.slow
@pytest.mark.parametrize("speaker_count", [5, 6, 12])
def test_no_speaker_is_split_and_few_are_merged(speaker_count):
    waveforms, speakers = synthesize_speakers([36] * speaker_count)
    labels = cluster_waveforms(waveforms)
    assert len(set(zip(labels, speakers, strict=True))) == speaker_count
    assert len(set(labels)) >= max(5, 0.75 * speaker_count)


@pytest.mark.slow
def test_clips_beyond_the_sample_join_their_speaker(monkeypatch):
    monkeypatch.setattr(voice_clusters, "MAX_SAMPLE_SIZE", 120)
    monkeypatch.setattr(voice_clusters, "CHUNK_ROWS", 50)
    waveforms, speakers = synthesize_speakers([40] * 6)
    labels = cluster_waveforms(waveforms)
    assert len(set(labels)) == len(set(zip(labels, speakers, strict=True))) == 6


@pytest.mark.parametrize("clip_counts", [[120], [60, 60], [30] * 4, [100, 10, 10]])
@pytest.mark.parametrize("min_count", [5, 10])
def test_folds_are_balanced_with_fewer_speakers_than_folds(clip_counts, min_count):
    labels = cluster_waveforms(synthesize_speakers(clip_counts)[0], min_count)
    fold_sizes = np.bincount(assign_folds(labels.astype(str).tolist(), min_count))
    assert len(fold_sizes) == min_count
    assert fold_sizes.min() >= 0.5 * len(labels) / min_count


@pytest.mark.slow
def test_groups_do_not_depend_on_order_paths_duplicates_or_cache(monkeypatch, tmp_path):
    spans = write_waveforms(synthesize_speakers([6] * 7)[0])
    expected = estimate_speakers(spans, 1)
    monkeypatch.setenv(CACHE_VARIABLE, str(tmp_path / "empty-cache"))
    copies = [
        (Path(shutil.copy(path, tmp_path / f"copy-{index}.wav")), start, end)
        for index, (path, start, end) in enumerate(reversed(spans))
    ]
    assert estimate_speakers([*copies, *spans[:9]], 1) == [*expected[::-1], *expected[:9]]


def test_spans_of_one_file_are_grouped_as_separate_files_are(monkeypatch, tmp_path):
    waveforms = synthesize_speakers([4] * 6)[0]
    expected = estimate_speakers(write_waveforms(waveforms), 1)
    monkeypatch.setenv(CACHE_VARIABLE, str(tmp_path / "empty-cache"))
    soundfile.write(path := tmp_path / "session.wav", np.concatenate(waveforms), SAMPLE_RATE)
    spans = [(path, index / 2, (index + 1) / 2) for index in range(len(waveforms))]
    assert estimate_speakers(spans, 1) == expected


def test_statistics_and_result_are_cached(monkeypatch):
    spans = write_waveforms(synthesize_speakers([3] * 6)[0])
    expected = estimate_speakers(spans, 1)
    monkeypatch.delattr(voice_statistics, "compute_voice_statistics")
    assert len(set(estimate_speakers(spans[1:], 1))) >= 5
    monkeypatch.delattr(voice_clusters, "cluster_voices")
    assert estimate_speakers(spans, 1) == expected


def test_statistics_do_not_depend_on_gain():
    waveform = np.random.default_rng(0).normal(0, 0.1, SAMPLE_RATE)
    expected = compute_voice_statistics(waveform)
    assert compute_voice_statistics(waveform / 4) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("clip_count", [0, 1, 2, 5, 6, 7, 11])
def test_tiny_corpus_has_as_many_groups_as_possible(clip_count):
    groups = estimate_speakers(write_waveforms(synthesize_speakers([clip_count])[0]), 1)
    assert len(groups) == clip_count
    assert len(set(groups)) >= min(clip_count, 5)


@pytest.mark.filterwarnings("error")
def test_silence_tones_and_very_short_or_long_clips_are_grouped():
    times = np.arange(SAMPLE_RATE) / SAMPLE_RATE
    tones = [0.5 * np.sin(2 * np.pi * frequency * times) for frequency in (100, 440, 1000, 7000)]
    extremes = [np.full(1, 0.5), tones[1][:300], np.ones(SAMPLE_RATE), np.tile(tones[1], 25)]
    groups = estimate_speakers(
        write_waveforms([np.zeros(SAMPLE_RATE), np.zeros(9), *tones, *extremes]), 1
    )
    assert groups[0] == groups[1]
    assert len(set(groups)) >= 5


@pytest.mark.filterwarnings("error")
def test_identical_statistics_still_give_enough_clusters():
    model = VoiceModel.load()
    assert len(set(cluster_voices(np.ones((30, len(model.scales))), model, 5))) >= 5


@pytest.mark.slow
def test_each_synthetic_class_is_in_the_first_three_folds(tmp_path):
    directory = synthetic.write_clips(tmp_path)
    rows = [line.split(",") for line in (directory / "labels.csv").read_text().splitlines()[1:]]
    groups = estimate_speakers([(directory / row[0], 0.0, None) for row in rows], 1)
    folds = assign_folds(groups, 5)
    class_counts = Counter(row[3] for row, fold in zip(rows, folds, strict=True) if fold < 3)
    assert set(class_counts) == set(synthetic.CLASS_RATINGS)


def test_unreadable_file_raises_input_error(tmp_path):
    (path := tmp_path / "broken.wav").write_text("not audio")
    with pytest.raises(InputError, match=r"broken\.wav"):
        estimate_speakers([(path, 0.0, None)], 1)


def test_saved_model_loads_unchanged_and_is_small(tmp_path):
    model = VoiceModel.load()
    model.save(path := tmp_path / "model.npz")
    np.testing.assert_equal(vars(VoiceModel.load(path)), vars(model))
    assert MODEL_PATH.stat().st_size < 100_000
