"""Compare `train atypical` with nkululeko: ComParE functionals, oversampling and a linear SVM.

Usage: python benchmarks/rival.py ATYPICAL_PACKAGE TEST_LABELS PYTHON_WITH_NKULULEKO

That Python needs imbalanced-learn too.

Both start with a cold cache and train on train and devel. nkululeko is timed with its single C of
0.001, while avec-compare also selects among six on devel. nkululeko then runs again with the
selected C. avec-compare's ridge classifier on Whisper is timed cold too.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import measure_command, print_comparison

import avec_compare as ac
from avec_compare.io.tables import format_csv
from avec_compare.workflows.sources import read_gold

NKULULEKO_CONFIG = """
[EXP]
root = .
name = rival
[DATA]
databases = ['train', 'test']
target = emotion
train = train.csv
train.type = csv
train.split_strategy = train
test = test.csv
test.type = csv
test.split_strategy = test
[FEATS]
type = ['os']
set = ComParE_2016
scale = standard
balancing = ros
[MODEL]
type = svm
kernel = linear
C_val = {c}
n_jobs = {cores}
"""


def run_nkululeko(python: str, directory: Path, c_value: float) -> float:
    """Train and test nkululeko in `directory`, print its UAR, and return its wall time."""
    config = NKULULEKO_CONFIG.format(c=c_value, cores=os.cpu_count())
    (directory / "rival.ini").write_text(config)
    arguments = [python, "-m", "nkululeko.nkululeko", "--config", "rival.ini"]
    start = time.perf_counter()
    result = subprocess.run(arguments, cwd=directory, capture_output=True, text=True)
    output = result.stdout + result.stderr
    scores = re.findall(r"UAR: (\d*\.\d+)", output)
    if not scores:
        sys.exit(output[-2000:])
    print(f"nkululeko, C = {c_value:g}: UAR {scores[-1]}", flush=True)
    return time.perf_counter() - start


def write_nkululeko_tables(data_path: Path, gold_path: Path, directory: Path) -> None:
    """Write `train.csv`, with the train and devel partitions, and `test.csv` to `directory`."""
    corpus = ac.load_corpus(data_path)
    labels = corpus.labels.labels | read_gold(gold_path, {}, corpus.labels, None).values.labels
    for stem, partitions in {"train": ("train", "devel"), "test": ("test",)}.items():
        rows = [(item.audio, labels[item.name]) for item in corpus.part(*partitions).items]
        (directory / f"{stem}.csv").write_text(format_csv([("file", "emotion"), *rows]))


def main(data_path: Path, gold_path: Path, python: str) -> None:
    """Print the time and test UAR of nkululeko, and of avec-compare's Whisper and SVM models."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        write_nkululeko_tables(data_path, gold_path, directory)
        baseline_duration = run_nkululeko(python, directory, 1e-3)
        for run_name, command_line in (
            ("whisper", "train atypical --model whisper --out whisper"),
            ("svm", "train atypical --out svm"),
        ):
            cost = measure_command(
                command_line,
                directory,
                AVEC_COMPARE_DATA=str(data_path),
                AVEC_COMPARE_CACHE=f"{directory}/cache-{run_name}",
            )
            print_comparison(
                f"{command_line} ({cost})", cost.seconds, baseline_duration, "nkululeko, cold"
            )
            uar = ac.score(ac.load_run(directory / run_name), gold_path).value
            print(f"avec-compare: UAR {uar:.4f}", flush=True)
        run_nkululeko(python, directory, ac.load_run(directory / "svm").record.system.notes["C"])


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve(), sys.argv[3])
