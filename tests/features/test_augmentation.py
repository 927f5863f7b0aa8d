"""Perturbed copies of audio."""

import random

import numpy as np
import pytest

from avec_compare.features.augment import add_perturbed_copies, perturb_waveform

pytestmark = pytest.mark.slow  # importing audiomentations takes seconds

TONE = (0.5 * np.sin(2 * np.pi * 500 * np.arange(32_000) / 16_000)).astype(np.float32)


def find_peak_frequency(waveform):
    return np.abs(np.fft.rfft(waveform)).argmax() * 16_000 / len(waveform)


def get_global_generator_states():
    return random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002


@pytest.mark.parametrize("speed", [0.8, 0.9, 1.2])
def test_speed_perturbation_scales_length_and_pitch(speed):
    perturbed = perturb_waveform(TONE, f"speed={speed}")
    assert len(perturbed) == pytest.approx(len(TONE) / speed, abs=3)
    assert find_peak_frequency(perturbed) == pytest.approx(500 * speed, abs=1)


@pytest.mark.parametrize("effect", ["noise", "gain", "tempo"])
def test_effect_is_deterministic_and_preserves_pitch(effect):
    perturbed = perturb_waveform(TONE, effect)
    np.testing.assert_array_equal(perturbed, perturb_waveform(TONE, effect))
    assert not np.array_equal(perturbed, TONE)
    assert find_peak_frequency(perturbed) == pytest.approx(500, abs=3)
    assert (len(perturbed) != len(TONE)) == (effect == "tempo")


def test_effect_depends_on_the_seed_and_restores_the_global_generators(atypical):
    perturb_waveform(TONE, "gain")  # an import may use the generators
    expected_states = get_global_generator_states()
    copies = [
        add_perturbed_copies(atypical.corpus, [], ["noise"], seed).items[-1]
        for seed in (0, 1, 2, 1)
    ]
    assert len({perturb_waveform(TONE, copy.perturbation).tobytes() for copy in copies}) == 3
    assert get_global_generator_states() == expected_states
