"""Speech-like audio with enough structure for fingerprints."""

import numpy as np
from scipy import signal

from avec_compare.io.audio import SAMPLE_RATE


def synthesize_speech(sentence_seed, syllable_count=10, take_seed=0):
    """Return syllables of 0.2 s with random formants and pitch, between pauses of 0.2 s.

    Takes of one sentence differ only by a jitter of 1 % in pitch, less than a speaker's do.
    """
    rng, take_rng = np.random.default_rng(sentence_seed), np.random.default_rng(take_seed)
    length, syllables = SAMPLE_RATE // 5, []
    for _ in range(syllable_count):
        pitch = np.linspace(*rng.uniform(100, 220, 2), length)
        pitch *= 1 + np.repeat(take_rng.normal(0, 0.01, 8), length // 8)
        syllable = signal.sawtooth(2 * np.pi * np.cumsum(pitch) / SAMPLE_RATE)
        formants = rng.uniform((300, 900, 2200), (900, 2200, 3200))
        syllable = sum(
            signal.lfilter(*signal.iirpeak(f, 8, SAMPLE_RATE), syllable) for f in formants
        )
        syllables.append(rng.uniform(0.2, 0.6) * syllable * np.hanning(length))
    waveform = np.pad(np.concatenate(syllables), length)
    return waveform + take_rng.normal(0, 1e-4, len(waveform))
