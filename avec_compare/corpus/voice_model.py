"""A linear map from voice statistics to embeddings in which emotion and wording count little.

`benchmarks/train_voice_model.py` trains the parameters in `voice_model.npz`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from avec_compare.io.arrays import Array, read_arrays, write_arrays

MODEL_PATH = Path(__file__).with_name("voice_model.npz")

EMOTION_SUPPRESSION = 0.6
"""Fraction of the component explained by the emotion scores that is subtracted."""


@dataclass(frozen=True, eq=False)
class VoiceModel:
    """How the statistics of one speaker vary, in units of `scales`.

    Attributes:
        scales: Within-speaker standard deviations, shape (feature_count,).
        loadings: Factors of the within-speaker covariance, shape (feature_count, factor_count).
        residual_variances: Diagonal that completes that covariance, shape (feature_count,).
        emotion_axes: Directions that best separate emotions, shape (feature_count, axis_count).
    """

    scales: Array
    loadings: Array
    residual_variances: Array
    emotion_axes: Array

    @classmethod
    def load(cls, path: Path = MODEL_PATH) -> Self:
        """Read a model that `save` wrote."""
        arrays = read_arrays(path)
        return cls(
            arrays["scales"].astype(float),
            arrays["loadings"].astype(float),
            arrays["residual_variances"].astype(float),
            arrays["emotion_axes"].astype(float),
        )

    def save(self, path: Path = MODEL_PATH) -> None:
        """Write the model, with `loadings` in half precision."""
        arrays = {
            "scales": self.scales,
            "loadings": self.loadings.astype(np.float16),
            "residual_variances": self.residual_variances,
            "emotion_axes": self.emotion_axes,
        }
        write_arrays(path, arrays)

    def adapt(self, sample: Array) -> Callable[[Array], Array]:
        """Return a function from statistics to unit embeddings, for the corpus of `sample`.

        It centres the rows and whitens the within-speaker covariance. Emotion changes the spectrum
        differently in each corpus, so the function also suppresses what a regression on the scores
        along `emotion_axes` explains in `sample`.
        """
        covariance = self.loadings @ self.loadings.T + np.diag(self.residual_variances)
        whitening = np.linalg.inv(np.linalg.cholesky(covariance)).T
        projection = np.hstack([whitening, self.emotion_axes]) / self.scales[:, None]
        projection = projection.astype(np.float32)
        mean = sample.mean(axis=0, dtype=np.float32)

        def project_rows(statistics: Array) -> tuple[Array, Array]:
            whitened, scores = np.hsplit((statistics - mean) @ projection, [len(whitening)])
            norms = _compute_row_norms(whitened)
            return whitened / norms, scores / norms

        sample_embeddings, sample_scores = project_rows(sample)
        slopes = EMOTION_SUPPRESSION * np.linalg.lstsq(sample_scores, sample_embeddings)[0]

        def embed_rows(statistics: Array) -> Array:
            embeddings, scores = project_rows(statistics)
            return normalize_rows(embeddings - scores @ slopes)

        return embed_rows


def normalize_rows(rows: Array) -> Array:
    """Return `rows` scaled to unit length. A row of zeros stays as it is."""
    return np.asarray(rows / _compute_row_norms(rows))


def _compute_row_norms(rows: Array) -> Array:
    """Return the Euclidean norm of each row, shape (rows, 1), never exactly 0."""
    return np.asarray(np.linalg.norm(rows, axis=1, keepdims=True) + 1e-12)
