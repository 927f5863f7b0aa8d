"""Write a package several times the size of another, for timing only.

Usage: python benchmarks/enlarge.py PACKAGE TEST_LABELS OUT [TIMES]

Every copy of a file gets a different gain, spectral tilt and noise, so no two share a cache entry.
The package is written to OUT/package and its test labels to OUT/gold.
"""

import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import soundfile

import avec_compare as ac
from avec_compare.corpus.corpus import Item
from avec_compare.io.audio import SAMPLE_RATE, read_audio, to_pcm
from avec_compare.io.files import write_text
from avec_compare.workflows.sources import read_gold


class EnlargedCorpus(NamedTuple):
    """The paths of an enlarged corpus and of its test labels."""

    data_path: Path
    gold_path: Path


def name_copies(corpus: ac.Corpus, factor: int) -> dict[str, Item]:
    """Return the original item for each new name, with `factor` names for each item."""
    digit_count = 2 if corpus.kind.instance_type == "recording" else 4
    count_by_prefix: Counter[str] = Counter()
    item_by_name = {}
    for item in corpus.items * factor:
        prefix = item.name.rpartition("_")[0]
        count_by_prefix[prefix] += 1
        item_by_name[f"{prefix}_{count_by_prefix[prefix]:0{digit_count}d}"] = item
    return item_by_name


def copy_audio(source: Path, destination: Path, rng: np.random.Generator | None) -> None:
    """Copy audio with a random spectral tilt, noise and gain, or without `rng` symlink it."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    if rng is None:
        destination.symlink_to(source)
        return
    waveform = read_audio(source)[0]
    waveform[1:] += rng.uniform(-0.4, 0.4) * waveform[:-1]
    waveform += 0.03 * waveform.std() * rng.standard_normal(len(waveform), np.float32)
    soundfile.write(destination, to_pcm(rng.uniform(0.5, 1) * waveform), SAMPLE_RATE)


def enlarge_table_corpus(
    data_path: Path, root: Path, factor: int, rng: np.random.Generator | None
) -> None:
    """Write `factor` copies of a corpus to `root`, each with different speaker IDs.

    The corpus is a directory whose `labels.csv` has the columns `file` and `speaker`.
    """
    table = pd.read_csv(data_path / "labels.csv", dtype=str)
    copies = [
        table.assign(file=f"{index}/" + table.file, speaker=f"{index}-" + table.speaker)
        for index in range(factor)
    ]
    for copy in copies:
        for original_file, copied_file in zip(table.file, copy.file, strict=True):
            copy_audio(data_path / original_file, root / copied_file, rng)
    pd.concat(copies).to_csv(root / "labels.csv", index=False)


def write_contour_labels(
    item_by_name: dict[str, Item], data_path: Path, gold_path: Path, enlarged: EnlargedCorpus
) -> None:
    """Copy each recording's label file and write its turns, under its new name."""
    for name, item in item_by_name.items():
        is_test = item.partition == "test"
        source_directory = gold_path if is_test else data_path / "labels"
        output_directory = enlarged.gold_path if is_test else enlarged.data_path / "labels"
        text = (source_directory / f"{item.name}.csv").read_text()
        write_text(output_directory / f"{name}.csv", text.replace(item.name, name))
        turns = "".join(f"{start};{end}\n" for start, end in item.turns or ())
        write_text(enlarged.data_path / "turns" / f"{name}.csv", turns)


def write_class_labels(
    item_by_name: dict[str, Item], corpus: ac.Corpus, gold_path: Path, enlarged: EnlargedCorpus
) -> None:
    """Write the enlarged package's label table, and the table of its test labels."""
    labels = corpus.labels.labels | read_gold(gold_path, {}, corpus.labels, None).values.labels
    training_lines = ["file_name,label\n"]
    test_lines = ["file_name,label\n"]
    for name, item in item_by_name.items():
        lines = test_lines if item.partition == "test" else training_lines
        lines.append(f"{name}.wav,{labels[item.name]}\n")
    write_text(enlarged.data_path / "lab" / "labels.csv", "".join(training_lines))
    write_text(enlarged.gold_path, "".join(test_lines))


def enlarge_corpus(
    data_path: Path,
    gold_path: Path,
    output_directory: Path,
    factor: int = 10,
    *,
    use_symlinks: bool = False,
) -> EnlargedCorpus:
    """Write a corpus with `factor` copies of each file, and its test labels.

    With `use_symlinks`, the copies are identical and share their cached features.
    """
    corpus = ac.load_corpus(data_path)
    root = output_directory / "package"
    rng = None if use_symlinks else np.random.default_rng(0)
    if not corpus.manifest.submission:
        enlarge_table_corpus(data_path, root, factor, rng)
        return EnlargedCorpus(data_path=root, gold_path=root)
    enlarged = EnlargedCorpus(data_path=root, gold_path=output_directory / "gold")
    item_by_name = name_copies(corpus, factor)
    for name, item in item_by_name.items():
        copy_audio(item.audio, root / corpus.manifest.audio / f"{name}.wav", rng)
    if corpus.kind.instance_type == "recording":
        write_contour_labels(item_by_name, data_path, gold_path, enlarged)
    else:
        write_class_labels(item_by_name, corpus, gold_path, enlarged)
    return enlarged


if __name__ == "__main__":
    enlarge_corpus(*map(Path, sys.argv[1:4]), *map(int, sys.argv[4:]))
