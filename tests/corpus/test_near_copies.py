"""Grouping of exact and near copies of audio."""

import shutil
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
import soxr
from scipy import signal
from speech_synthesis import synthesize_speech

from avec_compare.corpus import fingerprint_search, near_copies
from avec_compare.corpus.near_copies import find_copy_groups
from avec_compare.io import index
from avec_compare.io.audio import SAMPLE_RATE, to_pcm
from avec_compare.io.audio_info import probe_spans
from avec_compare.io.fingerprints import Fingerprint, Fingerprinter
from avec_compare.workflows.synthetic import Speaker


@pytest.fixture(autouse=True)
def private_cache(monkeypatch, tmp_path, advanced_clock):
    """Use an empty index, with a clock by which no file is too new to be indexed."""
    monkeypatch.setenv(index.CACHE_VARIABLE, str(tmp_path / "cache"))


def write_wav(name, waveform, rate=SAMPLE_RATE, subtype=None):
    soundfile.write(name, to_pcm(waveform), rate, subtype)
    return Path(name)


def write_telephone(waveform, subtype):
    band_pass = signal.butter(4, (300, 3400), "bandpass", fs=SAMPLE_RATE, output="sos")
    filtered = soxr.resample(signal.sosfilt(band_pass, waveform), SAMPLE_RATE, 8000)
    return write_wav("copy.wav", filtered, 8000, subtype)


def write_encoded(name, waveform, codec):
    with av.open(name, "w") as container:
        stream = container.add_stream(codec, SAMPLE_RATE, layout="mono", bit_rate=24_000)
        frame = av.AudioFrame.from_ndarray(to_pcm(waveform)[None], "s16", "mono")
        frame.sample_rate = SAMPLE_RATE
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return Path(name)


def add_noise(waveform, snr_db):
    """Add the same noise sequence to every waveform, which must not make them copies."""
    scale = waveform.std() * 10 ** (-snr_db / 20)
    return waveform + np.random.default_rng(1).normal(0, scale, len(waveform))


def group_files(paths):
    return find_copy_groups([(path, 0, None) for path in paths], jobs=1)


def group_waveforms(waveforms):
    return group_files([write_wav(f"{i}.wav", waveform) for i, waveform in enumerate(waveforms)])


def compute_fingerprint(waveform, chunk_count=1):
    fingerprinter = Fingerprinter()
    for chunk in np.array_split(to_pcm(waveform), chunk_count):
        fingerprinter.add_samples(chunk)
    return Fingerprint.from_text(fingerprinter.to_text())


COPY_WRITERS = {
    "gain": lambda waveform: write_wav("copy.wav", 0.05 * waveform),
    "polarity": lambda waveform: write_wav("copy.wav", -waveform),
    "noise": lambda waveform: write_wav("copy.wav", add_noise(waveform, 10)),
    "padding": lambda waveform: write_wav("copy.wav", np.pad(waveform, (12_345, 40_000))),
    "trimming": lambda waveform: write_wav("copy.wav", waveform[3001:-3000]),
    "resampling": lambda waveform: write_wav(
        "copy.wav", soxr.resample(waveform, SAMPLE_RATE, 8000), 8000
    ),
    "mu-law": lambda waveform: write_telephone(waveform, "ULAW"),
    "gsm": lambda waveform: write_telephone(waveform, "GSM610"),
    "mp3": lambda waveform: write_encoded("copy.mp3", waveform, "libmp3lame"),
    "aac": lambda waveform: write_encoded("copy.aac", waveform, "aac"),
    "opus": lambda waveform: write_encoded("copy.opus", waveform, "libopus"),
}


@pytest.mark.parametrize("processing", COPY_WRITERS)
def test_processed_copy_is_grouped_with_its_original_only(processing):
    paths = [write_wav(f"{seed}.wav", synthesize_speech(seed)) for seed in range(4)]
    groups = group_files([*paths, COPY_WRITERS[processing](synthesize_speech(0))])
    assert groups[0] == groups[-1]
    assert len(set(groups)) == 4


def test_group_is_the_smallest_hash_regardless_of_order_and_names():
    speech = synthesize_speech(0)
    waveforms = [speech, speech, speech / 2, add_noise(speech, 20), synthesize_speech(1)]
    paths = [write_wav(f"{i}.wav", waveform) for i, waveform in enumerate(waveforms)]
    contents = [info.audio_hash for info in probe_spans([(path, 0, None) for path in paths])]
    expected = [min(contents[:4])] * 4 + [contents[4]]
    assert group_files(paths) == expected
    shutil.rmtree(index.FileIndex().path.parent)
    assert group_waveforms(waveforms[::-1]) == expected[::-1]


def test_silence_and_unreadable_audio_have_no_group():
    Path("broken.wav").write_text("no audio")
    paths = [
        write_wav("silent.wav", np.zeros(SAMPLE_RATE)),
        Path("broken.wav"),
        Path("missing.wav"),
    ]
    assert group_files(paths) == ["", "", ""]
    assert group_files([]) == []


def test_clips_too_short_for_a_fingerprint_match_only_exactly():
    speech = synthesize_speech(0)[4000:4500]
    first, second, third = group_waveforms([speech, speech, speech / 2])
    assert first == second != third


def test_repetitions_of_a_sentence_are_not_copies():
    assert len(set(group_waveforms([synthesize_speech(0, take_seed=i) for i in range(8)]))) == 8


def test_shared_noise_does_not_make_copies():
    assert len(set(group_waveforms([add_noise(synthesize_speech(i), 0) for i in range(8)]))) == 8


def test_tones_of_equal_frequency_are_not_copies():
    rng, times = np.random.default_rng(0), np.arange(SAMPLE_RATE) / SAMPLE_RATE
    low, high = (0.3 * np.sin(2 * np.pi * frequency * times) for frequency in (120, 320))
    tones = [high, high, np.r_[low, high, low], np.r_[low, high, low]]
    assert len(set(group_waveforms([x + rng.normal(0, 0.01, len(x)) for x in tones]))) == 4


@pytest.mark.slow
def test_synthetic_voices_in_one_mood_are_not_copies():
    rng = np.random.default_rng(0)
    speaker, mood = Speaker.create_random(rng), np.full(12, 0.5)
    assert (
        len(set(group_waveforms([speaker.synthesize_speech(mood, mood, rng) for _ in range(60)])))
        == 60
    )


def test_recordings_that_share_a_part_are_not_copies():
    shared, first, second = synthesize_speech(0, 30), *(synthesize_speech(i, 15) for i in (1, 2))
    assert len(set(group_waveforms([np.r_[shared, first], np.r_[shared, second], shared]))) == 3


def test_two_microphones_of_a_conversation_are_not_copies():
    first, second = synthesize_speech(0, 20), synthesize_speech(1, 20)
    assert len(set(group_waveforms([np.r_[first, second / 2], np.r_[first / 2, second]]))) == 2


def test_spans_match_the_clips_that_were_cut_from_a_recording():
    clips = [synthesize_speech(seed) for seed in range(3)]
    recording, duration = (
        write_wav("recording.wav", np.concatenate(clips)),
        len(clips[0]) / SAMPLE_RATE,
    )
    spans = [(recording, i * duration, (i + 1) * duration) for i in range(3)]
    groups = find_copy_groups([*spans, (write_telephone(clips[1], "ULAW"), 0, None)], jobs=1)
    assert groups[1] == groups[3]
    assert len(set(groups)) == 3


@pytest.mark.slow
def test_delayed_noisy_copy_of_a_long_recording_is_found():
    recording = synthesize_speech(0, 600)
    first, second = group_waveforms([recording, add_noise(np.pad(recording, (1105, 0)), 15)])
    assert first == second


@pytest.mark.slow
def test_many_copies_form_one_group_across_the_leaves_of_the_trees(monkeypatch):
    monkeypatch.setattr(fingerprint_search, "LEAF_SIZE", 32)
    originals = [synthesize_speech(seed) for seed in range(20)]
    copies = [
        np.pad(add_noise(x, 20), (shift, 0)) for shift in range(0, 600, 100) for x in originals
    ]
    fingerprints = [compute_fingerprint(waveform) for waveform in [*originals, *copies]]
    assert fingerprint_search.group_fingerprints(fingerprints) == [*range(20)] * 7


def test_fingerprint_is_independent_of_chunk_boundaries():
    speech = synthesize_speech(0)
    whole, chunked = compute_fingerprint(speech), compute_fingerprint(speech, chunk_count=77)
    np.testing.assert_allclose(whole.levels, chunked.levels, atol=1)
    assert np.mean(whole.phasors == chunked.phasors) > 0.999


def test_files_are_decoded_once_and_a_warm_call_does_not_search(decoded_paths, monkeypatch):
    paths = [write_wav(f"{i}.wav", synthesize_speech(0) / i) for i in (1, 2)]
    probe_spans([(path, 0, None) for path in paths])
    groups = group_files(paths)
    monkeypatch.delattr(near_copies, "load_fingerprints")
    assert group_files(paths[::-1]) == groups == [groups[0]] * 2
    assert decoded_paths == paths


def test_copies_are_found_without_a_writable_index(monkeypatch):
    Path("file").touch()
    monkeypatch.setenv(index.CACHE_VARIABLE, "file/cache")
    first, second = group_waveforms([synthesize_speech(0), synthesize_speech(0) / 2])
    assert first == second != ""
