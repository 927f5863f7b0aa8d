"""Builders of small corpora of noise in the working directory."""

import itertools
import zlib
from pathlib import Path

import numpy as np
import soundfile

import avec_compare as ac


def write_noise(path, seed=None, seconds=0.2):
    rng = np.random.default_rng(zlib.crc32(str(path if seed is None else seed).encode()))
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, rng.normal(0, 0.1, int(16_000 * seconds)), 16_000)


def write_table(path, header, rows):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join(f"{','.join(map(str, row))}\n" for row in [[header], *rows]))


def build_corpus(header, rows, directory="c", **options):
    """Write a label table, and noise for each row without a file; return the loaded corpus."""
    rows = list(rows)
    for path in (Path(directory, row[0]) for row in rows):
        if not path.exists():
            write_noise(path)
    write_table(f"{directory}/labels.csv", header, rows)
    return ac.load_corpus(directory, **options)


def make_speaker_rows(count=10, classes="ab"):
    """Return (file, label, speaker) for each of `count` speakers and each class."""
    pairs = itertools.product(range(count), classes)
    return [
        (f"{speaker_index}{label}.wav", label, f"s{speaker_index}")
        for speaker_index, label in pairs
    ]


def get_partitions(corpus):
    return {item.name: item.partition for item in corpus.items}


def build_contour_corpus(files, manifest='labels = "labels/{dimension}/{name}"\n', **options):
    """Write each (header, rows) of `files` with 2 s of noise, and return the loaded corpus."""
    for name, (header, rows) in files.items():
        write_noise(f"audio/{Path(name).stem}.wav", seconds=2)
        write_table(name, header, rows)
    Path("c.toml").write_text(f'audio = "audio"\ndimensions = ["arousal"]\n{manifest}')
    return ac.load_corpus("c.toml", **options)
