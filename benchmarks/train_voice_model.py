"""Train avec_compare/corpus/voice_model.npz.

Usage: python benchmarks/train_voice_model.py CORPUS...

Each corpus needs speakers and emotion classes, and has the same weight. The shipped model was
trained on EmoDB, BanglaSER and 64 actors of CREMA-D.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.linalg import eigh

import avec_compare as ac
from avec_compare.corpus.voice_model import VoiceModel
from avec_compare.corpus.voice_statistics import load_voice_statistics
from avec_compare.io.arrays import Array
from avec_compare.io.audio_info import probe_spans

FACTOR_COUNT = 80
EMOTION_AXIS_COUNT = 2
EMOTION_WEIGHT = 6
"""Additional weight of the covariance between one speaker's emotions."""

WITHIN_SPEAKER_SHRINKAGE = 0.1
TOTAL_SHRINKAGE = 0.5


@dataclass(frozen=True)
class LabeledVoices:
    """One row for each distinct waveform that is not silent, in the order of the audio hashes."""

    names: Array
    statistics: Array
    speakers: Array
    classes: Array


def load_voices(corpus: ac.Corpus) -> LabeledVoices:
    """Return the statistics, speakers and class indices of the clips of `corpus`."""
    spans = [(item.audio, item.start, item.end) for item in corpus.items if item.audio]
    audio_infos = probe_spans(spans)
    index_by_hash = {
        info.audio_hash: index for index, info in enumerate(audio_infos) if info.audio_hash
    }
    indices = [index_by_hash[audio_hash] for audio_hash in sorted(index_by_hash)]
    clips = {audio_infos[index].audio_hash: (spans[index], audio_infos[index]) for index in indices}
    names = [corpus.names[index] for index in indices]
    return LabeledVoices(
        names=np.array(names),
        statistics=load_voice_statistics(clips),
        speakers=np.array([corpus.items[index].speaker for index in indices]),
        classes=corpus.labels.select(names).values.argmax(axis=1),
    )


def compute_group_means(rows: Array, *keys: Array) -> Array:
    """Return, for each row, the mean of the rows that agree with it in all `keys`."""
    return np.asarray(pd.DataFrame(rows).groupby(list(keys)).transform("mean"))


def train_model(corpora: Sequence[LabeledVoices]) -> VoiceModel:
    """Estimate the within-speaker covariance and the discriminant axes of emotion."""
    covariances = []
    for voices in corpora:
        rows = voices.statistics.astype(float)
        deviations = rows - compute_group_means(rows, voices.speakers)
        speaker_emotions = compute_group_means(deviations, voices.speakers, voices.classes)
        emotions = compute_group_means(deviations, voices.classes)
        within = np.cov(deviations.T) + EMOTION_WEIGHT * np.cov(speaker_emotions.T)
        covariances.append([within, np.cov(emotions.T), np.cov(rows.T)])
    mean_covariances = np.mean(covariances, axis=0)
    scales = np.sqrt(mean_covariances[0].diagonal())
    within, between_emotions, total = mean_covariances / np.outer(scales, scales)
    variances, axes = eigh(within)
    excess_variances = variances[-FACTOR_COUNT:] - variances[:-FACTOR_COUNT].mean()
    loadings = axes[:, -FACTOR_COUNT:] * np.sqrt(excess_variances)
    residual_variances = 1 + WITHIN_SPEAKER_SHRINKAGE - (loadings**2).sum(axis=1)
    _, emotion_axes = eigh(between_emotions, total + TOTAL_SHRINKAGE * np.diag(total.diagonal()))
    return VoiceModel(scales, loadings, residual_variances, emotion_axes[:, -EMOTION_AXIS_COUNT:])


if __name__ == "__main__":
    train_model([load_voices(ac.load_corpus(path)) for path in sys.argv[1:]]).save()
