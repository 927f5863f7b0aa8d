"""Time a package of many short clips in MSP-Podcast's layout, and scoring a million predictions.

Usage: python benchmarks/large.py AUDIO_DIRECTORY [CLIP_COUNT]

The clips are random 0.3 s windows of the directory's audio, with random labels: for timing only.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from measure import measure_command

from avec_compare.io.audio import SAMPLE_RATE, find_audio, read_audio, to_pcm
from avec_compare.io.files import write_text

SAMPLES_PER_CLIP = int(0.3 * SAMPLE_RATE)
MAX_SOURCE_FILES = 2000
SPEAKER_COUNT = 2000


def write_package(
    audio_directory: Path, root: Path, clip_count: int, rng: np.random.Generator
) -> None:
    """Write an MSP-Podcast package to `root`. Of its speakers, 1,500 are train and 450 devel."""
    source_paths = find_audio(audio_directory)[:MAX_SOURCE_FILES]
    waveform = np.concatenate([read_audio(path)[0] for path in source_paths])
    starts = rng.choice(len(waveform) - SAMPLES_PER_CLIP, clip_count, replace=False)
    lines = ["FileName,EmoClass,EmoAct,EmoVal,EmoDom,SpkrID,Gender,Split_Set\n"]
    (root / "Audios").mkdir(parents=True)
    for index, start in enumerate(starts):
        speaker = index % SPEAKER_COUNT
        is_test = speaker >= 1950
        name = f"MSP-PODCAST_{'test3_' if is_test else ''}{index:06d}.wav"
        samples = to_pcm(waveform[start : start + SAMPLES_PER_CLIP])
        soundfile.write(root / "Audios" / name, samples, SAMPLE_RATE)
        ratings = ",".join(f"{value:.1f}" for value in rng.uniform(1, 7, 3))
        label = "ASHUFDCNNN"[rng.integers(10)]
        if not is_test:
            split = "Train" if speaker < 1500 else "Development"
            lines.append(f"{name},{label},{ratings},{speaker},Female,{split}\n")
    write_text(root / "Labels" / "labels_consensus.csv", "".join(lines))


def write_score_tables(directory: Path, rng: np.random.Generator) -> None:
    """Write `label.csv` and `prediction.csv`, with a million rows of 200 classes, 60 % correct."""
    gold = rng.integers(200, size=1_000_000)
    predicted = np.where(rng.random(len(gold)) < 0.6, gold, rng.permutation(gold))
    for column_name, class_indices in (("label", gold), ("prediction", predicted)):
        lines = (f"clip{row},class{class_index}\n" for row, class_index in enumerate(class_indices))
        write_text(directory / f"{column_name}.csv", f"file,{column_name}\n" + "".join(lines))


def main(audio_directory: Path, clip_count: int = 100_000) -> None:
    """Write the inputs to a temporary directory, and print each command's cost."""
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as directory:
        write_score_tables(Path(directory), rng)
        write_package(audio_directory, Path(directory, "MSP-Podcast"), clip_count, rng)
        env = {"AVEC_COMPARE_DATA": "MSP-Podcast", "AVEC_COMPARE_CACHE": f"{directory}/cache"}
        for command_line in (
            "score prediction.csv label.csv",
            "check",
            "train msp-classes --out cold",
            "train msp-classes --out warm",
            "train msp-attributes --out attributes",
            "submit warm",
            "score warm",
        ):
            print(f"{command_line}: {measure_command(command_line, directory, **env)}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
