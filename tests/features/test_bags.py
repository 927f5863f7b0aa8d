"""Codebooks of audio words."""

import numpy as np
from scipy.spatial.distance import cdist

from avec_compare.features.bags import Codebook


def test_codebook_samples_all_frames_and_assigns_the_nearest_words():
    rng = np.random.default_rng(0)
    frames_by_item = [rng.normal(index, 1, (300, 5)).astype(np.float32) for index in range(10)]
    codebook = Codebook.from_frames(frames_by_item, 200, rng)
    expected_mean = np.concatenate(frames_by_item).mean(axis=0)
    np.testing.assert_allclose(codebook.mean, expected_mean, atol=1e-4)
    assert codebook.words.shape == (200, 5)
    assert abs(codebook.words.mean()) < 0.2
    frames = frames_by_item[3]
    expected = cdist((frames - codebook.mean) / codebook.scale, codebook.words).argsort()[:, :10]
    np.testing.assert_array_equal(np.sort(codebook.create_quantizer(10)(frames)), np.sort(expected))


def test_codebook_round_trips_through_its_stored_keys():
    arrays = {"mean": np.zeros(2), "scale": np.ones(2), "words": np.eye(2)}
    np.testing.assert_equal(Codebook.from_arrays(arrays).to_arrays(), arrays)
