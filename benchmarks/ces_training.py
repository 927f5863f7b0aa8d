"""A full-batch training step of the CES CNN, against the same step in stock Keras.

Usage: python benchmarks/ces_training.py CES_PACKAGE

The package gives the batch its shape. Stock Keras is timed at its best, which is with oneDNN off.
"""

import sys
from pathlib import Path

import numpy as np
from measure import measure_in_new_process, measure_median_seconds, print_comparison

import avec_compare as ac
from avec_compare.models.contours import cnn, losses


def time_training_step(package_directory: Path, is_optimized: bool) -> float:
    """Return the seconds of one full-batch step of this toolkit's CNN, or of stock Keras."""
    from avec_compare.features.backend import keras

    corpus = ac.load_corpus(package_directory)
    kernel_sizes = cnn.CnnSettings().kernel_sizes
    length = max(len(contour.times) for contour in corpus.labels.recordings.values())
    shape = len(corpus.part("train").items), length
    features = np.random.default_rng(0).random((*shape, 47), dtype=np.float32)
    if is_optimized:
        network = cnn.build_network(47, 1, kernel_sizes, False)
        inputs = features, np.ones(shape, bool)
    else:
        convolutions = [
            keras.layers.Conv1D(*size, padding="same", activation="relu")
            for size in zip(cnn.FILTER_COUNTS, kernel_sizes, strict=True)
        ]
        network = keras.Sequential([*convolutions, keras.layers.Dense(1)])
        inputs = features
    network.compile("adagrad", losses.compute_batch_ccc_loss, jit_compile=is_optimized)
    return measure_median_seconds(lambda: network.train_on_batch(inputs, features[..., :1]), 9)


def main(package_directory: Path) -> None:
    """Time both networks, each in a new process, and print the comparison."""
    stock = measure_in_new_process(__file__, package_directory, "stock", TF_ENABLE_ONEDNN_OPTS="0")
    print_comparison(
        "One full-batch CNN step",
        measure_in_new_process(__file__, package_directory, "ours"),
        stock,
        "stock Keras",
    )


if __name__ == "__main__":
    if len(sys.argv) == 3:
        print(time_training_step(Path(sys.argv[1]), sys.argv[2] == "ours"))
    else:
        main(Path(sys.argv[1]).resolve())
