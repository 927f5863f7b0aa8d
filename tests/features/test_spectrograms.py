"""The inputs of the clip networks."""

import numpy as np
import pytest

from avec_compare.features.spectrograms import SpectrogramExtractor

TONE = (0.5 * np.sin(2 * np.pi * 500 * np.arange(32_000) / 16_000)).astype(np.float32)


@pytest.mark.parametrize(
    ("kind", "expected_bin"), [("stft", 15), pytest.param("cqt", 54, marks=pytest.mark.slow)]
)
def test_spectrogram_of_a_tone_peaks_in_its_frequency_bin(kind, expected_bin):
    frames = SpectrogramExtractor(kind, 0.02, 4000).extract([TONE])[0]["rows"]
    assert (len(frames), frames[50].argmax()) == (101, expected_bin)
