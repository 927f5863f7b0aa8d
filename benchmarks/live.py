"""Measure live prediction: its CPU load, its memory over time and its difference from offline.

Usage: python benchmarks/live.py CAUSAL_RUN RECORDING

It measures the whole command, once its network is converted.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

import avec_compare as ac
from avec_compare.io.audio import SAMPLE_RATE, read_audio, to_pcm

CHUNK_BYTES = 2 * SAMPLE_RATE // 10
"""Bytes in 100 ms."""
WARM_UP_CHUNK_COUNT = 50
MEASURED_CHUNK_COUNT = 200
"""The numbers of chunks sent in real time before the measurement, and during it."""
LOOP_COUNT = 10


def main(run: str, recording: Path) -> None:
    """Stream `recording` to `predict RUN -`, in real time and at full speed, and print costs."""
    pcm = to_pcm(read_audio(recording)[0]).tobytes()
    (offline,) = ac.predict(run, [recording]).recordings.values()
    live = np.array([values for _, values in ac.predict_live(run, [pcm])])[: len(offline.times)]
    difference = np.abs(live - offline.values[: len(live)]).max()
    print(f"Largest difference from offline: {difference:.1e}")

    arguments = [sys.executable, "-m", "avec_compare", "predict", run, "-"]
    with (
        tempfile.TemporaryFile() as output,
        psutil.Popen(arguments, stdin=subprocess.PIPE, stdout=output) as process,
    ):
        megabytes = []

        def send_pcm(data: bytes) -> None:
            process.stdin.write(data)
            process.stdin.flush()
            megabytes.append(process.memory_info().rss / 1e6)

        def get_cpu_seconds() -> float:
            return sum(process.cpu_times()[:2])

        def measure_cpu_load(chunk_count: int) -> float:
            """Send chunks in real time, and return the fraction of a core that the command used."""
            start = time.perf_counter()
            cpu_start = get_cpu_seconds()
            for index in range(chunk_count):
                send_pcm(pcm[index % (len(pcm) // CHUNK_BYTES) * CHUNK_BYTES :][:CHUNK_BYTES])
                time.sleep(max(start + (index + 1) / 10 - time.perf_counter(), 0))
            return (get_cpu_seconds() - cpu_start) / (chunk_count / 10)

        measure_cpu_load(WARM_UP_CHUNK_COUNT)
        cpu_load = measure_cpu_load(MEASURED_CHUNK_COUNT)
        print(f"Fed 100 ms at a time: {cpu_load:.1%} of a core, peak {max(megabytes):.0f} MB")
        cpu_start = get_cpu_seconds()
        audio_seconds = LOOP_COUNT * len(pcm) / CHUNK_BYTES / 10
        for _ in range(LOOP_COUNT):
            send_pcm(pcm)
        speed = audio_seconds / (get_cpu_seconds() - cpu_start)
        print(f"Fed at once: {audio_seconds / 60:.0f} min at {speed:.0f}x real time on one core")
        first, last = megabytes[-LOOP_COUNT], megabytes[-1]
        print(f"Memory after the first and last loop: {first:.0f} MB, {last:.0f} MB")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
