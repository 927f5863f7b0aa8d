"""Record every model's predictions, or compare them with a recording, to check a refactoring.

Usage: python benchmarks/reference_predictions.py record|compare DIRECTORY [options]

Without corpora, it trains on small synthetic ones, which it writes into DIRECTORY.
"""

import argparse
import logging
import re
import tempfile
import time
from pathlib import Path

import numpy as np

import avec_compare as ac
from avec_compare.workflows import synthetic

TOLERANCE = 1e-5
SMALL = {"features": "gemaps"}
CASES = {
    "classes": {
        "whisper": ("whisper", {}),
        "compare-svm": ("compare-svm", {}),
        "boaw-svm": ("boaw-svm", {"words": 125}),
        "cnn-rnn": ("cnn-rnn", {"epochs": 1}),
        "resnet": ("resnet", {"epochs": 1}),
        "cnn-features": ("cnn-features", {"epochs": 1}),
    },
    "values": {"ridge": ("ridge", {}), "svr": ("svr", SMALL)},
    "contours": {
        "ridge": ("ridge", {"features": "egemaps", "dim": "all"}),
        "boaw-svr": ("boaw-svr", {"dim": "arousal"}),
        "cnn": ("cnn", {"dim": "valence", "epochs": 1}),
        "blstm": ("blstm", {"dim": "arousal", "epochs": 1}),
        "lstm": ("lstm", {"dim": "arousal", "epochs": 1}),
        "baseline-lstm": ("baseline-lstm", {"epochs": 1}),
    },
}
"""For each kind of prediction: a case's name, its model and its arguments of `train`."""
OPTION_CASES = {
    "classes": {
        "adapt": ("compare-svm", SMALL | {"adapt": True}),
        "adapt-auto": ("whisper", {"adapt": "auto", "pooling": "mean+std", "layer": [1, 2]}),
        "cv": ("whisper", SMALL | {"cv": 3, "metric": "accuracy"}),
        "paper": ("compare-svm", SMALL | {"recipe": "paper", "balance": "5:4:4:5"}),
        "codebooks": ("boaw-svm", {"words": [8, 16], "metric": "macro-f1", "ensemble": 2}),
        "augment": ("whisper", SMALL | {"speed": 0.9, "augment": "noise", "adapt": True}),
        "union": ("whisper", {"features": ["gemaps", "whisper-base"], "balance": "none"}),
    },
    "values": {
        "adapt": ("ridge", SMALL | {"adapt": True, "metric": "rmse"}),
        "adapt-auto": ("svr", SMALL | {"adapt": "auto", "dim": "valence"}),
        "cv": ("ridge", SMALL | {"cv": 3, "speed": 1.1}),
    },
    "contours": {
        "encoder": ("ridge", {"dim": "all", "layer": [3, 4], "refit": True}),
        "recording": ("ridge", SMALL | {"dim": "arousal", "normalise": "recording", "cv": 3}),
        "paper": ("boaw-svr", {"dim": "valence", "recipe": "paper", "words": 8}),
        "causal": ("cnn", {"dim": "arousal", "causal": True, "epochs": 2}),
    },
}
"""Further cases, for the synthetic corpora only."""


def write_synthetic_corpora(directory: Path) -> dict[str, Path]:
    if not directory.exists():
        synthetic.write_clips(directory / "clips", 10, 12)
        synthetic.write_ces(directory, 20)
    clips = directory / "clips"
    return {"classes": clips, "values": clips, "contours": directory / "AVEC2018_CES"}


def compute_predictions(corpus: ac.Corpus, model: str, arguments: dict) -> dict[str, np.ndarray]:
    """Train a run, and return its stored predictions and those for one file after reloading it."""
    with tempfile.TemporaryDirectory() as directory:
        run = ac.train(corpus, model, out=Path(directory, "run"), **arguments)
        arrays = {partition: part.values for partition, part in run.predictions.items()}
        if "epochs" not in arguments:  # converting a network takes longer than training it
            arrays["reloaded"] = ac.predict(run.directory, corpus.items[-1].audio).values
    return arrays


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["record", "compare"])
    parser.add_argument("directory", type=Path)
    parser.add_argument("--only", default="", help="A regular expression for KIND-CASE names.")
    for kind in CASES:
        parser.add_argument(f"--{kind}", type=Path, help=f"A corpus of {kind}.")
    options = parser.parse_args()
    logging.getLogger("avec_compare").setLevel(logging.ERROR)
    paths = {kind: path for kind in CASES if (path := getattr(options, kind))}
    option_cases = {} if paths else OPTION_CASES
    failures = []
    for kind, path in (paths or write_synthetic_corpora(options.directory / "corpora")).items():
        corpus = ac.load_corpus(path, values=["arousal", "valence"] if kind == "values" else None)
        for case, (model, arguments) in (CASES[kind] | option_cases.get(kind, {})).items():
            if not re.search(options.only, name := f"{kind}-{case}"):
                continue
            start, file = time.process_time(), options.directory / f"{name}.npz"
            actual = compute_predictions(corpus, model, arguments)
            if options.action == "record":
                options.directory.mkdir(parents=True, exist_ok=True)
                np.savez(file, **actual)
            with np.load(file) as expected:
                error = max(np.abs(actual[key] - expected[key]).max() for key in expected)
            print(f"{name}: max error {error:.1e}, {time.process_time() - start:.1f} s", flush=True)
            if not error <= TOLERANCE:
                failures.append(name)
    if failures:
        raise SystemExit(f"Predictions differ by over {TOLERANCE}: {', '.join(failures)}")


if __name__ == "__main__":
    main()
