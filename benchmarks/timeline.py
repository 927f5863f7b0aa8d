"""`predict --timeline` on clips joined into one recording, against those clips as separate files.

Usage: python benchmarks/timeline.py CLASSES_RUN CLIP_DIRECTORY [MINUTES]

The clips are concatenated with pauses until the recording lasts an hour or MINUTES. Low noise
gives each repetition its own cache key. Both commands start from an empty cache.
"""

import os
import sys
import tempfile
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import soundfile
from measure import measure_process

from avec_compare.io.audio import SAMPLE_RATE, find_audio, read_audio, to_pcm

PAUSE_RANGE_SECONDS = 1.0, 2.0
NOISE_LEVEL = 10 ** (-60 / 20)


class Measurement(NamedTuple):
    """The output and the cost of one `predict` command."""

    predictions: pd.DataFrame
    wall_seconds: float
    cpu_seconds: float


def write_recording(clips: Path, minutes: float, directory: Path) -> pd.DataFrame:
    """Write `joined.wav`, and its clips as separate files. Return the clips' spans in seconds."""
    rng = np.random.default_rng(0)
    paths = find_audio(clips)
    spans = []
    (directory / "clips").mkdir()
    with soundfile.SoundFile(directory / "joined.wav", "w", SAMPLE_RATE, 1) as joined:
        for index in cycle(rng.permutation(len(paths))):
            pause = round(rng.uniform(*PAUSE_RANGE_SECONDS) * SAMPLE_RATE)
            samples = np.pad(read_audio(paths[index])[0], (pause, 0))
            pcm = to_pcm(samples + rng.normal(0, NOISE_LEVEL, len(samples)))
            soundfile.write(directory / "clips" / f"{len(spans):06}.wav", pcm[pause:], SAMPLE_RATE)
            spans.append(
                ((joined.frames + pause) / SAMPLE_RATE, (joined.frames + len(pcm)) / SAMPLE_RATE)
            )
            joined.write(pcm)
            if joined.frames >= minutes * 60 * SAMPLE_RATE:
                break
    return pd.DataFrame(spans, columns=["start", "end"])


def measure_prediction(run: Path, directory: Path, audio: str, *options: str) -> Measurement:
    """Run `predict` on `audio` in a new process, with an empty cache."""
    output_path = directory / f"{audio}.csv"
    cpu_start = sum(os.times()[2:4])
    arguments = ["-m", "avec_compare", "predict", run, audio, "--out", output_path, *options]
    cost = measure_process(
        arguments, directory, {"AVEC_COMPARE_CACHE": str(directory / f"{audio}.cache")}
    )
    cpu_seconds = sum(os.times()[2:4]) - cpu_start
    table = pd.read_csv(output_path)
    print(f"{audio}, {len(table)} rows: {cost}, {cpu_seconds:.2f} s of CPU time", flush=True)
    return Measurement(table, cost.seconds, cpu_seconds)


def main(run: Path, clips: Path, minutes: float) -> None:
    """Print the timeline's relative cost, and its agreement with the separate clips."""
    with tempfile.TemporaryDirectory() as directory:
        spans = write_recording(clips, minutes, Path(directory))
        separate = measure_prediction(run, Path(directory), "clips")
        timeline = measure_prediction(run, Path(directory), "joined.wav", "--timeline")
    wall_ratio = timeline.wall_seconds / separate.wall_seconds
    cpu_ratio = timeline.cpu_seconds / separate.cpu_seconds
    print(f"Ratio: {wall_ratio:.2f} in wall time, {cpu_ratio:.2f} in CPU time")
    segments = timeline.predictions
    overlaps = np.minimum.outer(segments["end"].values, spans["end"].values) - np.maximum.outer(
        segments["start"].values, spans["start"].values
    )
    clip_indices = overlaps.argmax(axis=1)
    has_overlap = overlaps.max(axis=1) > 0
    expected_classes = separate.predictions["class"].values[clip_indices]
    has_same_class = has_overlap & (segments["class"].values == expected_classes)
    print(f"Clips that were found: {len(set(clip_indices[has_overlap])) / len(spans):.1%}")
    print(f"Segments with the class of their separate clip: {has_same_class.mean():.1%}")


if __name__ == "__main__":
    minutes = float(sys.argv[3]) if len(sys.argv) > 3 else 60
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]), minutes)
