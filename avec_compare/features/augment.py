"""Perturbed copies of training audio, through audiomentations."""

import random
import threading
import warnings
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from avec_compare.corpus.corpus import Corpus
from avec_compare.io.arrays import Array
from avec_compare.io.audio import SAMPLE_RATE

_global_generator_lock = threading.Lock()


def add_perturbed_copies(
    corpus: Corpus, speeds: Iterable[float], effects: Iterable[str], seed: int = 0
) -> Corpus:
    """Return `corpus` followed by a copy of its items for each speed factor and each effect.

    A copy only names its perturbation, which is applied when its features are extracted.
    """
    speed_perturbations = [f"speed={speed:g}" for speed in speeds]
    effect_perturbations = [f"{effect}={seed}" if seed else effect for effect in effects]
    perturbations = dict.fromkeys(["", *speed_perturbations, *effect_perturbations])
    return corpus.take(
        replace(item, perturbation=perturbation)
        for perturbation in perturbations
        for item in corpus.items
    )


def perturb_waveform(waveform: Array, perturbation: str) -> Array:
    """Return `waveform` after `speed=FACTOR`, `noise`, `gain` or `tempo`, or as it is for "".

    Random parameters are determined by the waveform and by an optional seed, as in `noise=3`.
    """
    if not perturbation:
        return waveform
    import audiomentations

    effect, _, argument = perturbation.partition("=")
    if effect == "speed":
        rate = round(
            SAMPLE_RATE / float(argument)
        )  # played at `SAMPLE_RATE`, pitch and tempo both change
        transform = audiomentations.Resample(min_sample_rate=rate, max_sample_rate=rate, p=1)
    elif effect == "noise":
        transform = audiomentations.AddGaussianSNR(min_snr_db=15, max_snr_db=30, p=1)
    elif effect == "gain":
        transform = audiomentations.Gain(min_gain_db=-6, max_gain_db=6, p=1)
    else:
        transform = audiomentations.TimeStretch(0.85, 1.15, leave_length_unchanged=False, p=1)
    seed = zlib.crc32(argument.encode(), zlib.crc32(waveform.tobytes()))
    with _seed_global_generators(seed), warnings.catch_warnings(action="ignore"):
        return np.asarray(transform(waveform, SAMPLE_RATE), dtype=np.float32)


@contextmanager
def _seed_global_generators(seed: int) -> Iterator[None]:
    """Seed the global random generators, which audiomentations uses, and restore them on exit."""
    with _global_generator_lock:
        python_state = random.getstate()
        numpy_state = np.random.get_state()  # noqa: NPY002
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)  # noqa: NPY002
