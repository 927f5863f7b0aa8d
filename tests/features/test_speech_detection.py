"""Finding speech in long recordings."""

from importlib.metadata import distribution
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import soundfile
from scipy.signal import lfilter

from avec_compare.features import speech
from avec_compare.features.speech import find_speech_spans
from avec_compare.support.messages import InputError
from avec_compare.support.parallel import limit_cores

VOWEL_FORMANTS = (730, 1090, 2440), (270, 2290, 3010), (570, 840, 2410), (530, 1840, 2480)


def synthesize_syllables(seconds):
    """Return syllables of 0.25 s: a pulse train of falling pitch through three formants."""
    times = np.arange(4000) / 16_000
    syllables = []
    for index in range(round(seconds * 4)):
        phase = np.cumsum(135 + 9 * (index % 3) - 120 * times) / 16_000
        waveform = lfilter([1], [1, -0.9], np.diff(np.floor(phase), prepend=0))
        for formant in VOWEL_FORMANTS[index % 4]:
            waveform = lfilter(
                [1], [1, -1.96 * np.cos(2 * np.pi * formant / 16_000), 0.9604], waveform
            )
        waveform = np.diff(waveform, prepend=0)
        syllables.append(0.3 * waveform / np.abs(waveform).max() * np.sin(4 * np.pi * times) ** 0.5)
    return np.concatenate(syllables)


def write_recording(*seconds):
    """Write alternating pauses and speech of these durations in low noise. Return the path."""
    segments = [
        synthesize_syllables(s) if i % 2 else np.zeros(int(s * 16_000))
        for i, s in enumerate(seconds)
    ]
    waveform = np.concatenate(segments)
    noise = np.random.default_rng(0).normal(0, 1e-3, len(waveform))
    soundfile.write("a.wav", waveform + noise, 16_000)
    return Path("a.wav")


@pytest.mark.parametrize("seconds", [0, 0.01, 40])
def test_low_noise_has_no_speech(seconds):
    assert find_speech_spans(write_recording(seconds)) == []


@pytest.mark.slow
def test_utterances_are_merged_across_short_pauses_and_blocks(monkeypatch):
    monkeypatch.setattr(speech, "BLOCK_LENGTH", 100 * speech.FRAME_LENGTH)
    spans = find_speech_spans(write_recording(2, 2, 1.5, 1, 0.2, 1.5, 3, 1.5))
    np.testing.assert_allclose(spans, [(1.8, 4.2), (5.3, 8.4), (11, 12.7)], atol=0.2)
    assert spans[-1][1] <= 12.7


def test_long_utterance_is_split_at_probability_minima(monkeypatch):
    probabilities = np.r_[np.zeros(50), np.ones(500), np.zeros(50)]
    probabilities[[150, 280]] = 0.6
    compute_probabilities = speech._compute_speech_probabilities

    def get_fixed_probabilities(reader):
        compute_probabilities(reader)  # decoding sets the reader's duration
        return probabilities

    monkeypatch.setattr(speech, "_compute_speech_probabilities", get_fixed_probabilities)
    spans = find_speech_spans(write_recording(20), max_duration=5)
    assert [end for _, end in spans[:2]] == [4.8, 8.96]
    assert all(1 < end - start <= 5 for start, end in spans)
    assert all(before[1] == after[0] for before, after in pairwise(spans))


@pytest.mark.slow
def test_rewritten_detector_equals_the_original_model(monkeypatch):
    path = write_recording(1, 2, 1)
    actual = speech._compute_speech_probabilities(speech.AudioReader(path))
    read_original_model = distribution("faster-whisper").locate_file(speech.MODEL_PATH).read_bytes
    monkeypatch.setattr(speech, "_build_detector", read_original_model)
    np.testing.assert_allclose(
        actual, speech._compute_speech_probabilities(speech.AudioReader(path)), atol=1e-4
    )


@pytest.mark.slow
def test_speech_is_found_in_channels_of_opposite_phase():
    path = write_recording(1, 2, 1)
    waveform, rate = soundfile.read(path)
    soundfile.write("opposed.wav", np.column_stack([waveform, -waveform]), rate)
    assert find_speech_spans(Path("opposed.wav")) == find_speech_spans(path) != []


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize("nan_index", [0, -1])
def test_nan_sample_anywhere_in_the_file_raises_input_error(jobs, nan_index, monkeypatch):
    monkeypatch.setattr(speech, "BLOCK_LENGTH", 40 * speech.FRAME_LENGTH)
    waveform = np.zeros(30 * 16_000)
    waveform[nan_index] = np.nan
    soundfile.write("a.wav", waveform, 16_000, "FLOAT")
    with pytest.raises(InputError, match="not numbers"), limit_cores(jobs):
        find_speech_spans(Path("a.wav"))
