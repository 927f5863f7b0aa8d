"""The SVM's sweep against `LinearSVC`, and a step of the ResNet against stock Keras.

Usage: python benchmarks/clip_training.py ATYPICAL_PACKAGE
"""

import json
import multiprocessing
import sys
import time
from contextlib import nullcontext

import numpy as np
from measure import measure_in_new_process, measure_median_seconds, print_comparison
from sklearn.svm import LinearSVC

import avec_compare as ac
from avec_compare.io.arrays import Array
from avec_compare.models.clips import resnet
from avec_compare.models.clips.balancing import count_oversampled
from avec_compare.models.clips.classification import ClassifierSettings
from avec_compare.models.clips.network import compute_cross_entropy
from avec_compare.models.scaling import ScalerState
from avec_compare.models.solvers import solve_pairwise_svm

C_VALUES = ClassifierSettings().complexity
TIMEOUT_RATIO = 130
"""`LinearSVC` is stopped once it has taken this many times as long."""


def fit_linear_svcs(X: Array, labels: Array) -> None:
    """Fit scikit-learn's `LinearSVC` for each of `C_VALUES`."""
    for c in C_VALUES:
        LinearSVC(C=c).fit(X, labels)


def benchmark_svm(package_directory: str) -> None:
    """Print the time of the SVM's path over C against that of `LinearSVC` on repeated rows."""
    corpus = ac.load_corpus(package_directory)
    train = corpus.part("train")
    X = ac.feature_table(corpus, "compare").loc[list(train.names)].to_numpy()
    labels = train.get_ordered_labels(ac.ClassScores).indices
    class_count = len(train.labels.targets)
    counts = count_oversampled(labels, np.ones(class_count, int), 0)
    X = ScalerState.fit([X], [counts]).transform(X)
    class_weights = np.eye(class_count)[labels] * counts[:, None]
    path_seconds = measure_median_seconds(lambda: solve_pairwise_svm(X, class_weights, C_VALUES, 0))
    rows = np.repeat(np.arange(len(X)), counts.astype(int))
    process = multiprocessing.Process(target=fit_linear_svcs, args=(X[rows], labels[rows]))
    process.start()
    start = time.perf_counter()
    process.join(TIMEOUT_RATIO * path_seconds)
    baseline_name = "LinearSVC on repeated rows"
    if process.is_alive():
        baseline_name += ", stopped unfinished"
    process.kill()
    baseline_seconds = time.perf_counter() - start
    print_comparison(f"Six values of C on {X.shape}", path_seconds, baseline_seconds, baseline_name)


def time_resnet_step(use_stock_layers: bool, use_xla: bool) -> float:
    """Return the seconds of one training step of the ResNet's fast recipe."""
    from avec_compare.features.backend import use_builtin_layers

    rng = np.random.default_rng(0)
    window_shape = 8, 5, 128
    windows = rng.random((18, *window_shape), dtype=np.float32)
    with use_builtin_layers() if use_stock_layers else nullcontext():
        network = resnet.build_network(window_shape, 4, resnet.ResnetSettings().width)
    network.compile("adam", compute_cross_entropy, jit_compile=use_xla)
    return measure_median_seconds(
        lambda: network.train_on_batch(windows, np.eye(4)[rng.integers(4, size=18)]), 15
    )


def benchmark_resnet(description: str, **environment: str) -> None:
    """Print the time of a ResNet step against the fastest configuration of stock Keras."""

    def time_in_process(use_stock_layers: bool, use_xla: bool = False, **variables: str) -> float:
        """Return `time_resnet_step` from a new process with further environment `variables`."""
        arguments = json.dumps([use_stock_layers, use_xla])
        return measure_in_new_process(__file__, "--step", arguments, **environment, **variables)

    stock_seconds = {
        "default": time_in_process(True),
        "oneDNN off": time_in_process(True, TF_ENABLE_ONEDNN_OPTS="0"),
        "XLA": time_in_process(True, use_xla=True),
    }
    best = min(stock_seconds, key=stock_seconds.__getitem__)
    print_comparison(
        description, time_in_process(False), stock_seconds[best], f"stock at best, {best}"
    )


if __name__ == "__main__":
    if sys.argv[1] == "--step":
        print(time_resnet_step(*json.loads(sys.argv[2])))
    else:
        benchmark_svm(sys.argv[1])
        benchmark_resnet("A step of the ResNet")
        benchmark_resnet(
            "The same with AVX2", ONEDNN_MAX_CPU_ISA="AVX2", XLA_FLAGS="--xla_cpu_max_isa=AVX2"
        )
