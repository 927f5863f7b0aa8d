"""Print each model's scores, time and peak memory, with its features in the default cache.

Usage: python benchmarks/models.py CORPUS TEST_LABELS [--values COLUMNS] [--times N] [--only TEXT]

`--times 10` measures only memory, on a corpus that has each file ten times. The copies share
their features in the cache but not in memory, and networks stop after one epoch.
`--only` runs only the commands that contain TEXT.
"""

import argparse
import tempfile
from pathlib import Path

from enlarge import enlarge_corpus
from measure import measure_command

import avec_compare as ac

NETWORK_OPTIONS = {
    "contours": [
        *(f"--dim arousal --model {name}" for name in ("cnn", "blstm", "lstm", "baseline-lstm")),
        "--dim arousal --causal",
        "--dim arousal --features whisper-base",
    ],
    "classes": [f"--model {name}" for name in ("cnn-rnn", "cnn-features", "resnet")],
    "values": [],
}
LINEAR_OPTIONS = {
    "contours": [f"--dim arousal --model {name}" for name in ("boaw-svr", "ridge")],
    "classes": [f"--model {name}" for name in ("compare-svm", "boaw-svm", "whisper")],
    "values": [f"--model {name}" for name in ("ridge", "svr")],
}


def list_command_lines(corpus: ac.Corpus, value_columns: str, single_epoch: bool) -> list[str]:
    """Return the command lines that train each model, and the `best` recipe, on `corpus`."""
    task = corpus.manifest.task
    if value_columns:
        task += f" --values {value_columns}"
    epochs = " --epochs 1" if single_epoch else ""
    return [
        *(f"train {task} {options}{epochs}" for options in NETWORK_OPTIONS[corpus.kind.type_name]),
        *(f"train {task} {options}" for options in LINEAR_OPTIONS[corpus.kind.type_name]),
        f"run {task} --recipe best",
    ]


def print_scores(directory: Path, gold_path: Path) -> None:
    """Print the devel and test scores of every run under `directory`."""
    for run_directory in directory.glob("**/runs/*"):
        run = ac.load_run(run_directory)
        print(f"devel {run.devel_score:.4f}\n{ac.score(run, gold_path)}", flush=True)


def main() -> None:
    """Run each selected command in a new directory, and print its cost and scores."""
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("paths", nargs=2, type=lambda text: Path(text).resolve())
    parser.add_argument("--values", default="")
    parser.add_argument("--times", type=int, default=1)
    parser.add_argument("--only", default="")
    arguments = parser.parse_args()
    data_path, gold_path = arguments.paths
    is_enlarged = arguments.times > 1
    corpus = ac.load_corpus(data_path, values=arguments.values)
    with tempfile.TemporaryDirectory() as corpus_directory:
        if is_enlarged:
            data_path, gold_path = enlarge_corpus(
                data_path, gold_path, Path(corpus_directory), arguments.times, use_symlinks=True
            )
        for command_line in list_command_lines(corpus, arguments.values, single_epoch=is_enlarged):
            if arguments.only not in command_line:
                continue
            with tempfile.TemporaryDirectory() as directory:
                cost = measure_command(command_line, directory, AVEC_COMPARE_DATA=str(data_path))
                print(f"{command_line}: {cost}", flush=True)
                if not is_enlarged:
                    print_scores(Path(directory), gold_path)


if __name__ == "__main__":
    main()
