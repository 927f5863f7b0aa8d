"""Time openSMILE and bags of words against plain baselines, and Whisper against a release.

Usage: python benchmarks/extraction.py ATYPICAL_PACKAGE CHECKOUT_OF_AN_EARLIER_RELEASE
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import opensmile
from measure import measure_command, measure_median_seconds, print_comparison

import avec_compare as ac
from avec_compare.corpus.corpus import Corpus
from avec_compare.features.base import FeatureConfig
from avec_compare.features.cache import FeatureCache
from avec_compare.features.encoders.checkpoints import find_checkpoint
from avec_compare.features.smile.extractor import SmileExtractor
from avec_compare.features.union import FeatureUnion


def benchmark_opensmile(corpus: Corpus) -> None:
    """Time one pass for three ComParE levels against three calls of openSMILE's wrapper."""
    extractor = SmileExtractor.from_all_levels("compare")
    items = corpus.items[:300]
    core_count = os.cpu_count()
    with tempfile.TemporaryDirectory() as directory:
        cache = FeatureCache(core_count, Path(directory))
        duration = measure_median_seconds(
            lambda: cache.extract_missing(extractor, items), 1, warm_up=False
        )
        values_by_level = {
            level: np.concatenate([cache.load_array(extractor, i, level) for i in items])
            for level in extractor.levels
        }
    for uses_processes in (False, True):

        def extract_with_wrapper(uses_processes: bool = uses_processes) -> None:
            for level in extractor.levels:
                wrapper = opensmile.Smile(
                    opensmile.FeatureSet.ComParE_2016,
                    level,
                    num_workers=core_count,
                    multiprocessing=uses_processes,
                )
                np.testing.assert_array_equal(
                    wrapper.process_files([str(i.audio) for i in items]), values_by_level[level]
                )

        baseline = (
            f"three Smile objects in {'processes' if uses_processes else 'threads'}, equal values"
        )
        print_comparison(
            "ComParE, three levels of 300 clips",
            duration,
            measure_median_seconds(extract_with_wrapper, 1, warm_up=False),
            baseline,
        )


def benchmark_bags(corpus: Corpus) -> None:
    """Time bags of audio words against only their matrix product and top-10 selection."""
    corpus = corpus.take(corpus.items[:600])
    cache = FeatureCache()
    extractor = SmileExtractor.from_all_levels("compare")
    feature_union = FeatureUnion(["boaw"], "clip", FeatureConfig(words=1000), cache)
    feature_union.prepare(corpus)
    state = feature_union.fit(corpus)
    frame_matrices = [
        cache.load_array(extractor, item, level)
        for item in corpus.items
        for level in ("lld", "lld_de")
    ]
    words = np.random.default_rng(0).normal(size=(65, 1000)).astype(np.float32)

    def select_nearest_words() -> None:
        for frames in frame_matrices:
            (frames @ words).argpartition(9)

    print_comparison(
        "Bags of 2 x 1,000 words, 600 clips",
        measure_median_seconds(lambda: feature_union.transform(corpus, state), 3),
        measure_median_seconds(select_nearest_words, 3),
        "matrix product and top 10 only",
    )


def benchmark_whisper(corpus: Corpus) -> None:
    """Time this checkout and the earlier one, each extracting 400 clips into an empty cache."""
    paths = [str(item.audio) for item in corpus.items[:: len(corpus.items) // 400][:400]]
    for model in ("whisper-base", "whisper-small"):
        find_checkpoint(model)
        durations = []
        for checkout in (Path(__file__).resolve().parents[1], Path(sys.argv[2]).resolve()):
            with tempfile.TemporaryDirectory() as directory:
                rows = (f"{path},{'ab'[index % 2]}\n" for index, path in enumerate(paths))
                Path(directory, "clips.csv").write_text("file,label\n" + "".join(rows))
                arguments = f"features atypical --data clips.csv --features {model}"
                cost = measure_command(
                    arguments,
                    directory,
                    PYTHONPATH=str(checkout),
                    AVEC_COMPARE_CACHE=f"{directory}/.cache",
                )
                durations.append(cost.seconds)
        print_comparison(f"{model}, {len(paths)} clips", *durations, "the earlier release")


if __name__ == "__main__":
    for benchmark in (benchmark_opensmile, benchmark_bags, benchmark_whisper):
        benchmark(ac.load_corpus(sys.argv[1]))
